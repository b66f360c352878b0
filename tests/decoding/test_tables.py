import pytest
from support import lines_of, read

ROWS = [{"name": "Anna", "amount": "1,50"}, {"name": "Jörg", "amount": "007"}]


def values(text, **options):
    result = read(text.encode(), format="csv", **options)
    assert result.dead == []
    return result.values


@pytest.mark.parametrize(
    "text",
    [
        'name,amount\nAnna,"1,50"\nJörg,007',
        "name;amount\r\nAnna;1,50\r\nJörg;007\r\n",
        "name\tamount\rAnna\t1,50\rJörg\t007\r",
        '"name"|"amount"\n"Anna"|"1,50"\n"Jörg"|"007"\n',
        "sep=:\nname:amount\nAnna:1,50\nJörg:007\n",
        "Sales\nname;amount\nAnna;1,50\nJörg;007\n",
        "Sales;\n;\nname;amount\nAnna;1,50\nJörg;007\n",
        "Sales, March\nPrinted, by us\nname;amount\nAnna;1,50\nJörg;007\n",
        'Sales, March\n\nname,amount\nAnna,"1,50"\nJörg,007\n',
        '"Sales\nof March"\n\nname;amount\nAnna;1,50\nJörg;007\n',
        "\n\nname;amount\n\nAnna;1,50\n;\n  \nJörg;007\n;\n\n",
        "name;amount\nAnna;1,50\nname;amount\nJörg;007\n",
        "name;amount\nAnna;1,50\nName; Amount\nJörg;007\n",
        "name;amount\nAnna;1,50\namount;name\n007;Jörg\n",
        "Sales\nname;amount\nAnna;1,50\nSales\nname;amount\nJörg;007\n",
        "name;amount\nAnna;1,50;\nJörg;007;\n",
    ],
)
def test_tables_as_people_save_them(text):
    assert values(text) == ROWS


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_preamble_of_keys_and_values_is_skipped_and_recorded(padding):
    text = f"Account,12345{padding}\nOwner,Example Ltd{padding}\n\ndate,payee,amount,note\n2024-03-01,Shop,5,\n"
    result = read(text.encode(), format="csv")
    assert result.values == [{"date": "2024-03-01", "payee": "Shop", "amount": "5", "note": ""}]
    assert result.accounts[0].skipped[:2] == [f"title: Account,12345{padding}", f"title: Owner,Example Ltd{padding}"]


@pytest.mark.parametrize(
    "cells", [["Anna", "Jörg"], ["1,50", "2,75"], ["Smith, John", "Doe, Jane"], ["a", "b;c", "d"], ["value", " "]]
)
def test_one_column(cells):
    assert values("\n".join(["value", *cells])) == [{"value": cell} for cell in cells]


@pytest.mark.parametrize(
    ("text", "rows"),
    [("a,b,c\n1\n2,3\n4,5,6\n", 3), ("a,b\nx,y,z\np,q,r\n", 2), ("a,b\n1,2,3\n4,5,6\n", 2), ("a,,\n1,2,3\n4,5,6\n", 2)],
)
def test_a_data_row_is_never_taken_for_a_title_or_header(text, rows):
    result = read(text.encode(), format="csv")
    assert (result.accounts[0].header[0], len(result.rows) + len(result.dead)) == ("a", rows)


def test_a_delimiter_inside_values_does_not_make_a_title_of_the_header():
    assert values("a,b,c\n,,\t\n,\t,\n") == [{"a": "", "b": "", "c": "\t"}, {"a": "", "b": "\t", "c": ""}]


def test_a_table_of_words_between_a_title_and_a_footer():
    rows = values("Staff\nname\tcity\nAnna\tRome\nEwa\tOslo\nPrinted today\n")
    assert [row["city"] for row in rows] == ["Rome", "Oslo", None]


def test_a_space_before_an_opening_quote():
    assert values('id, name\n1, "Smith, Anna"\n') == [{"id": "1", "name": "Smith, Anna"}]


def test_overrides():
    assert values("1:2\n3:4\n", delimiter=":", no_header=True)[0] == {"column_1": "1", "column_2": "2"}
    assert values("x,y\nz,w\na,b\n1,2\n", skip_rows=2) == [{"a": "1", "b": "2"}]
    assert values("a,b\n1,2\n", columns="p,q") == [{"p": "1", "q": "2"}]
    assert values("x,y\n", columns="p,q", no_header=True) == [{"p": "x", "q": "y"}]
    assert values("x,1\ny,2\n", columns="p,q") == [{"p": "x", "q": "1"}, {"p": "y", "q": "2"}]
    assert values("a,b\n%2C,%2C\n", percent="all", percent_columns="B") == [{"a": "%2C", "b": ","}]


