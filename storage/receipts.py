"""The small receipt that a worker hands to the commit step."""

from dataclasses import dataclass, field

from ..decoding.errors import JobError
from ..decoding.results import Account
from .commit import Run
from .examples import Example
from .folder import DEAD_LETTERS, RECORDS
from .parquet import Staged


@dataclass
class FileReceipt:
    path: str
    name: str
    size: int
    version: str | None
    settings: str
    accounts: list[Account] = field(default_factory=list)
    start: int = 0
    """Where the range that was read starts."""
    changed: bool = False


@dataclass
class Receipt:
    files: list[FileReceipt]
    parts: dict[str, Staged]
    """By table."""
    examples: list[Example]


def require_balance(run: Run, receipts: list[Receipt]) -> None:
    """Check the invariant: every byte is accounted for, and every row counted is in a staged part."""
    sizes = {entry.path: entry.size for entry in run.store.walk(run.path(run.staging))}
    for receipt in receipts:
        accounts = [account for file in receipt.files for account in file.accounts]
        for account in accounts:
            if account.is_measured and account.unaccounted:
                raise JobError(f"{account.unaccounted} bytes of {account.source_file} are unaccounted for")
        counted = {
            RECORDS: sum(account.records for account in accounts),
            DEAD_LETTERS: sum(account.reasons.total() for account in accounts),
        }
        is_complete = not any(file.changed for file in receipt.files)
        for table, count in counted.items():
            staged = receipt.parts.get(table)
            if is_complete and count != (staged.rows if staged else 0):
                raise JobError(f"a part of {table} does not hold the {count} rows that were counted")
            if staged and sizes.get(run.path(staged.path)) != staged.size:
                raise JobError(f"{run.path(staged.path)} is missing or incomplete; do all workers share the output?")
