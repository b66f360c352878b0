"""What Beam's own transforms do, ours do too."""

import os
from unittest import mock

import apache_beam as beam
import pytest
from apache_beam.io import fileio
from apache_beam.io.gcp.pubsub import PubsubMessage
from apache_beam.metrics.metric import Lineage
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.interactive import interactive_beam as ib
from apache_beam.runners.interactive.interactive_runner import InteractiveRunner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.display import DisplayData
from apache_beam.transforms.error_handling import CollectingErrorHandler
from support import local_pipeline, sizes, texts, write_files
from utf8_beam.transforms import (
    DetectEncoding,
    Normalize,
    NormalizeFiles,
    PercentDecode,
    ReadAllNormalized,
    ReadNormalized,
    StripBom,
    Transcode,
    WriteNormalized,
    nightly,
)

BAD = b"cut \xe4\xb8"
SOURCES = {
    "read": lambda start, drop: (start, ReadNormalized(drop, encoding="utf-8")),
    "table": lambda start, drop: (
        start,
        ReadNormalized(drop, encoding="utf-8", format="csv", columns="text", no_header=True),
    ),
    "read all": lambda start, drop: (start | fileio.MatchFiles(f"{drop}/*"), ReadAllNormalized(encoding="utf-8")),
    "bytes": lambda start, _: (start | beam.Create([b"1", BAD]), Normalize(encoding="utf-8")),
    "pairs": lambda start, _: (start | beam.Create([(b"k", b"1"), (None, BAD)]), Normalize(encoding="utf-8")),
    "pubsub": lambda start, _: (
        start | beam.Create([PubsubMessage(data, {"a": "b"}) for data in (b"1", BAD)]),
        Normalize(encoding="utf-8"),
    ),
    "field": lambda start, _: (
        start | beam.Create([beam.Row(n=1, body=b"1"), beam.Row(n=2, body=BAD)]),
        Normalize(field="body", encoding="utf-8"),
    ),
}


@pytest.fixture
def drop(tmp_path):
    return write_files(tmp_path / "drop", {"a": b"1\n" + BAD + b"\n"})


def expect_one_of_each(records, letters):
    assert_that(records | "Texts" >> beam.Map(lambda row: row.text), equal_to(["1"]), "Records")
    assert_that(letters | "Bytes" >> beam.Map(lambda row: row.raw), equal_to([BAD]), "Letters")


@pytest.mark.parametrize("source", SOURCES)
def test_with_an_error_handler_the_result_is_the_records(drop, source, caplog):
    with local_pipeline() as pipeline:
        before, step = SOURCES[source](pipeline, drop)
        with CollectingErrorHandler() as errors:
            records = before | step.with_error_handler(errors)
        expect_one_of_each(records, errors.output())
    assert "Nothing consumes" not in caplog.text


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("flag", ["--runtime_type_check", "--performance_runtime_type_check"])
def test_beams_type_checks_pass(drop, tmp_path, source, flag):
    with sizes(range=4), beam.Pipeline(FnApiRunner(), PipelineOptions([flag])) as pipeline:
        before, step = SOURCES[source](pipeline, drop)
        expect_one_of_each(*(result := before | step))
        result | WriteNormalized(tmp_path / "out")
        if not isinstance(step, Normalize):
            assert_that(result.files | beam.Map(lambda row: row.records), equal_to([1]), "Files")


def test_beams_type_checks_pass_for_the_whole_job_and_the_four_steps(drop, tmp_path):
    with beam.Pipeline(FnApiRunner(), PipelineOptions(["--runtime_type_check"])) as pipeline:
        pipeline | "Plain" >> NormalizeFiles(drop, tmp_path / "plain", encoding="utf-8")
        steps = {"process": beam.Filter(lambda row: row.text), "sink": beam.Map(lambda row: row.text)}
        pipeline | NormalizeFiles(drop, tmp_path / "out", encoding="utf-8", **steps)
        with CollectingErrorHandler() as errors:
            rows = pipeline | beam.Create([b"1", BAD]) | DetectEncoding(encoding="utf-8") | StripBom()
            rows = rows | Transcode().with_error_handler(errors) | PercentDecode()
        expect_one_of_each(rows, errors.output())
    assert texts(tmp_path / "out") == texts(tmp_path / "plain") == ["1"]


@pytest.mark.parametrize("source", SOURCES)
def test_a_notebook_collects_every_output(drop, tmp_path, source, monkeypatch):
    monkeypatch.setattr(ib.options, "cache_root", str(tmp_path))
    pipeline = beam.Pipeline(InteractiveRunner(FnApiRunner()), PipelineOptions([]))
    before, step = SOURCES[source](pipeline, drop)
    result = before | step
    assert list(ib.collect(result.records)["text"]) == ["1"]
    assert list(ib.collect(result.dead_letters)["raw"]) == [BAD]
    if not isinstance(step, Normalize):
        assert list(ib.collect(result.files)["records"]) == [1]


