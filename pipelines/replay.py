"""The replay job: dead letters that now decode move to the records."""

import json
from functools import partial
from typing import Any

import apache_beam as beam
import pyarrow as pa

from ..decoding.errors import SettingsError
from ..decoding.options import Options
from ..decoding.results import Account, join_by_source
from ..storage import commit, folder
from ..storage.commit import Changes, Run
from ..storage.parquet import rewrite
from ..storage.receipts import require_balance
from ..storage.report import render_report
from ..storage.revision import Intake
from ..storage.schemas import FILE_SCHEMA, table_of
from ..storage.summary import now, summarize
from ..transforms.replay import Outcome, Replay, parts_of, replay_part
from .job import Job, open_output


def prepare_replay(output: str, overrides: dict[str, Any], sources: list[str], reasons: list[str]) -> Job:
    overrides = {key: value for key, value in overrides.items() if value is not None}
    if not overrides:
        raise SettingsError("replay needs something to try: --encoding NAME, --percent-charset NAME or --repair")
    Options.parse(overrides)
    run, _ = open_output(output)
    if run.number == 1:
        raise SettingsError(f"{run.output} is not an output of utf8-beam: it has no commit")
    return Job(run, partial(build, replay=Replay(run, overrides, sources, reasons, now())), "Replaying dead letters")


def build(pipeline: Any, replay: Replay) -> None:
    start = pipeline | beam.Impulse()
    outcomes = start | beam.FlatMap(parts_of, replay.run) | beam.Reshuffle() | "Replay" >> beam.Map(replay_part, replay)
    start | "Commit" >> beam.Map(finish, replay, beam.pvalue.AsList(outcomes))


def finish(_: bytes, replay: Replay, outcomes: list[Outcome]) -> None:
    run = replay.run
    if commit.resume(run):
        return
    require_balance(run, [outcome.receipt for outcome in outcomes])
    changes = Changes(commit.previous_ledger(run))
    recovered: dict[str, list[tuple[int, Account]]] = {}
    touched = set()
    for outcome in filter(lambda outcome: outcome.recovered, outcomes):
        touched |= _move_rows(run, changes, outcome)
        for source, results in outcome.recovered.items():
            recovered.setdefault(source, []).extend(results)
    for part in touched:
        copy = rewrite(run, part, partial(_recount, recovered))
        changes.replaced[part] = copy.path if copy else None

    files = [file for outcome in outcomes for file in outcome.receipt.files]
    accounts = join_by_source(account for file in files for account in file.accounts)
    intake = Intake(accounts, len({file.path for file in files}), [])
    summary = summarize(run, "replay", replay.started, intake)
    selected, mended = sum(outcome.selected for outcome in outcomes), sum(map(len, recovered.values()))
    summary["notes"] = [
        f"{mended:,} of {selected:,} selected dead letters now decode; {summary['dead_letters']:,} remain in all."
    ]
    examples = [example for outcome in outcomes for example in outcome.receipt.examples]
    commit.commit(run, changes, summary, render_report(summary, examples))


def _move_rows(run: Run, changes: Changes, outcome: Outcome) -> set[str]:
    """Swap in the new parts, and return the parts of files/ whose counts are now out of date."""
    staged, records = outcome.receipt.parts, run.new_part(folder.RECORDS)
    changes.added[records] = staged[folder.RECORDS].path
    changes.replaced[outcome.part] = staged[folder.DEAD_LETTERS].path if folder.DEAD_LETTERS in staged else None
    outdated = set()
    for file in outcome.receipt.files:
        held = changes.ledger.files[file.path]
        has_letters = any(account.reasons for account in file.accounts)
        parts = [part for part in held.parts if part != outcome.part or has_letters]
        if any(account.records for account in file.accounts):
            parts.append(records)
            outdated |= {part for part in parts if part.startswith(folder.FILES)}
        changes.ledger.files[file.path] = held._replace(parts=tuple(parts))
    return outdated


def _recount(recovered: dict[str, list[tuple[int, Account]]], table: pa.Table) -> pa.Table:
    rows = table.to_pylist()
    for row in rows:
        for length, account in recovered.get(row["source_file"], []):
            gains = {
                "records": account.records,
                "dead_letters": account.reasons.total() - 1,
                "damaged": account.flags["damaged"],
                "record_bytes": account.record_bytes,
                "dead_bytes": account.dead_bytes - length,
                "framing_bytes": account.framing.total(),
            }
            row |= {name: row[name] + gain for name, gain in gains.items() if row[name] is not None}
            if account.encoding and not row["encoding"]:  # it had been taken for binary
                row |= {name: getattr(account, name) for name in ("encoding", "decided_by", "evidence", "delimiter")}
                row["columns"] = json.dumps(account.header, ensure_ascii=False) if account.header else None
    return table_of([tuple(row.values()) for row in rows], FILE_SCHEMA)
