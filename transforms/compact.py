"""The compact job: workers merge parts, and one commit swaps them in."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from ..storage import commit
from ..storage.changes.compaction import Merge, columns_in_use, merges, stage_merge, swap_in
from ..storage.output import Output, Summary
from ..storage.parts.parquet import Staged
from .committing import Begun, Committing


class Compact(Committing):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._path = path

    def _begin(self) -> Begun:
        output, ledger = Output.reopen(self._path, "compact")
        output.require_parts(ledger)
        self._columns = columns_in_use(output.run, ledger) if ledger.columns else []
        return Begun(output)

    def _steps(self, start: Any, output: Output) -> Any:
        step = self._step
        todo = start | "Group parts" >> step(merges_of, output, self._columns) | beam.Reshuffle()
        merged = todo | "Merge" >> step(merge, output)
        return start | "Commit" >> step(finish, output, self._columns, beam.pvalue.AsList(merged))


def merges_of(_: bytes, output: Output, columns: list[str]) -> Iterator[Merge]:
    if commit.has_committed(output.run) is None:
        yield from merges(output.ledger(), columns)


def merge(parts: Merge, output: Output) -> Iterator[tuple[Merge, Staged | None]]:
    yield parts, stage_merge(output.run, parts)


def finish(_: bytes, output: Output, columns: list[str], merged: list[tuple[Merge, Staged | None]]) -> list[Summary]:
    return [output.finish([], lambda revision: swap_in(revision, list(merged), columns))]
