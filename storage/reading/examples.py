"""The few dead letters that the report shows."""

from typing import NamedTuple

from ...decoding.core.charsets import decode
from ...decoding.core.results import DeadLetter

EXAMPLES_PER_REASON = 5  # enough to show a pattern, on a page that stays small
HEX_ROW_BYTES = 16  # in one row of the report's hex dump
_EXAMPLE_BYTES = 3 * HEX_ROW_BYTES
_MOST_BAD_BYTES = 4  # that are highlighted: the longest character


class Example(NamedTuple):
    """A dead letter whose `raw` is cut down to the part around the trouble."""

    letter: DeadLetter
    skipped: int
    bad: range
    """Positions in the cut `raw`."""


def example_of(letter: DeadLetter) -> Example:
    start, stop = _bad_span(letter)
    skipped = max(0, start - _EXAMPLE_BYTES // 2)
    skipped -= skipped % HEX_ROW_BYTES
    cut = letter._replace(raw=letter.raw[skipped : skipped + _EXAMPLE_BYTES])
    return Example(cut, skipped, range(start - skipped, stop - skipped))


def _bad_span(letter: DeadLetter) -> tuple[int, int]:
    """Return where the first bytes at fault start and stop, or (0, 0) if none can be singled out."""
    if letter.reason in ("invalid_bytes", "truncated_character") and letter.source_encoding:
        try:
            decode(letter.raw, letter.source_encoding)
        except UnicodeDecodeError as error:
            return error.start, min(error.end, error.start + _MOST_BAD_BYTES)
    elif letter.reason == "ambiguous_encoding":
        for at, byte in enumerate(letter.raw):
            if byte > 0x7F:
                return at, at + 1
    elif letter.reason == "nul_bytes" and 0 in letter.raw:
        at = letter.raw.index(0)
        return at, at + 1
    return 0, 0
