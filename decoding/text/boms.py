"""Finds a record within the BOMs and padding around it.

Files that were joined have BOMs in the middle, and those that were preallocated have runs of NULs. Both are framing,
not text: of `b"\\xef\\xbb\\xbfid\\x00\\x00\\x00"` the record is `b"id"`, with 3 bytes of BOM and 3 of padding.
"""

import codecs
import re
from typing import NamedTuple

from ..core.charsets import ANY_BOM, BOMS, is_legacy, try_decode, unit_size
from ..detection.utf8 import DAMAGED_SHARE, is_damaged_utf8, well_formed_share

_NOT_NUL = re.compile(rb"[^\x00]")
_PADDING_RUN = 3  # fewer NULs may be the halves of UTF-16 characters
_PLAINLY_TEXT = 16  # bytes of UTF-8 with no NUL among them, which rule out UTF-16


class Trimmed(NamedTuple):
    """A record is `line[start:stop]`. Of the bytes around it, `bom` are BOMs and the rest padding."""

    start: int
    stop: int
    bom: int
    marked_utf8: bool


def trim(line: bytes, encoding: str, is_last: bool = False) -> Trimmed:
    """Find the record within leading BOMs, NUL padding, and the Ctrl-Z that may end a file."""
    unit = unit_size(encoding)
    nul = bytes(unit)
    if not (is_last or len(line) % unit or line.startswith(ANY_BOM) or nul in (line[:unit], line[-unit:])):
        return Trimmed(0, len(line), 0, False)
    start, stop, bom, marked_utf8 = 0, len(line), 0, False
    if is_last:
        stop = _before_end_mark(line, encoding)
    marks = []
    if encoding in BOMS:
        marks.append(BOMS[encoding])
    if encoding == "ascii" or is_legacy(encoding):
        marks.append(codecs.BOM_UTF8)
    core = line[:stop].strip(b"\x00")
    may_be_utf16_halves = unit == 1 and core and not _is_plainly_text(core)
    shortest = _PADDING_RUN if may_be_utf16_halves else 1
    while True:
        nuls = min(_run_of_nuls(line, start), stop - start)
        if nuls >= max(shortest, unit):
            start += nuls - nuls % unit
        mark = next((mark for mark in marks if line.startswith(mark, start, stop)), None)
        if not mark:
            break
        while line.startswith(mark, start, stop):
            start, bom = start + len(mark), bom + len(mark)
        marked_utf8 |= mark == codecs.BOM_UTF8
    filled = len(line[start:stop].rstrip(b"\x00"))
    if stop - start - filled >= shortest:
        rest_of_unit = -filled % unit  # the last character's own NULs
        stop = min(stop, start + filled + rest_of_unit)
    if marked_utf8 and try_decode(line[start:stop], "utf-8") is None:  # some programs put it before legacy text
        marked_utf8 = well_formed_share(line[start:stop]) >= DAMAGED_SHARE and (
            not is_legacy(encoding) or is_damaged_utf8(line[start:stop], encoding)
        )
    return Trimmed(start, stop, bom, marked_utf8)


def _run_of_nuls(line: bytes, start: int) -> int:
    other = _NOT_NUL.search(line, start)
    return (other.start() if other else len(line)) - start


def _before_end_mark(line: bytes, encoding: str) -> int:
    unit, mark = unit_size(encoding), "\x1a".encode(encoding)
    stop = len(line)
    if unit == 1:
        kept = len(line.rstrip(mark + b"\x00"))
        return kept if mark in line[kept:] else stop
    if stop % unit == 1 and line.endswith(b"\x1a"):  # `copy /a` appends one byte, whatever the encoding
        stop -= 1
    while stop % unit == 0 and line.endswith(mark, 0, stop):
        stop -= unit
    return stop


def _is_plainly_text(core: bytes) -> bool:
    return len(core) >= _PLAINLY_TEXT and b"\x00" not in core and try_decode(core, "utf-8") is not None
