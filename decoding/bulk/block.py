"""Decodes a block of lines: in bulk where the scanner vouches for them, and one by one elsewhere.

The scanner turns the whole block into UTF-8, and marks the suspect lines. Only those go through the careful path in
`text/`, which gives them their flags or rejects them. Of 10,000 lines with one bad byte and one `cafÃ©`, Python sees
two. Where many lines are suspect, the shortcuts in `suspects.py` settle most of them first.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..core import results
from ..core.arrays import string_parts, with_values
from ..core.blocks import Block, Framing
from ..core.charsets import decode_loosely, is_legacy
from ..core.errors import Rejected
from ..detection.verdict import Verdict
from ..text import sieve
from ..text.boms import Trimmed, trim
from ..text.record import read_record
from ..text.transcode import is_surprising, transcode
from . import suspects
from .judge import Judge
from .mixed import rescan_mixed
from .scan import Scan, scan
from .suspects import Rows

PerLine = NDArray[np.uint8]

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
    """For a rejected line it is empty, except that in a table it shows the quotes."""
    encodings: list[str]
    encoding_codes: PerLine
    flags: PerLine
    rejected: dict[int, Rejected] = field(default_factory=dict)
    boms: dict[int, int] = field(default_factory=dict)
    original_page: str | None = None
    """The verdict's, so that a table's reader repairs a field as it did the field's line."""

    def raw(self, first: int, last: int) -> bytes:
        return self.block.data[self.starts[first] : self.stops[last]]

    def raws(self, rows: Rows) -> dict[int, bytes]:
        spans = map(slice, self.starts[rows].tolist(), self.stops[rows].tolist())
        return dict(zip(rows.tolist(), map(self.block.data.__getitem__, spans), strict=True))

    def count(self) -> int:
        """Return the number of lines, less a last one that holds nothing but BOMs and padding."""
        if self.starts[-1] == self.stops[-1] and not self.terminators[-1]:
            return len(self.starts) - 1
        return len(self.starts)

    def code_of(self, encoding: str) -> int:
        if encoding not in self.encodings:
            self.encodings.append(encoding)
        return self.encodings.index(encoding)


def decode_block(block: Block, framing: Framing, judge: Judge) -> Lines:
    data, verdict = block.data, _verdict_on(block.data, judge)
    (bounds, stops, text, suspect), encodings, codes, flags = _scan_block(data, framing, verdict, judge)
    terminators = bounds[1:] - stops
    lines = Lines(block, bounds, bounds[:-1], stops, terminators, text, encodings, codes, flags)
    lines.original_page = judge.verdict.original_page
    # The scanner misses two things: ISO-2022, whose bytes are all ASCII, and a mark that ends the file.
    has_iso_2022 = judge.verdict.encoding == "ascii" and b"\x1b" in data and is_surprising(data, judge.verdict)
    is_unterminated = not terminators[-1]
    if has_iso_2022 or is_unterminated or suspect.any():
        careful = suspect.copy()
        careful[-1] |= is_unterminated
        if has_iso_2022:
            escapes = np.flatnonzero(np.frombuffer(data, np.uint8) == 0x1B)
            careful[np.searchsorted(bounds, escapes, "right") - 1] = True
        _settle_suspects(lines, careful, verdict, judge)
    return lines


def _settle_suspects(lines: Lines, careful: NDArray[np.bool_], verdict: Verdict, judge: Judge) -> None:
    """Put lines through the careful path. The block's text is copied only if that changes one of them."""
    pending, encoding = _SuspectLines(lines, judge), judge.verdict.encoding
    if np.count_nonzero(careful) >= suspects.MIN_BULK_LINES and (encoding in ("ascii", "utf-8") or is_legacy(encoding)):
        whole = np.flatnonzero(careful & (lines.terminators > 0))
        is_scanned = pending.offsets[whole + 1] > pending.offsets[whole]
        if not judge.options.repair:  # which may change any suspect line
            careful[pending.reject_undecodable(whole[~is_scanned])] = False
            careful[pending.flag_damage(whole[is_scanned], verdict)] = False
        careful[pending.decode_duplicates_once(whole[is_scanned & careful[whole]])] = False
    pending.decode_each(np.flatnonzero(careful))
    lines.text = with_values(lines.text, pending.changed)


