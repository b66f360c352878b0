"""Recognises EBCDIC, and lets the model choose among its national pages.

EBCDIC shares no letters with ASCII: `HELLO 1` is `C8 C5 D3 D3 D6 40 F1`. So a sample is a candidate if it has EBCDIC's
space or line ends, and none of ASCII's spaces and digits. Its words are then ranked in the EBCDIC pages together with
the likely other ones, and it is EBCDIC only if one of the former wins.
"""

import re
import string
from dataclasses import replace

from ..core.charsets import decode_loosely
from .pages import likely_texts, mainframe_pages
from .ranking import Hints, compare
from .statistics import verdict_of
from .verdict import BINARY, Verdict
from .words import sample_words

_ASCII_ONLY_BYTES = re.compile(rb"[ ,.0-9]")  # EBCDIC has no use for these bytes
_EBCDIC_SEPARATORS = re.compile(rb"[@%\x15]")  # its space, LF and NL
_WORD_BREAKS = re.compile(rb"[@%\x15\r\n\x05]+")
_DOUBLE_BYTE_RUN = re.compile(rb"\x0e(?:[\x40-\xfe]{2})+\x0f")
_NOT_LETTERS = dict.fromkeys(map(ord, string.digits + string.punctuation))
_NON_LETTER_COST = 2.5  # points for a digit or punctuation mark, which the model takes for granted
_WORD_BYTES = 1500  # bounds the time, since every EBCDIC page is scored


def mainframe_verdict(sample: bytes, hints: Hints) -> Verdict | None:
    """Return None if the sample is not EBCDIC."""
    if _ASCII_ONLY_BYTES.search(sample) or sample.isascii() or not _EBCDIC_SEPARATORS.search(sample):
        return None
    if sum(map(len, _DOUBLE_BYTE_RUN.findall(sample))) > len(sample) / 100:
        return Verdict(BINARY, "structure", "it shifts as IBM's double-byte host pages do", None, None, is_unknown=True)
    found = [word for word in dict.fromkeys(_WORD_BREAKS.split(sample)) if word]
    words = sample_words(found, _WORD_BYTES).replace(b" ", b"@")
    texts = likely_texts(words) | {"utf-8": decode_loosely(words, "utf-8")}
    texts |= {page: decode_loosely(words, page) for page in mainframe_pages()}
    handicaps = {text: _NON_LETTER_COST * (len(text) - len(text.translate(_NOT_LETTERS))) for text in texts.values()}
    readings = compare(words, texts, hints, handicaps)
    if readings[0].encoding not in mainframe_pages():
        return None
    return replace(verdict_of(readings, b"\n".join(found), hints, partial=False), firm=True)
