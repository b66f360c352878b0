"""Tells real UTF-8 from legacy bytes that are valid UTF-8 by accident, and from damaged UTF-8."""

import re

from ..caching import cache_if_short
from ..charsets import try_decode
from .characters import has_odd_letters
from .ranking import cost_as
from .words import high_bytes, telling_words

CESU_PAIR = re.compile(rb"\xed[\xa0-\xaf][\x80-\xbf]\xed[\xb0-\xbf][\x80-\xbf]")
_WELL_FORMED = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\xe0-\xf4][\x80-\xbf]{1,2}$"
)
_MAX_LINES_COMPARED = 300
_FIRST_UTF8_LINE_COST = 7.0
DAMAGED_SHARE = 0.5  # of a damaged line's bytes outside ASCII, at least this many are well formed
BEYOND_ACCIDENT = 16  # bytes outside ASCII that do not all form everyday UTF-8 by chance


def is_surely_utf8(raw: bytes, text: str) -> bool:
    """Tell whether valid UTF-8 is too ordinary to be legacy text by accident, so that no reading need be scored."""
    return not has_odd_letters(text)


def split_by_validity(sample: bytes) -> tuple[list[bytes], list[bytes]]:
    """Return the distinct lines beyond ASCII that are valid UTF-8, and those that are not."""
    lines = [line for line in dict.fromkeys(sample.splitlines()) if not line.isascii()]
    if b"\x00" in sample:  # such lines may be UTF-16, which says nothing about the rest
        lines = [line for line in lines if b"\x00" not in line.strip(b"\x00")]
    # Nothing is dropped from a valid line; this is quicker than raising for each invalid one.
    kept = b"\n".join(lines).decode("utf-8", "ignore").encode().split(b"\n")
    valid = [line for line, rest in zip(lines, kept, strict=False) if line == rest]
    return valid, [line for line, rest in zip(lines, kept, strict=False) if line != rest] if valid else lines


def sort_out(valid: list[bytes], invalid: list[bytes], legacy: str) -> tuple[list[bytes], list[bytes]]:
    """Return the lines that were written as UTF-8, whether damaged or not, and the legacy ones."""
    valid, invalid = valid[:_MAX_LINES_COMPARED], invalid[:_MAX_LINES_COMPARED]
    accidents = [line for line in valid if not is_real_utf8(line, legacy, mixed=False)]
    # Short UTF-8 lines are unconvincing one by one, so they are also heard together.
    if accidents and not is_real_utf8(b" ".join(accidents), legacy, mixed=False):
        valid = [line for line in valid if line not in accidents]
    damaged = [line for line in invalid if is_damaged_utf8(line, legacy)]
    others = [line for line in invalid if line not in damaged]
    # In any long legacy file, a line or two pass for damaged UTF-8.
    return valid + (damaged if len(damaged) >= len(others) else []), others


def is_real_utf8(line: bytes, legacy: str, mixed: bool) -> bool:
    """Decide for a line that is valid UTF-8, in a file whose other lines are in `legacy`."""
    if len(high_bytes(line)) >= BEYOND_ACCIDENT and not has_odd_letters(line.decode()):
        return True
    return try_decode(line, legacy) is None or _utf8_lead(telling_words(line), legacy) > (
        0 if mixed else _FIRST_UTF8_LINE_COST
    )


def is_damaged_utf8(line: bytes, legacy: str) -> bool:
    """Decide for a line that is not valid UTF-8, in a file that has UTF-8 in it."""
    if well_formed_share(line) < DAMAGED_SHARE:
        return False
    return bool(CESU_PAIR.search(line)) or _utf8_lead(telling_words(line), legacy) > 0


def well_formed_share(data: bytes) -> float:
    """Return the share of the bytes outside ASCII that are shaped like UTF-8, if only cut at the end."""
    return sum(map(len, _WELL_FORMED.findall(data))) / len(high_bytes(data))


@cache_if_short
def _utf8_lead(words: bytes, legacy: str) -> float:
    return cost_as(words, legacy) - cost_as(words, "utf-8")
