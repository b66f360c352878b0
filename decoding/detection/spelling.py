"""Scores bytes as words of every language in each of its single-byte code pages, all at once.

A word costs the sum of its letters (how common is each?) and of its pairs of neighbours (is the
letter case sane, is it one script, does the language put these side by side?).
"""

import math
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from .alphabets import BAD_BYTE_COST, CONTROL_COST, RARE_SYMBOL_COST, SYMBOL_COSTS, Alphabet, alphabets

Costs = NDArray[np.float32]

_VOWELS = "aeiouyæøœıаеиоуыэюяіїєәөұүӯαεηιουωะาำเแโใไัิีึืุู็่้๊๋์"
_FOREIGN_LETTER_COST = 8.5  # names bring in letters from other languages
_OTHER_SCRIPT_COST = 12.0
_BOX_COST, _RULE_COST = 7.0, 2.5
# Percent of letters that the first, second... commonest letter of an alphabet takes.
_RANK_SHARES = [12.5, 9.5, 8.3, 7.4, 6.8, 6.2, 5.7, 5.1, 4.5, 4, 3.5, 3.1, 2.8, 2.4, 2.1, 1.8, 1.6, 1.4]
_RANK_SHARES += [1.1, 0.9, 0.7, 0.45, 0.25, 0.15, 0.1, 0.05]
_ASCII_SHARES = dict(zip("eainrtsoludmckpghvbzfyjwxq", _RANK_SHARES, strict=True))
_WORD_EDGE_SHARE = 0.17
_ASCII_WEIGHT = 0.6  # names and English words blur what ASCII letters say about the language


class _Kind(IntEnum):
    EDGE = 0
    DIGIT = 1
    ASCII_LOWER = 2
    ASCII_UPPER = 3
    LOWER = 4
    UPPER = 5
    OPENING = 6
    CLOSING = 7
    JOINING = 8
    SYMBOL = 9
    BOX = 10


_PUNCTUATION = {
    **dict.fromkeys("„‚¿¡µ", _Kind.OPENING),
    **dict.fromkeys("”®™…²³°ºª،؟؛", _Kind.CLOSING),
    **dict.fromkeys("“‘’´«»‹›–—·×׳״־\xa0\xad\u200e\u200f", _Kind.JOINING),
}

# What it costs for the kind in a column to follow the kind in a row.
# fmt: off
_LATIN_SHAPES = np.array([
    # edge digit  a    A    é    É  open close join symb  box
    [0.0, 0.0, 0.0, 0.0, 2.3, 2.6, 0.2, 1.5, 0.5, 0.5, 0.5],
    [0.0, 0.0, 0.0, 0.0, 5.0, 5.5, 2.0, 0.5, 1.0, 0.5, 3.0],
    [0.0, 0.0, 0.0, 0.0, 0.2, 7.5, 7.0, 0.2, 2.0, 4.5, 5.0],
    [0.0, 0.0, 0.0, 0.0, 1.5, 2.5, 7.0, 2.0, 3.0, 4.5, 5.0],
    [1.5, 5.0, 0.3, 6.5, 2.0, 8.5, 7.0, 3.0, 3.5, 5.5, 6.0],
    [2.5, 5.0, 0.8, 1.2, 2.3, 3.0, 7.0, 4.0, 4.5, 5.5, 6.0],
    [4.0, 2.0, 0.8, 0.5, 2.5, 2.5, 4.0, 5.0, 4.0, 4.0, 6.0],
    [0.3, 2.5, 5.0, 3.0, 6.5, 6.5, 5.0, 2.0, 2.5, 4.0, 6.0],
    [0.6, 1.5, 2.0, 1.8, 3.5, 3.5, 3.0, 3.0, 2.0, 2.5, 5.0],
    [0.6, 0.8, 4.5, 4.0, 6.0, 6.0, 5.0, 4.0, 2.5, 3.0, 5.0],
    [0.5, 3.0, 4.5, 3.5, 6.0, 5.0, 6.0, 6.0, 5.0, 5.0, -1.5],
], np.float32)
# fmt: on


