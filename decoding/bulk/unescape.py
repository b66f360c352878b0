"""Replaces the percent escapes in many values at once, as if they all were UTF-8.

It works on the one buffer behind an Arrow column, and notes for each value what it met. `caf%C3%A9` becomes `café` and
is HIGH; `caf%E9` is DOUBTFUL too, so the caller reads it in another way.
"""

from functools import cache
from itertools import product
from string import hexdigits
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.blocks import LF
from ..text import sieve
from . import scan
from .scan_tables import summaries_of

# Bits for what a value held: an escape of ASCII, one above it, and one that needs care. They match _unescape.c.
LOW, HIGH, DOUBTFUL = 1, 2, 4
_NOT_AN_ESCAPE, _UNICODE_ESCAPE = -1, -2


class Unescaped(NamedTuple):
    offsets: NDArray[np.int32]
    data: pa.Buffer
    found: NDArray[np.uint8]
    """A value is DOUBTFUL if it has %u or a run that is not sound UTF-8."""


def unescape(
    offsets: NDArray[np.int32], data: NDArray[np.uint8], lowest: int, sieve_table: sieve.SieveTable
) -> Unescaped:
    """Decode the escapes that stand for `lowest` or a higher byte."""
    if scan.native is None:
        return unescape_with_numpy(offsets, data, lowest, sieve_table)
    result = Unescaped(offsets.copy(), pa.allocate_buffer(len(data)), np.zeros(len(offsets) - 1, np.uint8))
    scan.native.unescape(
        result.offsets, data, lowest, sieve_table, summaries_of(sieve_table), result.data, result.found
    )
    return result


def unescape_with_numpy(
    offsets: NDArray[np.int32], data: NDArray[np.uint8], lowest: int, sieve_table: sieve.SieveTable
) -> Unescaped:
    """Do the same without a compiler, nearly 20 times faster than value by value."""
    places = np.flatnonzero(data == ord("%"))
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(places.searchsorted(offsets)))
    within = places + 2 < offsets[rows + 1]
    places, rows = places[within], rows[within]
    values = _escape_values()[data[places + 1], data[places + 2]]
    found = np.zeros(len(offsets) - 1, np.uint8)
    found[rows[values == _UNICODE_ESCAPE]] = DOUBTFUL
    wanted = values >= lowest
    places, rows, values = places[wanted], rows[wanted], values[wanted]
    high = values >= 0x80
    found[rows[~high]] |= LOW
    found[rows[high]] |= HIGH
    if high.any():
        found[_unsound_rows(places[high], rows[high], values[high].astype(np.uint8), sieve_table)] |= DOUBTFUL

    decoded, kept = data.copy(), np.ones(len(data), bool)
    decoded[places], kept[places + 1], kept[places + 2] = values, False, False
    shrunk = pc.filter(pa.array(decoded), pa.array(kept)).buffers()[1]
    return Unescaped((offsets - 2 * places.searchsorted(offsets)).astype(np.int32), shrunk, found)


def _unsound_rows(
    places: NDArray[np.intp], rows: NDArray[np.intp], values: NDArray[np.uint8], sieve_table: sieve.SieveTable
) -> NDArray[np.intp]:
    """Lay out each run of escapes as a line, for the scanner to judge."""
    breaks = np.flatnonzero((np.diff(places) != 3) | (np.diff(rows) != 0)) + 1
    suspect = scan.scan(np.insert(values, breaks, ord("\n")).tobytes(), "utf-8", LF, sieve_table).suspect
    return rows.take(np.append(0, breaks)[suspect])


@cache
def _escape_values() -> NDArray[np.int16]:
    """By the two bytes after a percent sign."""
    values = np.full((0x100, 0x100), _NOT_AN_ESCAPE, np.int16)
    values[ord("u")] = _UNICODE_ESCAPE
    for first, second in product(hexdigits, repeat=2):
        values[ord(first), ord(second)] = int(first + second, 16)
    return values
