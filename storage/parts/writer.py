"""Writes a worker's records and dead letters to staging."""

from contextlib import ExitStack
from itertools import islice
from operator import attrgetter
from typing import Self

from ...decoding.core.results import DeadLetter, Records, Result
from ..commit import Run
from ..folder import DEAD_LETTERS, RECORDS
from ..receipts import FileReceipt, Receipt
from ..reporting.examples import EXAMPLES_PER_REASON, Example, example_of
from .parquet import PartWriter
from .schemas import DEAD_LETTER_SCHEMA, record_table, table_of

ROW_GROUP_BYTES = 8 << 20
_MANY_COLUMNS = 50  # each has pages and a dictionary to set up, so such a table's row groups are twice as large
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
        self._examples: dict[str, list[Example]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._resources.close()

    def add(self, rows: Result) -> None:
        if isinstance(rows, Records):
            self._records.append(rows)
            self._record_bytes += sum(column.get_total_buffer_size() for column in rows.columns.values())
            self._record_bytes += _BATCH_OVERHEAD_BYTES + _ROW_OVERHEAD_BYTES * len(rows.offsets)
            if self._record_bytes >= ROW_GROUP_BYTES * (2 if len(rows.columns) >= _MANY_COLUMNS else 1):
                self._write_records()
        else:
            self._letters.append(rows)
            self._letter_bytes += len(rows.raw) + _BATCH_OVERHEAD_BYTES
            if self._letter_bytes >= ROW_GROUP_BYTES:
                self._write_letters()

    def finish(self, files: list[FileReceipt]) -> Receipt:
        if self._records:
            self._write_records()
        if self._letters:
            self._write_letters()
        parts = {table: staged for table, writer in self._parts.items() if (staged := writer.finish())}
        return Receipt(files, parts, [example for examples in self._examples.values() for example in examples])

    def _write_records(self) -> None:
        self._parts[RECORDS].write(record_table(self._records))
        self._records, self._record_bytes = [], 0

    def _write_letters(self) -> None:
        for reason in dict.fromkeys(map(attrgetter("reason"), self._letters)):
            examples = self._examples.setdefault(reason, [])
            alike = (letter for letter in self._letters if letter.reason == reason)
            examples += map(example_of, islice(alike, EXAMPLES_PER_REASON - len(examples)))
        self._parts[DEAD_LETTERS].write(table_of(self._letters, DEAD_LETTER_SCHEMA))
        self._letters, self._letter_bytes = [], 0
