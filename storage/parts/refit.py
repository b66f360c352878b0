"""Gives stored records another schema, losing no value."""

import json
from typing import Any

import pyarrow as pa

from ...decoding.columns.schema import column_key
from ...decoding.core.results import EXTRA_COLUMNS


def refit(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Values move between columns and `extra_columns`, as the schema has a column for them or not."""
    columns = {column_key(name): table[name] for name in table.column_names}
    wanted = set(map(column_key, schema.names))
    leaving = [name for name in table.column_names if column_key(name) not in wanted]
    leaving = [name for name in leaving if table[name].null_count < len(table)]
    if EXTRA_COLUMNS in wanted and (leaving or table[EXTRA_COLUMNS].null_count < len(table)):
        extras = [json.loads(extra or "{}") for extra in table[EXTRA_COLUMNS].to_pylist()]
        for name in leaving:
            for extra, value in zip(extras, table[name].to_pylist(), strict=True):
                extra |= {} if value is None else {name: value}
        spellings = {name: column_key(name) for extra in extras for name in extra}
        for key in set(map(column_key, schema.names[: schema.names.index(EXTRA_COLUMNS)])) & set(spellings.values()):
            names = [name for name, each in spellings.items() if each == key]
            values = columns[key].to_pylist() if key in columns else [None] * len(table)
            columns[key] = pa.array([_taken(*pair, names) for pair in zip(extras, values, strict=True)], pa.string())
        columns[EXTRA_COLUMNS] = pa.array(
            [json.dumps(e, ensure_ascii=False) if e else None for e in extras], pa.string()
        )
    arrays = [columns.get(column_key(field.name), pa.nulls(len(table), field.type)) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def _taken(extra: dict[str, Any], value: str | None, spellings: list[str]) -> str | None:
    return value if value is not None else next((extra.pop(name) for name in spellings if name in extra), None)
