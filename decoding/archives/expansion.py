"""Checks packed data from end to end, within limits, before any of it is believed for good.

A source must know its size, and a checksum comes only at a stream's end. So by default a stream is unpacked twice: once
to measure and check it, and again as it is read. A caller that can take its rows back is spared the first pass if the
stream claims a size. A gzip that claims 2 GB is then read as a source of 2 GB; if its size or checksum proves wrong,
`Retracted` is raised, and the caller starts again the slow way. Either way the bytes count against a `Budget`.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.source import IN_MEMORY_BYTES, Fault, Retracted, Source
from .compression import Broken
from .streams import Chunks, SeekableStream

MAX_DEPTH = 8  # layers of packing; a zip can be made to hold itself
MAX_MEMBERS = 1_000_000  # in one file; each costs memory and a row of `files/`
MAX_RATIO = 1000  # unpacked bytes for each stored one: about the most that one layer of deflate can give
ALWAYS_ALLOWED_BYTES = 512 << 20  # whatever the ratio, since so little does no harm


class Refusal(NamedTuple):
    """Stored bytes that cannot be unpacked."""

    source: Source
    why: Rejected


class Budget:
    """What one file may still unpack to, over all its layers."""

    def __init__(self, stored: int) -> None:
        self._limit = self._bytes = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * stored)
        self._members = MAX_MEMBERS

    def spend(self, size: int = 0, members: int = 0) -> None:
        self._bytes -= size
        self._members -= members
        self.require(0)

    def allows(self, size: int) -> bool:
        return size <= self._bytes and self._members >= 0

    def require(self, size: int) -> None:
        if not self.allows(size):
            limit = f"{MAX_MEMBERS:,} members" if self._members < 0 else f"{self._limit:,} bytes"
            detail = f"This unpacks to more than the limit of {limit}. If that is right, unpack it first."
            raise Rejected(Reason.ARCHIVE_LIMIT, detail)


def expand(stored: Source, chunks: Chunks, budget: Budget, claimed: int | None) -> Source | Refusal:
    """Unpack as it is read if rows can be taken back. Otherwise unpack it first, keeping only small content."""
    may_check_last = stored.retractable and not stored.fault
    if may_check_last and claimed and claimed > IN_MEMORY_BYTES and budget.allows(claimed):
        budget.spend(claimed)
        fetch = SeekableStream(partial(_as_claimed, chunks, claimed)).fetch
        return Source(stored.name, claimed, fetch, streamed=True, retractable=True)
    size, kept, fault = 0, [], stored.fault
    try:
        for chunk in chunks():
            size += len(chunk)
            budget.spend(len(chunk))
            if size - len(chunk) <= IN_MEMORY_BYTES:
                kept.append(chunk)
    except Rejected as why:
        return Refusal(stored, why)
    except Broken as broken:
        if broken.sound is not None:
            size = broken.sound
        if not size:
            return Refusal(stored, Rejected(broken.reason, broken.detail))
        fault = Fault(broken.reason, broken.detail, broken.unread)
    if size <= IN_MEMORY_BYTES:
        return Source.of(stored.name, b"".join(kept)[:size], fault, stored.retractable)
    return Source(
        stored.name, size, SeekableStream(partial(_until_broken, chunks)).fetch, True, fault, stored.retractable
    )


def _as_claimed(chunks: Chunks, size: int) -> Iterator[bytes]:
    """Hold back the last chunk until every check has passed, so that whoever reads the end can trust it all."""
    last = b""
    try:
        for chunk in filter(None, chunks()):
            size -= len(chunk)
            if size < 0:
                break
            if size:
                yield chunk
            last = chunk
    except Broken:
        raise Retracted from None
    if size:
        raise Retracted
    yield last


def _until_broken(chunks: Chunks) -> Iterator[bytes]:
    """The first unpacking has already reported any damage."""
    with suppress(Broken):
        yield from chunks()
