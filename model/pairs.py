"""Counts how often each byte follows each other, in every code page that extends ASCII.

Each language's words are encoded in each of its pages, so `für` adds `66 FC` and `FC 72` to cp1252, and `66 81` and
`81 72` to cp850. The costs of these pairs are the quick filter of `decoding/detection/pages.py`.
"""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray
from utf8_beam.decoding.core.charsets import is_legacy, is_single_byte
from utf8_beam.decoding.core.languages import Language, languages
from utf8_beam.decoding.detection.kinds import REPEATED_SYMBOL_COST, SYMBOL_COSTS, join_costs
from utf8_beam.decoding.detection.model import STEPS_PER_POINT, code_points
from utf8_beam.decoding.detection.pages import BYTE_CLASSES, pages

from .characters import characters

_CLASSES = max(BYTE_CLASSES) + 1
_FIRST_HIGH = BYTE_CLASSES[0x80]
_WORDS = 20_000  # drawn from each language, so that a long list counts no more than a short one
_ASCII_COST = 2.5  # points for a pair within ASCII: the same in every page, so that it favours none
_UNSEEN_COST = 12.0  # the most points for a pair, so that a single odd one rules no page out
_BETWEEN_IDEOGRAPHS = ["", "", "，", "", " ", "", "、", "", "a", "", "。", "", "", "：", "1", "（", "", "）", "", " "]


class PairCounts:
    def __init__(self) -> None:
        rarity = {page: min(each.pages.get(page, 99) + each.rarity for each in languages()) for page in pages()}
        self.pages = sorted(filter(is_legacy, pages()), key=rarity.__getitem__)
        self._counts = {page: np.zeros((_CLASSES, _CLASSES)) for page in self.pages}

    def add(self, language: Language, words: dict[str, float]) -> None:
        """Count a sample of the words by their weights, in each letter case."""
        vocabulary, ends = list(words), np.cumsum(list(words.values()))
        order = np.arange(_WORDS) * 7919 % _WORDS  # a fixed shuffle
        sample = [vocabulary[at] for at in ends.searchsorted((order + 0.5) * ends[-1] / _WORDS).tolist()]
        for page in self._counts.keys() & language.pages.keys():
            gaps = cycle(" " if is_single_byte(page) else _BETWEEN_IDEOGRAPHS)
            text = "".join(word + next(gaps) for word in sample)
            capitals = text.upper()
            if language.code in ("tr", "az"):
                capitals = text.replace("i", "İ").upper()
            data = f"{text}{text.title()}{capitals}".encode(page, "replace").translate(BYTE_CLASSES)
            classes = np.frombuffer(data, np.uint8).astype(np.intp)
            counts = np.bincount(classes[:-1] * _CLASSES + classes[1:], minlength=_CLASSES**2)
            self._counts[page] += counts.reshape(_CLASSES, _CLASSES) * np.exp(-language.rarity / 2) / len(data)

    def costs(self) -> NDArray[np.uint8]:
        """Return the cost of a byte after another, by both classes and then by page."""
        return np.rint(np.stack([self._costs_in(page) for page in self.pages], axis=2) * STEPS_PER_POINT).astype(
            np.uint8
        )

    def _costs_in(self, page: str) -> NDArray[np.float64]:
        counts = self._counts[page] / self._counts[page].sum()
        chances = (counts + 2e-4 * counts.sum(axis=0)) / (counts.sum(axis=1, keepdims=True) + 2e-4)
        costs: NDArray[np.float64] = -np.log(chances + np.exp(-_UNSEEN_COST))
        if is_single_byte(page):  # word lists have no symbols
            text = bytes(map(BYTE_CLASSES.index, range(_CLASSES))).replace(b"\x00", b" ").decode(page, "replace")
            chars = characters()[code_points(text)]
            pairs = zip(text, chars["again"].tolist(), strict=True)
            alone = np.array(
                [REPEATED_SYMBOL_COST if char in SYMBOL_COSTS else cost / STEPS_PER_POINT for char, cost in pairs]
            )
            is_symbol = (chars["script"] == 0) & (np.arange(_CLASSES) >= _FIRST_HIGH)
            joins = join_costs()[0][np.ix_(chars["kind"], chars["kind"])]
            costs[is_symbol] = np.minimum(costs[is_symbol] + joins[is_symbol], _UNSEEN_COST)
            costs[is_symbol, :_FIRST_HIGH] = _ASCII_COST + joins[is_symbol, :_FIRST_HIGH]
            costs[:, is_symbol] = np.minimum(alone + joins, _UNSEEN_COST)[:, is_symbol]
        costs[:_FIRST_HIGH, :_FIRST_HIGH] = _ASCII_COST  # it reads alike in all of them
        return costs