class _SuspectLines:
    """Corrects the lines of a scan. Each shortcut takes some rows, and returns those that it has settled."""

    def __init__(self, lines: Lines, judge: Judge) -> None:
        lines.starts, lines.stops = lines.starts.copy(), lines.stops.copy()
        self._lines, self._judge = lines, judge
        self.offsets, self._scanned = string_parts(lines.text)
        self.changed: dict[int, str] = {}

    def decode_each(self, rows: Rows) -> None:
        spans = zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        for (at, line), (start, stop) in zip(self._lines.raws(rows).items(), spans, strict=True):
            text = self._decode_line(at, line)
            if text.encode() != self._scanned.data[start:stop]:
                self.changed[at] = text

    def reject_undecodable(self, rows: Rows) -> list[int]:
        raws = self._lines.raws(rows)
        found = suspects.undecodable(raws, self._judge)
        self._lines.rejected |= found
        if self._judge.options.kind.is_table:
            self.changed |= {at: raws[at].decode(str(why.encoding), "replace") for at, why in found.items()}
        return list(found)

    def flag_damage(self, rows: Rows, verdict: Verdict) -> Rows:
        if len(rows) < suspects.MIN_BULK_LINES:
            return rows[:0]
        lines = self._lines
        raws = lines.raws(rows).values() if is_legacy(verdict.encoding) else ()
        is_settled, is_damaged = suspects.damage_in(lines.text.take(rows), raws, verdict)
        lines.flags[rows[is_settled & is_damaged]] = results.Flag.DAMAGED
        return rows[is_settled]

    def decode_duplicates_once(self, rows: Rows) -> Rows:
        if len(rows) < suspects.MIN_BULK_LINES:
            return rows[:0]
        lines = self._lines
        representatives = suspects.representatives(lines.block.data, lines.starts, lines.stops, rows)
        self.decode_each(rows[representatives == rows])
        is_altered = np.zeros(len(lines.starts), bool)
        is_altered[[*self.changed, *lines.rejected]] = True
        # Only flags and the encoding carry over. A changed text or a rejection belongs to its own line.
        is_settled = (representatives == rows) | ~is_altered[representatives]
        settled, representatives = rows.compress(is_settled), representatives[is_settled]
        lines.flags[settled], lines.encoding_codes[settled] = (
            lines.flags[representatives],
            lines.encoding_codes[representatives],
        )
        return settled

    def _decode_line(self, at: int, line: bytes) -> str:
        lines, judge = self._lines, self._judge
        trimmed = trim(line, judge.verdict.encoding, is_last=not lines.terminators[at])
        if trimmed.stop - trimmed.start < len(line):
            lines.starts[at], lines.stops[at] = lines.starts[at] + trimmed.start, lines.starts[at] + trimmed.stop
        if trimmed.bom:
            lines.boms[at] = trimmed.bom
        try:
            text, encoding, lines.flags[at] = _read(line, trimmed, judge)
        except Rejected as why:
            why.encoding = why.encoding or judge.verdict.encoding
            lines.rejected[at] = why.detached()
            if judge.options.kind.is_table:  # its quotes still say where the row ends
                return decode_loosely(lines.raw(at, at), why.encoding)
            return ""
        lines.encoding_codes[at] = lines.code_of(encoding)
        return text


def _verdict_on(block: bytes, judge: Judge) -> Verdict:
    """Return the verdict to scan under. If the sample was all ASCII and this block is not, that is the late one."""
    first = judge.known_verdict
    if first.encoding == "ascii" and first.partial and not block.isascii():
        late = judge.late_verdict
        if late.encoding == "utf-8" or is_legacy(late.encoding):
            return late
    return first


def _scan_block(
    data: bytes, framing: Framing, verdict: Verdict, judge: Judge
) -> tuple[Scan, list[str], PerLine, PerLine]:
    """Return the scan, the encodings that it used, which of them each line is in, and its flags."""
    encodings = [judge.verdict.encoding]
    found = scan(data, verdict.encoding, framing, sieve.table_for(verdict))
    codes, flags = np.zeros((2, len(found.stops)), np.uint8)
    if verdict.encoding != judge.verdict.encoding:  # ASCII lines are labelled alike, whichever block they fall in
        codes[np.logical_or.reduceat(np.frombuffer(data, np.uint8) >= 0x80, found.bounds[:-1])] = 1
        encodings.append(verdict.encoding)
    if (verdict.mixed or verdict.fallback) and not data.isascii():
        found, second, in_second = rescan_mixed(data, found, verdict, framing)
        codes[in_second] = len(encodings)
        encodings.append(second)
    elif sieve.marks_doubts_exactly(verdict) and np.count_nonzero(found.suspect) >= suspects.MIN_BULK_LINES:
        # Lines that are suspect only under the doubts need nothing but their flag.
        undoubted = scan(data, verdict.encoding, framing, sieve.table_for(replace(verdict, doubted=())))
        flags[found.suspect & ~undoubted.suspect] = results.Flag.UNCERTAIN_ENCODING
        found = undoubted
    return found, encodings, codes, flags


def _read(line: bytes, trimmed: Trimmed, judge: Judge) -> tuple[str, str, results.Flag]:
    raw, repair = line[trimmed.start : trimmed.stop], judge.options.repair
    if trimmed.marked_utf8:
        return read_record(raw, lambda data: transcode(data, _MARKED_UTF8, repair), repair)
    return read_record(raw, judge.transcode, repair, judge.verdict.original_page)
