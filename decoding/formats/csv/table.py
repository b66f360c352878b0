"""A table being read: its dialect, and the rows that may come again where exports were joined."""

from collections.abc import Sequence

from .columns import column_key
from .quoting import Quoting


class Table:
    def __init__(
        self, quoting: Quoting, names: list[str], header: Sequence[str] = (), titles: Sequence[list[str]] = ()
    ) -> None:
        self.quoting = quoting
        self.names = names
        """The column names, in the order of the latest header."""
        self._first_names, self._header, self._titles = names, list(header), titles
        self._keys = list(map(column_key, header))

    def openings(self) -> list[str]:
        """Return the first cells with which a repeated header or title is likely to open."""
        cases = (str, str.strip, str.lower, str.upper, str.title, str.capitalize)
        return list({case(cell) for cell in self._header for case in cases} | {cells[0] for cells in self._titles})

    def names_under(self, cells: list[str]) -> list[str] | None:
        """If `cells` repeat the header, return the column names in their order."""
        if cells == self._header:
            return self._first_names
        keys = list(map(column_key, cells))
        # Single letters and numbers could be data that happens to match.
        if sorted(keys) != sorted(self._keys) or not all(len(key) > 1 and not key[0].isdigit() for key in keys):
            return None
        if keys == self._keys:
            return self._first_names
        if len(set(keys)) < len(self._first_names):  # some column could not be placed
            return None
        return [self._first_names[self._keys.index(key)] for key in keys]

    def is_title(self, cells: list[str]) -> bool:
        return cells in self._titles
