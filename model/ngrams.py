"""Counts the n-grams of one language, and turns them into weights that add up to a word's cost.

The model is Witten-Bell's: P(c | h) = count(hc) / (N + T) + backoff(h) * P(c | h without its first letter), where N
counts h, T is the number of letters seen after it, and backoff(h) is what the first term leaves over. An n-gram's
weight is what it changes in the cost that its shorter form gives. In German, `sch` has a negative weight, because `h`
is likelier after `sc` than after `c`. So scoring needs no back-off: it adds the weights of whichever n-grams were kept.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from utf8_beam.decoding.detection.model import STEPS_PER_POINT, code_points, hash_ngrams, ngrams_of

from .characters import characters

_SMOOTHING = 4.0  # multiplies T: names and codes are less like the lists than the lists are like themselves
_ACCENT_FACTOR = 4.0  # favours keeping n-grams with a letter outside ASCII, since only they tell pages apart
_ENDS_KEPT = 0.25  # of the ends of words, in a script without spaces


class Weights(NamedTuple):
    hashes: NDArray[np.uint32]
    weights: NDArray[np.float64]
    letters: NDArray[np.uint64]
    letter_costs: NDArray[np.float64]


class _Level(NamedTuple):
    """The n-grams of one length, in order, with the places of their two shorter n-grams in the level before."""

    grams: NDArray[np.uint64]
    counts: NDArray[np.float64]
    prefixes: NDArray[np.intp]
    suffixes: NDArray[np.intp]
    totals: NDArray[np.float64]
    """N + T, for each n-gram of the level before."""


def ngram_weights(words: dict[str, float], budget: int, is_unspaced: bool) -> Weights:
    """Keep every letter, and about `budget` longer n-grams: those that tell most."""
    letters, *levels = _count(words, is_unspaced)
    unseen = np.exp(-characters()["cost"][letters.grams].astype(float) / STEPS_PER_POINT) * (letters.grams != 0)
    alone = letters.counts / letters.counts.sum() + unseen
    kept = _choose(levels, alone, budget)

    probabilities, weights = alone, [-np.log(alone / np.where(letters.grams, unseen, 1))]
    for level, keep in zip(levels, kept, strict=True):
        backoff, shorter, probabilities = _probabilities(level, keep, probabilities)
        weights[-1] -= np.log(backoff)  # an n-gram is also the context of the next letter
        weights.append(-np.log(probabilities / shorter))
    chosen = list(zip([letters, *levels], [letters.counts > 0, *kept], weights, strict=True))
    return Weights(
        np.concatenate([hash_ngrams(level.grams[keep], length) for length, (level, keep, _) in enumerate(chosen, 1)]),
        np.concatenate([weight[keep] for _, keep, weight in chosen]),
        letters.grams,
        -np.log(alone),
    )


def _count(words: dict[str, float], is_unspaced: bool) -> list[_Level]:
    word_starts = np.cumsum([0, *map(len, words)])[:-1]
    weights = np.array(list(words.values())) * len(words) / sum(words.values())
    levels: list[_Level] = []
    for back, (found, word) in enumerate(ngrams_of(code_points("".join(words)).astype(np.uint16), word_starts)):
        grams, places = np.unique(found, return_inverse=True)
        counts = np.bincount(places, weights[word]).astype(float)
        before = levels[-1].grams if levels else np.zeros(1, np.uint64)
        prefixes = before.searchsorted(grams >> np.uint64(16))
        suffixes = before.searchsorted(grams & np.uint64((1 << 16 * back) - 1))
        totals = np.bincount(prefixes, counts + _SMOOTHING, len(before)).astype(float)
        if is_unspaced:
            counts[grams & np.uint64(0xFFFF) == 0] *= _ENDS_KEPT
        levels.append(_Level(grams, counts, prefixes, suffixes, totals))
    return levels


def _probabilities(
    level: _Level, keep: NDArray[np.bool_], before: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return what each context leaves over, and each n-gram's chance without and with its own count."""
    own = level.counts * keep / level.totals[level.prefixes]
    backoff = 1 - np.bincount(level.prefixes, own, len(before)).astype(float)
    shorter = backoff[level.prefixes] * before[level.suffixes]
    return backoff, shorter, own + shorter


def _choose(levels: list[_Level], probabilities: NDArray[np.float64], budget: int) -> list[NDArray[np.bool_]]:
    gains = []
    for level in levels:
        before, probabilities = probabilities[level.suffixes], _probabilities(level, level.counts > 0, probabilities)[2]
        has_accent = level.grams & np.uint64(0xFF80_FF80_FF80_FF80) != 0
        gains.append(
            level.counts * (np.abs(np.log(probabilities / before)) + 0.3) * np.where(has_accent, _ACCENT_FACTOR, 1)
        )
    least = np.sort(np.concatenate(gains))[-budget:][0]
    kept = [gain >= least for gain in gains]
    for at in reversed(range(1, len(levels))):
        kept[at - 1][levels[at].prefixes[kept[at]]] = kept[at - 1][levels[at].suffixes[kept[at]]] = True
    return kept
