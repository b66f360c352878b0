"""The replay job: dead letters that now decode move to the records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any

import apache_beam as beam
import pyarrow as pa

from ..decoding.columns.schema import fit, outside_schema
from ..decoding.core.errors import SettingsError
from ..decoding.core.options import Options
from ..decoding.core.reasons import Reason
from ..decoding.core.results import Account, DeadLetter, Records, join_by_source
from ..storage import commit
from ..storage.changes.intake import Intake
from ..storage.changes.upgrade import layout_of
from ..storage.folder import DEAD_LETTERS, FILES, RECORDS, folder_of
from ..storage.inputs.mending import Attempt, count_mended
from ..storage.job import useful_for
from ..storage.ledger import Held, Ledger
from ..storage.output import Output, Summary
from ..storage.parts.parquet import rows_of
from ..storage.parts.schemas import file_row, file_table, with_counts_of
from ..storage.receipts import FileReceipt, Input, Receipt
from ..storage.revision import Revision
from ..storage.stores.base import Entry
from .committing import Begun, Committing


@dataclass
class _Replayed:
    part: str
    receipt: Receipt
    """Its accounts cover all the part's letters, of which its own part of letters holds the rest."""
    gains: dict[str, Account]
    """By source: what to add to its counts. Those of dead letters are negative."""
    selected: int
    mended: int


class Replay(Committing):
    def __init__(self, path: str, attempt: Attempt) -> None:
        super().__init__(path)
        if not attempt.overrides:
            raise SettingsError("replay needs something to try, such as --encoding NAME, --delimiter CHAR or --repair")
        self._path, self._attempt = path, attempt

    def _begin(self) -> Begun:
        output, ledger = Output.reopen(self._path, "replay")
        output.require_parts(ledger)
        if self._root:
            self._attempt = replace(self._attempt, overrides=useful_for(ledger.format, self._attempt.overrides))
        for fingerprint in ledger.settings or [""]:
            _options(ledger, fingerprint, self._attempt)
        return Begun(output)

    def _steps(self, start: Any, output: Output) -> Any:
        step = self._step
        parts = start | "List parts" >> step(_parts_of, output) | beam.Reshuffle()
        replayed = parts | "Replay" >> step(_replay_part, output, self._attempt)
        return start | "Commit" >> step(_finish, output, self._attempt, beam.pvalue.AsList(replayed))


def _parts_of(_: bytes, output: Output) -> Iterator[tuple[str, Ledger]]:
    """Yield each part of dead letters, with the ledger of just the files that it holds."""
    if commit.has_committed(output.run) is not None:
        return
    ledger = output.ledger()
    holders: dict[str, dict[str, Held]] = {}
    for name, held in ledger.files.items():
        for part in (part for part in held.parts if folder_of(part) == DEAD_LETTERS):
            holders.setdefault(part, {})[name] = held
    yield from ((part, replace(ledger, files=files, parts={})) for part, files in holders.items())


def _replay_part(task: tuple[str, Ledger], output: Output, attempt: Attempt) -> Iterator[_Replayed]:
    part, ledger = task
    listed = {each for held in ledger.files.values() for each in held.parts if folder_of(each) == FILES}
    layouts = {row["source_file"]: layout_of(row) for each in listed for row in rows_of(output.run, each)}
    options_under = cache(lambda fingerprint: _options(ledger, fingerprint, attempt))
    files = {name: FileReceipt(Input(Entry(name, 0, ""), name, Options())) for name in ledger.files}
    gains: dict[str, Account] = {}
    staying: dict[str, Account] = {}
    selected = mended = 0
    with output.writer() as writer:
        for letter in (DeadLetter(**row) for row in rows_of(output.run, part)):
            source, name = letter.source_file, ledger.holder_of(letter.source_file)
            held, member, found = ledger.files[name], source.removeprefix(name), None
            if attempt.selects(letter, (held.origin or name) + member, held.path + member):
                options = options_under((held.members or {}).get(member, held.settings))
                if not held.version and not options.kind.is_table and letter.reason != Reason.BINARY_FILE:
                    options = replace(options, format="document")  # a payload is one record, line breaks and all
                selected, found = selected + 1, attempt.mend(letter, options, layouts.get(source))
            if found:
                rows, account = found
                for item in rows:
                    is_table_row = isinstance(item, Records) and options.kind.is_table
                    writer.add(fit(item, ledger.columns) if is_table_row and isinstance(item, Records) else item)
                account.extra_columns = outside_schema(account.header, ledger.columns)
                count_mended(gains.setdefault(source, Account(source, 0)), letter, account)
                files[name].accounts.append(account)
                mended += 1
                continue
            if source not in staying:
                staying[source] = Account(source, 0, letter.source_encoding)
                files[name].accounts.append(staying[source])
            staying[source].size += letter.length
            writer.add(staying[source].count_dead(letter))
        for file in files.values():
            file.accounts = join_by_source(file.accounts)
        yield _Replayed(part, writer.finish(list(files.values())), gains, selected, mended)


