"""Reads a range of a source as blocks of whole lines, in bounded memory."""

from collections.abc import Generator, Iterator
from typing import NamedTuple, Self

from . import results
from .source import Source

BLOCK_BYTES = 1 << 20
_NULS_KEPT = 16  # so that the rest of a long hole is still recognised as padding


class Block(NamedTuple):
    offset: int
    data: bytes


class Hole(NamedTuple):
    """Part of a run of NULs that opens a line."""

    length: int


class Oversized(NamedTuple):
    """A line that is too long to hold."""

    offset: int
    length: int
    head: bytes
    terminator: int


class Framing(NamedTuple):
    """How lines end in a source."""

    newline: bytes
    carriage_return: bytes
    """Empty where a bare CR is the newline."""

    @classmethod
    def usual(cls, encoding: str) -> Self:
        return cls("\n".encode(encoding), "\r".encode(encoding))

    def find(self, data: bytes, start: int = 0) -> int:
        """Return the end of the first aligned newline, or 0."""
        while (at := data.find(self.newline, start)) >= 0 and at % len(self.newline):
            start = at + 1
        return at + len(self.newline) if at >= 0 else 0

    def find_last(self, data: bytes) -> int:
        stop = len(data)
        while (at := data.rfind(self.newline, 0, stop)) >= 0 and at % len(self.newline):
            stop = at + len(self.newline) - 1
        return at + len(self.newline) if at >= 0 else 0

    def terminator_of(self, line: bytes) -> int:
        if not line.endswith(self.newline):
            return 0
        both = self.carriage_return + self.newline
        return len(both) if line.endswith(both) else len(self.newline)


LF, BARE_CR = Framing(b"\n", b"\r"), Framing(b"\r", b"")


def choose_framing(source: Source, encoding: str) -> Framing:
    """Lines end in LF or CRLF, and in a bare CR only if there is no LF at all."""
    usual = Framing.usual(encoding)
    has_lf = _next_line_start(source, 0, source.size, usual) is not None
    return usual if has_lf else Framing(usual.carriage_return, b"")


def line_start(source: Source, offset: int, stop: int, framing: Framing) -> int:
    """Return the first line start in [offset, stop), or `stop`."""
    if offset in (0, stop):
        return offset
    return _next_line_start(source, offset - len(framing.newline), stop, framing) or stop


def last_line_start(source: Source, framing: Framing) -> int:
    step = 1 << 20
    for offset in reversed(range(0, source.size, step)):
        if found := framing.find_last(source.read(offset, step)):
            return offset + found
    return 0


def blocks(source: Source, start: int, stop: int, framing: Framing) -> Iterator[Block | Hole | Oversized]:
    """Yield the lines from `start` to `stop`, each of which is a line's start or the source's end."""
    step = _aligned(min(BLOCK_BYTES, results.MAX_RECORD_BYTES), len(framing.newline))
    while start < stop:
        data = source.read(start, min(step, stop - start))
        whole = len(data) if start + len(data) == stop else framing.find_last(data)
        if whole:
            yield Block(start, data[:whole])
            start += whole
        else:
            start = yield from _long_line(source, start, stop, framing)


def _long_line(
    source: Source, start: int, end: int, framing: Framing
) -> Generator[Block | Hole | Oversized, None, int]:
    unit = len(framing.newline)
    step = _aligned(BLOCK_BYTES, unit)
    hole = 0
    while (data := source.read(start + hole, min(step, end - start - hole))) and not data.strip(b"\x00"):
        hole += len(data)
    hole = _aligned(hole + len(data) - len(data.lstrip(b"\x00")) - _NULS_KEPT, unit, 0)
    if hole:
        yield Hole(hole)
    start += hole
    stop = _next_line_start(source, start, end, framing) or end
    terminator = framing.terminator_of(source.read(max(start, stop - 2 * unit), min(2 * unit, stop - start)))
    terminator *= (stop - start) % unit == 0
    if stop - start - terminator <= results.MAX_RECORD_BYTES:
        yield Block(start, source.read(start, stop - start))
    else:
        length = stop - start - terminator
        yield Oversized(start, length, source.read(start, min(length, results.KEPT_OF_OVERSIZED)), terminator)
    return stop


def _next_line_start(source: Source, offset: int, stop: int, framing: Framing) -> int | None:
    length = 4096  # a newline is usually near
    while offset < stop:
        data = source.read(offset, min(length, stop - offset))
        if found := framing.find(data):
            return offset + found
        offset += len(data)
        length = min(4 * length, 1 << 20)
    return None


def _aligned(length: int, unit: int, least: int = 1) -> int:
    return max(length // unit, least) * unit
