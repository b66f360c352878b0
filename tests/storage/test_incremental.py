import json
import os
import shutil
from unittest import mock

import pytest
from support import cli, summary, table, texts, write_files


@pytest.fixture
def job(tmp_path):
    """A first night has run on three files, which share their parts."""
    drop = write_files(tmp_path / "drop", {"a": b"a1\n", "b": b"b1\n" * 20 + b"\xc3\xa9\xff\n", "c": b"c1\n"})
    out = tmp_path / "out"

    def run(*flags):
        return cli("run", drop, "--output", out, *flags)

    assert run() == 0
    return drop, out, run


def test_a_night_with_nothing_new_reads_nothing(job):
    _, out, run = job
    before = {part: part.stat().st_mtime_ns for part in out.glob("*/*.parquet")}
    assert run() == 0
    assert summary(out)["files"] == {"read": 0, "unchanged": 3, "deferred": 0}
    assert {part: part.stat().st_mtime_ns for part in out.glob("*/*.parquet")} == before
    assert (out / "_SUCCESS").exists()


def test_a_changed_file_replaces_its_rows_beside_neighbours_that_are_gone(job):
    drop, out, run = job
    (drop / "a").unlink()
    (drop / "c").unlink()
    write_files(drop, {"b": b"b2\n", "d": b"d1\n"})
    assert run() == 0
    assert (texts(out), table(out, "dead_letters")) == (["a1", "b2", "c1", "d1"], [])
    assert [row["records"] for row in table(out, "files")] == [1, 1, 1, 1]


def test_a_change_of_the_same_size_is_seen(job):
    drop, out, run = job
    (drop / "a").write_bytes(b"a2\n")
    os.utime(drop / "a", ns=(1, 1))
    assert (run(), texts(out)[0]) == (0, "a2")


def test_other_settings_read_again(job):
    _, out, run = job
    assert run("--encoding", "cp1252") == 0
    assert (summary(out)["files"]["read"], len(texts(out)), table(out, "dead_letters")) == (3, 23, [])


def test_overwrite_starts_afresh_but_keeps_what_is_not_ours(job):
    drop, out, run = job
    foreign = {"notes.txt": b"mine", "records/.keep": b"", "_staging/mine/x": b""}
    write_files(out, foreign)
    shutil.rmtree(drop)
    write_files(drop, {"t": b"x,y\n1,2\n"})
    assert run("--format", "csv") == 2
    assert run("--format", "csv", "--overwrite") == 0
    assert all((out / name).exists() for name in foreign)
    (out / "records/.keep").unlink()
    assert ([row["y"] for row in table(out)], len(table(out, "files"))) == (["2"], 1)


def test_a_folder_with_someone_elses_summary_is_refused(tmp_path):
    write_files(tmp_path, {"in": b"a\n", "out/summary.json": b"mine"})
    assert cli("run", tmp_path / "in", "--output", tmp_path / "out") == 2
    assert (tmp_path / "out/summary.json").read_bytes() == b"mine"


def test_an_empty_input_needs_allow_empty(tmp_path):
    arguments = ["run", tmp_path / "*.csv", "--output", tmp_path / "out", "--format", "csv"]
    assert cli(*arguments) == 2
    assert (cli(*arguments, "--allow-empty"), table(tmp_path / "out")) == (0, [])
    write_files(tmp_path, {"a.csv": b"x,y\n1,2\n"})
    assert (cli(*arguments), table(tmp_path / "out")[0]["x"]) == (0, "1")


@pytest.mark.parametrize("flags", [["--no-header"], ["--columns", "x,z"], ["--format", "lines"]])
def test_settings_that_do_not_fit_rows_that_stay_are_refused(tmp_path, flags):
    drop = write_files(tmp_path / "drop", {"a": b"x,y\n1,2\n", "b": b"x,y\n3,4\n"})
    arguments = ["--output", tmp_path / "out", "--format", "csv"]
    assert (cli("run", drop, *arguments), cli("run", drop / "a", *arguments, *flags)) == (0, 2)


def test_rows_whose_part_was_deleted_are_read_again(job):
    _, out, run = job
    expected = table(out), table(out, "dead_letters")
    shutil.rmtree(out / "records")
    assert (run(), (table(out), table(out, "dead_letters"))) == (0, expected)


def test_a_newer_format_is_refused_by_name(job, capsys):
    _, out, run = job
    record = out / "_commits/000001.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 7}))
    assert run("--overwrite") == 2
    assert "format version 7" in capsys.readouterr().err


def test_a_lost_byte_stops_the_commit(job, capsys):
    drop, out, run = job
    write_files(drop, {"d": b"d1\n"})
    with mock.patch("utf8_beam.decoding.formats.lines.FormatReader.read", lambda *_: iter(())):
        assert run() == 1
    assert "3 bytes of" in capsys.readouterr().err
    assert summary(out)["commit"] == 1
