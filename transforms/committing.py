"""The base of the jobs that end in one commit: NormalizeFiles, WriteNormalized, replay and compact.

Each has the same shape. A first step opens the output and gives one `Begun`. Workers then stage files, which no reader
of the output can see. A last step has all their results as side inputs, so it runs once they are done, and commits.

Several tables may share one pipeline, and an error in one must not stop the others. So there each step is wrapped:
an exception becomes a `Halt`, which later steps pass along untouched until it comes out in place of the summary.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions

from ..storage.changes.compaction import Merge, stage_merge, upgrades
from ..storage.core.trouble import describe, may_pass
from ..storage.log.commit import new_run_id
from ..storage.output import Output
from ..storage.parts.output_schema import OutputSchema
from ..storage.parts.parquet import Staged
from .reach import require_reachable, with_store_options

Step = Callable[..., Any]
"""Takes a function and its further arguments, and gives the transform that calls it for each element."""


@dataclass(frozen=True)
class Begun:
    """What a job's first step hands to the others."""

    output: Output
    held: OutputSchema = field(default_factory=OutputSchema, kw_only=True)
    """The output's schema, where a step has to know it before the commit."""


@dataclass(frozen=True)
class Halt:
    """Takes the place of an element, and in the end of the summary, in a job that must not fail its pipeline."""

    detail: str


class Committing(beam.PTransform):
    """Gives a PCollection of the commit's summary.

    Its first step finishes any crashed commit and checks the output, so that building the graph writes nothing. The
    command takes that step itself, with `begin`, to refuse a job before any work and to give the graph only the steps
    that this run needs.
    """

    def __init__(self, *paths: str) -> None:
        """`paths` are those that its workers have to reach."""
        super().__init__()
        self._paths = paths
        self._begun: Begun | None = None
        self._root: str | None = None
        self._is_retried = False

    def among_tables(self, root: str, is_retried: bool = False) -> Self:
        """Make this one of the tables under `root`, so that an error stops it and no other.

        If the runner `is_retried` after a failure, an error that may pass is left to it.
        """
        self._root, self._is_retried = root, is_retried
        return self

    def begin(self) -> Begun:
        """Take the first step here and now."""
        self._begun = self._begun or self._beginning()(new_run_id())
        return self._begun

    def expand(self, begin: Any) -> Any:
        return self._steps(self._first_step(begin.pipeline))

    def _first_step(self, pipeline: Any) -> Any:
        """Return a PCollection of one Begun."""
        require_reachable(pipeline, self._paths)
        start = pipeline | beam.Impulse()
        if self._begun:
            return start | "Begin" >> self._step(_given, self._begun)
        # The id is the graph's, so that a runner that repeats this step makes no second run of it.
        return start | "Begin" >> self._step(_begin, self._beginning(), new_run_id())

    def _beginning(self) -> Callable[[str], Begun]:
        """Return the first step, which takes the run's id. It must pickle."""
        raise NotImplementedError

    def _steps(self, begun: Any) -> Any:
        """Add the steps that follow the first, and return the PCollection of the summary."""
        raise NotImplementedError

    def _step(self, function: Callable[..., Iterable[Any]], *arguments: Any) -> Any:
        """Return a FlatMap that can reach the stores and, among several tables, turns an error into a Halt."""
        if self._root:
            arguments = (self._is_retried, function, *arguments)
            function = _halting
        return beam.FlatMap(_call, with_store_options(function), *arguments)


def upgraded_parts(begun: Any, step: Step) -> Any:
    """Return a side input of the parts of an older format version, each rewritten by whichever worker is free."""
    parts = begun | "List older parts" >> step(_older_parts) | "Spread older parts" >> beam.Reshuffle()
    return beam.pvalue.AsList(parts | "Upgrade" >> step(merge_parts))


def merge_parts(task: tuple[Output, Merge]) -> Iterator[tuple[Merge, Staged | None]]:
    output, merge = task
    yield merge, stage_merge(output.run, merge)


def has_one_worker(pipeline: Any) -> bool:
    """Tell whether the runner is local and has one worker. A shuffle would then only cost 0.2 s to set up."""
    is_local = type(pipeline.runner).__name__ in ("FnApiRunner", "BundleBasedDirectRunner")
    return is_local and pipeline.options.view_as(DirectOptions).direct_num_workers == 1


def _older_parts(begun: Begun) -> Iterator[tuple[Output, Merge]]:
    output = begun.output
    if not output.is_over:
        yield from ((output, merge) for merge in upgrades(output.ledger().head, output.lost))


def _call(element: Any, function: Any, *arguments: Any) -> Any:
    """Hides a step's annotations, which are for mypy, from Beam. Its own checks cannot follow them."""
    return function(element, *arguments)


def _given(_: bytes, begun: Begun) -> list[Begun]:
    return [begun]


def _begin(_: bytes, beginning: Callable[[str], Begun], run_id: str) -> list[Begun]:
    return [beginning(run_id)]


def _halting(element: Any, is_retried: bool, function: Callable[..., Iterable[Any]], *arguments: Any) -> Iterator[Any]:
    """Call a step's function, but give a Halt if it fails or if an earlier step has."""
    halt = _first_halt(element, arguments)
    if halt:
        yield halt
        return
    try:
        yield from function(element, *arguments)
    except Exception as error:  # whatever one partner's file sets off, the others go on
        if is_retried and may_pass(error):
            raise
        yield Halt(describe(error))


def _first_halt(element: Any, arguments: Iterable[Any]) -> Halt | None:
    """Look for a Halt in a step's element, and then in its side inputs, which are lists."""
    if isinstance(element, Halt):
        return element
    for argument in arguments:
        if isinstance(argument, list):
            for item in argument:
                if isinstance(item, Halt):
                    return item
    return None
