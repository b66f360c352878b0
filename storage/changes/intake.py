"""Puts newly read files into an output: which earlier rows go, and what the ledger and files/ say."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

from ...decoding.core.errors import JobError
from ...decoding.core.reasons import Reason
from ...decoding.core.results import Account, join_by_source
from ...decoding.core.source import holder_among
from ...decoding.reading.digest import LEAF_BYTES
from ..folder import DEAD_LETTERS, FILES, RECORDS
from ..inputs.content import BROKEN, Content
from ..inputs.feeds import Feeds, firm_encoding
from ..inputs.planning import Plan
from ..inputs.recognition import Relation, is_rotation
from ..ledger import Held, Presence
from ..parts.parquet import stage_tables
from ..parts.schemas import file_row, file_table
from ..receipts import FileReceipt, Outcome, Receipt
from ..reporting.examples import Example
from ..revision import FirstOffset, Revision, last_offset, without

_ROWS_AT_ONCE = 4000
_NAME = attrgetter("file.name")

Parts = tuple[str, ...]


@dataclass
class Intake:
    """What a commit took in, for its summary."""

    accounts: list[Account] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    """The names of the files that were read, and so face the gate."""
    spoilt: list[str] = field(default_factory=list)
    """Held files that came back empty, broken or unreadable."""
    deferred: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unchanged: int = 0
    moved: int = 0
    examples: list[Example] = field(default_factory=list)
    rules: dict[str, bool] = field(default_factory=dict)
    """Whether each has ever matched."""
    notes: list[str] = field(default_factory=list)


def join_pieces(receipts: Iterable[FileReceipt]) -> dict[str, FileReceipt | None]:
    """Return one receipt for each file, by name. None stands for a file that changed while it was read."""
    pieces = sorted((piece for piece in receipts if piece.outcome != Outcome.READ_AGAIN), key=_NAME)
    return {name: _joined(list(same)) for name, same in groupby(pieces, _NAME)}


def take_in(
    revision: Revision,
    read: Mapping[str, FileReceipt | None],
    written: list[Receipt],
    ingested_at: str,
    plan: Plan,
) -> Intake:
    """Commit the files that were `read`, with their rows in the parts that were `written`, and the rest of the plan."""
    for name in plan.dropped:
        revision.remove(name)
    for name, held in plan.updates.items():
        revision.hold(name, held._replace(header=revision.ledger.files[name].header))  # it may have been renamed
    intake = Intake(deferred=list(plan.deferred), left_out=plan.left_out, unchanged=plan.unchanged, moved=plan.moved)
    intake.spoilt = [name for name, held in plan.updates.items() if held.outage]
    files: dict[str, FileReceipt] = {}
    for name, file in read.items():
        if not file:
            intake.deferred.append(name)
        elif file.file.match and _keeps_earlier_rows(revision, file):
            intake.spoilt.append(file.file.match.name)
        else:
            files[name] = file
    parts: dict[str, Parts] = dict.fromkeys(files, ())
    for receipt in written:
        _add_parts(revision, receipt, parts)
    intake.read = list(files)
    intake.accounts = [account for file in files.values() for account in file.accounts]
    intake.examples = [each for receipt in written for each in receipt.examples]
    if files:
        _hold(revision, files, parts, ingested_at)
    unread = intake.deferred + [name for name in files if revision.ledger.files[name].is_unread]
    if revision.overwrite and unread and revision.old.files:
        raise JobError(f"{unread[0]} could not be read, so --overwrite has dropped nothing; try again, or exclude it")
    return intake


def _joined(pieces: list[FileReceipt]) -> FileReceipt | None:
    """Return one receipt for all the pieces of a file, or None if they are not of one and the same file."""
    if any(piece.outcome == Outcome.DEFERRED for piece in pieces):
        return None
    if len(pieces) == 1 and not any(account.is_range for account in pieces[0].accounts):
        return pieces[0]
    pieces = sorted(pieces, key=lambda piece: piece.start)
    last = pieces[-1].file
    size = last.size
    if any(piece.file.end != last.end for piece in pieces if piece.file.end or piece.stop + LEAF_BYTES > size):
        return None  # it began to grow after some of them had finished
    accounts = join_by_source(account for piece in pieces for account in piece.accounts)
    if any(Reason.UNREADABLE_FILE in account.reasons for account in accounts):
        return None  # it was shut after it had been cut
    if any(account.is_range and account.size != size for account in accounts):
        raise JobError(f"the ranges of {last.name} do not add up to its size")
    return FileReceipt(last, 0, size, accounts, pieces[0].members)


def _keeps_earlier_rows(revision: Revision, receipt: FileReceipt) -> bool:
    """A file that comes back empty, broken or unreadable takes nothing away."""
    match = receipt.file.match
    if not match or not (held := revision.ledger.files[match.name]).has_rows:
        return False
    reasons = {reason for account in receipt.accounts for reason in account.reasons}
    is_other = match.relation == Relation.OTHER
    has_less = sum(account.records for account in receipt.accounts) < held.records and match.relation != Relation.SAME
    causes = (Reason.UNREADABLE_FILE, *BROKEN) if is_other or has_less else (Reason.UNREADABLE_FILE,)
    outage = next((cause for cause in causes if cause in reasons), None)
    is_empty = is_other and not reasons and not any(each.records or each.record_bytes for each in receipt.accounts)
    if outage or is_empty:
        revision.hold(match.name, held.seen_at(receipt.file.entry, Presence.SPOILT, outage and outage.value))
    return bool(outage or is_empty)


def _add_parts(revision: Revision, receipt: Receipt, parts: dict[str, Parts]) -> None:
    """Add a worker's parts, less the rows of files that are not taken, and note which file is in which."""
    is_taken = {file.file.name: file.outcome == Outcome.READ and file.file.name in parts for file in receipt.files}

    def is_void(source_file: str) -> bool:
        return not is_taken[holder_among(is_taken, source_file)]

    for folder, staged in receipt.parts.items():
        part, count = revision.add(folder, staged), {RECORDS: "records", DEAD_LETTERS: "reasons"}[folder]
        for file in receipt.files:
            if is_taken[file.file.name] and any(getattr(account, count) for account in file.accounts):
                parts[file.file.name] = _joined_parts(parts[file.file.name], (part,))
        if not all(is_taken.values()):
            revision.edit(part, partial(without, is_void))


