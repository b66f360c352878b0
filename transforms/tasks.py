"""Shares files out among workers: small ones packed together, large ones cut into ranges."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam

from ..decoding.columns.schema import union_of
from ..decoding.core.source import Source
from ..decoding.reading import pieces
from ..decoding.reading.digest import HEAD_BYTES, head_of
from ..decoding.reading.pieces import Piece
from ..decoding.reading.read import table_headers
from ..storage.inputs.reading import look_into
from ..storage.receipts import Input
from ..storage.stores.base import scheme_of
from .reach import with_store_options
from .sealed import Sealed

_FILES_PER_PACK, _PACKS = 2500, 8
_MANY_FILES, _TINY_FILE_BYTES = 500, 32 << 10
_REQUEST_BYTES = 64 << 10  # waiting for an object takes as long as decoding this much


@dataclass(frozen=True)
class Task:
    inputs: Sealed[list[Input]]
    size: int
    is_light: bool
    range: Piece | None = None
    columns: list[str] | None = None
    """A table's columns, if they are known before the headers are read."""


def is_light(files: list[Input]) -> bool:
    """Tell whether these are many tiny local files, which cost more to open and judge than to decode."""
    are_tiny = len(files) >= _MANY_FILES and total_size(files) < _TINY_FILE_BYTES * len(files)
    return are_tiny and not any(scheme_of(file.entry.path) for file in files)


def total_size(files: list[Input]) -> int:
    return sum(file.entry.size for file in files)


def packs(inputs: list[Input]) -> Iterator[list[Input]]:
    # Enough packs to share out, yet few enough that the output has only a handful of parts.
    most_files = max(_FILES_PER_PACK, -(-len(inputs) // _PACKS))
    packed: list[Input] = []
    load = 0
    for file in inputs:
        if _is_large(file):
            yield [file]
            continue
        weight = max(file.entry.size, _REQUEST_BYTES if scheme_of(file.entry.path) else 0)
        if packed and (len(packed) == most_files or load + weight > pieces.RANGE_BYTES):
            yield packed
            packed, load = [], 0
        packed.append(file)
        load += weight
    if packed:
        yield packed


def tasks_for(inputs: list[Input], columns: list[str] | None = None) -> Iterator[Task]:
    return (Task(Sealed(files), total_size(files), is_light(files), None, columns) for files in packs(inputs))


def cut(task: Task) -> list[Task]:
    def ranges_of(file: Input, source: Source | OSError) -> list[Task]:
        if isinstance(source, OSError):
            return []
        ranges = pieces.cut(source, file.options, file.is_retractable)
        if len(ranges) == 1:
            return []
        head = head_of(source.read(0, HEAD_BYTES)) if file.head is None else file.head
        inputs = Sealed([file._replace(head=head)])
        return [replace(task, inputs=inputs, size=piece.stop - piece.start, range=piece) for piece in ranges]

    # A file that cannot be cut stays whole: the worker meets the same trouble, and knows what to do about it.
    return (task.size > pieces.RANGE_BYTES and next(look_into(task.inputs.open(), ranges_of))) or [task]


def headers_of(task: Task) -> list[tuple[str, list[str]]]:
    def header_of(file: Input, source: Source | OSError) -> list[str]:
        return [] if isinstance(source, OSError) else union_of(table_headers(source, file.options, file.members))

    if task.columns is not None or (task.range and task.range.start):
        return []
    files = task.inputs.open()
    return [(file.name, header or []) for file, header in zip(files, look_into(files, header_of), strict=True)]


def columns_of(headers: Iterable[tuple[str, list[str]]]) -> list[str]:
    return union_of(header for _, header in sorted(headers))


class SpreadTasks(beam.PTransform):
    """Cuts large files into ranges. Only these small plans cross a shuffle, never the data."""

    def __init__(self, expected: list[list[Input]] | None = None, step: Callable[..., Any] | None = None) -> None:
        """Knowing the packs spares idle shuffles, each of which takes Beam a tenth of a second to set up."""
        super().__init__()
        large = sum(_is_large(files[0]) for files in expected or [])
        self._several_to_cut = expected is None or large > 1
        self._several_to_read = expected is None or large > 0 or len(expected) > 1
        self._cut = step(cut) if step else beam.FlatMap(with_store_options(cut))

    def expand(self, tasks: Any) -> Any:
        if self._several_to_cut:
            tasks |= "Spread files" >> beam.Reshuffle()
        tasks |= "Cut" >> self._cut
        return tasks | "Spread ranges" >> beam.Reshuffle() if self._several_to_read else tasks


def _is_large(file: Input) -> bool:
    return file.entry.size > pieces.RANGE_BYTES
