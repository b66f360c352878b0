"""What the jobs that end in one commit have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import apache_beam as beam

from ..storage.output import Output
from ..storage.trouble import describe
from .reach import require_reachable, with_store_options


class Begun(NamedTuple):
    """What is known about a job before its pipeline runs."""

    output: Output
    files_to_read: int = 0
    files_listed: int = 0
    input_bytes: int = 0
    light_tasks: int = 0
    """How many tasks are nearly all Python work."""


@dataclass(frozen=True)
class Halt:
    """Takes the place of an element, and in the end of the summary, in a job that must not fail its pipeline."""

    detail: str


class Committing(beam.PTransform):
    """Gives a PCollection of the commit's summary."""

    def __init__(self, *paths: str) -> None:
        """`paths` are those that its workers have to reach."""
        super().__init__()
        self._paths = paths
        self._begun: Begun | None = None
        self._root: str | None = None

    def among_tables(self, root: str) -> Self:
        """Make this one of the tables under `root`, so that an error stops it and no other."""
        self._root = root
        return self

    def begin(self) -> Begun:
        """Do everything that can refuse the job, before any work starts."""
        self._begun = self._begun or self._begin()
        return self._begun

    def expand(self, begin: Any) -> Any:
        require_reachable(begin.pipeline, self._paths)
        return self._steps(begin.pipeline | beam.Impulse(), self.begin().output)

    def _begin(self) -> Begun:
        raise NotImplementedError

    def _steps(self, start: Any, output: Output) -> Any:
        raise NotImplementedError

    def _step(self, function: Callable[..., Iterable[Any]], *arguments: Any) -> Any:
        if self._root:
            function, arguments = _halting, (function, *arguments)
        return beam.FlatMap(with_store_options(function), *arguments)


def _halting(element: Any, function: Callable[..., Iterable[Any]], *arguments: Any) -> Iterator[Any]:
    sides = (each for argument in arguments if isinstance(argument, list) for each in argument)
    if halt := next((each for each in (element, *sides) if isinstance(each, Halt)), None):
        yield halt
        return
    try:
        yield from function(element, *arguments)
    except Exception as error:  # whatever one partner's file sets off, the others go on
        yield Halt(describe(error))
