"""The `fixed` format: columns by their widths in bytes, in lines or in records of one length.

Widths count the source's bytes, but cells are cut from the decoded UTF-8, where the edges have moved. With widths 2,1
the GBK bytes of `中a` are cut after byte 2, and the UTF-8 after byte 3. A line whose length has not changed keeps its
edges. For the others, a copy of the block with a mark at each edge is decoded, to see where the marks land. Any line
that this leaves in doubt is cut by itself. Numeric fields are decoded as spaces, and filled in by `numbers.py`.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..bulk.block import Lines
from ..core.arrays import string_parts, with_values
from ..core.blocks import Block, is_ebcdic
from ..core.charsets import decode, decode_loosely, is_single_byte, unit_size
from ..core.errors import Rejected
from ..core.options import Options
from ..core.reasons import Reason
from ..core.results import Account, Flag, Result
from ..text.mojibake import assess
from .base import Text
from .batch import EMPTY_ROW, Batch, Grid
from .decode import record_extents, units_of
from .lines import pass_over
from .numbers import KIND_NAMES, bytes_at, decimal_texts, refuse_packed_text, reject_control_bytes, require_text
from .record_types import doubt_about_positions
from .selection import legible_texts
from .table import TableReader

_MARK = "\x1f"  # no character of any encoding has this code unit inside it
_BLANK = np.isin(np.arange(256), list(b" \t\r\n\x00"))
_HEAD_BYTES, _HEAD_RECORDS = 64 << 10, 200  # the most that is looked at before reading
_LEAST_AGREEMENT = 0.8  # the share of lines that must have one length in characters; a header and trailer may not


class FormatReader(TableReader):
    """There is no header: --columns names the columns, and --skip-rows passes over any lines above the rows."""

    def __init__(self, options: Options, account: Account) -> None:
        super().__init__(options, account)
        self._fields = options.fields
        self._edges = np.array([0, *accumulate(field.size for field in self._fields)])
        self._numeric = [at for at, field in enumerate(self._fields) if field.kind]
        self._is_resumed = False
        self._characters = 0
        """If not 0, a line of this many characters has its widths counted in characters."""

    def open(self, text: Text) -> None:
        super().open(text)
        self.account.header = self.name_columns([""] * len(self._fields))
        self.check_expected(self.account.header)
        rows = replace(text, start=self._data_start(text))
        first = next((block for block in rows.blocks(_HEAD_BYTES) if isinstance(block, Block)), None)
        if first:
            self._inspect(self._decode(first, text), text)

    def _inspect(self, lines: Lines, text: Text) -> None:
        """Learn from the first records what the widths do not say."""
        texts, encoding = self._texts_to_match(lines, text), text.judge.verdict.encoding
        count = lines.count()
        if text.stop - text.start <= _HEAD_BYTES:
            count -= self.options.skip_footer or 0
        wanted = (at for at in range(count) if texts[at].strip() and self.selection.takes(texts[at]))
        rows = list(islice(wanted, _HEAD_RECORDS))
        sizes = (lines.stops - lines.starts)[rows]
        if not text.framing.has_line_ends:
            self._refuse_packed_text(lines.block.data, lines.starts[rows][sizes >= self._edges[-1]], encoding)
        if rows and not self.options.record_bytes and not self._numeric and unit_size(encoding) == 1:
            self._characters = _length_in_characters([len(texts[at]) for at in rows], sizes.tolist(), self._edges[-1])
            self.account.layout = json.dumps({"characters": self._characters})
        if self.selection.takes_all and not self._numeric:
            doubt = doubt_about_positions([texts[at] for at in rows])
            if doubt:
                self.doubt(doubt)

    def _refuse_packed_text(self, data: bytes, starts: NDArray[np.int32], encoding: str) -> None:
        records = bytes_at(data, starts, int(self._edges[-1]))
        for field, edge in zip(self._fields, self._edges.tolist(), strict=False):
            if not field.kind:
                require_text(records[:, edge : edge + field.size], edge, encoding)
        if is_ebcdic(encoding) and len(records) > 1:
            is_text = np.repeat([not field.kind for field in self._fields], np.diff(self._edges))
            refuse_packed_text(records, is_text, encoding)

    def resume(self, layout: str | None) -> bool:
        self.account.header, self._is_resumed = self.name_columns([""] * len(self._fields)), True
        self._characters, self.account.layout = json.loads(layout or "{}").get("characters", 0), layout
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
                yield from self._rows(block, text)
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

    def _decode(self, block: Block, text: Text) -> Lines:
        """Decode a block as if its numbers were spaces. The lines refer to that copy of it."""
        if self._numeric and not text.framing.has_line_ends:
            data = np.frombuffer(block.data, np.uint8).copy()
            starts, stops = record_extents(block, text.framing).T
            places = starts[:, None] + np.concatenate([np.arange(*self._edges[at : at + 2]) for at in self._numeric])
            data[places[places < stops[:, None]]] = " ".encode(text.judge.verdict.encoding)[0]
            rest = len(data) % (text.framing.length or len(data))  # a last line end, or a record that is cut short
            block = block._replace(data=data[: len(data) - rest].tobytes() + block.data[len(data) - rest :])
        nuls = None
        if b"\x00" in block.data:  # here they take up room in a field, so they are text
            nuls = np.flatnonzero(units_of(block.data, text.framing) == 0)
        return text.decode(block, nuls)

    def _texts_to_match(self, lines: Lines, text: Text) -> list[str]:
        """Return each record as it is written, with its numbers too: a record of another type has text there."""
        if not self._numeric:
            return legible_texts(lines)
        data = text.source.read(lines.block.offset - text.origin, len(lines.block.data))
        spans = zip(lines.starts.tolist(), lines.stops.tolist(), strict=True)
        return [decode_loosely(data[start:stop], text.judge.verdict.encoding) for start, stop in spans]

    def _rows(self, block: Block, text: Text) -> Iterator[Result]:
        lines, edges, encoding = self._decode(block, text), self._edges, text.judge.verdict.encoding
        batch, count = Batch(lines, text, self.account), len(lines.starts)
        texts = None if self.selection.takes_all else self._texts_to_match(lines, text)
        if is_ebcdic(encoding) and (text.framing.length or text.framing.has_descriptors):
            reject_control_bytes(lines)
        lengths = lines.stops - lines.starts
        ends = _field_ends(lines, self._edges_in_bytes(lines), encoding)
        data = string_parts(lines.text)[1]
        cells = pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))
        lines.block = block
        if self._numeric:
            cells = self._with_numbers(cells, lines, encoding)
        for at in _with_surplus(ends, data, len(edges)).tolist():
            lines.rejected.setdefault(at, Rejected(Reason.SURPLUS_BYTES, length=lengths[at], expected=edges[-1]))
        has_own_length = text.framing.length or text.framing.has_descriptors
        ends_in_mid_line = not has_own_length and not lines.terminators[-1] and text.is_last
        if ends_in_mid_line and 0 < lengths[-1] < edges[-1]:
            why = Rejected(Reason.SHORT_RECORD, length=lengths[-1], expected=edges[-1], flag="--widths")
            lines.rejected[count - 1] = why
        batch.roles[lengths == 0] = EMPTY_ROW
        is_row = (lengths > 0) & ~self.selection.pass_over_lines(lines, texts)
        for at, why in sorted(lines.rejected.items()):
            is_row[at] = False
            yield batch.reject(at, at, why)
        places, counts = np.arange(count, dtype=np.int32), edges[:-1].searchsorted(lengths).astype(np.int32)
        grid = Grid(cells, len(edges), places, places, counts)
        yield from batch.records(grid, np.flatnonzero(is_row), self.account.header)
        batch.count_framing(count)

    def _edges_in_bytes(self, lines: Lines) -> NDArray[np.intp]:
        """Return where each line's fields meet in its own bytes."""
        lengths = lines.stops - lines.starts
        in_bytes: NDArray[np.intp] = np.minimum(self._edges[None, :], lengths[:, None])
        if self._characters and (lengths > self._characters).any():
            is_counted = (pc.utf8_length(lines.text).to_numpy() == self._characters) & (lengths > self._characters)
            for at in np.flatnonzero(is_counted).tolist():
                line, encoding = lines.text[at].as_py(), lines.encodings[lines.encoding_codes[at]]
                in_bytes[at] = [len(line[:edge].encode(encoding, "replace")) for edge in self._edges.tolist()]
        return in_bytes

    def _with_numbers(self, cells: pa.StringArray, lines: Lines, encoding: str) -> pa.StringArray:
        """Put each number's text in its cell, and reject the lines in which one is not valid."""
        lengths, count = lines.stops - lines.starts, len(lines.starts)
        order, parts = np.arange(len(cells)).reshape(count, -1), [cells]
        for column in self._numeric:
            field, edge = self._fields[column], int(self._edges[column])
            raw = bytes_at(lines.block.data, lines.starts + edge, field.size)
            texts, is_valid = decimal_texts(raw, field, is_ebcdic(encoding))
            is_cut = lengths < edge + field.size
            for at in np.flatnonzero((lengths > edge) & (is_cut | ~is_valid)).tolist():
                bad = lines.raw(at, at)[edge : edge + field.size]
                why = Rejected(Reason.INVALID_NUMBER, at=edge, bad=bad, kind=KIND_NAMES[field.kind])
                lines.rejected.setdefault(at, why)
            order[:, column] = sum(map(len, parts)) + np.arange(count)
            parts.append(texts)
        return pa.concat_arrays(parts).take(order.ravel())


def _length_in_characters(characters: list[int], sizes: list[int], total_width: int) -> int:
    """Return the length that lines share in characters, unless they share one in bytes instead; otherwise 0."""
    (length, agreeing), (size, agreeing_in_bytes) = (Counter(each).most_common(1)[0] for each in (characters, sizes))
    if length < total_width or agreeing < max(agreeing_in_bytes, _LEAST_AGREEMENT * len(sizes)):
        return 0
    could_be_either = agreeing == agreeing_in_bytes and length not in (size, total_width)
    return 0 if could_be_either else length


def _field_ends(lines: Lines, in_bytes: NDArray[np.intp], encoding: str) -> NDArray[np.int32]:
    """Return the offsets that cut the lines' text into fields, with one more field for whatever is left over.

    A line with a character across an edge is rejected. The text itself is never decoded a second time.
    """
    offsets, data = string_parts(lines.text)
    lengths, sizes = lines.stops - lines.starts, np.diff(offsets)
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
