"""The code pages that the model knows, and a quick filter that rules out most of them.

Scoring a text with n-grams in every page would be slow. So a table gives the cost of each pair of neighbouring bytes in
each page, and one sum over the sample gives a rough cost for all pages at once. The bytes of `привет` in cp1251 are
usual pairs there, and a row of unlikely accents (`ïðèâåò`) in cp1252. Only pages near the best go on to `ranking.py`.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..core.charsets import decode_loosely, try_decode
from ..core.languages import languages
from .model import PATH, STEPS_PER_POINT
from .words import high_bytes

# The table is smaller for taking all bytes between words as class 0, and all digits as class 1.
BYTE_CLASSES = bytes([0] * 0x30 + [1] * 10 + [0] * 6) + bytes(range(2, 0xC2))
# A page is scored in full if it is within this many points of the best, and more for each byte outside ASCII.
_CUTOFF_MARGIN = 12.0
_CUTOFF_MARGIN_PER_BYTE = 2.6
# The best page needs no full scoring if it is this many points ahead, and its own cost is that of real text.
_OBVIOUS_MARGIN = 10.0
_OBVIOUS_COST_PER_BYTE = 5.0


@cache
def pages() -> list[str]:
    return list(dict.fromkeys(page for language in languages() for page in language.pages))


def is_known(page: str) -> bool:
    return page in pages()


@cache
def mainframe_pages() -> list[str]:
    return [page for page in pages() if page not in _pair_table()[0]]


def likely_texts(words: bytes) -> dict[str, str]:
    """Return what `words` read as, in each page that extends ASCII and is not plainly wrong."""
    names, rough = _rough_costs(words)
    most = rough[rough.argmin()] + STEPS_PER_POINT * (_CUTOFF_MARGIN + _CUTOFF_MARGIN_PER_BYTE * len(high_bytes(words)))
    return {names[at]: decode_loosely(words, names[at]) for at in (rough <= int(most)).nonzero()[0].tolist()}


def obvious_page(words: bytes) -> str | None:
    """Return the page in which the words' pairs of bytes are sound, if every other text is far behind."""
    if 3 * len(high_bytes(words)) < 2 * len(words):  # a Latin word's few accents say little without the n-grams
        return None
    names, rough = _rough_costs(words)
    least = int(rough[rough.argmin()])
    if least > STEPS_PER_POINT * _OBVIOUS_COST_PER_BYTE * len(words):
        return None
    most = least + STEPS_PER_POINT * (_OBVIOUS_MARGIN + len(words) / 5)
    close = [names[at] for at in (rough <= int(most)).nonzero()[0].tolist()]
    text = try_decode(words, close[0])
    if text and all(words.decode(name, "replace") == text for name in close[1:]):
        return close[0]
    return None


def _rough_costs(words: bytes) -> tuple[list[str], NDArray[np.int32]]:
    """Return the pages, and the summed cost in steps of the words' pairs of bytes in each."""
    names, by_pair = _pair_table()
    # Two-byte numbers at a stride of one byte are the overlapping pairs, with no copy.
    pairs = np.ndarray(len(words) + 1, ">u2", (b" %b " % words).translate(BYTE_CLASSES), strides=(1,))
    return names, np.add.reduce(by_pair.take(pairs, axis=0), axis=0, dtype=np.int32)


@cache
def _pair_table() -> tuple[list[str], NDArray[np.uint8]]:
    """Return the pages that extend ASCII, commonest first, and a row of their costs for each pair of classes."""
    with np.load(PATH) as stored:
        names, square = stored["pages"].tolist(), stored["pair_costs"]
    return names, np.pad(square, [(0, 0), (0, 0x100 - len(square)), (0, 0)]).reshape(-1, len(names))
