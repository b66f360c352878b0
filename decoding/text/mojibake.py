"""Recognises text that was garbled before it reached us, and undoes what is reversible. It goes word by word."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ..core.caching import cache_if_short
from ..core.charsets import try_decode
from ..core.results import NO_FLAGS, Flag
from ..detection.characters import has_rare_letters
from ..detection.model import text_cost
from ..detection.ranking import rank
from ..detection.statistics import SURE
from . import sieve


def _character_class(page: str, first: int, last: int) -> str:
    """Return a regex for a range of bytes, as a code page shows them."""
    return "[" + "".join(try_decode(bytes([byte]), page) or chr(byte) for byte in range(first, last + 1)) + "]"


_CONTINUATION = _character_class("cp1252", 0x80, 0xBF)[:-1] + "\x80-\x9f]"  # UTF-8's continuation bytes
_ODD_CONTINUATION = "".join(char for char in _CONTINUATION if char not in sieve.HARMLESS_CONTINUATIONS)
PLAIN_DAMAGE = (
    "\ufffd|锟斤拷|ï¿½",  # U+FFFD, and what it looks like after a further misreading
    "Ã[¡-ª¬¯-º¼-¿]",
    f"[a-z][ÂÃÄÅ]{_CONTINUATION}|(?:^|[ (])(?:Ã\xa0|Â[«°§©®£])|â€{_CONTINUATION}",
    f"[a-z][ĂĹ]{_character_class('cp1250', 0x80, 0xBF)}",
    f"(?:[ÎÏÐÑ×ØÙ]{_CONTINUATION}){{2}}",
    f"(?:[à-ï]{_ODD_CONTINUATION}{_CONTINUATION}){{2}}",
    f"(?:[РС]{_character_class('cp1251', 0x80, 0xBF)}){{3}}",
    f"(?:[ΞΟ]{_character_class('cp1253', 0x80, 0xBF)}){{3}}",
)
"""The kinds that need no model to be called damage, in a syntax that both Python and Arrow read."""
_PLAINLY_DAMAGED = re.compile("|".join(PLAIN_DAMAGE))
# The first half of a character whose second half was lost, in a record that is known to be garbled.
_REMNANT = re.compile("[a-zß-ÿ][ÂÃÄÅ]|[A-Z][ÂÅ](?![^\\W\\d])|â€|(?<![^\\W\\d])[ÃÅÐÑ](?![^\\W\\d])")

_LETTERS = re.compile("[^\x00-@\\[-`{-\x7f]*")
_WORD = re.compile("(?<![A-Za-z])[A-Za-z]*+[^\x00-\x7f]" + _LETTERS.pattern)
_EAST_ASIAN_RUN = re.compile("[^\x00-\x7f]{2,}")
_LATIN_1_RUN = re.compile("[\xa1-\xfe]{2,}")
_UTF8_SEQUENCES = re.compile(rb"((?:[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})+)")
# A word in capitals that ends in an accent and a closing mark spells valid UTF-8 by accident.
_CAPITALS_THEN_MARK = re.compile("(?<=[A-ZÀ-Þ])[À-ß][”»«“’…®™\xa0](?![^\\W\\d_])")
_REQUIRED_GAIN, _LOSS_COST = 10.0, 15.0
_GIBBERISH_COST = 11.0  # for each character outside ASCII
_MOST_LAYERS = 3
_LONG_TEXT_CHARACTERS = 300  # characters


class _Repair(NamedTuple):
    text: str
    is_lossy: bool = False
    """Whether it is garbled in a way that cannot be undone."""


Repairer = Callable[[str], Iterator[_Repair]]
"""Yields what a word was, if it went through one kind of misreading."""


def is_plainly_damaged(text: str) -> bool:
    return (
        "\ufffd" in text or "锟斤拷" in text or (sieve.has_mojibake_pair(text) and bool(_PLAINLY_DAMAGED.search(text)))
    )


def assess(text: str, repair: bool) -> tuple[str, Flag]:
    """Return the text, changed only if `repair` is set, and its flags."""
    if not sieve.is_suspect(text):
        return text, NO_FLAGS
    if not repair:
        is_damaged = is_plainly_damaged(text) or any(map(_proven_repairer, _words_to_try(text)))
        return text, Flag.DAMAGED if is_damaged else NO_FLAGS
    proven = tuple(dict.fromkeys(filter(None, map(_proven_repairer, _words_to_try(text)))))
    # In garbled company, a word that is too short to convince alone is taken to be garbled in the same way.
    restored = _WORD.sub(lambda word: _repair_word(word[0], proven).text, text) if proven else text
    if restored == text:
        return text, Flag.DAMAGED if proven or is_plainly_damaged(text) else NO_FLAGS
    is_left = (
        any(_repair_word(word, proven).is_lossy for word in _WORD.findall(text))
        or is_plainly_damaged(restored)
        or _REMNANT.search(restored)
        or any(map(_is_gibberish, _WORD.findall(restored)))
    )
    return restored, Flag.REPAIRED | Flag.DAMAGED if is_left else Flag.REPAIRED


def _words_to_try(text: str) -> Iterator[str]:
    """In a long text a sign says nothing of the other words, so only those that hold one are tried."""
    if len(text) <= _LONG_TEXT_CHARACTERS:
        yield from _WORD.findall(text)
        return
    stop = 0
    for at in sieve.weighted_positions(text):
        if at >= stop:
            before, after = _LETTERS.match(text[stop:at][::-1]), _LETTERS.match(text, at)
            assert before and after
            yield text[at - before.end() : (stop := after.end())]


@cache_if_short
def _proven_repairer(word: str) -> Repairer | None:
    """Return the undoing that makes a far better word of this one, if any does."""
    word = _CAPITALS_THEN_MARK.sub("", word)
    has_pair = sieve.has_mojibake_pair(word)
    if not has_pair and not any(_from_east_asian(word)):
        return None
    # Some of GBK's byte pairs are UTF-8 too, so the explanations compete.
    repairers = (_from_code_pages, _from_gbk_as_latin_1) if has_pair else ()
    gains = {
        repairer: _gain(word, candidate)
        for repairer in (*repairers, _from_east_asian)
        if (candidate := _cheapest(repairer(word)))
    }
    if _from_gbk_as_latin_1 in gains and not any(map(_is_plainly_chinese, _LATIN_1_RUN.findall(word))):
        del gains[_from_gbk_as_latin_1]
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > _REQUIRED_GAIN else None


@cache_if_short
def _repair_word(word: str, proven: tuple[Repairer, ...]) -> _Repair:
    """Undo one misreading after another. Each but the first must be proven by the word itself."""
    for _ in range(_MOST_LAYERS):
        candidate = _cheapest(each for repairer in proven for each in repairer(word))
        if not candidate or (_gain(word, candidate) < -_REQUIRED_GAIN and not candidate.is_lossy):
            break
        if candidate.is_lossy or candidate.text.count("\ufffd") > word.count("\ufffd"):
            return _Repair(word, is_lossy=True)
        word = candidate.text
        proven = tuple(filter(None, [_proven_repairer(word)]))
    return _Repair(word)


def _cheapest(found: Iterable[_Repair]) -> _Repair | None:
    return min(set(found), key=lambda candidate: (_cost(candidate), candidate), default=None)


def _gain(word: str, candidate: _Repair) -> float:
    return text_cost(word) - _cost(candidate)


def _cost(candidate: _Repair) -> float:
    return text_cost(candidate.text) + _LOSS_COST * candidate.is_lossy


def _is_gibberish(word: str) -> bool:
    beyond_ascii = len(word) - len(word.encode("ascii", "ignore"))
    return text_cost(word) > _GIBBERISH_COST * beyond_ascii + 4 * (len(word) - beyond_ascii + 1)


def _from_code_pages(word: str) -> Iterator[_Repair]:
    """Yield the word as it was, if UTF-8 was read in each page in turn."""
    for page in sieve.MOJIBAKE_PAGES:
        to_bytes, to_text = _sloppy_tables(page)
        if set(map(ord, word)) <= to_bytes.keys():
            parts = _UTF8_SEQUENCES.split(word.translate(to_bytes).encode("latin-1"))
            texts = [part.decode("latin-1").translate(to_text) for part in parts]
            is_lossy = any(char.isalpha() and not char.isascii() for char in "".join(texts[::2]))
            texts[1::2] = [part.decode("utf-8", "replace") for part in parts[1::2]]
            if len(parts) > 1:
                yield _Repair("".join(texts), is_lossy)


@cache
def _sloppy_tables(page: str) -> tuple[dict[int, int], dict[int, int]]:
    """Map characters to bytes and back. Programs pass a byte that the page lacks as the control of that number."""
    to_text = {byte: ord(try_decode(bytes([byte]), page) or chr(byte)) for byte in range(0x100)}
    return {code: code for code in range(0xA0)} | {code: byte for byte, code in to_text.items()}, to_text


def _from_gbk_as_latin_1(word: str) -> Iterator[_Repair]:
    restored = _LATIN_1_RUN.sub(lambda run: try_decode(run[0].encode("latin-1"), "gb18030") or run[0], word)
    if restored != word:
        yield _Repair(restored)


def _is_plainly_chinese(run: str) -> bool:
    is_alphabet_listing = list(run.lower()) == sorted(run.lower()) or list(run) == sorted(run)
    if len(run) < 4 or is_alphabet_listing:
        return False
    best = rank(run.encode("latin-1"))[0]
    return best.encoding == "gb18030" and best.probability >= SURE


def _from_east_asian(word: str) -> Iterator[_Repair]:
    for run in _EAST_ASIAN_RUN.findall(word) if max(word) >= "\u3000" else ():
        for original in _original_bytes(run):
            intact = original.decode("utf-8", "ignore")
            kept = len(intact.encode())
            is_lossy = kept < len(original)
            if kept < 0.75 * len(original) or has_rare_letters(intact):
                continue
            if not is_lossy or (len(intact) >= 2 and 2 * text_cost(intact) < text_cost(run)):
                yield _Repair(word.replace(run, intact), is_lossy)


def _original_bytes(run: str) -> Iterator[bytes]:
    for misreading in ("gb18030", "cp932"):
        try:
            yield b"\x80".join([part.encode(misreading) for part in run.split("€")])
        except UnicodeEncodeError:
            continue
