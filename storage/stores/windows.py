"""Serves many reads of a remote file from few requests."""

from .base import Fetch

_WHOLE_BYTES = 32 << 20
_READ_AHEAD_BYTES = 8 << 20
_BULK_READ_BYTES = 256 << 10


class Windows:
    def __init__(self, download: Fetch, size: int) -> None:
        self._download, self._size = download, size
        self._start, self._window = 0, b""

    def fetch(self, offset: int, length: int) -> bytes:
        if not self._start <= offset <= self._start + len(self._window) - length:
            start, wanted = offset, length
            if self._size <= _WHOLE_BYTES:
                start, wanted = 0, self._size
            elif length >= _BULK_READ_BYTES:
                wanted = min(max(length, _READ_AHEAD_BYTES), self._size - offset)
            self._start, self._window = start, self._download(start, wanted)
        return self._window[offset - self._start : offset - self._start + length]
