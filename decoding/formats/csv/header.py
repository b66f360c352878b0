"""Weighs where a table starts, and whether its first row is a header.

Each plausible row is tried as the table's first, with and without being its header; each such reading is a `Start`.
First the row's cells are compared with the columns below (`body.py`), which gives the *evidence* that they are names.
Then each start gets a few named features: that evidence, what it skips, and how well its header fits. Their weights are
fitted (`weights.py`), so scores are log odds. Of `Sales 2024`, `city,total` and `Bonn,12`, the first is cheap to skip
and the second has a word above a number, so the header is the second row.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from .body import ROWS_COMPARED, Body
from .cells import is_value, is_word
from .names import MOST_HEADER_ROWS, are_units, continues_downward, continues_upward
from .rows import Row
from .weights import CUE_WEIGHTS, START_WEIGHTS, Features, diminished, weighed

SURE = 5.0
"""The most evidence that a row can have, in log odds; a very wide one would otherwise outweigh all else."""
LIKELY = 1.0
"""The evidence from which a row is taken for names when it comes again, in log odds."""
_SPARE_OPENERS = 8  # rows that are tried although they are no fuller than those above; each costs a `Body`
_FEWEST_IN_A_BLOCK = 5  # comments; fewer could be rows that happen to start with `#`
_MOST_FURTHER_ROWS = 2  # under a header that is whole by itself


@dataclass(frozen=True)
class Start:
    """The first `titles` rows are skipped, and the next `header_rows` are the header."""

    titles: int
    header_rows: int
    body: Body
    features: Features
    evidence: float
    """That the row which was weighed as the header is one, in log odds."""
    has_row_names: bool = False
    """Whether the header leaves out the first column, as R's does."""

    @property
    def data_row(self) -> int:
        return self.titles + self.header_rows

    @property
    def score(self) -> float:
        return weighed(self.features, START_WEIGHTS)

    @property
    def outcome(self) -> tuple[int, bool]:
        """Starts that agree in this give the same records."""
        return self.data_row, self.header_rows > 0


def probability(start: Start, starts: list[Start]) -> float:
    """Return how likely it is that the records are as `start` has them."""
    best = max(each.score for each in starts)
    odds = [(math.exp(each.score - best), each.outcome) for each in starts]
    return sum(each for each, outcome in odds if outcome == start.outcome) / sum(each for each, _ in odds)


def weigh_starts(rows: list[Row], may_skip: bool, has_header: bool | None) -> list[Start]:
    """Return the ways in which these rows could make a table, best first."""
    openers = _openers(rows) if may_skip else [0]
    starts = [start for at in openers for start in _starts_at(rows, at, may_skip)]
    starts = [start for start in starts if has_header in (None, start.header_rows > 0)]
    if may_skip:
        starts = [_with_whole_header(start, rows) for start in starts]
    return sorted(starts, key=lambda start: -start.score)


def _with_whole_header(start: Start, rows: list[Row]) -> Start:
    """Add the rows above and below a header that complete its names."""
    if not start.header_rows or start.has_row_names:
        return start
    first, stop = start.titles, start.data_row
    while first and stop - first < MOST_HEADER_ROWS and continues_upward(rows[first - 1], rows[first:stop]):
        first -= 1
    last_stop = min(first + MOST_HEADER_ROWS, len(rows) - 1)
    while stop < last_stop and continues_downward(rows[first:stop], rows[stop], start.body):
        stop += 1
    return replace(start, titles=first, header_rows=stop - first)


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


def _starts_at(rows: list[Row], at: int, may_skip: bool) -> Iterator[Start]:
    top, body = rows[at], Body(rows[at], rows[at + 1 :])
    has_row_names = _has_row_names(top, body)
    evidence = max(-SURE, min(SURE, weighed(body.cues([""] * has_row_names + top.cells), CUE_WEIGHTS)))
    skipping = _features_of_skipping(rows, at, body, evidence)
    as_data = _features_of_body(body, 0) | _features_as_data(rows, at, body, evidence)
    yield Start(at, 0, body, skipping | as_data, evidence)
    as_header = skipping | _features_as_header(rows, at, body, evidence, has_row_names)
    names = {"unnamed_columns": _unnamed_share([top], body, has_row_names)}
    yield Start(at, 1, body, as_header | names | _features_of_body(body, 0), evidence, has_row_names)
    further = _further_header_rows(rows[at : at + 1 + _MOST_FURTHER_ROWS], body)
    if may_skip and further:
        header = rows[at : at + 1 + further]
        names = {"unnamed_columns": _unnamed_share(header, body, has_row_names), "further_header_rows": 1}
        features = as_header | names | _features_of_body(body, further)
        yield Start(at, len(header), body, features, evidence, has_row_names)


