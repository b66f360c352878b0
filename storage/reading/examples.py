"""The few dead letters that the report shows."""

from typing import NamedTuple

from ...decoding.core.charsets import decode
from ...decoding.core.results import DeadLetter

EXAMPLES_PER_REASON = 5
_EXAMPLE_BYTES = 48


class Example(NamedTuple):
    """A dead letter whose `raw` is cut down to the part around the trouble."""

    letter: DeadLetter
    skipped: int
    bad: range
    """Positions in the cut `raw`."""


def example_of(letter: DeadLetter) -> Example:
    raw, start, stop = letter.raw, 0, 0
    if letter.reason in ("invalid_bytes", "truncated_character") and letter.source_encoding:
        try:
            decode(raw, letter.source_encoding)
        except UnicodeDecodeError as error:
            start, stop = error.start, min(error.end, error.start + 4)
    elif letter.reason in ("ambiguous_encoding", "nul_bytes"):
        is_odd = (lambda byte: byte > 0x7F) if letter.reason == "ambiguous_encoding" else (lambda byte: not byte)
        start = next((at for at, byte in enumerate(raw) if is_odd(byte)), -1)
        start, stop = max(start, 0), start + 1
    skipped = max(0, start - _EXAMPLE_BYTES // 2) // 16 * 16
    cut = letter._replace(raw=raw[skipped : skipped + _EXAMPLE_BYTES])
    return Example(cut, skipped, range(start - skipped, stop - skipped))
