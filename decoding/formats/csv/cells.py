"""What a cell looks like: a number or date, a column's name, or text that a wrong delimiter left unsplit.

A cell is a *value* (a number, date or truth value), *missing*, or else a *word*. Its *shape* is the cell with each run
of like characters reduced to one, so `AB-123` and `XY-9` are both `A-9`. `Column.evidence` says how unlike its column
a cell is: `price` above `1.50` and `2.00` is surely a name, and `AB-123` above `XY-9` is probably not.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from ...core.caching import cache_if_short

NAMES_VALUES = 3.0
"""The log odds for a word that stands above numbers or dates."""
_MONTH = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_VALUE = re.compile(
    rf"(?:[A-Z]{{3}} |{_MONTH}[-. ]+)?[^\w#]{{0,3}}\d"
    rf"(?:[\d\W]|(?<=\d)(?:[TZ年月日時时分秒元円]|[eE][-+]?\d)|{_MONTH})*+(?:[AaPp][Mm]|(?<= )[A-Z]{{2,4}})?"
    r"|(?i:true|false)"
)
_MISSING = {"", "-", "--", ".", "?", "\x00", "\\n", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "inf"}
_PERIOD = re.compile(rf"(?:19|20)\d\d(?:[-/]\d{{1,4}}){{0,2}}|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|.*{_MONTH}.*")
_NUMBER_WITH_COMMAS = re.compile(
    r"[^\w,;]{0,2}(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|(?:\d+|\d{1,3}(?:[. ]\d{3})+),\d+)[^,;]{0,4}"
)
_UNSPLIT_DELIMITER = re.compile(r"[\t|^\x01\x1f\r]|[,;](?! +[^\W\d]| \d{4}\b)")
_NO_NAME = re.compile(r"://|\w@\w|^/\w|[.!?]\s+\w+ \w+ \w+|\w\.(?:[a-z]{3}|html)$|\d{5}|=|^[-+*<{\[]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_NAMING_WORDS = re.compile(
    "id|name|date|time|type|code|number|no|amount|description|value|title|status|city|country|address|e?mail|phone"
    "|price|quantity|qty|count|category|key|label|year|url|user(?:name)?|text|comments?|notes?|state|region|column"
    "|field|datum|betrag|nr|ort|nombre|fecha|nom|nome|naam|дата|имя|номер|название"
    "|.{0,4}(?:日期|名称|编号|金额|时间|姓名|备注|日付|番号|名前|氏名|備考|이름|번호)"
)
_PLAIN_SHAPE = re.compile("[aAxw ,_]+")
_SHAPES = [(re.compile(run), mark) for run, mark in (("[a-z]+", "a"), ("[A-Z]+", "A"), (r"\d+", "9"))]
_SHAPES += [(re.compile(r"[^\W\x00-\x7f]+"), "x"), (re.compile("[aAx](?:[aAx ]*[ax])"), "w")]


@cache_if_short
def is_value(cell: str) -> bool:
    """Tell whether a trimmed cell is a number, amount, date, time or truth value."""
    return len(cell) < 50 and bool(_VALUE.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return len(cell) < 5 and cell.lower() in _MISSING


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def is_period(cell: str) -> bool:
    """Years and dates are the values that often name columns."""
    return bool(_PERIOD.fullmatch(cell))


def is_usual_name(cell: str) -> bool:
    if len(cell) >= 40:
        return False
    words = _WORD.findall(cell)
    return len(words) < 4 and any(_NAMING_WORDS.fullmatch(word.lower()) for word in words)


@cache_if_short
def untidiness(cell: str) -> float:
    """Return from 0 to 1 how much an unquoted, trimmed cell looks as if it should have been split or unquoted."""
    marks = 0 if _NUMBER_WITH_COMMAS.fullmatch(cell) else len(_UNSPLIT_DELIMITER.findall(cell))
    marks += cell.count('"') % 2
    if cell.startswith("'") or cell.endswith("'"):
        marks += 1
    return marks / (marks + 1)


def _shape(cell: str) -> str:
    for run, mark in _SHAPES:
        cell = run.sub(mark, cell)
    return cell


class Column:
    """The cells below a row that might be the header."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = [cell[:100] for cell in cells if not is_missing(cell)]
        self.has_gaps = len(self.cells) < len(cells)
        values = sum(map(is_value, self.cells))
        self.is_values = values > 0.75 * len(self.cells)
        self.is_words = bool(self.cells) and not values

    @cached_property
    def _shapes(self) -> Counter[str]:
        return Counter(map(_shape, self.cells))

    def evidence(self, cell: str) -> float:
        """Return the log odds that `cell` names this column, as against being one of its values."""
        if is_missing(cell):
            return -0.5 if self.cells and (self.has_gaps or cell) else 0
        if is_value(cell):
            if self._is_period_apart(cell):
                return 1
            return -0.3 if self.is_words else -2.5
        if cell[:100] in self.cells:
            return -2.5
        if self.is_values:
            return NAMES_VALUES
        odds = 0.0
        if _NO_NAME.search(cell):
            odds -= 1
        if len(cell) > 40:
            odds -= 1
        if is_usual_name(cell) and 4 * sum(map(is_usual_name, self.cells[:8])) <= len(self.cells[:8]):
            odds += 1.5
        if self.cells:
            odds += self._contrast(cell[:100])
        return odds

    def _is_period_apart(self, cell: str) -> bool:
        """Tell whether a cell is a year or date, above cells that are not, or that are written otherwise."""
        if not self.cells or not is_period(cell):
            return False
        return _shape(cell) not in self._shapes or not any(map(is_period, self.cells))

    def _contrast(self, cell: str) -> float:
        """Compare a word with the words below it: by form, by length, and by how it starts and ends."""
        count, shape = len(self.cells), _shape(cell)
        trust = count / (count + 1)
        share = self._shapes[shape] / count
        if share:
            odds = 0 if _PLAIN_SHAPE.fullmatch(shape) else -0.8 - share
        else:
            odds = 1.5 * max(self._shapes.values()) / count
        lengths = set(map(len, self.cells))
        if count > 2 and len(lengths) == 1:
            if len(cell) not in lengths:
                odds += 1
            elif len(cell) > 4 and cell.isascii():
                odds -= 0.7
        elif count > 4 and len(set(self.cells)) <= count / 3:
            odds += 0.7  # a few values recur, and this is none of them
        if len(cell) > 5 and share and any(cell[:5] == other[:5] or cell[-5:] == other[-5:] for other in self.cells):
            odds -= 1
        if cell.islower() and not any(other.islower() for other in self.cells) and share:
            odds += 1
        return trust * odds