def test_awkward_headers_get_stable_names():
    (row,) = values("id,,ID,id_2,Source_File,extra_columns,text\n1,2,3,4,5,6,7\n")
    assert list(row) == ["id", "column_2", "ID_3", "id_2", "Source_File_2", "extra_columns_2", "text"]


def test_short_and_long_rows():
    result = read(b"a,b,c\n1,2,3\n4,\n5,6,7,8\n9,9,9\n", format="csv")
    assert result.values[1] == {"a": "4", "b": "", "c": None}
    assert result.column("text_flags") == [None, "short_row", None]
    assert [(letter.reason, letter.raw) for letter in result.dead] == [("surplus_values", b"5,6,7,8")]


@pytest.mark.parametrize("later", ["3,three,z", '3,"three",z', '3,three,12"', '"3","three","z"'])
def test_an_unclosed_quote_costs_one_row(later):
    result = read(lines_of(["id,name,note", '1,"one,x', "2,two,y", later]), format="csv")
    assert result.column("id") == ["2", "3"]
    assert [(letter.reason, letter.raw) for letter in result.dead] == [("unclosed_quote", b'1,"one,x')]


def test_quotes_inside_unquoted_values_are_kept():
    assert values('a\tb\n"Best" shop\t12" pipe\n') == [{"a": '"Best" shop', "b": '12" pipe'}]


def test_a_header_that_does_not_decode_costs_only_its_names():
    result = read(b"id,n\xffme\n1,caf\xc3\xa9\n", format="csv", encoding="utf-8")
    assert (result.values, result.reasons) == ([{"id": "1", "column_2": "café"}], ["bad_header"])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("  1.5   20.25\n -3.0    4.00\n 12.5  100.50 \n", [["1.5", "20.25"], ["-3.0", "4.00"], ["12.5", "100.50"]]),
        ("# x y z\n" + " 1.5  2  3\n-1.5 20 30\n" * 2, [["1.5", "2", "3"], ["-1.5", "20", "30"]] * 2),
        (
            "a/1.txt    ab0f\nb/22.txt   c1de\nc/3.txt    e2ff\n",
            [["a/1.txt", "ab0f"], ["b/22.txt", "c1de"], ["c/3.txt", "e2ff"]],
        ),
        (
            'town       f(1,1) f(1,2,3)\n"Le Mans"  1      2\nRome       30     4\n',
            [["Le Mans", "1", "2"], ["Rome", "30", "4"]],
        ),
    ],
)
def test_columns_aligned_with_spaces(text, rows):
    assert [list(row.values()) for row in values(text)] == rows


def test_a_gap_in_aligned_columns_shifts_no_value():
    result = read(
        b'day  low  high\n  1    3    10\n  2         12\n  3  "4 5"  11 \n', format="csv", delimiter="spaces"
    )
    assert result.values == [{"day": "1", "low": "3", "high": "10"}, {"day": "3", "low": "4 5", "high": "11"}]
    assert result.reasons == ["shifted_values"]


def test_single_spaces_keep_their_empty_cells():
    rows = values("day low high\n1 3 10\n2  12\n3 4 11\n4 5 13\n")
    assert rows[1] == {"day": "2", "low": "", "high": "12"}


def test_a_long_block_of_settings_is_no_table():
    settings = [
        f"#{name}{at}=\t{value}" for at in range(12) for name, value in (("Gain", 2), ("Lamp", "On"), ("Note", ""))
    ]
    rows = values("\n".join(settings + [f"{400 + at}.5\t{at}" for at in range(8)]))
    assert rows == [{"column_1": f"{400 + at}.5", "column_2": str(at)} for at in range(8)]


def test_a_third_header_row_may_have_a_number_for_a_label():
    head = "Model,Volts,Amps,Watts\nUnits,V,A,W\n[0],in_v,in_a,in_w\n"
    result = read((head + "".join(f"Pump {x},230,2,460\n" for x in "ABCDEFGH")).encode(), format="csv")
    assert result.column("Volts") == ["230"] * 8
    assert [doubt.kind for doubt in result.accounts[0].doubts] == ["header"]


def test_a_falling_axis_names_the_columns():
    axis = [f"{900 - 3 * at}.5" for at in range(24)]
    lines = [["", *axis]] + [[f"{row}.5", *(f"{row * at % 7}.25" for at in range(24))] for row in range(1, 5)]
    assert list(values("\n".join(map(",".join, lines)))[0]) == ["column_1", *axis]
