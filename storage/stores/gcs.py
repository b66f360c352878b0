"""Google Cloud Storage, with the client that Beam builds from its options."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from apache_beam.io.filesystems import FileSystems
from google.api_core.exceptions import GoogleAPIError, PreconditionFailed
from google.cloud.storage.retry import DEFAULT_RETRY

from .base import Entry, Fetch
from .beam import ObjectStore, bucket_and_key, reading_ahead


class GcsStore(ObjectStore):
    def __init__(self) -> None:
        system = FileSystems.get_filesystem("gs://any")
        super().__init__(system._pipeline_options, lambda: system._gcsIO().client)

    def stat(self, path: str) -> Entry | None:
        bucket, key = bucket_and_key(path)
        with _os_errors(path):
            found = self._client.bucket(bucket).get_blob(key) if key else None
        return Entry(path, found.size or 0, str(found.generation)) if found else None

    def list_prefix(self, prefix: str) -> Iterator[Entry]:
        bucket, key = bucket_and_key(prefix)
        with _os_errors(prefix):
            for found in self._client.list_blobs(bucket, prefix=key, page_size=1000):
                yield Entry(f"gs://{bucket}/{found.name}", found.size or 0, str(found.generation))

    @contextmanager
    def open(self, file: Entry) -> Iterator[Fetch]:
        def fetch(offset: int, length: int) -> bytes:
            # Raw, because GCS ignores the range if it unzips a `Content-Encoding: gzip` object for us.
            blob = self._blob(file.path, int(file.version))
            with _os_errors(file.path):
                return bytes(
                    blob.download_as_bytes(start=offset, end=offset + length - 1, raw_download=True, checksum=None)
                )

        yield reading_ahead(fetch, file)

    def create_if_absent(self, path: str, data: bytes, scratch: str) -> bool:
        with _os_errors(path):
            try:
                self._blob(path).upload_from_string(data, "application/json", if_generation_match=0)
            except PreconditionFailed:
                return False
        return True

    def move(self, source: str, target: str) -> None:
        # Unlike Beam's single copy call, a rewrite carries on where a large object needs more time.
        original, copy = self._blob(source), self._blob(target)
        with _os_errors(source):
            token = copy.rewrite(original, retry=DEFAULT_RETRY)[0]
            while token:
                token = copy.rewrite(original, token, retry=DEFAULT_RETRY)[0]
        self.delete(source)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), _os_errors(path):
            self._blob(path).delete(retry=DEFAULT_RETRY)

    def _blob(self, path: str, generation: int | None = None) -> Any:
        bucket, key = bucket_and_key(path)
        return self._client.bucket(bucket).blob(key, generation=generation)


@contextmanager
def _os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except GoogleAPIError as error:
        code = getattr(error, "code", 0)
        kind = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError}.get(code, OSError)
        raise kind(f"{path}: GCS answered {type(error).__name__}") from None
