"""Tables as banks and other systems export them, and the doubts that are raised about them."""

import json
import zipfile

import pytest
from support import cli, lines_of, read, read_in_ranges, sizes, write_files
from utf8_beam.decoding.columns.schema import MAX_COLUMNS, safe_name
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.formats.table import MAX_SKIPPED_CHARACTERS
from utf8_beam.decoding.reading import letters, pieces
from utf8_beam.decoding.reading.read import read_file, table_headers

NAMES = ["booked", "payee", "sum"]


def table(text, **options):
    return read(text if isinstance(text, bytes) else text.encode(), format="csv", **options)


def doubts(result):
    return {doubt.kind: doubt.fix for account in result.accounts for doubt in account.doubts}


def bookings(count):
    return [[f"2024-03-{at % 28 + 1:02}", f"Shop {'ABCDEFG'[at % 7]}", f"{at * 3},50"] for at in range(count)]


@pytest.mark.parametrize("count", [2, 5, 20, 300])
@pytest.mark.parametrize(
    "above",
    [
        [],
        ["Statement"],
        ["Statement;;", ";;"],
        ["Account;12345", "Balance;100,00", ""],
        ["Account:;12345;", "Period:;March;", ";;"],
        ["Exported;by;the;shop;on;2024-04-01"],
        ["# one; two; three", "# four"],
        ["Statement for March, April, and May", "Printed in Leeds, by night"],
        [f"setting {at};{at}" for at in range(30)],
    ],
)
def test_the_layout_does_not_depend_on_the_number_of_rows(above, count):
    result = table(lines_of([*above, *map(";".join, [NAMES, *bookings(count)])]))
    assert result.values == [dict(zip(NAMES, row, strict=True)) for row in bookings(count)]
    assert (result.dead, doubts(result)) == ([], {})
    assert (
        result.accounts[0].skipped[:2] == [f"title: {line}" for line in above if line.strip(";")][:2]
        or above[1] == ";;"
    )


@pytest.mark.parametrize("count", [1, 2, 5, 20, 300])
@pytest.mark.parametrize("above", [[], ["# bookings"], ["Statement", ""]])
def test_no_header(above, count):
    result = table(lines_of([*above, *map(";".join, bookings(count) + bookings(1))]))
    assert [list(row.values()) for row in result.values] == bookings(count) + bookings(1)
    assert (list(result.values[0]), result.accounts[0].written_header) == (["column_1", "column_2", "column_3"], [])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("country,2022,2023\nChile,1.5,1.7\nPeru,2.1,2.4\n", ["country", "2022", "2023"]),
        ("size,1,2,3\n10,4,2,9\n20,8,1,7\n", ["size", "1", "2", "3"]),
        ("day,temp,rain\n,degC,mm\n1,4.5,0\n2,5.5,3\n3,6.0,1\n", ["day", "temp", "rain"]),
        ("day,cost,\n,net,tax\n1,4.5,0\n2,5.5,3\n3,6.0,1\n", ["day", "cost net", "cost tax"]),
        ("a,b,c\n1,b,c\n2,b,c\n", ["a", "b", "c"]),
        ("'x' 'y'\n1 2\n3 4\n5 6\n", ["x", "y"]),
        ("left\tright\nabc1\t1.5\t2.5\nxyz2\t3.5\t4.5\n", ["column_1", "left", "right"]),
        ('"x" "y"\n1 2\n3 4\n', ["x", "y"]),
        ("mail\nanna@example.org\newa@example.org\n", ["mail"]),
        ("anna@example.org\newa@example.org\nole@example.org\n", ["column_1"]),
        ("GET,/a\nPUT,/b\nGET,/c\n", ["column_1", "column_2"]),
        ("# made by hand\n# version 2\n0.5\n0.7\n", ["column_1"]),
        ("# x,y\n1,2\n3,4\n", ["# x", "y"]),
        ("time,heat\ns,K\n1,2\n3,4\n5,6\n", ["time", "heat"]),
        ("12:30:00\n12:31:00\n", ["column_1"]),
    ],
)
def test_what_is_a_header(text, names):
    assert list(table(text).values[0]) == names


