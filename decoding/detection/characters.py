"""Scores decoded text by how common its characters are, and how often it changes script."""

import re
import tomllib
import unicodedata
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .alphabets import BAD_BYTE_COST, CONTROL_COST, RARE_SYMBOL_COST, SYMBOL_COSTS, alphabets

ANY_LANGUAGE = "any"
_RARE_COST = 14.5
_UNUSED_COST = 17.0
_ASTRAL = 0x10000  # one entry stands for every character above the basic plane

# Code ranges of each standard's common (level 1) and less common (level 2) characters.
_STANDARDS = {
    "zh-hans": ("gb2312", (0xB0A1, 0xD7F9), (0xD8A1, 0xF7FE)),
    "zh-hant": ("big5", (0xA440, 0xC67E), (0xC940, 0xF9D5)),
    "ja": ("euc_jp", (0xB0A1, 0xCFD3), (0xD0A1, 0xF4A6)),
    "ko": ("euc_kr", (0xB0A1, 0xC8FE), (0xCAA1, 0xFDFE)),
}


class _Script(IntEnum):
    EDGE = 0
    ASCII = 1
    LATIN = 2
    SYMBOL = 3
    IDEOGRAPH = 4
    HANGUL = 5
    HALF_KANA = 6
    GREEK = 7
    CYRILLIC = 8
    HEBREW = 9
    ARABIC = 10
    OTHER = 11


_BLOCKS = [
    (0x80, 0xBF, _Script.SYMBOL),
    (0xC0, 0x36F, _Script.LATIN),
    (0x370, 0x3FF, _Script.GREEK),
    (0x400, 0x52F, _Script.CYRILLIC),
    (0x590, 0x5FF, _Script.HEBREW),
    (0x600, 0x6FF, _Script.ARABIC),
    (0x1E00, 0x1EFF, _Script.LATIN),
    (0x2000, 0x303F, _Script.SYMBOL),
    (0x3040, 0x9FFF, _Script.IDEOGRAPH),
    (0xAC00, 0xD7A3, _Script.HANGUL),
    (0xF900, 0xFAFF, _Script.IDEOGRAPH),
    (0xFE00, _ASTRAL, _Script.SYMBOL),
    (0xFF61, 0xFF9F, _Script.HALF_KANA),
]


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def text_cost(text: str, language: str = ANY_LANGUAGE) -> float:
    """Return the cost of the characters outside ASCII, and of their neighbours."""
    codes = code_points(f" {text} ").astype(np.intp)
    scripts = _scripts().take(codes, mode="clip")
    neighbours = np.ndarray(len(text) + 1, ">u2", scripts, strides=(1,))
    return float(
        np.add.reduce(character_costs(language).take(codes[1:], mode="clip") + _change_costs().take(neighbours))
    )


def two_byte_characters(text: str) -> frozenset[str]:
    """Return the characters that take two bytes in UTF-8, which legacy bytes can yield by accident."""
    return frozenset(char for char in set(text) if "\x80" <= char < "\u0800")


@cache
def everyday_alphabets() -> frozenset[str]:
    """Return the two-byte characters that are no surprise."""
    letters = "".join(letter for alphabet in alphabets() for letter in alphabet.letters)
    return two_byte_characters("".join(map(chr, range(0xA0, 0x180))) + letters + letters.upper())


def has_odd_letters(text: str) -> bool:
    return bool(_odd_letter().search(text))


@cache
def _odd_letter() -> re.Pattern[str]:
    return re.compile(f"[{''.join(sorted(set(map(chr, range(0x80, 0x800))) - everyday_alphabets()))}]")


@cache
def standard_set(language: str, level: int) -> NDArray[np.uint32]:
    codec, *levels = _STANDARDS[language]
    first, last = levels[level - 1]
    codes = np.arange(first, last + 1, dtype=">u2")
    trail = codes & 0xFF
    assigned = ((trail >= 0xA1) & (trail <= 0xFE)) | ((codec == "big5") & (trail >= 0x40) & (trail <= 0x7E))
    return code_points(codes[assigned].tobytes().decode(codec, "ignore"))


@cache
def common_ideographs() -> NDArray[np.uint32]:
    return np.concatenate([standard_set(language, 1) for language in ("zh-hans", "zh-hant", "ja")])


