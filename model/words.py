"""Gathers a language's words, each with a weight, in the forms that its code pages and its capitals give them.

The lists have no frequencies, so weights stand in for them: a stop word counts as 25 listed words. A word's weight is
shared among the ways in which files write it. Greek `οδός` is also counted as `οδοσ`, which is `ΟΔΟΣ` in lower case.
"""

import re
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import babel.localedata
import numpy as np
import stopwordsiso
from utf8_beam.decoding.core.languages import Language
from utf8_beam.decoding.detection.kinds import Kind

from .characters import LATIN, characters

_TESSERACT_VERSION = "1:4.1.0-2"
_LISTS = Path("build/model/words")
_MOST_WORDS = 120_000  # of one list, which bounds the time to build
_SHORT_WORD_WEIGHTS = {1: 3.0, 2: 3.0, 3: 2.0}  # the lists have no frequencies, and short words are the common ones
_CLDR_WEIGHT = 3.0  # in listed words: places, dates and units are what tables hold
_STOP_WORD_WEIGHT = 25.0  # they are the commonest words of all
_ASCII_WEIGHT = 0.3  # detection looks at the other words
_CLDR_LOCALES = {"no": "nb", "uz": "uz_Cyrl", "sr-latn": "sr_Latn", "zh-hant": "zh_Hant"}
# Tesseract's lists leave out the words that have these languages' rarer letters.
_LACKING = {
    "sk": "dĺžka dĺžky stĺp stĺpec stĺpca hĺbka predĺženie vĺn kĺb mĺkvy pozdĺž spĺňa dopĺňa vypĺňa",
    "ca": "veïna països raïm reduït produït traduït construït gratuït heroïna suïssa lluïsa ruïna",
}
_VIETNAMESE_TONES = re.compile("[\u0300\u0301\u0303\u0309\u0323]")


def weighted_words(language: Language) -> dict[str, float]:
    """Return words as the model sees them: one script, lower case, no vowel points."""
    listed = _tesseract(language.words) if language.words else []
    stride = 1 + len(listed) // _MOST_WORDS
    short = {} if language.code in ("zh", "ja", "ko") else _SHORT_WORD_WEIGHTS
    written = [(word, short[len(word)]) for word in listed if len(word) in short]
    written += [(word, 1.0) for word in listed[::stride] if len(word) not in short]
    written += [(word, _CLDR_WEIGHT) for word in _cldr(language)]
    common = [*sorted(stopwordsiso.stopwords(language.code)), *_LACKING.get(language.name, "").split()]
    written += [(word, _STOP_WORD_WEIGHT * (8 if len(word) == 1 else 1)) for word in common]

    page, words = next(iter(language.pages)), defaultdict[str, float](float)
    for word, weight in written:
        for form, share in _forms(word.translate(_folding()), language):
            for part in _runs().findall(form):
                # Word lists from the web have mojibake in them, which no code page of the language can encode.
                if language.code in ("vi", "ro", "fa", "ur") or part.encode(page, "replace").count(b"?") == 0:
                    words[part] += weight * share * (_ASCII_WEIGHT if part.isascii() else 1)
    scripts = characters()["script"]
    by_script = defaultdict[int, float](float)
    for word, weight in words.items():
        by_script[scripts[ord(word[0])]] += weight
    own = max(by_script, key=lambda script: by_script[script])
    return {word: weight for word, weight in words.items() if scripts[ord(word[0])] == own}


def _forms(word: str, language: Language) -> Iterator[tuple[str, float]]:
    """Yield the ways of writing a word, each with its share."""
    match language.name:
        case "el":  # capitals have no accents, and one sigma
            yield word, 0.7
            yield word.translate(str.maketrans("άέήίόύώΐΰς", "αεηιουωϊϋσ")), 0.25
            yield word.replace("ς", "σ"), 0.05
        case "tr" | "az":
            yield word, 0.7
            yield word.replace("ı", "i"), 0.3
        case "ro":
            yield word.translate(str.maketrans("șț", "şţ")), 0.5
            yield word.translate(str.maketrans("şţ", "șț")), 0.5
        case "fa" | "ur":
            yield word, 0.3
            yield word.replace("ی", "ي"), 0.7
        case "vi":
            yield word, 0.4
            yield "".join(char if char.encode("cp1258", "ignore") else _tone_apart(char) for char in word), 0.4
            yield "".join(map(_tone_apart, word)), 0.2
        case "th":
            yield word.replace("\u0e4d\u0e32", "\u0e33"), 1.0
        case "he-visual":
            yield word[::-1], 1.0
        case "ja-kana":  # banks write the small kana large
            if re.fullmatch("[ぁ-ゖァ-ヺー]+", word):
                narrow = unicodedata.normalize("NFD", word).translate(_half_widths())
                yield narrow, 0.7
                yield narrow.translate(str.maketrans("ｧｨｩｪｫｬｭｮｯ", "ｱｲｳｴｵﾔﾕﾖﾂ")), 0.3
        case _:
            yield word, 1.0


def _tone_apart(char: str) -> str:
    parts = unicodedata.normalize("NFD", char)
    return unicodedata.normalize("NFC", _VIETNAMESE_TONES.sub("", parts)) + "".join(_VIETNAMESE_TONES.findall(parts))


@cache
def _half_widths() -> dict[int, int]:
    katakana = {ord(unicodedata.normalize("NFKC", chr(code))): code for code in range(0xFF66, 0xFFA0)}
    return katakana | {code - 0x60: narrow for code, narrow in katakana.items() if 0x30A1 <= code <= 0x30F6}


@cache
def _folding() -> list[int | None]:
    return [None if kind == Kind.POINT else letter or 0x20 for letter, _, kind, *_ in characters().tolist()]


@cache
def _runs() -> re.Pattern[str]:
    scripts = characters()["script"]
    sets = ("".join(map(chr, np.flatnonzero(scripts == script))) for script in range(LATIN, scripts.max()))
    return re.compile("|".join(f"[{letters}]+" for letters in sets))


def _tesseract(name: str) -> list[str]:
    """Return the word list in one of Debian's Tesseract packages."""
    path = _LISTS / name
    if not path.exists():
        _LISTS.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as folder:

            def run(*command: object) -> None:
                subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)

            run("apt-get", "download", f"tesseract-ocr-{name.replace('_', '-')}={_TESSERACT_VERSION}")
            run("dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), ".")
            parts = ("it.lstm-unicharset", "it.lstm-word-dawg")
            run("combine_tessdata", "-e", next(Path(folder).rglob("*.traineddata")), *parts)
            run("dawg2wordlist", *parts, "words")
            path.write_bytes(Path(folder, "words").read_bytes())
    return sorted(path.read_text("utf-8").split())


def _cldr(language: Language) -> list[str]:
    """Return the words of a locale's data: countries, cities, languages, currencies, units and dates."""

    def strings(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            for inner in value.values():
                yield from strings(inner)

    data = babel.localedata.load(_CLDR_LOCALES.get(language.name, language.code))
    return sorted({word for text in strings(data) for word in text.split()})
