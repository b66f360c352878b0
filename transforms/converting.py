"""The block-wise path: a worker reads its task and writes its own Parquet, making no Beam rows."""

from collections import Counter
from collections.abc import Sequence

from ..decoding.results import Account, Records
from ..storage.commit import Run
from ..storage.receipts import FileReceipt, Receipt
from ..storage.stores.base import scheme_of
from ..storage.writer import RowWriter
from .counters import count, counters_of
from .helpers import call_without_contention
from .sealed import Sealed
from .tasks import UNREADABLE, SourceChanged, Stores, Task, read_input

bytes_done: Counter[str] = Counter()
"""Input bytes by run, for a progress bar in the same process. Nothing else relies on it."""


def convert(task: Task, run: Run, columns: Sequence[str]) -> Sealed[Receipt]:
    if task.is_light and not scheme_of(run.output):
        receipt, counts = call_without_contention(_write_parts, task, run, columns, False)
        bytes_done[run.id] += task.size
    else:
        receipt, counts = _write_parts(task, run, columns, shows_progress=True)
    for name, amount in counts.items():
        count(name, amount)
    return receipt


def _write_parts(
    task: Task, run: Run, columns: Sequence[str], shows_progress: bool
) -> tuple[Sealed[Receipt], Counter[str]]:
    stores, files = Stores(), []
    start = task.range.start if task.range else 0
    done = bytes_done if shows_progress else Counter()
    with RowWriter(run) as writer:
        for file in task.inputs.open():
            path, size, version = file.entry
            receipt = FileReceipt(path, file.name, size, version, file.options.fingerprint, start=start)
            share, shown = (task.range.stop - start if task.range else size), 0
            try:
                for item in read_input(stores.of(path), file, task.range, columns):
                    if isinstance(item, Account):
                        receipt.accounts.append(item)
                        continue
                    writer.add(item)
                    if isinstance(item, Records) and shown < (reached := min(int(item.offsets[-1]) - start, share)):
                        done[run.id] += reached - shown
                        shown = reached
            except SourceChanged:
                receipt.changed = True
            if any(UNREADABLE in account.reasons for account in receipt.accounts):
                receipt.version = None
            done[run.id] += share - shown
            files.append(receipt)
        return Sealed(writer.finish(files)), counters_of(account for file in files for account in file.accounts)
