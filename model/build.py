"""Writes the model. The same word lists give the same bytes.

For each language, `words.py` gathers weighted words, `ngrams.py` turns them into n-gram weights, and `pairs.py` counts
their pairs of bytes in each code page. `characters.py` adds what no list shows. `detection/model.py` reads it all.
"""

import numpy as np
from utf8_beam.decoding.core.languages import Language, languages
from utf8_beam.decoding.detection.model import PATH, STEPS_PER_POINT

from .characters import characters
from .ngrams import ngram_weights
from .pairs import PairCounts
from .words import weighted_words

_UNSPACED = ("zh", "ja", "th")
_EAST_ASIAN = ("zh", "zh-hant", "ja", "ko")


def _budget(language: Language) -> int:
    """Return how many n-grams to keep. The file must stay small, so most go to large scripts and common languages."""
    if language.name in _EAST_ASIAN:
        return 40_000
    if language.rarity < 4:
        return 14_000
    return 6_000


def main() -> None:
    found, pairs = [], PairCounts()
    for language in languages():
        words = weighted_words(language)
        found.append(ngram_weights(words, _budget(language), language.code in _UNSPACED))
        pairs.add(language, words)
    hashes = np.concatenate([each.hashes for each in found])
    columns = np.repeat(np.arange(len(found)), [len(each.hashes) for each in found])
    weights = np.rint(np.concatenate([each.weights for each in found]) * STEPS_PER_POINT).clip(-128, 127)
    order = np.flatnonzero(weights)[np.argsort(hashes[weights != 0], kind="stable")]
    distinct, sizes = np.unique(hashes[order], return_counts=True)

    table, cheapest = characters(), np.full(0x10000, np.inf)
    for language, each in zip(languages(), found, strict=True):
        cheapest[each.letters[1:]] = np.minimum(cheapest[each.letters[1:]], each.letter_costs[1:] + language.rarity / 2)
    np.savez(
        PATH,
        characters=table,
        letter_costs=np.minimum(cheapest[table["letter"]] * STEPS_PER_POINT, table["cost"]).astype(np.uint8),
        pages=np.array(pairs.pages),
        pair_costs=pairs.costs(),
        hashes=distinct,
        sizes=sizes.astype(np.uint8),
        entries=np.stack([columns[order], weights[order]], axis=1).astype(np.int8),
    )
    print(f"{PATH}: {len(found)} languages, {len(distinct):,} n-grams, {PATH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
