"""The rows that the transforms pass around, each with a Beam schema."""

# Beam takes `Optional[str]` for a nullable string, but `str | None` for an opaque Python object.
# ruff: noqa: UP045

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Optional, Self, cast

import apache_beam as beam

from ..decoding.core.results import DeadLetter
from ..storage.core.folder import DEAD_LETTERS, RECORDS
from ..storage.inputs.rules import Rules


class Record(NamedTuple):
    text: str
    source_file: str
    source_offset: int
    source_encoding: str
    text_flags: Optional[str]


class Payload(NamedTuple):
    """One record on its way through the four steps. `text` is None until Transcode."""

    raw: bytes
    source_file: str = ""
    source_offset: int = 0
    source_encoding: Optional[str] = None
    text: Optional[str] = None
    text_flags: Optional[str] = None


@dataclasses.dataclass(frozen=True)
class Provenance:
    """What a step can tell WriteNormalized about rows that go straight from one to the other."""

    rules: Rules | None = None
    headers: Mapping[str, str] | None = None
    """For a table: each column's name in the files, by the name of its field."""
    accounts: Any = None
    """For files: a PCollection of sealed lists of Account."""


class _Outputs(NamedTuple):
    records: Any
    dead_letters: Any


class Normalized(_Outputs):
    """Two PCollections."""

    provenance = Provenance()

    def telling(self, provenance: Provenance) -> Self:
        self.provenance = provenance
        return self


for _row in (Record, Payload, DeadLetter):
    beam.coders.registry.register_coder(_row, beam.coders.RowCoder)


def values_of(row: Any) -> Mapping[str, Any]:
    """Return the fields of a dict, a NamedTuple, a beam.Row or a dataclass."""
    if hasattr(row, "_asdict"):
        return cast("Mapping[str, Any]", row._asdict())
    if isinstance(row, Mapping):
        return row
    if dataclasses.is_dataclass(row):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    raise TypeError(f"expected a row or a dict, not {type(row).__name__}")


def as_dead_letter(row: Any) -> Any:
    return beam.pvalue.TaggedOutput(DEAD_LETTERS, row)


def split_outputs(pardo: Any, rows: Any, row_type: Any, letter_type: Any = DeadLetter) -> Normalized:
    """Apply a ParDo whose dead letters are tagged, and give both outputs their schemas."""
    outputs = rows | pardo.with_output_types(row_type).with_outputs(DEAD_LETTERS, main=RECORDS)
    dead_letters = outputs[DEAD_LETTERS]
    dead_letters.element_type = letter_type
    return Normalized(outputs[RECORDS], dead_letters)
