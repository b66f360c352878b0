"""Splits one block's lines into rows: ordinary ones in bulk, the others one at a time."""

from collections.abc import Generator
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...arrays import as_mask, from_mask, from_numpy, from_strings
from ...errors import Rejected
from ...results import Flag, Output
from .batch import Batch
from .table import Table

MAX_MULTILINE_ROW_BYTES = 16 << 20
REORDERED = "reordered header"


class _Row(NamedTuple):
    first: int
    last: int
    cells: list[str]


class Splitter:
    def __init__(self, batch: Batch, table: Table) -> None:
        self._batch, self._lines, self._table = batch, batch.lines, table
        self._quoting, self._width = table.quoting, len(table.names)
        self._headers: dict[int, list[str]] = {}  # by line: the column names under each repeated header

    def rows(self, start: int, more_to_come: bool) -> Generator[Output, None, int]:
        """Yield the rows from line `start` on, and return the first line that has to wait for more."""
        from . import bulk  # loaded late: Arrow's CSV and compute modules are slow to import

        lines, table = self._lines, self._table
        unusual = bulk.unusual_lines(lines.text, self._quoting)
        unusual[[*lines.rejected, *lines.boms]] = True
        spans, stop = self._spans(unusual, start, more_to_come)
        ordinary = ~unusual
        ordinary[:start] = ordinary[stop:] = False
        for first, last in spans:
            ordinary[first : last + 1] = False

        firsts, columns = bulk.split_lines(lines.text, np.flatnonzero(ordinary), self._quoting, self._width)
        if (doubtful := bulk.rows_to_examine(columns, from_strings(table.openings()))).any():
            firsts, columns = firsts[~doubtful], [column.filter(as_mask(~doubtful)) for column in columns]
        ordinary[firsts] = False
        spans += [(at, at) for at in np.flatnonzero(ordinary).tolist()]

        others = []
        for first, last in sorted(spans):
            try:
                if cells := self._cells(first, last):
                    others.append(_Row(first, last, cells))
            except Rejected as why:
                yield self._batch.reject(first, last, why)
        firsts, lasts, columns, flags = self._merge(firsts, columns, others)
        cuts = [0, *(int(firsts.searchsorted(line)) for line in self._headers), len(firsts)]
        for names, part in zip([table.names, *self._headers.values()], starmap(slice, pairwise(cuts)), strict=True):
            table.names, values = names, [column[part] for column in columns]
            yield from self._batch.records(names, firsts[part], lasts[part], values, flags[part])
        return stop

    def _spans(self, unusual: NDArray[np.bool_], start: int, more_to_come: bool) -> tuple[list[tuple[int, int]], int]:
        """Return the first and last line of each row that opens with an unusual line."""
        import pyarrow.compute as pc

        lines, quoting, width = self._lines, self._quoting, self._width
        spans: list[tuple[int, int]] = []
        quoted = None
        for first in np.flatnonzero(unusual[: lines.count()]).tolist():
            if first < start:
                continue
            last = first
            if quoting.is_open(self._line(first)):
                if quoted is None:
                    quoted = np.flatnonzero(from_mask(pc.match_substring(lines.text, '"')))
                reach = int(lines.starts[first]) + MAX_MULTILINE_ROW_BYTES
                beyond = lines.stops.searchsorted(np.int32(reach), "right")
                later = quoted[quoted.searchsorted(first, "right") : quoted.searchsorted(beyond)]
                end = quoting.row_end(map(int, later), self._line, width)
                if end.ran_out and more_to_come and beyond == len(lines.stops):
                    return spans, first
                if end.last and not self._swallows_rows(first, end.last):
                    last = end.last
            spans.append((first, last))
            start = last + 1
        return spans, lines.count()

    def _line(self, at: int) -> str:
        return str(self._lines.text[at].as_py())

    def _swallows_rows(self, first: int, last: int) -> bool:
        """Tell whether a stray quote was closed by chance, by one in a later row."""
        width, split = self._width, self._quoting.split
        if len(split(self._batch.text_of(first, last)) or ()) == width:
            return False
        return any(len(split(self._line(at)) or ()) == width for at in range(first + 1, last + 1))

    def _cells(self, first: int, last: int) -> list[str] | None:
        """Return a row's values, or None if it is skipped."""
        if why := self._batch.rejection_in(first, last):
            raise why.detached()
        text, table, width = self._batch.text_of(first, last), self._table, self._width
        cells = self._quoting.split(text)
        if cells and len(cells) > width:
            cells = self._quoting.split_spaced(text, width) or cells
        if cells is None:
            if self._quoting.is_open(text):
                raise Rejected("unclosed_quote", "A quote opens a value in this row and nothing closes it.")
            raise Rejected("stray_quote", 'A quote in this row neither ends a value nor is doubled, as in "".')
        if not text or (width > 1 and (not any(cells) or (len(cells) == 1 and text.isspace()))):
            self._batch.skip(first, last, "empty_row", "empty row")
        elif (width > 1 or first in self._lines.boms) and (names := table.names_under(cells)):
            self._headers[first] = names
            self._batch.skip(
                first, last, "header", "repeated header" if names == self._batch.account.header else REORDERED
            )
        elif table.is_title(cells):
            self._batch.skip(first, last, "title", "repeated title")
        elif any(cells[width:]):
            raise Rejected(
                "surplus_values",
                f"This row has {len(cells)} values and the table has {width} columns. A value may hold "
                "an unquoted delimiter; if every row is affected, try --delimiter or --skip-rows.",
            )
        else:
            return cells[:width]
        return None

    def _merge(
        self, firsts: NDArray[np.int64], columns: list[pa.StringArray], others: list[_Row]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], list[pa.StringArray], NDArray[np.uint8]]:
        """Put the two kinds of rows back in order. Return their first and last lines, values and flags."""
        if not others:
            return firsts, firsts, columns, self._lines.flags[firsts]
        flags, codes = self._lines.flags.copy(), self._lines.encoding_codes
        for first, last, cells in others:
            if last > first:
                self._batch.join(first, last)
                flags[first] = np.bitwise_or.reduce(flags[first : last + 1])
                codes[first] = next(filter(None, codes[first : last + 1].tolist()), 0)
            if len(cells) < len(columns):
                flags[first] |= Flag.SHORT_ROW.value
        lasts = np.append(firsts, [row.last for row in others])
        firsts = np.append(firsts, [row.first for row in others])
        order = np.argsort(firsts, kind="stable")
        merged = []
        for at, column in enumerate(columns):
            values = from_strings([row.cells[at] if at < len(row.cells) else None for row in others])
            merged.append(pa.concat_arrays([column, values]).take(from_numpy(order)))
        return firsts[order], lasts[order], merged, flags[firsts[order]]
