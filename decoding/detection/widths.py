"""Finds where UTF-16 and 8-bit text meet in one file, as when two programs append to a log.

The width can change only after a line end. An 8-bit section ends before a line that opens with a UTF-16 BOM or with
ASCII in two-byte units, as in `b"done\\n" + b"n\\x00e\\x00x\\x00t\\x00"`. A wide one ends before a line of plain 8-bit
words.
"""

import re
from itertools import pairwise

from ..core.charsets import bom_encoding, unit_size
from .structure import control_bytes
from .wide import wide_encoding

# A line that opens with a UTF-16 BOM, or with ASCII in little-endian code units.
_WIDE_LINE = re.compile(rb"\n(?=\xff\xfe|\xfe\xff|(?:[\t -~]\x00){3})")
_NARROW_LINE = re.compile(rb"[^\x00\n]{8,}\n(?!\x00)")
_PLAIN_WORDS = re.compile(rb"[ -~]{8}")
_LOOKAHEAD_BYTES = 1000  # after each wide line end, in which an 8-bit line must end to be noticed


def is_narrow_line(raw: bytes) -> bool:
    """Tell whether bytes taken for UTF-16 open with a line of 8-bit text instead."""
    line = _NARROW_LINE.match(raw)
    if not line or not _PLAIN_WORDS.search(line[0]) or control_bytes(line[0]):
        return False
    # The added NUL makes the scorer compare both readings.
    return wide_encoding(line[0][: len(line[0]) // 2 * 2] + b"\n\x00") != "utf-16-le"


def may_change_width(sample: bytes) -> bool:
    return b"\x00" in sample and len(width_sections(sample)) > 1


def width_sections(data: bytes) -> list[tuple[int, int]]:
    """Return the ranges of `data` that are each all UTF-16 or all 8-bit."""
    first_wide = _WIDE_LINE.search(data)
    opening = data[: first_wide.end()] if first_wide else data
    encoding = bom_encoding(data)
    if not encoding and (not first_wide or b"\x00" in opening.strip(b"\x00")):
        encoding = wide_encoding(data)
    cuts = [0]
    while cuts[-1] < len(data):
        if encoding and unit_size(encoding) > 1:
            cuts.append(_end_of_wide(data, cuts[-1], encoding))
            encoding = None
        else:
            found = _WIDE_LINE.search(data, cuts[-1])
            cuts.append(found.end() if found else len(data))
            encoding = bom_encoding(data[cuts[-1] : cuts[-1] + 4]) or "utf-16-le"
    return list(pairwise(cuts))


def _end_of_wide(data: bytes, start: int, encoding: str) -> int:
    newline = "\n".encode(encoding)
    at = start
    while (at := data.find(newline, at)) >= 0:
        if (at - start) % len(newline):
            at += 1
            continue
        at += len(newline)
        if is_narrow_line(data[at : at + _LOOKAHEAD_BYTES]):
            return at
    return len(data)
