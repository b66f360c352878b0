"""Renames the columns that an output already has, when a run first asks for `--column-names safe`."""

import json
from collections.abc import Sequence
from functools import cache

import pyarrow as pa

from ...decoding.columns.schema import name_columns, safe_name
from ...decoding.core.arrays import from_strings
from ...decoding.core.results import EXTRA_COLUMNS
from ..folder import FILES, RECORDS, SUPERSEDED, folder_of
from ..revision import Revision


def safe_names(names: Sequence[str]) -> list[str]:
    return name_columns(list(map(safe_name, names)))


def make_names_safe(revision: Revision) -> None:
    """The files that the rows came from may be gone, so the parts are rewritten."""
    ledger, safe = revision.ledger, cache(safe_names)
    old, headers = ledger.columns, {held.header for held in ledger.files.values()}
    if all(safe(names) == list(names) for names in (tuple(old), *headers)):
        return
    new = ledger.columns = safe_names(old)
    ledger.files |= {name: held._replace(header=tuple(safe(held.header))) for name, held in ledger.files.items()}

    def in_records(table: pa.Table) -> pa.Table:
        return _with_safe_json(table.rename_columns([*new, *table.column_names[len(old) :]]), EXTRA_COLUMNS)

    for part in ledger.parts:
        if folder_of(part) in (RECORDS, SUPERSEDED):
            revision.edit(part, in_records)
        elif folder_of(part) == FILES:
            revision.edit(part, lambda table: _with_safe_json(table, "columns"))


def _with_safe_json(table: pa.Table, column: str) -> pa.Table:
    """The column holds lists of names, or objects with names as their keys."""

    def renamed(text: str) -> str:
        names = safe_names(list(found := json.loads(text)))
        safe = dict(zip(names, found.values(), strict=True)) if isinstance(found, dict) else names
        return json.dumps(safe, ensure_ascii=False)

    values = from_strings([text and renamed(text) for text in table[column].to_pylist()])
    return table.set_column(table.column_names.index(column), column, values)
