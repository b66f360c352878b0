"""Reads files into Beam rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from keyword import iskeyword
from typing import Any
from unicodedata import normalize

import apache_beam as beam
from apache_beam.typehints.row_type import RowTypeConstraint

from ..decoding.formats.csv.columns import name_columns
from ..decoding.options import SETTING_NAMES, Options
from ..decoding.results import EXTRA_COLUMNS, FLAG_NAMES, Account, Records
from ..storage.matching import match, name_files
from ..storage.patterns import MAGIC
from ..storage.stores.finding import absolute
from .counters import count, counters_of
from .rows import Record, as_dead_letter, letter_row, split_outputs
from .tasks import Input, SpreadTasks, Stores, Task, columns_of, headers_of, read_input, tasks_for


class ReadNormalized(beam.PTransform):
    """Reads files in any encoding. Returns Normalized: `records` and `dead_letters`.

    `inputs` are files, folders or globs; the other arguments are the command line's flags. With
    `format="csv"`, headers are read while the pipeline is built, because Beam needs the schema then.
    """

    def __init__(
        self,
        inputs: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        *,
        format: str = "lines",
        encoding: str | None = None,
        language: str | Sequence[str] | None = None,
        percent: str = "text",
        percent_charset: str | None = None,
        percent_columns: str | Sequence[str] | None = None,
        repair: bool = False,
        delimiter: str | None = None,
        skip_rows: int | None = None,
        no_header: bool = False,
        columns: str | Sequence[str] | None = None,
        allow_empty: bool = False,
    ) -> None:
        given = locals()
        super().__init__()
        self._options = Options.parse({name: given[name] for name in SETTING_NAMES if name in given})
        paths = [os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
        self._inputs = [path if MAGIC.search(path) and not os.path.exists(path) else absolute(path) for path in paths]
        self._allow_empty = allow_empty

    def expand(self, begin: Any) -> Any:  # Beam would log a warning about `Normalized`
        plan = (self._inputs, self._options, self._allow_empty)
        columns: list[str] = []
        row_type: Any = Record
        if self._options.format == "csv":
            columns = columns_of(header for task in _plan(None, *plan) for header in headers_of(task))
            row_type = _table_row_type(columns)
        tasks = begin | beam.Create([None]) | "Match" >> beam.FlatMap(_plan, *plan) | SpreadTasks()
        return split_outputs(beam.FlatMap(_read, columns), tasks, row_type)


def _plan(_: None, inputs: list[str], options: Options, allow_empty: bool) -> Iterator[Task]:
    entries = match(inputs, allow_empty=allow_empty)
    names = name_files([entry.path for entry in entries], options.language, {})
    return tasks_for([Input(entry, names[entry.path], options) for entry in entries])


def field_names(columns: list[str]) -> list[str]:
    """Beam wants identifiers: `Unit price` becomes Unit_price, `2024` c_2024, and `class` class_."""
    names = []
    for column in columns:
        name = "".join(char if f"a{char}".isidentifier() else "_" for char in normalize("NFKC", column.strip()))
        name = name if name[0].isalpha() else f"c_{name.lstrip('_')}"
        names.append(f"{name}_" if iskeyword(name) else name)
    return name_columns(names)


def _table_row_type(columns: list[str]) -> Any:
    """Each field's description is its header, which WriteNormalized restores."""
    names = field_names(columns)
    values = [(name, Record.__annotations__["text_flags"]) for name in (*names, EXTRA_COLUMNS)]
    fields = [*values, *list(Record.__annotations__.items())[1:]]
    return RowTypeConstraint.from_fields(fields, field_descriptions=dict(zip(names, columns, strict=True)))


def _read(task: Task, columns: list[str]) -> Iterator[Any]:
    stores, inputs = Stores(), task.inputs.open()
    make: Callable[[Any], Any] = Record._make
    if inputs[0].options.format == "csv":
        make = partial(_table_row, [*field_names(columns), EXTRA_COLUMNS, *Record._fields[1:]])
    for file in inputs:
        for item in read_input(stores.of(file.entry.path), file, task.range, columns):
            if isinstance(item, Records):
                yield from map(make, _values(item))
            elif isinstance(item, Account):
                for name, amount in counters_of([item]).items():
                    count(name, amount)
            else:
                yield as_dead_letter(letter_row(item))


def _table_row(names: list[str], values: tuple[Any, ...]) -> Any:
    row = beam.Row()
    vars(row).update(zip(names, values, strict=True))  # not as keywords: a column may be named `self`
    return row


def _values(records: Records) -> Iterator[tuple[Any, ...]]:
    return zip(
        *(column.to_pylist() for column in records.columns.values()),
        [records.source_file] * len(records.offsets),
        records.offsets.tolist(),
        map(records.encodings.__getitem__, records.encoding_codes.tolist()),
        map(FLAG_NAMES.__getitem__, records.flags.tolist()),
        strict=True,
    )
