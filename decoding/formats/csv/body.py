"""The rows below one that might be a table's header, and how other rows compare with them."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from .cells import Column, is_missing, is_value, is_word
from .rows import COLUMNS_COMPARED, Row
from .weights import diminished

ROWS_COMPARED = 30  # further rows seldom say anything new, and cost time
_MOST_FURTHER_NAMES = 3  # rows of a header that may stand between the row that is weighed and the data
_SHORTEST_SERIES = 3  # numbers in order; two always are
_SHORTEST_UNEVEN_SERIES = 6  # a shorter row of data often rises or falls by chance
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]+)?")


class Body:
    def __init__(self, top: Row, rows: list[Row]) -> None:
        self.rows = rows if top.has_values else [row for row in rows if not row.repeats(top)]
        widths = Counter(len(row.cells) for row in self.rows or [top])
        self.width = max(widths, key=lambda width: (widths[width] * min(width, 2), width == len(top.cells), width))
        self.regularity = widths[self.width] / widths.total()
        self.usual = usual = [row for row in self.rows if len(row.cells) == self.width][:ROWS_COMPARED]
        # More rows of a header must not make its columns look mixed.
        first = next((at for at, row in enumerate(usual[:_MOST_FURTHER_NAMES]) if row.has_values), 0)
        if len(usual) > 2 * first:
            usual = usual[first:]
        self.columns = [Column([row.cells[at] for row in usual]) for at in range(min(self.width, COLUMNS_COMPARED))]
        self.typed = [at for at, column in enumerate(self.columns) if column.is_values]

    def has_words_for_values(self, row: Row) -> bool:
        """Tell whether a row has words, and no number, in the columns that hold numbers or dates."""
        cells = [row.cell(at) for at in self.typed]
        return row.filled > 1 and not any(map(is_value, cells)) and 2 * sum(map(is_word, cells)) >= max(1, len(cells))

    def is_named_by(self, row: Row) -> bool:
        return not row.has_values and sum(is_word(row.cell(at)) for at in self.typed) > 1

    def has_type_of(self, row: Row) -> bool:
        """Tell whether a row of an unusual width is one of a type of record that comes again, with other values."""
        if len(row.cells) == self.width or row.filled < 2 or not row.has_values or row.is_remark:
            return False
        form = row.cells[0], len(row.cells)
        return any((other.cells[0], len(other.cells)) == form and other.cells != row.cells for other in self.rows)

    def kind_of_title(self, row: Row) -> str:
        """Return the feature that counts against skipping a row above this body as a title."""
        is_spaced = bool(self.usual) and self.usual[0].is_prose
        is_remark = row.is_remark or row.is_prose > is_spaced
        fits = row.used <= self.width <= len(row.cells) or self.width - 1 == len(row.cells) > 2
        cells = [row.cell(at) for at in self.typed if not is_missing(row.cell(at))]
        has_like_values = bool(cells) and all(map(is_value, cells)) and (row.filled > 1 or self.width == 1)
        is_wider = len(row.cells) > self.width > 2 and not is_remark
        if self.has_type_of(row) or (is_wider and 2 * sum(map(is_value, cells)) > len(cells)):
            return "skips_data"
        if has_like_values and fits:
            if is_remark:
                return "skips_short_line"
            return "skips_data" if 2 * row.filled > self.width else "skips_sparse_data"
        if row.filled == 1 < self.width or is_remark:
            return "skips_remark" if self.width > 1 or row.is_comment else "skips_full_line"
        is_pair = row.filled == 2 and any(map(is_word, cells))  # a label and its value
        if not fits or 3 * row.filled <= 2 * self.width or is_pair:
            return "skips_short_line"
        return "skips_full_line"

    def cues(self, cells: list[str]) -> dict[str, float]:
        """Return what shows whether `cells` are these columns' names."""
        series, counts = self._series_in(cells), defaultdict[str, float](float)
        for at, (column, cell) in enumerate(zip(self.columns, cells, strict=False)):
            cues = {"number_in_a_series": 1.0} if at in series else column.cues(cell)
            for name, strength in cues.items():
                counts[name] += strength
        names = [cell for cell in cells if cell]
        counts["repeated_names"] = 1 - len(set(names)) / len(names)
        return {"any_row": 1, **diminished(counts)}

    def _series_in(self, cells: list[str]) -> range:
        """Return the places of numbers that head a matrix, as in `size,1,2,3,total`: in order, as no row's are."""
        places = [at for at, cell in enumerate(cells) if _PLAIN_NUMBER.fullmatch(cell)]
        if len(self.usual) < 2 or len(places) < _SHORTEST_SERIES or is_value(cells[0]):
            return range(0)
        span = range(places[0], places[-1] + 1)
        steps = _steps(cells, span)
        if min(steps) <= 0 <= max(steps) or any(_steps(row.cells, span) == steps for row in self.usual):
            return range(0)
        corner = self.columns[0]
        has_odd_corner = (corner.is_values and is_word(cells[0])) or not (cells[0] or corner.has_gaps)
        is_long_enough = min(steps) > 0 or len(span) >= _SHORTEST_UNEVEN_SERIES
        return span if len(steps) == 1 or (has_odd_corner and is_long_enough) else range(0)


def _steps(cells: list[str], span: range) -> set[float]:
    """Return the differences between neighbours, or only 0 if some are no numbers."""
    numbers = [float(cell) for cell in cells[span.start : span.stop] if _PLAIN_NUMBER.fullmatch(cell)]
    if len(numbers) < len(span):
        return {0}
    return {round(after - before, 9) for before, after in pairwise(numbers)}
