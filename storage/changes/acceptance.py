"""Clears what stands against an output, after a person has looked."""

from .. import gate
from ..folder import DEAD_LETTERS, RECORDS, folder_of
from ..output import Output, Summary
from ..revision import Revision
from .intake import Intake


def accept(output: Output) -> Summary:
    return output.finish([], _accept)


def _accept(revision: Revision) -> Intake:
    files, lost = revision.ledger.files, revision.lost
    standing = gate.failures(revision.ledger)
    notes = [f"Failed deliveries accepted: {len(standing):,}."]
    for name, held in files.items():
        if any(part in lost for part in held.parts):
            parts = tuple(part for part in held.parts if part not in lost)
            folders = set(map(folder_of, parts))
            records, reasons = held.records * (RECORDS in folders), held.reasons if DEAD_LETTERS in folders else None
            held = held._replace(parts=parts, is_incomplete=True, records=records, reasons=reasons)
        files[name] = held._replace(is_accepted=True)
    for part in sorted(lost):
        revision.give_up(part)
    if lost:
        notes.append(f"Lost parts given up: {len(lost):,}. A file that they held is read again if it comes back.")
    return Intake(notes=notes)
