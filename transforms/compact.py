"""The compact job: workers merge parts, and one commit swaps them in."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from ..storage.changes.compaction import Merge, merges, schema_in_use, swap_in
from ..storage.output import Output, Summary
from ..storage.parts.parquet import Staged
from .committing import Begun, Committing, merge_parts


class Compact(Committing):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._path = path

    def _beginning(self) -> Callable[[str], Begun]:
        return partial(_begin, self._path)

    def _steps(self, begun: Any) -> Any:
        step = self._step
        merged = begun | "Group parts" >> step(_merges_of) | beam.Reshuffle() | "Merge" >> step(merge_parts)
        return begun | "Commit" >> step(_finish, beam.pvalue.AsList(merged))


def _begin(path: str, run_id: str) -> Begun:
    output = Output.reopen(path, "compact", run_id)
    output.require_parts()
    return Begun(output)


def _merges_of(begun: Begun) -> Iterator[tuple[Output, Merge]]:
    if not begun.output.is_over:
        head = begun.output.ledger().head
        yield from ((begun.output, merge) for merge in merges(head, schema_in_use(head)))


def _finish(begun: Begun, merged: list[tuple[Merge, Staged | None]]) -> list[Summary]:
    return [begun.output.finish(partial(swap_in, merged=list(merged)), [])]
