"""How the readers, and the rows of all transforms, fit Beam's own parts."""

import gzip
import json
import time
from collections.abc import Iterator
from unittest import mock

import apache_beam as beam
import pandas
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from apache_beam.dataframe.convert import to_dataframe, to_pcollection
from apache_beam.io import fileio
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from support import CHINESE, GERMAN, lines_of, local_pipeline, table, write_files
from utf8_beam.storage.core import beam_private
from utf8_beam.storage.stores.local import LocalStore
from utf8_beam.transforms import Normalize, ReadAllNormalized, ReadNormalized, Record, Transcode, WriteNormalized

TABLE = lines_of(["id,name", f"1,{GERMAN[0]}", "2,x"]) + b"3,cut \xe4\xb8\n"


class Names(beam.DoFn):
    def process_batch(self, table: pa.Table) -> Iterator[pa.Table]:
        table.validate(full=True)
        yield table.filter(pc.is_valid(table["source_file"]))

    def infer_output_type(self, input_type):
        return input_type


def texts_of(rows):
    return rows | beam.Map(lambda row: row.text)


OUTPUTS = {
    "lines": (lambda start, drop: (start | ReadNormalized(drop)).records, 3),
    "table": (lambda start, drop: (start | ReadNormalized(drop, format="csv")).records, 2),
    "letters": (lambda start, drop: (start | ReadNormalized(drop)).dead_letters, 1),
    "payloads": (lambda start, _: (start | beam.Create([b"a", b"b"]) | Normalize()).records, 2),
    "field": (lambda start, _: (start | beam.Create([beam.Row(n=1, body=b"a")]) | Normalize(field="body")).records, 1),
    "steps": (lambda start, _: start | beam.Create([b"a"]) | Transcode(), 1),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_every_output_has_a_portable_schema(tmp_path, name):
    make, count = OUTPUTS[name]
    with local_pipeline() as pipeline:
        rows = make(pipeline, write_files(tmp_path / "drop", {"a.csv": TABLE}))
        fields = list(beam_private.fields_of(rows.element_type))
        rows | "Parquet" >> beam.io.WriteToParquet(str(tmp_path / "parquet"), shard_name_template="")
        rows | "CSV" >> beam.io.WriteToCsv(str(tmp_path / "csv"))
        # JSON has no bytes.
        texts = rows | beam.Select(*(field for field in fields if field != "raw"))
        (texts if "raw" in fields else rows) | "JSON" >> beam.io.WriteToJson(str(tmp_path / "json"))
        frame = to_pcollection(to_dataframe(rows)[["source_file", "source_offset"]])
        for label, each in {"Select": texts, "Frame": frame, "Arrow": rows | beam.ParDo(Names())}.items():
            assert_that(each | f"Count {label}" >> beam.combiners.Count.Globally(), equal_to([count]), f"Check {label}")
    written = pq.read_table(tmp_path / "parquet")
    assert (written.column_names, len(written)) == (fields, count)
    assert written.schema.field("source_encoding").type == pa.string()
    from_csv = pandas.concat(map(pandas.read_csv, tmp_path.glob("csv-*")))
    assert (list(from_csv.columns), len(from_csv)) == (fields, count)
    from_json = [json.loads(line) for part in tmp_path.glob("json-*") for line in part.read_text().splitlines()]
    assert from_json == [{key: row[key] for key in row if key != "raw"} for row in written.to_pylist()]


def test_a_batched_step_gets_the_tables_and_others_get_records(tmp_path):
    drop = write_files(tmp_path, {"a": lines_of(CHINESE, "gbk")})
    refusal = mock.patch.object(beam_private._QuickConverter, "explode_batch", side_effect=AssertionError)
    with refusal, local_pipeline() as pipeline:
        assert_that(texts_of((pipeline | ReadNormalized(drop)).records | beam.ParDo(Names())), equal_to(CHINESE))
    with local_pipeline() as pipeline:
        kinds = (pipeline | ReadNormalized(drop)).records | beam.Map(lambda row: type(row) is Record)
        assert_that(kinds, equal_to([True] * 3))


@pytest.mark.parametrize("flag", ["--runtime_type_check", "--performance_runtime_type_check", None])
def test_it_works_where_beam_passes_no_batches(tmp_path, flag):
    runner = FnApiRunner() if flag else BundleBasedDirectRunner()
    with beam.Pipeline(runner, PipelineOptions([flag] if flag else [])) as pipeline:
        drop = write_files(tmp_path / "drop", {"a": TABLE})
        pipeline | ReadNormalized(drop, format="csv") | WriteNormalized(tmp_path / "out")
    assert [row["name"] for row in table(tmp_path / "out")] == [GERMAN[0], "x"]


@pytest.mark.parametrize("feed", ["paths", "metadata", "readable", "continuous"])
def test_read_all_takes_what_beam_matches(tmp_path, feed):
    files = {"a[1].log": lines_of(CHINESE, "gbk"), "b.gz": gzip.compress(b"\x94\n"), "c.log.filepart": b"half"}
    pattern, now = f"{write_files(tmp_path, files)}/*", time.time()
    feeds = {
        "paths": lambda start: start | beam.Create([str(tmp_path / "a[1].log"), f"{tmp_path}/*.gz"]),
        "metadata": lambda start: start | fileio.MatchFiles(pattern),
        "readable": lambda start: start | fileio.MatchFiles(pattern) | fileio.ReadMatches(),
        "continuous": lambda start: start | fileio.MatchContinuously(pattern, 0.1, True, now, now + 0.2),
    }
    with local_pipeline() as pipeline:
        result = feeds[feed](pipeline) | ReadAllNormalized(rules=[{"path": "*.gz", "encoding": "cp850"}])
        assert_that(texts_of(result.records), equal_to([*CHINESE, "ö"]))


def test_with_columns_no_file_is_opened_while_the_graph_is_built(tmp_path):
    with local_pipeline() as pipeline:
        with mock.patch.object(LocalStore, "open", side_effect=AssertionError):
            one = pipeline | ReadNormalized(tmp_path / "later", format="csv", columns="id,name")
            paths = pipeline | beam.Create([str(tmp_path / "later")])
            other = paths | ReadAllNormalized(format="csv", columns=["id", "name"])
        write_files(tmp_path, {"later": TABLE})
        pairs = (one.records, other.records) | beam.Flatten() | beam.Map(lambda row: (row.id, row.name))
        assert_that(pairs, equal_to([("1", GERMAN[0]), ("2", "x")] * 2))


def test_read_all_needs_a_tables_columns():
    with pytest.raises(ValueError, match="columns"):
        ReadAllNormalized(format="csv")
