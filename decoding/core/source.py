"""A named run of bytes: a file, or a member of an archive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

MEMBER_MARK = "!/"
IN_MEMORY_BYTES = 4 << 20  # a source this small is fetched or unpacked once, and then kept


class Retracted(Exception):
    """Packed data failed its check. Drop what the file gave, and read it again as not `retractable`."""


@dataclass(frozen=True)
class Fault:
    """Why a source ends before it should."""

    reason: str
    detail: str
    unread: int = 0
    """Stored bytes that could not be unpacked."""


@dataclass(frozen=True)
class Source:
    name: str
    size: int
    fetch: Callable[[int, int], bytes]
    """Takes an offset and a length that lie within `size`."""
    streamed: bool = False
    """Whether reaching an offset means unpacking all that comes before it."""
    fault: Fault | None = None
    retractable: bool = False
    """Whether the caller can take back all that it was given of this file, so that checks may come last."""
    is_local: bool = False
    """Whether reading out of order costs no request."""
    updates: str | None = None
    """For a tar's member: the earlier member of the same name, which unpacking would overwrite with this one."""

    @classmethod
    def of(cls, name: str, data: bytes, fault: Fault | None = None, retractable: bool = False) -> Self:
        return cls(name, len(data), lambda offset, length: data[offset : offset + length], False, fault, retractable)

    def part(self, name: str, start: int, size: int, fault: Fault | None = None) -> "Source":
        def fetch(offset: int, length: int) -> bytes:
            return self.fetch(start + offset, length)

        return Source(name, size, fetch, self.streamed, fault, self.retractable, self.is_local)

    def cut_to(self, size: int) -> "Source":
        """Return the source as it would be if it ended there."""
        return self.part(self.name, 0, size)

    def without(self, gap: range) -> "Source":
        """Return the bytes on both sides of a gap, as one source."""

        def fetch(offset: int, length: int) -> bytes:
            before = self.read(offset, min(length, gap.start - offset))
            return before + self.read(offset + len(before) + len(gap), length - len(before))

        if not gap:
            return self
        return Source(self.name, self.size - len(gap), fetch, self.streamed, None, self.retractable, self.is_local)

    def loaded_if_small(self) -> "Source":
        if self.size > IN_MEMORY_BYTES:
            return self
        return Source.of(self.name, self.read(0, self.size), self.fault, self.retractable)

    def read(self, offset: int, length: int) -> bytes:
        length = min(length, self.size - offset)
        return self.fetch(offset, length) if length > 0 else b""
