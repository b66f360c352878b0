"""Weighs readings of the same bytes against each other, and gives each a probability."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.charsets import decode_loosely, is_legacy
from ..core.languages import languages
from .model import STEPS_PER_POINT, costs, model, text_cost
from .pages import is_known, likely_texts, pages
from .verdict import UNKNOWN

_TEMPERATURE = 1.25  # the model is surer than it should be, by this factor
_UNLISTED_RARITY = 20.0  # of a language in a page that is not listed for it
_OTHER_PAGE_RARITY, _HINTED_RARITY = 10.0, 3.0
_ONE_BYTE_RARITY = 5.0  # of a file in another script than Latin with a single letter of it
_CONTEXT_TRUST = 0.8
_UTF8_BONUS = 11.0  # legacy text is seldom valid UTF-8
_NAMED_LANGUAGE_BONUS, _DECLARATION_BONUS, _FEED_BONUS = 8.0, 10.0, 6.0
# Text in its own encoding costs about 3 for each byte outside ASCII, and names up to 5.
_NOISE_BYTE_COST, _NOISE_WORD_COST = 5.0, 2.0
_NOISE_RARITY, _DAMAGE_RARITY = 12.0, 2.0


class Hints(NamedTuple):
    """What speaks for a reading, besides the words."""

    languages: tuple[str, ...] = ()
    feed: tuple[str, ...] = ()
    """The encodings of the feed's earlier files, newest first."""
    declared: str | None = None
    expects_utf8: bool = False
    """Whether bytes that are not UTF-8 may well be damage."""
    context: str = ""
    """ASCII words from the same lines, which may show the language."""

    @classmethod
    def of(cls, named_languages: tuple[str, ...], feed_labels: tuple[str, ...]) -> Self:
        """A label is an encoding, or two of them with a comma between."""
        feed = dict.fromkeys(label.rpartition(",")[2] for label in feed_labels)
        return cls(named_languages, tuple(page for page in feed if page == "utf-8" or is_known(page)))


NO_HINTS = Hints()


class Reading(NamedTuple):
    """One text. Several pages may give it; `encoding` is the likeliest of them."""

    probability: float
    encoding: str
    text: str
    pages: list[str]


def rank(words: bytes, hints: Hints = NO_HINTS, also: Iterable[str] = ()) -> list[Reading]:
    """Return the readings of `words`, best first: in the pages that extend ASCII, in those of `also`, and as noise."""
    texts = likely_texts(words)
    if also or hints.feed or hints.declared:
        hinted = (page for page in (*hints.feed, hints.declared) if page and is_legacy(page))
        texts.update({page: decode_loosely(words, page) for page in (*also, *hinted)})
    return compare(words, texts, hints)


def compare(
    words: bytes, texts: dict[str, str], hints: Hints, handicaps: dict[str, float] | None = None
) -> list[Reading]:
    """Rank the texts that pages make of `words`. Each pairing of a language and a page adds to its text's chance."""
    # As noise, the words are ASCII with bytes strewn in.
    plain = words.decode("ascii", "ignore")
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts.values()))}
    found = costs([*rows, plain]) * (1 / (STEPS_PER_POINT * _TEMPERATURE))
    found[-1] += (
        _NOISE_BYTE_COST * (len(words) - len(plain)) + _NOISE_WORD_COST * (1 + plain.count(" "))
    ) / _TEMPERATURE
    for page, handicap in (handicaps or {}).items():
        found[rows[page]] += handicap / _TEMPERATURE
    page_rows, priors = _priors(hints._replace(context="") if hints.context else hints, len(words) - len(plain) == 1)
    if hints.context:
        priors = priors * _context_factors(hints.context)
    chances = np.exp(found.min() - found).take([*map(rows.__getitem__, texts.values()), -1], axis=0)
    chances *= priors.take([*(page_rows.get(page, -2) for page in texts), -1], axis=0)

    *by_page, noise = np.add.reduce(chances, axis=1).tolist()
    whole = sum(by_page) + noise
    totals, pages_by_text = dict.fromkeys(rows, 0.0), {text: list[str]() for text in rows}
    for chance, page in sorted(zip(by_page, texts, strict=True), reverse=True):
        totals[text := texts[page]] += chance
        pages_by_text[text].append(page)
    readings = [Reading(totals[text] / whole, names[0], text, names) for text, names in pages_by_text.items()]
    return sorted([*readings, Reading(noise / whole, UNKNOWN, "", [])], reverse=True)


def language_of(text: str) -> str:
    return languages()[int((costs([text])[0] + model().rarities).argmin())].code


def margin(readings: list[Reading]) -> float:
    """Return how many points the best reading is ahead."""
    return math.log(readings[0].probability / max(readings[1].probability, 1e-300)) if len(readings) > 1 else math.inf


def cost_as(words: bytes, encoding: str) -> float:
    return text_cost(decode_loosely(words, encoding))


def _context_factors(context: str) -> NDArray[np.float64]:
    """Return how much likelier each language is for these words. They may well be codes, or in another language."""
    found = costs([context])[0] / (STEPS_PER_POINT * _TEMPERATURE)
    chances, usual = np.exp(found.min() - found), np.exp(-model().rarities / STEPS_PER_POINT)
    return np.asarray(1 - _CONTEXT_TRUST + _CONTEXT_TRUST * chances * usual.sum() / (chances @ usual))


@lru_cache(maxsize=64)
def _priors(hints: Hints, is_one_byte: bool) -> tuple[dict[str, int], NDArray[np.float64]]:
    """Return each page's row, and the chance of each language in it. Two more are for other pages and noise."""
    page_rows = {
        page: row for row, page in enumerate(dict.fromkeys([*pages(), "utf-8", *hints.feed, hints.declared or ""]))
    }
    rarities = np.full((len(page_rows) + 2, len(languages())), _UNLISTED_RARITY)
    rarities[len(pages()) :] = _OTHER_PAGE_RARITY
    rarities[page_rows["utf-8"]] = -_UTF8_BONUS
    rarities[-1] = _DAMAGE_RARITY if hints.expects_utf8 else _NOISE_RARITY
    for column, language in enumerate(languages()):
        rarities[[page_rows[page] for page in language.pages], column] = list(language.pages.values())
    bonuses = {page: _FEED_BONUS / (1 + age) for age, page in enumerate(hints.feed)}
    rarities[-1] -= bonuses.pop("utf-8", 0)
    for page, bonus in (bonuses | {hints.declared or "": _DECLARATION_BONUS}).items():
        row = rarities[page_rows[page]]
        row[:] = np.where(row < _OTHER_PAGE_RARITY, 0, _HINTED_RARITY) - bonus  # its rarity elsewhere no longer matters
    named = [language.is_named_in(hints.languages) for language in languages()]
    rarities += np.where(named, -_NAMED_LANGUAGE_BONUS, model().rarities / STEPS_PER_POINT)
    rarities[:-1] += [_ONE_BYTE_RARITY * (is_one_byte and not language.is_latin) for language in languages()]
    return page_rows, np.exp(-rarities)
