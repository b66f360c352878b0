"""`utf8-beam cat` and `open_text`."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import warnings

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CHINESE, COMMAND, GERMAN, JAPANESE, RUSSIAN, cli, lines_of, read, sizes, write_files
from utf8_beam.decoding import UncertainReading, UndecodableRecord, open_text

CUT = CHINESE[0].encode()[:-1]
MIXED_ENDS = f"{CHINESE[0]}\r\n\n{CHINESE[1]}\ra\n{CHINESE[2]}"
UNSURE = b"Nr;Ort\n1;\xc8e\n"


@pytest.fixture
def cat(capfdbinary, tmp_path):
    """Write these files, run the command on them, and return its status, output and complaints."""

    def run(*contents, flags=()):
        write_files(tmp_path, {str(number): data for number, data in enumerate(contents)})
        status = cli("cat", *(tmp_path / str(number) for number in range(len(contents))), *flags)
        out, err = capfdbinary.readouterr()
        return status, out.decode(), err.decode()

    return run


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16", "utf-32-be"])
@pytest.mark.parametrize("text", [MIXED_ENDS, "\r".join(CHINESE) + "\r", ""])
def test_line_ends_stay_as_they_were(cat, text, encoding):
    assert cat(text.encode(encoding)) == (0, text, "")
    assert open_text(io.BytesIO(text.encode(encoding))).read() == text


def test_files_come_in_the_order_given_and_never_run_together(cat):
    files = gzip.compress(lines_of(RUSSIAN, "cp1251")[:-1]), b"", lines_of(JAPANESE, "cp932", "\r\n")
    assert cat(*files) == (0, lines_of(RUSSIAN).decode() + lines_of(JAPANESE, end="\r\n").decode(), "")
    assert cat(b"a", b"b\n", b"c", flags=["--format", "document"])[1] == "a\nb\nc"


def test_the_options_and_defaults_are_those_of_run(cat):
    assert cat(b"q=%E4%B8%AD%20\n")[1] == "q=中%20\n"
    assert cat(b"q=%E4%B8%AD\x94\n", flags=["--percent", "off", "--encoding", "cp850"])[1] == "q=%E4%B8%ADö\n"


def test_an_undecodable_record_is_named_and_the_rest_is_written(cat, tmp_path):
    status, out, err = cat(lines_of(GERMAN) + CUT + b"\nend\n", b"\x89PNG\r\n\x1a\n")
    assert (status, out) == (3, lines_of(GERMAN).decode() + "end\n")
    first, second = err.splitlines()
    assert f"{tmp_path}/0, offset {len(lines_of(GERMAN))}: truncated_character" in first
    assert "binary_file" in second


def test_tables_become_one_plain_csv(cat):
    one = 'Name;Notiz\nMüller, Jürgen;"Größe ""groß""\nzwei"\nBäcker;\n'.encode("cp1252")
    status, out, _ = cat(one, "notiz\tNr\r\nschön\t7\r\n".encode("utf-16"), flags=["--format", "csv"])
    assert out == 'Name,Notiz,Nr\r\n"Müller, Jürgen","Größe ""groß""\nzwei",\r\nBäcker,,\r\n,schön,7\r\n'
    assert status == 0


def test_a_missing_input_writes_nothing(cat, tmp_path):
    status, out, err = cat(b"a\n", flags=[tmp_path / "absent"])
    assert (status, out) == (2, "")
    assert "absent" in err


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_is_read_without_importing_beam(name):
    script = "import sys; from utf8_beam.pipelines import cli; cli.main(); assert 'apache_beam' not in sys.modules"
    data = gzip.compress(lines_of(CHINESE, "gbk"))
    assert subprocess.check_output([sys.executable, "-c", script, "cat", name], input=data) == lines_of(CHINESE)


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    write_files(tmp_path, {"a": lines_of(CHINESE, "gbk") * 50_000})
    with subprocess.Popen([COMMAND, "cat", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == lines_of(CHINESE[:1])
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_it_does_not_read_what_it_writes(tmp_path):
    write_files(tmp_path, {"a": b"one\n", "all": b"old\n"})
    with (tmp_path / "all").open("ab") as out:
        subprocess.run([COMMAND, "cat", tmp_path], stdout=out, check=True)
    assert (tmp_path / "all").read_bytes() == b"old\none\n"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_a_terminal_is_sent_no_control_characters(tmp_path):
    text = "a\x1b]0;title\x07\tb\u202e\rc\x9b\r\n"
    screen, terminal = os.openpty()
    subprocess.run([COMMAND, "cat", write_files(tmp_path, {"a": text.encode()})], stdout=terminal, check=True)
    assert os.read(screen, 100).rstrip(b"\r\n") == b"a\\x1b]0;title\\x07\tb\\u202e\\rc\\x9b"
    os.close(screen), os.close(terminal)


def test_pandas_csv_and_json_take_the_file(tmp_path):
    rows = [["编号", "备注"], *([str(number), f"{text}\r\n完"] for number, text in enumerate(CHINESE))]
    csv.writer(table := io.StringIO()).writerows(rows)
    document = json.dumps(rows, ensure_ascii=False).encode("utf-16")
    write_files(tmp_path, {"a.csv": table.getvalue().encode("gbk"), "a.json": document})
    with open_text(tmp_path / "a.csv") as file:
        assert file.encoding == "gb18030"
        assert list(csv.reader(file)) == rows
    for options in ({}, {"format": "csv"}):
        with open_text(str(tmp_path / "a.csv"), **options) as file:
            assert pandas.read_csv(file)["备注"].tolist() == [row[1] for row in rows[1:]]
    with open_text(tmp_path / "a.json") as file:
        assert (json.load(file), file.encoding) == (rows, "utf-16-le")


def test_a_binary_file_is_read_from_where_it_stands_and_left_open():
    data = lines_of(RUSSIAN, "koi8-r")
    (shifted := io.BytesIO(b"junk" + data)).seek(4)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("a")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    with tarfile.open(fileobj=io.BytesIO(packed.getvalue()), mode="r|") as piped:
        for binary in (shifted, gzip.open(io.BytesIO(gzip.compress(data))), piped.extractfile(piped.next())):  # noqa: SIM115
            with open_text(binary) as file:
                assert file.read().splitlines() == RUSSIAN
            assert not binary.closed
    with pytest.raises(TypeError, match="'rb'"):
        open_text(io.StringIO("text"))


def test_an_undecodable_record_raises_in_its_place():
    file = open_text(io.BytesIO(lines_of(GERMAN) + CUT + b"\nend\n"))
    assert [file.readline().strip() for _ in GERMAN] == GERMAN
    with pytest.raises(UndecodableRecord, match=r"offset 88: truncated_character.*on_error") as caught:
        file.readline()
    assert (caught.value.letter.raw, file.read()) == (CUT, "end\n")


def test_a_failed_read_is_never_the_end_of_the_file(tmp_path):
    path = write_files(tmp_path, {"a": b"0123456789\n" * 1_000_000}) / "a"
    with open_text(path) as file:
        os.truncate(path, 8_000_000)
        for _ in range(2):
            with pytest.raises(OSError, match="shrank"):
                file.read()


def test_a_guess_is_said_to_be_one(cat):
    with pytest.warns(UncertainReading, match="encoding="):
        open_text(io.BytesIO(UNSURE))
    status, _, err = cat(UNSURE)
    assert status == 3 and "--encoding" in err
    with warnings.catch_warnings(action="error"):
        assert open_text(io.BytesIO(UNSURE), encoding="cp1250").read().endswith("Če\n")


@given(st.lists(st.sampled_from([b"", b"plain", GERMAN[0].encode(), CUT, b"\xff"]), max_size=40), st.integers(8, 200))
def test_a_handlers_text_takes_each_bad_records_place(lines, block):
    data = b"first\r\n" + b"".join(line + b"\r\n" for line in lines)
    with sizes(block=block):
        expected = [None if line in (CUT, b"\xff") else line.decode() for line in [b"first", *lines]]
        assert read(data, encoding="utf-8").texts == [line for line in expected if line is not None]
        filled = open_text(io.BytesIO(data), encoding="utf-8", on_error=lambda letter: "?").read()
        dropped = open_text(io.BytesIO(data), encoding="utf-8", on_error=lambda letter: None).read()
    assert filled == "".join(f"{'?' if line is None else line}\r\n" for line in expected)
    assert dropped == "".join(f"{line}\r\n" for line in expected if line is not None)
