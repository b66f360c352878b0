"""The ledger's Parquet files. Each row is one source: its state as JSON, and numbers to find it by.

A segment is written once and never changed. Its numeric columns, the INDEX, are small, so a run reads them whole to
find the rows that it wants. The states are large, and are read only from the row groups that hold those rows. Since no
row can be deleted, a source is removed by a later row that has its id, the mark REMOVED and no state.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...decoding.core.errors import JobError
from ..core import folder
from ..stores.parquet import BadParquet, open_parquet
from . import commit
from .commit import Run
from .keys import NO_KEY, Key, Mark, key_hash, keys_of, listing_hash, marks_of
from .state import SourceState

GROUP_ROWS = 8192  # a row group is read whole to get one state, which takes about 5 ms at this size
STATE = "state"
INDEX: dict[str, type[np.integer[Any]]] = {
    "id": np.int32,
    "listing": np.uint64,
    "marks": np.int8,
    "commit": np.int32,
    **dict.fromkeys(map(str, Key), np.int32),
}
_SCHEMA = pa.schema([*((name, pa.from_numpy_dtype(kind)) for name, kind in INDEX.items()), (STATE, pa.string())])


class Segment(NamedTuple):
    path: str
    """Within the output."""
    rows: int


def tables_of(states: Iterable[SourceState], removed: Iterable[int] = ()) -> Iterator[pa.Table]:
    """Yield the rows of some states, and those that say which ids have been removed."""
    remaining = iter(states)
    while some := list(islice(remaining, GROUP_ROWS)):
        yield _table(list(map(_index_of, some)), [state.to_json() for state in some])
    no_keys = [NO_KEY] * len(Key)
    gone = [(number, 0, Mark.REMOVED, 0, *no_keys) for number in removed]
    if gone:
        yield _table(gone, [""] * len(gone))


def stage_segment(run: Run, tables: Iterable[pa.Table]) -> Segment:
    path = run.new_staged(".parquet")
    rows = 0
    with (
        run.store.create(run.path(path)) as file,
        pq.ParquetWriter(file, _SCHEMA, compression="zstd", use_dictionary=False, write_statistics=False) as writer,
    ):
        for table in _in_full_groups(tables):
            writer.write_table(table, GROUP_ROWS)
            rows += len(table)
    return Segment(path, rows)


def read_index(run: Run, segment: Segment) -> dict[str, NDArray[Any]]:
    (table,) = _read(run, segment, lambda file: [file.read(list(INDEX), use_threads=False)])
    return {name: table[name].to_numpy() for name in INDEX}


def read_rows(run: Run, segment: Segment, rows: NDArray[np.intp], columns: list[str] | None) -> Iterator[pa.Table]:
    """Yield the rows at some rising positions, reading only the row groups that they are in."""

    def pick(file: pq.ParquetFile) -> Iterator[pa.Table]:
        start = 0
        for group in range(file.num_row_groups):
            stop = start + file.metadata.row_group(group).num_rows
            wanted = rows[rows.searchsorted(start) : rows.searchsorted(stop)]
            if len(wanted):
                yield file.read_row_group(group, columns, use_threads=False).take(wanted - start)
            start = stop

    if not len(rows):
        return iter(())
    return _read(run, segment, pick)


def committed_path(run: Run, staged: Segment) -> str:
    return f"{folder.COMMITS}/ledger-{run.number:06}-{staged.path.rpartition('/')[2]}"


def _read(run: Run, segment: Segment, pick: Any) -> Iterator[pa.Table]:
    """Yield what `pick` reads of a segment. It may have gone because another run has committed and merged it."""
    try:
        with open_parquet(run.store, run.path(segment.path)) as file:
            yield from pick(file)
    except BadParquet as bad:
        if commit.has_committed(run) is False:
            raise commit.Overtaken(run) from None
        raise JobError(f"the ledger's {run.path(segment.path)} {bad}. {commit.RESTORE_IT}") from None


def _index_of(state: SourceState) -> tuple[Any, ...]:
    location = state.location
    listing = listing_hash(location.file, location.rules) if location.is_current else 0
    return state.id, listing, marks_of(state), state.reading.commit, *map(key_hash, keys_of(state))


def _table(index: list[tuple[Any, ...]], states: list[str]) -> pa.Table:
    columns = zip(zip(*index, strict=True), INDEX.values(), strict=True)
    arrays = [pa.array(np.array(values, kind)) for values, kind in columns]
    return pa.Table.from_arrays([*arrays, pa.array(states, pa.string())], schema=_SCHEMA)


def _in_full_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Regroup rows so that every table but the last fills whole row groups."""
    waiting = pa.Table.from_batches([], _SCHEMA)
    for table in tables:
        waiting = pa.concat_tables([waiting, table])
        whole = len(waiting) - len(waiting) % GROUP_ROWS
        if whole:
            yield waiting[:whole]
            waiting = waiting[whole:]
    if len(waiting):
        yield waiting
