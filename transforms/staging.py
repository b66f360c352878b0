"""Stages a user's rows as Parquet parts, and counts each source's rows in each."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from operator import length_hint
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from ..decoding.columns.schema import column_key
from ..decoding.core.arrays import from_mask
from ..decoding.core.errors import SettingsError
from ..decoding.core.options import Options
from ..decoding.core.results import EXTRA_COLUMNS, PROVENANCE_COLUMNS, Account, DeadLetter
from ..storage.folder import RECORDS
from ..storage.output import Output
from ..storage.parts.parquet import PartWriter
from ..storage.parts.schemas import record_schema
from ..storage.parts.writer import ROW_GROUP_BYTES, RowWriter
from ..storage.receipts import FileReceipt, Input, Receipt
from ..storage.stores.base import Entry
from .reach import with_store_options
from .rows import values_of
from .sealed import Sealed

_REPEATING = ("source_file", "source_encoding", "text_flags")
_ROWS_AT_ONCE = 300  # holding more would keep waking the garbage collector
_TABLE_OVERHEAD_BYTES = 2000
_PROVENANCE = record_schema(None, []).remove(0)


def as_stored(table: pa.Table, headers: Mapping[str, str]) -> pa.Table:
    """Name and order a user's columns as in records/: the source's values, where they came from, and added ones."""
    names = table.column_names
    if missing := [name for name in PROVENANCE_COLUMNS if name not in names]:
        raise SettingsError(f"WriteNormalized needs each row's {', '.join(missing)}; these have {', '.join(names)}")
    if not headers and EXTRA_COLUMNS in names:  # a table that has not come straight from its files
        headers = {name: name for name in names[: names.index(EXTRA_COLUMNS)] if name not in PROVENANCE_COLUMNS}
    is_text = {field.name: field.type in (pa.string(), pa.large_string(), pa.null()) for field in table.schema}
    values = {name: header for name, header in headers.items() if is_text.get(name)}
    values = values | {EXTRA_COLUMNS: EXTRA_COLUMNS} if values or EXTRA_COLUMNS in names else {"text": "text"}
    columns = [
        (header, table[name].cast(pa.string()) if name in names else pa.nulls(len(table), pa.string()))
        for name, header in values.items()
    ]
    columns += [(field.name, table[field.name].cast(field.type)) for field in _PROVENANCE]
    columns += [(headers.get(name, name), table[name]) for name in names if name not in (*values, *PROVENANCE_COLUMNS)]
    if twice := [key for key, uses in Counter(column_key(name) for name, _ in columns).items() if uses > 1]:
        raise SettingsError(f"two columns are named {twice[0]!r}, and Parquet's readers do not go by letter case")
    return pa.Table.from_arrays([column for _, column in columns], [name for name, _ in columns])


class _Stage(beam.DoFn):
    """Gives a sealed Receipt for each part, whose accounts have counted its rows but measured no source."""

    def __init__(self, options: Options) -> None:
        self._options, self._reach_stores = options, with_store_options(_nothing)

    def start_bundle(self) -> None:
        self._reach_stores()
        self._resources = ExitStack()
        self._accounts: dict[str, Account] = {}

    def teardown(self) -> None:
        getattr(self, "_resources", ExitStack()).close()

    def _account(self, source_file: str | None, encoding: str | None) -> Account:
        if source_file is None:
            raise SettingsError('WriteNormalized needs each row\'s source_file; use "" where there is none')
        if not (account := self._accounts.get(source_file)):
            account = self._accounts[source_file] = Account(source_file, 0, is_measured=False)
        if account.encoding in (None, "ascii"):
            account.encoding = encoding or account.encoding
        return account

    def _counted(self) -> list[FileReceipt]:
        accounts, self._accounts = self._accounts, {}
        return [FileReceipt(Input(Entry(n, 0, ""), n, self._options), accounts=[each]) for n, each in accounts.items()]


class StageLetters(_Stage):
    def start_bundle(self) -> None:
        super().start_bundle()
        self._writer: RowWriter | None = None

    def process(self, row: Any, output: Output) -> None:
        self._writer = self._writer or self._resources.enter_context(output.writer())
        values = dict(values_of(row))
        if missing := [name for name in DeadLetter._fields if name not in values]:
            raise SettingsError(f"WriteNormalized needs each dead letter's {', '.join(missing)}")
        letter = DeadLetter(*map(values.pop, DeadLetter._fields))
        if values:  # dead_letters/ has the same columns in every output
            others = json.dumps(values, ensure_ascii=False, default=str)
            letter = letter._replace(detail=f"{letter.detail} Its other fields: {others}")
        account = self._account(letter.source_file, letter.source_encoding)
        account.size += letter.length
        self._writer.add(account.count_dead(letter))

    def finish_bundle(self) -> Iterator[Any]:
        with self._resources:
            if self._writer:
                yield GlobalWindows.windowed_value(Sealed(self._writer.finish(self._counted())))


class StageRecords(_Stage):
    """`types` are the Arrow types of the fields that the rows declare. Those of the others go by their values."""

    def __init__(self, options: Options, headers: Mapping[str, str], types: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._headers, self._types = headers, types

    def start_bundle(self) -> None:
        super().start_bundle()
        self._rows: list[Any] = []
        self._tables: list[pa.Table] = []
        self._row_bytes = self._table_bytes = 0
        self._schema: pa.Schema | None = None
        self._part: PartWriter | None = None
        self._receipts: list[Sealed[Receipt]] = []

    def process(self, row: Any, output: Output) -> Iterable[Any]:
        self._output = output
        is_named_tuple = isinstance(row, tuple) and hasattr(row, "_fields")
        self._rows.append(row := row if is_named_tuple else values_of(row))
        self._row_bytes += sum(map(length_hint, row if is_named_tuple else row.values()))
        if len(self._rows) >= _ROWS_AT_ONCE or self._row_bytes >= ROW_GROUP_BYTES:
            self._take_rows()
        return ()

    def finish_bundle(self) -> Iterator[Any]:
        with self._resources:
            self._take_rows()
            self._close_part()
        yield from map(GlobalWindows.windowed_value, self._receipts)

    def _take_rows(self) -> None:
        rows, self._rows, self._row_bytes = self._rows, [], 0
        if rows:
            self._take(pa.table({name: self._column(name, values) for name, values in _columns_of(rows)}))

    def _column(self, name: str, values: Sequence[Any]) -> pa.Array:
        if isinstance(next((value for value in values if value is not None), None), Timestamp):
            values = [None if value is None else value.to_utc_datetime(has_tz=True) for value in values]
        try:
            return pa.array(values, self._types.get(name))
        except (pa.ArrowException, OverflowError) as error:
            raise SettingsError(f"the field {name} cannot be written to Parquet: {error}") from None

    def _take(self, table: pa.Table) -> None:
        if self._schema is not None and table.schema != self._schema:
            with suppress(pa.ArrowException):  # the commit names types that clash
                table = pa.concat_tables([self._schema.empty_table(), table], promote_options="permissive")
            if table.schema != self._schema:
                self._close_part()  # the commit gives all parts the widest schema
        self._schema = table.schema
        self._tables.append(table)
        self._table_bytes += table.nbytes + _TABLE_OVERHEAD_BYTES
        if self._table_bytes >= ROW_GROUP_BYTES:
            self._write()

    def _write(self) -> None:
        tables, self._tables, self._table_bytes = self._tables, [], 0
        if not any(map(len, tables)):
            return
        table = pa.concat_tables(tables)
        table = as_stored(table.combine_chunks() if len(tables) > 32 else table, self._headers)
        for name in _REPEATING:
            encoded = table[name].dictionary_encode().combine_chunks()
            table = table.set_column(table.column_names.index(name), name, encoded)
        self._count(table)
        self._part = self._part or self._resources.enter_context(PartWriter(self._output.run))
        self._part.write(table)

    def _count(self, table: pa.Table) -> None:
        columns = [table[name].chunk(0) for name in _REPEATING]
        names = [[*column.dictionary.to_pylist(), None] for column in columns]
        shape = list(map(len, names))
        kinds, amounts = np.unique(np.ravel_multi_index(list(map(_codes, columns)), shape), return_counts=True)
        # The sources' own bytes are unknown, so the gate weighs dead letters against these.
        row_bytes = table.select(range(table.column_names.index("source_file"))).nbytes / len(table)
        for kind, amount in zip(kinds.tolist(), amounts.tolist(), strict=True):
            source_file, encoding, flags = (
                each[at] for each, at in zip(names, np.unravel_index(kind, shape), strict=True)
            )
            account = self._account(source_file, encoding)
            account.records += amount
            account.size += round(amount * row_bytes)
            account.flags.update(dict.fromkeys(flags.split(",") if flags else (), amount))

    def _close_part(self) -> None:
        self._write()
        if self._part and (staged := self._part.finish()):
            self._receipts.append(Sealed(Receipt(self._counted(), {RECORDS: staged}, [])))
        self._part = None


class StageBatches(StageRecords):
    """Beam hands this Arrow tables where the step before it makes them, and rows otherwise."""

    @beam.DoFn.yields_elements
    def process_batch(self, table: pa.Table, output: Output) -> Iterable[Any]:
        self._output = output
        self._take(table)
        return ()


def _columns_of(rows: list[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    if isinstance(rows[0], tuple) and len(set(map(type, rows))) == 1:
        return zip(rows[0]._fields, zip(*rows, strict=True), strict=True)  # type: ignore[attr-defined]
    rows = [row if type(row) is dict else values_of(row) for row in rows]
    names = dict.fromkeys(name for names in dict.fromkeys(map(tuple, rows)) for name in names)
    return ((name, [row.get(name) for row in rows]) for name in names)


def _codes(column: pa.DictionaryArray) -> Any:
    """A null gets the place after the last value's."""
    indices = column.indices
    codes = np.frombuffer(indices.buffers()[1], np.int32, len(indices), 4 * indices.offset)
    return np.where(from_mask(indices.is_valid()), codes, len(column.dictionary)) if indices.null_count else codes


def _nothing() -> None:
    pass