@pytest.mark.parametrize("gap", ["", "\n"])
def test_an_account_block_as_wide_as_its_table(gap):
    result = table(f"Account;GB12 X456\nOwner;Anna Berg\nBalance;12,50\n{gap}day;sum\n1;2,5\n2;3,5\n3;4,5\n")
    assert (result.column("day"), len(result.accounts[0].skipped)) == (["1", "2", "3"], 3)


def test_a_row_of_units_is_part_of_the_header():
    result = table("id,name,sum\n,,$\n1,Anna,5\n2,Ewa,6\n3,Ole,7\n")
    assert (result.column("sum"), result.accounts[0].skipped) == (["5", "6", "7"], ["header: id,name,sum\n,,$"])


def test_a_sparse_first_row_is_data():
    assert table("id,name,sum\n,,pending\n1,Anna,5\n2,Ewa,6\n3,Ole,7\n").column("sum") == ["pending", "5", "6", "7"]


def test_an_unquoted_decimal_comma_in_every_row_is_not_read_as_row_names():
    assert table("name,sum\nAnna,1,50\nEwa,2,75\n").reasons == ["surplus_values"] * 2


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Anna,Rome\nEwa,Oslo\nOle,Bergen\n", "header"),
        ("id;left|right\n1;a|b\n2;c|d\n", "layout"),
        ("name       city\nAnn Lee    New York\nBo         Rome\nCy van Dam  San Luis Obispo\n", "layout"),
        ("city,sum\nBonn,5\nRome,6\nEnd\n", "footer"),
        ("city,sum\nBonn,5\nRome,6\nTotal,7\n", "footer"),
        ("O|1|Shop\nL|1|A|2|5\nL|1|B|2|6\nO|2|Mart\nL|2|A|1|5\n", "record_types"),
        ("id\tpath\n1\tC:\\\\tmp\n", "layout"),
    ],
)
def test_a_doubt_names_the_flags_that_settle_it(text, kind):
    fix = doubts(table(text))[kind]
    assert kind not in doubts(table(text, **fix))


@pytest.mark.parametrize(
    ("rows", "later"), [(1, "sum,id,x\n5,6,x\n"), (2, "sum,id,x\n5,6,x\n"), (4, "a,b\n5,6\n"), (300, "id,fee\n5,6\n")]
)
def test_joined_tables_with_other_columns_lose_no_row_quietly(rows, later):
    result = table("id,sum\n" + "1,2\n" * rows + later)
    assert result.values[:rows] == [{"id": "1", "sum": "2"}] * rows
    assert result.reasons == ["surplus_values"] * 2 or "second_table" in doubts(result)


@pytest.mark.parametrize("option", [{"columns": "ort,wer"}, {"expect_columns": "wer"}, {"rename": "wer=who"}])
def test_names_in_the_options_settle_the_header(option):
    result = table("Wer,Wo,Ort\nEwa,Oslo,Nord\nWer,Wo,Ort\nOle,Wo,Ort\n", **option)
    assert (len(result.rows), doubts(result)) == (2, {})


def test_rows_equal_to_a_doubtful_header_are_kept():
    assert len(table("Anna,Rome\nEwa,Oslo\nAnna,Rome\n").rows) == 2


def test_a_row_that_is_skipped_as_a_footer_is_doubted_and_kept():
    result = table("id,sum\n1,5\n2,6\n3,7\n\n", skip_footer=1)
    assert (doubts(result), result.accounts[0].skipped[0]) == ({"footer": {"skip_footer": 0}}, "footer: 3,7")


def test_few_short_rows_are_doubted_and_a_habit_is_not():
    assert "short_rows" in doubts(table("id,a,b\n1,x\n" + "2,x,y\n" * 9))
    assert doubts(table("id,a,b\n" + "1,x\n2,x,y\n" * 5)) == {}