def _shapes(latin: bool) -> Costs:
    shapes = _LATIN_SHAPES.copy()
    if not latin:  # words consist of the script's letters, and seldom touch ASCII ones
        in_ascii, own = slice(_Kind.ASCII_LOWER, _Kind.LOWER), slice(_Kind.LOWER, _Kind.OPENING)
        shapes[own, _Kind.OPENING :] = shapes[in_ascii, _Kind.OPENING :] + 1
        shapes[_Kind.OPENING :, own] = shapes[_Kind.OPENING :, in_ascii]
        shapes[in_ascii, own] = shapes[own, in_ascii] = 6.5
        shapes[own, own] = [[0.2, 6.5], [0.5, 0.7]]
        shapes[_Kind.EDGE, own] = [0.6, 1.0]
        shapes[own, _Kind.EDGE] = [1.8, 2.3]
    return shapes


@cache
def _kind(char: str) -> _Kind:
    if char.isascii():
        if char.isalpha():
            return _Kind.ASCII_UPPER if char.isupper() else _Kind.ASCII_LOWER
        return _Kind.DIGIT if char.isdigit() else _Kind.EDGE
    if char in _PUNCTUATION:
        return _PUNCTUATION[char]
    if unicodedata.category(char) in ("Ll", "Lu", "Lo", "Mn") and char != "ƒ":
        return _Kind.UPPER if char.isupper() else _Kind.LOWER
    return _Kind.BOX if "\u2500" <= char <= "\u25a0" else _Kind.SYMBOL


@cache
def _script(char: str) -> str:
    return unicodedata.name(char, "?").split()[0]


@cache
def _is_vowel(letter: str) -> bool:
    return letter != "й" and unicodedata.normalize("NFD", letter)[0].lower() in _VOWELS


class _Language:
    """An alphabet as a square table of pair costs. Each kind, then each letter, has a row."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet, self.latin = alphabet, bool(alphabet.ascii)
        self.script = "LATIN" if self.latin else _script(next(iter(alphabet.letters)))
        self.letters = [*ascii_lowercase, *alphabet.letters]
        self.letter_costs = alphabet.letter_costs()
        self.letter_costs |= {
            letter.upper(): cost for letter, cost in self.letter_costs.items() if len(letter.upper()) == 1
        }
        forms = {form: at for at, letter in enumerate(self.letters) for form in (letter.upper(), letter)}
        forms |= {letter: at for at, letter in enumerate(self.letters)} | {"I": self.letters.index("i")}
        forms = {form: at for form, at in forms.items() if len(form) == 1}
        self.rows = {form: row for row, form in enumerate(forms, len(_Kind))}

        # An apostrophe that the language lists is spelt like one of its letters.
        kinds = [*_Kind, *(_Kind.LOWER if form == "’" else _kind(form) for form in forms)]
        edge, stranger = len(self.letters), len(self.letters) + 1
        neighbours = [edge, *[stranger] * (len(_Kind) - 1), *forms.values()]
        self.pair_costs: Costs = (
            _shapes(self.latin)[np.ix_(kinds, kinds)] + self._habit_costs()[np.ix_(neighbours, neighbours)]
        )
        if "’" in self.rows:
            self.pair_costs[self.rows["’"]] = np.minimum(self.pair_costs[self.rows["’"]], 3)

    def row(self, char: str) -> int:
        return self.rows.get(char) or _kind(char)

    def cost(self, char: str) -> float:
        if char in self.letter_costs:
            return self.letter_costs[char]
        if _kind(char) in (_Kind.LOWER, _Kind.UPPER):
            return _FOREIGN_LETTER_COST if _script(char) == self.script else _OTHER_SCRIPT_COST
        if _kind(char) == _Kind.BOX:
            return _RULE_COST if char in "─═" else _BOX_COST
        if char == "\ufffd":
            return BAD_BYTE_COST
        if char in SYMBOL_COSTS:
            return SYMBOL_COSTS[char] - self.alphabet.symbols
        return CONTROL_COST if char < "\xa0" else RARE_SYMBOL_COST

    def _habit_costs(self) -> Costs:
        """Compare each pair with chance. The last two rows are a word's edge and any other character."""
        letters, alphabet = [*self.letters, "_"], self.alphabet
        own = {letter: at for at, letter in enumerate(letters)}
        shares = np.array([100 * _ASCII_SHARES[letter] * self.latin for letter in ascii_lowercase])
        shares = np.append(shares, list(alphabet.letters.values()))
        shares = np.append(shares / shares.sum() * (1 - _WORD_EDGE_SHARE), _WORD_EDGE_SHARE)
        vowels = np.array([_is_vowel(letter) for letter in letters])
        groups = {"V": vowels, "C": ~vowels & np.array([letter.isalpha() for letter in letters])}

        @cache
        def against_chance(usual: str, trust: float) -> NDArray[np.float64]:
            fits = np.zeros(len(letters), bool)
            for name in usual:
                fits[groups[name] if name in groups else own[name]] = True
            chance = min(shares[fits].sum(), trust)
            return np.where(fits, math.log(chance / trust), math.log((1 - chance) / (1 - trust)))

        before, after = np.zeros((2, len(letters) + 1, len(letters) + 1), np.float32)
        if self.script in ("LATIN", "CYRILLIC", "GREEK"):  # vowels and consonants take turns
            for letter in alphabet.letters:
                usual = against_chance("C_", 0.87) if _is_vowel(letter) else against_chance("V_", 0.72)
                before[:-1, own[letter]] = after[own[letter], :-1] = usual
        for habit in alphabet.habits:
            preceding, subjects, following = habit.split("|")
            for letter in subjects:
                if preceding:
                    before[:-1, own[letter]] = against_chance(preceding, 0.95)
                if following:
                    after[own[letter], :-1] = against_chance(following, 0.95)
        costs: Costs = before + after
        costs[26:-2, 26:-2] *= 0.6  # both letters have had their say about the same pair
        for letter, share in zip(alphabet.ascii, _RANK_SHARES, strict=False):
            costs[:, own[letter]] += _ASCII_WEIGHT * np.log(_ASCII_SHARES[letter] / share)
        if self.latin:
            costs[:26, :26] += 0.004 * len(alphabet.pairs)  # pays for the bonus that follows
        for pair in alphabet.pairs:
            costs[own[pair[0]], own[pair[1]]] -= 0.5
        return costs


