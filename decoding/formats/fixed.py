"""The `fixed` format: columns by their widths in bytes, in lines or in records of one length.

Widths count the source's bytes, but cells are cut from the decoded UTF-8, where the edges have moved. With widths 2,1
the GBK bytes of `中a` are cut after byte 2, and the UTF-8 after byte 3. A line whose length has not changed keeps its
edges. For the others, a copy of the block with a mark at each edge is decoded, to see where the marks land. Any line
that this leaves in doubt is cut by itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..bulk.block import Lines
from ..core.arrays import string_parts, with_values
from ..core.blocks import Block
from ..core.charsets import decode, decode_loosely, is_single_byte
from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.results import Flag, Result
from ..text.mojibake import assess
from .base import Text
from .batch import EMPTY_ROW, Batch, Grid
from .decode import units_of
from .lines import pass_over
from .table import TableReader

_MARK = "\x1f"  # no character of any encoding has this code unit inside it
_BLANK = np.isin(np.arange(256), list(b" \t\r\n\x00"))


class FormatReader(TableReader):
    """There is no header: --columns names the columns, and --skip-rows passes over any lines above the rows."""

    _is_resumed = False

    def open(self, text: Text) -> None:
        super().open(text)
        self.account.header = self.name_columns([""] * len(self.options.widths))
        self.check_expected(self.account.header)

    def resume(self, layout: str | None) -> bool:
        self.account.header, self._is_resumed = self.name_columns([""] * len(self.options.widths)), True
        return True

    def record_start(self, text: Text, offset: int, stop: int) -> int:
        return self.start_within(text, offset, stop, self._data_start(text))

    def unfinished(self, text: Text) -> tuple[int, int]:
        return self.unfinished_rows(text, 0 if text.origin else self._data_start(text))

    def read(self, text: Text) -> Iterator[Result]:
        return self.previewing(self._read(text))

    def _read(self, text: Text) -> Iterator[Result]:
        start = text.start if self._is_resumed or text.origin else self._data_start(text)
        stop = min(text.stop, self.footer_start(text, start))
        yield from self.skip_lines(text, text.start, start, "title")
        for block in replace(text, start=start, stop=stop).blocks():
            if isinstance(block, Block):
                nuls = None
                if b"\x00" in block.data:  # here they take up room in a field, so they are text
                    nuls = np.flatnonzero(units_of(block.data, text.framing) == 0)
                yield from self._rows(Batch(text.decode(block, nuls), text, self.account), text)
            else:
                yield from pass_over(block, text.judge, self.account)
        yield from self.skip_lines(text, stop, text.stop, "footer")

    def _data_start(self, text: Text) -> int:
        start, size = 0, text.source.size
        for _ in range(self.options.skip_rows or 0):
            if start == size:
                break
            inside = max(start, text.framing.origin) + len(text.framing.newline)
            start = self.row_start(text, min(inside, size), size)
        return start

    def _rows(self, batch: Batch, text: Text) -> Iterator[Result]:
        lines, names = batch.lines, self.account.header
        edges = np.array([0, *accumulate(self.options.widths)])
        ends = _field_ends(lines, edges, text.judge.verdict.encoding)
        lengths, count = lines.stops - lines.starts, len(lines.starts)
        counts = edges[:-1].searchsorted(lengths).astype(np.int32)
        data = string_parts(lines.text)[1]
        cells = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))
        for at in _with_surplus(ends, data, len(edges)).tolist():
            lines.rejected.setdefault(at, Rejected(Reason.SURPLUS_BYTES, length=lengths[at], expected=edges[-1]))
        is_row = lengths > 0
        ends_in_mid_line = not text.framing.length and not lines.terminators[-1] and text.is_last
        if ends_in_mid_line and 0 < lengths[-1] < edges[-1]:
            why = Rejected(Reason.SHORT_RECORD, length=lengths[-1], expected=edges[-1], flag="--widths")
            lines.rejected[count - 1] = why
        batch.roles[~is_row] = EMPTY_ROW
        for at, why in sorted(lines.rejected.items()):
            is_row[at] = False
            yield batch.reject(at, at, why)
        places = np.arange(count, dtype=np.int32)
        yield from batch.records(Grid(cells, len(edges), places, places, counts), np.flatnonzero(is_row), names)
        batch.count_framing(count)


def _field_ends(lines: Lines, edges: NDArray[np.intp], encoding: str) -> NDArray[np.int32]:
    """Return the offsets that cut the lines' text into fields, with one more field for whatever is left over.

    A line with a character across an edge is rejected. The text itself is never decoded a second time.
    """
    offsets, data = string_parts(lines.text)
    lengths, sizes = lines.stops - lines.starts, np.diff(offsets)
    in_bytes = np.minimum(edges[None, :], lengths[:, None])
    codes = [code for code, name in enumerate(lines.encodings) if name in ("utf-8", "ascii") or is_single_byte(name)]
    is_sure = np.isin(lines.encoding_codes, codes) & (sizes == lengths)
    in_text = in_bytes.copy()
    if not is_sure.all():
        encoding = lines.encodings[lines.encoding_codes.max()]
        marked, is_marked = _by_marking(lines, in_bytes, encoding)
        is_marked &= (marked[:, -1] == sizes) & (lines.encoding_codes == lines.encoding_codes.max())
        in_text[~is_sure] = marked[~is_sure, :-1]
        is_sure |= is_marked
    at_edges = np.append(data, np.uint8(0)).take(offsets[:-1, None] + in_text, mode="clip")
    is_inside_character = (at_edges & 0xC0) == 0x80  # a continuation byte of UTF-8
    is_sure &= ~is_inside_character.any(axis=1) & (lines.flags & Flag.REPAIRED.value == 0)
    in_text[~is_sure], repaired = 0, {}
    for at in np.flatnonzero(~is_sure).tolist():
        if at in lines.rejected:
            continue
        fields = _fields(lines, at, in_bytes[at].tolist())
        if fields:
            in_text[at] = [0, *accumulate(len(field.encode()) for field in fields[:-1])]
            repaired[at] = "".join(fields)
    if repaired:
        lines.text = with_values(lines.text, repaired)
        offsets = string_parts(lines.text)[0]
    return np.append(offsets[:-1, None] + in_text, offsets[-1]).astype(np.int32)


def _by_marking(lines: Lines, in_bytes: NDArray[np.intp], encoding: str) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Put a mark at every edge and at each line's end, decode, and see where the marks land in UTF-8."""
    places = np.column_stack([lines.starts[:, None] + in_bytes, lines.stops])
    mark = np.frombuffer(_MARK.encode(encoding), np.uint8)
    raw = np.frombuffer(lines.block.data, np.uint8)
    marked = np.insert(raw, places.ravel().repeat(len(mark)), np.tile(mark, places.size)).tobytes()
    utf8 = decode_loosely(marked, encoding).encode("utf-8", "replace")
    found = np.flatnonzero(np.frombuffer(utf8, np.uint8) == ord(_MARK))
    if len(found) != places.size:
        return np.zeros_like(places), np.zeros(len(places), bool)
    is_sure = np.ones(len(places), bool)
    bad = "\N{REPLACEMENT CHARACTER}".encode()
    at = utf8.find(bad)
    while at >= 0:
        is_sure[max(0, found.searchsorted(at) - 1) // places.shape[1]] = False
        at = utf8.find(bad, at + 1)
    found = (found - np.arange(len(found))).reshape(places.shape)
    return found - found[:, :1], is_sure


def _fields(lines: Lines, at: int, edges: list[int]) -> list[str] | None:
    """Cut one line with care. It is decoded from its start up to each edge, for encodings that shift."""
    raw, encoding = lines.raw(at, at), lines.encodings[lines.encoding_codes[at]]
    starts = []
    for edge in [*edges, len(raw)]:
        try:
            starts.append(decode(raw[:edge], encoding))
        except UnicodeDecodeError as error:
            bad = raw[error.start : edge + 1]
            lines.rejected[at] = Rejected(Reason.SPLIT_CHARACTER, None, encoding, at=error.start, bad=bad, edge=edge)
            return None
    fields = [longer[len(shorter) :] for shorter, longer in pairwise(starts)]
    if lines.flags[at] & Flag.REPAIRED.value:
        return [assess(field, True, lines.original_page)[0] for field in fields]
    return fields


def _with_surplus(ends: NDArray[np.int32], data: NDArray[np.uint8], width: int) -> NDArray[np.intp]:
    """Return the lines that have more than padding after their last field."""
    starts, stops = ends[width - 1 :: width], ends[width::width]
    if (starts == stops).all():
        return np.empty(0, np.intp)
    filled = np.flatnonzero(~_BLANK[data])
    return np.flatnonzero(filled.searchsorted(stops) > filled.searchsorted(starts))
