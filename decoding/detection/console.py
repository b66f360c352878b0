"""Finds lines in a second page. Windows has two for each language, and a log gets the console's from its commands.

Among lines of cp1252, `b"Acc\\x8as refus\\x82"` would be `AccŠs refus‚`. It is far likelier as cp850's `Accès refusé`,
so cp850 becomes the verdict's `second_page`, and each line is then scored in both.
"""

import re

from ..core.charsets import try_decode
from .ranking import cost_as
from .words import telling_words

_CONSOLE_PAGES = {
    "cp1250": "cp852",
    "cp1251": "cp866",
    "cp1252": "cp850",
    "cp1253": "cp737",
    "cp1254": "cp857",
    "cp1255": "cp862",
    "cp1257": "cp775",
}
_WINDOWS_PAGES = {console: windows for windows, console in _CONSOLE_PAGES.items()} | {"cp437": "cp1252"}
# Where each kind of page has most of its letters, and the other few. Quotes and dashes are too common to try.
_CONSOLE_LETTERS = re.compile(
    rb"[\x80-\x90\x98-\x9f\xa1-\xaa][A-Za-z\x80-\xff]"
    rb"|[A-Za-z][\x81-\x8f\xa1-\xa5]|[a-z][\x93-\x97\xa0][a-z]"
)
_WINDOWS_LETTERS = re.compile(rb"[\xc0-\xff]")
_LINES_SCORED = 40  # bounds the time
_REQUIRED_LEAD = 8.0  # points, on one line
_PLAUSIBLE_COST_PER_BYTE = 4.0  # of its words in the second page; junk is better in some page too, but not good


def second_page(lines: list[bytes], page: str) -> str | None:
    """Return the other page of the same Windows, if some of the lines are plainly in it."""
    other = _CONSOLE_PAGES.get(page) or _WINDOWS_PAGES.get(page)
    if not other or len(lines) < 2:
        return None
    letters = _CONSOLE_LETTERS if page in _CONSOLE_PAGES else _WINDOWS_LETTERS
    found = [line for line in lines if letters.search(line)]
    for line in found[:: len(found) // _LINES_SCORED + 1]:
        words = telling_words(line)
        cost = cost_as(words, other)
        is_plausible = cost < _PLAUSIBLE_COST_PER_BYTE * (len(words) + 1) and try_decode(line, other)
        if is_plausible and try_decode(line, page) and cost_as(words, page) - cost > _REQUIRED_LEAD:
            return other
    return None
