"""What the model cannot count from word lists: the cost of symbols, of letter case, and of what stands beside what.

Each character has a `Kind`, and each pair of neighbouring kinds a cost. A wrong code page puts symbols and capitals
inside words: `Müller` in cp1252 is `M³ller` in cp850, where a small letter after a closing mark costs 5 points.
All costs here are estimates, in points: negative natural logarithms of a probability.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Kind(IntEnum):
    EDGE = 0
    """A space or ASCII punctuation: the edge of a word."""
    DIGIT = 1
    OPENING = 2
    CLOSING = 3
    JOINING = 4
    SYMBOL = 5
    BOX = 6
    WIDE_MARK = 7
    LATIN = 8
    LATIN_CAPITAL = 9
    EITHER_CASE = 10
    """ß, and the combining accents."""
    LETTER = 11
    CAPITAL = 12
    EAST_ASIAN = 13
    UNMODELLED = 14
    """A letter of a script that no code page of ours has."""
    POINT = 15
    """A Hebrew or Arabic vowel point, which the n-grams skip."""
    APOSTROPHE = 16


PUNCTUATION = {
    **dict.fromkeys("„‚¿¡µ£¥№", Kind.OPENING),
    **dict.fromkeys("!”®™…²³°ºª¢،؟؛", Kind.CLOSING),
    **dict.fromkeys("“‘«»‹›–—·×§¦׳״־\xa0\xad\u200c\u200e\u200f", Kind.JOINING),
    **dict.fromkeys("’´", Kind.APOSTROPHE),
}

CONTROL_COST = 16.0
BAD_BYTE_COST = 15.0
RARE_SYMBOL_COST = 12.0
REPEATED_SYMBOL_COST = 4.0
"""A file that has used a symbol is likely to use it again."""
SYMBOL_COSTS = {
    **dict.fromkeys("，。、", 4.0),
    **dict.fromkeys("’€°£©", 4.5),
    **dict.fromkeys("…“”–µ\xa0", 5.5),
    **dict.fromkeys("‘„«»—•®™§─═│║", 6.5),
    **dict.fromkeys("：；！？（）「」『』【】《》・～〜－％／￥\u3000０１２３４５６７８９", 7.0),
    **dict.fromkeys("·×±²³½¼¥¿¡ºª´№،؟؛₪₫฿\xad", 7.5),
    **dict.fromkeys("¢¾÷‰‚‹›¹¶¦¬׳״־\u200c\u200e\u200f①②③④⑤※℃→■□●○◆★☆", 9.5),
    # Only EBCDIC's pages disagree about these.
    **dict.fromkeys("|!@#$", 5.0),
    **dict.fromkeys("[]{}\\", 6.0),
    **dict.fromkeys("^~`", 8.0),
}

# What a word from another language costs, beyond that language's rarity: one that is ASCII, a name, or any other.
FOREIGN_COSTS = (1.5, 3.5, 6.5)
_ODD_CASE_COST = 7.0  # of a change of case inside a word, as in `aB` or `ABc`
_OPENING_APOSTROPHE_COST = 4.0  # of an apostrophe before a word's first letter

# What it costs for the kind in a column to follow the kind in a row.
# fmt: off
_JOINS = np.array([
    # edge dig open clos join symb  box wide   a    A    ß    я    Я   中  other point
    [0.0, 0.0, 0.0, 1.5, 0.5, 0.5, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 7.0, 9.0],  # edge
    [0.0, 0.0, 2.0, 0.0, 0.5, 0.5, 3.0, 0.5, 3.0, 3.0, 3.0, 3.5, 3.5, 1.0, 9.0, 9.0],  # digit
    [2.0, 0.0, 4.0, 5.0, 4.0, 4.0, 6.0, 4.0, 1.0, 1.0, 1.0, 1.5, 1.5, 2.0, 8.0, 9.0],  # opening
    [0.0, 2.5, 5.0, 3.0, 2.5, 4.0, 6.0, 1.0, 5.0, 3.0, 5.0, 5.0, 4.0, 1.0, 9.0, 9.0],  # closing
    [0.5, 0.5, 3.0, 3.0, 2.0, 2.5, 5.0, 1.0, 1.0, 1.0, 1.0, 1.5, 1.5, 0.5, 8.0, 9.0],  # joining
    [0.5, 0.5, 5.0, 4.0, 2.5, 3.0, 5.0, 2.0, 4.5, 4.0, 4.5, 5.0, 5.0, 2.0, 9.0, 9.0],  # symbol
    [0.0, 3.0, 6.0, 6.0, 5.0, 5.0,-1.0, 3.0, 4.5, 3.5, 4.5, 5.0, 4.5, 3.0, 9.0, 9.0],  # box
    [0.5, 0.5, 2.0, 2.0, 1.0, 2.0, 3.0, 0.5, 2.0, 2.0, 4.0, 4.0, 4.0, 0.0, 9.0, 9.0],  # wide mark
    [0.0, 3.0, 6.0, 0.5, 1.0, 4.5, 5.0, 2.0, 0.0, 0.0, 0.0, 7.0, 7.0, 2.5, 9.0, 9.0],  # Latin
    [0.0, 3.0, 6.0, 1.5, 1.5, 4.5, 5.0, 2.0, 0.0, 0.0, 0.0, 7.0, 7.0, 2.5, 9.0, 9.0],  # Latin capital
    [0.0, 3.0, 6.0, 0.5, 1.0, 4.5, 5.0, 2.0, 0.0, 1.0, 0.0, 7.0, 7.0, 7.0, 9.0, 9.0],  # ß
    [0.0, 3.5, 7.0, 1.5, 2.0, 5.0, 5.5, 4.0, 7.0, 7.0, 7.0, 0.0, 0.0, 7.0, 9.0, 0.0],  # letter
    [0.0, 3.5, 7.0, 2.0, 2.5, 5.0, 5.5, 4.0, 7.0, 7.0, 7.0, 0.0, 0.5, 7.0, 9.0, 9.0],  # capital
    [0.0, 1.0, 2.0, 1.0, 0.5, 2.0, 3.0, 0.0, 2.5, 2.5, 7.0, 7.0, 7.0, 0.0, 9.0, 9.0],  # East Asian
    [0.0, 3.0, 6.0, 1.0, 2.0, 5.0, 6.0, 4.0, 7.0, 7.0, 7.0, 7.0, 7.0, 7.0, 0.0, 9.0],  # unmodelled
    [0.0, 3.0, 7.0, 1.5, 2.0, 5.0, 6.0, 6.0, 7.0, 7.0, 7.0, 0.0, 7.0, 7.0, 9.0, 1.0],  # point
])
# fmt: on


def join_costs() -> NDArray[np.float64]:
    """Return the cost of the last of three kinds in a row. Lower case, Title and CAPITALS are free."""
    # An apostrophe joins too, but seldom opens a word.
    like = [*range(Kind.APOSTROPHE), Kind.JOINING]
    costs = np.tile(_JOINS[np.ix_(like, like)], (len(Kind), 1, 1))
    costs[Kind.EDGE, Kind.APOSTROPHE, Kind.LATIN : Kind.UNMODELLED] += _OPENING_APOSTROPHE_COST
    for small, capital in [(Kind.LATIN, Kind.LATIN_CAPITAL), (Kind.LETTER, Kind.CAPITAL)]:
        costs[:, small, capital] = costs[capital, capital, small] = _ODD_CASE_COST
    return costs
