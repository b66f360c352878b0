"""Gathers evidence from a source. What is gathered depends on the source alone, never on ranges.

A sample is the source's start and evenly spaced probes: of a 1 GB log, the first 128 KiB and 32 stretches of 4 KiB. If
a line turns up that the sample did not foresee, the region around it is searched for more such lines. Regions start at
fixed offsets, so every worker finds the same evidence, however the file was cut.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from ..core.blocks import BARE_CR, LF, Framing, whole_lines_at
from ..core.source import Source
from ..core.threads import map_ahead
from .detect import HEAD_BYTES

REGION_BYTES = 4 << 30  # the most that is searched on behalf of one surprising line
_WHOLE_SAMPLE_BYTES = 256 << 10  # what the start and the probes add up to, so a smaller source is taken whole
_PROBES = 32  # each is a request of its own to the store
_PROBE_BYTES = 4096  # a few dozen lines
_ENOUGH_EVIDENCE = 128 << 10  # bytes or characters of distinct lines: far more than the ranking reads
_SEARCH_BYTES = 1 << 20  # what one thread searches at a time

T = TypeVar("T", str, bytes)


def take_sample(source: Source) -> tuple[bytes, bool]:
    """Return the source's head and lines from all over it, and whether anything was left out."""
    start = _skip_hole(source)
    if source.size - start <= _WHOLE_SAMPLE_BYTES:
        return source.read(start, source.size), False
    if source.streamed:
        return _whole_lines(source.read(start, _WHOLE_SAMPLE_BYTES), first=True), True
    pieces = [_whole_lines(source.read(start, 2 * HEAD_BYTES), first=True)]
    first, last = start + 2 * HEAD_BYTES, source.size - _PROBE_BYTES
    for number in range(1, _PROBES + 1):
        pieces.append(_whole_lines(source.read(first + (last - first) * number // _PROBES, _PROBE_BYTES)))
    return b"".join(pieces), True


def search_region(source: Source, offset: int, framing: Framing, select: Callable[[bytes], list[T]]) -> list[T]:
    """Return the first distinct lines that `select` picks, from the region that holds `offset`."""
    if source.streamed:  # it can only be read from its start, so it is one region
        start, stop = 0, source.size
    else:
        start = offset - offset % REGION_BYTES
        stop = min(start + REGION_BYTES, source.size)
    return search(source, range(start, stop), framing, select)


def search(source: Source, span: range, framing: Framing, select: Callable[[bytes], list[T]]) -> list[T]:
    found: dict[T, None] = {}
    size = 0
    # Other ranges of the file wait for what is found, so their cores are free.
    for lines in map_ahead(select, _chunks(source, span, framing)):
        new = dict.fromkeys(line for line in lines if line not in found)
        found |= new
        size += sum(map(len, new))
        if size >= _ENOUGH_EVIDENCE:
            break
    return list(found)


def _chunks(source: Source, span: range, framing: Framing) -> Iterator[bytes]:
    start = span.start
    while start < span.stop:
        is_last = start + _SEARCH_BYTES >= source.size
        chunk = b"" if is_last else whole_lines_at(source, start, _SEARCH_BYTES, framing)
        if not chunk:
            chunk = source.read(start, _SEARCH_BYTES)
        yield chunk
        start += len(chunk)


def _whole_lines(data: bytes, first: bool = False) -> bytes:
    """Drop the cut lines at the ends; the `first` piece has a true start, and is never emptied."""
    lines = LF if b"\n" in data else BARE_CR
    stop = lines.find_last(data)
    if not first:
        return data[lines.find(data) : stop]
    if stop > len(data) // 2:
        return data[:stop]
    # No character of any 8-bit encoding has a byte below 0x30 in it, except as its only byte.
    stop = max(data.rfind(bytes([byte])) for byte in b' ,"\t.') + 1
    if stop > len(data) // 2:
        return data[:stop]
    return data[:-1].rstrip(bytes(range(0x80, 0xC0)))[:-1] or data


def _skip_hole(source: Source) -> int:
    """Return where a leading run of NULs ends, staying aligned for UTF-32."""
    start = 0
    data = source.read(0, 16)  # few files have a hole, so the first read is small
    while data and not data.strip(b"\x00"):
        start += len(data)
        data = source.read(start, _SEARCH_BYTES)
    nuls = len(data) - len(data.lstrip(b"\x00"))
    return start + nuls - nuls % 4
