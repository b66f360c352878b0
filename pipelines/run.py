"""The main job: match, plan, convert in parallel, commit once."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

import apache_beam as beam

from ..decoding.errors import JobError, SettingsError
from ..decoding.formats.csv.columns import name_columns, outside_schema
from ..decoding.options import Options
from ..storage import commit, folder
from ..storage.commit import Run
from ..storage.ledger import Ledger
from ..storage.matching import match, name_files
from ..storage.notes import run_notes
from ..storage.receipts import Receipt
from ..storage.report import render_report
from ..storage.revision import plan_changes
from ..storage.stores.base import Entry
from ..storage.stores.finding import absolute
from ..storage.summary import now, summarize
from ..transforms.converting import convert
from ..transforms.sealed import Sealed
from ..transforms.tasks import (
    Input,
    SpreadTasks,
    Task,
    columns_of,
    headers_of,
    is_light,
    packs,
    tasks_for,
    total_size,
)
from .job import Job, describe, open_output
from .settings import Settings


@dataclass(frozen=True)
class Plan:
    run: Run
    settings: Settings
    staged_inputs: str
    """The files to read are listed in staging, which keeps them out of the job graph."""
    columns: list[str] | None
    """None until a table's columns have been fixed."""
    opened_folders: list[str]
    """They were unreadable, and now their files are listed, so their dead letters must go."""
    unchanged: int
    started: str


def prepare_run(settings: Settings) -> Job:
    """Do everything that can refuse the job before any work starts."""
    if not settings.inputs or not settings.output:
        raise SettingsError("run needs at least one INPUT and --output DIR, as arguments or in --config")
    started = now()
    entries = match(settings.inputs, absolute(settings.output), settings.allow_empty)
    run, ledger = open_output(settings.output)
    ledger = Ledger() if settings.overwrite else ledger
    _require_fit(settings, ledger)
    inputs = _new_or_changed(entries, settings, run, ledger)
    listing = [[*file.entry, file.name] for file in inputs]
    try:
        staged = run.stage(json.dumps(listing).encode(), ".json")
    except OSError as error:
        kind = (
            SettingsError if isinstance(error, PermissionError | NotADirectoryError | FileNotFoundError) else JobError
        )
        raise kind(f"cannot write to the output {run.output}: {describe(error)}") from None
    is_fixed = (
        settings.options.format != "csv"
        or ledger.columns
        or any(part.startswith(folder.RECORDS) for part in ledger.parts())
    )
    columns = ledger.columns if is_fixed else None
    # Beam's options may hold credentials, and the workers get those from Beam.
    settings = replace(settings, beam_flags=[])
    plan = Plan(run, settings, staged, columns, _opened_folders(entries, ledger), len(entries) - len(inputs), started)
    size = total_size(inputs)
    description = f"Reading {len(inputs):,} of {len(entries):,} files ({size / 1e6:,.1f} MB)"
    packed = list(packs(inputs))
    add_steps = partial(build, plan=plan, spread=SpreadTasks(packed))
    return Job(run, add_steps, description, size, sum(map(is_light, packed)))


def build(pipeline: Any, plan: Plan, spread: SpreadTasks) -> None:
    start = pipeline | beam.Impulse()
    tasks = start | "Pack files" >> beam.FlatMap(tasks_of, plan) | spread
    columns: Any = plan.columns
    if columns is None:
        headers = tasks | "Read headers" >> beam.FlatMap(headers_of)
        united = start | "Unite headers" >> beam.Map(_unite, beam.pvalue.AsList(headers))
        columns = beam.pvalue.AsSingleton(united)
    receipts = tasks | "Convert" >> beam.Map(convert, plan.run, columns)
    start | "Commit" >> beam.Map(finish, plan, beam.pvalue.AsList(receipts), columns)


def finish(_: bytes, plan: Plan, sealed: list[Sealed[Receipt]], columns: list[str]) -> None:
    run, settings = plan.run, plan.settings
    if commit.resume(run):
        return
    receipts = [receipt.open() for receipt in sealed]
    old = commit.previous_ledger(run)
    all_options = [settings.options, *(options for _, options in settings.rules)]
    staying = {path: held for path, held in old.files.items() if path not in plan.opened_folders}
    new = Ledger(
        settings.options.format,
        list(columns),
        {} if settings.overwrite else staying,
        old.settings | {options.fingerprint: options.settings for options in all_options},
    )
    changes, intake = plan_changes(run, old, new, receipts)
    summary = summarize(run, "run", plan.started, intake, settings.max_dead_ratio)
    summary["files"]["unchanged"] = plan.unchanged
    summary["notes"] = run_notes(summary, intake.accounts, all_options, columns)
    examples = [example for receipt in receipts for example in receipt.examples]
    commit.commit(run, changes, summary, render_report(summary, examples))


def tasks_of(_: bytes, plan: Plan) -> Iterator[Task]:
    listing = plan.run.store.read(plan.run.path(plan.staged_inputs))
    if listing is None and commit.has_committed(plan.run) is None:
        raise JobError(f"a worker cannot see {plan.run.output}; all workers must share the output")
    rows = json.loads(listing or "[]")  # staging is gone once this commit number is taken
    return tasks_for([Input(Entry(*entry), name, plan.settings.options_for(name)) for *entry, name in rows])


def _unite(_: bytes, headers: list[tuple[str, list[str]]]) -> list[str]:
    return columns_of(headers)


def _require_fit(settings: Settings, ledger: Ledger) -> None:
    advice = "use another output, or --overwrite to start afresh"
    options: Options = settings.options
    if ledger.files and ledger.format != options.format:
        raise SettingsError(f"the output holds --format {ledger.format}, not {options.format}; {advice}")
    named = name_columns(options.columns or [""] * options.no_header)
    if ledger.columns and (strangers := outside_schema(named, ledger.columns)):
        raise SettingsError(f"the settings give a column {strangers[0]!r}, which the output's schema lacks; {advice}")


def _opened_folders(entries: list[Entry], ledger: Ledger) -> list[str]:
    unread = {path for path, held in ledger.files.items() if held.version is None and held.settings and not held.size}
    folders = {str(folder) for entry in entries for folder in PurePath(entry.path).parents} if unread else set()
    return sorted(unread & folders)


def _new_or_changed(entries: list[Entry], settings: Settings, run: Run, ledger: Ledger) -> list[Input]:
    known = {path: held.name for path, held in ledger.files.items()}
    names = name_files([entry.path for entry in entries], settings.options.language, known)
    present = {entry.path for table in folder.TABLES for entry in run.store.walk(run.path(table))}
    lost = {part for part in ledger.parts() if run.path(part) not in present}
    inputs = []
    for entry in entries:
        options, held = settings.options_for(names[entry.path]), ledger.files.get(entry.path)
        is_current = held and held[1:4] == (entry.size, entry.version, options.fingerprint)
        if not held or not is_current or not lost.isdisjoint(held.parts):
            inputs.append(Input(entry, names[entry.path], options))
    return inputs
