"""What a worker is asked to read, and the small receipt that it hands to the commit step."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from ..decoding.core.errors import JobError
from ..decoding.core.options import Options
from ..decoding.core.results import Account
from .commit import Run
from .folder import DEAD_LETTERS, RECORDS
from .inputs.recognition import Match
from .inputs.rules import Rules
from .parts.parquet import Staged
from .reporting.examples import Example
from .stores.base import Entry


class Input(NamedTuple):
    entry: Entry
    name: str
    """The `source_file` of its rows."""
    options: Options
    rules: Rules | None = None
    known_as: tuple[str, ...] = ()
    """The names that rules see, if they are not just `name`: its first, and its present one."""
    match: Match | None = None
    """The held file whose place it takes."""
    replays: tuple[dict[str, Any], ...] = ()
    head: int | None = None
    """How it started when it was first looked at, which tells growth from replacement."""
    end: int | None = None
    """Where to stop, if not at its listed size."""
    is_retractable: bool = False
    """Whether its rows may come before its checksum has been seen, as they can be thrown away."""

    @property
    def size(self) -> int:
        return self.entry.size if self.end is None else self.end

    @property
    def origin(self) -> str:
        return self.known_as[0] if self.known_as else self.name

    def members(self, member: str) -> Options | None:
        if not self.rules:
            return self.options
        chosen = self.rules.for_members(self.name, *self.known_as)(member)
        feed = self.options.feed_encodings
        return replace(chosen, feed_encodings=feed) if chosen and feed else chosen


class Outcome(Enum):
    READ = auto()
    DEFERRED = auto()
    """It changed while it was read."""
    READ_AGAIN = auto()
    """Its rows are void, and the receipt's `file` says how to read it instead."""


@dataclass(slots=True)
class FileReceipt:
    file: Input
    start: int = 0
    stop: int = 0
    accounts: list[Account] = field(default_factory=list)
    members: dict[str, Options | None] = field(default_factory=dict)
    outcome: Outcome = Outcome.READ


@dataclass
class Receipt:
    files: list[FileReceipt]
    parts: dict[str, Staged]
    """By folder."""
    examples: list[Example]


def share_equal_values(files: list[FileReceipt]) -> None:
    """Thousands of small files have much the same accounts. Sharing makes them read-only, and a third of the size."""
    seen: dict[object, Any] = {}
    for file in files:
        file.members = file.members or seen.setdefault(dict, {})
    for account in (account for file in files for account in file.accounts):
        for name in ("framing", "reasons", "flags"):
            counts = getattr(account, name)
            setattr(account, name, seen.setdefault((Counter, *counts.items()), counts))
        for name in ("skipped", "extra_columns", "header", "written_header"):
            names = getattr(account, name)
            setattr(account, name, seen.setdefault(tuple(names), names))
        is_first = seen.setdefault((Account, account.layout), account) is account
        account.preview = account.preview if is_first or account.doubts else seen.setdefault((), [])
        account.doubts = account.doubts or seen.setdefault((), [])
        account.evidence, account.layout = (seen.setdefault(each, each) for each in (account.evidence, account.layout))


def require_balance(run: Run, receipts: list[Receipt]) -> None:
    """Check the invariant: every byte is accounted for, and every row counted is in a staged part."""
    require_staged(run, (staged for receipt in receipts for staged in receipt.parts.values()))
    for receipt in receipts:
        accounts = [account for file in receipt.files for account in file.accounts]
        require_accounted(accounts)
        counted = {
            RECORDS: sum(account.records for account in accounts),
            DEAD_LETTERS: sum(account.reasons.total() for account in accounts),
        }
        is_complete = all(file.outcome == Outcome.READ for file in receipt.files)
        for folder, count in counted.items():
            staged = receipt.parts.get(folder)
            if is_complete and count != (staged.rows if staged else 0):
                raise JobError(f"a part of {folder} does not hold the {count} rows that were counted")


def require_staged(run: Run, parts: Iterable[Staged]) -> None:
    sizes = run.sizes_in(run.staging)
    for staged in parts:
        if sizes.get(staged.path) != staged.size:
            raise JobError(f"{run.path(staged.path)} is missing or incomplete; do all workers share the output?")


def require_accounted(accounts: list[Account]) -> None:
    for account in accounts:
        if account.is_measured and account.unaccounted:
            raise JobError(f"{account.unaccounted} bytes of {account.source_file} are unaccounted for")
