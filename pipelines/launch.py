"""Runs jobs in one pipeline, and learns how each ended from its output rather than from the runner.

A runner may report a failure after the commit has happened, as when the connection to it drops. The job is done all the
same, and the output's commit log says so. The runner's error serves only to explain a job that did not commit.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import apache_beam as beam

from ..decoding.core.errors import JobError, SettingsError
from ..storage.core.trouble import describe
from ..storage.log import commit
from ..storage.log.commit import Run
from ..storage.output import Summary
from ..storage.reporting.overview import Stop, read_overview, write_overview
from ..transforms.committing import Committing, Halt
from ..transforms.reach import with_store_options
from .runners import is_local, new_pipeline

Ending = Summary | SettingsError | JobError


def execute(
    jobs: Mapping[str, Committing], options: Any, wait: bool = True, root: str | None = None
) -> dict[str, Ending] | None:
    """Return how each job ended, or None if they were only submitted. Tables under `root` share a page."""
    error: Exception = JobError("the runner ended without committing")
    halts: dict[str, Any] = {}
    try:
        with new_pipeline(options) as pipeline:
            ends = {name: pipeline | (name or type(job).__name__) >> job for name, job in jobs.items()}
            if root:
                sum_up = with_store_options(_sum_up)
                sides = [beam.pvalue.AsList(end) for end in ends.values()]
                (
                    pipeline
                    | "After the tables" >> beam.Impulse()
                    | "Overview" >> beam.Map(sum_up, root, list(ends), *sides)
                )
            result = pipeline.run()
            if not wait:
                return None
            result.wait_until_finish()
        if root:
            halts = read_overview(root) or {}
    except Exception as raised:
        error = raised
    endings: dict[str, Ending] = {}
    for name, job in jobs.items():
        halt = halts.get(name, {}).get("detail")
        endings[name] = _ending(job.begin().output.run, JobError(halt) if halt else error, is_local(options))
    return endings


def stop_of(ending: Ending) -> Stop | None:
    if isinstance(ending, dict):
        return None
    return {"status": "refused" if isinstance(ending, SettingsError) else "error", "detail": str(ending)}


def _sum_up(_: bytes, root: str, names: list[str], *ends: list[Summary | Halt]) -> None:
    """In the pipeline, because a template's launcher does not wait."""
    stops: dict[str, Stop | None] = {}
    for name, end in zip(names, ends, strict=True):
        stops[name] = next((stop_of(JobError(each.detail)) for each in end if isinstance(each, Halt)), None)
    write_overview(root, stops)


def _ending(run: Run, error: Exception, has_stopped: bool) -> Ending:
    """Return the summary if the run is done, whatever the runner said. Otherwise explain `error`."""
    summary = commit.summary_of(run)
    if summary:
        return summary
    holder = commit.has_committed(run)
    if holder is False or (holder is None and has_stopped):  # a remote job may only have lost touch with us
        with suppress(OSError):
            run.store.clear(run.path(run.staging))
    ending: SettingsError | JobError
    if holder:
        ending = JobError(f"committed, but not all in place ({describe(error)}); the next run finishes it")
    elif holder is False:
        ending = commit.Overtaken(run)
    elif isinstance(error, SettingsError):
        return error
    else:
        ending = JobError(f"nothing was committed: {describe(error)}")
    ending.__cause__ = error
    return ending
