"""The rows that the transforms pass around, each with a Beam schema."""

from typing import Any, NamedTuple

import apache_beam as beam

from ..decoding.results import DeadLetter
from ..storage.folder import DEAD_LETTERS, RECORDS

__all__ = ["DeadLetter", "Normalized", "Payload", "Record", "as_dead_letter", "split_outputs"]


class Record(NamedTuple):
    text: str
    source_file: str
    source_offset: int
    source_encoding: str
    text_flags: str | None


class Payload(NamedTuple):
    """One record on its way through the four steps. `text` is None until Transcode."""

    raw: bytes
    source_file: str = ""
    source_offset: int = 0
    source_encoding: str | None = None
    text: str | None = None
    text_flags: str | None = None


class Normalized(NamedTuple):
    """Two PCollections."""

    records: Any
    dead_letters: Any


for _row in (Record, Payload, DeadLetter):
    beam.coders.registry.register_coder(_row, beam.coders.RowCoder)


def as_dead_letter(letter: DeadLetter) -> Any:
    return beam.pvalue.TaggedOutput(DEAD_LETTERS, letter)


def split_outputs(pardo: Any, rows: Any, row_type: Any) -> Normalized:
    """Apply a ParDo whose dead letters are tagged, and give both outputs their schemas."""
    outputs = rows | pardo.with_output_types(row_type).with_outputs(DEAD_LETTERS, main=RECORDS)
    dead_letters = outputs[DEAD_LETTERS]
    dead_letters.element_type = DeadLetter
    return Normalized(outputs[RECORDS], dead_letters)