def test_skipped_lines_are_kept_whole_up_to_a_limit():
    line = "x" * (MAX_SKIPPED_CHARACTERS // 3)
    result = table(lines_of([line] * 4 + ["id,sum", "1,2"]), skip_rows=4)
    assert result.accounts[0].skipped == [f"title: {line}"] * 2 + ["2 more title lines"]


@pytest.mark.parametrize("row", ["2,Sample, Inc,Leeds,", "2,Sample,1,200,"])
def test_a_shift_is_found_in_a_table_of_words(row):
    result = table(f"id,name,city,note\n1,Example,York,paid\n{row}\n3,Demo,Hull,\n")
    assert (result.column("id"), result.reasons) == (["1", "3"], ["shifted_values"])


def test_a_spare_delimiter_after_a_full_row_is_no_shift():
    assert table("id,name,sum\n1,Anna,5\n2,Ewa,6,\n3,Ole,7\n").column("sum") == ["5", "6", "7"]


def test_a_backslash_that_the_first_lines_did_not_show():
    assert table("id,note\n" + '1,"x"\n' * 300 + '2,"24\\", wide"\n').values[-1] == {"id": "2", "note": '24", wide'}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_nuls_for_empty_cells_at_the_ends_of_rows(encoding):
    result = table("left,count,right\r\nx,1,y\r\n\x00,22222222222222222,\x00\r\n".encode(encoding))
    assert list(result.values[1].values()) == ["\x00", "2" * 17, "\x00"]


def test_a_w3c_log_whose_fields_change():
    text = (
        "#Version: 1.0\n#Fields: date uri\n2024-03-01 /a\n#Date: today\n#Fields: uri date status\n/b 2024-03-02 200\n"
    )
    result = table(text)
    assert result.values == [{"date": "2024-03-01", "uri": "/a"}, {"uri": "/b", "date": "2024-03-02", "status": "200"}]
    assert (result.accounts[0].header, "layout" in doubts(result)) == (["date", "uri", "status"], True)


@pytest.mark.parametrize("text", ["id,name\n", json.dumps({f"k{at}": [at, 2] for at in range(200)}), "[1,2,3]", "\n\n"])
def test_a_file_with_no_rows_adds_no_column(text):
    assert list(table_headers(Source.of("in", text.encode()), Options(format="csv"))) == [[]]


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"no_header": True}])
def test_too_many_columns_are_refused(options):
    assert len(table("a," * (MAX_COLUMNS - 1) + "a\n" + "1," * (MAX_COLUMNS - 1) + "1\n").values[0]) == MAX_COLUMNS
    data = b"a," * MAX_COLUMNS + b"a\n1\n"
    assert [letter[:3] for letter in table(data, **options).dead] == [(data, len(data), "too_many_columns")]


def test_a_row_shape_letter_replays_only_where_it_then_fits():
    result = table('id,item,qty\n1,Cable,9\n2,"Pro stand,5\n3;Desk, oak, low, old;2\n4,Lamp,1\n')
    layout = result.accounts[0].layout

    def replayed(letter, **options):
        items = letters.replay(letter, Options.parse({"format": "csv", **options}), layout)
        return [column[0].as_py() for column in items[0].columns.values()] if items else None

    assert [replayed(letter, quote="none") for letter in result.dead] == [["2", '"Pro stand', "5"], None]
    assert [replayed(letter, delimiter=";") for letter in result.dead] == [None, ["3", "Desk, oak, low, old", "2"]]


@pytest.mark.parametrize("row", ["{},plain", '{},"quoted"', '{},""', '{},"two\nlines"'])
def test_every_range_of_a_large_table_gets_its_share(row):
    data = lines_of(["Title", "id,note", *map(row.format, range(1000))])
    with sizes(range=1000):
        result = read_in_ranges(data, format="csv")
    assert result.column("id") == list(map(str, range(1000)))
    assert len(result.accounts) > 5
    assert all(account.records for account in result.accounts)


def test_a_table_is_cut_only_for_a_caller_who_can_take_rows_back():
    with sizes(range=100):
        assert pieces.cut(Source.of("in", b"id,sum\n" + b"1,2\n" * 100), Options(format="csv")) == []


