"""Splits a block's lines into rows. `_split.c` takes the well-formed ones, and leaves the rest to this.

Both write into the same buffers, and take turns. Given `1,a`, `2,"Best" shop` and `3,c`, the C code splits the first
line and stops at the second. Python splits that loosely, or rejects it, and hands back. Without the extension Python
splits every row, with the same result.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pyarrow as pa

from ...bulk import scan
from ...core.arrays import string_parts
from ...core.errors import Rejected
from ...core.options import SPACES
from ...core.reasons import Reason
from ..batch import CONTINUES, EMPTY_ROW, Batch, Grid
from .layout import Layout

MAX_MULTILINE_ROW_BYTES = 16 << 20
_MOST_CELLS = 1 << 20  # in one grid; very short rows in a very wide table would otherwise fill the memory
_CAREFUL = 4  # added to a line's end, it keeps `_split.c` off that line


class Splitter:
    def __init__(self, batch: Batch, layout: Layout, more_to_come: bool) -> None:
        self._batch, self._lines, self._layout, self._dialect = batch, batch.lines, layout, layout.dialect
        self._more_to_come = more_to_come
        self._offsets, self._data = string_parts(batch.lines.text)
        self._quoted: np.ndarray | None = None
        self._ends = batch.ends.copy()
        self._ends[list(batch.lines.rejected)] |= _CAREFUL
        self.line = 0
        """The first line that is not yet split."""
        self.is_waiting = False
        """Whether that line opens a row which may go on in the next block."""
        self.rejected_rows: list[tuple[int, int, Rejected, list[str] | None]] = []
        """The first and last line of each row that has no place in the latest grid, why, and its cells."""

    def grids(self, stop: int, width: int) -> Iterator[Grid]:
        """Split the rows that start before line `stop`."""
        while self.line < stop and not self.is_waiting:
            self.rejected_rows = []
            yield self._grid(stop, width)

    def _grid(self, stop: int, width: int) -> Grid:
        dialect, count = self._dialect, self._lines.count()
        room = max(1, min(stop - self.line, _MOST_CELLS // width))
        size = len(self._data) - int(self._offsets[self.line]) + 2 * (count - self.line)
        if scan.native:
            size += scan.native.SLACK
        buffers = pa.allocate_buffer(4 * (room * width + 1)), pa.allocate_buffer(size)
        ends, cells = np.frombuffer(buffers[0], np.int32), memoryview(buffers[1]).cast("B")
        spans, rows = np.empty((room, 3), np.int32), 0
        ends[0] = 0
        given = (self._offsets[: count + 1], self._data, self._ends, dialect.delimiter.encode(), dialect.quote.encode())
        shape = (dialect.backslash, width, self._layout.usual_cells, stop)
        while True:
            if scan.native and dialect.delimiter != SPACES:
                made = (self._batch.roles, spans, ends, cells)
                self.line, rows = scan.native.split(*given, *shape, *made, self.line, rows)
            if self.line >= stop or rows == room:
                break
            first, last = self.line, self._last_line(self.line, width)
            if last is None:
                self.is_waiting = True
                break
            self.line = last + 1
            values = self._values(first, last, width)
            if values:
                parts, at = [value.encode() for value in values], int(ends[rows * width])
                cells[at : at + sum(map(len, parts))] = b"".join(parts)
                parts += [b""] * (width - len(parts))
                ends[rows * width + 1 : (rows + 1) * width + 1] = list(accumulate(map(len, parts), initial=at))[1:]
                spans[rows], rows = (first, last, len(values)), rows + 1
        filled = pa.StringArray.from_buffers(rows * width, buffers[0], buffers[1].slice(0, ends[rows * width]))
        return Grid(filled, width, *spans[:rows].T.copy())

    def _text(self, at: int) -> str:
        return self._data[self._offsets[at] : self._offsets[at + 1]].tobytes().decode()

    def _last_line(self, first: int, width: int) -> int | None:
        """Return None if the row may go on in the next block."""
        lines, dialect = self._lines, self._dialect
        if not dialect.is_open(self._text(first)):
            return first
        if self._quoted is None:
            quotes = np.flatnonzero(self._data == ord(dialect.quote))
            self._quoted = np.unique(self._offsets.searchsorted(quotes, "right") - 1)
        reach = int(lines.starts[first]) + MAX_MULTILINE_ROW_BYTES
        beyond = lines.stops.searchsorted(np.int32(reach), "right")
        later = self._quoted[self._quoted.searchsorted(first, "right") : self._quoted.searchsorted(beyond)]
        end = dialect.row_end(map(int, later), self._text, max(width, self._layout.usual_cells))
        if end.ran_out and self._more_to_come and beyond == len(lines.stops):
            return None
        if end.last and not self._swallows_rows(first, end.last, width):
            return end.last
        return first

    def _swallows_rows(self, first: int, last: int, width: int) -> bool:
        """Tell whether an unpaired quote was closed by chance, by one in a later row."""
        split, fitting = self._dialect.split, (width, max(width, self._layout.usual_cells))
        if len(split(self._batch.text_of(first, last).rstrip("\r")) or ()) in fitting:
            return False
        texts = (self._text(at).rstrip("\r") for at in range(first + 1, last + 1))
        return any(len(split(text) or self._dialect.split_loosely(text) or ()) in fitting for text in texts)

    def _values(self, first: int, last: int, width: int) -> list[str] | None:
        """Return a row's values, or None if it is empty or rejected."""
        text = self._text(first) if first == last else self._batch.text_of(first, last)
        text = text.rstrip("\r")
        cells = why = None
        if self._lines.rejected:
            why = self._batch.rejection_in(first, last)
        if not why:
            cells = self._split(text, width)
            why = self._fault(text, cells, width)
        if why:
            self.rejected_rows.append((first, last, why, cells))
        elif not cells or not text or (width > 1 and _is_blank(cells)):
            self._batch.roles[first : last + 1] = EMPTY_ROW
        else:
            self._batch.roles[first:last] = CONTINUES
            return cells[:width]
        return None

    def _split(self, text: str, width: int) -> list[str] | None:
        """The first lines may have shown no backslash, and some exports do not escape quotes at all."""
        dialect = self._dialect
        cells = dialect.split(text)
        if (not cells or any(cells[width:])) and f"\\{dialect.quote}" in text:
            escaped = replace(dialect, backslash=True).split(text)
            if escaped and len(escaped) == width:
                cells = escaped
        return cells or dialect.split_loosely(text)

    def _fault(self, text: str, cells: list[str] | None, width: int) -> Rejected | None:
        if cells is None and self._dialect.is_open(text):
            return Rejected(Reason.UNCLOSED_QUOTE)
        if cells is None:
            return Rejected(Reason.STRAY_QUOTE)
        if any(cell.strip(" \t\r\n") for cell in cells[width:]):
            return Rejected(Reason.SURPLUS_VALUES, values=len(cells), columns=width)
        if self._dialect.delimiter == SPACES and any(cells) and len(cells) < width:
            return Rejected(Reason.SHIFTED_VALUES, cause="a value is missing, and spaces do not show which")
        if any(cells) and self._layout.is_shifted(cells, width):
            cause = "it has more cells than the others, so a value may hold an unquoted delimiter"
            return Rejected(Reason.SHIFTED_VALUES, cause=cause)
        return None


def _is_blank(cells: list[str]) -> bool:
    """Tell whether a row is only delimiters, or only spaces and tabs."""
    if len(cells) == 1:
        return not cells[0].strip(" \t")
    return not any(cells)
