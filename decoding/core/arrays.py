"""Small helpers for Arrow's string arrays.

They stand in for `pa.array`, which imports pandas if that is installed. That takes longer than all of a small `cat`.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .kernels import kernel

_WORTH_SHARING = 500


def string_parts(strings: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return where each value starts, and all values' bytes, without a copy. Leave both unchanged."""
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    first = offsets[0]
    return offsets - first if first else offsets, np.frombuffer(data or b"", np.uint8)[first : offsets[-1]]


def holds_byte(strings: pa.StringArray, byte: bytes) -> bool:
    """Tell whether any value may hold the byte; for a slice, the whole parent is searched."""
    data = strings.buffers()[2]
    # Seen as one long string, the buffer is searched with memchr and without a copy.
    return bool(data) and bool(np.char.find(np.frombuffer(data, f"S{len(data)}"), byte)[0] >= 0)


def from_numpy(values: NDArray[np.generic]) -> pa.Array:
    """Wrap integers."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_bytes(values: Sequence[bytes | None], kind: pa.DataType) -> pa.Array:
    present = as_mask(np.array([value is not None for value in values], bool)).buffers()[1] if None in values else None
    parts = cast(list[bytes], [value or b"" for value in values] if present else values)
    offsets = np.fromiter(accumulate(map(len, parts), initial=0), np.int32, len(parts) + 1)
    return pa.Array.from_buffers(kind, len(parts), [present, pa.py_buffer(offsets), pa.py_buffer(b"".join(parts))])


def from_strings(values: Sequence[str | None]) -> pa.StringArray:
    if len(values) >= _WORTH_SHARING and 2 * len(distinct := dict.fromkeys(values)) < len(values):
        places = {value: at for at, value in enumerate(distinct)}
        return take(from_strings(list(distinct)), np.fromiter(map(places.__getitem__, values), np.int32, len(values)))
    return from_bytes([None if value is None else value.encode() for value in values], pa.string())


def as_mask(flags: NDArray[np.bool_]) -> pa.BooleanArray:
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))])


def from_mask(mask: pa.BooleanArray) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(mask.buffers()[1], np.uint8), bitorder="little")
    return bits[mask.offset : mask.offset + len(mask)].astype(bool)


def take(values: pa.Array, places: NDArray[np.integer]) -> pa.Array:
    return kernel("take", values, from_numpy(places))


def where(chosen: NDArray[np.bool_], values: pa.Array, others: pa.Array) -> pa.Array:
    return take(pa.concat_arrays([others, values]), np.arange(len(values)) + chosen * len(values))


def only(strings: pa.StringArray, kept: NDArray[np.bool_]) -> pa.StringArray:
    """Filter. The scanner leaves bad lines empty, and dropping those needs no copy of the text."""
    offsets, data = string_parts(strings)
    if strings.null_count or np.diff(offsets)[~kept].any():
        return kernel("filter", strings, as_mask(kept))
    offsets = offsets[np.append(kept, True)]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def with_values(strings: pa.StringArray, values: Mapping[int, str]) -> pa.StringArray:
    """Return a copy with the values at some positions replaced."""
    if not values:
        return strings
    order = np.arange(len(strings))
    order[list(values)] = len(strings) + np.arange(len(values))
    return take(pa.concat_arrays([strings, from_strings(list(values.values()))]), order)
