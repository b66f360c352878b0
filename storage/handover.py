"""Takes in rows that a user's pipeline has read, named and perhaps filtered, before the ledger had its say."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from ..decoding.arrays import from_strings
from ..decoding.errors import JobError
from ..decoding.formats.csv.columns import fit, outside_schema
from ..decoding.names import unused_name
from ..decoding.reasons import Reason
from ..decoding.results import Account, DeadLetter, Records, join_by_source
from ..decoding.source import containers_of
from . import gate
from .added import adopt_schemas
from .content import BROKEN, Content
from .folder import DEAD_LETTERS, FILES, RECORDS, folder_of
from .inputs import survey_inputs
from .intake import Intake, join_pieces, take_in
from .job import Job
from .ledger import Held
from .mending import mend_again
from .output import Output
from .parquet import open_part, row_groups, rows_of, stage_tables
from .planning import Plan, Planner
from .receipts import FileReceipt, Input, Receipt, require_accounted
from .recognition import Match, Relation
from .reporting.notes import match_rules, rule_notes, settings_notes
from .revision import Revision, dated_name, without
from .schemas import COUNTS, file_table
from .writer import RowWriter

_BARE = ""
"""The `source_file` of payloads that name none. They add up."""


class Handover(NamedTuple):
    output: Output
    job: Job
    declared: pa.Schema | None
    """The records' schema, if it was known before there were any."""
    readings: list[FileReceipt]
    left_out: list[str]
    written: list[Receipt]
    """In these, each source has a receipt that counts its staged rows."""


def take_over(handover: Handover, revision: Revision) -> Intake:
    output, job, declared, readings, left_out, written = handover
    ledger, joined = revision.ledger, join_pieces(readings)
    read = {name: file for name, file in joined.items() if file}
    require_accounted([account for file in read.values() for account in file.accounts])
    plan = _plan(revision, job, read)
    output.require_parts(ledger, frozenset(file.match.name for file in plan.inputs if file.match))
    inputs = _inputs(revision, job, plan, joined, written)
    schemas = [*([declared] if declared else []), *_record_schemas(revision, written)]
    written = [_renamed(revision, receipt, inputs) for receipt in written]
    files = _files(inputs, read, written)
    if any(file.file.replays for file in files.values()):
        written = [_replayed(revision, receipt, files) for receipt in written]
        files = _files(inputs, read, written)

    bare = ledger.files.get(_BARE) if _BARE in files else None
    is_failing = any(failure.source_file == _BARE for failure in gate.failures(ledger)) if bare else False
    plan.left_out = left_out
    intake = take_in(revision, files | dict.fromkeys(joined.keys() - read.keys()), written, output.started, plan)

    earlier = [bare, *(held for held in ledger.files.values() if held.commit < revision.run.number)]
    adopt_schemas(ledger, job.options.format, schemas, keeps_records=any(held and held.records for held in earlier))
    if any(schema != ledger.schema for schema in _record_schemas(revision, written)):
        revision.refit_new_records()
    for account in filter(lambda account: account.records, intake.accounts):
        account.extra_columns = account.extra_columns or outside_schema(account.header, ledger.columns)
    if bare:
        _add_up(revision, bare, is_failing)
    for name, held in ledger.files.items():
        if (held.reasons or held.outage or held.doubts) and (job.rules.excludes(held.path) or held.path in left_out):
            ledger.files[name] = held._replace(is_accepted=True)
    intake.notes += [*settings_notes(job, intake.accounts, ledger, left_out), *rule_notes(match_rules(job, ledger))]
    return intake


def _plan(revision: Revision, job: Job, read: Mapping[str, FileReceipt]) -> Plan:
    """Plan as a run would if it had to read every file again. Only those that may have changed or moved are opened."""
    files = {name: held._replace(is_incomplete=True) for name, held in revision.ledger.files.items()}
    inputs = {file.file.entry: file.file for file in read.values()}
    planner = Planner(job, replace(revision.ledger, files=files), list(inputs), revision.lost)
    suspects = [inputs[file.entry]._replace(match=file.match) for file in planner.suspects()]
    surveys = zip(suspects, survey_inputs(suspects, planner.known.wanted()), strict=True)
    return planner.plan({file.entry: survey for file, survey in surveys}, revision.run.number)


def _inputs(
    revision: Revision, job: Job, plan: Plan, read: Mapping[str, FileReceipt | None], written: list[Receipt]
) -> dict[str, Input | None]:
    """Say, by the name that the rows have now, what each file is to be held as. None makes its rows void."""
    held, planned = revision.ledger.files, {file.entry: file for file in plan.inputs}
    inputs: dict[str, Input | None] = dict.fromkeys(read)
    for name, file in read.items():
        if file and (chosen := planned.get(file.file.entry)):
            match = chosen.match
            if file.file.rules == job.rules and chosen.options.fingerprint != file.file.options.fingerprint:
                raise JobError(
                    f"{name} was {chosen.origin}, which another rule matches, so it has now been read with other "
                    "options; give the rule a pattern that matches both names, such as app.log*"
                )
            if (
                match
                and match.relation == Relation.SAME
                and held[match.name].content not in (None, Content.of(file.accounts))
            ):
                match = Match(match.name, Relation.OTHER)
            earlier = held[match.name] if match and match.relation != Relation.OTHER else None
            replays = earlier.replays if earlier and earlier.settings == file.file.options.fingerprint else ()
            inputs[name] = file.file._replace(name=chosen.name, known_as=chosen.known_as, match=match, replays=replays)
    claimed = {*plan.dropped, *plan.updates, *(file.name for file in plan.inputs)}
    claimed |= {file.match.name for file in plan.inputs if file.match}
    holders = read.keys() | {name for name, each in held.items() if each.members}
    for source in (each.file for receipt in written for each in receipt.files):
        name = _holder_among(holders, source.name)
        if name in inputs:
            continue
        # No file was read, so nothing says whether these rows are the same as those held under their name.
        new, match = name, Match(name, Relation.OTHER) if name != _BARE and name in held else None
        if name in claimed or (match and job.on_change == "append"):
            new, match = unused_name(dated_name(name, revision.run.number), claimed | held.keys()), None
        inputs[name] = Input(replace(source.entry, path=name), new, source.options, known_as=(name,), match=match)
    return inputs