def _features_of_skipping(rows: list[Row], at: int, body: Body, evidence: float) -> dict[str, float]:
    titles, top = rows[:at], rows[at]
    is_under_names = any(
        row.last + 1 == top.first and len(row.cells) > 1 and not (row.has_values or row.is_comment) for row in titles
    )
    is_earlier_export = any(row.shares_names(top) and below.has_values for row, below in pairwise(titles))
    pairs = [row for row in titles if row.filled == 2 == body.width and not row.is_prose]
    # One such pair alone is as likely to be the header, above its units.
    is_lone_pair = len(pairs) == 1 and pairs[0].last + 1 == top.first
    is_lone_pair = is_lone_pair and not (pairs[0].has_values or pairs[0].is_remark)
    # However many comments there are, they are one sign of a preamble.
    kinds = Counter(body.kind_of_title(row) for row in titles if not row.is_comment or not row.has_values)
    kinds["skips_remark"] = min(1, kinds["skips_remark"] + any(row.is_comment for row in titles))
    return diminished(kinds) | {
        "skips_table": is_earlier_export or _rows_under_a_header(titles) > 1,
        "skips_likelier_header": is_under_names * min(1, 1 - evidence / SURE),
        "skips_lone_pair": is_lone_pair,
        "starts_among_comments": at + 1 < _comment_block(rows),  # only the last comment may be a header
    }


def _features_of_body(body: Body, further_header_rows: int) -> dict[str, float]:
    """A row of names among the data says that the table has not started yet."""
    data = body.rows[further_header_rows:ROWS_COMPARED]
    return {
        "names_among_data": any(map(body.has_words_for_values, data)),
        "names_first_in_data": any(body.is_named_by(row) or (body.typed and are_units(row)) for row in data[:1]),
        "irregular_rows": 1 - body.regularity,
    }


def _features_as_data(rows: list[Row], at: int, body: Body, evidence: float) -> dict[str, float]:
    top, titles = rows[at], [row for row in rows[:at] if not row.is_comment]
    misfits = len(top.cells) != body.width and not body.has_type_of(top)
    return {
        "first_row_like_data": max(-evidence, 0),
        "first_row_misfits": (misfits and evidence > -LIKELY) * body.regularity,
        "first_row_is_ragged_data": (misfits and evidence <= -LIKELY) * body.regularity,
        "first_row_is_comment": top.is_comment and not all(row.is_comment for row in body.rows),
        "first_row_is_one_cell": top.filled == 1 < body.width,
        "titles_without_header": bool(titles),
        # With no header to mark the start, whatever fits is data.
        "fitting_titles_without_header": any(row.filled > 1 and len(row.cells) == body.width for row in titles),
    }


def _features_as_header(rows: list[Row], at: int, body: Body, evidence: float, has_row_names: bool) -> dict[str, float]:
    top, below = rows[at], body.rows
    has_titles = not all(row.is_comment for row in rows[:at])
    is_set_apart = at > 0 and top.first > rows[at - 1].last + 1
    has_spare_names = _has_spare_names(top, body)
    is_unfit = len(top.cells) == 1 or any(row.is_comment for row in below[:1]) or has_spare_names
    wider = sum(row.used > len(top.cells) + has_row_names for row in below)
    is_one_short = wider == len(below) > 1 and top.filled + 1 == body.width > 2 and not top.has_values
    return {
        "header": 1,
        "header_like_names": max(evidence, 0),
        "header_like_data": max(-evidence, 0),
        "header_set_apart": is_set_apart and evidence > 0,
        "weak_header_under_titles": has_titles and (not below or evidence < LIKELY),
        "header_is_comment": top.is_comment and is_unfit,
        "header_is_prose": bool(below) and top.is_prose > body.usual[0].is_prose,
        "header_is_one_cell": top.filled == 1 < body.width,
        "header_is_a_record": body.has_type_of(top),
        "one_name_short": is_one_short,
        "rows_wider_than_header": (not is_one_short) * wider / max(1, len(below)),
        "spare_names": has_spare_names,
    }


def _unnamed_share(header: list[Row], body: Body, has_row_names: bool) -> float:
    """Return the share of the columns in use that no row of a header names. The first often has no name."""
    width = len(header[0].cells) + has_row_names
    used = [at - has_row_names for at, column in enumerate(body.columns) if column.cells and 0 < at < width]
    return sum(not any(row.cell(at) for row in header) for at in used) / max(1, len(used))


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


def _further_header_rows(rows: list[Row], body: Body) -> int:
    """Count the rows under a header that give units, or more names."""

    def goes_on(above: Row, row: Row) -> bool:
        is_next = row.first == above.last + 1 and row.used <= body.width and len(body.usual) > 2 and bool(body.typed)
        is_names = body.is_named_by(row) or (len(body.typed) > 2 and body.has_words_for_values(row))
        return is_next and (are_units(row) or is_names) and not row.repeats(rows[0])

    return len(list(takewhile(lambda pair: goes_on(*pair), pairwise(rows))))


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
