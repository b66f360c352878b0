"""A worker reads its task block by block and writes its own Parquet, making no Beam rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ..decoding.core.results import Records
from ..storage.planning.plan import Input
from ..storage.reading.files import read_inputs
from ..storage.reading.receipts import FileReceipt, Outcome, Receipt, share_equal_values
from ..storage.reading.writer import RowWriter
from ..storage.stores.base import scheme_of
from .counters import count, counters_of_files
from .sealed import Sealed
from .tasks import Task

T = TypeVar("T")


class Launcher:
    """What a launcher in the workers' own process can offer them. A remote one offers nothing."""

    def advance(self, size: int) -> None:
        """Note that this many more input bytes are done."""

    def call_in_helper_process(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that would hold the GIL for nearly all its time: here, unless the launcher has helpers."""
        return function(*arguments)


def convert(task: Task, launcher: Launcher) -> list[Sealed[Receipt]]:
    """Stage a task's rows, and add them to Beam's counters."""
    assert task.run
    if task.is_light and not scheme_of(task.run.output):
        receipts, counts = launcher.call_in_helper_process(_convert, task, Launcher())
        launcher.advance(task.size)
    else:
        receipts, counts = _convert(task, launcher)
    for name, amount in counts.items():
        count(name, amount)
    return receipts


def _convert(task: Task, launcher: Launcher) -> tuple[list[Sealed[Receipt]], Counter[str]]:
    """Read a task's files into parts, and return the receipts with the counts for Beam's counters.

    A file that has to be read once more goes into parts of its own, since its first rows are void.
    """
    assert task.run
    files = task.inputs.open()
    receipts = []
    counts: Counter[str] = Counter()
    while files:
        with RowWriter(task.run, task.schema) as writer:
            read = []
            for item in _with_progress(files, task, launcher):
                if isinstance(item, FileReceipt):
                    read.append(item)
                else:
                    writer.add(item)
            receipt = writer.finish()
        share_equal_values(read)
        receipt.files = read
        receipts.append(Sealed(receipt))
        counts += counters_of_files(read)
        files = [file.file for file in read if file.outcome == Outcome.READ_AGAIN]
        launcher = Launcher()  # their bytes have been shown as progress once
    return receipts, counts


def _with_progress(files: list[Input], task: Task, launcher: Launcher) -> Iterator[Any]:
    """Yield what `read_inputs` does, and tell the launcher how far each batch of records has come."""
    upcoming = iter(files)
    if task.range:
        start, size = task.range.start, task.size
    else:
        start, size = 0, next(upcoming).entry.size
    shown = 0  # bytes of the current file
    for item in read_inputs(files, task.range, task.schema):
        if isinstance(item, FileReceipt):
            launcher.advance(size - shown)
            size = next(upcoming, item.file).entry.size
            shown = 0
        elif isinstance(item, Records):
            reached = min(int(item.offsets[-1]) - start, size)
            if reached > shown:
                launcher.advance(reached - shown)
                shown = reached
        yield item