@cache
def character_costs(language: str) -> NDArray[np.float32]:
    if language == ANY_LANGUAGE:
        return _costs_in_any_language()
    costs = np.full(_ASTRAL + 1, _RARE_COST, np.float32)
    costs[0xE000:0xF900] = _UNUSED_COST
    costs[:0x80], costs[0x80:0xA0] = 0, CONTROL_COST
    costs[0x2010:0x2700] = costs[0x3000:0x3100] = costs[0xFF01:0xFF5F] = costs[0x391:0x452] = 10.5
    costs[0xFF10:0xFF1A] = costs[0x2460:0x246A] = 7.5
    costs[code_points("：；！？（）“”「」『』【】《》・·…—～〜－％／￥€\u3000")] = 6.5
    costs[code_points("，。、")] = 4.0
    costs[0xFFFD] = BAD_BYTE_COST + 3
    if language != "ko":
        costs[common_ideographs()] = 12.5
    costs[standard_set(language, 2)] = 12.5
    costs[standard_set(language, 1)] = 9.8 if language == "zh-hant" else 9.4
    lists = _everyday_ideographs()
    for rank, cost in [("common", 7.1), ("commonest", 5.6)]:
        chars = lists[language][rank] + (lists["zh-hans"][rank] if language == "zh-hant" else "")
        costs[code_points("".join(chars.split()))] = cost - (0.7 if language == "ko" else 0)
    if language == "ja":
        costs[0x3041:0x3094], costs[0x30A1:0x30F7], costs[0xFF66:0xFFA0] = 5.0, 5.4, 4.6
        costs[code_points("ーのにはをたがでてとしンス")] = 4.0
        costs[code_points("ﾞﾝｼｲｳｶﾄﾀｸｽﾙｰ")] = 3.3
        costs[code_points("々髙﨑")] = 8.5
    return costs


def _costs_in_any_language() -> NDArray[np.float32]:
    costs: NDArray[np.float32] = np.min([character_costs(language) for language in _STANDARDS], axis=0)
    costs[0xA0:0x180] = 8.0
    costs[0x180:0x800] = 12.0
    costs[0x531:0x587] = costs[0x900:0xE00] = costs[0xE80:0x1100] = costs[0x1200:0x1380] = 6.0
    costs[0x1780:0x17EA] = costs[0x1EA0:0x1EFA] = costs[0x300:0x30D] = 6.0
    costs[_ASTRAL] = RARE_SYMBOL_COST
    costs[0xFFFD] = RARE_SYMBOL_COST
    costs[[code for code in range(0x180, 0x800) if unicodedata.category(chr(code)) == "Cn"]] = _UNUSED_COST
    for symbol, cost in SYMBOL_COSTS.items():
        costs[ord(symbol)] = cost
    for alphabet in alphabets():
        for letter, cost in alphabet.letter_costs().items():
            for form, extra in [(letter, 0.5), (letter.upper(), 2.0)]:
                if len(form) == 1 and not form.isascii():
                    costs[ord(form)] = min(costs[ord(form)], cost + extra + alphabet.rarity / 2)
    return costs


@cache
def _everyday_ideographs() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("ideographs.toml").read_text("utf-8"))


@cache
def _scripts() -> NDArray[np.uint8]:
    scripts = np.full(_ASTRAL + 1, _Script.OTHER, np.uint8)
    scripts[:0x80] = [_Script.ASCII if chr(code).isalpha() else _Script.EDGE for code in range(0x80)]
    for first, last, script in _BLOCKS:
        scripts[first : last + 1] = script
    return scripts


@cache
def _change_costs() -> NDArray[np.float32]:
    costs = np.full((len(_Script), 0x100), 6.0, np.float32)
    np.fill_diagonal(costs, 0.2)
    costs[_Script.SYMBOL, :] = costs[:, _Script.SYMBOL] = 0.5
    exceptions: list[tuple[int, int | slice, float]] = [
        (_Script.EDGE, slice(None), 0.8),
        (_Script.ASCII, slice(_Script.IDEOGRAPH, _Script.GREEK), 3.5),
        (_Script.ASCII, _Script.SYMBOL, 2.0),
        (_Script.ASCII, _Script.LATIN, 0.3),
        (_Script.IDEOGRAPH, slice(_Script.HANGUL, _Script.GREEK), 3.5),
        (_Script.LATIN, _Script.LATIN, 2.0),
    ]
    for one, other, cost in exceptions:
        costs[one, other] = costs[other, one] = cost
    costs[: _Script.LATIN, : _Script.LATIN] = 0
    return costs.ravel()
