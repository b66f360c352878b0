"""Recognises mojibake, text that was garbled before it reached us, and undoes what is reversible.

UTF-8 that some program read as cp1252 turns `café` into `cafÃ©`. A *repairer* reverses one such misreading, by encoding
a word back to its bytes and decoding them rightly. It is *proven* if the language model finds the result far likelier
than the word. A record is flagged `damaged` if a repairer is proven on one of its words, or if it matches PLAIN_DAMAGE.
With `--repair` the proven repairers are applied, and the record stays `damaged` only if something could not be undone.
A code page that was read as cp1252 is proven by whole lines instead, in `as_latin.py`.
Only text that the sieve picks out is examined at all. Start at `assess`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ..core.caching import cache_if_short
from ..core.charsets import try_decode
from ..core.results import NO_FLAGS, Flag
from ..detection.characters import has_rare_letters
from ..detection.model import text_cost
from . import as_latin, sieve


def _character_class(page: str, first: int, last: int) -> str:
    """Return a regex for a range of bytes, as a code page shows them."""
    return "[" + "".join(try_decode(bytes([byte]), page) or chr(byte) for byte in range(first, last + 1)) + "]"


_CONTINUATION = _character_class("cp1252", 0x80, 0xBF)[:-1] + "\x80-\x9f]"  # UTF-8's continuation bytes
_ODD_CONTINUATION = "".join(char for char in _CONTINUATION if char not in sieve.HARMLESS_CONTINUATIONS)
PLAIN_DAMAGE = (
    "\ufffd|锟斤拷|ï¿½|ï»¿",  # U+FFFD, what it looks like after a further misreading, and a misread BOM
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
_GARBLED_BOM = "ï»¿"
_UTF8_SEQUENCES = re.compile(rb"((?:[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})+)")
# A word in capitals that ends in an accent and a closing mark is valid UTF-8 by accident.
_CAPITALS_THEN_MARK = re.compile("(?<=[A-ZÀ-Þ])[À-ß][”»«“’…®™\xa0](?![^\\W\\d_])")
# Costs are in points, as detection/model.py gives them.
_REQUIRED_GAIN = 10.0  # what a repair must save to be proven: about 20,000 to one, so that sound text is left alone
_LOSS_COST = 15.0  # added to a repair that leaves bytes unexplained, so that a complete one is preferred
_GIBBERISH_COST = 11.0  # for each character outside ASCII: a word that costs more is still garbled
_GIBBERISH_ASCII_COST = 4  # the allowance for each of its other characters, and for its end
_MIN_INTACT_SHARE = 0.75  # of the bytes behind East Asian mojibake, that must be UTF-8
_MOST_LAYERS = 3  # of misreadings on top of each other
# These are tried only if no Windows page explains a word: `Î®` is `ή` by cp1252, though cp850 makes it `ש`.
_RARE_MISREADINGS = ("cp850", "cp866", "koi8_r")
_LONG_TEXT_CHARACTERS = 300  # in a longer text, scoring every word would be slow


class _Repair(NamedTuple):
    text: str
    is_lossy: bool = False
    """Whether it is garbled in a way that cannot be undone."""


Repairer = Callable[[str], Iterator[_Repair]]
"""Yields what a word was, if it went through one kind of misreading."""


def is_plainly_damaged(text: str) -> bool:
    """Tell whether the text matches PLAIN_DAMAGE. The regex is slow, so cheaper tests come first."""
    if "\ufffd" in text or "锟斤拷" in text:
        return True
    return sieve.has_mojibake_pair(text) and bool(_PLAINLY_DAMAGED.search(text))


def assess(text: str, repair: bool, original_page: str | None = None) -> tuple[str, Flag]:
    """Return the text, changed only if `repair` is set, and its flags. `original_page` is the verdict's."""
    is_suspect = sieve.is_suspect(text)
    if not (is_suspect or original_page):
        return text, NO_FLAGS
    if repair and text.startswith(_GARBLED_BOM):
        restored, flags = assess(text.removeprefix(_GARBLED_BOM), repair, original_page)
        return restored, flags | Flag.REPAIRED
    if is_suspect:
        restored, flags = _assess_as_utf8(text, repair)
        is_settled = flags == Flag.REPAIRED and not original_page  # else the two explanations compete
        if is_settled or (flags and not repair):
            return restored, flags
    else:
        restored, flags = text, NO_FLAGS
    page = original_page or (sieve.has_mojibake_pair(text) and as_latin.page_of_line(text))
    if not page:
        return restored, flags
    from_page, is_lossy = as_latin.restore(text, page)
    if from_page == text or (restored != text and text_cost(restored) < text_cost(from_page)):
        return restored, flags
    if not repair:
        return text, Flag.DAMAGED
    if is_lossy or is_plainly_damaged(from_page):
        return from_page, Flag.REPAIRED | Flag.DAMAGED
    return from_page, Flag.REPAIRED


