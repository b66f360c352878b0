"""Writes Beam rows to an output folder, through the same commit as the command line."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.schemas import named_fields_from_element_type

from ..decoding.errors import SettingsError
from ..decoding.options import Options
from ..decoding.results import EXTRA_COLUMNS, PROVENANCE_COLUMNS, Account
from ..storage import folder
from ..storage.handover import take_over
from ..storage.intake import Intake
from ..storage.job import DEFAULT_MAX_DEAD_RATIO
from ..storage.ledger import Ledger
from ..storage.output import Output
from ..storage.parquet import PartWriter
from ..storage.receipts import FileReceipt, Input, Receipt
from ..storage.revision import Revision
from ..storage.schemas import DEAD_LETTER_SCHEMA, table_of
from ..storage.stores.base import Entry
from ..storage.stores.finding import absolute
from ..storage.writer import ROW_GROUP_BYTES
from .rows import Record


class WriteNormalized(beam.PTransform):
    """Commits `records` and `dead_letters` to `output`, and returns a PCollection of the summary.

    Takes a Normalized, or a dict with those keys. Rows replace earlier rows of the same
    `source_file`; with `overwrite`, all earlier rows go.
    """

    def __init__(self, output: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        super().__init__()
        self._output, self._overwrite = absolute(os.fspath(output)), overwrite

    def expand(self, result: Any) -> Any:
        if isinstance(result, Mapping):
            result = (result[folder.RECORDS], result[folder.DEAD_LETTERS])
        if not isinstance(result, tuple | list):
            raise TypeError("WriteNormalized takes both records and dead letters, so that no byte is lost")
        records, dead_letters = result
        if not (records.is_bounded and dead_letters.is_bounded):
            raise SettingsError("WriteNormalized commits once, so it cannot take an unbounded PCollection")
        values = _value_columns(records)
        described = getattr(records.element_type, "_field_descriptions", {})
        headers = [described.get(name) or name for name in values]
        shape = Ledger("lines") if values == ["text"] else Ledger("csv", headers[:-1])
        started = (
            records.pipeline
            | beam.Create([self._output])
            | "Begin" >> beam.Map(_begin, shape, self._overwrite)
            | beam.Reshuffle()  # a retry must see the same run
        )
        run = beam.pvalue.AsSingleton(started)
        receipts = [
            rows
            | f"Window {table}" >> beam.WindowInto(GlobalWindows())
            | f"Write {table}" >> beam.ParDo(_WriteRows(table, names, schema), run)
            for rows, table, names, schema in [
                (records, folder.RECORDS, [*values, *PROVENANCE_COLUMNS], shape.schema),
                (dead_letters, folder.DEAD_LETTERS, DEAD_LETTER_SCHEMA.names, DEAD_LETTER_SCHEMA),
            ]
        ]
        all_receipts = beam.pvalue.AsList(receipts | beam.Flatten())
        return started | "Commit" >> beam.Map(_commit, all_receipts, shape)


def _value_columns(records: Any) -> list[str]:
    try:
        names = [name for name, _ in named_fields_from_element_type(records.element_type)]
    except (TypeError, ValueError):
        names = list(Record._fields)  # a user's untyped step; each row is checked as it is written
    values = [name for name in names if name not in PROVENANCE_COLUMNS]
    if len(names) - len(values) < len(PROVENANCE_COLUMNS) or (values != ["text"] and values[-1:] != [EXTRA_COLUMNS]):
        raise SettingsError(f"WriteNormalized takes rows as ReadNormalized or Normalize gives them, not {names}")
    return values


def _begin(path: str, shape: Ledger, overwrite: bool) -> Output:
    output, ledger = Output.begin(path, "WriteNormalized", DEFAULT_MAX_DEAD_RATIO, overwrite)
    output.require_parts(ledger)
    if ledger.files and ledger.schema != shape.schema:
        raise SettingsError(f"these rows do not have the columns of {path}; pass overwrite=True to start afresh")
    return output


class _WriteRows(beam.DoFn):
    def __init__(self, table: str, names: list[str], schema: Any) -> None:
        self._table, self._names, self._schema = table, names, schema

    def start_bundle(self) -> None:
        self._resources = ExitStack()
        self._writer: PartWriter | None = None
        self._rows: list[tuple[Any, ...]] = []
        self._bytes = 0
        self._accounts: dict[str, Account] = {}

    def process(self, row: Any, output: Output) -> None:
        self._writer = self._writer or self._resources.enter_context(PartWriter(output.run))
        fields = row._asdict()
        if len(fields) != len(self._names):
            raise SettingsError(f"expected a row with {self._names}, not {list(fields)}")
        values = tuple(fields[name] for name in self._names)
        self._rows.append(values)
        self._bytes += sum(len(value) if isinstance(value, str | bytes) else 8 for value in values)
        self._count(row)
        if self._bytes >= ROW_GROUP_BYTES:
            self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        with self._resources:
            self._flush()
            staged = self._writer.finish() if self._writer else None
        if staged:
            files, options = [], Options(format="lines" if self._names[0] == "text" else "csv")
            for name, account in self._accounts.items():
                files.append(FileReceipt(Input(Entry(name, 0, ""), name, options), accounts=[account]))
            yield GlobalWindows.windowed_value(Receipt(files, {self._table: staged}, []))

    def _count(self, row: Any) -> None:
        account = self._accounts.get(row.source_file)
        if not account:
            account = self._accounts[row.source_file] = Account(row.source_file, 0, is_measured=False)
        if account.encoding in (None, "ascii"):
            account.encoding = row.source_encoding
        if self._table == folder.DEAD_LETTERS:
            account.size += account.count_dead(row).length
        else:
            account.records += 1
            account.size += len(getattr(row, "text", None) or " ")
            account.flags.update(row.text_flags.split(",") if row.text_flags else ())

    def _flush(self) -> None:
        if self._writer and self._rows:
            self._writer.write(table_of(self._rows, self._schema))
        self._rows, self._bytes = [], 0


def _commit(output: Output, receipts: list[Receipt], shape: Ledger) -> Any:
    def revise(revision: Revision) -> Intake:
        if not revision.ledger.files:
            revision.ledger.format, revision.ledger.columns = shape.format, shape.columns
        return take_over(revision, [], written, output.started)

    written = list(receipts)
    return output.finish(written, revise)
