"""The steps of `NormalizeFiles`, as plain functions: begin, survey, plan, convert, commit."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..decoding.columns.schema import declared, name_columns, outside_schema
from ..decoding.core.errors import JobError, SettingsError
from ..decoding.core.options import Options
from ..storage.changes.intake import Intake
from ..storage.changes.nightly import carry_out
from ..storage.changes.revision import Revision
from ..storage.core.trouble import describe
from ..storage.inputs.job import Job
from ..storage.log.commit import Run
from ..storage.log.keys import Key
from ..storage.log.ledger import Ledger
from ..storage.output import Output, Summary, Upgraded, unseen
from ..storage.parts.output_schema import OutputSchema, safe_renames, with_renames
from ..storage.planning.plan import Plan
from ..storage.planning.planner import make_plan
from ..storage.planning.shortlist import Shortlist, make_shortlist
from ..storage.planning.survey import Question, Survey, answers_to
from ..storage.planning.suspects import questions_about
from ..storage.reading.receipts import Outcome, Receipt
from ..storage.reporting.notes import match_rules, rule_notes, settings_notes
from ..storage.stores.base import Entry
from ..storage.stores.finding import absolute
from .committing import Begun
from .converting import Launcher, convert
from .sealed import Sealed
from .tasks import Header, Spread, Task, columns_of, headers_of, is_light, packs, spread_for, tasks_for

Surveys = Sealed[dict[Entry, Survey | None]]


@dataclass(frozen=True)
class Forecast:
    """What the listing says about the work to come."""

    files_to_read: int = 0
    files_listed: int = 0
    input_bytes: int = 0
    light_tasks: int = 0
    """How many tasks are nearly all Python work."""
    survey_tasks: int = 0
    spread: Spread = Spread(False, False)  # noqa: RUF009
    may_replace_all: bool = False
    """Whether every held record may be about to be read again or replaced."""


@dataclass(frozen=True)
class StartedRun(Begun):
    """One run of a job."""

    job: Job
    is_one_of_several: bool = False
    staged_shortlist: str = ""
    """The files are listed in staging, which keeps them out of the job graph."""
    forecast: Forecast = Forecast()

    def shortlist(self) -> tuple[Shortlist, list[Question]] | None:
        """Return None once the run's commit number is taken."""
        run = self.output.run
        data = run.store.read(run.path(self.staged_shortlist)) if self.staged_shortlist else None
        if self.output.is_over:
            return None
        if data is None:
            raise unseen(run)
        (pending, unchanged, left_out), questions = json.loads(data)
        files = list(map(Entry._make, pending))
        asked = [Question(files[at], sizes, self.job.options.language) for at, sizes in questions]
        return Shortlist(files, unchanged, left_out), asked


@dataclass(frozen=True)
class Planned:
    started: StartedRun
    plan: Sealed[Plan]
    """Without its inputs, which are in the tasks."""
    tasks: list[Task]
    schema: OutputSchema
    """The one that the tasks write with."""
    awaits_headers: bool


def begin(job: Job, root: str | None, announces: bool, run_id: str) -> StartedRun:
    """List the inputs, and do all else that can refuse the job. `root` is its folder of tables, if any."""
    path = absolute(job.output or "")
    output = Output.begin(path, "run", run_id, job.max_dead_ratio, job.overwrite)
    if output.is_over:
        return StartedRun(output, job)
    ledger = output.ledger()
    damaged = ledger.sources_in(output.lost)
    shortlist = make_shortlist(job, ledger, root or path, damaged)
    output.require_parts(damaged, {file.path for file in shortlist.pending} if damaged else ())
    may_replace_all = job.options.kind.is_table and _may_replace_all(ledger, shortlist.pending)
    _require_fit(job, ledger, () if may_replace_all else _schema_for_this_run(job, ledger).columns)
    questions = questions_about(job, ledger, shortlist.pending, announces)
    packed = list(packs(shortlist.pending, lambda file: file[:2]))
    forecast = Forecast(
        len(shortlist.pending),
        len(shortlist.pending) + shortlist.unchanged,
        sum(file.size for file in shortlist.pending),
        sum(map(is_light, packed)),
        len(list(_packed(questions))),
        spread_for(packed),
        may_replace_all,
    )
    return StartedRun(output, job, bool(root), _stage(output.run, shortlist, questions), forecast)


def questions_of(started: StartedRun) -> Iterator[Sealed[list[Question]]]:
    if found := started.shortlist():
        yield from map(Sealed, _packed(found[1]))


def survey(questions: Sealed[list[Question]]) -> Iterator[Surveys]:
    yield Sealed(answers_to(questions.open()))


def plan(
    started: StartedRun,
    surveys: list[Surveys] | None,
    unites_headers: bool,
    columns: Sequence[str] | None,
    announces: bool,
) -> Iterator[Planned]:
    """Without `surveys`, they are made here; and so are a table's columns, unless a later step `unites_headers`.

    `columns` are those that a user's steps expect, if the records go to any. Those rows cannot be taken back.
    """
    job, run = started.job, started.output.run
    if not (found := started.shortlist()):
        yield Planned(started, Sealed(Plan()), [], OutputSchema(), awaits_headers=False)
        return
    (shortlist, questions), ledger = found, started.output.ledger()
    answers = (
        answers_to(questions) if surveys is None else dict(item for each in surveys for item in each.open().items())
    )
    made = make_plan(job, ledger, shortlist, answers, started.output.lost, announces)
    inputs, made.inputs = made.inputs, []
    schema = replace(_schema_for_this_run(job, ledger), format=job.options.format)
    awaits_headers = made.is_afresh and schema.is_table and columns is None
    if columns is not None:
        schema = replace(schema, columns=list(columns), withheld=())
        inputs = [file._replace(is_retractable=False) for file in inputs]
    tasks = list(tasks_for(inputs, schema, run, awaits_headers))
    if awaits_headers and not unites_headers:
        schema = _with_columns(schema, [columns_of(header for task in tasks for header in headers_of(task))])
        tasks, awaits_headers = [replace(task, schema=schema, awaits_headers=False) for task in tasks], False
    yield Planned(started, Sealed(made), tasks, schema, awaits_headers)


