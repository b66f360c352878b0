"""Percent-decodes a column: in bulk where the escapes are plain UTF-8, and by value elsewhere."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import holds_byte, string_parts, with_values
from ..detection.model import code_points
from ..errors import Rejected
from ..results import Flag
from ..text.percent import HIDDEN, Escapes, other_signs
from . import sieve
from .patterns import matching
from .unescape import DOUBTFUL, HIGH, LOW, unescape


class DecodedColumn(NamedTuple):
    values: pa.StringArray
    """Says nothing for rejected values."""
    flags: NDArray[np.uint8]
    rejected: dict[int, Rejected]


def decode_column(values: pa.StringArray, escapes: Escapes) -> DecodedColumn | None:
    """Return None if there is nothing to decode."""
    mode = escapes.options.percent
    signs = other_signs(escapes.options)
    if mode == "off" or not any(
        holds_byte(values, sign[:1].encode()) for sign in ("%", *signs, *"+" * (mode == "form"))
    ):
        return None
    offsets, data = string_parts(values)
    pluses = np.flatnonzero(data == ord("+")) if mode == "form" else np.empty(0, np.intp)
    if len(pluses):
        data = data.copy()
        data[pluses] = ord(" ")
    new_offsets, new_data, found = unescape(offsets, data, 0x80 if mode == "text" else 0, _signs_of_doubt())
    found[offsets.searchsorted(pluses, "right") - 1] |= LOW
    for sign in signs:
        found[matching(values, re.escape(sign))] |= DOUBTFUL
    if not found.any():
        return None

    by_value = DOUBTFUL
    if escapes.options.percent_charset not in (None, "utf-8"):
        by_value |= HIGH | LOW
    elif (found & HIGH).any() and escapes.verdict.label != "utf-8":
        by_value |= HIGH
    flags = (found > 0) * np.uint8(Flag.PERCENT_DECODED)
    replaced, rejected = {}, {}
    for row in np.flatnonzero(found & by_value).tolist():
        try:
            replaced[row], flags[row] = escapes.decode(values[row].as_py())
        except Rejected as why:
            rejected[row] = why.detached()
    present = values.is_valid().buffers()[1] if values.null_count else None
    decoded = pa.StringArray.from_buffers(len(values), pa.py_buffer(new_offsets), new_data, present)
    return DecodedColumn(with_values(decoded, replaced), flags, rejected)


@cache
def _signs_of_doubt() -> sieve.Signs:
    basic_plane = np.arange(0x80, 0x10000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    signs = sieve.damage_signs().copy()
    signs[code_points("".join(HIDDEN.findall(basic_plane)))] |= sieve.THRESHOLD
    return signs
