"""Decodes a block of lines: in bulk where the scanner vouches for them, and one by one elsewhere."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import results
from ..arrays import with_values
from ..blocks import Block, Framing
from ..charsets import decode_loosely, is_legacy
from ..detection.verdict import Verdict
from ..errors import Rejected
from ..judge import Judge
from ..text.boms import Trimmed, trim
from ..text.record import read_record
from ..text.transcode import is_surprising, transcode
from . import sieve
from .mixed import rescan_mixed
from .scan import Scan, scan

_MARKED_UTF8 = Verdict("utf-8", "bom", "the record starts with a byte order mark")


@dataclass
class Lines:
    """Positions are within `block.data`. Line i is `bounds[i]:bounds[i + 1]`, its text `starts[i]:stops[i]`."""

    block: Block
    bounds: NDArray[np.int32]
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]
    terminators: NDArray[np.int32]
    text: pa.StringArray
    """For a rejected line it says nothing, except that in a table it shows the quotes."""
    encodings: list[str]
    encoding_codes: NDArray[np.uint8]
    flags: NDArray[np.uint8]
    rejected: dict[int, Rejected] = field(default_factory=dict)
    boms: dict[int, int] = field(default_factory=dict)

    def raw(self, first: int, last: int) -> bytes:
        return self.block.data[self.starts[first] : self.stops[last]]

    def count(self) -> int:
        """Return the number of lines, less a last one that holds nothing but BOMs and padding."""
        return len(self.starts) - int(self.starts[-1] == self.stops[-1] and not self.terminators[-1])

    def code_of(self, encoding: str) -> int:
        if encoding not in self.encodings:
            self.encodings.append(encoding)
        return self.encodings.index(encoding)


def decode_block(block: Block, framing: Framing, judge: Judge) -> Lines:
    data = block.data
    (bounds, stops, text, suspect), encodings, codes = _scan_block(data, framing, judge)
    terminators = bounds[1:] - stops
    lines = Lines(block, bounds, bounds[:-1], stops, terminators, text, encodings, codes, np.zeros_like(codes))
    careful = set(suspect.nonzero()[0].tolist())
    if not terminators[-1]:
        careful.add(len(stops) - 1)
    if judge.verdict.encoding == "ascii" and b"\x1b" in data and is_surprising(data, judge.verdict):
        escapes = np.flatnonzero(np.frombuffer(data, np.uint8) == 0x1B)
        careful.update((np.searchsorted(bounds, escapes, "right") - 1).tolist())
    if careful:
        lines.starts, lines.stops = lines.starts.copy(), stops.copy()
        redone = ((at, _redo(lines, at, judge)) for at in sorted(careful))
        lines.text = with_values(text, {at: line for at, line in redone if line is not None})
    return lines


def _scan_block(data: bytes, framing: Framing, judge: Judge) -> tuple[Scan, list[str], NDArray[np.uint8]]:
    """Return the scan, the encodings that it used, and which of them each line is in."""
    verdict, encodings = judge.verdict, [judge.verdict.encoding]
    is_late = verdict.encoding == "ascii" and verdict.partial and not data.isascii()
    if is_late and (judge.late_verdict.encoding == "utf-8" or is_legacy(judge.late_verdict.encoding)):
        verdict = judge.late_verdict
    found = scan(data, verdict.encoding, framing, sieve.signs_for(verdict))
    codes = np.zeros(len(found.stops), np.uint8)
    if verdict is not judge.verdict:  # ASCII lines are labelled alike, whichever block they fall in
        codes[np.logical_or.reduceat(np.frombuffer(data, np.uint8) >= 0x80, found.bounds[:-1])] = 1
        encodings.append(verdict.encoding)
    if (verdict.mixed or verdict.fallback) and not data.isascii():
        found, second, in_second = rescan_mixed(data, found, verdict, framing)
        codes[in_second] = len(encodings)
        encodings.append(second)
    return found, encodings, codes


def _redo(lines: Lines, at: int, judge: Judge) -> str | None:
    line, begin = lines.raw(at, at), lines.starts[at]
    trimmed = trim(line, judge.verdict.encoding, is_last=not lines.terminators[at])
    lines.starts[at], lines.stops[at] = begin + trimmed.start, begin + trimmed.stop
    if trimmed.bom:
        lines.boms[at] = trimmed.bom
    try:
        text, encoding, lines.flags[at] = _read(line, trimmed, judge)
    except Rejected as why:
        why.encoding = why.encoding or judge.verdict.encoding
        lines.rejected[at] = why.detached()
        return decode_loosely(lines.raw(at, at), why.encoding) if judge.options.kind.is_table else None
    lines.encoding_codes[at] = lines.code_of(encoding)
    return text


def _read(line: bytes, trimmed: Trimmed, judge: Judge) -> tuple[str, str, results.Flag]:
    raw, repair = line[trimmed.start : trimmed.stop], judge.options.repair
    if trimmed.marked_utf8:
        return read_record(raw, lambda data: transcode(data, _MARKED_UTF8, repair), repair)
    return read_record(raw, judge.transcode, repair)
