"""A file's only byte outside ASCII may be no character at all, but a flipped bit or a scrap."""

import math
from dataclasses import replace
from string import ascii_lowercase

from ..core.charsets import decode_loosely
from .model import STEPS_PER_POINT, costs, model, text_cost
from .statistics import SURE
from .verdict import UNKNOWN, Verdict
from .words import high_bytes

_INSERTED_COST, _REPLACED_COST = 8.5, 9.0
_SHORT_FILE_BYTES = 100
_MAX_LOG_ODDS = -1.0  # where damage is likelier still, the ranking has already chosen it


def doubt_lone_byte(verdict: Verdict, sample: bytes, word: bytes) -> Verdict:
    """Weigh the verdict against the sample's only `word` being plain ASCII. That never holds a record back."""
    if len(high_bytes(word)) > 1 or len(lone_byte := high_bytes(sample)) > 1:
        return verdict
    before, after = (part.decode() for part in word.split(lone_byte))
    letters = ascii_lowercase.upper() if (before + after).isupper() else ascii_lowercase
    inserted, *replaced = (costs([before + c + after for c in ("", *letters)]) + model().rarities).min(
        axis=1
    ) / STEPS_PER_POINT
    as_damage = min(inserted + _INSERTED_COST, min(replaced) + _REPLACED_COST if before or after else math.inf)
    text = decode_loosely(word, verdict.encoding)
    # The longer the file, the more room for an accident, and the odder that its language needs just one accent.
    room = math.log(max(1, len(sample) / _SHORT_FILE_BYTES)) * any(map(str.isalpha, text))
    odds = math.exp(min(text_cost(text) - as_damage + room, _MAX_LOG_ODDS))
    confidence = (verdict.confidence or 0) / (1 + odds)
    if confidence >= SURE:
        return replace(verdict, confidence=confidence)
    example = next(line for line in sample.splitlines() if lone_byte in line)
    return replace(verdict, confidence=confidence, doubted=(*verdict.doubted, UNKNOWN), example=example[:2000])
