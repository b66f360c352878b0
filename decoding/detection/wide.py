"""Recognises UTF-16 and UTF-32 that have no BOM, by comparing them with an 8-bit reading."""

from ..charsets import unit_size
from .alphabets import CONTROL_COST
from .characters import text_cost
from .opinions import normalizer_accepts
from .ranking import ASCII_BYTE_COST, rank
from .structure import control_bytes, without_padding
from .words import high_bytes, telling_words

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_SAMPLE_BYTES = 4096
_MAX_COST_PER_CHARACTER = 10.0  # random bytes cost about 14
_REQUIRED_LEAD = 8.0


def likeliest_byte_order(head: bytes, family: str) -> str:
    """Choose between the two byte orders of "utf-16" or "utf-32"."""
    data = without_padding(head)[:_SAMPLE_BYTES]
    return min((f"{family}-le", f"{family}-be"), key=lambda encoding: _wide_cost(data, encoding))


def wide_encoding(head: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 encoding of `head`, or None if it is better read as 8-bit text."""
    data = without_padding(head)[:_SAMPLE_BYTES]
    controls = control_bytes(data)
    # Without NULs, wide text can only be a single line that has no ASCII in it.
    if not controls and (data.isascii() or data.endswith(b"\n") or len(data) % 2):
        return None
    cost, encoding = min((_wide_cost(data, encoding), encoding) for encoding in _WIDE)
    if cost > _MAX_COST_PER_CHARACTER * (len(data) // unit_size(encoding)):
        return next((encoding for encoding in _WIDE if _is_rare_script(data, encoding)), None)
    # A separator that repeats is no surprise, but each new control byte is.
    narrow = CONTROL_COST * len(set(controls)) + ASCII_BYTE_COST * (len(data) - len(high_bytes(data)))
    if narrow < cost + _REQUIRED_LEAD and (words := telling_words(data)):
        best = min(rank(words)[0].cost, text_cost(words.decode("utf-8", "replace")))
        narrow += best * len(high_bytes(data)) / len(high_bytes(words))
    return encoding if cost + _REQUIRED_LEAD <= narrow else None


def _is_rare_script(data: bytes, encoding: str) -> bool:
    """Text in a script that the scorer thinks rare still has whole ASCII characters among its letters."""
    text = data.decode(encoding, "replace")
    has_ascii = text.count(" ") + text.count("\n") >= max(1, len(text) / 50)
    return has_ascii and "\ufffd" not in text[:-1] and normalizer_accepts(text[:-1].encode(encoding), encoding)


def _wide_cost(data: bytes, encoding: str) -> float:
    text = data.decode(encoding, "replace")
    in_ascii = text.encode("ascii", "ignore")
    faults = len(control_bytes(in_ascii)) + text.count("\ufffd")
    faults += data.endswith(b"\n") and not text.endswith("\n")  # it ends as 8-bit text does
    return text_cost(text) + ASCII_BYTE_COST * len(in_ascii) + CONTROL_COST * faults
