"""Runs a job's pipeline, and learns how it ended from the output rather than from the runner."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..decoding.errors import JobError, SettingsError
from ..storage import commit
from ..storage.commit import Run
from ..storage.ledger import Ledger
from ..storage.stores.finding import absolute
from .runners import is_local, new_pipeline

_PREAMBLE = re.compile(r"^(?:[\w.]+Error: |\[[Ee]rrno \d+\] |Error writing bytes to file\. Detail: )+")


@dataclass(frozen=True)
class Job:
    run: Run
    build: Callable[[Any], object]
    """Adds the job's transforms to a pipeline."""
    description: str
    input_bytes: int | None = None
    light_tasks: int = 0
    """How many tasks a helper process would speed up."""


def open_output(given: str) -> tuple[Run, Ledger]:
    output = absolute(given)
    try:
        return commit.begin(output)
    except OSError as error:
        raise JobError(f"cannot use the output {output}: {describe(error)}") from None


def execute(job: Job, options: Any, wait: bool = True) -> dict[str, Any] | None:
    """Return the summary, or None if the job was only submitted."""
    run = job.run
    try:
        with new_pipeline(options) as pipeline:
            job.build(pipeline)
            result = pipeline.run()
            if not wait:
                return None
            result.wait_until_finish()
    except Exception as error:
        return _outcome(run, error, is_local(options))
    return _outcome(run, JobError("the runner ended without committing"), is_local(options))


def _outcome(run: Run, error: Exception, has_stopped: bool) -> dict[str, Any]:
    """Return the summary if the run is done, whatever the runner said. Otherwise explain `error`."""
    if summary := commit.summary_of(run):
        return summary
    holder = commit.has_committed(run)
    if holder:
        raise JobError(f"committed, but not all in place ({describe(error)}); the next run finishes it") from error
    if holder is False or has_stopped:  # a remote job may only have lost touch with us
        with suppress(OSError):
            run.store.clear(run.path(run.staging))
    if holder is False:
        raise commit.Overtaken(run) from error
    if isinstance(error, SettingsError):
        raise error
    raise JobError(f"nothing was committed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    """Return the telling line of an error; a runner's message may be a whole stack trace."""
    if isinstance(error, OSError) and error.strerror:
        return _PREAMBLE.sub("", error.strerror) + (f": {error.filename}" if error.filename else "")
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith(("\t", " "))]
    line = (lines[-1] if lines else type(error).__name__).partition(" [while running")[0]
    return _PREAMBLE.sub("", line)
