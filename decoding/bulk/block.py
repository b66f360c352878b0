"""Decodes a block of lines: in bulk where the scanner vouches for them, and one by one elsewhere."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .. import results
from ..arrays import string_parts, with_values
from ..blocks import Block, Framing
from ..charsets import decode_loosely, is_legacy
from ..detection.verdict import Verdict
from ..errors import Rejected
from ..judge import Judge
from ..text.boms import Trimmed, trim
from ..text.record import read_record
from ..text.transcode import is_surprising, transcode
from . import sieve, suspects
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
    careful = suspect.copy() if suspect.any() or not terminators[-1] else None
    if judge.verdict.encoding == "ascii" and b"\x1b" in data and is_surprising(data, judge.verdict):
        careful = suspect.copy()
        careful[np.searchsorted(bounds, np.flatnonzero(np.frombuffer(data, np.uint8) == 0x1B), "right") - 1] = True
    if careful is not None:
        careful[-1] |= not terminators[-1]
        _look_closely(lines, careful, judge)
    return lines


def _look_closely(lines: Lines, careful: NDArray[np.bool_], judge: Judge) -> None:
    """Put lines through the careful path. The block's text is copied only if that changes one of them."""
    offsets, scanned = string_parts(lines.text)
    lines.starts, lines.stops = lines.starts.copy(), lines.stops.copy()
    changed = {}

    def redo(rows: NDArray[np.intp]) -> None:
        spans = (each[rows].tolist() for each in (lines.starts, lines.stops, offsets[:-1], offsets[1:]))
        for at, start, stop, text_start, text_stop in zip(rows.tolist(), *spans, strict=True):
            text = _redo(lines, at, start, stop, judge)
            if text is not None and text.encode() != scanned.data[text_start:text_stop]:
                changed[at] = text

    encoding = judge.verdict.encoding
    if careful.sum() >= suspects.WORTH_A_PASS and (encoding in ("ascii", "utf-8") or is_legacy(encoding)):
        rows = np.flatnonzero(careful & (np.diff(offsets) > 0) & (lines.terminators > 0))
        if encoding == "utf-8" and not judge.options.repair and len(rows) >= suspects.WORTH_A_PASS:
            is_plain = suspects.plainly_damaged(lines.text, rows)
            lines.flags[rows[is_plain]], careful[rows[is_plain]] = results.Flag.DAMAGED, False
            rows = rows[~is_plain]
        twins = suspects.twins(lines.block.data, lines.starts, lines.stops, rows)
        redo(rows[twins == rows])
        is_settled = (twins == rows) | ~np.isin(twins, [*changed, *lines.rejected])
        rows, twins = rows[is_settled], twins[is_settled]
        lines.flags[rows], lines.encoding_codes[rows], careful[rows] = (
            lines.flags[twins],
            lines.encoding_codes[twins],
            False,
        )
    redo(np.flatnonzero(careful))
    lines.text = with_values(lines.text, changed)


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


def _redo(lines: Lines, at: int, start: int, stop: int, judge: Judge) -> str | None:
    line = lines.block.data[start:stop]
    trimmed = trim(line, judge.verdict.encoding, is_last=stop == len(lines.block.data))
    if trimmed.stop - trimmed.start < len(line):
        lines.starts[at], lines.stops[at] = start + trimmed.start, start + trimmed.stop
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
