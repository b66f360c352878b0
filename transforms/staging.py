"""Stages a user's rows as Parquet parts, and counts each source's rows in each."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from operator import length_hint
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from ..decoding.columns.schema import column_key
from ..decoding.core.errors import SettingsError
from ..decoding.core.results import ADDED_COMMIT, EXTRA_COLUMNS, PROVENANCE_COLUMNS, Account, DeadLetter
from ..storage.core.beam_private import arrow_schema_of
from ..storage.core.folder import DEAD_LETTERS, RECORDS
from ..storage.parts.output_schema import OutputSchema
from ..storage.parts.parquet import PartWriter
from ..storage.parts.rows import offsets_of, positions_by_code
from ..storage.parts.schemas import with_commit
from ..storage.reading.receipts import Receipt, Spans, widen
from ..storage.reading.writer import ROW_GROUP_BYTES, RowWriter
from .committing import Begun
from .reach import with_store_options
from .record_rows import field_names
from .rows import values_of
from .sealed import Sealed
from .stored_rows import as_stored, declared_types, table_of_rows

_REPEATING = ("source_file", "source_encoding", "text_flags")
_ROWS_AT_ONCE = 300  # holding more would keep waking the garbage collector
_TABLE_OVERHEAD_BYTES = 2000
_MANY_TABLES = 32  # Parquet writes more small pieces than this slowly, so they are copied together first
_LETTER_DEFAULTS: dict[str, Any] = {"raw": b"", "detail": "", "source_encoding": None}


class StageRows(beam.PTransform):
    """Takes a dict of `records` and perhaps `dead_letters`, and gives a sealed Receipt for each part."""

    def __init__(self, begun: Any, headers: Mapping[str, str] | None) -> None:
        """`begun` has the job's first element. `headers` are as for `as_stored`."""
        super().__init__()
        self._begun, self._headers = begun, headers

    def expand(self, rows: Any) -> Any:
        begun, records = beam.pvalue.AsSingleton(self._begun), unwindowed(rows[RECORDS], RECORDS)
        stage = _StageBatches if arrow_schema_of(records.element_type) else _StageRecords
        staging = beam.ParDo(stage(self._headers, declared_types(records.element_type)), begun)
        staged = [records | "Stage records" >> staging]
        if DEAD_LETTERS in rows:
            staged.append(
                unwindowed(rows[DEAD_LETTERS], DEAD_LETTERS) | "Stage letters" >> beam.ParDo(_StageLetters(), begun)
            )
        return staged | beam.Flatten()


def unwindowed(rows: Any, label: str) -> Any:
    """Only where it is needed, since this step breaks Arrow batches into rows."""
    return rows if rows.windowing.is_default() else rows | f"Window {label}" >> beam.WindowInto(GlobalWindows())


class _Stage(beam.DoFn):
    """Its receipts' accounts have counted rows, and measured no source."""

    def __init__(self) -> None:
        self._reach_stores = with_store_options(_nothing)

    def start_bundle(self) -> None:
        self._reach_stores()
        self._resources = ExitStack()
        self._accounts: dict[str, Account] = {}

    def teardown(self) -> None:
        getattr(self, "_resources", ExitStack()).close()

    def _account(self, source_file: str | None, encoding: str | None) -> Account:
        if source_file is None:
            raise SettingsError('each row has to keep its source_file; use "" where there is none')
        if not (account := self._accounts.get(source_file)):
            account = self._accounts[source_file] = Account(source_file, 0, is_measured=False)
        if account.encoding in (None, "ascii"):
            account.encoding = encoding or account.encoding
        return account

    def _sealed(self, receipt: Receipt) -> Any:
        receipt.handed_back, self._accounts = list(self._accounts.values()), {}
        return GlobalWindows.windowed_value(Sealed(receipt))


class _StageLetters(_Stage):
    def start_bundle(self) -> None:
        super().start_bundle()
        self._writer: RowWriter | None = None

    def process(self, row: Any, begun: Begun) -> None:
        self._writer = self._writer or self._resources.enter_context(RowWriter(begun.output.run, OutputSchema()))
        letter = _as_letter(row)
        account = self._account(letter.source_file, letter.source_encoding)
        account.size += letter.length
        self._writer.add(account.count_dead(letter))

    def finish_bundle(self) -> Iterator[Any]:
        with self._resources:
            if self._writer:
                receipt = self._writer.finish()
                receipt.unordered = set(self._accounts)
                yield self._sealed(receipt)


