"""Opens a Parquet file in any store, and tells a bad file from a failure to read it."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from ...decoding.archives.streams import SourceFile
from ...decoding.core.source import Source
from .base import Store


class BadParquet(Exception):
    """Says what is wrong with the file, as the end of a sentence."""


@contextmanager
def open_parquet(store: Store, path: str) -> Iterator[pq.ParquetFile]:
    entry = store.stat(path)
    if not entry:
        raise BadParquet("is missing")
    failures: list[OSError] = []
    with store.open(entry) as fetch:

        def watched(offset: int, length: int) -> bytes:
            try:
                return fetch(offset, length)
            except OSError as error:
                failures.append(error)
                raise

        try:
            yield pq.ParquetFile(SourceFile(Source(path, entry.size, watched)), pre_buffer=False)
        except (OSError, pa.ArrowInvalid) as error:  # Arrow raises OSError for bad content too
            if failures:
                raise failures[0] from None
            raise BadParquet(f"is not sound Parquet ({error})") from None
