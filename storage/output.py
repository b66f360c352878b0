"""The only way to commit: every job begins, writes and finishes through an Output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from ..decoding.core.errors import JobError, SettingsError
from . import commit, folder, gate
from .changes.intake import Intake
from .changes.upgrade import ledger_of_version_1, upgrade
from .commit import Overtaken, Run
from .ledger import Ledger
from .parts.parquet import DamagedPart
from .parts.writer import RowWriter
from .receipts import Receipt, require_balance
from .reporting.report import render_report
from .reporting.summary import now, summarize
from .revision import Revision
from .stores.finding import absolute
from .trouble import describe

Summary = dict[str, Any]


@dataclass(frozen=True)
class Output:
    """One attempt to change an output folder. It is small, and travels to the workers."""

    run: Run
    command: str
    started: str
    max_dead_ratio: float | None = None
    """None leaves the gate as the last run set it."""
    overwrite: bool = False
    lost: frozenset[str] = frozenset()
    """The parts that are missing, or not of the size that they were committed with."""

    @classmethod
    def begin(
        cls, path: str, command: str, max_dead_ratio: float | None = None, overwrite: bool = False
    ) -> tuple[Self, Ledger]:
        """Finish any crashed commit, and return this attempt with what the output holds."""
        started, path = now(), absolute(path)
        try:
            run, record = commit.begin(path)
            ledger = _ledger_in(run, record)
            sizes = run.part_sizes()
            lost = {part for part, size in ledger.parts.items() if sizes.get(part) != size}
            if lost and commit.has_committed(run) is not None:
                raise Overtaken(run)
        except OSError as error:
            raise JobError(f"cannot use the output {path}: {describe(error)}") from None
        output = cls(run, command, started, max_dead_ratio, overwrite, frozenset(lost))
        return output, Ledger() if overwrite else ledger

    @classmethod
    def reopen(cls, path: str, command: str) -> tuple[Self, Ledger]:
        """Begin on a folder that has to be an output already."""
        output, ledger = cls.begin(path, command)
        if output.run.number == 1:
            raise SettingsError(f"{output.run.output} is not an output of utf8-beam: it has no commit")
        return output, ledger

    def require_parts(self, ledger: Ledger, to_be_read: frozenset[str] = frozenset()) -> None:
        """Refuse to go on with a lost part, unless all the files that it held are to be read again."""
        mendable = {part for name in to_be_read for part in ledger.files[name].parts}
        mendable -= {part for name, held in ledger.files.items() if name not in to_be_read for part in held.parts}
        if part := min((self.lost & ledger.parts.keys()) - mendable, default=None):
            self.run.store.delete(self.run.path(folder.SUCCESS))
            how = "is cut short or altered" if self.run.store.stat(self.run.path(part)) else "is missing"
            raise DamagedPart(self.run, part, how)

    def ledger(self) -> Ledger:
        """Return what `begin` did, on any worker."""
        return Ledger() if self.overwrite else _ledger_in(self.run, commit.previous_record(self.run))

    def writer(self) -> RowWriter:
        return RowWriter(self.run)

    def finish(self, receipts: list[Receipt], revise: Callable[[Revision], Intake]) -> Summary:
        """Check the bytes, let `revise` make its changes, apply the gate, and commit with a summary and a report."""
        run = self.run
        if not commit.resume(run):
            require_balance(run, receipts)
            revision = Revision(run, _ledger_in(run, commit.previous_record(run)), self.lost, self.overwrite)
            if self.max_dead_ratio is not None:
                revision.ledger.max_dead_ratio = self.max_dead_ratio
            intake = revise(revision)
            if revision.old.is_version_1:
                upgrade(revision)
            gate.judge(revision.ledger, intake.read, intake.spoilt)
            steps = revision.steps()
            summary = summarize(revision, intake, self.command, self.started)
            report = render_report(summary, intake, revision)
            del intake, receipts[:]  # with many files, these and the ledger's JSON each take much memory
            commit.commit(run, steps, revision.ledger.to_json(), summary, report)
        done = commit.summary_of(run)
        assert done
        return done


def _ledger_in(run: Run, record: dict[str, Any] | None) -> Ledger:
    if record and record["format_version"] == 1:
        return ledger_of_version_1(run, record["ledger"])
    return Ledger.from_json(record["ledger"]) if record else Ledger()
