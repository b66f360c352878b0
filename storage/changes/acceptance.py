"""Clears what stands against an output, after a person has looked."""

from ..core.folder import DEAD_LETTERS, RECORDS, folder_of
from ..log.state import SourceState
from . import gate
from .intake import Intake
from .revision import Revision


def accept(revision: Revision) -> Intake:
    notes = [f"Failed deliveries accepted: {len(gate.failures(revision)):,}."]
    gate.clear_failures(revision, revision.failing())
    for state in revision.current(revision.old.sources_in(revision.lost)):
        revision.put(_without_lost_parts(state, revision))
    for part in sorted(revision.lost):
        revision.give_up(part)
    if revision.lost:
        count = len(revision.lost)
        notes.append(f"Lost parts given up: {count:,}. A file that they held is read again if it comes back.")
    return Intake(notes=notes)


def _without_lost_parts(state: SourceState, revision: Revision) -> SourceState:
    """Its counts are exact again once it has been read again."""
    extents = tuple(extent for extent in state.extents if extent.part not in revision.lost)
    folders, counts = {folder_of(extent.part) for extent in extents}, state.counts
    return state._replace(
        reading=state.reading._replace(is_incomplete=True),
        counts=counts._replace(
            records=counts.records if RECORDS in folders else 0,
            reasons=counts.reasons if DEAD_LETTERS in folders else None,
        ),
        extents=extents,
        files_part=None if state.files_part in revision.lost else state.files_part,
    )
