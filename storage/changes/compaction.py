"""Merges an output's small parts, and fits its columns to the sources that it holds."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ...decoding.columns.schema import column_key, union_of
from ..commit import Run
from ..folder import FILES, PART_FOLDERS, RECORDS, SUPERSEDED, folder_of
from ..ledger import Ledger
from ..parts.parquet import Staged, row_groups, rows_of, stage_tables
from ..parts.refit import refit
from ..parts.writer import ROW_GROUP_BYTES
from ..receipts import require_staged
from ..revision import Revision
from .intake import Intake

PART_BYTES = 32 << 20  # larger parts would be slow to rewrite when one of their files changes


class Merge(NamedTuple):
    parts: list[str]
    schema: pa.Schema | None
    """For records."""


def columns_in_use(run: Run, ledger: Ledger) -> list[str]:
    """Return the columns that some source with a record has: the present ones first, in their order."""
    parts = sorted(part for part in ledger.parts if folder_of(part) == FILES)
    rows = (row for part in parts for row in rows_of(run, part, ["records", "columns"]))
    headers = dict.fromkeys(row["columns"] for row in rows if row["records"])
    if not headers or None in headers:  # rows that a user's pipeline made have no header to go by
        return union_of([ledger.columns, *map(json.loads, filter(None, headers))])
    used = union_of(map(json.loads, headers))
    keys = set(map(column_key, used))
    return union_of([[name for name in ledger.columns if column_key(name) in keys], used])


def merges(ledger: Ledger, columns: list[str]) -> Iterator[Merge]:
    schema = replace(ledger, columns=columns).schema
    for folder in PART_FOLDERS:
        has_records = folder in (RECORDS, SUPERSEDED)
        for parts in _bins({part: size for part, size in ledger.parts.items() if folder_of(part) == folder}):
            if len(parts) > 1 or (has_records and columns != ledger.columns):
                yield Merge(parts, schema if has_records else None)


def surplus_parts(ledger: Ledger) -> int:
    return sum(len(merge.parts) - 1 for merge in merges(ledger, ledger.columns))


def stage_merge(run: Run, merge: Merge) -> Staged | None:
    tables = (table for part in merge.parts for table in row_groups(run, part))
    return stage_tables(run, _coalesced(refit(table, merge.schema) if merge.schema else table for table in tables))


def swap_in(revision: Revision, merged: list[tuple[Merge, Staged | None]], columns: list[str]) -> Intake:
    ledger, before = revision.ledger, len(revision.ledger.parts)
    successors: dict[str, str | None] = {}
    require_staged(revision.run, (staged for _, staged in merged if staged))
    for merge, staged in merged:
        successors |= dict.fromkeys(merge.parts, staged and revision.add(folder_of(merge.parts[0]), staged))
    for part in successors:
        del ledger.parts[part]
    for name, held in ledger.files.items():
        parts = dict.fromkeys(filter(None, (successors.get(part, part) for part in held.parts)))
        ledger.files[name] = held._replace(parts=tuple(parts))
    notes = [f"{before:,} parts are now {len(ledger.parts):,}."]
    for verb, names, others in (("New", columns, ledger.columns), ("Dropped", ledger.columns, columns)):
        if changed := [name for name in names if name not in others]:
            notes.append(f"{verb} columns: {', '.join(changed)}.")
    ledger.columns = columns
    return Intake(notes=notes)


def _bins(sizes: dict[str, int]) -> Iterator[list[str]]:
    """Parts go together in the order of their commits, so that rows keep theirs."""
    parts: list[str] = []
    load = 0
    for part, size in sorted(sizes.items()):
        if size > PART_BYTES // 2:
            yield [part]
            continue
        if load + size > PART_BYTES:
            yield parts
            parts, load = [], 0
        parts.append(part)
        load += size
    if parts:
        yield parts


def _coalesced(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    load = 0
    for table in tables:
        waiting.append(table)
        load += table.nbytes
        if load >= ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, load = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
