"""Weighs where a table starts, and whether its first row is a header. Scores are log odds, roughly.

Each plausible row is tried as the table's first, with and without being its header; each such reading is a `Start`. A
row gains *evidence* as a header where its cells are unlike the columns below (`cells.py`). A reading is *charged* for
the rows that it skips: little for a title, much for a row that looks like data. Of `Sales 2024`, `city,total` and
`Bonn,12`, the first is cheap to skip and the second has a word above a number, so the header is the second row.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from operator import mul

from .cells import NAMES_VALUES, Column, is_missing, is_usual_name, is_value, is_word

_ROWS_COMPARED, _COLUMNS_COMPARED = 30, 40
_MOST_EVIDENCE = 5.0
_SPARE_OPENERS = 8
_FEWEST_IN_A_BLOCK = 5
_FEWEST_FALLING = 20  # a shorter row of data often falls by chance
CLOSE_CALL = 1.0
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,9}(?:\.[0-9]+)?")
_UNIT = re.compile(r"[$€£¥%°]\w?|[(\[].{1,12}[)\]]")
_COMMENT = re.compile(r"(?:#|//|%|\*|--|\$\$)")


class Row:
    """A row that is not empty, from line `first` to line `last`."""

    def __init__(self, first: int, last: int, line: str, written: list[str], soundness: float = 1) -> None:
        self.first, self.last, self.line, self.written, self.soundness = first, last, line, written, soundness
        self.cells = list(map(str.strip, written))
        self.filled = len(written) - self.cells.count("")
        self.used = len(written)
        """The number of cells, less the empty ones at the end."""
        while self.used and not self.cells[self.used - 1]:
            self.used -= 1

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""

    @cached_property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells[:_COLUMNS_COMPARED]))

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.cells[0]))

    @property
    def is_label(self) -> bool:
        return self.cells[0].endswith((":", "："))

    @property
    def is_quoted(self) -> bool:
        return self.line.startswith('"')

    @property
    def is_prose(self) -> bool:
        """Whether it was cut at the commas of a sentence."""
        return self.used > 1 and all(cell.startswith(" ") for cell in self.written[1 : self.used])

    def shares_names(self, other: "Row") -> bool:
        names = set(map(str.lower, filter(None, self.cells)))
        return not self.has_values and 2 * len(names & set(map(str.lower, other.cells))) > max(len(names), 2)

    def repeats(self, other: "Row") -> bool:
        if self.filled != other.filled or self.cells[0].lower() not in map(str.lower, other.cells):
            return False
        return set(map(str.lower, self.cells)) == set(map(str.lower, other.cells))


class Body:
    """The rows below one that might be the header."""

    def __init__(self, top: Row, rows: list[Row]) -> None:
        self.rows = rows if top.has_values else [row for row in rows if not row.repeats(top)]
        widths = Counter(len(row.cells) for row in self.rows or [top])
        self.width = max(widths, key=lambda width: (widths[width] * min(width, 2), width == len(top.cells), width))
        self.regularity = widths[self.width] / widths.total()
        self.usual = usual = [row for row in self.rows if len(row.cells) == self.width][:_ROWS_COMPARED]
        # More rows of a header must not make its columns look mixed.
        first = next((at for at, row in enumerate(usual[:3]) if row.has_values), 0)
        usual = usual[first:] if len(usual) > 2 * first else usual
        self.columns = [Column([row.cells[at] for row in usual]) for at in range(min(self.width, _COLUMNS_COMPARED))]
        self.typed = [at for at, column in enumerate(self.columns) if column.is_values]

    def has_words_for_values(self, row: Row) -> bool:
        """Tell whether a row has words, and no number, in the columns that hold numbers or dates."""
        cells = [row.cell(at) for at in self.typed]
        return row.filled > 1 and not any(map(is_value, cells)) and 2 * sum(map(is_word, cells)) >= max(1, len(cells))

    def is_named_by(self, row: Row) -> bool:
        return not row.has_values and sum(is_word(row.cell(at)) for at in self.typed) > 1

    def title_cost(self, row: Row) -> float:
        """Return the charge for skipping a row that stands above this body."""
        is_spaced = bool(self.usual) and self.usual[0].is_prose
        is_remark = row.is_comment or row.is_label or row.is_prose > is_spaced
        fits = row.used <= self.width <= len(row.cells) or self.width - 1 == len(row.cells) > 2
        cells = [row.cell(at) for at in self.typed if not is_missing(row.cell(at))]
        if fits and cells and all(map(is_value, cells)) and (row.filled > 1 or self.width == 1):
            return 1 if is_remark else 8 if 2 * row.filled > self.width else 3
        if row.filled == 1 < self.width or is_remark:
            return 0.15 if self.width > 1 or row.is_comment else 3
        if not fits or 3 * row.filled <= 2 * self.width:
            return 0.8 if fits else 0.5
        return 0.6 if row.filled == 2 and any(map(is_word, cells)) else 3.5  # a label and its value


@dataclass(frozen=True)
class Start:
    """The first `titles` rows are skipped, and the next `header_rows` are the header."""

    titles: int
    header_rows: int
    body: Body
    score: float
    evidence: float
    """That the first row after the titles is a header."""
    has_row_names: bool = False
    """Whether the header leaves out the first column, as R's does."""

    @property
    def data_row(self) -> int:
        return self.titles + self.header_rows


