"""Knows content again, whatever its name or packing, from the bytes that are read anyway.

A digest is the sum of the hashes of fixed leaves. So the digests of a source's pieces add up to the
source's own, wherever it was cut. Outputs store digests, so this definition is part of their format.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from xxhash import xxh3_128_intdigest

from ..core.results import Account
from ..core.source import Source

LEAF_BYTES = 64 << 10
_STEP_BYTES = 1 << 20
HEAD_BYTES = 4096

Item = TypeVar("Item")


def head_of(data: bytes) -> int:
    """Hash the start of some content: as many bytes as the largest power of two that fits, up to HEAD_BYTES."""
    return xxh3_128_intdigest(data[: min(HEAD_BYTES, 1 << len(data).bit_length() >> 1)]) >> 64


def digest_of(source: Source, start: int = 0, stop: int | None = None) -> int:
    return _Tap(source, start, source.size if stop is None else stop).finish()


def prefix_digests(source: Source, sizes: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yield each size, with the digest that the source would have if it ended there. It is read once."""
    total = reached = 0
    for size in sorted(sizes):
        whole_leaves = size - size % LEAF_BYTES
        total, reached = total + digest_of(source, reached, whole_leaves), whole_leaves
        yield size, total + digest_of(source.part(source.name, 0, size), reached)


def digesting(
    source: Source, read: Callable[[Source], Iterator[Item]], start: int = 0, stop: int | None = None
) -> Iterator[Item]:
    """Call `read` on a source, or on its piece from `start` to `stop`, and note the digest in the account."""
    tap = _Tap(source, start, source.size if stop is None else stop)
    is_tiny = source.size <= LEAF_BYTES  # then it is in memory, and one more read is quicker than watching them all
    for item in read(source if is_tiny else replace(source, fetch=tap.fetch)):
        if isinstance(item, Account):
            item.digest, item.head = tap.finish(), tap.head
        yield item


class _Tap:
    """Hashes the leaves that start in [start, stop), as their bytes pass by."""

    def __init__(self, source: Source, start: int, stop: int) -> None:
        self._source, self._sum, self._leaf, self.head = source, 0, b"", 0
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
                continue
            self._sum += xxh3_128_intdigest(leaf, number)
            if not number:
                self.head = head_of(bytes(leaf[:HEAD_BYTES]))