def test_rename_and_expected_columns():
    result = table("No.,PREIS\n1,2\n", rename={"preis": "price"}, expect_columns="price,No.")
    assert (result.values, doubts(result)) == ([{"No.": "1", "price": "2"}], {})
    assert result.accounts[0].written_header == ["No.", "PREIS"]
    assert "missing_column" in doubts(table("No.,cost\n1,2\n", expect_columns="price"))
    assert "missing_column" in doubts(table("", expect_columns="price"))


@pytest.mark.parametrize("header", ["NAME,id", "name,ID,note", "name"])
def test_given_columns_follow_a_header_that_has_their_names(header):
    row = ",".join(["Anna", "7", "x"][: header.count(",") + 1])
    assert table(f"{header}\n{row}\n", columns="id,name", skip_rows=0).values[0]["name"] == "Anna"


def test_safe_names():
    written = [
        "No.",
        "Preis (EUR)",
        "Preis (€)",
        "Preis ($)",
        "2024",
        "_FILE_x",
        "金额（元）",
        "Größe",
        "?",
        "No",
        "a" * 300,
    ]
    safe = [
        "No_3b20",
        "Preis_EUR",
        "Preis_euro",
        "Preis_dollar",
        "c_2024",
        "FILE_x",
        "金额_元",
        "Größe",
        "c",
        "No",
        "a" * 120,
    ]
    result = table(lines_of([",".join(written), ",".join("1" * len(written))]), column_names="safe")
    assert (list(result.values[0]), result.accounts[0].written_header) == (safe, written)
    assert list(map(safe_name, safe[:-1])) == safe[:-1]


def test_members_have_their_own_options(tmp_path):

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("one", "two", "three"):
            archive.writestr(name, "id:n\n1:2\n")
    chosen = {"a.zip!/one": Options(format="csv", delimiter="none"), "a.zip!/two": Options(format="csv", delimiter=":")}
    items = read_file(Source.of("a.zip", (tmp_path / "a.zip").read_bytes()), Options(format="csv"), chosen.get)
    assert [item.header for item in items if hasattr(item, "header")] == [["id:n"], ["id", "n"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "csv", "delimiter": "tabs"}, "delimiter: expected"),
        ({"format": "csv", "delimiter": '"'}, "cannot hold the quote"),
        ({"format": "csv", "quote": "''"}, "quote: expected"),
        ({"format": "csv", "rename": "price"}, "rename: expected"),
        ({"format": "csv", "widths": "1,2"}, "add --format fixed"),
        ({"format": "fixed"}, "widths: the format fixed needs this"),
        ({"format": "fixed", "widths": "1,0"}, "widths: expected"),
        ({"format": "fixed", "widths": "1,2", "columns": "a"}, "1 names for 2 widths"),
        ({"format": "fixed", "widths": "8,2", "record_bytes": 9}, "add up to 10"),
        ({"trim": True}, "add --format csv or fixed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SettingsError, match=message):
        Options.parse(options)


def test_inspect_shows_the_layout(tmp_path, capsys):
    write_files(tmp_path, {"a": b"Statement\nid;sum\n1;5\n2;6\nEnd\n"})
    assert cli("inspect", tmp_path, "--format", "csv") == 0
    shown = capsys.readouterr().out
    for part in ("skipped title: Statement", "delimiter ';', a header", "id │ sum", "1 │ 5", "--skip-footer 1"):
        assert part in shown


def test_inspect_agrees_with_run_about_late_lines(tmp_path, capsys):
    plain, late = (
        lines_of(["订单已经发货 ok"] * 40_000),
        lines_of(["仓库今天上午已经发货", "客户要求修改收货地址"], "gbk"),
    )
    write_files(tmp_path, {"a": plain + late + plain[:200_000].rpartition(b"\n")[0]})
    assert cli("inspect", tmp_path, "--json") == 0
    (found,) = json.loads(capsys.readouterr().out)
    assert found["encoding"] == read((tmp_path / "a").read_bytes()).accounts[0].encoding == "utf-8,gb18030"
