"""Knows a table's header and titles when they come again, as where exports were joined."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...arrays import from_numpy, string_parts
from ..batch import Grid
from .columns import column_key
from .layout import Layout

_FEW_ROWS = 50
_CELLS_TRIED = 3


class Repeats:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._header = _without_empty_end(layout.header)
        self._keys = list(map(column_key, self._header))
        self._cells = {*layout.header, *(cell for cells in layout.titles for cell in cells[:_CELLS_TRIED])}
        self._known = set(map(column_key, self._cells))

    def candidates(self, grid: Grid) -> list[int]:
        """Return the rows that open as the header or a title does, in whatever case, order or padding."""
        if not self._known:
            return []
        rows = np.arange(len(grid.counts))
        if len(rows) > _FEW_ROWS:
            ends, data = string_parts(grid.cells)
            for column in range(min(_CELLS_TRIED, grid.width) if len(data) else 0):
                starts, stops = ends[rows * grid.width + column], ends[rows * grid.width + column + 1]
                pairs = data.take(starts, mode="clip").astype(np.intp) << 8 | data.take(starts + 1, mode="clip")
                is_empty = starts == stops
                rows = rows[np.where(is_empty, column > 0 or "" in self._known, self._openings[pairs])]
        cells = grid.cells.take(from_numpy(rows * grid.width)).to_pylist() if len(rows) else []
        return [at for at, cell in zip(rows.tolist(), cells, strict=True) if column_key(cell) in self._known]

    @cached_property
    def _openings(self) -> NDArray[np.bool_]:
        """For each first two bytes of a cell, whether it could be one of those known."""
        possible = np.zeros((256, 256), bool)
        possible[list(b" \t\r\n")] = possible[0xC2, 0xA0] = possible[0xE3, 0x80] = True
        for cell in filter(None, self._cells):
            for first in {cell[0], cell[0].lower(), cell[0].upper()}:
                lead, *rest = first.encode()
                seconds = rest[:1] or [case(cell[1]).encode()[0] for case in (str.lower, str.upper) if cell[1:]]
                possible[lead, seconds or slice(None)] = True
        return possible.ravel()

    def names_under(self, cells: list[str]) -> list[str] | None:
        """If `cells` repeat the header, return the column names in their order."""
        names, cells = self._layout.columns, _without_empty_end(cells)
        if not cells or len(cells) != len(self._header):
            return None
        if cells == self._header:
            return names
        keys = list(map(column_key, cells))
        # Single letters and numbers could be data that happens to match.
        if sorted(keys) != sorted(self._keys) or any(
            key.isascii() and (len(key) == 1 or key[:1].isdigit()) for key in keys
        ):
            return None
        if keys == self._keys:
            return names
        places = {key: at for at, key in enumerate(self._keys)}
        if len(places) < len(keys) or len(self._layout.header) < len(names):  # some column could not be placed
            return None
        return [names[places[key]] for key in keys] + names[len(keys) :]

    def is_title(self, cells: list[str]) -> bool:
        return _without_empty_end(cells) in self._layout.titles


def _without_empty_end(cells: list[str]) -> list[str]:
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells
