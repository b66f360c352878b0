"""Lets a stream that can only be read again from its start be read like a file.

A *cursor* is one unpacking of the stream, which only moves forward and keeps its last few megabytes. A read goes to the
nearest cursor that has not passed it, or else starts a new one. While rows are read at 10 MB, detection may search at
500 MB: that moves the cursor on, and the next rows start a second. From then on each has its own.
"""

import io
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from ..core.source import Source
from ..core.threads import cores_per_writer, done_here

Chunks = Callable[[], Iterator[bytes]]
"""Starts the stream anew."""

_MAX_CURSORS = 4  # each holds a decompressor and some megabytes; the least recently used is dropped
_REWIND_BYTES = 4 << 20  # kept behind a read, since readers look back by a block or two
_BATCH_BYTES = 256 << 10  # only smaller chunks are copied together
_BATCHES_AHEAD = 8  # more than a block's worth, so that the reader need not wait
_SLOW_SECONDS_PER_BYTE = 6e-9  # between gzip and xz


class _Cursor:
    """One place in the stream. If a core is free, it unpacks what comes next while the reader decodes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.start = self._stop = 0
        self._chunks, self._held = chunks, deque[bytes]()
        self._thread = ThreadPoolExecutor(1)
        self._coming: deque[Future[bytes]] = deque()
        self._seconds = 0.0

    def read(self, offset: int, length: int) -> bytes:
        while self._stop < offset + length:
            batch = self._next_batch()
            if not batch:
                raise OSError("the file changed while it was being unpacked")
            self._held.append(batch)
            self._stop += len(batch)
            while self._held and self.start + len(self._held[0]) <= offset - _REWIND_BYTES:
                self.start += len(self._held.popleft())
        views, at = [], self.start
        for batch in self._held:
            views.append(memoryview(batch)[max(0, offset - at) : max(0, offset + length - at)])
            at += len(batch)
        return b"".join(views)

    def _next_batch(self) -> bytes:
        is_slow = self._seconds > _SLOW_SECONDS_PER_BYTE * self._stop  # then unpacking has the first claim on a core
        cores_in_use = 1 if is_slow else 2
        while len(self._coming) < _BATCHES_AHEAD and cores_per_writer() > cores_in_use:
            self._coming.append(self._thread.submit(self._unpack))
        if not self._coming:
            self._coming.append(done_here(self._unpack))
        batch = self._coming[0].result()  # an error stays in place, for any later read
        self._coming.popleft()
        return batch

    def _unpack(self) -> bytes:
        taken, size, started = [], 0, time.thread_time()
        for chunk in self._chunks:
            taken.append(chunk)
            size += len(chunk)
            if size >= _BATCH_BYTES:
                break
        self._seconds += time.thread_time() - started
        return b"".join(taken)


class SeekableStream:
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
