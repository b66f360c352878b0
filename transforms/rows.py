"""The rows that the transforms pass around, each with a Beam schema."""

# Beam takes `Optional[str]` for a nullable string, but `str | None` for an opaque Python object.
# ruff: noqa: UP045

import dataclasses
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Optional, Self, cast

import apache_beam as beam

from ..decoding.core.results import DeadLetter
from ..storage.core.folder import DEAD_LETTERS, RECORDS
from ..storage.inputs.rules import Rules


class Record(NamedTuple):
    """A line, a document or a payload as text, with where it came from."""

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
    """What a step knows about its rows. WriteNormalized is told, if they go straight from one to the other."""

    rules: Rules | None = None
    headers: Mapping[str, str] | None = None
    """For a table: each column's name in the files, by the name of its field."""
    progress: Any = None
    """For files: a PCollection of sealed Progress."""
    make_files: Callable[[], Any] | None = None
    """For files: adds the steps that give a row for each source."""


class _Outputs(NamedTuple):
    records: Any
    dead_letters: Any


class Normalized(_Outputs):
    """A pair of PCollections, `records` and `dead_letters`. A reader's has `files` too.

    Example:
        >>> records, dead_letters = result = pipeline | ReadNormalized("drop")
        >>> result.files | beam.Filter(lambda source: source.doubts)
    """

    provenance = Provenance()

    @cached_property
    def files(self) -> Any:
        """A row for each source, with the columns of files/. Its steps are added when it is first asked for."""
        if not self.provenance.make_files:
            raise TypeError("only a reader's own result has .files; take it there, before a transform copies the pair")
        return self.provenance.make_files()

    if not TYPE_CHECKING:  # or a type checker would take any misspelt name

        def __getattr__(self, name: str) -> Any:
            """A transform that takes this for a PCollection ends up here, asking for `pipeline` or the like."""
            advice = "it is a pair of PCollections, so apply your step to its .records, or to its .dead_letters"
            raise AttributeError(f"Normalized has no {name!r}: {advice}")

    def with_provenance(self, provenance: Provenance) -> Self:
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
    # Under --runtime_type_check, Beam would hold the dead letters to the ParDo's declared type too.
    outputs = rows | pardo.with_output_types(Any).with_outputs(DEAD_LETTERS, main=RECORDS)
    records, dead_letters = outputs[RECORDS], outputs[DEAD_LETTERS]
    records.element_type, dead_letters.element_type = row_type, letter_type
    return Normalized(records, dead_letters)
