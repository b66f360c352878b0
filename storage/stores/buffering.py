"""Serves many reads of a remote file from few requests, fetching few bytes twice.

Each request's bytes are kept as a *window*. A read at a new place fetches little, since it may be one of detection's
probes. A read just after a window fetches eight times that window, so small reads in order cost requests of 16 KiB,
128 KiB, 1 MiB and then 4 MiB each. A request stops where the next window starts.
"""

import threading
from collections import OrderedDict

from .base import Entry, Fetch

WHOLE_BYTES = 32 << 20  # a file this small is one worker's to read, so one request fetches all of it
_ENTRY_BYTES = 500  # the memory that a kept file takes besides its content
_PROBE_BYTES = 16 << 10  # the least request; a smaller one would take as long
_GROWTH = 8  # from one request to the next, while reads follow one another
_READ_AHEAD_BYTES = 4 << 20  # the most that is fetched in the hope that it will be read
_KEPT_BYTES = 40 << 20  # a whole range, which may be searched before it is read


class Buffered:
    """A small file is fetched whole. In a large one, requests grow for as long as reads follow one another."""

    def __init__(self, download: Fetch, size: int) -> None:
        self._download, self._size = download, size
        self._windows: dict[int, bytes] = {}
        """By where they start; the least recently used comes first."""

    def fetch(self, offset: int, length: int) -> bytes:
        views, stop = [], offset + length
        while offset < stop:
            start = next((at for at, held in self._windows.items() if at <= offset < at + len(held)), None)
            if start is None:
                start = self._load(offset, stop)
            window = self._windows[start] = self._windows.pop(start)
            views.append(memoryview(window)[offset - start : stop - start])
            offset += len(views[-1])
        return b"".join(views)

    def _load(self, start: int, stop: int) -> int:
        if self._size <= WHOLE_BYTES:
            start, stop = 0, self._size
        before = [len(held) for at, held in self._windows.items() if 0 <= start - at - len(held) < _PROBE_BYTES]
        least = _PROBE_BYTES
        if before:
            least = min(_GROWTH * max(before), _READ_AHEAD_BYTES)
        stop = max(stop, start + least)
        stop = min([stop, self._size, *(at for at in self._windows if at > start)])
        while sum(map(len, self._windows.values())) > _KEPT_BYTES:
            del self._windows[next(iter(self._windows))]
        self._windows[start] = self._download(start, stop - start)
        return start


class RecentFiles:
    """Keeps the latest small files for one more reading: a table is read for its header, and then for its rows."""

    def __init__(self) -> None:
        self._contents: OrderedDict[Entry, bytes] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()

    def take(self, file: Entry) -> bytes | None:
        with self._lock:
            content = self._contents.pop(file, None)
            if content:
                self._size -= len(content) + _ENTRY_BYTES
        return content

    def keep(self, file: Entry, content: bytes) -> None:
        with self._lock:
            if file not in self._contents:
                self._size += len(content) + _ENTRY_BYTES
            self._contents[file] = content
            while self._size > WHOLE_BYTES:
                self._size -= len(self._contents.popitem(last=False)[1]) + _ENTRY_BYTES
