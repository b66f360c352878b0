"""Lets a stream that can only be replayed from its start be read like a file."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..source import Source

_MAX_CURSORS = 4
_REWIND_BYTES = 2 << 20


@dataclass
class _Cursor:
    chunks: Iterator[bytes]
    start: int = 0
    buffer: bytearray = field(default_factory=bytearray)

    def read(self, offset: int, length: int) -> bytes:
        while True:
            passed = min(max(0, offset - _REWIND_BYTES - self.start), len(self.buffer))
            del self.buffer[:passed]
            self.start += passed
            if self.start + len(self.buffer) >= offset + length:
                return bytes(memoryview(self.buffer)[offset - self.start : offset - self.start + length])
            chunk = next(self.chunks, None)
            if chunk is None:
                raise OSError("the file changed while it was being unpacked")
            self.buffer += chunk


class Replayed:
    """Keeps a few places in the stream, so that a search ahead does not cost the reader its own."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]]) -> None:
        self._chunks = chunks
        self._cursors: list[_Cursor] = []

    def fetch(self, offset: int, length: int) -> bytes:
        behind = [cursor for cursor in self._cursors if cursor.start <= offset]
        cursor = max(behind, key=lambda cursor: cursor.start) if behind else _Cursor(self._chunks())
        self._cursors = [cursor, *(other for other in self._cursors if other is not cursor)][:_MAX_CURSORS]
        return cursor.read(offset, length)


class _ReadFailed(BaseException):
    """Carries a failed read past zipfile and tarfile, which would call the archive corrupt."""


@contextmanager
def passing_on_failed_reads() -> Iterator[None]:
    try:
        yield
    except _ReadFailed as failed:
        raise failed.args[0] from None


class SourceFile(io.RawIOBase):
    """A source as the file object that zipfile and tarfile want. Use it within `passing_on_failed_reads`."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._source.size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        try:
            data = self._source.read(self._position, self._source.size if size < 0 else size)
        except OSError as error:
            raise _ReadFailed(error) from None
        self._position += len(data)
        return data
