"""Scores each complete way to read a table's first lines.

A *candidate* is one delimiter, quote and escape, with the rows that they give. It scores well if those rows have equal
numbers of cells and no cell looks unsplit. `a;1,5` over `b;2,25` is regular at `;` and at `,`, but the comma leaves a
semicolon in a cell, while `1,5` is a tidy number. So `;` wins. `header.py` says where each candidate's table starts. A
runner-up that comes close and gives other cells becomes a doubt.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from ...columns.schema import column_key
from ...core.options import NO_QUOTE, ONE_COLUMN, SPACES, Options
from .cells import NAMES_VALUES, is_value, untidiness
from .dialect import NO_DELIMITER, Dialect
from .head import Head
from .header import Row, Start, weigh_starts

# How much each delimiter is believed beforehand. Values hold commas more often than the other usual ones.
_DELIMITERS = dict.fromkeys("\t;|\x01\x1f", 1.0) | {",": 0.99, "^": 0.97} | dict.fromkeys("~¦§#: ", 0.8)
_BELIEF_IN_ONE_COLUMN = 0.9
_PLAINLY_SPLIT = 0.95
_CLOSE = 0.97
_CELLS_JUDGED = 600
_GAP = re.compile(r"(?<=\S)  ++(?=\S)")
_SEP_LINE = re.compile(r'"?sep=([ -~\t])"?[,;\t]*', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"""(?:^|[^\w\s'"]|\t) *+'[^'\n]*+' *+(?=[^\w\s'"]|\t|$)""", re.MULTILINE)
_LONG_DELIMITERS = [*(form.replace("*", mark) for form in ("*|*", "|*|") for mark in "~^@#$!*"), "||"]
_JSON_OR_XML = re.compile(
    r'\s*(?:\{\s*"[^"]*"\s*:|\[\s*(?:[\[{]|".*\]\s*$|[-\d].*\]\s*$)|<\?xml|<!doctype|<html)', re.I
)


@dataclass
class Candidate:
    head: Head
    dialect: Dialect
    belief: float
    rows: list[Row]
    options: Options

    @cached_property
    def starts(self) -> list[Start]:
        options = self.options
        if self.is_markup:
            return weigh_starts(self.rows, False, not options.no_header)
        is_told = options.skip_rows is not None
        has_header = False if options.no_header else True if is_told and not options.columns else None
        may_skip = not is_told and not options.no_header
        starts = weigh_starts(self.rows, may_skip, has_header)
        named = [start for start in starts if start.header_rows and self._has_known_names(self.rows[start.titles])]
        return [replace(named[0], evidence=NAMES_VALUES, score=max(named[0].score, NAMES_VALUES))] if named else starts

    def _has_known_names(self, row: Row) -> bool:
        """The options may name columns, and a row that has those names is the header."""
        options, cells = self.options, set(map(column_key, row.cells))
        lists = (options.columns, options.expect_columns, [old for old, _ in options.rename])
        return any(2 * len(cells.intersection(map(column_key, names))) > len(names) for names in lists)

    @property
    def is_markup(self) -> bool:
        opening = "".join(self.head.lines[self.rows[0].first :][:3])
        return not self.options.delimiter and bool(_JSON_OR_XML.match(opening))

    @property
    def best_possible(self) -> float:
        """Cheap to know, so that a hopeless candidate is not weighed."""
        if self.dialect.delimiter == NO_DELIMITER:
            return self.belief
        later = self.rows[next((at for at, row in enumerate(self.rows) if len(row.cells) > 1), 0) :]
        if len(later[0].cells) == 1:
            return 0
        return max(self.belief, _PLAINLY_SPLIT) * math.sqrt(0.4 + 0.6 * _tidiness(later[-5:], self))

    @cached_property
    def score(self) -> float:
        """From 0 to 1: how regular the rows are, times how tidy their cells, less a charge for what is skipped."""
        start = self.starts[0]
        titles, table = self.rows[: start.titles], self.rows[start.titles :]
        width = len(table[0].cells) + start.has_row_names if start.header_rows else start.body.width
        skipped = [row.cells for row in titles]
        table = [row for row in table if row.cells not in skipped] or table  # joined exports repeat their titles
        if self.dialect.delimiter == NO_DELIMITER:
            telling = [row for row in table if re.search(r"[\t-\r,;|^\x01\x1f]", row.cells[0]) or row.soundness < 1]
            soundness = sum(row.soundness for row in table) / len(table)
            tidiness = min(_tidiness(telling, self), _tidiness(table[:1], self))
            return self.belief * soundness * (0.2 + 0.8 * tidiness) * (0.9 if titles else 1)
        if width == 1:
            return 0
        regularity = sum(row.soundness * _fit(row, width) for row in table) / len(table)
        tidiness = _tidiness(table, self)
        score = self.belief * regularity * (0.6 + 0.4 * tidiness) * (1 - 0.02 / width)
        if self.dialect.quote == "'" and not self.options.quote and start.header_rows and "'" not in table[0].line:
            # Banks put single quotes round long numbers, as part of the value, to keep Excel off them.
            score *= 1 if any(self.dialect.mark in cell for row in table for cell in row.cells) else 0.9
        if titles:
            score *= 0.96 if start.score > 2 else 0.8
            score *= 1 - 0.3 * (1 - _tidiness(titles, self)) * len(titles) / len(self.rows)
            score *= 0.6 if len(table) == 1 else 1
        if self.belief < _BELIEF_IN_ONE_COLUMN and min(regularity, tidiness) > 0.9 and self._is_plainly_split(width):
            score /= self.belief / _PLAINLY_SPLIT
        return score

    def _is_plainly_split(self, width: int) -> bool:
        """Spaces, colons and the like stand in ordinary text, so they must part numbers, or very many cells."""
        start, mark = self.starts[0], self.dialect.mark
        usual = start.body.usual
        has_gaps = len(usual) > 1 and all(len(_GAP.findall(row.line)) == width - 1 for row in usual)
        if has_gaps and self.dialect.delimiter == SPACES:
            return True
        columns = ({row.cell(at) for row in usual} for at in range(width - 1))
        if usual and mark == " " and any(cells <= {"", *_DELIMITERS} for cells in columns):
            return False  # these spaces are padding
        if not start.body.rows or all(is_value(row.line.strip()) for row in usual):
            has_columns = width > 2 or all(re.fullmatch(r"-?\d+\.\d+", row.cells[0]) for row in usual)
            return start.evidence > 3 or (has_columns and mark == " " and len(start.body.rows) > 2)
        if mark in " :":
            is_quoted = all(self.dialect.has_quote(row.line) for row in usual)
            return is_quoted or (start.evidence > 3 and not start.titles) or len(start.body.typed) > max(1, width / 2)
        return width > 2 or bool(start.body.typed)

    @property
    def table(self) -> list[list[str]]:
        return [row.cells for row in self.rows[self.starts[0].titles :]]


def guess(heads: list[Head], options: Options) -> tuple[Candidate, Candidate | None] | None:
    """Return the best reading of the first lines, and a rival if one comes close; None if they hold no row."""
    candidates = [each for head in heads for each in _candidates(head, options) if each.rows]
    weighed: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -each.best_possible):
        if not weighed or candidate.best_possible > _CLOSE * max(each.score for each in weighed):
            weighed.append(candidate)
    if not weighed:
        return None
    best, *others = sorted(weighed, key=lambda each: -each.score)
    # Only a difference that a flag can settle is worth a doubt.
    flagged = (best.dialect.delimiter, best.dialect.quote)
    rivals = (each for each in others if (each.dialect.delimiter, each.dialect.quote) != flagged)
    return best, next((each for each in rivals if each.score > _CLOSE * best.score and each.table != best.table), None)


def _candidates(head: Head, options: Options) -> Iterator[Candidate]:
    first, delimiter = 0, options.delimiter
    if declared := _SEP_LINE.fullmatch(head.lines[0] if head.lines else ""):
        first, delimiter = 1, delimiter or declared[1]
    text = "\n".join(head.lines[first:])
    delimiters = {delimiter: 1.0} if delimiter else _delimiters_in(text)
    for (mark, belief), quote, backslash in product(delimiters.items(), _quotes_in(text, options), (False, True)):
        if backslash and not (quote and f"\\{quote}" in text) and (f"\\{mark}" not in text or mark == NO_DELIMITER):
            continue
        dialect = Dialect(NO_DELIMITER if mark == ONE_COLUMN else mark, quote, backslash)
        # On a tie the plainer dialect wins.
        belief *= (1 - 1e-4 * backslash) * (0.995 if quote == "'" else 1) * (1 - 1e-5 * (not head.has_bare_cr))
        yield Candidate(head, dialect, belief, rows_of(head, dialect, first), options)


def _delimiters_in(text: str) -> dict[str, float]:
    lines = text.count("\n") + 1
    found = {mark: belief for mark, belief in _DELIMITERS.items() if mark in text}
    common = (mark for mark in "\t;|," if text.count(mark) >= lines and f"{mark} " not in text)
    if any(2 * sum(mark in line for line in text.split("\n")) >= lines for mark in common):
        found = {mark: belief for mark, belief in found.items() if mark not in " :"}
    found = {
        mark: belief for mark, belief in found.items() if belief > _BELIEF_IN_ONE_COLUMN or 2 * text.count(mark) > lines
    }
    if " " in found and ("  " in text or "\n " in text):
        found[SPACES] = found[" "]
    for run in _LONG_DELIMITERS if "|" in found else ():
        # Two pipes are mostly an empty cell, so they are a delimiter only where no pipe stands alone.
        share = text.count(run) * run.count("|") / text.count("|")
        if share >= (1 if run == "||" else 0.5) and 2 * text.count(run) >= lines:
            return {mark: belief for mark, belief in found.items() if mark not in run} | {run: 1.0}
    return found | {NO_DELIMITER: _BELIEF_IN_ONE_COLUMN}


def _quotes_in(text: str, options: Options) -> list[str]:
    if options.quote:
        return ["" if options.quote == NO_QUOTE else options.quote]
    enclosed = _SINGLE_QUOTED.findall(text) if "'" in text else []
    return ['"', "'"] if 2 * len(enclosed) > text.count("\n") or re.match("'.*'$", text, re.MULTILINE) else ['"']


def rows_of(head: Head, dialect: Dialect, first: int) -> list[Row]:
    lines = head.lines
    rows: list[Row] = []
    while first < len(lines):
        last, text = first, lines[first].rstrip("\r")
        if (cells := dialect.split(text)) is None and dialect.is_open(text):
            later = (at for at in range(first + 1, len(lines)) if dialect.quote in lines[at])
            end = dialect.row_end(later, lines.__getitem__, len(lines))
            if end.ran_out and head.is_partial and rows:
                break
            last = end.last or first
            cells = dialect.split(text := head.text_of(first, last).rstrip("\r"))
        soundness = 1.0
        if cells is None:
            cells = dialect.split_loosely(text)
            cells, soundness = (cells, 0.7) if cells else (dialect.split_blindly(text), 0.3)
        if (row := Row(first, last, text, cells, soundness)).filled:
            rows.append(row)
        first = last + 1
    return rows


def _fit(row: Row, width: int) -> float:
    if row.used <= width <= len(row.cells):
        return 1
    return 0.3 if len(row.cells) == 1 else 0.7 if len(row.cells) < width else 0.5


def _tidiness(rows: list[Row], candidate: Candidate) -> float:
    """Return the mean over the rows' cells. What stood in quotes is tidy, whatever it holds."""
    total, count, quote = 0.0, 0, candidate.dialect.quote
    for row in rows:
        line = row.line
        cells = [cell for cell in row.written[:50] if cell]
        marks = [untidiness(cell.strip()) for cell in cells]
        if quote and quote in line and row.soundness == 1:
            marks = [
                mark for mark, cell in zip(marks, cells, strict=True) if mark and not _is_quoted(cell, line, quote)
            ]
        total, count = total + sum(marks) / len(cells), count + 1
        if count * len(row.cells) > _CELLS_JUDGED and count > 5:
            break
    return 1 - total / count if count else 1


def _is_quoted(cell: str, line: str, quote: str) -> bool:
    start = re.split(f"[{re.escape(quote)}\\\\]", cell, maxsplit=1)[0]
    return quote + start in line
