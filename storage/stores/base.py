"""The few storage operations that the jobs need, on any file system."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

from ...decoding.errors import SettingsError

Fetch = Callable[[int, int], bytes]
UNLISTABLE = "unreadable"  # the version of a forbidden folder or a broken link
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")


class Entry(NamedTuple):
    path: str
    size: int
    version: str
    """Changes when the content does: a modification time, an ETag or a generation."""


class Store(ABC):
    """A missing file raises FileNotFoundError, and a forbidden one PermissionError."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """Describe a file; None if there is none, or if it is a folder."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[Entry]:
        """Yield the files anywhere below `folder`, less those under a name that starts with a dot."""

    @abstractmethod
    def glob(self, pattern: str) -> Iterator[Entry]:
        """Yield the files that match, and those in folders that match."""

    @abstractmethod
    def open(self, file: Entry) -> AbstractContextManager[Fetch]:
        """Give a function that returns exactly the bytes asked for, or raises OSError."""

    def read(self, path: str) -> bytes | None:
        if not (entry := self.stat(path)):
            return None
        with self.open(entry) as fetch:
            return fetch(0, entry.size) if entry.size else b""


class OutputStore(Store):
    """A store that can also create a file exclusively, as a commit must."""

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Write a file."""

    @abstractmethod
    def create_if_absent(self, path: str, data: bytes, scratch: str) -> bool:
        """Create a whole file at once, unless one exists.

        `scratch` is a path that it may use. The files in that folder are made durable first.
        """

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Replace `target` at once. After a crash, `source` may still be there too."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Delete a file if it exists."""

    def folders(self, folder: str) -> set[str]:
        return {entry.path[len(folder) + 1 :].split("/")[0] for entry in self.walk(folder)}

    def clear(self, folder: str) -> None:
        for entry in list(self.walk(folder)):
            self.delete(entry.path)

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)


def scheme_of(path: str) -> str | None:
    found = _SCHEME.match(path) if "://" in path else None
    return found[1].lower() if found else None


def store_for(path: str) -> Store:
    """Remote stores take their settings from Beam's `FileSystems`, as Beam's own transforms do."""
    if scheme := scheme_of(path):
        from .beam import remote_store

        return remote_store(scheme)
    from .local import LocalStore

    return LocalStore()


def output_store_for(path: str) -> OutputStore:
    store = store_for(path) if scheme_of(path) in (None, "s3", "gs") else None
    if not isinstance(store, OutputStore):
        raise SettingsError("an output must be a local or mounted folder, or on s3:// or gs://")
    return store