@pytest.mark.parametrize(
    "step",
    [
        beam.Map(print),
        "Label" >> beam.Filter(bool),
        beam.Select("text"),
        beam.Reshuffle(),
        beam.combiners.Count.Globally(),
        beam.WindowInto(beam.window.FixedWindows(1)),
        beam.io.WriteToText("unused"),
        beam.io.WriteToParquet("unused"),
        Normalize(),
    ],
    ids=lambda step: step.label,
)
def test_a_step_that_is_applied_to_the_pair_says_to_use_its_records(drop, step):
    with pytest.raises(Exception, match=r"apply your step to its \.records"):
        local_pipeline() | ReadNormalized(drop) | step


@pytest.mark.parametrize("use", [None, "step", "side input", "sink"])
@pytest.mark.parametrize("source", ["read", "bytes"])
def test_dead_letters_that_nobody_consumes_are_warned_of(drop, tmp_path, source, use, caplog):
    with local_pipeline() as pipeline:
        before, step = SOURCES[source](pipeline, drop)
        records, letters = result = before | "Orders" >> step
        if use == "step":
            letters | beam.Map(len)
        elif use == "side input":
            records | beam.Map(lambda row, letters: row, beam.pvalue.AsList(letters))
        elif use == "sink":
            result | WriteNormalized(tmp_path / "out")
    assert caplog.text.count("Nothing consumes the dead letters of Orders") == (use is None)


@pytest.mark.parametrize(
    ("step", "shown"),
    [
        (
            NormalizeFiles(["/a", "/b"], "/out", trim=True, format="csv", sink="Load" >> beam.Map(str)),
            {"inputs": "/a, /b", "output": "/out", "trim": True, "format": "csv", "sink": "Load"},
        ),
        (ReadNormalized(os.fsdecode(b"/\xb6"), language=["zh", "ja"]), {"inputs": r"/\udcb6", "language": "zh, ja"}),
        (ReadAllNormalized(rules=[{"path": "*.gz"}]), {"rules": "{'path': '*.gz'}"}),
        (WriteNormalized("/out", max_dead_ratio=0.5), {"output": "/out", "overwrite": False, "max_dead_ratio": 0.5}),
        (Normalize(field="body", encoding="gbk"), {"field": "body", "encoding": "gbk"}),
        (PercentDecode(percent="form"), {"percent": "form"}),
    ],
)
def test_display_data_has_the_settings(step, shown):
    data = DisplayData.create_from(step)
    assert {item.key: item.value for item in data.items} == shown
    assert len(data.to_proto()) == len(shown)


@pytest.mark.parametrize("job", ["files", "read", "read all"])
def test_lineage_names_the_inputs_and_the_output(drop, tmp_path, job):
    pipeline, out = beam.Pipeline(FnApiRunner(), PipelineOptions([])), tmp_path / "out"
    if job == "files":
        pipeline | NormalizeFiles(f"{drop}/*", out)
    else:
        before, step = SOURCES[job](pipeline, drop)
        before | step | WriteNormalized(out)
    metrics = pipeline.run().metrics()
    assert Lineage.query(metrics, Lineage.SOURCE) == {f"filesystem:localhost.{drop}"}
    assert Lineage.query(metrics, Lineage.SINK) == {f"filesystem:localhost.{out}"}


def test_building_a_graph_writes_nothing(drop, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    pipeline = local_pipeline()
    pipeline | "Plain" >> NormalizeFiles(drop, tmp_path / "a", format="csv")
    pipeline | NormalizeFiles(drop, tmp_path / "b", format="csv", process=beam.Filter(bool), sink=beam.Map(str))
    pipeline | ReadNormalized(drop, format="csv") | WriteNormalized(tmp_path / "c")
    pipeline.to_runner_api()
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(("error", "is_raised"), [(ConnectionError("reset"), True), (PermissionError("no"), False)])
def test_among_tables_only_an_error_that_may_pass_reaches_the_runner(drop, tmp_path, error, is_raised):
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
    pipeline | NormalizeFiles(drop, tmp_path / "all/one").among_tables(str(tmp_path / "all"), is_retried=True)
    with mock.patch.object(nightly, "convert", side_effect=error):
        if is_raised:
            with pytest.raises(Exception, match="reset"):
                pipeline.run()
        else:
            pipeline.run()
    assert not (tmp_path / "all/one/_commits").exists()
