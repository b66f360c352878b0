"""Renames the columns that an output already has, when a run first asks for `--column-names safe`."""

import json
from collections.abc import Mapping
from functools import partial

import pyarrow as pa

from ...decoding.columns.schema import column_key
from ...decoding.core.results import EXTRA_COLUMNS
from ..core.folder import FILES, RECORDS, SUPERSEDED, folder_of
from ..parts.output_schema import safe_renames, with_renames
from .revision import Revision


def make_names_safe(revision: Revision) -> None:
    """The files that the rows came from may be gone, so the parts are rewritten."""
    renames = safe_renames(revision.schema, revision.head.totals.columns_in_use())
    if not renames:
        return
    revision.schema = with_renames(revision.schema, renames)
    for state in revision.current(list(revision.old.sources())):
        header = tuple(_renamed(renames, name) for name in state.reading.header)
        if header != state.reading.header:
            revision.put(state._replace(reading=state.reading._replace(header=header)))
    for part in revision.head.parts:
        if folder_of(part) in (RECORDS, SUPERSEDED):
            revision.edit(part, partial(_renamed_records, renames))
        elif folder_of(part) == FILES:
            revision.edit(part, partial(_with_renamed_json, renames, "columns"))


def _renamed(renames: Mapping[str, str], name: str) -> str:
    return renames.get(column_key(name), name)


def _renamed_records(renames: Mapping[str, str], table: pa.Table) -> pa.Table:
    names = [_renamed(renames, name) for name in table.column_names]
    return _with_renamed_json(renames, EXTRA_COLUMNS, table.rename_columns(names))


def _with_renamed_json(renames: Mapping[str, str], column: str, table: pa.Table) -> pa.Table:
    """The column holds lists of names, or objects with names as their keys."""

    def renamed(text: str) -> str:
        found = json.loads(text)
        names = [_renamed(renames, name) for name in found]
        return json.dumps(
            dict(zip(names, found.values(), strict=True)) if isinstance(found, dict) else names, ensure_ascii=False
        )

    values = pa.array([text and renamed(text) for text in table[column].to_pylist()], pa.string())
    return table.set_column(table.column_names.index(column), column, values)
