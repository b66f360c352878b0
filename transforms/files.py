"""The whole job: list, recognize what is known, convert the rest in parallel, commit once."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import apache_beam as beam

from ..decoding.columns.schema import declared, name_columns, outside_schema, union_of
from ..decoding.core.errors import JobError, SettingsError
from ..storage import commit, gate
from ..storage.changes.intake import Intake, join_pieces, take_in
from ..storage.changes.safe_names import make_names_safe
from ..storage.inputs.content import SizesByHead, Survey
from ..storage.inputs.matching import Listing, list_inputs
from ..storage.inputs.planning import Plan, Planner
from ..storage.inputs.reading import survey_inputs
from ..storage.job import NEEDS_PATHS, Job, Path
from ..storage.ledger import Ledger
from ..storage.output import Output, Summary
from ..storage.receipts import Input, Outcome, Receipt
from ..storage.reporting.notes import match_rules, rule_notes, settings_notes
from ..storage.revision import Revision
from ..storage.stores.base import Entry
from ..storage.stores.finding import absolute
from ..storage.trouble import describe
from .committing import Begun, Committing
from .converting import Launcher, convert
from .sealed import Sealed
from .tasks import SpreadTasks, Task, columns_of, headers_of, is_light, packs, tasks_for, total_size

Planned = tuple[Sealed[Plan], list[Task]]
Surveys = Sealed[dict[Entry, Survey | None]]


@dataclass(frozen=True)
class Night:
    """One run of a job."""

    job: Job
    output: Output
    staged_listing: str
    """The files are listed in staging, which keeps them out of the job graph."""
    is_one_of_several: bool

    def listing(self) -> Listing | None:
        """Return None once the run's commit number is taken, as it is when a runner repeats a step."""
        run = self.output.run
        data = run.store.read(run.path(self.staged_listing))
        if commit.has_committed(run) is not None:
            return None
        if data is None:
            raise JobError(f"a worker cannot see {run.output}; all workers must share the output")
        entries, left_out = json.loads(data)
        return Listing([Entry(*entry) for entry in entries], left_out)

    def planner(self, listing: Listing) -> Planner:
        return Planner(self.job, self.output.ledger(), listing.entries, self.output.lost)


class NormalizeFiles(Committing):
    """Turns files in any encoding into an output folder, as `utf8-beam run` does. Gives the summary, as one dict.

    `inputs` are files, folders or globs. The other settings are the keys of the config file, `rules` among them.
    The inputs are listed while the pipeline is built, so build it afresh for each run.
    """

    def __init__(self, inputs: Path | Sequence[Path], output: Path, **settings: Any) -> None:
        self._job = Job.parse({"inputs": inputs, "output": output, **settings})
        if not self._job.inputs or not self._job.output:
            raise SettingsError(NEEDS_PATHS)
        super().__init__(*self._job.inputs, self._job.output)
        self._launcher = Launcher()

    def launched_by(self, launcher: Launcher) -> Self:
        self._launcher = launcher
        return self

    def _begin(self) -> Begun:
        job, path = self._job, absolute(self._job.output or "")
        output, ledger = Output.begin(path, "run", job.max_dead_ratio, job.overwrite)
        listing = list_inputs(job.inputs, self._root or path, job.allow_empty, job.rules, ledger.has_file_under)
        planner = Planner(job, ledger, listing.entries, output.lost)
        output.require_parts(ledger, frozenset(planner.known.name_at.values()))
        self._may_be_afresh = job.options.kind.is_table and planner.may_replace_all()
        _require_fit(job, ledger, [] if self._may_be_afresh else planner.columns)
        self._night = Night(job, output, _stage(listing, output), bool(self._root))
        self._surveys = len(list(packs(planner.suspects())))
        pending = [Input(entry, entry.path, job.options) for entry in planner.pending]
        packed = list(packs(pending))
        self._spread = SpreadTasks(packed, self._step)
        return Begun(output, len(pending), len(listing.entries), total_size(pending), sum(map(is_light, packed)))

    def _steps(self, start: Any, output: Output) -> Any:
        night, step = self._night, self._step
        surveys, headers = [], []
        if self._surveys:
            suspects = start | "Find suspects" >> step(suspects_of, night)
            suspects = suspects | "Spread suspects" >> beam.Reshuffle() if self._surveys > 1 else suspects
            surveys = beam.pvalue.AsList(suspects | "Survey" >> step(survey))
        plan = start | "Plan" >> step(make_plan, night, surveys)
        tasks = plan | "Pack files" >> step(tasks_of) | self._spread
        if self._may_be_afresh:
            found = beam.pvalue.AsList(tasks | "Read headers" >> step(_read_headers, self._launcher))
            headers = beam.pvalue.AsList(start | "Unite headers" >> step(_unite, found))
        receipts = tasks | "Convert" >> step(convert_task, output, headers, self._launcher)
        return plan | "Commit" >> step(finish, night, beam.pvalue.AsList(receipts), headers)


