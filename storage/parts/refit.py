"""Gives stored records another schema, losing no value."""

import json
from typing import Any

import pyarrow as pa

from ...decoding.columns.schema import column_key, outside_schema, union_of
from ...decoding.core.results import EXTRA_COLUMNS
from .schemas import value_columns_of
from .widening import widened


def refit(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return a table in this schema. A value goes to its own column if there is one, and else to `extra_columns`.

    A source's text never goes to a column that a user's steps have added under its name: "007" is not 7.
    """
    wanted = set(map(column_key, schema.names))
    homeless = outside_schema(table.column_names, schema.names)
    if EXTRA_COLUMNS in wanted:
        homeless = union_of([outside_schema(value_columns_of(table.schema), value_columns_of(schema)), homeless])
    columns = {column_key(name): table[name] for name in outside_schema(table.column_names, homeless)}
    leaving = [name for name in homeless if _has_values(table[name])]
    held_extras = columns.get(EXTRA_COLUMNS, pa.nulls(len(table)))  # a user's steps may have dropped it
    if EXTRA_COLUMNS in wanted and (leaving or _has_values(held_extras)):
        extras = [json.loads(extra or "{}") for extra in held_extras.to_pylist()]
        for name in leaving:
            for extra, value in zip(extras, table[name].to_pylist(), strict=True):
                if value is not None:
                    extra[name] = value
        value_columns = schema.names[: schema.names.index(EXTRA_COLUMNS)]
        _move_into_columns(extras, columns, set(map(column_key, value_columns)))
        texts = [json.dumps(extra, ensure_ascii=False) if extra else None for extra in extras]
        columns[EXTRA_COLUMNS] = pa.array(texts, pa.string())
    arrays = []
    for field in schema:
        column = columns.get(column_key(field.name), pa.nulls(len(table), field.type))
        arrays.append(widened(field.name, column, field.type))
    return pa.Table.from_arrays(arrays, schema=schema)


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _move_into_columns(extras: list[dict[str, Any]], columns: dict[str, Any], keys: set[str]) -> None:
    """Take values out of each row's extras to fill the nulls of the columns with these keys."""
    key_by_spelling = {name: column_key(name) for extra in extras for name in extra}
    for key in keys.intersection(key_by_spelling.values()):
        spellings = [name for name, each in key_by_spelling.items() if each == key]
        values = columns[key].to_pylist() if key in columns else [None] * len(extras)
        for row, extra in enumerate(extras):
            if values[row] is None:
                values[row] = _pop_first(extra, spellings)
        columns[key] = pa.array(values, pa.string())


def _pop_first(extra: dict[str, Any], spellings: list[str]) -> Any:
    for name in spellings:
        if name in extra:
            return extra.pop(name)
    return None
