"""Sorts the characters of the basic plane by script and kind, and says what each costs if no word list has it."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray
from utf8_beam.decoding.detection.kinds import (
    BAD_BYTE_COST,
    CONTROL_COST,
    PUNCTUATION,
    RARE_SYMBOL_COST,
    Kind,
)
from utf8_beam.decoding.detection.model import CHARACTER, STEPS_PER_POINT

LATIN, GREEK, CYRILLIC, HEBREW, ARABIC, THAI, HAN_AND_KANA, HANGUL, HALF_WIDTH_KANA, UNMODELLED = range(1, 11)
_SCRIPTS = [
    (0x41, 0x36F, LATIN),
    (0x370, 0x3FF, GREEK),
    (0x400, 0x52F, CYRILLIC),
    (0x590, 0x5FF, HEBREW),
    (0x600, 0x6FF, ARABIC),
    (0xE00, 0xE7F, THAI),
    (0x1E00, 0x1EFF, LATIN),
    (0x3005, 0x30FF, HAN_AND_KANA),
    (0x3400, 0x9FFF, HAN_AND_KANA),
    (0xAC00, 0xD7A3, HANGUL),
    (0xF900, 0xFAFF, HAN_AND_KANA),
    (0xFF66, 0xFF9F, HALF_WIDTH_KANA),
]
# Estimates, in points: negative natural logarithms of a probability.
_UNSEEN_LETTER_COST = 14.0  # of a letter that a language's words lack
_UNSEEN_IDEOGRAPH_COST = 16.0  # more, since there are so many to share the chance
_UNMODELLED_LETTER_COST = 4.5  # no n-grams lower it, so it is that of an ordinary letter
_POINT_COST = 4.0  # of a Hebrew or Arabic vowel point
_WIDE_LETTER_COST = 8.0  # of a full-width Latin letter
_BOX_COST = 10.0  # of a box-drawing character, which DOS pages make of others' letters
_REPEAT_DISCOUNT = 4  # a text that has used a symbol is likely to use it again


@cache
def characters() -> NDArray[np.void]:
    rows = []
    for char in map(chr, range(0x10000)):
        script, kind, cost = _classify(char)
        letter = ord(char.lower()[0]) if script else 0
        is_repeatable = kind in (Kind.BOX, Kind.WIDE_MARK, Kind.SYMBOL) and cost <= RARE_SYMBOL_COST
        again = cost - _REPEAT_DISCOUNT if is_repeatable else cost
        rows.append((letter, script, kind, cost * STEPS_PER_POINT, again * STEPS_PER_POINT))
    return np.array(rows, CHARACTER)


def _classify(char: str) -> tuple[int, Kind, float]:
    """Return a character's script (0 if it is no letter), its kind and its cost."""
    category = unicodedata.category(char)
    if char.isascii() and not char.isalpha() and char not in PUNCTUATION:
        if char.isdigit():
            return 0, Kind.DIGIT, 0.0
        if category == "Cc" and char not in "\t\n\r":
            return 0, Kind.EDGE, CONTROL_COST
        return 0, Kind.EDGE, 0.0
    if char in PUNCTUATION:
        return 0, PUNCTUATION[char], RARE_SYMBOL_COST
    if "\uff01" <= char <= "\uff5e" and char.isalpha():
        return 0, Kind.WIDE_MARK, _WIDE_LETTER_COST
    if (
        category[0] in "LM"
        and char not in "ƒˆˇ"
        and not "\u2100" <= char < "\u3005"
        and not "\u3100" <= char < "\u3400"
    ):
        return _classify_letter(char, category)
    if category[0] in "PN" and "\u0700" <= char < "\u1e00" and not "\u0e00" <= char < "\u0e80":
        return UNMODELLED, Kind.UNMODELLED, _UNMODELLED_LETTER_COST  # Tibetan has a mark after every syllable
    if "\u2500" <= char <= "\u25a0":
        return 0, Kind.BOX, _BOX_COST
    if char == "\ufffd":
        return 0, Kind.SYMBOL, BAD_BYTE_COST
    if category in ("Cc", "Cn", "Co", "Cs") and char != "\uffff":
        return 0, Kind.SYMBOL, CONTROL_COST + 2
    is_wide = "\u3000" <= char < "\u3400" or "\uff00" <= char < "\ufff0"
    return 0, Kind.WIDE_MARK if is_wide else Kind.SYMBOL, RARE_SYMBOL_COST


def _classify_letter(char: str, category: str) -> tuple[int, Kind, float]:
    script = next((script for first, last, script in _SCRIPTS if first <= ord(char) <= last), UNMODELLED)
    if script == UNMODELLED:
        return script, Kind.UNMODELLED, _UNMODELLED_LETTER_COST
    if script in (HEBREW, ARABIC) and (category == "Mn" or char == "ـ"):
        return 0, Kind.POINT, _POINT_COST
    if script >= HAN_AND_KANA:
        return script, Kind.EAST_ASIAN, _UNSEEN_IDEOGRAPH_COST
    if script != LATIN:
        return script, Kind.CAPITAL if char.isupper() else Kind.LETTER, _UNSEEN_LETTER_COST
    if char == "ß" or category == "Mn":
        return script, Kind.EITHER_CASE, _UNSEEN_LETTER_COST
    return script, Kind.LATIN_CAPITAL if char.isupper() else Kind.LATIN, _UNSEEN_LETTER_COST
