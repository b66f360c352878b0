"""Knows content again, whatever its name or packing, from the bytes that are read anyway.

A digest is the sum of the hashes of fixed leaves. So the digests of a source's pieces add up to the
source's own, wherever it was cut, and a grown source's digest follows from the old one and the new bytes.
Outputs store digests, so this definition is part of their format.

A source of 150 KiB has leaves at 0, 64 and 128 KiB. If it grows, the first two hashes stand, and only the third is made
again. Each hash is seeded with its leaf's number, so the same leaves in another order give another digest.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from xxhash import xxh3_128_intdigest

from ..core.results import Account, Content
from ..core.source import Source

LEAF_BYTES = 64 << 10  # the most that is hashed twice when a source grows
_STEP_BYTES = 1 << 20  # read at a time; it stays in the processor's cache until it is hashed

Item = TypeVar("Item")


def leaf_start(offset: int) -> int:
    """Return where the leaf that holds `offset` starts."""
    return offset - offset % LEAF_BYTES


def digest_of(source: Source, start: int = 0, stop: int | None = None) -> int:
    """Return the sum for the leaves that start in [start, stop)."""
    return _Tap(source, start, stop).finish()


def prefixes_of(source: Source, sizes: Iterable[int]) -> Iterator[Content]:
    """Yield the content that the source would have if it ended at each size, shortest first. It is read once."""
    total = reached = 0
    for size in sorted(sizes):
        total += digest_of(source, reached, leaf_start(size))
        reached = leaf_start(size)
        yield Content(size, total + digest_of(source.cut_to(size), reached))


def digesting(
    source: Source, read: Callable[[Source], Iterator[Item]], start: int = 0, stop: int | None = None
) -> Iterator[Item]:
    """Call `read` on a source, or on its piece from `start` to `stop`, and add the digest to the account."""
    tap = _Tap(source, start, stop)
    is_tiny = source.size <= LEAF_BYTES  # then it is in memory, and one more read is quicker than watching them all
    if not is_tiny:
        source = replace(source, fetch=tap.fetch)
    for item in read(source):
        if isinstance(item, Account):
            item.digest += tap.finish()
        yield item


class _Tap:
    """Hashes the leaves that start in [start, stop), as their bytes pass by."""

    def __init__(self, source: Source, start: int, stop: int | None) -> None:
        if stop is None:
            stop = source.size
        self._source, self._sum, self._leaf = source, 0, b""
        self._position, self._stop = (min(at + -at % LEAF_BYTES, source.size) for at in (start, stop))

    def fetch(self, offset: int, length: int) -> bytes:
        data = self._source.fetch(offset, length)
        if offset <= self._position < min(offset + length, self._stop):
            self._take(memoryview(data)[self._position - offset : self._stop - offset])
        return data

    def finish(self) -> int:
        while self._position < self._stop:
            self.fetch(self._position, min(_STEP_BYTES, self._stop - self._position))
        return self._sum

    def _take(self, data: memoryview) -> None:
        while data:
            number, filled = divmod(self._position, LEAF_BYTES)
            taken, data = data[: LEAF_BYTES - filled], data[LEAF_BYTES - filled :]
            self._position += len(taken)
            leaf = self._leaf + taken if filled else taken
            if len(leaf) < LEAF_BYTES and self._position < self._stop:
                self._leaf = bytes(leaf)
            else:
                self._sum += xxh3_128_intdigest(leaf, number)
