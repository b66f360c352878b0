"""The careful path: one trimmed record's bytes become text, or a rejection."""

import re
from collections.abc import Callable

from ..core import results
from ..core.errors import Rejected
from ..core.reasons import Reason
from .mojibake import assess
from .transcode import Decoded

# bcp writes an empty string as a NUL.
_NUL_CELL = re.compile("(?<![^,;\t|])\x00(?![^,;\t|\r\n])")


def read_record(raw: bytes, transcode: Callable[[bytes], Decoded], repair: bool) -> Decoded:
    """Return the text, encoding and flags of a record, or raise Rejected."""
    if len(raw) > results.MAX_RECORD_BYTES:
        raise results.too_long(len(raw))
    text, encoding, doubt = transcode(raw)
    if "\x00" in text:
        _require_few_nuls(raw, text, encoding)
    text, damage = assess(text, repair)
    return text, encoding, damage | doubt if doubt else damage


def _require_few_nuls(raw: bytes, text: str, encoding: str) -> None:
    """A lone NUL within a line is text; more of them are UTF-16, or a write that was torn."""
    rest = _NUL_CELL.sub(" ", text) if len(text) > 1 else text
    nuls = rest.count("\x00")
    if "\x00" in (rest[0], rest[-1]) or "\x00\x00" in rest or nuls > 1 + len(rest) // 8:
        count = text.count("\x00")
        raise Rejected(Reason.NUL_BYTES, encoding=encoding, count=count, at=max(0, raw.find(0)), bad=b"\x00")
