"""`utf8-beam init` prints a config that runs as it is, today and tomorrow."""

import gzip
import io
import os
import zipfile

import pytest
import yaml
from support import RUSSIAN, cli, lines_of, summary, table, write_files
from utf8_beam.pipelines.init import config_for, naming
from utf8_beam.storage.inputs.matching import match

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
STOCK = b"sku,shelf,count\nA-1,north,3\nB-2,south,14\n"
LOG = b"2027-01-02 10:00:01,123 INFO started\n2027-01-02 10:00:02,456 INFO stopped\n"


def orders(encoding="cp1251", delimiter=";"):
    rows = [("id", "note", "amount"), *((str(at), text, f"{at}.50") for at, text in enumerate(RUSSIAN))]
    return lines_of(map(delimiter.join, rows), encoding)


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return packed.getvalue()


def placed(config, drop):
    """Return the names of the files that each table takes."""
    tables = yaml.safe_load(config)["tables"]
    return {name: {os.path.relpath(file.path, drop) for file in match(own["inputs"])} for name, own in tables.items()}


def test_a_mixed_folder_runs_tonight_and_after_its_senders_change(tmp_path, capfd):
    files = {
        "orders_2026-12-30.csv": orders(),
        "orders_2026-12-31.csv": orders(),
        "orders_items_1.csv": STOCK,
        "2026/12/app.log": LOG,
        "web/app.log": LOG,
        "letter.txt": lines_of(["Dear Ann, hello", "The parcel left Köln, as agreed.", "Regards, Bob"], "cp1252"),
        "prices.xml": b"<a>\n1</a>",
        "people.zip": zipped({"people.csv": b"name,age\nAnn,31\nBob,42\n", "logo.png": PNG}),
        "logo.png": PNG,
        "orders_2027-01-01.csv.part": b"id;no",
    }
    drop = write_files(tmp_path / "drop [new]", files)
    assert cli("init", drop, "--output", drop / "lake") == 0
    config = capfd.readouterr().out
    (tmp_path / "job.yaml").write_text(config, "utf-8")
    tables = yaml.safe_load(config)["tables"]
    formats = {"app": "lines", "letter": "lines", "prices": "document"}
    formats |= dict.fromkeys(["orders", "orders_items", "people"], "csv")
    assert {name: own["format"] for name, own in tables.items()} == formats
    assert tables["orders"]["expect_columns"] == ["id", "note", "amount"]
    assert [line.split("/")[-1].split('"')[0] for line in config.splitlines() if "Left out" in line] == list(files)[-2:]

    tomorrow = {"orders_2027-01-02.csv.gz": gzip.compress(orders("utf-8", ",")), "2027/01/app.log.1": b"later\n"}
    write_files(drop, tomorrow)
    assert cli("run", "--config", tmp_path / "job.yaml") == 0
    assert [row["note"] for row in table(drop / "lake/orders")] == RUSSIAN * 3
    assert len(table(drop / "lake/app")) == 5


NAMES = [
    'a"b',
    "it's #1: x",
    "line\nbreak",
    "a*",
    "a[*]",
    "[ab]",
    "a?",
    "no",
    "007",
    "caf\udce9",
    "a\u2028\x85\x1b",
    "a\\n",
    "records",
    "{x}",
    "ü" * 100,
]


def test_any_name_stays_text_and_goes_to_one_table(tmp_path):
    files = {f"{name}.csv": f"k{at},v{at}\n1,2\n3,4\n".encode() for at, name in enumerate(NAMES)}
    drop = write_files(tmp_path / "drop", files | {f"{name}.png": PNG for name in NAMES})
    config = config_for([str(drop)], str(tmp_path / "lake"))
    assert sorted(map(list, placed(config, drop).values())) == sorted([name] for name in files)
    assert config.count("\n# Left out") == len(NAMES)
    assert all(line.isprintable() for line in config.split("\n"))


def test_any_column_name_stays_text(tmp_path):
    data = b'no,null,"a, b: #c","say ""x"""\n1,2,3,4\n5,6,7,8\n'
    drop = write_files(tmp_path / "drop", {"t1.csv": data, "t2.csv": data})
    (own,) = yaml.safe_load(config_for([str(drop)], str(tmp_path / "lake")))["tables"].values()
    assert own["expect_columns"] == ["no", "null", "a, b: #c", 'say "x"']


@pytest.mark.parametrize(
    ("today", "tomorrow"),
    [
        (["sales.csv"], "sales (1).csv"),
        (["Jan 2027 sales.csv"], "Feb 2027 sales.csv"),
        (["sales_berlin.csv", "sales_paris.csv"], "sales_rome.csv"),
        (["3f2a9c1e-77aa-4b1c-9d2e-0a1b2c3d4e5f.csv"], "b0000000-1111-4222-8333-444444444444.csv"),
        (["day=2026-12-31/part-0.csv"], "day=2027-01-01/part-12.csv"),
    ],
)
def test_tomorrows_file_matches(tmp_path, today, tomorrow):
    drop = write_files(tmp_path / "drop", dict.fromkeys(today, STOCK) | {"app.log": LOG})
    config = config_for([str(drop)], str(tmp_path / "lake"))
    write_files(drop, {tomorrow: STOCK})
    assert {*today, tomorrow} in placed(config, drop).values()


def test_what_names_cannot_tell_apart_is_said(tmp_path):
    files = {"export1.csv": STOCK, "export2.csv": orders(), "both.zip": zipped({"a.csv": STOCK, "b.csv": orders()})}
    drop = write_files(tmp_path / "drop", files)
    config = config_for([str(drop)], str(tmp_path / "lake"))
    assert placed(config, drop) == {"export": {"export1.csv"}, "export_2": {"export2.csv"}}
    assert "Check that tomorrow's files will match" in config
    assert "both.zip: its members hold unrelated things" in config


def test_patterns_take_no_other_feed_than_those_named(tmp_path):
    drop = write_files(tmp_path / "drop", {"stock.csv": STOCK, "stock_private.csv": STOCK})
    assert placed(config_for([f"{drop}/stock.csv"], str(tmp_path / "lake")), drop) == {"stock": {"stock.csv"}}


def test_very_many_feeds_go_by_their_extension(tmp_path, monkeypatch):
    monkeypatch.setattr(naming, "_MAX_FEEDS", 2)
    files = {f"{name}/{name}.csv": STOCK for name in "xyz"}
    drop = write_files(tmp_path / "drop", files | {"app.log": LOG})
    assert list(placed(config_for([str(drop)], str(tmp_path / "lake")), drop).values()) == [{"app.log"}, set(files)]


def test_no_text_or_an_output_over_the_input_is_refused(tmp_path):
    drop = write_files(tmp_path / "drop", {"logo.png": PNG})
    assert cli("init", drop, "--output", tmp_path / "lake") == 2
    write_files(drop, {"app.log": LOG})
    assert cli("init", drop, "--output", drop) == 2


@pytest.mark.parametrize(
    ("headers", "is_jumble"), [(["id,a,b", "id,c,d", "e,f,g"], True), (["a,b,c", "a,b,d", "e,f,g"], False)]
)
def test_run_points_to_init_for_unrelated_tables(tmp_path, headers, is_jumble):
    drop = write_files(tmp_path / "drop", {f"{header}.csv": f"{header}\n1,2,3\n".encode() for header in headers})
    cli("run", drop, "--output", tmp_path / "out", "--format", "csv")
    assert any(f"utf8-beam init {drop} " in note for note in summary(tmp_path / "out")["notes"]) == is_jumble
