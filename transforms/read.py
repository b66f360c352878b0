"""Reads files into Beam rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from keyword import iskeyword
from typing import Any, Optional
from unicodedata import normalize

import apache_beam as beam
from apache_beam.io.fileio import ReadableFile
from apache_beam.io.filesystem import FileMetadata

from ..decoding.columns.schema import declared, name_columns, union_of
from ..decoding.core.errors import JobError, SettingsError
from ..decoding.core.options import parse_switch
from ..decoding.core.results import EXTRA_COLUMNS, DeadLetter, Records, Result
from ..storage.beam_private import arrow_schema_of, row_type_of, rows_in
from ..storage.folder import COMMITS, DEAD_LETTERS, OWN_NAMES, STAGING
from ..storage.inputs.matching import list_inputs, name_files
from ..storage.inputs.reading import read_inputs
from ..storage.inputs.rules import Rules, is_leftover
from ..storage.job import Path, parse_path
from ..storage.parts.schemas import record_table
from ..storage.patterns import MAGIC
from ..storage.receipts import FileReceipt, Input, Outcome
from ..storage.stores import store_for
from ..storage.stores.finding import absolute
from .counters import count, counters_of
from .origins import Origin
from .reach import require_reachable, with_store_options
from .rows import Normalized, Record, as_dead_letter
from .sealed import Sealed
from .tasks import SpreadTasks, Task, columns_of, headers_of, tasks_for

_RECEIPTS, _LEFT_OUT = "receipts", "left_out"


class _Read(beam.PTransform):
    def __init__(
        self,
        *,
        rules: Sequence[Mapping[str, Any]] | None = None,
        exclude: str | Sequence[str] | None = None,
        allow_empty: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        self._rules, self._allow_empty = Rules.parse(options, rules, exclude), parse_switch(allow_empty)
        self._is_table = self._rules.options.kind.is_table

    def _named_columns(self) -> list[str]:
        return union_of(declared(options) for options in self._rules.all_options)

    def _rows(self, start: Any, match: Any, columns: list[str]) -> Normalized:
        headers = dict(zip(field_names(columns), columns, strict=True))
        row_type: Any = Record
        if self._is_table:
            origin = list(Record.__annotations__.items())[1:]
            row_type = row_type_of(dict.fromkeys([*headers, EXTRA_COLUMNS], Optional[str]) | dict(origin))  # noqa: UP045
        read = beam.FlatMap(with_store_options(_read), columns, arrow_schema_of(row_type)).with_output_types(Any)
        tasks, left_out = start | "Match" >> match.with_output_types(Any).with_outputs(_LEFT_OUT, main="tasks")
        outputs = tasks | SpreadTasks() | "Read" >> read.with_outputs(DEAD_LETTERS, _RECEIPTS, main="tables")
        outputs[DEAD_LETTERS].element_type = DeadLetter
        result = Normalized(rows_in(outputs.tables, row_type), outputs[DEAD_LETTERS])
        return Origin(self._rules, outputs[_RECEIPTS], left_out, headers).of(result)


class ReadNormalized(_Read):
    """Reads files in any encoding. Returns Normalized: `records` and `dead_letters`.

    `inputs` are files, folders or globs. The settings are the flags for reading, `rules`, `exclude` and `allow_empty`.
    Beam needs a table's schema while the pipeline is built, so the headers are read then, unless `columns` is given.
    """

    def __init__(self, inputs: Path | Sequence[Path], **settings: Any) -> None:
        super().__init__(**settings)
        paths = map(parse_path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs)
        self._inputs = [path if MAGIC.search(path) and not os.path.exists(path) else absolute(path) for path in paths]

    def expand(self, begin: Any) -> Any:  # Beam would log a warning about `Normalized`
        require_reachable(begin.pipeline, self._inputs)
        plan = (self._inputs, self._rules, self._allow_empty)
        columns = self._named_columns()
        if self._is_table and not self._rules.options.columns:
            tasks = (task for task in _match(None, *plan) if isinstance(task, Task))
            columns = columns_of(header for task in tasks for header in headers_of(task))
        return self._rows(begin.pipeline | beam.Impulse(), beam.FlatMap(with_store_options(_match), *plan), columns)


class ReadAllNormalized(_Read):
    """As ReadNormalized, for a PCollection of paths, FileMetadata or ReadableFile, in batch or streaming.

    A table needs `columns`.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if self._is_table and not self._rules.options.columns:
            raise SettingsError("columns: a table needs them here, because Beam needs its schema before any file comes")

    def expand(self, files: Any) -> Any:
        match = beam.FlatMap(with_store_options(_match_one), self._rules, self._allow_empty)
        return self._rows(files, match, self._named_columns())


