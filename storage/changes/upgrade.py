"""Opens an output in format version 1. Its next commit makes it version 2, and leaves records/ as it is."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pyarrow as pa

from ...decoding.reading.letters import layout_of_version_1
from .. import folder, gate
from ..commit import Run
from ..folder import DEAD_LETTERS, FILES, folder_of
from ..job import DEFAULT_MAX_DEAD_RATIO
from ..ledger import Held, Ledger
from ..parts.parquet import DamagedPart, open_part, rows_of
from ..parts.schemas import file_table
from ..revision import Revision
from ..stores.base import UNLISTABLE


def ledger_of_version_1(run: Run, stored: dict[str, Any]) -> Ledger:
    """Version 1 kept no counts and no sizes of parts in its ledger, so they are taken from the parts."""
    ledger = Ledger(stored["format"], stored["columns"], settings=stored["settings"], is_version_1=True)
    for group in stored["groups"]:
        parts = tuple(group["parts"])
        commit = min(int(part.split("-")[-2]) for part in parts)
        for path, name, size, version, settings in group["files"]:
            version = version or (UNLISTABLE if settings and not size else "")
            held = Held(path, size, version, commit=commit, settings=settings, parts=parts, is_accepted=True)
            ledger.files[name or path] = held
    sizes = run.part_sizes()
    for part in sorted(ledger.held_parts()):
        ledger.parts[part] = -1  # no listing will agree, so it counts as lost
        with suppress(DamagedPart):
            _count(run, part, ledger)
            ledger.parts[part] = sizes[part]
    for name, held in ledger.files.items():
        if not held.records and folder.RECORDS in map(folder_of, held.parts):  # its part of files/ is lost
            ledger.files[name] = held._replace(records=1)
    last = _summary(run, run.number - 1)
    if last.get("command") == "run":
        ledger.max_dead_ratio = last.get("max_dead_ratio", DEFAULT_MAX_DEAD_RATIO)
    if last.get("status") == gate.OVER_RATIO:
        read = [name for name, held in ledger.files.items() if held.commit == run.number - 1]
        ledger.files |= {name: ledger.files[name]._replace(is_accepted=False) for name in read}
        gate.judge(ledger, read, [])
    return ledger


def upgrade(revision: Revision) -> None:
    """Give files/ its new columns."""
    finished = cache(lambda commit: _summary(revision.run, commit).get("finished"))

    def with_new_columns(table: pa.Table, ledger: Ledger) -> pa.Table:
        rows = table.to_pylist()
        for row in (row for row in rows if not row.get("commit")):
            name = ledger.holder_of(row["source_file"])
            commit = ledger.files[name].commit
            row |= {"path": name, "commit": commit, "ingested_at": finished(commit), "layout": layout_of(row)}
        return file_table(rows)

    for part in revision.ledger.parts:
        if folder_of(part) == FILES:
            revision.edit(part, partial(with_new_columns, ledger=revision.old))
    revision.ledger = replace(revision.ledger, is_version_1=False)


def layout_of(row: dict[str, Any]) -> str | None:
    """Return the layout in a row of files/, of either version."""
    return row["layout"] if "layout" in row else layout_of_version_1(row["delimiter"], row["columns"], row["skipped"])


def _count(run: Run, part: str, ledger: Ledger) -> None:
    files = ledger.files
    if folder_of(part) == DEAD_LETTERS:
        counts = Counter(tuple(row.values()) for row in rows_of(run, part, ["source_file", "reason"]))
        for (source_file, reason), count in counts.items():
            held = files[name := ledger.holder_of(source_file)]
            files[name] = held._replace(reasons=dict(Counter(held.reasons) + Counter({reason: count})))
    elif folder_of(part) == FILES:
        for row in rows_of(run, part):
            held = files[name := ledger.holder_of(row["source_file"])]
            members = held.members
            if member := row["source_file"].removeprefix(name):
                members = members or {}
                members[member] = held.settings
            files[name] = held._replace(
                members=members,
                records=held.records + row["records"],
                input_bytes=held.input_bytes + (row["size"] or 0),
                dead_bytes=held.dead_bytes + row["dead_bytes"],
                header=tuple(json.loads(row["columns"] or "[]")) if not member else (),
            )
    else:
        with open_part(run, part):
            pass  # a cut part has no footer


def _summary(run: Run, commit: int) -> dict[str, Any]:
    return dict(json.loads(run.store.read(run.path(folder.receipt_of(commit))) or "{}"))