def tasks_of(planned: Planned) -> list[Task]:
    return planned.tasks


def read_headers(task: Task, launcher: Launcher) -> list[Header]:
    return launcher.call_in_helper_process(headers_of, task) if task.is_light else headers_of(task)


def unite_headers(_: StartedRun, headers: list[Header]) -> list[list[str]]:
    return [columns_of(headers)]


def convert_task(task: Task, united: list[list[str]], launcher: Launcher) -> list[Sealed[Receipt]]:
    return convert(replace(task, schema=_with_columns(task.schema, united)) if task.awaits_headers else task, launcher)


def finish(
    planned: Planned, receipts: list[Sealed[Receipt]], united: list[list[str]], upgraded: Upgraded, _sunk: object = ()
) -> list[Summary]:
    """`_sunk` is a side input that is only there to be waited for."""
    started = planned.started
    schema = _with_columns(planned.schema, united) if planned.awaits_headers else planned.schema
    written = [receipt.open() for receipt in receipts]
    written += _read_whole(written, started.output.run, schema)
    revise = partial(_revise, started, planned.plan.open(), written, schema)
    return [started.output.finish(revise, written, upgraded)]


def _revise(
    started: StartedRun, made: Plan, receipts: list[Receipt], schema: OutputSchema, revision: Revision
) -> Intake:
    job = started.job
    intake = carry_out(revision, job, made, receipts, schema, started.output.started)
    intake.notes += settings_notes(job, intake, revision)
    revision.head.rules, revision.head.rules_matched = job.rules.fingerprint, match_rules(job.rules, revision)
    if not started.is_one_of_several:  # the tables share rules, so the page over them says it
        intake.notes += rule_notes(revision.head.rules_matched)
    return intake


def _read_whole(written: list[Receipt], run: Run, schema: OutputSchema) -> list[Receipt]:
    """Read again, in one piece, the rare table whose ranges turned out to depend on one another."""
    pieces = [piece for receipt in written for piece in receipt.files]
    files = {piece.file.name: piece.file for piece in pieces if any(each.needs_whole for each in piece.accounts)}
    for piece in (piece for piece in pieces if piece.file.name in files):
        piece.outcome = Outcome.READ_AGAIN
    tasks = tasks_for(list(files.values()), schema, run)
    return [receipt.open() for task in tasks for receipt in convert(task, Launcher())]


def _packed(questions: list[Question]) -> Iterator[list[Question]]:
    return packs(questions, lambda question: question.file[:2])


def _with_columns(schema: OutputSchema, united: list[list[str]]) -> OutputSchema:
    return replace(schema, columns=outside_schema(next(iter(united), []), schema.withheld))


def _schema_for_this_run(job: Job, ledger: Ledger) -> OutputSchema:
    """Return the output's schema, with its columns as this run spells them."""
    schema = OutputSchema(**ledger.head.schema)
    if job.options.column_names != "safe":
        return schema
    return with_renames(schema, safe_renames(schema, +ledger.head.totals.columns))


def _may_replace_all(ledger: Ledger, pending: list[Entry]) -> bool:
    """Tell, before any survey, whether all held records are in files that have changed."""
    held = ledger.head.totals.counts["records"]
    return not held or sum(each.counts.records for each in ledger.find(Key.PATH, (f.path for f in pending))) >= held


def _stage(run: Run, shortlist: Shortlist, questions: list[Question]) -> str:
    places = {file: at for at, file in enumerate(shortlist.pending)} if questions else {}
    data = json.dumps([shortlist, [(places[question.file], question.sizes) for question in questions]]).encode()
    try:
        run.store.require_commits(run.path(run.new_staged("")))
        return run.stage(data, ".json")
    except OSError as error:
        is_wrong_path = isinstance(error, PermissionError | NotADirectoryError | FileNotFoundError)
        kind = SettingsError if is_wrong_path else JobError
        raise kind(f"cannot write to the output {run.output}: {describe(error)}") from None


def _require_fit(job: Job, ledger: Ledger, columns: Sequence[str]) -> None:
    advice, options, schema = "use another output, or --overwrite to start afresh", job.options, ledger.head.schema
    if ledger.head.totals.counts["sources"] and schema["format"] != options.format:
        raise SettingsError(f"the output holds --format {schema['format']}, not {options.format}; {advice}")
    named = declared(options) if options.columns else name_columns([""] * options.no_header)
    # A name that `columns` gave on an earlier night is no stranger, though no header may have had it yet.
    given_before = (name for each in ledger.head.settings.values() for name in declared(Options.parse(each)))
    if columns and (strangers := outside_schema(named, [*columns, *schema["withheld"], *given_before])):
        raise SettingsError(f"the settings give a column {strangers[0]!r}, which the output's schema lacks; {advice}")
