"""The scorer: ranks legacy encodings by how well each spells a sample's words."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..charsets import decode_loosely, is_legacy
from .alphabets import SYMBOL_COSTS
from .characters import text_cost
from .opinions import ask_libraries, propose_encodings
from .spelling import spellers
from .words import high_bytes, telling_words

ASCII_BYTE_COST = 3.0
SOUND_COST_PER_BYTE = 5.5  # text in its own encoding costs about 3.5 for each byte outside ASCII
CLEAR_LEAD = 4.0  # below this lead, the libraries are asked too
_IN_THE_RUNNING = 40.0
_PAIRINGS_KEPT = 24
_LEAST_CHARACTER_COST, _LEAST_BAD_BYTE_COST = 3.5, 6.0  # bounds, to skip readings that cannot win
_NAMED_LANGUAGE_BONUS = 8.0
_HINT_BONUS = 10.0
_UNLISTED_RARITY = 10.0
_WORTH_ASKING_BYTES = 12
# A file in another script than Latin seldom has only this many bytes outside ASCII.
_SCARCITY_COSTS = {1: 7.0, 2: 3.0, 3: 1.0}

# The language that each multi-byte encoding serves, and how surprising the encoding is.
_MULTI_BYTE = {
    "gb18030": ("zh-hans", 0.5),
    "cp950": ("zh-hant", 1.2),
    "cp932": ("ja", 0.8),
    "euc_jp": ("ja", 2.0),
    "cp949": ("ko", 1.2),
    "johab": ("ko", 6.0),
}


class Reading(NamedTuple):
    encoding: str
    language: str
    cost: float
    backers: tuple[str, ...] = ()


def rank(words: bytes, languages: tuple[str, ...] = (), hint: str | None = None) -> list[Reading]:
    """Return the best reading of `words` and its nearest rival, then any others that are close.

    Of encodings that give the same text, only the likeliest is listed. `hint` is an encoding
    that something other than the words speaks for.
    """
    scarcity = _SCARCITY_COSTS.get(len(high_bytes(words)), 0.0)
    readings = _single_byte_readings(words, languages, hint, scarcity)
    readings += _multi_byte_readings(words, languages, hint, scarcity, to_beat=readings[0].cost)
    if hint and hint not in _MULTI_BYTE and hint not in _columns_by_page():
        readings.append(Reading(hint, "", cost_as(words, hint) - _HINT_BONUS))
    return _distinct(readings, words)


def _distinct(scored: Iterable[Reading], words: bytes) -> list[Reading]:
    readings = sorted(scored, key=lambda reading: reading.cost)
    distinct: dict[str, Reading] = {}
    for reading in readings:
        if len(distinct) > 1 and reading.cost > readings[0].cost + CLEAR_LEAD:
            break
        distinct.setdefault(decode_loosely(words, reading.encoding), reading)
    return list(distinct.values())


def settle(readings: list[Reading], sample: bytes) -> list[Reading]:
    """Rank a close call again, with what chardet and charset-normalizer make of it."""
    if lead(readings) >= CLEAR_LEAD:
        return readings
    opinions = ask_libraries(sample, [reading.encoding for reading in readings])
    # The libraries know words. Of a file whose only oddities are symbols, they know little.
    trust = 1.0 if _has_letters(decode_loosely(telling_words(sample), readings[0].encoding)) else 0.25
    advised = [
        reading._replace(cost=reading.cost + trust * opinion.cost, backers=opinion.backers)
        for reading, opinion in zip(readings, opinions, strict=True)
    ]
    return sorted(advised, key=lambda reading: reading.cost)


def with_proposals(readings: list[Reading], words: bytes) -> list[Reading]:
    """Where no encoding that we know spells the words soundly, score those the libraries propose."""
    evidence = len(high_bytes(words))
    if evidence < _WORTH_ASKING_BYTES or readings[0].cost < SOUND_COST_PER_BYTE * evidence:
        return readings
    known = {*_MULTI_BYTE, *_columns_by_page()}
    proposed = [
        Reading(encoding, "", cost_as(words, encoding) + _UNLISTED_RARITY, backers)
        for encoding, backers in propose_encodings(words).items()
        if encoding not in known and is_legacy(encoding)
    ]
    return _distinct([*readings, *proposed], words)


def lead(readings: list[Reading]) -> float:
    return readings[1].cost - readings[0].cost if len(readings) > 1 else _IN_THE_RUNNING


def cost_as(words: bytes, encoding: str) -> float:
    """Return the cost of `words` in one encoding, whatever the language."""
    if columns := _columns_by_page().get(encoding):
        return float(spellers().costs(words)[columns].min())
    text = decode_loosely(words, encoding)
    if encoding not in _MULTI_BYTE:
        return text_cost(text)
    return text_cost(text, _MULTI_BYTE[encoding][0]) - _swallowed_cost(words, text)


def _swallowed_cost(words: bytes, text: str) -> float:
    """Every other reading must still account for the ASCII bytes that this one takes as second halves."""
    return ASCII_BYTE_COST * (len(words) - len(high_bytes(words)) - len(text.encode("ascii", "ignore")))


def _least_cost_as(words: bytes, encoding: str) -> float:
    """Return a quick lower bound on `cost_as`, for a multi-byte encoding."""
    text = words.decode(encoding, "replace")
    characters = _LEAST_CHARACTER_COST * (len(text) - len(text.encode("ascii", "ignore")))
    return characters + _LEAST_BAD_BYTE_COST * text.count("\ufffd") - _swallowed_cost(words, text)


def _has_letters(text: str) -> bool:
    return any(char.isalpha() and not char.isascii() and char not in SYMBOL_COSTS for char in set(text))


def _single_byte_readings(words: bytes, languages: tuple[str, ...], hint: str | None, scarcity: float) -> list[Reading]:
    """Return the likeliest code pages in order, each with the language that suits it best."""
    pairings = spellers().pairings
    costs = spellers().costs(words) + _rarities(languages, hint, scarcity)
    columns = costs.argsort()[:_PAIRINGS_KEPT]
    readings: dict[str, Reading] = {}
    for column, cost in zip(columns.tolist(), costs[columns].tolist(), strict=True):
        alphabet, page = pairings[column]
        if page not in readings:
            readings[page] = Reading(page, alphabet.codes[0], cost)
    return list(readings.values())


def _multi_byte_readings(
    words: bytes, languages: tuple[str, ...], hint: str | None, scarcity: float, to_beat: float
) -> Iterator[Reading]:
    for encoding, (language, rarity) in _MULTI_BYTE.items():
        bonus = _NAMED_LANGUAGE_BONUS * (language[:2] in languages) + _HINT_BONUS * (encoding == hint)
        handicap = rarity + scarcity / 2 - bonus
        if handicap + _least_cost_as(words, encoding) < to_beat + _IN_THE_RUNNING:
            cost = handicap + cost_as(words, encoding)
            to_beat = min(to_beat, cost)
            yield Reading(encoding, language[:2], cost)


@cache
def _rarities(languages: tuple[str, ...], hint: str | None, scarcity: float) -> NDArray[np.float32]:
    def rarity(codes: tuple[str, ...], unnamed: float) -> float:
        return -_NAMED_LANGUAGE_BONUS if set(codes) & set(languages) else unnamed

    return np.array(
        [
            rarity(alphabet.codes, alphabet.rarity + (0 if alphabet.ascii else scarcity))
            + (-_HINT_BONUS if page == hint else alphabet.pages[page])
            for alphabet, page in spellers().pairings
        ],
        np.float32,
    )


@cache
def _columns_by_page() -> dict[str, list[int]]:
    columns: dict[str, list[int]] = {}
    for column, (_, page) in enumerate(spellers().pairings):
        columns.setdefault(page, []).append(column)
    return columns
