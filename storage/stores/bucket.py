"""What S3 and GCS share: a kept client, retries, and many requests at once."""

import random
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, ClassVar, TypeVar, cast

from ...decoding.core.threads import Item, ahead
from ..core.beam_private import file_system_options
from .base import Entry, Move, OutputStore
from .buffering import RecentFiles
from .remote import REQUESTS_AT_ONCE, RemoteStore

BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6)
"""The longest wait in seconds before each retry. Local runners retry nothing, so we must."""

_SPOOLED_BYTES = 32 << 20  # a larger upload waits in a temporary file, not in memory
_CONTENT_TYPES = {"json": "application/json", "html": "text/html"}

Answer = TypeVar("Answer")


class Busy(OSError):
    """The store was overloaded or out of reach, so the same request may yet succeed."""


class BucketStore(RemoteStore, OutputStore):
    pins_reads = True
    _last_clients: ClassVar[dict[type, tuple[Any, Any, RecentFiles]]] = {}
    _lock = threading.Lock()

    def __init__(self) -> None:
        # Building a client is slow, so the last one is kept for as long as the options stay the same.
        options = file_system_options()
        with self._lock:
            last = self._last_clients.get(type(self))
            if not last or last[0] is not options:
                last = self._last_clients[type(self)] = options, self._new_client(options), RecentFiles()
        _, self._client, self._recent = last

    @abstractmethod
    def _new_client(self, options: Any) -> Any:
        """Build a client that does not retry, from Beam's options in any of their forms."""

    @abstractmethod
    def _as_os_error(self, path: str, error: Exception) -> OSError | None:
        """Translate one of the client's errors; None if it is not one."""

    @abstractmethod
    def _upload(self, path: str, content: BinaryIO, size: int, content_type: str) -> None:
        """Make one attempt to create an object."""

    @abstractmethod
    def _get(self, path: str) -> bytes:
        """Fetch a whole object."""

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._get(path)
        return None

    def _request(self, path: str, send: Callable[[], Answer]) -> Answer:
        pauses = iter(PAUSES)
        while True:
            try:
                return send()
            except Exception as error:
                failure = self._as_os_error(path, error)
                if not failure:
                    raise
                pause = next(pauses, None)
                if not isinstance(failure, Busy) or pause is None:
                    raise failure from None
            time.sleep(random.uniform(pause / 2, pause))

    def _listed(self, path: str) -> Entry | None:
        """Describe an object by a listing, which may be allowed where a look at the object is not."""
        first = next(self.list_prefix(path), None)
        return first if first and first.path == path else None

    def _whole(self, file: Entry) -> bytes:
        content = self._recent.take(file)
        if not content:
            content = super()._whole(file)
            self._recent.keep(file, content)
        return content

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        with SpooledTemporaryFile(_SPOOLED_BYTES) as spool:  # kept whole, so that the upload can be repeated
            content = cast(BinaryIO, spool)
            yield content
            size, content_type = content.tell(), _CONTENT_TYPES.get(path[-4:], "application/octet-stream")

            def upload() -> None:
                content.seek(0)
                self._upload(path, content, size, content_type)

            self._request(path, upload)

    def move_all(self, moves: Iterable[Move]) -> list[Move]:
        return [move for move, was_there in _all_at_once(self._move_if_there, moves) if not was_there]

    def delete_all(self, paths: Iterable[str]) -> None:
        _all_at_once(self.delete, paths)

    def folders(self, folder: str) -> set[str]:
        return {entry.path[len(folder) + 1 :].split("/")[0] for entry in self.walk(folder)}

    def clear(self, folder: str) -> None:
        self.delete_all([entry.path for entry in self.walk(folder)])


def _all_at_once(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[tuple[Item, Answer]]:
    with closing(ahead(work, items, REQUESTS_AT_ONCE)) as started:  # after a failure, none may be left running
        return [(item, future.result()) for item, future in started]


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key
