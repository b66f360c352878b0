"""Beam jobs to time, each on one worker. As a script: jobs.py JOB INPUT SETTING"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from utf8_beam import transforms


def _payloads(pipeline: Any, source: str) -> Any:
    return pipeline | beam.io.ReadFromText(source, coder=beam.coders.BytesCoder())


class _Identity(beam.DoFn):
    def process_batch(self, table: pa.Table) -> Iterator[pa.Table]:
        yield table

    def infer_output_type(self, input_type: Any) -> Any:
        return input_type


JOBS: dict[str, Callable[[Any, str, str], Any]] = {
    "files": lambda pipeline, source, format: pipeline | transforms.NormalizeFiles(source, "out", format=format),
    "process": lambda pipeline, source, format: (
        pipeline | transforms.NormalizeFiles(source, "out", format=format, process=beam.ParDo(_Identity()))
    ),
    "rows": lambda pipeline, source, format: (
        pipeline | transforms.ReadNormalized(source, format=format) | transforms.WriteNormalized("out")
    ),
    "decode": lambda pipeline, source, codec: _payloads(pipeline, source) | beam.Map(lambda line: line.decode(codec)),
    "normalize": lambda pipeline, source, codec: (
        _payloads(pipeline, source) | transforms.Normalize(encoding=codec or None)
    ),
}

if __name__ == "__main__":
    _, job, source, setting = sys.argv
    started = time.perf_counter()
    with beam.Pipeline(FnApiRunner(), argv=[]) as pipeline:
        JOBS[job](pipeline, source, setting)
    Path("seconds").write_text(str(time.perf_counter() - started))
