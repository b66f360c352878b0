"""Amazon S3, with the settings of Beam's S3 options."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

import boto3
from apache_beam.options.pipeline_options import PipelineOptions, S3Options
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from .base import Entry, Unreadable
from .bucket import BUSY_STATUSES, Answer, BucketStore, Busy, bucket_and_key
from .remote import REQUESTS_AT_ONCE

_ONE_REQUEST_BYTES = 4 << 30  # S3 uploads or copies at most 5 GB at once
_IN_PARTS = TransferConfig(multipart_threshold=1, multipart_chunksize=64 << 20, use_threads=False)
_BUSY_CODES = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "KMS.ThrottlingException")
_CALLER_CODES = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "RequestTimeTooSkewed", "NoSuchBucket")
_BROKEN_OFF = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_CLIENT_ARGUMENTS = {
    "aws_access_key_id": "s3_access_key_id",
    "aws_secret_access_key": "s3_secret_access_key",
    "aws_session_token": "s3_session_token",
    "endpoint_url": "s3_endpoint_url",
    "region_name": "s3_region_name",
    "api_version": "s3_api_version",
    "verify": "s3_verify",
}


class S3Store(BucketStore):
    def _new_client(self, options: Any) -> Any:
        given = options.view_as(S3Options).get_all_options() if isinstance(options, PipelineOptions) else options or {}
        config = Config(retries={"total_max_attempts": 1}, max_pool_connections=4 * REQUESTS_AT_ONCE)
        arguments = {argument: given.get(option) for argument, option in _CLIENT_ARGUMENTS.items()}
        return boto3.Session().client("s3", use_ssl=not given.get("s3_disable_ssl"), config=config, **arguments)

    def stat(self, path: str) -> Entry | None:
        if not bucket_and_key(path)[1]:
            return None
        try:
            found = self._request(path, lambda: self._client.head_object(**_address(path)))
        except FileNotFoundError:
            return None
        except PermissionError:
            return self._listed(path)
        # The ETag, because S3's times are whole seconds.
        return Entry(path, found["ContentLength"], found["ETag"])

    def list_prefix(self, prefix: str) -> Iterator[Entry]:
        bucket, key = bucket_and_key(prefix)
        query = {"Bucket": bucket, "Prefix": key}
        while True:
            page = self._request(prefix, partial(self._client.list_objects_v2, **query))
            for found in page.get("Contents", []):
                yield Entry(f"s3://{bucket}/{found['Key']}", found["Size"], found["ETag"])
            if not page["IsTruncated"]:
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def download(self, file: Entry, offset: int, length: int) -> bytes:
        return self._get(file.path, Range=f"bytes={offset}-{offset + length - 1}", IfMatch=file.version)

    def create_if_absent(self, path: str, data: bytes, scratch: str) -> bool:
        def create() -> bool:
            try:
                self._client.put_object(**_address(path), Body=data, IfNoneMatch="*", ContentType="application/json")
            except exceptions.ClientError as error:
                if _status(error) != 412:
                    raise
                return False
            return True

        return self._request(path, create)

    def move(self, source: str, target: str) -> None:
        def copy() -> None:
            try:
                self._client.copy_object(CopySource=_address(source), **_address(target))
            except exceptions.ClientError as error:
                if _code(error) not in ("InvalidRequest", "EntityTooLarge"):
                    raise
                self._client.copy(_address(source), **_address(target), Config=_IN_PARTS)

        self._request_from(source, copy)
        self.delete(source)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._request(path, lambda: self._client.delete_object(**_address(path)))

    def _upload(self, path: str, content: BinaryIO, size: int, content_type: str) -> None:
        if size <= _ONE_REQUEST_BYTES:
            self._client.put_object(**_address(path), Body=content, ContentLength=size, ContentType=content_type)
        else:
            self._client.upload_fileobj(content, **_address(path), Config=_IN_PARTS)

    def _get(self, path: str, **terms: str) -> bytes:
        get = partial(self._client.get_object, **_address(path), **terms)
        return self._request_from(path, lambda: bytes(get()["Body"].read()))

    def _request_from(self, path: str, send: Callable[[], Answer]) -> Answer:
        """S3 calls a missing key forbidden, unless the caller may list the whole bucket."""
        try:
            return self._request(path, send)
        except PermissionError as forbidden:
            try:
                is_missing = not self._listed(path)
            except PermissionError:
                is_missing = False
            if is_missing:
                raise FileNotFoundError(f"{path} does not exist") from None
            raise forbidden from None

    def _as_os_error(self, path: str, error: Exception) -> OSError | None:
        if isinstance(error, exceptions.BotoCoreError):
            if isinstance(error, _BROKEN_OFF) and not isinstance(error, exceptions.SSLError):
                return Busy(f"{path}: {error}")
            return OSError(f"{path}: {error}")
        if not isinstance(error, exceptions.ClientError):
            return None
        code = _code(error)
        answer = f"{path}: S3 answered {code}"  # only the code: S3's messages can quote the access key
        if code == "InvalidObjectState":
            return Unreadable(f"{answer}; restore it from cold storage")
        if code in _BUSY_CODES or _status(error) in BUSY_STATUSES:
            return Busy(answer)
        if code in _CALLER_CODES:
            return OSError(answer)
        if code == "InvalidRequest" and error.operation_name == "GetObject":
            return Unreadable(f"{answer}; it may be encrypted with its owner's key")
        return {403: PermissionError, 404: FileNotFoundError}.get(_status(error), OSError)(answer)


def _address(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), bucket_and_key(path), strict=True))


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
