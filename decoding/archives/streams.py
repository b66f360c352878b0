"""Lets a stream that can only be replayed from its start be read like a file."""

import io
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ..source import Source

Chunks = Callable[[], Iterator[bytes]]
"""Starts the stream anew."""

_MAX_CURSORS = 4
_REWIND_BYTES = 4 << 20
_BATCH_BYTES = 256 << 10  # only smaller chunks are copied together
_BATCHES_AHEAD = 8


class _Cursor:
    """One place in the stream. A thread unpacks what comes next, while the reader decodes what came before."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.start = self._stop = 0
        self._chunks, self._held = chunks, deque[bytes]()
        self._thread = ThreadPoolExecutor(1)
        self._coming = deque([self._thread.submit(_batch, chunks)])

    def read(self, offset: int, length: int) -> bytes:
        while self._stop < offset + length:
            if not (batch := self._coming[0].result()):
                raise OSError("the file changed while it was being unpacked")
            self._coming.popleft()
            while len(self._coming) < _BATCHES_AHEAD:
                self._coming.append(self._thread.submit(_batch, self._chunks))
            self._held.append(batch)
            self._stop += len(batch)
            while self._held and self.start + len(self._held[0]) <= offset - _REWIND_BYTES:
                self.start += len(self._held.popleft())
        views, at = [], self.start
        for batch in self._held:
            views.append(memoryview(batch)[max(0, offset - at) : max(0, offset + length - at)])
            at += len(batch)
        return b"".join(views)


def _batch(chunks: Iterator[bytes]) -> bytes:
    taken, size = [], 0
    for chunk in chunks:
        taken.append(chunk)
        if (size := size + len(chunk)) >= _BATCH_BYTES:
            break
    return b"".join(taken)


class Replayed:
    """Keeps a few places in the stream, so that a search ahead does not cost the reader its own."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._lock = chunks, threading.Lock()
        self._cursors: list[_Cursor] = []

    def fetch(self, offset: int, length: int) -> bytes:
        with self._lock:
            behind = [cursor for cursor in self._cursors if cursor.start <= offset]
            cursor = max(behind, key=lambda cursor: cursor.start) if behind else _Cursor(self._chunks())
            self._cursors = [cursor, *(other for other in self._cursors if other is not cursor)][:_MAX_CURSORS]
            return cursor.read(offset, length)


class SourceFile(io.RawIOBase):
    """A source as the file object that libraries want."""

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
        data = self._source.read(self._position, self._source.size if size < 0 else size)
        self._position += len(data)
        return data
