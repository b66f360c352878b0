import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.error_handling import CollectingErrorHandler
from apache_beam.typehints.schemas import named_fields_from_element_type
from support import CHINESE, GERMAN, cli, lines_of, local_pipeline, sizes, table, texts, write_files
from utf8_beam.transforms import (
    DetectEncoding,
    Normalize,
    PercentDecode,
    ReadNormalized,
    Record,
    StripBom,
    Transcode,
    WriteNormalized,
)

PAYLOADS = [CHINESE[0].encode("gbk"), "q=%E4%B8%AD".encode("utf-16"), b"\xef\xbb\xbfplain", b""]
TEXTS = [CHINESE[0], "q=中", "plain", ""]
BAD = CHINESE[0].encode()[:-1]


def field(rows, name):
    return rows | f"Take {name}" >> beam.Map(lambda row: getattr(row, name))


def names(rows):
    return [name for name, _ in named_fields_from_element_type(rows.element_type)]


@pytest.fixture
def drop(tmp_path):
    return write_files(tmp_path / "drop", {"a": lines_of(CHINESE, "gbk"), "b": lines_of(GERMAN) + BAD})


def test_the_four_steps_chain():
    with local_pipeline() as pipeline:
        rows = pipeline | beam.Create(PAYLOADS) | DetectEncoding() | StripBom() | Transcode() | PercentDecode()
        assert "text" in names(rows)
        assert_that(field(rows | beam.Reshuffle(), "text"), equal_to(TEXTS))


def test_steps_work_alone():
    with local_pipeline() as pipeline:
        named = (
            pipeline | "Bytes" >> beam.Create([b"\x94", b"\xff\xfea\x00"]) | StripBom() | Transcode(encoding="cp850")
        )
        escaped = pipeline | "Text" >> beam.Create(["a+%41"]) | PercentDecode(percent="form")
        assert_that(field((named, escaped) | beam.Flatten(), "text"), equal_to(["ö", "a", "a A"]))


def test_a_step_raises_without_an_error_handler():
    with pytest.raises(Exception, match=r"truncated_character.*with_error_handler"), local_pipeline() as pipeline:
        pipeline | beam.Create([BAD]) | Transcode(encoding="utf-8")


def test_a_step_with_an_error_handler():
    with local_pipeline() as pipeline:
        with CollectingErrorHandler() as handler:
            good = pipeline | beam.Create([BAD, b"ok"]) | Transcode(encoding="utf-8").with_error_handler(handler)
        assert_that(field(good, "text"), equal_to(["ok"]), "Good")
        assert_that(field(handler.output(), "raw"), equal_to([BAD]), "Bad")


def test_bad_options_fail_while_the_pipeline_is_built():
    with pytest.raises(ValueError, match="unknown encoding"):
        Normalize(encoding="klingon")


def test_normalize():
    with local_pipeline() as pipeline:
        result = pipeline | beam.Create([*PAYLOADS, BAD]) | Normalize()
        assert_that(field(result.records, "text"), equal_to(TEXTS), "Records")
        assert_that(field(result.dead_letters | beam.Reshuffle(), "raw"), equal_to([BAD]), "Dead")


def test_normalize_keeps_the_windows_of_a_stream():
    stream = Stream().add_elements([PAYLOADS[0], BAD], event_timestamp=1).advance_watermark_to(20)
    stream = stream.add_elements([PAYLOADS[1]], event_timestamp=25).advance_watermark_to_infinity()

    def with_window(row, window=beam.DoFn.WindowParam):
        return int(window.start), getattr(row, "text", None)

    with beam.Pipeline(BundleBasedDirectRunner(), PipelineOptions([], streaming=True)) as pipeline:
        result = pipeline | stream | beam.WindowInto(beam.window.FixedWindows(10)) | Normalize()
        assert_that(result.records | "A" >> beam.Map(with_window), equal_to([(0, TEXTS[0]), (20, TEXTS[1])]), "B")
        assert_that(result.dead_letters | "C" >> beam.Map(with_window), equal_to([(0, None)]), "D")


def test_read_normalized_has_schemas_and_counters(drop):
    pipeline = local_pipeline()
    result = pipeline | ReadNormalized(drop)
    assert names(result.records) == list(Record._fields)
    assert names(result.dead_letters)[:2] == ["raw", "length"]
    assert_that(field(result.records, "text"), equal_to(CHINESE + GERMAN))
    with sizes(range=32):
        counters = {each.key.metric.name: each.result for each in pipeline.run().metrics().query()["counters"]}
    assert (counters["records"], counters["dead_letters.truncated_character"]) == (6, 1)


def test_a_tables_fields_find_their_columns_through_a_shuffle_and_a_write(tmp_path):
    drop = write_files(tmp_path / "drop", {"a": "Unit price;class;编号;_x\n1,5;b;7;y\n".encode(), "b": b"class\nc\n"})
    assert cli("run", drop / "a", "--output", tmp_path / "out", "--format", "csv") == 0
    with local_pipeline() as pipeline:
        result = pipeline | ReadNormalized(str(drop), format="csv")
        assert names(result.records)[:5] == ["Unit_price", "class_", "编号", "c_x", "extra_columns"]
        {"records": result.records | beam.Reshuffle(), "dead_letters": result.dead_letters} | WriteNormalized(
            tmp_path / "out"
        )
    assert cli("run", drop, "--output", tmp_path / "cli", "--format", "csv") == 0
    assert table(tmp_path / "out") == [row | {"added_commit": at} for at, row in enumerate(table(tmp_path / "cli"), 1)]


def test_write_normalized_matches_the_command_and_reruns_cleanly(drop, tmp_path):
    for _ in range(2):
        with local_pipeline() as pipeline:
            summary = pipeline | ReadNormalized(drop) | WriteNormalized(tmp_path / "out")
            assert_that(summary | beam.Map(lambda found: found["records"]), equal_to([6]))
    assert cli("run", drop, "--output", tmp_path / "cli", "--max-dead-ratio", 1) == 0
    for name in ("records", "dead_letters"):
        assert table(tmp_path / "out", name) == table(tmp_path / "cli", name)
    assert [row["records"] for row in table(tmp_path / "out", "files")] == [3, 3]


def test_payloads_can_be_written_and_replayed(tmp_path):
    with local_pipeline() as pipeline:
        pipeline | beam.Create([b"ok", b"Gr\xf6\xdfe\nzwei"]) | Normalize(encoding="utf-8") | WriteNormalized(tmp_path)
    assert cli("replay", tmp_path, "--encoding", "cp1252") == 0
    assert sorted(texts(tmp_path)) == ["Größe\nzwei", "ok"]
