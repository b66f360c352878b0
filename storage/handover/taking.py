"""Works out, from the readers' receipts, which earlier rows a pipeline's rows replace."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from ...decoding.columns.schema import fit, outside_schema
from ...decoding.core.errors import JobError
from ...decoding.core.reasons import Reason
from ...decoding.core.results import Account, DeadLetter, Records, join_by_source
from ...decoding.core.source import holder_among
from ...decoding.detection.names import unused_name
from .. import gate
from ..changes.intake import Intake, join_pieces, take_in
from ..folder import DEAD_LETTERS, RECORDS
from ..inputs.content import BROKEN, Content
from ..inputs.mending import mend_again
from ..inputs.planning import Plan, Planner
from ..inputs.reading import survey_inputs
from ..inputs.recognition import Match, Relation
from ..job import Job
from ..output import Output
from ..parts.parquet import open_part, rows_of
from ..parts.writer import RowWriter
from ..receipts import FileReceipt, Input, Receipt, require_accounted
from ..reporting.notes import match_rules, rule_notes, settings_notes
from ..revision import Revision, dated_name
from .added import adopt_schemas
from .bare import BARE, add_up
from .renaming import new_name, renamed, with_names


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
    written = [renamed(revision, receipt, inputs) for receipt in written]
    files = _files(inputs, read, written)
    if any(file.file.replays for file in files.values()):
        written = [_replayed(revision, receipt, files) for receipt in written]
        files = _files(inputs, read, written)

    bare = ledger.files.get(BARE) if BARE in files else None
    is_failing = any(failure.source_file == BARE for failure in gate.failures(ledger)) if bare else False
    plan.left_out = left_out
    intake = take_in(revision, files | dict.fromkeys(joined.keys() - read.keys()), written, output.started, plan)

    earlier = [bare, *(held for held in ledger.files.values() if held.commit < revision.run.number)]
    adopt_schemas(ledger, job.options.format, schemas, keeps_records=any(held and held.records for held in earlier))
    if any(schema != ledger.schema for schema in _record_schemas(revision, written)):
        revision.refit_new_records()
    for account in filter(lambda account: account.records, intake.accounts):
        account.extra_columns = account.extra_columns or outside_schema(account.header, ledger.columns)
    if bare:
        add_up(revision, bare, is_failing)
    gate.pardon_left_out(ledger, job.rules, left_out)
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
        name = holder_among(holders, source.name)
        if name in inputs:
            continue
        # No file was read, so nothing says whether these rows are the same as those held under their name.
        new, match = name, Match(name, Relation.OTHER) if name != BARE and name in held else None
        if name in claimed or (match and job.on_change == "append"):
            new, match = unused_name(dated_name(name, revision.run.number), claimed | held.keys()), None
        inputs[name] = Input(replace(source.entry, path=name), new, source.options, known_as=(name,), match=match)
    return inputs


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
            accounts = with_names(reading.accounts, partial(new_name, inputs))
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
