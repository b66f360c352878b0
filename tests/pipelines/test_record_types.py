"""The examples for bank and mainframe files, and what a run says of the lines that became no rows."""

import re
import unicodedata
from unittest import mock

import pytest
from support import CASES, ROOT, cli, summary, table, write_files
from utf8_beam.storage.core.patterns import glob_regex
from utf8_beam.transforms import tasks


def zengin(*records):
    return b"".join(record.encode("cp932").ljust(120) for record in records)


def payment(payee, yen):
    return f"20001{'ﾐﾅﾄ':15}001{'ﾎﾝﾃﾝ':15}    11234567{payee:30}{yen:010}0"


@pytest.mark.parametrize("stray", [[], ["5 OF NO KNOWN TYPE"]])
def test_the_zengin_example(tmp_path, monkeypatch, stray):
    records = [
        "12100000000042ｶ)ｱｵﾊﾞ",
        payment("ﾔﾏﾀﾞ ﾀﾛｳ", 1500),
        *stray,
        payment("ｽｽﾞｷ ﾊﾅｺ", 30),
        "8000002000000001530",
        "9",
    ]
    monkeypatch.chdir(write_files(tmp_path, {"drop/zengin/a.dat": zengin(*records)}))
    assert cli("run", "--config", ROOT / "configs/zengin.yaml") == 0
    batches, payments, totals = (tmp_path / "transfers" / name for name in ("batches", "payments", "totals"))
    assert [(row["payee"], row["yen"]) for row in table(payments)] == [("ﾔﾏﾀﾞ ﾀﾛｳ", "1500"), ("ｽｽﾞｷ ﾊﾅｺ", "30")]
    assert (table(batches)[0]["client_name"], table(totals)[0]["yen"]) == ("ｶ)ｱｵﾊﾞ", "1530")
    doubts = [doubt["kind"] for each in summary(payments)["needs_a_look"] for doubt in each["doubts"]]
    assert (summary(payments)["passed_over"], doubts) == (3 + len(stray), ["untaken_records"] * len(stray))


def test_the_packed_decimal_example(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"drop/ledger/a": (CASES / "packed_zoned_and_binary.dat").read_bytes()}))
    assert cli("run", "--config", ROOT / "configs/packed-decimal.yaml") == 0
    second = table(tmp_path / "ledger")[1]
    assert [second[name] for name in ("name", "amount", "fee", "items")] == ["BOYD", "-49815.00", "7116.42", "257"]


def test_a_total_that_moves_down_is_never_a_row(tmp_path):
    rows, out = b"city,sum\nBonn,5\nRome,6\n", tmp_path / "out"
    for data, sums in ((rows + b"Total,11\n", ["5", "6"]), (rows + b"Oslo,1\nTotal,12\n", ["5", "6", "1"])):
        assert cli("run", write_files(tmp_path / "in", {"a": data}), "--output", out, "--format", "csv") == 0
        assert [row["sum"] for row in table(out)] == sums
        assert (summary(out)["sources_with_footers"], summary(out)["rows_removed"]) == (1, 0)
        assert any("--skip-footer 0" in note for note in summary(out)["notes"])


def test_the_limit_on_columns_holds_for_a_whole_output(tmp_path):
    write_files(tmp_path / "in", {"a": b"a,b\n1,2\n", "b": b"c,d\n3,4\n"})
    with mock.patch.object(tasks, "MAX_COLUMNS", 3):
        assert cli("run", tmp_path / "in", "--output", tmp_path / "out", "--format", "csv") == 0
    assert [(row["c"], row["extra_columns"]) for row in table(tmp_path / "out")] == [(None, None), ("3", '{"d": "4"}')]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_glob_matches_a_name_in_another_normal_form(forms):
    pattern, name = map(unicodedata.normalize, forms, ("relevé-が*.csv", "relevé-が1.csv"))
    assert re.fullmatch(glob_regex(pattern), name)
