"""Writes Beam rows to an output folder, through the same commit as the command line."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from ..decoding.core.errors import SettingsError
from ..decoding.core.options import Options
from ..storage.beam_private import arrow_schema_of, fields_of, row_type_of
from ..storage.folder import DEAD_LETTERS, RECORDS
from ..storage.handover.taking import Handover, take_over
from ..storage.inputs.rules import Rules
from ..storage.job import Job
from ..storage.output import Output, Summary
from ..storage.stores.finding import absolute
from .origins import origins_of
from .reach import require_reachable, with_store_options
from .staging import StageBatches, StageLetters, StageRecords, as_stored


class WriteNormalized(beam.PTransform):
    """Commits `records` and `dead_letters` to `output`, and returns a PCollection of the summary.

    Takes a Normalized, or a dict with those keys, whose records may have been filtered or given more fields.
    The settings are the flags of `run`.
    """

    def __init__(
        self,
        output: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        max_dead_ratio: float | None = None,
        on_change: str | None = None,
    ) -> None:
        super().__init__()
        job = Job.parse(
            {"output": output, "overwrite": overwrite, "max_dead_ratio": max_dead_ratio, "on_change": on_change}
        )
        self._job = replace(job, output=absolute(os.fspath(output)))

    def expand(self, result: Any) -> Any:
        records, dead_letters = _both_of(result)
        require_reachable(records.pipeline, [self._job.output or ""])
        origins = origins_of([records, dead_letters])
        headers = {name: header for origin in reversed(origins) for name, header in origin.headers.items()}
        readers = [origin for origin in origins if origin.receipts]
        options = next((origin.rules.options for origin in origins_of([dead_letters]) or origins), Options())
        job = replace(self._job, rules=readers[0].rules if readers else Rules(options))
        types, declared = _declared_types(records.element_type), None
        if schema := arrow_schema_of(records.element_type):
            declared = as_stored(pa.table([pa.nulls(0, kind) for kind in schema.types], schema.names), headers).schema

        begun = (
            records.pipeline
            | beam.Impulse()
            | "Begin" >> beam.Map(with_store_options(_begin), job)
            | beam.Reshuffle()  # a retry must see the same run
        )
        output, stage = beam.pvalue.AsSingleton(begun), StageBatches if declared else StageRecords
        staged = [
            _unwindowed(records, RECORDS) | "Write records" >> beam.ParDo(stage(options, headers, types), output),
            _unwindowed(dead_letters, DEAD_LETTERS) | "Write dead letters" >> beam.ParDo(StageLetters(options), output),
        ]
        sides = [
            _as_one_list(staged, "parts"),
            _as_one_list([reader.receipts for reader in readers], "receipts"),
            _as_one_list([reader.left_out for reader in readers], "left out"),
        ]
        return begun | "Commit" >> beam.Map(with_store_options(_commit), job, declared, *sides)


def _both_of(result: Any) -> tuple[Any, Any]:
    if isinstance(result, Mapping):
        result = [result[name] for name in (RECORDS, DEAD_LETTERS) if name in result]
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("WriteNormalized takes both records and dead_letters, so that no byte is lost")
    if not all(rows.is_bounded for rows in result):
        raise SettingsError("WriteNormalized commits once, so it cannot take an unbounded PCollection")
    return result[0], result[1]


def _declared_types(row_type: Any) -> dict[str, Any]:
    schemas = (arrow_schema_of(row_type_of({name: kind})) for name, kind in (fields_of(row_type) or {}).items())
    return {schema.names[0]: schema.types[0] for schema in schemas if schema}


def _unwindowed(rows: Any, label: str) -> Any:
    """Only where it is needed, since this step breaks Arrow batches into rows."""
    return rows if rows.windowing.is_default() else rows | f"Window {label}" >> beam.WindowInto(GlobalWindows())


def _as_one_list(several: list[Any], label: str) -> Any:
    unwindowed = [_unwindowed(each, f"{label} {number}") for number, each in enumerate(several)]
    return beam.pvalue.AsList(unwindowed | f"Gather {label}" >> beam.Flatten()) if several else []


def _begin(_: bytes, job: Job) -> Output:
    output, _ledger = Output.begin(job.output or "", "WriteNormalized", job.max_dead_ratio, job.overwrite)
    output.run.store.require_commits(output.run.path(output.run.new_staged("")))
    return output


def _commit(output: Output, job: Job, declared: pa.Schema | None, parts: Any, receipts: Any, left_out: Any) -> Summary:
    written = [sealed.open() for sealed in parts]
    readings = [receipt for sealed in receipts for receipt in sealed.open()]
    handover = Handover(output, job, declared, readings, sorted(set(left_out)), written)
    return output.finish(written, partial(take_over, handover))
