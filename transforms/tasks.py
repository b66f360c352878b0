"""Shares files out among workers: small ones packed together, large ones cut into ranges."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import apache_beam as beam

from ..decoding import ranges, read
from ..decoding.errors import Rejected
from ..decoding.formats.csv.columns import fit, outside_schema, union_of
from ..decoding.options import Options
from ..decoding.ranges import Range
from ..decoding.read import Item
from ..decoding.results import Account, DeadLetter, Records
from ..decoding.source import Source
from ..storage.stores.base import UNLISTABLE, Entry, Store, scheme_of, store_for
from .sealed import Sealed

UNREADABLE = "unreadable_file"
_FILES_PER_PACK, _PACKS = 2500, 8
_MANY_FILES, _TINY_FILE_BYTES = 500, 32 << 10


class Input(NamedTuple):
    entry: Entry
    name: str
    options: Options


@dataclass(frozen=True)
class Task:
    inputs: Sealed[list[Input]]
    size: int
    is_light: bool
    range: Range | None = None


class SourceChanged(OSError):
    """A file is no longer as it was listed, so what was read of it cannot be trusted."""


def _is_large(file: Input) -> bool:
    return file.entry.size > ranges.RANGE_BYTES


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
        if len(packed) == most_files or load + file.entry.size > ranges.RANGE_BYTES:
            yield packed
            packed, load = [], 0
        packed.append(file)
        load += file.entry.size
    if packed:
        yield packed


def tasks_for(inputs: list[Input]) -> Iterator[Task]:
    return (Task(Sealed(files), total_size(files), is_light(files)) for files in packs(inputs))


def cut(task: Task) -> list[Task]:
    if task.size <= ranges.RANGE_BYTES:
        return [task]
    ((entry, name, options),) = task.inputs.open()
    try:
        with store_for(entry.path).open(entry) as fetch:
            pieces = ranges.cut_into_ranges(Source(name, entry.size, fetch), options)
    except OSError:
        return [task]  # the worker meets the same error, and knows what to do about it
    return [replace(task, range=piece) for piece in pieces] or [task]


class Stores(dict[str, Store]):
    """Keeps one client per file system for the length of a task."""

    def of(self, path: str) -> Store:
        scheme = scheme_of(path) or ""
        return self.get(scheme) or self.setdefault(scheme, store_for(path))


def read_input(store: Store, file: Input, piece: Range | None, columns: Sequence[str]) -> Iterator[Item]:
    """Yield a file's rows and accounts, fitted to `columns` if it is a table. May raise SourceChanged."""
    entry, name, options = file
    try:
        with ExitStack() as opened:
            try:
                source = Source(name, entry.size, opened.enter_context(store.open(entry)))
                source = source if piece else source.loaded_if_small()
                source.read(0, 1)
            except OSError as error:
                if piece or not _is_lasting(error, entry):
                    raise
                yield from _unreadable(file, error)
            else:
                items = ranges.read_range(source, piece, options) if piece else read.read_file(source, options)
                yield from fitted(items, columns) if options.format == "csv" else items
    except OSError:
        if _is_as_listed(store, entry):
            raise
    else:
        if _is_as_listed(store, entry):
            return
    raise SourceChanged(f"{name} changed while it was being read")


def headers_of(task: Task) -> Iterator[tuple[str, list[str]]]:
    stores = Stores()
    for entry, name, options in task.inputs.open():
        try:
            with stores.of(entry.path).open(entry) as fetch:
                yield name, union_of(read.table_headers(Source(name, entry.size, fetch), options))
        except OSError as error:
            if not _is_lasting(error, entry) and _is_as_listed(stores.of(entry.path), entry):
                raise


def columns_of(headers: Iterable[tuple[str, list[str]]]) -> list[str]:
    return union_of(header for _, header in sorted(headers))


class SpreadTasks(beam.PTransform):
    """Cuts large files into ranges. Only these small plans cross a shuffle, never the data."""

    def __init__(self, expected: list[list[Input]] | None = None) -> None:
        """Knowing the packs spares idle shuffles, each of which takes Beam a tenth of a second to set up."""
        super().__init__()
        large = sum(_is_large(files[0]) for files in expected or [])
        self._several_to_cut = expected is None or large > 1
        self._several_to_read = expected is None or large > 0 or len(expected) > 1

    def expand(self, tasks: Any) -> Any:
        if self._several_to_cut:
            tasks |= "Spread files" >> beam.Reshuffle()
        tasks |= beam.FlatMap(cut)
        return tasks | "Spread ranges" >> beam.Reshuffle() if self._several_to_read else tasks


def _is_as_listed(store: Store, entry: Entry) -> bool:
    return entry.version == UNLISTABLE or store.stat(entry.path) == entry


def _is_lasting(error: OSError, entry: Entry) -> bool:
    """A passing failure of a remote store is raised instead, so that the runner retries."""
    return isinstance(error, PermissionError) or not scheme_of(entry.path)


def _unreadable(file: Input, error: OSError) -> Iterator[Item]:
    detail = f"The file cannot be read ({error.strerror or error}). The next run tries it again."
    account = Account(file.name, file.entry.size, evidence=detail)
    yield account.count_dead(DeadLetter.of(Rejected(UNREADABLE, detail), b"", file.name, 0, file.entry.size))
    yield account


def fitted(items: Iterable[Item], columns: Sequence[str]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Account):
            item.extra_columns = outside_schema(item.header, columns)
        yield fit(item, columns) if isinstance(item, Records) else item