def suspects_of(_: bytes, night: Night) -> Iterator[Sealed[tuple[list[Input], SizesByHead]]]:
    if listing := night.listing():
        planner = night.planner(listing)
        wanted = planner.known.wanted()
        yield from (Sealed((files, wanted)) for files in packs(planner.suspects()))


def survey(suspects: Sealed[tuple[list[Input], SizesByHead]]) -> Iterator[Surveys]:
    files, wanted = suspects.open()
    yield Sealed({file.entry: found for file, found in zip(files, survey_inputs(files, wanted), strict=True)})


def make_plan(_: bytes, night: Night, surveys: list[Surveys]) -> Iterator[Planned]:
    plan = Plan()
    if listing := night.listing():
        found = {entry: each for sealed in surveys for entry, each in sealed.open().items()}
        plan = night.planner(listing).plan(found, night.output.run.number)
        plan.left_out = listing.left_out
    yield Sealed(replace(plan, inputs=[])), list(tasks_for(plan.inputs, plan.columns))


def tasks_of(planned: Planned) -> list[Task]:
    return planned[1]


def convert_task(task: Task, output: Output, united: list[list[str]], launcher: Launcher) -> list[Sealed[Receipt]]:
    return convert(task, output, _columns(task.columns, united), launcher)


def finish(planned: Planned, night: Night, receipts: list[Sealed[Receipt]], united: list[list[str]]) -> list[Summary]:
    plan = planned[0].open()
    written = [receipt.open() for receipt in receipts]
    written += _read_whole(written, night.output, _columns(plan.columns, united))
    return [night.output.finish(written, lambda revision: _revise(revision, night, plan, written, united))]


def _read_whole(written: list[Receipt], output: Output, columns: list[str]) -> list[Receipt]:
    """Read again, in one piece, the rare table whose ranges turned out to depend on one another."""
    pieces = [piece for receipt in written for piece in receipt.files]
    files = {piece.file.name: piece.file for piece in pieces if any(each.needs_whole for each in piece.accounts)}
    for piece in (piece for piece in pieces if piece.file.name in files):
        piece.outcome = Outcome.READ_AGAIN
    tasks = tasks_for(list(files.values()))
    return [receipt.open() for task in tasks for receipt in convert(task, output, columns, Launcher())]


def _revise(revision: Revision, night: Night, plan: Plan, written: list[Receipt], united: list[list[str]]) -> Intake:
    job, ledger = night.job, revision.ledger
    if job.options.column_names == "safe":
        make_names_safe(revision)
    read = join_pieces(file for receipt in written for file in receipt.files)
    intake = take_in(revision, read, written, night.output.started, plan)
    ledger.format, columns = job.options.format, _columns(plan.columns, united)
    if plan.columns is None and (unused := outside_schema(columns, union_of(each.header for each in intake.accounts))):
        columns = outside_schema(columns, unused)  # their file proved corrupt, or changed, after its header was read
        revision.refit_new_records()
    earlier = (held for held in ledger.files.values() if held.commit < revision.run.number)
    if columns != ledger.columns and any(held.records for held in earlier):
        columns = union_of([ledger.columns, columns])  # a file that was to be replaced has stayed after all
        revision.refit_new_records()
    ledger.columns = columns or ledger.columns
    gate.pardon_left_out(ledger, job.rules, plan.left_out)
    intake.notes += settings_notes(job, intake.accounts, ledger, plan.left_out)
    intake.rules = match_rules(job, ledger)
    if not night.is_one_of_several:  # the tables share rules, so the page over them says it
        intake.notes += rule_notes(intake.rules)
    return intake


def _read_headers(task: Task, launcher: Launcher) -> list[tuple[str, list[str]]]:
    return launcher.call_light(headers_of, task) if task.is_light else headers_of(task)


def _unite(_: bytes, headers: list[tuple[str, list[str]]]) -> list[list[str]]:
    return [columns_of(headers)]


def _columns(fixed: list[str] | None, united: list[list[str]]) -> list[str]:
    return fixed if fixed is not None else next(iter(united), [])


def _stage(listing: Listing, output: Output) -> str:
    entries = [[entry.path, entry.size, entry.version, entry.real, entry.stamp] for entry in listing.entries]
    run = output.run
    try:
        run.store.require_commits(run.path(run.new_staged("")))
        return run.stage(json.dumps([entries, listing.left_out]).encode(), ".json")
    except OSError as error:
        is_wrong_path = isinstance(error, PermissionError | NotADirectoryError | FileNotFoundError)
        kind = SettingsError if is_wrong_path else JobError
        raise kind(f"cannot write to the output {run.output}: {describe(error)}") from None


def _require_fit(job: Job, ledger: Ledger, columns: list[str]) -> None:
    advice, options = "use another output, or --overwrite to start afresh", job.options
    if ledger.files and ledger.format != options.format:
        raise SettingsError(f"the output holds --format {ledger.format}, not {options.format}; {advice}")
    named = declared(options) if options.columns else name_columns([""] * options.no_header)
    if columns and (strangers := outside_schema(named, columns)):
        raise SettingsError(f"the settings give a column {strangers[0]!r}, which the output's schema lacks; {advice}")
