"""Settles many suspect lines at once, where a block has many. The careful path would say the same of each."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import from_numpy
from ..text.mojibake import PLAINLY_DAMAGED
from . import scan
from .patterns import matching

WORTH_A_PASS = 32
"""Fewer suspect lines than this are quicker one by one."""
_LONGEST_TWIN = 500  # of a longer line, only some words are scored

Rows = NDArray[np.intp]


def plainly_damaged(text: pa.StringArray, rows: Rows) -> NDArray[np.bool_]:
    """Mark those of the `rows` of a UTF-8 file that need nothing but the flag."""
    chosen = text.take(from_numpy(rows))
    return matching(chosen, PLAINLY_DAMAGED) & ~matching(chosen, "[\x00\ufeff]")


def twins(block: bytes, starts: NDArray[np.int32], stops: NDArray[np.int32], rows: Rows) -> Rows:
    """For each of the `rows`, return the first one with the same words outside ASCII: they are judged alike."""
    if scan.native is None:
        return rows
    spans = np.stack([starts[rows], stops[rows]], axis=1)
    prints = np.frombuffer(scan.native.fingerprints(block, spans), np.uint64)
    prints = np.where(spans[:, 1] - spans[:, 0] <= _LONGEST_TWIN, prints, rows.astype(np.uint64))
    _, firsts, places = np.unique(prints, return_index=True, return_inverse=True)
    return rows[firsts[places]]