def _options(ledger: Ledger, fingerprint: str, attempt: Attempt) -> Options:
    return Options.parse(ledger.settings.get(fingerprint, {"format": ledger.format}) | attempt.overrides)


def _finish(_: bytes, output: Output, attempt: Attempt, replayed: list[_Replayed]) -> list[Summary]:
    replayed = list(replayed)
    return [output.finish([each.receipt for each in replayed], partial(_revise, attempt, replayed))]


def _revise(attempt: Attempt, replayed: list[_Replayed], revision: Revision) -> Intake:
    files = revision.ledger.files
    gains: dict[str, list[Account]] = {}
    for each in (each for each in replayed if each.mended):
        _swap_parts(revision, each)
        for source, gain in each.gains.items():
            gains.setdefault(source, []).append(gain)
            name = revision.ledger.holder_of(source)
            files[name] = _with_gain(files[name], gain, attempt)
    holders = map(revision.ledger.holder_of, gains)
    for part in {part for name in holders for part in files[name].parts if folder_of(part) == FILES}:
        revision.edit(part, partial(_recount, gains))
    selected, mended = sum(each.selected for each in replayed), sum(each.mended for each in replayed)
    remaining = sum(sum((held.reasons or {}).values()) for held in files.values())
    return Intake(
        join_by_source(account for each in replayed for file in each.receipt.files for account in file.accounts),
        examples=[example for each in replayed for example in each.receipt.examples],
        notes=[f"{mended:,} of {selected:,} selected dead letters now decode; {remaining:,} remain in all."],
    )


def _swap_parts(revision: Revision, replayed: _Replayed) -> None:
    staged, files = replayed.receipt.parts, revision.ledger.files
    records = revision.add(RECORDS, staged[RECORDS])
    if DEAD_LETTERS in staged:
        revision.replace(replayed.part, staged[DEAD_LETTERS])
    for file in replayed.receipt.files:
        held = files[file.file.name]
        has_letters = any(account.reasons for account in file.accounts)
        parts = [part for part in held.parts if part != replayed.part or has_letters]
        parts += [records] * any(account.records for account in file.accounts)
        files[file.file.name] = held._replace(parts=tuple(parts))


def _with_gain(held: Held, gain: Account, attempt: Attempt) -> Held:
    reasons = Counter(held.reasons)
    reasons.update(gain.reasons)
    # The ledger keeps the attempt, so that the file's replayed rows come back when it grows and is read again.
    done = asdict(replace(attempt, sources=attempt.sources if held.members else (), before=held.input_bytes))
    return held._replace(
        records=held.records + gain.records,
        reasons=dict(+reasons) or None,
        dead_bytes=max(0, held.dead_bytes + gain.dead_bytes),
        replays=held.replays if done in held.replays else (*held.replays, done),
    )


def _recount(gains: dict[str, list[Account]], table: pa.Table) -> pa.Table:
    rows = [row | {"layout": layout_of(row)} for row in table.to_pylist()]
    for at, row in enumerate(rows):
        for gain in gains.get(row["source_file"], []):
            rows[at] = with_counts_of(file_row(gain), rows[at])
            if gain.encoding:  # it had been taken for binary
                facts = ("encoding", "decided_by", "evidence", "delimiter", "columns", "written_columns", "layout")
                rows[at] |= {name: value for name, value in file_row(gain).items() if name in facts}
    return file_table(rows)