def _holder_among(names: Mapping[str, object] | set[str], source_file: str) -> str:
    return next((name for name in reversed(containers_of(source_file)) if name in names), source_file)


def _new_name(inputs: Mapping[str, Input | None], source_file: str) -> str | None:
    file = inputs[holder := _holder_among(inputs, source_file)]
    return file.name + source_file[len(holder) :] if file else None


def _renamed(revision: Revision, receipt: Receipt, inputs: Mapping[str, Input | None]) -> Receipt:
    """Give a part's rows the names that they are held under, which differ once a file has moved or a name is reused."""
    rename, files, parts = partial(_new_name, inputs), [], receipt.parts
    for each in receipt.files:
        if file := inputs[_holder_among(inputs, each.file.name)]:
            files.append(FileReceipt(file, accounts=list(_with_names(each.accounts, rename))))
    if any(rename(each.file.name) != each.file.name for each in receipt.files):
        parts = {}
        for folder, staged in receipt.parts.items():
            tables = (_with_sources(table, rename) for table in row_groups(revision.run, staged.path))
            parts |= {folder: again} if (again := stage_tables(revision.run, tables)) else {}
    letters = ((example, rename(example.letter.source_file)) for example in receipt.examples)
    examples = [
        each._replace(letter=each.letter._replace(source_file=name)) for each, name in letters if name is not None
    ]
    return Receipt(files, parts, examples)


def _with_names(accounts: list[Account], rename: Callable[[str], str | None]) -> Iterator[Account]:
    return (replace(account, source_file=rename(account.source_file) or _BARE) for account in accounts)


def _with_sources(table: pa.Table, rename: Callable[[str], str | None]) -> pa.Table:
    old = table["source_file"].combine_chunks().dictionary_encode()
    new = from_strings(list(map(rename, old.dictionary.to_pylist()))).take(old.indices)
    return table.set_column(table.column_names.index("source_file"), "source_file", new).filter(new.is_valid())


def _files(
    inputs: Mapping[str, Input | None], read: Mapping[str, FileReceipt], written: list[Receipt]
) -> dict[str, FileReceipt]:
    """Return each file's receipt, by its new name, with the rows that came through in place of those that were read."""
    counted: dict[str, list[Account]] = {}
    for each in (each for receipt in written for each in receipt.files):
        counted.setdefault(each.file.name, []).extend(each.accounts)
    files = {}
    for name, file in inputs.items():
        if file:
            kept = {account.source_file: account for account in join_by_source(counted.get(file.name, []))}
            reading = read.get(name, FileReceipt(file))
            accounts = _with_names(reading.accounts, partial(_new_name, inputs))
            as_written = [_as_written(each, kept.pop(each.source_file, Account("", 0))) for each in accounts]
            files[file.name] = replace(reading, file=file, accounts=[*as_written, *kept.values()])
    return files


def _as_written(read: Account, kept: Account) -> Account:
    """A dead letter that the pipeline has mended, or dropped, is one no more. A delivery that failed still has."""
    account = replace(read, records=kept.records, flags=kept.flags)
    if not read.reasons.keys() & {Reason.UNREADABLE_FILE, *BROKEN}:
        account.record_bytes += read.dead_bytes - kept.dead_bytes
        account.reasons, account.dead_bytes = kept.reasons, kept.dead_bytes
    return account


def _replayed(revision: Revision, receipt: Receipt, files: Mapping[str, FileReceipt]) -> Receipt:
    """Repeat the replays that a file has had, so that reading it again does not undo them."""
    if DEAD_LETTERS not in receipt.parts or not any(each.file.replays for each in receipt.files):
        return receipt
    letters: dict[str, list[DeadLetter]] = {}
    for row in rows_of(revision.run, receipt.parts[DEAD_LETTERS].path):
        letters.setdefault(row["source_file"], []).append(DeadLetter(**row))
    layouts = {account.source_file: account.layout for file in files.values() for account in file.accounts}
    with RowWriter(revision.run) as writer:
        for each in receipt.files:
            file, (account,) = each.file, each.accounts
            account.layout = layouts[account.source_file]
            for item in mend_again([*letters[account.source_file], account], file.replays, file.options, file.members):
                if isinstance(item, Records) and file.options.kind.is_table:
                    writer.add(fit(item, revision.ledger.columns))
                elif not isinstance(item, Account):
                    writer.add(item)
        return writer.finish(receipt.files)


def _record_schemas(revision: Revision, written: list[Receipt]) -> Iterator[pa.Schema]:
    for receipt in (receipt for receipt in written if RECORDS in receipt.parts):
        with open_part(revision.run, receipt.parts[RECORDS].path) as part:
            yield part.schema_arrow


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
