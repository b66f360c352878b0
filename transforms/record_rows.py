"""Makes Beam rows of the records that were read from files."""

from collections.abc import Sequence
from keyword import iskeyword
from typing import Any, Optional
from unicodedata import normalize

import pyarrow as pa

from ..decoding.columns.schema import name_columns
from ..decoding.core.results import EXTRA_COLUMNS, Records
from ..storage.core.beam_private import row_type_of
from ..storage.parts.output_schema import OutputSchema
from ..storage.parts.schemas import record_table
from .rows import Record


def record_type(columns: Sequence[str], is_table: bool) -> Any:
    """Return the type of a row, which has a Beam schema."""
    if not is_table:
        return Record
    values = dict.fromkeys([*field_names(columns), EXTRA_COLUMNS], Optional[str])  # noqa: UP045
    return row_type_of(values | dict(list(Record.__annotations__.items())[1:]))


def as_table(records: Records, schema: OutputSchema, row_schema: pa.Schema) -> pa.Table:
    """Return records as a batch of the rows that `row_schema` describes."""
    return record_table([records], schema.value_columns).rename_columns(row_schema.names).cast(row_schema)


def field_names(columns: Sequence[str]) -> list[str]:
    """Beam wants identifiers: `Unit price` becomes Unit_price, `2024` c_2024, and `class` class_."""
    names = []
    for column in columns:
        name = "".join(char if f"a{char}".isidentifier() else "_" for char in normalize("NFKC", column.strip()))
        name = name if name[0].isalpha() else f"c_{name.lstrip('_')}"
        names.append(f"{name}_" if iskeyword(name) else name)
    return name_columns(names)
