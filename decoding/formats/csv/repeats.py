"""Knows a table's header and titles when they come again, as where exports were joined, and its ruled lines.

Comparing every row in Python would be slow, so `candidates` first keeps only the rows whose first two bytes could open
a known cell. Under the header `id,name`, the row `Name,ID` passes that and `17,Anna` does not. `names_under` then finds
the same names in another order, and the rows below it are read in that order.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...columns.schema import column_key
from ...core.arrays import string_parts
from ..batch import Grid
from .cells import is_rule, is_value
from .layout import Layout

_FEW_ROWS = 50  # up to this many, looking at each row is quicker than filtering them with numpy
_RULE_OPENINGS = ("--", "==", "+-", "+=", "|-", "|=", ":-", "─", "═")


class Repeats:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._header = _without_empty_end(layout.header)
        self._keys = list(map(column_key, self._header))
        self._cells = {*layout.header, *(cell for cells in layout.titles for cell in cells[:2])}
        self._known = set(map(column_key, self._cells))
        self._opens_empty = any(cells and not any(cells[:2]) for cells in (layout.header, *layout.titles))

    def candidates(self, grid: Grid) -> list[int]:
        """Return the rows that open as the header or a title does, in whatever case, order or padding."""
        if not self._known and not self._layout.delimiter:
            return []
        ends, data = string_parts(grid.cells)
        rows = np.arange(len(grid.counts))
        if len(rows) > _FEW_ROWS and len(data):  # by the first byte, and below by the first two
            starts, stops = ends[: -1 : grid.width], ends[1 :: grid.width]
            rows = np.flatnonzero(self._first_bytes.take(data.take(starts, mode="clip")) | (starts == stops))
        places = rows * grid.width
        if grid.width > 1:
            is_empty = ends[places] == ends[places + 1]
            places[is_empty] += 1  # the second cell stands in for an empty first
        if len(rows) > _FEW_ROWS and len(data):
            starts = ends[places]
            pairs = data.take(starts, mode="clip").astype(np.intp) << 8 | data.take(starts + 1, mode="clip")
            kept = np.where(starts == ends[places + 1], self._opens_empty, self._openings[pairs])
            rows, places = rows[kept], places[kept]
        if not len(rows):
            return []
        cells = grid.cells.take(places).to_pylist()
        found = zip(rows.tolist(), cells, strict=True)
        return [at for at, cell in found if self._may_open(cell)]

    def _may_open(self, cell: str) -> bool:
        if not cell:
            return self._opens_empty
        return column_key(cell) in self._known or cell.lstrip().startswith(_RULE_OPENINGS)

    @cached_property
    def _openings(self) -> NDArray[np.bool_]:
        """For each first two bytes of a cell, whether it could be one of those known."""
        possible = np.zeros((256, 256), bool)
        possible[list(b" \t\r\n")] = possible[0xC2, 0xA0] = possible[0xE3, 0x80] = True
        for cell in filter(None, (*self._cells, *_RULE_OPENINGS)):
            for first in {cell[0], cell[0].lower(), cell[0].upper()}:
                lead, *rest = first.encode()
                seconds = rest[:1] or [case(cell[1]).encode()[0] for case in (str.lower, str.upper) if cell[1:]]
                possible[lead, seconds or slice(None)] = True
        return possible.ravel()

    @cached_property
    def _first_bytes(self) -> NDArray[np.bool_]:
        return np.asarray(self._openings.reshape(256, 256).any(axis=1))

    def names_under(self, cells: list[str]) -> list[str] | None:
        """If `cells` repeat the header, return the column names in their order."""
        names, cells = self._layout.columns, _without_empty_end(cells)
        if not cells or len(cells) != len(self._header):
            return None
        if cells == self._header:
            return names
        keys = list(map(column_key, cells))
        # Single letters and numbers could be data that happens to match.
        could_be_data = any(key.isascii() and (len(key) == 1 or key[:1].isdigit()) for key in keys)
        if could_be_data or sorted(keys) != sorted(self._keys):
            return None
        if keys == self._keys:
            return names
        places = {key: at for at, key in enumerate(self._keys)}
        if len(places) < len(keys) or len(self._layout.header) < len(names):  # some column could not be placed
            return None
        return [names[places[key]] for key in keys] + names[len(keys) :]

    def is_other_header(self, cells: list[str]) -> bool:
        """Tell whether a row has some of the header's names, and no number where the table has them."""
        shared = set(map(column_key, filter(None, cells))) & set(self._keys)
        if not shared or any(map(is_value, map(str.strip, cells))):
            return False
        return 2 * len(shared) > max(len(cells), 2) or self._layout.has_wrong_kinds(cells)

    def is_title(self, cells: list[str]) -> bool:
        return _without_empty_end(cells) in self._layout.titles

    def is_rule(self, cells: list[str]) -> bool:
        """In a table of one column, dashes may be a value."""
        return bool(self._layout.delimiter) and is_rule(cells)


def _without_empty_end(cells: list[str]) -> list[str]:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells
