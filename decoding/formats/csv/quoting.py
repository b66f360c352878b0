"""Finds where a row ends, and splits the rows that the bulk parser must not be given."""

import csv
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

NO_DELIMITER = "\x1f"  # stands in where a table has one column

# The standard parser's own limit is 128 KB, and only a global setting lifts it.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class RowEnd(NamedTuple):
    last: int | None
    """The line that closes the row; None if no line does."""
    ran_out: bool = False
    """Whether a line beyond those given might still close it."""


class Quoting:
    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        mark = f"\\x{ord(delimiter):02x}"
        inside, bare = '[^"]*+(?:""[^"]*+)*+', f'(?:[^"{mark}\\r][^{mark}\\r]*+)?'
        field = f'(?:"{inside}"|{bare})'
        self._closed = re.compile(f"{field}(?:{mark}{field})*+")
        self._open = re.compile(f'(?:{field}{mark})*+"{inside}')
        self._quoted = re.compile(f'"{inside}"')
        self.closed_pattern = f"^{self._closed.pattern.replace('*+', '*')}$"
        """For Arrow, which has no possessive repeats."""

    def is_open(self, line: str) -> bool:
        """Tell whether a line ends inside a quoted value."""
        return '"' in line and bool(self._open.fullmatch(line))

    def row_end(self, lines_with_quotes: Iterable[int], line_at: Callable[[int], str], width: int) -> RowEnd:
        """Follow an open quote through the later lines that have quotes in them."""
        reopened = 0
        for at in lines_with_quotes:
            continued = '"' + line_at(at)
            if self._closed.fullmatch(continued):
                return RowEnd(at)
            reopened += not self._quoted.fullmatch(continued + '"')
            if reopened > width or not self._open.fullmatch(continued):
                return RowEnd(None)
        return RowEnd(None, ran_out=True)

    def split(self, row: str) -> list[str] | None:
        """Return a row's values, or None if its quotes make no sense."""
        if '"' not in row:
            return row.split(self.delimiter)
        if self._closed.fullmatch(row):
            return next(csv.reader([row], delimiter=self.delimiter, strict=True))
        # Some exports never quote, so that a value such as `"Best" shop` is meant as it stands.
        cells = row.split(self.delimiter)
        if any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
            return None
        return [cell[1:-1].replace('""', '"') if self._quoted.fullmatch(cell) else cell for cell in cells]

    def split_spaced(self, row: str, width: int) -> list[str] | None:
        """Read `a, "b, c"` as its writer meant it, if that gives `width` values."""
        cells = self.split(re.sub(f'{re.escape(self.delimiter)} +"', lambda _: f'{self.delimiter}"', row))
        return cells if cells and len(cells) == width else None


quoting_for = cache(Quoting)
