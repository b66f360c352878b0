"""No value lands under another column's name: not through `columns`, and not through the name of a field."""

import json
from itertools import permutations
from keyword import iskeyword

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from hypothesis import given
from hypothesis import strategies as st
from nights import Site
from support import local_pipeline, read, table, write_files
from utf8_beam.decoding.columns.schema import column_key, name_columns
from utf8_beam.transforms import ReadNormalized
from utf8_beam.transforms.record_rows import field_names, record_type

WIDER = b"id,name,qty,total\n1,Anna,2,9.50\n2,Ben,1,3.00\n"


@pytest.mark.parametrize(
    ("header", "settings", "names", "is_doubted"),
    [
        ("Nr,Betrag", {}, "id,amount", False),
        ("ID,Betrag", {}, "id,amount", False),
        ("Nr,Betrag,", {}, "id,amount,column_3", False),
        ("Nr,", {}, "id,amount", False),
        ("id,id", {}, "id,amount", False),
        ("Amount,ID", {}, "amount,id", False),
        ("note,amount,id", {}, "note,amount,id", False),
        ("amount", {}, "amount", False),
        ("id,name,qty,total", {}, "id,name,qty,total", True),
        ("Nr,Name,Betrag", {}, "Nr,Name,Betrag", True),
        ("Nr", {}, "Nr", True),
        ("total,id", {}, "total,id", True),
        ("Betrag,Nr", {"rename": "Betrag=amount"}, "amount,Nr", True),
        ("amount,id", {"rename": "amount=sum,id=key"}, "sum,key", False),
        ("Amount.,Id.", {"column_names": "safe"}, "Amount,Id", False),
    ],
)
def test_columns_go_by_position_only_if_the_counts_match_and_no_shared_name_moves(header, settings, names, is_doubted):
    values = [str(number) for number in range(header.count(",") + 1)]
    data = f"{header}\n{','.join(values)}\n".encode()
    result = read(data, format="csv", columns="id,amount", delimiter=",", skip_rows=0, **settings)
    assert result.values == [dict(zip(names.split(","), values, strict=True))]
    assert [doubt.kind for doubt in result.accounts[0].doubts] == ["columns_differ"] * is_doubted


def test_a_table_without_a_header_goes_by_position():
    assert read(b"1,2.5\n2,3.5\n", format="csv", columns="id,amount").column("amount") == ["2.5", "3.5"]


def test_a_reader_keeps_the_values_that_columns_cannot_name(tmp_path):
    with local_pipeline() as pipeline:
        result = pipeline | ReadNormalized(write_files(tmp_path, {"a": WIDER}), format="csv", columns=["id", "amount"])
        found = result.records | beam.Map(lambda row: (row.id, row.amount, json.loads(row.extra_columns)["total"]))
        assert_that(found, equal_to([("1", None, "9.50"), ("2", None, "3.00")]))


def test_the_command_says_so_and_carries_on_the_next_night(tmp_path):
    site = Site(tmp_path)
    site.put({"1.csv": WIDER})
    assert site.run(format="csv", columns="id,amount") == 0
    assert "columns_differ" in site.report
    site.put({"2.csv": b"Nr,Betrag\n3,7.00\n"})
    assert site.run(format="csv", columns="id,amount") == 0
    rows = [(row["id"], row["total"], row["extra_columns"]) for row in table(site.out)]
    assert rows == [("1", "9.50", None), ("2", "3.00", None), ("3", None, '{"amount": "7.00"}')]


def test_a_fields_name_depends_only_on_its_own_header():
    fields = {"Price (€)": "Price_euro", "Price ($)": "Price_dollar", "Unit price": "Unit_price", "2024": "c_2024"}
    fields |= {"class": "class_", "Item #": "Item__", "Item": "Item"}
    for count in (1, 2, 3):
        for columns in permutations(fields, count):
            assert field_names(columns) == [fields[column] for column in columns]


@given(st.lists(st.text("aA_ -#€$%1é²⃝ำ") | st.sampled_from(["class", "class_", "source file"]), max_size=5))
def test_any_headers_give_distinct_fields_whatever_their_order(header):
    columns = name_columns(header)
    names = field_names(columns)
    assert names == field_names(columns[::-1])[::-1]
    assert len(set(map(column_key, names))) == len(names)
    assert all(name.isidentifier() and not iskeyword(name) for name in names)
    record_type(columns, is_table=True)
