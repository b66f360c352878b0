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
# RFC 5424 puts a BOM before a message. A daemon that writes it to a file opens the line with the time instead.
_SYSLOG_OPENING = r"(?:\d+ )?<\d{1,3}>|\d{4}-\d\d-\d\dT|[A-Z][a-z]{2} [ \d]\d \d\d:"
_SYSLOG_BOM = re.compile(f"^((?:{_SYSLOG_OPENING})[^\ufeff]* )\ufeff")


def read_record(
    raw: bytes, transcode: Callable[[bytes], Decoded], repair: bool, original_page: str | None = None
) -> Decoded:
    """Return the text, encoding and flags of a record, or raise Rejected."""
    if len(raw) > results.MAX_RECORD_BYTES:
        raise results.too_long(len(raw))
    text, encoding, doubt = transcode(raw)
    if "\x00" in text:
        _require_few_nuls(raw, text, encoding)
    if " \ufeff" in text:
        text = _SYSLOG_BOM.sub(r"\1", text)
    text, flags = assess(text, repair, original_page)
    if doubt:  # an enum's `|` is slow, and seldom needed here
        flags |= doubt
    return text, encoding, flags


def _require_few_nuls(raw: bytes, text: str, encoding: str) -> None:
    """A lone NUL within a line is text; more of them are UTF-16, or a write that was torn."""
    rest = _NUL_CELL.sub(" ", text) if len(text) > 1 else text
    is_at_an_end = "\x00" in (rest[0], rest[-1])
    are_many = rest.count("\x00") > 1 + len(rest) // 8
    if is_at_an_end or are_many or "\x00\x00" in rest:
        count = text.count("\x00")
        raise Rejected(Reason.NUL_BYTES, encoding=encoding, count=count, at=max(0, raw.find(0)), bad=b"\x00")