@dataclass
class Spellers:
    """Every pairing of a language with one of its code pages: one column of each table."""

    pairings: list[tuple[Alphabet, str]]
    byte_costs: Costs
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    pair_costs: Costs

    def __post_init__(self) -> None:
        # By pair of bytes, and filled in as pairs turn up: a job meets only a part of them.
        self._by_pair = np.zeros((0x10000, len(self.pairings)), np.float32)
        self._known = np.zeros(0x10000, bool)

    def costs(self, words: bytes) -> Costs:
        """Return the cost of space-separated `words` under each pairing."""
        pairs = np.ndarray(len(words) + 1, ">u2", b" %b " % words, strides=(1,)).astype(np.intp)
        if not (known := self._known.take(pairs)).all():
            new = np.array(list(set(pairs[~known].tolist())))  # np.unique would import numpy.ma
            first, second = new >> 8, new & 0xFF
            self._by_pair[new] = self.pair_costs.take(self.rows[first] + self.columns[second]) + self.byte_costs[second]
            self._known[new] = True
        total: Costs = np.einsum("pm->m", self._by_pair.take(pairs, axis=0))
        return total


@cache
def spellers() -> Spellers:
    pairings, byte_costs, rows, columns, tables = [], [], [], [], []
    start = 0
    for language in map(_Language, alphabets()):
        for page in language.alphabet.pages:
            chars = bytes(range(256)).decode(page, "replace")
            places = np.array([language.row(char) for char in chars], np.intp)
            pairings.append((language.alphabet, page))
            byte_costs.append([0.0] * 128 + [language.cost(char) for char in chars[128:]])
            rows.append(start + places * len(language.pair_costs))
            columns.append(places)
        tables.append(language.pair_costs.ravel())
        start += language.pair_costs.size
    by_byte = (np.array(byte_costs, np.float32), np.array(rows), np.array(columns))
    return Spellers(pairings, by_byte[0].T.copy(), by_byte[1].T.copy(), by_byte[2].T.copy(), np.concatenate(tables))
