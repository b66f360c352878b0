"""Three nights of five partners, from the config file that the docs show."""

import csv
import io

import duckdb
from support import ROOT, cli, summary, write_files


def bank(*rows):
    return "".join(f"2027/01/0{day},{payee},{amount}\r\n" for day, payee, amount in rows).encode("cp932")


def statement(*rows, more=""):
    lines = ["交易明细查询结果", "账号：6222 0000 1111", "", "交易时间,交易对方,金额" + more]
    lines += [",".join(row) for row in rows]
    return "\r\n".join([*lines, f"共{len(rows)}笔记录", ""]).encode("gbk")


def ledger(*rows, first="Beleg"):
    csv.writer(text := io.StringIO(), delimiter=";").writerows([(first, "Empfänger Nr.", "Betrag"), *rows])
    return text.getvalue().encode("cp1252")


def dump(*rows):
    return "".join("~|~".join(row) + "\r\n" for row in [("id", "note"), *rows]).encode("utf-16")


def mainframe(*rows):
    return "".join(f"{id:4}{city:18}{amount:>8}" for id, city, amount in rows).encode("cp273")


NIGHTS = [
    {
        "bank/20270101.csv": bank((1, "山田商事株式会社", 1200), (1, "東京電力", 800)),
        "statements/20270101.csv": statement(
            ("2027-01-01 09:00", "北京超市", "12.50"), ("2027-01-01 10:00", "上海地铁", "3.00")
        ),
        "ledger/graz-0101.csv": ledger(("1", "Müller & Söhne", "10,50"), ("2", "Bäckerei Größl", "7,00")),
        "dump/table.txt": dump(("1", "a|b, Привет"), ("2", "~")),
        "mainframe/D0101": mainframe(("0001", "München", "12.00"), ("0002", "Köln", "3.50")),
    },
    {  # a new column, a resend, a partner's own spelling, and a dead delivery
        "bank/20270102.csv": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "statements/20270102.csv": statement(
            ("2027-01-02 09:00", "广州书店", "45.00", "退款"),
            ("2027-01-02 11:00", "深圳餐厅", "8.00", ""),
            more=",备注",
        ),
        "ledger/graz-0101.csv": ledger(("1", "Müller & Söhne", "11,50"), ("2", "Bäckerei Größl", "7,00")),
        "ledger/wien-0102.csv": ledger(("3", "Café Schön", "4,20"), first="Belegnummer"),
        "dump/table.txt": dump(("3", "東京")),
    },
    {"bank/20270102.csv": bank((2, "鈴木工業", 500)), "mainframe/D0103": mainframe(("0003", "Düsseldorf", "9.99"))},
]


def query(table, columns):
    return duckdb.sql(f"SELECT {columns} FROM 'lake/{table}/*.parquet' ORDER BY source_file, source_offset").fetchall()


def test_three_nights_of_five_partners(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failing = []
    for files in NIGHTS:
        write_files(tmp_path / "drop", files)
        status = cli("run", "--config", ROOT / "configs/partners.yaml")
        tables = summary(tmp_path / "lake")["tables"]
        failing.append((status, [name for name, line in tables.items() if line["status"] != "done"]))
    assert failing == [(0, []), (3, ["bank"]), (0, [])]
    assert cli("compact", "lake") == 0
    assert query("bank/records", "payee, amount") == [
        ("山田商事株式会社", "1200"),
        ("東京電力", "800"),
        ("鈴木工業", "500"),
    ]
    assert query("statements/records", "交易对方, 备注") == [
        ("北京超市", None),
        ("上海地铁", None),
        ("广州书店", "退款"),
        ("深圳餐厅", ""),
    ]
    assert query("ledger/records", "Beleg, Betrag") == [("1", "11,50"), ("2", "7,00"), ("3", "4,20")]
    assert query("ledger/superseded", "Betrag") == [("10,50",), ("7,00",)]
    assert query("dump/records", "id, note") == [("1", "a|b, Привет"), ("2", "~"), ("3", "東京")]
    assert query("mainframe/records", "city, amount") == [
        ("München", "12.00"),
        ("Köln", "3.50"),
        ("Düsseldorf", "9.99"),
    ]
