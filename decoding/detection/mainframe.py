"""Recognises EBCDIC, and lets the model choose among its national pages.

EBCDIC shares no letters with ASCII: `HELLO 1` is `C8 C5 D3 D3 D6 40 F1`. So a sample is a candidate if it has EBCDIC's
space, line ends or shifts, and none of ASCII's spaces and digits. Its words are ranked in the EBCDIC pages together
with the likely other ones, and it is EBCDIC only if one of the former wins. One that is mostly digits needs no words.
"""

import re
import string
from dataclasses import replace

from ..core.charsets import decode_loosely
from ..core.host import HOST_PAGES, SHIFT_IN, SHIFT_OUT
from .pages import likely_texts, mainframe_pages
from .ranking import Hints, Reading, compare
from .statistics import verdict_of
from .verdict import UNKNOWN, Verdict
from .words import sample_words

DOUBLE_BYTE_RUN = re.compile(rb"\x0e((?:[\x40-\xfe]{2})+)\x0f")
_ASCII_ONLY_BYTES = re.compile(rb"[ ,.0-9]")  # EBCDIC has no use for these bytes
_EBCDIC_SEPARATORS = re.compile(rb"[@%\x15\x0e]")  # its space, LF, NL and shift-out
_WORD_BREAKS = re.compile(rb"[@%\x15\r\n\x05\x00\x0e\x0f]+")
_DOUBLE_BYTE_WORD = re.compile(rb"(?:(?!@@)..){1,20}+|@@", re.DOTALL)  # `@@` is the wide space
_DIGITS = bytes(range(0xF0, 0xFA))
_NUMBER = re.compile(rb"[\xf0-\xf9]{3,}[\xc0\xd0]?")  # with a zoned sign, which is a letter in some pages
_ZEROS = b"\xf0" * 3  # no language has this letter thrice
_NUMERIC_SHARE = 0.5  # of the bytes that are not spaces
_LEAST_DIGITS = 16
_KATAKANA_PAGES = ("cp930", "cp939")  # their single bytes are pages 290 and 1027, which need no shifts
_KATAKANA = re.compile("[\uff66-\uff9f]")
_LEAST_KATAKANA = 3  # distinct ones
_NOT_LETTERS = dict.fromkeys(map(ord, string.digits + string.punctuation))
_NON_LETTER_COST = 2.5  # points for a digit or punctuation mark, which the model takes for granted
_WORD_BYTES = 1500  # bounds the time, since every EBCDIC page is scored


def mainframe_verdict(sample: bytes, hints: Hints, is_partial: bool) -> Verdict | None:
    """Return None if the sample is not EBCDIC. It `is_partial` if its source has more."""
    if _ASCII_ONLY_BYTES.search(sample) or (sample.isascii() and not _has_only_pairs(sample)):
        return None
    is_numeric = _is_numeric(sample)
    if not (is_numeric or _EBCDIC_SEPARATORS.search(sample)):
        return None
    shifted = _double_byte_words(sample)
    unshifted = DOUBLE_BYTE_RUN.sub(b"@", sample)
    if is_numeric or shifted:  # then only the page is in question, and numbers read alike in all
        unshifted = _NUMBER.sub(b"@", unshifted)
    found = shifted + [word for word in dict.fromkeys(_WORD_BREAKS.split(unshifted)) if word]
    words = sample_words(found, _WORD_BYTES).replace(b" ", b"@")
    texts = {page: decode_loosely(words, page) for page in _candidate_pages(words, bool(shifted))}
    # Many bytes of pairs are ASCII letters, which cost little, so other encodings compete only where pairs are few.
    if not is_numeric and 4 * len(b"".join(shifted)) < len(words):
        texts |= likely_texts(words) | {"utf-8": decode_loosely(words, "utf-8")}
    handicaps = {text: _NON_LETTER_COST * (len(text) - len(text.translate(_NOT_LETTERS))) for text in texts.values()}
    readings = compare(words, texts, hints, handicaps)
    if is_numeric or shifted:  # noise is priced for ASCII, in which the lower half of a pair is free
        readings = _without_noise(readings)
    if not readings or readings[0].encoding not in mainframe_pages():
        return None
    verdict = replace(verdict_of(readings, b"\n".join(found), hints, partial=False), firm=True)
    if is_partial and set(_KATAKANA_PAGES) <= set(readings[0].pages):
        # They have the same kanji, but their katakana and small letters change places, and the sample has neither.
        sister = "cp930" if verdict.encoding in ("cp939", "cp1399") else "cp939"
        verdict = replace(verdict, doubted=(*verdict.doubted, sister))
    return verdict


def _has_only_pairs(sample: bytes) -> bool:
    """Terminals and ISO 2022 shift too, but have ASCII's letters, escapes or line ends between the shifts."""
    between, runs = DOUBLE_BYTE_RUN.subn(b"", sample)
    return runs > 0 and not _EBCDIC_SEPARATORS.sub(b"", between).strip(b"\r")


def _is_numeric(sample: bytes) -> bool:
    digits = len(sample) - len(sample.translate(None, _DIGITS))
    if digits < max(_LEAST_DIGITS, _NUMERIC_SHARE * (len(sample) - sample.count(b"@"))) or b"\n" in sample:
        return False
    return _ZEROS in sample or set(_DIGITS) <= set(sample)


def _double_byte_words(sample: bytes) -> list[bytes]:
    """Return short distinct stretches of pairs, each between shifts of its own."""
    words = (word for run in dict.fromkeys(DOUBLE_BYTE_RUN.findall(sample)) for word in _DOUBLE_BYTE_WORD.findall(run))
    return [SHIFT_OUT + word + SHIFT_IN for word in dict.fromkeys(words)]


def _candidate_pages(words: bytes, has_shifts: bool) -> list[str]:
    if has_shifts:
        return mainframe_pages()
    return [page for page in mainframe_pages() if page not in HOST_PAGES or _may_be_katakana(words, page)]


def _may_be_katakana(words: bytes, page: str) -> bool:
    """A Western symbol or two, such as `º`, must not make a file Japanese."""
    if page not in _KATAKANA_PAGES:
        return False
    return len(set(_KATAKANA.findall(decode_loosely(words, page)))) >= _LEAST_KATAKANA


def _without_noise(readings: list[Reading]) -> list[Reading]:
    texts = [reading for reading in readings if reading.encoding != UNKNOWN and reading.probability]
    whole = sum(reading.probability for reading in texts)
    return [reading._replace(probability=reading.probability / whole) for reading in texts]
