"""Takes in rows that a user's pipeline has read, named and perhaps filtered, before the ledger had its say."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pyarrow as pa

from ..decoding.results import Account, join_by_source
from ..decoding.source import containers_of
from . import gate
from .content import Content
from .folder import FILES, folder_of
from .inputs import survey_inputs
from .intake import Intake, join_pieces, take_in
from .ledger import Held
from .parquet import rows_of
from .receipts import FileReceipt, Receipt, require_accounted
from .recognition import Known, Match, Relation
from .revision import Revision, without
from .schemas import COUNTS, file_table

_BARE = ""
"""The `source_file` of payloads that name none. They add up."""


def take_over(revision: Revision, readings: list[FileReceipt], written: list[Receipt], ingested_at: str) -> Intake:
    """`readings` come from ReadNormalized. In `written`, each source has a receipt that counts its staged rows."""
    files = revision.ledger.files
    read = {name: file for name, file in join_pieces(readings).items() if file}
    require_accounted([account for file in read.values() for account in file.accounts])
    holders = read.keys() | {name for name, held in files.items() if held.members}
    counted: dict[str, FileReceipt] = {}
    for file in (file for receipt in written for file in receipt.files):
        name = next((name for name in reversed(containers_of(file.file.name)) if name in holders), file.file.name)
        file.file = file.file._replace(name=name, entry=replace(file.file.entry, path=name))
        counted.setdefault(name, FileReceipt(file.file)).accounts += file.accounts
    matches, taken = _matches(revision, read), {}
    for name, file in (counted | read).items():
        accounts = join_by_source(counted[name].accounts) if name in counted else []
        match = matches.get(name) if name in read else Match(name, Relation.OTHER) if name and name in files else None
        if not (match and _has_replays_to_keep(files[match.name], match, file)):
            accounts = _as_written(file.accounts, accounts) if name in read else accounts
            taken[name] = replace(file, file=file.file._replace(match=match), accounts=accounts)
    for name in (taken.keys() & files.keys()) - {
        _BARE,
        *(each.file.match.name for each in taken.values() if each.file.match),
    }:
        revision.remove(name, lambda _: 0)  # its name is needed, and its content is not among these files
    bare = files.get(_BARE) if _BARE in taken else None
    is_failing = any(failure.source_file == _BARE for failure in gate.failures(revision.ledger)) if bare else False
    intake = take_in(revision, taken, written, ingested_at)
    intake.unchanged = len(counted | read) - len(taken)
    if bare:
        _add_up(revision, bare, is_failing)
    return intake


def _matches(revision: Revision, read: dict[str, FileReceipt]) -> dict[str, Match]:
    """Return, by name, the held file that each is. Only a file that has changed or moved is opened again."""
    files, known = revision.ledger.files, Known(revision.ledger, [file.file.entry for file in read.values()])
    matches, suspects = {}, []
    for name, file in read.items():
        own = known.name_at.get(file.file.entry.path)
        if own and files[own].is_listed_as(file.file.entry) and files[own].content == Content.of(file.accounts):
            matches[name] = Match(own, Relation.SAME)
        elif own or known.has_strays:
            suspects.append(file.file)
    surveys = zip(suspects, survey_inputs(suspects, known.wanted()), strict=True)
    found = known.recognize({file.entry: survey for file, survey in surveys if survey})
    for suspect in suspects:
        if match := found.get(suspect.entry.path):
            matches[suspect.name] = (
                match._replace(relation=Relation.OTHER) if match.relation == Relation.SPOILT else match
            )
    return matches


def _has_replays_to_keep(held: Held, match: Match, file: FileReceipt) -> bool:
    """The same bytes under the same settings would only turn the replayed rows back into dead letters."""
    is_same = match == (file.file.name, Relation.SAME) and held.settings == file.file.options.fingerprint
    return is_same and bool(held.replays)


def _as_written(read: list[Account], written: list[Account]) -> list[Account]:
    """Return the accounts of the reading, with the numbers of records that came through."""
    counts = {account.source_file: account for account in written}
    accounts = []
    for account in read:
        found = counts.pop(account.source_file, Account(account.source_file, 0))
        accounts.append(replace(account, records=found.records, flags=found.flags))
    return [*accounts, *counts.values()]


def _add_up(revision: Revision, earlier: Held, is_failing: bool) -> None:
    """Make one held file, with one row in files/, of the earlier bare payloads and the new ones."""
    held = revision.ledger.files[_BARE]
    (old_part,), (new_part,) = ([part for part in each.parts if folder_of(part) == FILES] for each in (earlier, held))
    (old_row,) = (row for row in rows_of(revision.run, old_part) if row["source_file"] == _BARE)

    def with_old_counts(table: pa.Table) -> pa.Table:
        rows = table.to_pylist()
        for row in (row for row in rows if row["source_file"] == _BARE):
            row |= {name: row[name] + (old_row[name] or 0) for name in COUNTS if row[name] is not None}
        return file_table(rows)

    revision.edit(old_part, partial(without, lambda source_file: source_file == _BARE))
    revision.edit(new_part, with_old_counts)
    held = held._replace(
        parts=(*held.parts, *(part for part in earlier.parts if part != old_part)),
        records=earlier.records + held.records,
        reasons=dict(Counter(earlier.reasons) + Counter(held.reasons)) or None,
    )
    if is_failing:  # good payloads must not thin out a failure that stands
        dead, total = earlier.dead_bytes + held.dead_bytes, earlier.input_bytes + held.dead_bytes
        held = held._replace(is_over_ratio=earlier.is_over_ratio, dead_bytes=dead, input_bytes=total)
    revision.ledger.files[_BARE] = held