class _StageRecords(_Stage):
    def __init__(self, headers: Mapping[str, str] | None, types: Mapping[str, Any]) -> None:
        super().__init__()
        self._headers, self._types = headers, types

    def start_bundle(self) -> None:
        super().start_bundle()
        self._rows: list[Any] = []
        self._tables: list[pa.Table] = []
        self._row_bytes = self._table_bytes = 0
        self._schema: pa.Schema | None = None
        self._part: PartWriter | None = None
        self._spans: Spans = {}
        self._unordered: set[str] = set()
        self._receipts: list[Any] = []

    def process(self, row: Any, begun: Begun) -> Iterable[Any]:
        self._begun = begun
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
        yield from self._receipts

    def _take_rows(self) -> None:
        rows, self._rows, self._row_bytes = self._rows, [], 0
        if rows:
            self._take(table_of_rows(rows, self._types))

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
        table, run = pa.concat_tables(tables), self._begun.output.run
        table = as_stored(table.combine_chunks() if len(tables) > _MANY_TABLES else table, self._headers_for(table))
        if table["source_offset"].null_count:
            raise SettingsError("each row has to keep its source_offset; use 0 where there is none")
        for name in _REPEATING:
            encoded = table[name].dictionary_encode().combine_chunks()
            table = table.set_column(table.column_names.index(name), name, encoded)
        self._count(table)
        self._part = self._part or self._resources.enter_context(PartWriter(run))
        self._part.write(with_commit(table, ADDED_COMMIT, run.number))

    def _headers_for(self, table: pa.Table) -> Mapping[str, str] | None:
        """If nobody has said which headers the fields stand for, the output's own columns show it."""
        names = table.column_names
        if self._headers is not None or EXTRA_COLUMNS not in names:
            return self._headers
        held = dict(zip(map(column_key, field_names(self._begun.columns)), self._begun.columns, strict=True))
        fields = (name for name in names[: names.index(EXTRA_COLUMNS)] if name not in PROVENANCE_COLUMNS)
        return {name: held.get(column_key(name), name) for name in fields}

    def _count(self, table: pa.Table) -> None:
        sources, encodings, flags = (table[name].chunk(0) for name in _REPEATING)
        if sources.null_count:
            self._account(None, None)
        offsets, encoding_codes, flag_codes = offsets_of(table), _codes(encodings), _codes(flags)
        encoding_names, flag_names = ([*each.dictionary.to_pylist(), None] for each in (encodings, flags))
        # The sources' own bytes are unknown, so the gate weighs dead letters against these.
        row_bytes = table.select(range(table.column_names.index("source_file"))).nbytes / len(table)
        for name, rows in positions_by_code(sources):
            for code in np.flatnonzero(np.bincount(encoding_codes[rows])).tolist():
                account = self._account(name, encoding_names[code])
            account.records += len(rows)
            account.size += round(len(rows) * row_bytes)
            for code, amount in enumerate(np.bincount(flag_codes[rows]).tolist()):
                if amount and (flags_set := flag_names[code]):
                    account.flags.update(dict.fromkeys(flags_set.split(","), amount))
            own = offsets[rows]
            if (np.diff(own) <= 0).any() or (name in self._spans and own[0] <= self._spans[name][1]):
                self._unordered.add(name)
            widen(self._spans, name, int(own.min()), int(own.max()))

    def _close_part(self) -> None:
        self._write()
        if self._part and (staged := self._part.finish()):
            receipt = Receipt({RECORDS: staged}, {RECORDS: self._spans}, unordered=self._unordered)
            self._receipts.append(self._sealed(receipt))
        self._part, self._spans, self._unordered = None, {}, set()


class _StageBatches(_StageRecords):
    """Beam hands this Arrow tables where the step before it makes them, and rows otherwise."""

    @beam.DoFn.yields_elements
    def process_batch(self, table: pa.Table, begun: Begun) -> Iterable[Any]:
        self._begun = begun
        self._take(table)
        return ()


def _as_letter(row: Any) -> DeadLetter:
    """A user's own letter needs only its reason and where it came from."""
    values = _LETTER_DEFAULTS | dict(values_of(row))
    raw = values["raw"] = values["raw"].encode() if isinstance(values["raw"], str) else values["raw"] or b""
    values.setdefault("length", len(raw))
    if missing := [
        name
        for name in DeadLetter._fields
        if name not in values or (values[name] is None and name not in _LETTER_DEFAULTS)
    ]:
        raise SettingsError(f"each dead letter needs its {', '.join(missing)}")
    letter = DeadLetter(*map(values.pop, DeadLetter._fields))
    if not values:
        return letter
    others = json.dumps(values, ensure_ascii=False, default=str)  # dead_letters/ has the same columns in every output
    return letter._replace(detail=f"{letter.detail or ''} Its other fields: {others}".lstrip())


def _codes(column: pa.DictionaryArray) -> Any:
    """A null gets the place after the last value's."""
    return column.indices.fill_null(len(column.dictionary)).to_numpy()


def _nothing() -> None:
    pass