def _assess_as_utf8(text: str, repair: bool) -> tuple[str, Flag]:
    """Look for UTF-8 that was read in a code page."""
    if not repair:
        is_damaged = is_plainly_damaged(text) or any(map(_proven_repairer, _words_to_try(text)))
        return text, Flag.DAMAGED if is_damaged else NO_FLAGS
    proven = tuple(dict.fromkeys(filter(None, map(_proven_repairer, _words_to_try(text)))))
    if not proven:
        return text, Flag.DAMAGED if is_plainly_damaged(text) else NO_FLAGS
    # In garbled company, a word that is too short to convince alone is taken to be garbled in the same way.
    restored = _WORD.sub(lambda word: _repair_word(word[0], proven).text, text)
    if restored == text:
        return text, Flag.DAMAGED
    is_still_damaged = (
        any(_repair_word(word, proven).is_lossy for word in _WORD.findall(text))
        or is_plainly_damaged(restored)
        or _REMNANT.search(restored)
        or any(map(_could_be_undone, _WORD.findall(restored)))
        or any(map(_is_gibberish, _WORD.findall(restored)))
    )
    if is_still_damaged:
        return restored, Flag.REPAIRED | Flag.DAMAGED
    return restored, Flag.REPAIRED


def _words_to_try(text: str) -> Iterator[str]:
    """Yield the words with letters outside ASCII; of a long text, only those in which the sieve finds something."""
    if len(text) <= _LONG_TEXT_CHARACTERS:
        yield from _WORD.findall(text)
        return
    stop = 0
    for at in sieve.weighted_positions(text):
        if at >= stop:
            before, after = _LETTERS.match(text[stop:at][::-1]), _LETTERS.match(text, at)
            assert before and after
            stop = after.end()
            yield text[at - before.end() : stop]


@cache_if_short
def _proven_repairer(word: str) -> Repairer | None:
    """Return the repairer that makes a far better word of this one, if any does."""
    word = _CAPITALS_THEN_MARK.sub("", word)
    if sieve.has_mojibake_pair(word):
        repairers: list[Repairer] = [_from_code_pages, _from_east_asian]
    elif any(_from_east_asian(word)):
        repairers = [_from_east_asian]
    else:
        return None
    gains = {}
    for repairer in repairers:
        candidate = _cheapest(repairer(word))
        if candidate:
            gains[repairer] = _gain(word, candidate)
    best = max(gains, key=gains.__getitem__, default=None)
    if best and gains[best] > _REQUIRED_GAIN:
        return best
    return None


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
    cost = text_cost(candidate.text)
    if candidate.is_lossy:
        cost += _LOSS_COST
    return cost


def _could_be_undone(word: str) -> bool:
    """Tell whether a further repair, although not proven, would make a likelier word."""
    candidate = _cheapest(_from_code_pages(word))
    return bool(candidate and _gain(word, candidate) > 0)


def _is_gibberish(word: str) -> bool:
    in_ascii = len(word.encode("ascii", "ignore"))
    allowance = _GIBBERISH_COST * (len(word) - in_ascii) + _GIBBERISH_ASCII_COST * (in_ascii + 1)
    return text_cost(word) > allowance


def _from_code_pages(word: str) -> Iterator[_Repair]:
    """Yield the word as it was, if UTF-8 was read in each page in turn."""
    is_explained = False
    for page in sieve.MOJIBAKE_PAGES:
        if is_explained and page in _RARE_MISREADINGS:
            continue
        to_bytes, to_text = _sloppy_tables(page)
        page_has_every_character = set(map(ord, word)) <= to_bytes.keys()
        if page_has_every_character:
            # The odd parts are runs of UTF-8, and the even ones what lies between them.
            parts = _UTF8_SEQUENCES.split(word.translate(to_bytes).encode("latin-1"))
            texts = [part.decode("latin-1").translate(to_text) for part in parts]
            is_lossy = any(char.isalpha() and not char.isascii() for char in "".join(texts[::2]))
            texts[1::2] = [part.decode("utf-8", "replace") for part in parts[1::2]]
            if len(parts) > 1:
                yield _Repair("".join(texts), is_lossy)
                is_explained |= not is_lossy and page not in _RARE_MISREADINGS


@cache
def _sloppy_tables(page: str) -> tuple[dict[int, int], dict[int, int]]:
    """Map characters to bytes and back. Programs pass a byte that the page lacks as the control of that number."""
    to_text = {byte: ord(try_decode(bytes([byte]), page) or chr(byte)) for byte in range(0x100)}
    return {code: code for code in range(0xA0)} | {code: byte for byte, code in to_text.items()}, to_text


def _from_east_asian(word: str) -> Iterator[_Repair]:
    """Yield the word as it was, if UTF-8 was read as GBK or Shift_JIS."""
    if max(word) < "\u3000":
        return
    for run in _EAST_ASIAN_RUN.findall(word):
        for original in _original_bytes(run):
            intact = original.decode("utf-8", "ignore")
            kept = len(intact.encode())
            is_lossy = kept < len(original)
            if kept < _MIN_INTACT_SHARE * len(original) or has_rare_letters(intact):
                continue
            if not is_lossy or (len(intact) >= 2 and 2 * text_cost(intact) < text_cost(run)):
                yield _Repair(word.replace(run, intact), is_lossy)


def _original_bytes(run: str) -> Iterator[bytes]:
    for misreading in ("gb18030", "cp932"):
        try:
            yield b"\x80".join([part.encode(misreading) for part in run.split("€")])
        except UnicodeEncodeError:
            continue
