"""Writes a worker's records and dead letters to staging."""

from collections import Counter
from contextlib import ExitStack
from typing import Self

from ...decoding.results import DeadLetter, Records, Result
from ..commit import Run
from ..folder import DEAD_LETTERS, RECORDS
from ..receipts import FileReceipt, Receipt
from ..reporting.examples import EXAMPLES_PER_REASON, Example, example_of
from .parquet import PartWriter
from .schemas import DEAD_LETTER_SCHEMA, record_table, table_of

ROW_GROUP_BYTES = 8 << 20
_ROW_OVERHEAD_BYTES = 32
_BATCH_OVERHEAD_BYTES = 1000


class RowWriter:
    """Gathers records and dead letters into row groups, in one part for each."""

    def __init__(self, run: Run) -> None:
        self._resources = ExitStack()
        self._parts = {table: self._resources.enter_context(PartWriter(run)) for table in (RECORDS, DEAD_LETTERS)}
        self._records: list[Records] = []
        self._letters: list[DeadLetter] = []
        self._record_bytes = self._letter_bytes = 0
        self._reasons: Counter[str] = Counter()
        self._examples: list[Example] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._resources.close()

    def add(self, rows: Result) -> None:
        if isinstance(rows, Records):
            self._records.append(rows)
            self._record_bytes += sum(column.get_total_buffer_size() for column in rows.columns.values())
            self._record_bytes += _BATCH_OVERHEAD_BYTES + _ROW_OVERHEAD_BYTES * len(rows.offsets)
        else:
            self._letters.append(rows)
            self._letter_bytes += len(rows.raw) + _BATCH_OVERHEAD_BYTES
            self._reasons[rows.reason] += 1
            if self._reasons[rows.reason] <= EXAMPLES_PER_REASON:
                self._examples.append(example_of(rows))
        self._flush(ROW_GROUP_BYTES)

    def finish(self, files: list[FileReceipt]) -> Receipt:
        self._flush(1)
        parts = {table: staged for table, writer in self._parts.items() if (staged := writer.finish())}
        return Receipt(files, parts, self._examples)

    def _flush(self, least: int) -> None:
        if self._record_bytes >= least:
            self._parts[RECORDS].write(record_table(self._records))
            self._records, self._record_bytes = [], 0
        if self._letter_bytes >= least:
            self._parts[DEAD_LETTERS].write(table_of(self._letters, DEAD_LETTER_SCHEMA))
            self._letters, self._letter_bytes = [], 0
