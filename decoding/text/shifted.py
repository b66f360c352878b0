"""Notices UTF-16 whose code units are out of step, after a text-mode transfer, an 8-bit line end or a lost byte.

Such text still decodes, but each unit has halves of two characters: one byte off, `hello` reads as `攀氀氀漀`. A line
is shifted if it has a unit made of half a line end, or if a run of it is far likelier when decoded one byte further
on.
"""

import re

from ..core.caching import cache_if_short
from ..detection.model import text_cost

# What CR LF or a line end's two halves become in one code unit. U+0D0A is also a letter of Malayalam.
_MALAYALAM = "[\u0d01-\u0d09\u0d0b-\u0d7f]"
_INDIC_COMPANY = "[\x00-\xff\u0900-\u0aff\u2000-\u20ff]"  # LF as a high byte makes Gurmukhi or Gujarati
_LINE_END = re.compile(
    f"[\u0a00\u0a0d]|(?<!{_MALAYALAM})[\u0d00\u0d0a](?!{_MALAYALAM})"
    f"|(?<!{_INDIC_COMPANY})[\u0a00-\u0aff](?!{_INDIC_COMPANY})"
)
_LINE_END_ROWS = re.compile("[\u0a00-\u0d0a]")  # a quick first look
_RUN = re.compile("[^\x00-\xff]{3,60}")
# The shifted reading must cost less than this share of the text's cost, by this many points.
# Both are strict, because the record becomes a dead letter.
_MAX_COST_SHARE = 0.6
_REQUIRED_GAIN = 25.0
_ASCII_COST = 2.0  # points for a digit or punctuation mark, which the model takes for granted


def has_shifted_units(text: str, encoding: str) -> bool:
    has_line_end = bool(_LINE_END_ROWS.search(text) and _LINE_END.search(text))
    return has_line_end or any(_reads_better_shifted(run, encoding) for run in _RUN.findall(text))


@cache_if_short
def _reads_better_shifted(run: str, encoding: str) -> bool:
    shifted = run.encode(encoding)[1:-1].decode(encoding, "replace")
    cost = text_cost(shifted) + _ASCII_COST * sum(char < "A" for char in shifted)
    return cost + _REQUIRED_GAIN < _MAX_COST_SHARE * text_cost(run)
