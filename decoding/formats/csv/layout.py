"""Works out a table's delimiter and header from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ...options import Options
from .quoting import NO_DELIMITER, quoting_for

LINES_EXAMINED = 200
_DELIMITERS = "\t;|,"  # on a tie the first wins: values hold commas more often than the others
_SEP_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t]*', re.IGNORECASE)
_VALUE = re.compile(r"\W{0,2}\d[\d\W_TZ]*(?:[AP]M)?")  # a number, amount, date or time
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    """The header's cells; empty ones where there is no header."""
    header_line: int
    """The lines before this one are titles."""
    data_line: int


class _Row(NamedTuple):
    first: int
    last: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell.strip()), default=0)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_layout(lines: list[str], options: Options) -> Layout:
    start, delimiter = options.skip_rows or 0, options.delimiter
    for at, line in enumerate(lines[: start + 1]):
        if declared := _SEP_LINE.fullmatch(line):
            start, delimiter = max(start, at + 1), delimiter or declared[1]
    has_titles = options.skip_rows is None and not options.no_header
    delimiter = delimiter or _choose_delimiter(lines, start, has_titles)
    rows = _rows(lines, start, delimiter)
    if not rows:
        return Layout(delimiter, [], len(lines), len(lines))
    at = _header_row(rows) if has_titles else 0
    header = rows[at]
    if options.no_header or (options.columns and _is_like_those_below(header, rows[at + 1 :])):
        width = len(options.columns) or max(len(row.cells) for row in rows[at:])
        return Layout(delimiter, [""] * width, header.first, header.first)
    return Layout(delimiter, header.cells, header.first, header.last + 1)


def _rows(lines: list[str], start: int, delimiter: str) -> list[_Row]:
    """Return the rows that are not empty; one whose quotes make no sense has a single cell."""
    quoting, rows = quoting_for(delimiter), []
    first = start
    while first < len(lines):
        last = first
        if quoting.is_open(lines[first]):
            later = (at for at in range(first + 1, len(lines)) if '"' in lines[at])
            last = quoting.row_end(later, lines.__getitem__, LINES_EXAMINED).last or first
        text = "\n".join(lines[first : last + 1])
        row = _Row(first, last, quoting.split(text) or [text])
        if any(map(str.strip, row.cells)):
            rows.append(row)
        first = last + 1
    return rows


def _choose_delimiter(lines: list[str], start: int, has_titles: bool) -> str:
    best, best_score = NO_DELIMITER, 0.0
    for delimiter in _DELIMITERS:
        if not any(delimiter in line for line in lines[start:]):
            continue
        rows = _rows(lines, start, delimiter)
        at = _header_row(rows) if rows and has_titles else 0
        titles = [row.cells for row in rows[:at]]
        rows[at + 1 :] = [row for row in rows[at + 1 :] if row.cells not in titles]  # joined exports repeat them
        if not rows or len(rows[at].cells) < 2 or _is_one_column(rows, at, delimiter):
            continue
        widths = [len(row.cells) for row in rows[at:]]
        fitting, unsplit = widths.count(widths[0]), widths.count(1)
        score = fitting + (len(widths) - fitting - unsplit) / 2 - 2 * (1 in widths[:-1])
        score -= sum(cell.count('"') % 2 for cell in rows[at].cells)  # it cut a quoted name in two
        score -= 0.25 * (at > 0)  # on a tie, skip nothing
        score = max(score, 0.5) if at == 0 or unsplit * 2 < len(widths) else 0
        if score > best_score:
            best, best_score = delimiter, score
    return best


def _is_one_column(rows: list[_Row], at: int, delimiter: str) -> bool:
    """Tell a one-column list whose values hold the delimiter from a table under a title."""
    if at == 0 or any(len(row.cells) > 1 for row in rows[:at]):
        return False
    header, below = rows[at], rows[at + 1 :]
    if _names_typed_columns(header, below) or _follows_gap(rows, at):
        return False
    is_prose = delimiter == "," and all(cell.startswith(" ") for cell in header.cells[1:])
    is_numbers = all(map(_is_value, header.cells))
    fitting = sum(len(row.cells) == len(header.cells) for row in below)
    return is_prose or is_numbers or fitting <= (0.7 if delimiter == "," else 0.5) * len(below)


def _header_row(rows: list[_Row]) -> int:
    """Return the first row that is as wide as the table, unless that would make titles of data."""
    if _is_prose_title(rows):
        return 1 + _header_row(rows[1:])
    counts = Counter(row.width for row in rows)
    usual = max(counts, key=lambda width: (counts[width] * width, width))
    widest = next(at for at, row in enumerate(rows) if row.width >= usual)
    header, above = rows[widest], rows[:widest]
    looks_like_names = not any(_is_value(cell) and not _YEAR.fullmatch(cell.strip()) for cell in header.cells)
    first_split = next((at for at, row in enumerate(above) if row.filled > 1 or not row.cells[0]), None)
    if first_split is None:
        # A lone name over values is a header whose other names are empty.
        is_padded = bool(above) and len(above[-1].cells) >= usual and not _follows_gap(rows, widest)
        return widest - 1 if is_padded and _is_like_those_below(header, rows[widest + 1 :]) else widest
    is_set_apart = _follows_gap(rows, widest) or _names_typed_columns(header, rows[widest + 1 :])
    is_prose = all(cell.startswith(" ") or not cell for row in above for cell in row.cells[1:])
    is_prose &= not header.cells[-1].startswith(" ")
    return widest if looks_like_names and (is_set_apart or is_prose) else first_split


def _is_prose_title(rows: list[_Row]) -> bool:
    """Spot a title such as `Sales, March`, which may split into as many cells as the table has."""
    if len(rows) < 3 or len(rows[0].cells) < 2 or not all(cell.startswith(" ") for cell in rows[0].cells[1:]):
        return False
    table = rows[1:]
    at = _header_row(table) if len(table[0].cells) == 1 else 0
    is_spaced = any(cell.startswith(" ") for cell in table[at].cells)
    return not is_spaced and _names_typed_columns(table[at], table[at + 1 :])


def _follows_gap(rows: list[_Row], at: int) -> bool:
    return at > 0 and rows[at].first > rows[at - 1].last + 1


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _value_columns(rows: list[_Row]) -> list[int]:
    counts = Counter(at for row in rows[:20] for at, cell in enumerate(row.cells) if _is_value(cell))
    return [at for at, count in counts.items() if count > len(rows[:20]) / 2]


def _names_typed_columns(header: _Row, below: list[_Row]) -> bool:
    """Tell whether the row has words above every column of numbers or dates."""
    names = [header.cells[at] for at in _value_columns(below) if at < len(header.cells)]
    return any(name.strip() for name in names) and not any(map(_is_value, names))


def _is_like_those_below(row: _Row, below: list[_Row]) -> bool:
    cells = [row.cells[at] for at in _value_columns(below or [row]) if at < len(row.cells)]
    return bool(cells) and all(_is_value(cell) and not _YEAR.fullmatch(cell.strip()) for cell in cells)
