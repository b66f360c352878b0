"""The local file system, and anything mounted on it."""

import glob
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import pyarrow as pa

from .base import UNLISTABLE, Entry, Fetch, OutputStore

_WORTH_FLUSHING_BYTES = 1 << 20


class LocalStore(OutputStore):
    def stat(self, path: str) -> Entry | None:
        try:
            found = os.stat(path)
        except OSError as error:
            # A broken link is listed, so that it ends as a dead letter and not in silence.
            is_there = isinstance(error, PermissionError) or os.path.islink(path)
            return Entry(path, 0, UNLISTABLE) if is_there else None
        return Entry(path, found.st_size, str(found.st_mtime_ns)) if stat.S_ISREG(found.st_mode) else None

    def walk(self, folder: str, above: frozenset[str] = frozenset()) -> Iterator[Entry]:
        if (real := os.path.realpath(folder)) in above:  # a link back to its own parent
            return
        try:
            with os.scandir(folder) as listing:
                children = [child for child in listing if not child.name.startswith(".")]
        except (FileNotFoundError, NotADirectoryError):
            return
        except PermissionError:
            yield Entry(folder, 0, UNLISTABLE)
            return
        for child in children:
            if os.path.isdir(child.path) if child.is_symlink() else child.is_dir():
                yield from self.walk(child.path, above | {real})
            elif entry := self.stat(child.path):
                yield entry

    def glob(self, pattern: str) -> Iterator[Entry]:
        for path in map(os.path.abspath, glob.iglob(pattern, recursive=True)):
            entry = self.stat(path)
            yield from [entry] if entry else self.walk(path)

    @contextmanager
    def open(self, file: Entry) -> Iterator[Fetch]:
        with open(file.path, "rb", buffering=0) as opened:

            def fetch(offset: int, length: int) -> bytes:
                opened.seek(offset)
                data = opened.read(length)
                while len(data) < length and (more := opened.read(length - len(data))):
                    data += more
                if len(data) < length:
                    raise OSError(f"{file.path} is shorter than when it was listed")
                return data

            yield fetch

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with pa.OSFile(os.fsencode(path), "wb") as file:  # Parquet writes to this with no copy, and no GIL
            yield file
            is_large = file.tell() >= _WORTH_FLUSHING_BYTES
        if is_large and hasattr(os, "posix_fadvise"):
            threading.Thread(target=_write_behind, args=[path], daemon=True).start()

    def create_if_absent(self, path: str, data: bytes, scratch: str) -> bool:
        self.write(scratch, data)
        for staged in self.walk(os.path.dirname(scratch)):
            with open(staged.path, "rb+") as file:
                os.fsync(file.fileno())
        _sync_folder_of(scratch)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            os.link(scratch, path)
        except FileExistsError:
            return False
        _sync_folder_of(path)
        return True

    def move(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)
        _sync_folder_of(target)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)

    def folders(self, folder: str) -> set[str]:
        return set(os.listdir(folder)) if os.path.isdir(folder) else set()

    def clear(self, folder: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)  # a rival may still be writing there


def _write_behind(path: str) -> None:
    """Send a file to the disk, so that the commit need not wait for it and the next can reuse its memory."""
    with suppress(OSError), open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # starts the writing
        # This empties the disk's own cache. Syncing the file would use up an error that the commit must see.
        _sync_folder_of(path)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # frees the pages that are written


def _sync_folder_of(path: str) -> None:
    with suppress(OSError):  # not every system can open a folder
        descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
