"""S3 and GCS servers on loopback, each with one way to put and fetch objects that is not ours."""

import json
import os
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import boto3
import pytest
from google.cloud import storage
from servers import TOOLS, free_port, serving

SECRET = "dummy-secret-that-must-not-leak"

os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # these JVMs live for seconds


@pytest.fixture(scope="session")
def s3_port():
    port = free_port()
    with serving([Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", port], port):
        yield port


@pytest.fixture(scope="session")
def gcs_port():
    port = free_port()
    address = ["-host", "127.0.0.1", "-port", port, "-external-url", f"http://127.0.0.1:{port}"]
    with serving([TOOLS / "fake-gcs-server", "-scheme", "http", "-backend", "memory", *address], port):
        yield port


@dataclass
class S3Bucket:
    port: int
    name: str
    secret = SECRET

    def __post_init__(self):
        self.url = f"s3://{self.name}"
        credentials = {"aws_access_key_id": "dummy", "aws_secret_access_key": SECRET, "region_name": "us-east-1"}
        self._client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{self.port}", **credentials)
        self._client.create_bucket(Bucket=self.name)

    def flags_for(self, port):
        credentials = ["--s3_access_key_id=dummy", f"--s3_secret_access_key={SECRET}", "--s3_region_name=us-east-1"]
        return [f"--s3_endpoint_url=http://127.0.0.1:{port}", *credentials]

    def put(self, key, data, content_encoding=None, **extra):
        extra |= {"ContentEncoding": content_encoding} if content_encoding else {}
        self._client.put_object(Bucket=self.name, Key=key, Body=data, **extra)

    def keys(self, prefix):
        return [
            each["Key"] for each in self._client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        ]

    def fetch(self, prefix):
        return {key: self._client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in self.keys(prefix)}


@dataclass
class GcsBucket:
    port: int
    name: str
    patch: pytest.MonkeyPatch
    secret = SECRET

    def __post_init__(self):
        self.url = f"gs://{self.name}"
        self.flags_for(self.port)
        self._bucket = storage.Client(project="test").create_bucket(self.name)

    def flags_for(self, port):
        self.patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        return ["--project=test"]

    def put(self, key, data, content_encoding=None):
        blob = self._bucket.blob(key)
        blob.content_encoding = content_encoding
        blob.upload_from_string(data)

    def fetch(self, prefix):
        return {
            blob.name: self._bucket.blob(blob.name).download_as_bytes()
            for blob in self._bucket.list_blobs(prefix=prefix)
        }


@pytest.fixture
def gcs_bucket(gcs_port, monkeypatch, tmp_path_factory):
    # A token that never expires, so that no client looks for real credentials or tries to refresh it.
    credentials = {"type": "authorized_user", "client_id": "dummy", "client_secret": SECRET, "refresh_token": SECRET}
    path = tmp_path_factory.mktemp("gcp") / "credentials.json"
    path.write_text(json.dumps(credentials | {"token": SECRET, "expiry": "2999-01-01T00:00:00Z"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(path))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "test")
    return GcsBucket(gcs_port, uuid.uuid4().hex, monkeypatch)


@pytest.fixture
def s3_bucket(s3_port):
    return S3Bucket(s3_port, uuid.uuid4().hex)


@pytest.fixture(params=["s3", "gcs"])
def bucket(request):
    return request.getfixturevalue(f"{request.param}_bucket")
