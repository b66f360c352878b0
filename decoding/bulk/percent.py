"""Percent-decodes a column: in bulk where the escapes are plainly text, and by value elsewhere.

All values are first unescaped as if they were UTF-8, which settles `caf%C3%A9`. If the file's escapes are in a code
page, `legacy_escapes.py` settles the plain ones of those. What remains, such as `%u4E2D` or a cut character, goes to
`text/percent.py`, which defines the result.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.arrays import holds_byte, string_parts, with_values
from ..core.charsets import is_legacy
from ..core.errors import Rejected
from ..core.results import Flag
from ..detection.model import code_points
from ..detection.verdict import Verdict
from ..text import sieve
from ..text.percent import HIDDEN, Escapes, other_prefixes
from . import suspects
from .legacy_escapes import in_code_page, with_trail_bytes
from .patterns import binary_array, matching
from .unescape import DOUBTFUL, HIGH, LOW, unescape


class DecodedColumn(NamedTuple):
    values: pa.StringArray
    """Says nothing for rejected values."""
    flags: NDArray[np.uint8]
    rejected: dict[int, Rejected]


def decode_column(values: pa.StringArray, escapes: Escapes) -> DecodedColumn | None:
    """Return None if there is nothing to decode."""
    mode = escapes.options.percent
    prefixes = other_prefixes(escapes.options)
    openers = ["%", *prefixes]
    if mode == "form":
        openers.append("+")
    if mode == "off" or not any(holds_byte(values, opener[:1].encode()) for opener in openers):
        return None
    offsets, data = string_parts(values)
    pluses = np.flatnonzero(data == ord("+")) if mode == "form" else np.empty(0, np.intp)
    if len(pluses):
        data = data.copy()
        data[pluses] = ord(" ")
    lowest_byte = 0x80 if mode == "text" else 0
    new_offsets, new_data, found = unescape(offsets, data, lowest_byte, _escape_sieve_table())
    found[offsets.searchsorted(pluses, "right") - 1] |= LOW
    for prefix in prefixes:
        found[matching(values, re.escape(prefix))] |= DOUBTFUL
    if not found.any():
        return None

    has_high = (found & HIGH).any()  # asked before the verdict, which may have to search the file
    by_value = (found & DOUBTFUL) > 0
    if escapes.options.percent_charset not in (None, "utf-8"):
        by_value = found > 0
    elif has_high and escapes.verdict.label != "utf-8":
        by_value |= (found & HIGH) > 0
    unescaped = binary_array(new_offsets, new_data)
    order, parts = np.arange(len(values)), [unescaped.view(pa.string())]
    if has_high and by_value.sum() >= suspects.MIN_BULK_LINES and not prefixes and _is_one_page(escapes.verdict):
        written, page = binary_array(offsets, data), escapes.verdict.encoding
        with_trails = with_trail_bytes(written, unescaped, page, _escape_sieve_table()) if mode == "text" else unescaped
        rows, text = in_code_page(written, with_trails, page, _escape_sieve_table())
        by_value[rows], order[rows] = False, len(values) + np.arange(len(rows))
        parts.append(text)

    has_escapes = found > 0
    flags = has_escapes * np.uint8(Flag.PERCENT_DECODED)
    replaced, rejected = {}, {}
    for row in np.flatnonzero(by_value).tolist():
        try:
            replaced[row], flags[row] = escapes.decode(values[row].as_py())
        except Rejected as why:
            replaced[row], rejected[row] = "", why.detached()
    in_bulk = pa.concat_arrays(parts).take(order) if len(parts) > 1 else parts[0]
    decoded = with_values(in_bulk, replaced)
    if values.null_count:
        present = pc.is_valid(values).buffers()[1]
        decoded = pa.StringArray.from_buffers(len(values), *decoded.buffers()[1:], present)
    return DecodedColumn(decoded, flags, rejected)


def _is_one_page(verdict: Verdict) -> bool:
    # In Johab, a separator such as `=` could pass for a trail byte.
    return is_legacy(verdict.encoding) and verdict.encoding != "johab" and not (verdict.mixed or verdict.doubted)


@cache
def _escape_sieve_table() -> sieve.SieveTable:
    """Return the table that catches damage, and the invisible characters that may have to stay escaped."""
    basic_plane = np.arange(0x80, 0x10000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    prefixes = sieve.damage_table().copy()
    prefixes[code_points("".join(HIDDEN.findall(basic_plane)))] |= sieve.THRESHOLD
    return prefixes
