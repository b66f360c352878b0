"""Doubts a file's only byte outside ASCII, which may be no character at all, but a flipped bit or a scrap.

The word is scored as the verdict reads it, and as an ASCII word into which the byte was inserted, or in which it
replaced a letter. `Müller` is a likelier word than any of those, so its verdict stands. `ordér` is more likely a
damaged `order`, so the confidence falls and the record is flagged.
"""

import math
import re
from dataclasses import replace
from string import ascii_lowercase

from ..core.charsets import decode_loosely
from .model import STEPS_PER_POINT, costs, model, text_cost
from .statistics import SURE
from .verdict import EXAMPLE_BYTES, UNKNOWN, Verdict
from .words import high_bytes

_INSERTED_COST = 8.5  # points for the accident that adds a byte
_REPLACED_COST = 9.0  # and for the one that overwrites a letter
_SHORT_FILE_BYTES = 100  # the size for which those costs hold
_MAX_LOG_ODDS = -1.0  # points in favour of damage: where it is likelier still, the ranking has already chosen it
# Real files with one such byte are common, and in none of those counted was it damage.
_EVERYDAY_SIGN = re.compile(r"^©|^£\d*$|[A-Za-z]’(?:s|S|t|T|d|m|re|ve|ll)$|s’$|^[ODLdl]’\w|^\xa0.|[A-Z]\w+[®™]$")


def doubt_lone_byte(verdict: Verdict, sample: bytes, word: bytes) -> Verdict:
    """Weigh the verdict against the sample's only `word` being plain ASCII. That never holds a record back."""
    if len(high_bytes(word)) > 1:
        return verdict
    lone_byte = high_bytes(sample)
    if len(lone_byte) > 1:
        return verdict
    text = decode_loosely(word, verdict.encoding)
    if _EVERYDAY_SIGN.search(text):
        return verdict
    log_odds = text_cost(text) - _cost_as_damage(word, lone_byte)
    if word.endswith(lone_byte) and any(map(str.isalpha, text)):
        # A stray byte usually follows a word. The longer the file, the more room for one.
        log_odds += math.log(max(1, len(sample) / _SHORT_FILE_BYTES))
    confidence = (verdict.confidence or 0) / (1 + math.exp(min(log_odds, _MAX_LOG_ODDS)))
    if confidence >= SURE:
        return replace(verdict, confidence=confidence)
    example = next(line for line in sample.splitlines() if lone_byte in line)
    return replace(verdict, confidence=confidence, doubted=(*verdict.doubted, UNKNOWN), example=example[:EXAMPLE_BYTES])


def _cost_as_damage(word: bytes, lone_byte: bytes) -> float:
    """Return the cost of the likeliest ASCII word that this was, and of the accident."""
    before, after = (part.decode() for part in word.split(lone_byte))
    letters = ascii_lowercase.upper() if (before + after).isupper() else ascii_lowercase
    originals = [before + letter + after for letter in ("", *letters)]
    without_it, *with_a_letter = (costs(originals) + model().rarities).min(axis=1) / STEPS_PER_POINT
    cost = without_it + _INSERTED_COST
    if before or after:
        cost = min(cost, min(with_a_letter) + _REPLACED_COST)
    return float(cost)
