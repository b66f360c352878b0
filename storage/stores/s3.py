"""Amazon S3, with the client that Beam builds from its S3 options."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from apache_beam.io.aws.s3io import S3IO
from apache_beam.io.filesystems import FileSystems
from botocore.exceptions import BotoCoreError, ClientError

from .base import Entry, Fetch
from .beam import ObjectStore, bucket_and_key, reading_ahead

_ATTEMPTS = 5


class S3Store(ObjectStore):
    def __init__(self) -> None:
        options = FileSystems.get_filesystem("s3://any")._options
        super().__init__(options, lambda: S3IO(options=options or {}).client.client)

    def stat(self, path: str) -> Entry | None:
        if not bucket_and_key(path)[1]:
            return None
        try:
            with _os_errors(path):
                found = self._client.head_object(**_address(path))
        except FileNotFoundError:
            return None
        # The ETag, because S3's times are whole seconds.
        return Entry(path, found["ContentLength"], found["ETag"])

    def list_prefix(self, prefix: str) -> Iterator[Entry]:
        bucket, key = bucket_and_key(prefix)
        with _os_errors(prefix):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
                for found in page.get("Contents", []):
                    yield Entry(f"s3://{bucket}/{found['Key']}", found["Size"], found["ETag"])

    @contextmanager
    def open(self, file: Entry) -> Iterator[Fetch]:
        def fetch(offset: int, length: int, attempts: int = _ATTEMPTS) -> bytes:
            span = f"bytes={offset}-{offset + length - 1}"
            with _os_errors(file.path):
                body = self._client.get_object(**_address(file.path), Range=span, IfMatch=file.version)["Body"]
                try:
                    return bytes(body.read())
                except BotoCoreError:  # boto3 retries a request, but not a body that breaks off
                    if attempts == 1:
                        raise
            return fetch(offset, length, attempts - 1)

        yield reading_ahead(fetch, file)

    def write(self, path: str, data: bytes) -> None:
        kind = "text/html" if path.endswith(".html") else "application/json"
        with _os_errors(path):  # Beam's multipart upload cannot make an empty object
            self._client.put_object(**_address(path), Body=data, ContentType=kind)

    def create_if_absent(self, path: str, data: bytes, scratch: str) -> bool:
        with _os_errors(path):
            for attempt in range(_ATTEMPTS):
                try:
                    self._client.put_object(**_address(path), Body=data, IfNoneMatch="*")
                    break
                except ClientError as error:
                    if _status(error) == 412:
                        return False
                    if _status(error) != 409 or attempt == _ATTEMPTS - 1:  # 409: a rival write is under way
                        raise
                    time.sleep(2**attempt / 5)
        return True

    def move(self, source: str, target: str) -> None:
        with _os_errors(source):
            self._client.copy(_address(source), **_address(target))
        self.delete(source)

    def delete(self, path: str) -> None:
        with _os_errors(path):
            self._client.delete_object(**_address(path))


def _address(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), bucket_and_key(path), strict=True))


def _status(error: ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


@contextmanager
def _os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        # Only the code: S3's messages can quote the access key.
        kind = {403: PermissionError, 404: FileNotFoundError}.get(_status(error), OSError)
        raise kind(f"{path}: S3 answered {error.response.get('Error', {}).get('Code')}") from None
    except BotoCoreError as error:
        raise OSError(f"{path}: {error}") from None
