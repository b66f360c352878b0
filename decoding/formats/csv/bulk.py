"""Splits the ordinary lines of a block with Arrow's CSV parser."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ...arrays import from_mask, from_numpy, from_strings, holds_byte, string_parts
from .quoting import Quoting


def unusual_lines(text: pa.StringArray, quoting: Quoting) -> NDArray[np.bool_]:
    """Mark the lines that are not one well-formed row each."""
    unusual: NDArray[np.bool_] = np.diff(string_parts(text)[0]) == 0
    if holds_byte(text, b'"') or holds_byte(text, b"\r"):
        unusual |= ~from_mask(pc.match_substring_regex(text, quoting.closed_pattern))
    return unusual


def split_lines(
    text: pa.StringArray, chosen: NDArray[np.int64], quoting: Quoting, width: int
) -> tuple[NDArray[np.int64], list[pa.StringArray]]:
    """Return those of the `chosen` lines that have `width` values, and their columns."""
    if not len(chosen):
        return chosen, [from_strings([])] * width
    lines = text if len(chosen) == len(text) else text.take(from_numpy(chosen))
    as_list = pa.ListArray.from_arrays(from_numpy(np.array([0, len(lines)], np.int32)), lines)
    joined = pc.binary_join(as_list, from_strings(["\n"])[0])[0].as_buffer()
    misfits = []

    def note_misfit(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row.number - 1)
        return "skip"

    names = [str(position) for position in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(joined),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(joined) + 1),
        pyarrow.csv.ParseOptions(delimiter=quoting.delimiter, invalid_row_handler=note_misfit),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    fitting = np.delete(chosen, misfits) if misfits else chosen
    assert len(fitting) == table.num_rows
    return fitting, [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def rows_to_examine(columns: list[pa.StringArray], first_cells: pa.StringArray) -> NDArray[np.bool_]:
    """Mark the rows that are empty, or that open as the header or a title does."""
    empty = np.ones(len(columns[0]), bool)
    for column in columns:
        empty &= np.diff(string_parts(column)[0]) == 0
        if not empty.any():
            break
    return empty | from_mask(pc.is_in(columns[0], first_cells)) if len(empty) else empty
