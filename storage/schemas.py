"""The three Parquet tables of an output: their schemas, and how rows become Arrow."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..decoding.arrays import as_mask, from_bytes, from_numpy, from_strings
from ..decoding.results import EXTRA_COLUMNS, FLAG_NAMES, Account, Records

_TEXT, _COUNT = pa.string(), pa.int64()
_ORIGIN = [("source_file", _TEXT), ("source_offset", _COUNT), ("source_encoding", _TEXT)]

DEAD_LETTER_SCHEMA = pa.schema(
    [("raw", pa.binary()), ("length", _COUNT), ("reason", _TEXT), ("detail", _TEXT), *_ORIGIN]
)
FILE_SCHEMA = pa.schema(
    [
        ("source_file", _TEXT),
        ("size", _COUNT),
        *((name, _TEXT) for name in ("encoding", "decided_by", "evidence", "runner_up")),
        *(
            (name, _COUNT)
            for name in ("records", "dead_letters", "damaged", "record_bytes", "dead_bytes", "framing_bytes")
        ),
        *((name, _TEXT) for name in ("skipped", "delimiter", "columns")),
    ]
)


def value_columns(format: str, columns: Sequence[str]) -> list[str]:
    return [*columns, EXTRA_COLUMNS] if format == "csv" else ["text"]


def record_schema(values: Sequence[str]) -> pa.Schema:
    return pa.schema([*((name, _TEXT) for name in values), *_ORIGIN, ("text_flags", _TEXT)])


def record_table(batches: list[Records]) -> pa.Table:
    """Repeating columns are dictionaries here, which spares Parquet from hashing every value."""
    counts = [len(batch.offsets) for batch in batches]
    files = _places(batch.source_file for batch in batches)
    encodings = _places(encoding for batch in batches for encoding in batch.encodings)
    encoding_codes = np.repeat([encodings[batch.encodings[0]] for batch in batches], counts)
    for batch, stop in zip(batches, np.cumsum(counts).tolist(), strict=True):
        if len(batch.encodings) > 1:
            places = np.array([encodings[encoding] for encoding in batch.encodings])
            encoding_codes[stop - len(batch.offsets) : stop] = places[batch.encoding_codes]
    flags = np.concatenate([batch.flags for batch in batches])
    flag_codes = pa.Array.from_buffers(pa.int8(), len(flags), [as_mask(flags > 0).buffers()[1], pa.py_buffer(flags)])
    columns = {name: _joined([batch.columns[name] for batch in batches]) for name in batches[0].columns}
    columns |= {
        "source_file": _dictionary(np.repeat([files[batch.source_file] for batch in batches], counts), files),
        "source_offset": from_numpy(np.concatenate([batch.offsets for batch in batches])),
        "source_encoding": _dictionary(encoding_codes, encodings),
        "text_flags": pa.DictionaryArray.from_arrays(flag_codes, from_strings([name or "" for name in FLAG_NAMES])),
    }
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Build a table from tuples in the schema's order."""
    columns = []
    for at, kind in enumerate(schema.types):
        values = [row[at] for row in rows]
        if kind == _COUNT:
            present = as_mask(np.array([value is not None for value in values], bool)).buffers()[1]
            numbers = pa.py_buffer(np.array([value or 0 for value in values], np.int64))
            columns.append(pa.Array.from_buffers(kind, len(values), [present, numbers]))
        else:
            columns.append(from_strings(values) if kind == _TEXT else from_bytes(values, kind))
    return pa.Table.from_arrays(columns, schema=schema)


def file_row(account: Account) -> tuple[Any, ...]:
    measured = account.is_measured
    return (
        account.source_file,
        account.size if measured else None,
        account.encoding,
        account.decided_by,
        account.evidence,
        account.runner_up,
        account.records,
        account.reasons.total(),
        account.flags["damaged"],
        account.record_bytes if measured else None,
        account.dead_bytes,
        account.framing.total() if measured else None,
        "\n".join(account.skipped) or None,
        account.delimiter,
        json.dumps(account.header, ensure_ascii=False) if account.header else None,
    )


def _places(names: Iterable[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys(names))}


def _dictionary(codes: np.ndarray[Any, Any], names: Iterable[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(from_numpy(codes.astype(np.int32)), from_strings(list(names)), safe=False)


def _joined(arrays: list[pa.Array]) -> pa.Array | pa.ChunkedArray:
    """Copy only where there are many small arrays, which Parquet would write slowly."""
    return pa.concat_arrays(arrays) if len(arrays) > 32 else pa.chunked_array(arrays)
