"""Any of Beam's file systems. `s3.py` and `gcs.py` add what an output needs and Beam lacks."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, BinaryIO, ClassVar

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from ...decoding.errors import SettingsError
from ..patterns import MAGIC, glob_regex
from .base import Entry, Fetch, OutputStore, Store

_READ_AHEAD_BYTES = 8 << 20
_BULK_READ_BYTES = 256 << 10


def remote_store(scheme: str) -> Store:
    if scheme == "s3":
        require_extra("aws", "boto3", "s3://")
        from .s3 import S3Store

        return S3Store()
    if scheme == "gs":
        require_extra("gcp", "google.cloud.storage", "gs://")
        from .gcs import GcsStore

        return GcsStore()
    try:
        FileSystems.get_filesystem(f"{scheme}://any")
    except (ValueError, BeamIOError) as error:
        raise SettingsError(f"Beam cannot open {scheme}:// paths here: {error}") from None
    return BeamStore()


def require_extra(extra: str, module: str, purpose: str) -> None:
    try:
        found = find_spec(module)
    except ModuleNotFoundError:
        found = None
    if not found:
        raise SettingsError(f"{purpose} needs the {extra} extra; in utf8-beam's folder, run: pip install '.[{extra}]'")


class BeamStore(Store):
    """Reads through Beam, never letting it decompress: it would accept a cut gzip."""

    def stat(self, path: str) -> Entry | None:
        system = FileSystems.get_filesystem(path)
        try:
            return _entry(system.metadata(path)) if system.exists(path) and not any(self.walk(path)) else None
        except BeamIOError:
            return None

    def list_prefix(self, prefix: str) -> Iterator[Entry]:
        literal = MAGIC.sub("?", prefix)  # Beam's patterns have no escape
        found = FileSystems.match([f"{literal}**"])[0].metadata_list
        return (_entry(file) for file in found if file.path.startswith(prefix))

    def walk(self, folder: str) -> Iterator[Entry]:
        return (entry for entry in self.list_prefix(f"{folder}/") if _is_visible(entry, len(folder)))

    def glob(self, pattern: str) -> Iterator[Entry]:
        prefix = MAGIC.split(pattern)[0]
        matches = re.compile(f"{glob_regex(pattern)}(?:/.*)?", re.DOTALL).fullmatch
        entries = self.list_prefix(prefix)
        return (entry for entry in entries if matches(entry.path) and _is_visible(entry, len(prefix) - 1))

    @contextmanager
    def open(self, file: Entry) -> Iterator[Fetch]:
        with FileSystems.open(file.path, compression_type=CompressionTypes.UNCOMPRESSED) as opened:

            def fetch(offset: int, length: int) -> bytes:
                opened.seek(offset)
                return bytes(opened.read(length))

            yield reading_ahead(fetch, file)


class ObjectStore(BeamStore, OutputStore):
    """A bucket, reached through the client that Beam builds from its options."""

    _last_clients: ClassVar[dict[type, tuple[Any, Any]]] = {}
    _lock = threading.Lock()

    def __init__(self, options: Any, new_client: Callable[[], Any]) -> None:
        # Building a client is slow, so the last one is kept for as long as the options stay the same.
        with self._lock:
            last = self._last_clients.get(type(self))
            if not last or last[0] is not options:
                last = self._last_clients[type(self)] = options, new_client()
        self._client = last[1]

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        kind = {"json": "application/json", "html": "text/html"}.get(path[-4:], "application/octet-stream")
        with FileSystems.create(path, kind, CompressionTypes.UNCOMPRESSED) as file:
            yield file


def reading_ahead(fetch: Fetch, file: Entry) -> Fetch:
    """Serve consecutive blocks from one request; a small probe fetches only itself."""
    start, window = 0, b""

    def buffered(offset: int, length: int) -> bytes:
        nonlocal start, window
        if not start <= offset <= start + len(window) - length:
            wanted = min(max(length, _READ_AHEAD_BYTES), file.size - offset) if length >= _BULK_READ_BYTES else length
            start, window = offset, fetch(offset, wanted)
            if len(window) != wanted:
                raise OSError(f"{file.path} is not the size that it was listed with")
        return window[offset - start : offset - start + length]

    return buffered


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key


def _entry(metadata: Any) -> Entry:
    return Entry(metadata.path, metadata.size_in_bytes, str(metadata.last_updated_in_seconds))


def _is_visible(entry: Entry, below: int) -> bool:
    """Consoles make empty objects that end in a slash, to stand for folders."""
    return "/." not in entry.path[below:] and not entry.path.endswith("/")
