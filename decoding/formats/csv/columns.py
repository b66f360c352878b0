"""Names a table's columns, and fits tables with different headers into one schema."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from ...arrays import from_strings
from ...results import EXTRA_COLUMNS, PROVENANCE_COLUMNS, Records


def column_key(name: str) -> str:
    return name.strip().casefold()


def name_columns(header: Sequence[str]) -> list[str]:
    """An empty name becomes column_N. A repeat, or one of our own names, gains _2, _3 and so on."""
    taken = {EXTRA_COLUMNS, *PROVENANCE_COLUMNS}
    written = set(map(column_key, header))
    names = []
    for position, cell in enumerate(header, 1):
        name, base, copy = cell, cell.strip(), 1
        if not base:
            name = base = f"column_{position}"
        while column_key(name) in taken or (name != cell and column_key(name) in written):
            copy += 1
            name = f"{base}_{copy}"
        taken.add(column_key(name))
        names.append(name)
    return names


def union_of(headers: Iterable[Sequence[str]]) -> list[str]:
    """Return every column once, as first written."""
    union: dict[str, str] = {}
    for header in headers:
        for name in header:
            union.setdefault(column_key(name), name)
    return list(union.values())


def outside_schema(names: Iterable[str], schema: Sequence[str]) -> list[str]:
    known = set(map(column_key, schema))
    return [name for name in names if column_key(name) not in known]


def fit(records: Records, schema: Sequence[str]) -> Records:
    """Return records with exactly the schema's columns; any others go to `extra_columns` as JSON."""
    nulls = pa.nulls(len(records.offsets), pa.string())
    by_key = {column_key(name): values for name, values in records.columns.items()}
    columns = {name: by_key.get(column_key(name), nulls) for name in schema}
    columns[EXTRA_COLUMNS] = nulls
    if extra := outside_schema(records.columns, schema):
        values = zip(*(records.columns[name].to_pylist() for name in extra), strict=True)
        objects = [json.dumps(dict(zip(extra, row, strict=True)), ensure_ascii=False) for row in values]
        columns[EXTRA_COLUMNS] = from_strings(objects)
    return replace(records, columns=columns)