def weigh_starts(rows: list[Row], may_skip: bool, has_header: bool | None) -> list[Start]:
    """Return the ways in which these rows could make a table, best first."""
    starts: list[Start] = []
    for at in _openers(rows) if may_skip else [0]:
        body = Body(rows[at], rows[at + 1 :])
        starts += _starts_at(rows, at, body, _charge(rows[:at], rows[at], body), may_skip)
    allowed = (start for start in starts if has_header in (None, start.header_rows > 0))
    return sorted(allowed, key=lambda start: -start.score)


def _openers(rows: list[Row]) -> Iterator[int]:
    """Yield the rows at which a table might start: those fuller than any above, and a few that break a pattern."""
    fullest, spare, comments = 0, _SPARE_OPENERS, _comment_block(rows)
    for at, row in enumerate(rows):
        above = rows[at - 1]
        if row.filled > fullest or at == comments:
            yield at
        elif spare and (row.filled > 1 or len(row.cells) == len(rows[-1].cells)):
            is_set_apart = row.first > above.last + 1 or len(row.cells) != len(above.cells) or above.is_comment
            if is_set_apart or (not row.has_values and (at < 3 or above.has_values or above.filled < row.filled)):
                spare -= 1
                yield at
        fullest = max(fullest, row.filled * (not row.is_comment or not at))


def _comment_block(rows: list[Row]) -> int:
    """Return how many comments open the rows, if they are too many to be chance and a table follows."""
    count = next((at for at, row in enumerate(rows) if not row.is_comment), 0)
    return count if min(count, len(rows) - count) >= _FEWEST_IN_A_BLOCK else 0


def _charge(titles: list[Row], top: Row, body: Body) -> float:
    """Past its first few lines a preamble costs little more, unless they look like data or like a table."""
    costs = list(map(body.title_cost, titles))
    slight = sum(cost for cost in costs if cost < 1)
    is_earlier_export = any(row.shares_names(top) and below.has_values for row, below in pairwise(titles))
    pairs = [row for row in titles if row.filled == 2 == body.width and not row.is_prose]
    if (
        len(pairs) == 1
        and pairs[0].last + 1 == top.first
        and not (pairs[0].has_values or pairs[0].is_comment or pairs[0].is_label)
    ):
        costs.append(2.5)  # one alone is as likely to be the header, above its units
    is_table = is_earlier_export or _rows_under_a_header(titles) > 1
    return sum(costs) - 0.9 * max(0, slight - 1.5) + 0.3 * bool(titles) + 8 * is_table


def _rows_under_a_header(rows: list[Row]) -> int:
    """Return the most rows with numbers that follow a row of as many names."""

    def under(at: int) -> int:
        like = takewhile(lambda row: row.has_values and row.used == rows[at].used, rows[at + 1 :])
        return sum(not row.is_label and not row.is_comment for row in like)

    tops = (at for at, row in enumerate(rows) if row.filled == row.used > 1 and not (row.has_values or row.is_label))
    # Under `Owner,Anna`, the rows `Account,7` and `Year,2024` make no table.
    return max((under(at) for at in tops if rows[at].used > 2 or _starts_with_value(rows[at + 1 : at + 2])), default=0)


def _starts_with_value(rows: list[Row]) -> bool:
    return any(is_value(row.cells[0]) for row in rows)


def _starts_at(rows: list[Row], at: int, body: Body, charge: float, may_skip: bool) -> Iterator[Start]:
    top, below = rows[at], body.rows
    wordy = [row for row in below[:_ROWS_COMPARED] if body.has_words_for_values(row)]
    # A row of names among the data says that the table has not started yet.
    charge += 3 * bool(wordy) + 2 * (1 - body.regularity)
    charge += 5 * (at + 1 < _comment_block(rows))  # only the last comment may be a header
    has_row_names = _has_row_names(top, body)
    evidence = _evidence([""] * has_row_names + top.cells, body)
    is_commented = all(row.is_comment for row in rows[:at])
    misfit = (len(top.cells) != body.width) * (body.regularity * (4 if evidence > 0 else 1.5) + 2 * (top.filled == 1))
    above = rows[at - 1] if at and not is_commented and rows[at - 1].last + 1 == top.first else None
    if above and evidence < 1 and len(above.cells) > 1 and not above.has_values:
        charge += 3  # the row above is a likelier header than this one
    if not is_commented:  # with no header to mark the start, whatever fits is data
        misfit += 2 + 8 * any(row.filled > 1 and len(row.cells) == body.width for row in rows[:at])
    yield Start(at, 0, body, -min(evidence, 0) * 0.8 - charge - misfit, evidence)

    score = max(evidence, 0) + min(evidence, 0) * 0.2 - charge - _misfit_as_header(top, body, has_row_names)
    score += 1.5 * (at > 0 and top.first > rows[at - 1].last + 1 and evidence > 0)
    score += min(1, sum(map(is_usual_name, top.cells[:_COLUMNS_COMPARED])) / len(top.cells)) * (evidence > 0)
    score -= 3 * (not is_commented and (not below or evidence < 1))
    is_unfit = len(top.cells) == 1 or any(row.is_comment for row in below[:1]) or _has_spare_names(top, body)
    score -= 5 * (top.is_comment and is_unfit)
    yield Start(at, 1, body, score, evidence, has_row_names)

    if may_skip and evidence > 0 and (more := _further_header_rows(rows[at : at + 3], body)):
        last = rows[at + more]
        is_completed = top.filled > 1 and not last.cells[0] and all(top.cell(n) or last.cell(n) for n in body.typed)
        score += (2.2 if wordy else CLOSE_CALL) + is_completed * _misfit_as_header(top, body, has_row_names)
        yield Start(at, 1 + more, body, score + 0.5 * is_completed, evidence, has_row_names)