def field_names(columns: list[str]) -> list[str]:
    """Beam wants identifiers: `Unit price` becomes Unit_price, `2024` c_2024, and `class` class_."""
    names = []
    for column in columns:
        name = "".join(char if f"a{char}".isidentifier() else "_" for char in normalize("NFKC", column.strip()))
        name = name if name[0].isalpha() else f"c_{name.lstrip('_')}"
        names.append(f"{name}_" if iskeyword(name) else name)
    return name_columns(names)


def _match(_: object, inputs: list[str], rules: Rules, allow_empty: bool) -> Iterator[Any]:
    named = set(map(absolute, inputs))
    found, left_out = list_inputs(inputs, None, allow_empty, rules)
    yield from (beam.pvalue.TaggedOutput(_LEFT_OUT, path) for path in left_out)
    entries = [entry for entry in found if entry.path in named or not _is_in_an_output(entry.path)]
    names = name_files([entry.path for entry in entries], rules.options.language)
    yield from tasks_for(
        [Input(each, names[each.path], rules.options_for(names[each.path]), rules) for each in entries]
    )


def _match_one(file: Any, rules: Rules, allow_empty: bool) -> Iterator[Any]:
    file = file.metadata if isinstance(file, ReadableFile) else file
    if not isinstance(file, FileMetadata):
        yield from _match(None, [parse_path(file)], rules, allow_empty)
    elif is_leftover(file.path):  # a pattern found it, and nobody has named it
        yield beam.pvalue.TaggedOutput(_LEFT_OUT, absolute(file.path))
    elif not (file.path.endswith("/") or os.path.isdir(file.path) or _is_in_an_output(absolute(file.path))):
        yield from _match(None, [file.path], rules, allow_empty)


def _is_in_an_output(path: str) -> bool:
    """A pattern may match an output's files and not the commit record that gives the output away."""
    steps = path.split("/")
    roots = ("/".join(steps[:depth]) for depth, step in enumerate(steps) if step in OWN_NAMES)
    return any(any(store_for(path).walk(f"{root}/{mark}")) for root in roots for mark in (COMMITS, STAGING))


def _read(task: Task, columns: list[str], schema: Any) -> Iterator[Any]:
    receipts = []
    for item in _final_items(task, columns):
        if isinstance(item, Records):
            yield record_table([item]).rename_columns(schema.names).cast(schema)
        elif isinstance(item, FileReceipt):
            receipts.append(item)
        else:
            yield as_dead_letter(item)
    for name, amount in counters_of(account for receipt in receipts for account in receipt.accounts).items():
        count(name, amount)
    yield beam.pvalue.TaggedOutput(_RECEIPTS, Sealed(receipts))


def _final_items(task: Task, columns: list[str]) -> Iterator[Result | FileReceipt]:
    """Rows cannot be taken back here, so a file's last ones wait: it may be growing, with half a line written."""
    last: dict[type, Result] = {}
    for item in read_inputs(task.inputs.open(), task.range, columns):
        if not isinstance(item, FileReceipt):
            yield from filter(None, [last.get(type(item))])
            last[type(item)] = item
            continue
        if item.outcome == Outcome.READ_AGAIN and item.file.end is not None:
            rest, last = last.values(), {}
            yield from (whole for each in rest if (whole := _before(each, item.file.end)))
            item = next(each for each in read_inputs([item.file], task.range, columns) if isinstance(each, FileReceipt))
        if item.outcome != Outcome.READ:
            raise JobError(f"{item.file.name} changed while it was being read")
        yield from (*last.values(), item)
        last = {}


def _before(rows: Result, end: int) -> Result | None:
    if isinstance(rows, DeadLetter):
        return rows if rows.source_offset < end else None
    kept = int(rows.offsets.searchsorted(end))
    arrays = {name: getattr(rows, name)[:kept] for name in ("offsets", "encoding_codes", "flags")}
    return replace(rows, columns={name: each[:kept] for name, each in rows.columns.items()}, **arrays) if kept else None