@lru_cache(maxsize=64)  # so that the files of one part share a tuple
def _joined_parts(first: Parts, more: Parts) -> Parts:
    return tuple(dict.fromkeys((*first, *more)))


def _hold(revision: Revision, files: dict[str, FileReceipt], parts: dict[str, Parts], ingested_at: str) -> None:
    matches = filter(None, (receipt.file.match for receipt in files.values()))
    again = {match.name for match in matches if match.relation != Relation.OTHER}
    Feeds(revision.ledger).review([each for each in files.values() if len(each.accounts) == 1], again)
    stamp = {"commit": revision.run.number, "ingested_at": ingested_at}
    rows = (row for receipt in files.values() for row in _file_rows(receipt, stamp))
    staged = stage_tables(revision.run, map(file_table, iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])))
    assert staged
    files_part = revision.add(FILES, staged)
    earlier = {name: revision.ledger.files[name] for name in again}
    for receipt in files.values():
        if match := receipt.file.match:
            has_rows = revision.ledger.files[match.name].has_rows
            revision.remove(match.name, _superseded(revision, receipt) if has_rows else None)
    for name, receipt in files.items():
        held = _held(receipt, revision.run.number, _joined_parts((files_part,), parts[name]))
        if (match := receipt.file.match) and match.name in earlier:
            held = _continued(earlier[match.name], held)
        revision.hold(name, held)
        for options in filter(None, (receipt.file.options, *receipt.members.values())):
            if options.fingerprint not in revision.ledger.settings:
                revision.ledger.settings[options.fingerprint] = options.settings


def _file_rows(receipt: FileReceipt, stamp: dict[str, Any]) -> Iterable[dict[str, Any]]:
    path = {"path": (receipt.file.known_as or [receipt.file.name])[-1]}
    return (file_row(account) | path | stamp for account in receipt.accounts)


def _superseded(revision: Revision, receipt: FileReceipt) -> FirstOffset | None:
    """Return which of the earlier rows are not read again."""
    assert receipt.file.match
    name, relation = receipt.file.match
    if relation == Relation.OTHER or (relation != Relation.SAME and not receipt.file.options.kind.has_many_records):
        return lambda _: 0
    if relation == Relation.GROWN_IN_A_RECORD:
        offset = last_offset(revision.run, revision.old, name)
        return lambda _: offset
    left_out = {name + member for member, options in receipt.members.items() if not options}
    return (lambda source: 0 if source in left_out else None) if left_out else None


def _held(receipt: FileReceipt, commit: int, parts: Parts) -> Held:
    file, accounts = receipt.file, receipt.accounts
    reasons: dict[str, int] = {}
    doubts: dict[str, None] = {}
    records = size = dead_bytes = 0
    for account in accounts:
        records, size, dead_bytes = records + account.records, size + account.size, dead_bytes + account.dead_bytes
        for reason, count in account.reasons.items():
            reasons[reason] = reasons.get(reason, 0) + count
        for doubt in account.doubts:
            doubts[doubt.kind] = None
    is_known = all(account.is_measured for account in accounts) and Reason.UNREADABLE_FILE not in reasons
    only = accounts[0] if len(accounts) == 1 else None
    table = only if only and only.records else None
    return Held(
        file.entry.path,
        file.entry.size,
        file.entry.version,
        file.entry.real,
        file.entry.stamp,
        origin=None if file.origin == file.name else file.origin,
        content=Content.of(accounts) if is_known else None,
        commit=commit,
        settings=file.options.fingerprint,
        members={member: options.fingerprint if options else "" for member, options in receipt.members.items()} or None,
        replays=file.replays,
        parts=parts,
        records=records,
        reasons=reasons or None,
        input_bytes=size,
        dead_bytes=dead_bytes,
        doubts=tuple(doubts),
        encoding=firm_encoding(only) if only else None,
        header=tuple(table.header) if table else (),
        written_header=tuple(table.written_header) if table else (),
    )


def _continued(earlier: Held, held: Held) -> Held:
    """Carry over what is still true of a file that was read again."""
    has_moved, is_rotated = earlier.has_moved, earlier.is_rotated
    if earlier.path != held.path:
        has_moved, is_rotated = True, is_rotation(earlier.path, held.path)
    is_as_accepted = earlier.is_accepted and not earlier.outage and held.dead_bytes <= earlier.dead_bytes
    is_as_accepted &= earlier.is_unread == held.is_unread and set(held.doubts) <= set(earlier.doubts)
    is_still_over = earlier.is_over_ratio and held.dead_bytes >= earlier.dead_bytes
    return held._replace(
        has_moved=has_moved, is_rotated=is_rotated, is_accepted=is_as_accepted, is_over_ratio=is_still_over
    )