def _further_header_rows(rows: list[Row], body: Body) -> int:
    """Count the rows under a header that give units, or the names under a merged cell."""

    def goes_on(above: Row, row: Row) -> bool:
        is_next = row.first == above.last + 1 and row.used <= body.width and len(body.usual) > 2 and bool(body.typed)
        is_units = not row.cells[0] and all(_UNIT.fullmatch(cell) and is_word(cell) for cell in row.cells if cell)
        is_names = body.is_named_by(row) or (len(body.typed) > 2 and body.has_words_for_values(row))
        return is_next and (is_units or is_names) and not row.repeats(rows[0])

    return len(list(takewhile(lambda pair: goes_on(*pair), pairwise(rows))))


def _evidence(cells: list[str], body: Body) -> float:
    if _is_axis(cells, body):
        return 2.0
    odds = [column.evidence(cell) for column, cell in zip(body.columns, cells, strict=False)]
    names = [cell for cell in cells if cell]
    if typed := odds.count(NAMES_VALUES):
        # Words above several columns of numbers outweigh years or codes above others, and mere likeness says little.
        weights = (
            1 if each == NAMES_VALUES or is_value(cell) else 1 / 3 for each, cell in zip(odds, cells, strict=False)
        )
        total = 0.7 + sum(map(mul, odds, weights)) + 2 * (typed - 1)
    else:
        total = 0.7 + sum(odds) - 2 * (1 - len(set(names)) / len(names))
    return max(-_MOST_EVIDENCE, min(_MOST_EVIDENCE, total))


def _is_axis(cells: list[str], body: Body) -> bool:
    """Spot the header of a matrix, such as `name,1,2,3`: a corner unlike its column, and numbers in order."""

    def steps(row: list[str]) -> set[float]:
        numbers = [float(cell) for cell in row[1:] if _PLAIN_NUMBER.fullmatch(cell)]
        return {b - a for a, b in pairwise(numbers)} if len(numbers) == len(row) - 1 > 2 else {0}

    if len(body.usual) < 2 or is_value(cells[0]):
        return False
    if min(steps(cells)) <= 0 and (max(steps(cells)) >= 0 or len(cells) < _FEWEST_FALLING):
        return False
    corner = body.columns[0]
    if (corner.is_values and is_word(cells[0])) or not (cells[0] or corner.has_gaps):
        return True
    return len(steps(cells)) == 1 and not any(steps(row.cells) == steps(cells) for row in body.usual)


def _misfit_as_header(top: Row, body: Body, has_row_names: bool) -> float:
    """Charge a header for the rows that are wider than it, the columns that it does not name, and names to spare."""
    rows, width = body.rows, len(top.cells) + has_row_names
    if not rows:
        return 0
    surplus = sum(row.used > width for row in rows) / len(rows)
    used = [at for at, column in enumerate(body.columns) if column.cells and 0 < at < width]
    unnamed = sum(not top.cell(at - has_row_names) for at in used) / len(used) if used else 0
    return 4 * surplus + 3.5 * unnamed + 2 * _has_spare_names(top, body) + 1.5 * (top.is_prose > body.usual[0].is_prose)


def _has_spare_names(top: Row, body: Body) -> bool:
    return bool(body.rows) and all(top.used > len(row.cells) for row in body.rows if not row.is_comment)


def _has_row_names(top: Row, body: Body) -> bool:
    """R names no column for its row names. Rows that all hold one unquoted comma must not pass for that."""
    rows = body.rows
    if not rows or top.used != len(top.cells) or any(len(row.cells) != top.used + 1 for row in rows):
        return False
    names = [row.cells[0] for row in rows]
    if not all(names) or len(set(names)) < len(names) or 2 * sum(bool(row.cells[-1]) for row in rows) <= len(rows):
        return False
    if top.is_quoted and all(row.is_quoted for row in rows):
        return True
    is_counted = len(names) > 1 and names == [str(number) for number in range(1, len(names) + 1)]
    is_matrix = body.columns[0].is_words and len(body.typed) == len(body.columns) - 1
    return top.used > 1 and "," not in top.line and all(map(is_word, top.cells)) and (is_counted or is_matrix)
