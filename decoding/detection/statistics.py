"""Finds the code page of some words, reading no more of them than it takes, and says how sure that is."""

from dataclasses import replace

from ..core.charsets import decode_loosely, is_legacy, is_single_byte
from .normalizer import proposed_pages
from .pages import pages
from .ranking import Hints, Reading, compare, language_of, margin, rank
from .verdict import UNKNOWN, Verdict
from .words import evenly_spaced, high_bytes, sample_words

SURE = 0.97
"""Below this probability, records that another reading would change are flagged."""
FIRM = 0.99
_MAX_FEED_PROBABILITY = 0.98  # so that a guess from the feed never becomes evidence for the next file
_TIE_RATIO = 1.5  # to one
_ALL_HIGH = bytes(range(0x80, 0x100))
_POSSIBLE_PROBABILITY = 0.01
_DECISIVE_MARGIN = 35.0
_NEGLIGIBLE_RATIO = 1e-13  # of the running
_FIRST_ROUND_BYTES, _LATER_ROUNDS_BYTES = 64, (250, 8000)  # bytes of words
_COMMONEST_LATIN = ("cp1252", "cp1250")
_CODE_BYTES, _CODE_LETTERS, _CODE_PROBABILITY = 100, 16, 0.8  # an estimate, low enough to have the records flagged
_MIN_NORMALIZER_BYTES, _LAST_RESORT_BYTES = 12, 1000


def rank_words(words: list[bytes], hints: Hints, also: tuple[str, ...] = ()) -> list[Reading]:
    """Rank the readings of distinct words. Pages that fall far behind on a few are spared the rest."""
    chosen = evenly_spaced(words, _FIRST_ROUND_BYTES)
    readings = rank(chosen, hints, also)
    for most in _LATER_ROUNDS_BYTES:
        if (more := sample_words(words, most)) == chosen:
            break
        best = next(reading for reading in readings if reading.encoding != UNKNOWN)
        left = [
            page for each in readings if each.probability >= _NEGLIGIBLE_RATIO * best.probability for page in each.pages
        ]
        chosen, readings = more, compare(more, {page: decode_loosely(more, page) for page in left}, hints)
        if margin(readings) >= _DECISIVE_MARGIN and readings[0].encoding != UNKNOWN:
            break
    if readings[0].encoding != UNKNOWN:
        return readings
    # Before giving up, every page is spelt out, and so are those that only charset-normalizer knows.
    proposed = proposed_pages(chosen) if len(high_bytes(chosen)) >= _MIN_NORMALIZER_BYTES else []
    others = [*also, *filter(is_legacy, [*pages(), *proposed])]
    readings = rank(sample_words(words, _LAST_RESORT_BYTES), hints, others)
    return (readings[0].encoding == UNKNOWN and _as_codes(chosen)) or readings


def _as_codes(words: bytes) -> list[Reading]:
    """Codes and made-up names spell no language. But a wrong page seldom makes a few usual letters of all of them."""
    high = high_bytes(words)
    if len(high) < _CODE_BYTES or len(set(high)) > _CODE_LETTERS:
        return []
    pages_by_text: dict[str, list[str]] = {}
    for page in filter(is_single_byte, dict.fromkeys([*_COMMONEST_LATIN, *pages()])):
        letters = decode_loosely(high, page)
        if all(char == "’" or (char.islower() and char < "\u0250") for char in set(letters)):
            pages_by_text.setdefault(letters, []).append(page)
    if not (ranked := list(pages_by_text.values())):
        return []
    best = Reading(_CODE_PROBABILITY, ranked[0][0], decode_loosely(words, ranked[0][0]), ranked[0])
    rivals = [(names[0], decode_loosely(words, names[0]), names) for names in ranked[1:]] or [(UNKNOWN, "", [])]
    return [best, *(Reading((1 - _CODE_PROBABILITY) / len(rivals), *rival) for rival in rivals)]


def rank_with_feed(readings: list[Reading], words: list[bytes], hints: Hints) -> tuple[list[Reading], bool]:
    """Rank again with the feed's encodings, unless they would overrule a firm verdict. Say whether they decided it."""
    fed = rank_words(words, hints)
    if readings[0].probability >= FIRM:
        is_same = fed[0].text == readings[0].text  # then the feed knows which of the pages that give it is meant
        return ([fed[0]._replace(probability=readings[0].probability), *readings[1:]] if is_same else readings), False
    return [fed[0]._replace(probability=min(fed[0].probability, _MAX_FEED_PROBABILITY)), *fed[1:]], fed[
        0
    ].encoding in hints.feed


def verdict_of(readings: list[Reading], sample: bytes, hints: Hints, partial: bool) -> Verdict:
    """`sample` holds every byte that the readings were judged by."""
    best, *others = readings
    runner_up = next((other.encoding for other in others if other.encoding != UNKNOWN), None)
    evidence = f"it spells best in {best.encoding} (language: {language_of(best.text[:200])})"
    is_declared = best.encoding == hints.declared
    watched = partial and is_single_byte(best.encoding)
    verdict = Verdict(
        best.encoding,
        "declaration" if is_declared else "statistics",
        f"it declares {best.encoding}, and {evidence}" if is_declared else evidence,
        runner_up,
        best.probability,
        familiar=frozenset(decode_loosely(_ALL_HIGH.translate(None, _ALL_HIGH.translate(None, sample)), best.encoding))
        if watched
        else None,
        firm=margin(readings) >= _DECISIVE_MARGIN,
        partial=partial,
    )
    if best.probability >= SURE:
        return verdict
    close = [other for other in others if other.probability * _TIE_RATIO > best.probability]
    doubted = tuple(
        other.encoding for other in others if other.probability >= _POSSIBLE_PROBABILITY or other is others[0]
    )
    rivals = tuple(other.encoding for other in close if other.encoding != UNKNOWN)
    return replace(verdict, rivals=rivals, doubted=doubted, example=_example(sample, best.encoding, doubted[0]))


def _example(sample: bytes, encoding: str, rival: str) -> bytes:
    def differs(line: bytes) -> bool:
        return not line.isascii() if rival == UNKNOWN else decode_loosely(line, encoding) != decode_loosely(line, rival)

    return next(filter(differs, sample.splitlines()), b"")[:2000]
