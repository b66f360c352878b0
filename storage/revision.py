"""Works out what a commit must do to put newly read files into an output."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from ..decoding.arrays import from_strings
from ..decoding.errors import JobError
from ..decoding.results import Account, join_by_source
from ..decoding.source import containers_of
from . import folder
from .commit import Changes, Run
from .ledger import Held, Ledger
from .parquet import rewrite, stage_table
from .receipts import FileReceipt, Receipt, require_balance
from .schemas import DEAD_LETTER_SCHEMA, FILE_SCHEMA, file_row, record_schema, table_of, value_columns


@dataclass
class Intake:
    """What a run read."""

    accounts: list[Account]
    files: int
    deferred: list[str]


def plan_changes(run: Run, old: Ledger, new: Ledger, receipts: list[Receipt]) -> tuple[Changes, Intake]:
    """`new` starts with the files that are to stay unless they were read again."""
    require_balance(run, receipts)
    changes = Changes(replace(new, files=dict(new.files)))
    deferred = {file.path: file.name for receipt in receipts for file in receipt.files if file.changed}
    files_part = run.new_part(folder.FILES)
    pieces: dict[str, list[FileReceipt]] = {}
    parts_of: dict[str, list[str]] = {}
    for receipt in receipts:
        kept = [file for file in receipt.files if file.path not in deferred]
        unwanted = {file.name for file in receipt.files if file.path in deferred}
        parts = _add_parts(run, changes, receipt, unwanted) if kept else {}
        for file in kept:
            pieces.setdefault(file.path, []).append(file)
            used = parts_of.setdefault(file.path, [files_part])
            if any(account.records for account in file.accounts):
                used.append(parts[folder.RECORDS])
            if any(account.reasons for account in file.accounts):
                used.append(parts[folder.DEAD_LETTERS])

    accounts = [account for path in sorted(pieces) for account in _joined_accounts(pieces[path])]
    if accounts:
        changes.added[files_part] = stage_table(run, table_of(list(map(file_row, accounts)), FILE_SCHEMA)).path
    for path, (file, *_) in pieces.items():
        changes.ledger.files[path] = Held(file.name, file.size, file.version, file.settings, tuple(parts_of[path]))
    _remove_old_rows(run, changes, old, [path for path in old.files if path in pieces or path not in new.files])
    _add_empty_parts(run, changes, old)
    return changes, Intake(accounts, len(pieces), sorted(deferred.values()))


def _add_parts(run: Run, changes: Changes, receipt: Receipt, unwanted: Collection[str]) -> dict[str, str]:
    parts = {}
    for table, staged in receipt.parts.items():
        kept = rewrite(run, staged.path, partial(_without, unwanted)) if unwanted else staged
        if kept:
            parts[table] = run.new_part(table)
            changes.added[parts[table]] = kept.path
    return parts


def _joined_accounts(pieces: list[FileReceipt]) -> list[Account]:
    if len(pieces) == 1 and not any(account.is_range for account in pieces[0].accounts):
        return pieces[0].accounts
    in_order = sorted(pieces, key=lambda piece: piece.start)
    joined = join_by_source(account for piece in in_order for account in piece.accounts)
    if any(account.is_range and account.size != pieces[0].size for account in joined):
        raise JobError(f"the ranges of {pieces[0].name} do not add up to its size")
    return joined


def _remove_old_rows(run: Run, changes: Changes, old: Ledger, paths: list[str]) -> None:
    """Parts that also hold other files' rows are copied without these, as those files may be gone."""
    names_in: dict[str, set[str]] = {}
    for path in paths:
        for part in old.files[path].parts:
            names_in.setdefault(part, set()).add(old.files[path].name)
    shared = changes.ledger.parts() if paths else set()
    for part, names in names_in.items():
        copy = rewrite(run, part, partial(_without, names)) if part in shared else None
        changes.replaced[part] = copy.path if copy else None


def _without(names: Collection[str], table: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    sources = table["source_file"]
    gone = [name for name in sources.unique().to_pylist() if any(file in names for file in containers_of(name))]
    return table.filter(pc.invert(pc.is_in(sources, from_strings(gone))))


def _add_empty_parts(run: Run, changes: Changes, old: Ledger) -> None:
    new = changes.ledger
    schemas: Sequence[pa.Schema] = (
        record_schema(value_columns(new.format or "lines", new.columns)),
        DEAD_LETTER_SCHEMA,
        FILE_SCHEMA,
    )
    for table, schema in zip(folder.TABLES, schemas, strict=True):
        part = f"{table}/{folder.EMPTY_PART}"
        if (old.format, old.columns) != (new.format, new.columns) or not run.store.stat(run.path(part)):
            changes.replaced[part] = stage_table(run, table_of([], schema)).path
