"""Recognises wide text, UTF-16 and UTF-32, that has no BOM, by comparing it with an 8-bit reading.

The start of the file is scored in each wide encoding, and as 8-bit text in which control bytes are costly.
`b"i\\x00d\\x00,\\x00"` is three ASCII characters in UTF-16LE, and six with NULs among them otherwise. A wide reading
must be likely text in itself, and win by a margin.
"""

import re
from functools import lru_cache

from ..core.charsets import try_decode, unit_size
from .kinds import CONTROL_COST
from .model import text_cost
from .ranking import rank
from .structure import control_bytes, without_padding
from .words import high_bytes, telling_words

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_SAMPLE_BYTES = 1024  # little, because every file is asked and up to five readings are scored
_ASCII_COST = 3.0  # points for each ASCII character, in either reading
_MAX_COST_PER_CHARACTER = 12.0  # points; random bytes cost about 16
_REQUIRED_MARGIN = 8.0  # points, because wide text without a BOM is the rarer case
_ASCII_RUN = re.compile("[\x00-\x7f]+")
# The high bytes of kana, ideographs and their punctuation, and those of Hangul.
_HAN_ROWS, _HANGUL_ROWS = bytes([0x20, 0x30, *range(0x4E, 0xA0), 0xFF]), bytes(range(0xAC, 0xD8))


def likeliest_byte_order(head: bytes, family: str) -> str:
    """Choose between the two byte orders of "utf-16" or "utf-32"."""
    data = without_padding(head)[:_SAMPLE_BYTES]
    return min((f"{family}-le", f"{family}-be"), key=lambda encoding: _wide_cost(data, encoding))


def wide_encoding(head: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 encoding of `head`, or None if it is better read as 8-bit text."""
    return _wide_encoding(without_padding(head)[:_SAMPLE_BYTES])


@lru_cache(maxsize=2)  # a file is asked about once for its sections, and once for its verdict
def _wide_encoding(data: bytes) -> str | None:
    controls = control_bytes(data)
    candidates = _WIDE if controls else _orders_without_controls(data)
    if not candidates:
        return None
    cost, encoding = min((_wide_cost(data, encoding), encoding) for encoding in candidates)
    if cost > _MAX_COST_PER_CHARACTER * (len(data) // unit_size(encoding)) + _REQUIRED_MARGIN:
        return None
    # A separator that repeats is no surprise, but each new control byte is.
    narrow = CONTROL_COST * len(set(controls)) + _ASCII_COST * (len(data) - len(high_bytes(data)))
    if narrow < cost + _REQUIRED_MARGIN:  # only then is it worth scoring the bytes outside ASCII too
        words = telling_words(data)
        if words:
            best = next(reading.text for reading in rank(words, also=["utf-8"]) if reading.text)
            narrow += _cost_beyond_ascii(best) * len(high_bytes(data)) / len(high_bytes(words))
    return encoding if cost + _REQUIRED_MARGIN <= narrow else None


def wide_but_for_line_ends(head: bytes) -> str | None:
    """Return the encoding of wide lines that a program joined with 8-bit line ends."""
    if 0 not in head:
        return None
    lines = without_padding(head)[:_SAMPLE_BYTES].replace(b"\r\n", b"\n").split(b"\n")[:-1]
    joined = b"".join(lines)
    if 0 not in joined or any(len(line) % 2 for line in lines):
        return None
    return wide_encoding(joined)


def _orders_without_controls(data: bytes) -> tuple[str, ...]:
    """Without NULs, wide text can only be a single line of an East Asian script."""
    if len(data) % 2 or data.isascii() or data.endswith(b"\n"):
        return ()
    even, odd = data[::2], data[1::2]
    return tuple(
        encoding
        for encoding, high, low in [("utf-16-le", odd, even), ("utf-16-be", even, odd)]
        if not high.translate(None, _HAN_ROWS) or (not high.translate(None, _HANGUL_ROWS) and min(low) < 0xA1)
        if try_decode(data, "utf-8") is None
    )


def _wide_cost(data: bytes, encoding: str) -> float:
    text = data.decode(encoding, "replace")
    in_ascii = text.encode("ascii", "ignore")
    faults = len(control_bytes(in_ascii)) + text.count("\ufffd")
    if data.endswith(b"\n") and not text.endswith("\n"):  # it ends as 8-bit text does
        faults += 1
    return _cost_beyond_ascii(text) + _ASCII_COST * len(in_ascii) + CONTROL_COST * faults


def _cost_beyond_ascii(text: str) -> float:
    """ASCII is priced by the byte, since codes and numbers are as likely in it as words."""
    return text_cost(_ASCII_RUN.sub(" ", text))
