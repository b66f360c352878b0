"""IBM's double-byte host pages: EBCDIC that shifts into pairs of bytes for Japanese, Chinese or Korean.

Bytes after a shift-out (SO) are read in pairs, up to a shift-in (SI) or the line's end. In cp939, `C1 0E 45 62 0F F1`
is `A日1`. Both bytes of a pair are 0x40 or more, so a control keeps its meaning anywhere. Whole blocks are decoded at
once: the latest shift or line end before a byte says whether it is in a pair, and the latest control which half it is.
"""

from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from .code_tables import UNASSIGNED, code_arrays, encode_each, single_bytes

HOST_PAGES = ("cp930", "cp939", "cp1390", "cp1399", "cp935", "cp1388", "cp937", "cp933")
SHIFT_OUT, SHIFT_IN = b"\x0e", b"\x0f"
_FIRST_GRAPHIC = 0x40  # the space; all bytes below it are controls
_SETS_STATE = np.isin(np.arange(0x100), list(SHIFT_OUT + SHIFT_IN + b"\x0d\x15\x25"))  # with CR, NL and LF
_BAD = ord(UNASSIGNED)


@cache
def host_characters(page: str) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the character of each byte and pair, and the combining mark that follows it or 0."""
    codes, *found = code_arrays(page)
    chars, marks = np.full(0x10000, _BAD, np.uint32), np.zeros(0x10000, np.uint32)
    chars[codes], marks[codes] = found
    return chars, marks


def decode_host(page: str, data: bytes, errors: str = "strict") -> str:
    starts, codes = _split(np.frombuffer(data, np.uint8))
    all_chars, all_marks = host_characters(page)
    chars, marks = all_chars.take(codes), all_marks.take(codes)
    is_bad = chars == _BAD
    if errors not in ("replace", "ignore") and is_bad.any():
        start, code = int(starts[is_bad][0]), int(codes[is_bad][0])
        is_cut = code > 0xFF and code & 0xFF < _FIRST_GRAPHIC
        reason = "incomplete multibyte sequence" if is_cut else "unassigned code"
        raise UnicodeDecodeError(page, data, start, start + 1 + (code > 0xFF and not is_cut), reason)
    marked = np.flatnonzero(marks)
    if len(marked):
        chars = np.insert(chars, marked + 1, marks[marked])
    text = chars.astype("<u4", copy=False).tobytes().decode("utf-32-le")
    return text.replace(UNASSIGNED, "\ufffd" if errors == "replace" else "")


def _split(data: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.uint16]]:
    """Return where each character starts, and its byte or pair of bytes as a number."""
    # A stretch is a control with the other bytes up to the next one. The first has an imagined SI.
    padded = np.concatenate([np.frombuffer(SHIFT_IN, np.uint8), data, np.zeros(1, np.uint8)])
    controls = np.flatnonzero(padded < _FIRST_GRAPHIC)
    latest_state = np.maximum.accumulate(controls * _SETS_STATE[padded[controls]])
    is_shifted = padded[latest_state] == ord(SHIFT_OUT)
    lengths = np.diff(controls, append=len(padded))
    in_pair = is_shifted.repeat(lengths)
    in_pair[controls] = False
    is_lead = (controls & 1).astype(bool).repeat(lengths)
    is_lead[1::2] ^= True  # now: an odd number of bytes past its control
    is_lead &= in_pair
    is_shift = (padded == ord(SHIFT_OUT)) | (padded == ord(SHIFT_IN))
    starts = np.flatnonzero((is_lead | ~(in_pair | is_shift))[1:-1])
    codes = padded[1:-1].astype(np.uint16)
    codes = np.where(is_lead[1:-1], codes << 8 | padded[2:], codes)
    return starts, codes.take(starts)


def encode_host(page: str, text: str, errors: str = "strict") -> bytes:
    singles = single_bytes(page)
    if len(text) == 1 and text in singles:  # a line end or a delimiter needs no table of pairs
        return bytes([singles.index(text)])
    runs = groupby(encode_each(page, text, errors), key=len)
    return b"".join(b"".join(codes) if size == 1 else SHIFT_OUT + b"".join(codes) + SHIFT_IN for size, codes in runs)
