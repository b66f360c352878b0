"""Works on the buffers of Arrow's string arrays, where its own functions would copy the text."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def string_parts(strings: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return where each value starts, and all values' bytes, without a copy. Leave both unchanged."""
    _, offset_buffer, data = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    first = offsets[0]
    values = np.frombuffer(data or b"", np.uint8)[first : offsets[-1]]
    if first:
        offsets = offsets - first
    return offsets, values


def holds_byte(strings: pa.StringArray, byte: bytes) -> bool:
    """Tell whether any value may hold the byte; for a slice, the whole parent is searched."""
    data = strings.buffers()[2]
    # Seen as one long string, the buffer is searched with memchr and without a copy.
    return bool(data) and bool(np.char.find(np.frombuffer(data, f"S{len(data)}"), byte)[0] >= 0)


def only(strings: pa.StringArray, kept: NDArray[np.bool_]) -> pa.StringArray:
    """Filter. The scanner leaves bad lines empty, and dropping those needs no copy of the text."""
    offsets, data = string_parts(strings)
    if strings.null_count or np.diff(offsets)[~kept].any():
        return pc.filter(strings, pa.array(kept))
    offsets = offsets[np.append(kept, True)]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def with_values(strings: pa.StringArray, values: Mapping[int, str]) -> pa.StringArray:
    """Return a copy with the values at some positions replaced."""
    if not values:
        return strings
    order = np.arange(len(strings))
    order[list(values)] = len(strings) + np.arange(len(values))
    return pa.concat_arrays([strings, pa.array(list(values.values()), pa.string())]).take(order)
