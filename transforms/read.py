"""Reads files into Beam rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.io.fileio import ReadableFile
from apache_beam.io.filesystem import FileMetadata

from ..decoding.columns.schema import declared, union_of
from ..decoding.core.errors import JobError, SettingsError
from ..decoding.core.options import parse_switch
from ..decoding.core.results import DeadLetter, Records
from ..storage.core.beam_private import arrow_schema_of, rows_in
from ..storage.core.folder import COMMITS, DEAD_LETTERS, OWN_NAMES, STAGING
from ..storage.core.patterns import MAGIC
from ..storage.inputs.job import Path, parse_path
from ..storage.inputs.matching import list_inputs, name_files
from ..storage.inputs.rules import Rules, is_leftover
from ..storage.parts.output_schema import OutputSchema
from ..storage.planning.plan import Input
from ..storage.reading.files import read_for_good
from ..storage.reading.receipts import FileReceipt, Outcome, require_accounted
from ..storage.stores import store_for
from ..storage.stores.finding import absolute
from .committing import has_one_worker
from .counters import count, counters_of
from .reach import require_reachable, with_store_options
from .record_rows import as_table, field_names, record_type
from .rows import Normalized, Provenance, as_dead_letter
from .sealed import Sealed
from .tasks import Spread, SpreadTasks, Task, columns_of, headers_of, tasks_for

_ACCOUNTS = "accounts"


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
        row_type = record_type(columns, self._is_table)
        schema = OutputSchema(self._rules.options.format, columns)
        read = beam.FlatMap(with_store_options(_read), schema, arrow_schema_of(row_type)).with_output_types(Any)
        is_shared = not has_one_worker(start.pipeline)
        tasks = start | "Match" >> match.with_output_types(Any) | SpreadTasks(Spread(is_shared, is_shared))
        outputs = tasks | "Read" >> read.with_outputs(DEAD_LETTERS, _ACCOUNTS, main="tables")
        outputs[DEAD_LETTERS].element_type = DeadLetter
        headers = dict(zip(field_names(columns), columns, strict=True)) if self._is_table else None
        result = Normalized(rows_in(outputs.tables, row_type), outputs[DEAD_LETTERS])
        return result.telling(Provenance(self._rules, headers, outputs[_ACCOUNTS]))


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
            tasks = (replace(task, awaits_headers=True) for task in _match(None, *plan))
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


def _match(_: object, inputs: list[str], rules: Rules, allow_empty: bool) -> Iterator[Any]:
    named = set(map(absolute, inputs))
    found = list_inputs(inputs, None, allow_empty, rules).entries
    entries = [entry for entry in found if entry.path in named or not _is_in_an_output(entry.path)]
    names = name_files([entry.path for entry in entries], rules.options.language)
    files = [Input(each, names[each.path], rules.options_for(names[each.path]), rules) for each in entries]
    yield from tasks_for(files, OutputSchema())


def _match_one(file: Any, rules: Rules, allow_empty: bool) -> Iterator[Any]:
    file = file.metadata if isinstance(file, ReadableFile) else file
    if not isinstance(file, FileMetadata):
        yield from _match(None, [parse_path(file)], rules, allow_empty)
    elif is_leftover(file.path):  # a pattern found it, and nobody has named it
        return
    elif not (file.path.endswith("/") or os.path.isdir(file.path) or _is_in_an_output(absolute(file.path))):
        yield from _match(None, [file.path], rules, allow_empty)


def _is_in_an_output(path: str) -> bool:
    """A pattern may match an output's files and not the commit record that gives the output away."""
    steps = path.split("/")
    roots = ("/".join(steps[:depth]) for depth, step in enumerate(steps) if step in OWN_NAMES)
    return any(any(store_for(path).walk(f"{root}/{mark}")) for root in roots for mark in (COMMITS, STAGING))


def _read(task: Task, schema: OutputSchema, row_schema: Any) -> Iterator[Any]:
    accounts = []
    for item in read_for_good(task.inputs.open(), task.range, schema):
        if isinstance(item, Records):
            yield as_table(item, schema, row_schema)
        elif not isinstance(item, FileReceipt):
            yield as_dead_letter(item)
        elif item.outcome == Outcome.READ:
            accounts += item.accounts
        else:
            raise JobError(f"{item.file.name} changed while it was being read")
    require_accounted(accounts)
    for name, amount in counters_of(accounts).items():
        count(name, amount)
    yield beam.pvalue.TaggedOutput(_ACCOUNTS, Sealed(accounts))
