"""The commit protocol: stage everything, create one file that decides, then carry it out.

Every step after that file is a move or a delete that can be repeated, so any run can finish the
commit of one that crashed.
"""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..decoding.errors import JobError, SettingsError
from . import folder
from .ledger import Ledger
from .stores.base import OutputStore, output_store_for


@dataclass(frozen=True)
class Run:
    """One attempt to add commit `number` to an output."""

    output: str
    number: int
    id: str
    follows: str | None = None
    """The run that made the commit before."""

    @property
    def store(self) -> OutputStore:
        return output_store_for(self.output)

    @property
    def staging(self) -> str:
        return f"{folder.STAGING}/{self.number:06}-{self.id}"

    def path(self, relative: str) -> str:
        return f"{self.output}/{relative}"

    def new_staged(self, suffix: str) -> str:
        """Return a name that no other attempt at the same work will use."""
        return f"{self.staging}/{_unique()}{suffix}"

    def new_part(self, table: str) -> str:
        return f"{table}/part-{self.number:06}-{_unique()}.parquet"

    def stage(self, data: bytes, suffix: str = "") -> str:
        staged = self.new_staged(suffix)
        self.store.write(self.path(staged), data)
        return staged


@dataclass
class Changes:
    """What a commit does. Keys are paths in the output, and values the staged files to put there."""

    ledger: Ledger
    replaced: dict[str, str | None] = field(default_factory=dict)
    """Old parts; None deletes one."""
    added: dict[str, str] = field(default_factory=dict)


class Overtaken(JobError):
    def __init__(self, run: Run) -> None:
        super().__init__(f"another run committed to {run.output} first; this one changed nothing, so run it again")


def begin(output: str) -> tuple[Run, Ledger]:
    """Finish any unfinished commit, and return a new run with what the output holds."""
    store = output_store_for(output)
    names = (entry.path.rpartition("/")[2] for entry in store.walk(f"{output}/{folder.COMMITS}"))
    latest = max((int(found[1]) for name in names if (found := folder.COMMIT_NAME.fullmatch(name))), default=0)
    run = Run(output, latest + 1, _unique())
    if not latest:
        _require_unclaimed(store, output)
        return run, Ledger()
    record = _previous_record(run)
    _carry_out(Run(output, latest, record["run"]), record)
    return replace(run, follows=record["run"]), Ledger.from_json(record["ledger"])


def previous_ledger(run: Run) -> Ledger:
    return Ledger.from_json(_previous_record(run)["ledger"]) if run.number > 1 else Ledger()


def resume(run: Run) -> bool:
    """Finish this run's commit if it has one. Raise Overtaken if another run has its number."""
    record = _read_record(run, run.number)
    if record and record["run"] != run.id:
        raise Overtaken(run)
    if record:
        _carry_out(run, record)
    return record is not None


def commit(run: Run, changes: Changes, summary: dict[str, Any], report: str | None) -> None:
    summary_json = json.dumps(summary, indent=2, ensure_ascii=False).encode("utf-8", "backslashreplace")
    pages = {
        folder.SUMMARY: run.stage(summary_json, ".json"),
        folder.REPORT: report and run.stage(report.encode(), ".html"),
    }
    if run.follows:
        # The old record shrinks but stays, so that a slow rival still finds its number taken.
        stub = {"format_version": folder.FORMAT_VERSION, "run": run.follows}
        pages[_record_path(run.number - 1)] = run.stage(json.dumps(stub).encode(), ".json")
    if summary["status"] == "done":
        pages[folder.SUCCESS] = run.stage(b"")
    record = {
        "format_version": folder.FORMAT_VERSION,
        "run": run.id,
        # Old rows leave before new ones arrive: the other order would show duplicates.
        "steps": [*changes.replaced.items(), *changes.added.items(), *pages.items()],
        "receipt": run.stage(summary_json, ".json"),
        "ledger": changes.ledger.to_json(),
    }
    target, scratch = run.path(_record_path(run.number)), run.path(run.new_staged(".json"))
    if run.store.create_if_absent(target, json.dumps(record).encode(), scratch):
        _carry_out(run, record)
    else:
        resume(run)  # it may be our own, from a retried request or bundle


def summary_of(run: Run) -> dict[str, Any] | None:
    """Return the summary of a run whose commit is done."""
    data = run.store.read(run.path(_receipt_path(run.number)))
    summary = json.loads(data) if data else None
    return summary if summary and summary["run"] == run.id else None


def has_committed(run: Run) -> bool | None:
    """Return True if this run holds its commit number, False if another does, and None if none does."""
    record = _read_record(run, run.number)
    return None if record is None else bool(record["run"] == run.id)


def _carry_out(run: Run, record: dict[str, Any]) -> None:
    store, receipt = run.store, run.path(_receipt_path(run.number))
    if "steps" in record and not store.stat(receipt):
        staged_success = dict(record["steps"]).get(folder.SUCCESS)
        if not staged_success or store.stat(run.path(staged_success)):  # else the one in place is ours
            store.delete(run.path(folder.SUCCESS))
        for target, staged in [*record["steps"], (_receipt_path(run.number), record["receipt"])]:
            if staged is None:
                store.delete(run.path(target))
                continue
            with suppress(FileNotFoundError):  # already moved
                store.move(run.path(staged), run.path(target))
    # No run that wanted this number, or an earlier one, can commit any more.
    for name in store.folders(run.path(folder.STAGING)):
        if (found := folder.STAGING_NAME.fullmatch(name)) and int(found[1]) <= run.number:
            store.clear(run.path(f"{folder.STAGING}/{name}"))


def _read_record(run: Run, number: int) -> dict[str, Any] | None:
    path = run.path(_record_path(number))
    if (data := run.store.read(path)) is None:
        return None
    try:
        record: dict[str, Any] = json.loads(data)
        version = record["format_version"]
    except (ValueError, KeyError, TypeError):
        raise JobError(f"{path} is damaged; restore it from a backup, or use a new output folder") from None
    if version > folder.FORMAT_VERSION:
        raise SettingsError(
            f"{run.output} has output format version {version}, and this utf8-beam knows only "
            f"version {folder.FORMAT_VERSION}; upgrade utf8-beam"
        )
    return record


def _previous_record(run: Run) -> dict[str, Any]:
    record = _read_record(run, run.number - 1)
    if not record or "ledger" not in record:
        raise Overtaken(run)
    return record


def _require_unclaimed(store: OutputStore, output: str) -> None:
    """Refuse a folder where a first commit would overwrite files, or repeat their rows."""
    if store.stat(output):
        raise SettingsError(f"the output {output} is a file, or cannot be entered; name a folder")
    found = [entry.path for page in folder.PAGES if (entry := store.stat(f"{output}/{page}"))]
    parts = (entry.path for table in folder.TABLES for entry in store.walk(f"{output}/{table}"))
    found += [path for path in parts if folder.PART_NAME.fullmatch(path.rpartition("/")[2])]
    if found and not store.stat(f"{output}/{_record_path(1)}"):  # a rival may have just committed
        raise SettingsError(f"{found[0]} exists, but no commit in {output} wrote it; move it, or use another folder")


def _record_path(number: int) -> str:
    return f"{folder.COMMITS}/{number:06}.json"


def _receipt_path(number: int) -> str:
    return f"{folder.COMMITS}/{number:06}.done"


def _unique() -> str:
    return uuid.uuid4().hex[-16:]
