import csv
import io
import json
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import read, read_in_ranges, sizes
from utf8_beam.decoding.bulk import scan
from utf8_beam.decoding.columns.schema import fit
from utf8_beam.decoding.core.results import Records
from utf8_beam.decoding.formats.csv import repeats, splitter

ALPHABETS = {
    "utf-8": "aZ9é中😀",
    "utf-16-le": "aZ9é中ਊ∢",  # the last two hold the bytes of LF and of a quote
    "utf-16-be": "aZ9é中ਊ∢",
    "gb18030": "aZ9中東億",  # the last two end in the byte of a pipe
    "cp932": "aZ9ｶ表能ポ",  # and these in that of a backslash or a pipe
    "cp1252": "aZ9é€",
    "cp037": "aZ9é",
}
encodings = st.sampled_from(list(ALPHABETS))


def values(encoding, awkward):
    return st.lists(st.sampled_from([*ALPHABETS[encoding], *awkward]), max_size=6).map("".join)


def rows_of(value, width, most=8):
    return st.lists(st.lists(value, min_size=width, max_size=width).filter(any), max_size=most)


def records(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


@given(
    st.data(),
    encodings,
    st.sampled_from(",;\t|^\x01"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(2, 5),
)
def test_what_pythons_csv_writes_round_trips(data, encoding, delimiter, end, quoting, width):
    header = [f"name_{letter}" for letter in "abcde"[:width]]
    rows = data.draw(rows_of(values(encoding, [*',;\t|" 1', "\n", "\r\n"]), width))
    out = io.StringIO(newline="")
    csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows([header, *rows])
    result = read(out.getvalue().encode(encoding), format="csv", encoding=encoding)
    assert (result.values, result.dead) == (records(header, rows), [])


STYLES = {
    "doubled": lambda value: '"' + value.replace('"', '""') + '"',
    "padded": lambda value: ' "' + value.replace('"', '""') + '"  ',
    "single": lambda value: "'" + value.replace("'", "''") + "'",
    "backslash": lambda value: '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"',
}
PREAMBLES = [
    [],
    ["Monthly statement"],
    ["# made on Monday", "# by hand; in haste"],
    ["Account:{0}12345", "", "Details"],
]


@given(
    st.data(),
    encodings,
    st.sampled_from([",", ";", "\t", "|", "^", "\x01", "~|~"]),
    st.lists(st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]), min_size=1, max_size=2),
    st.sampled_from(list(STYLES)),
    st.sampled_from(PREAMBLES),
    st.booleans(),
    st.integers(0, 2),
)
def test_every_dialect_round_trips_with_no_flag(data, encoding, delimiter, ends, style, preamble, has_header, footer):
    texts = data.draw(rows_of(values(encoding, [*",;\t|\"'\\ ", "\n", "\r\n"]), 2, most=24))
    rows = [
        [f"2024-03-{at + 1:02}", f"{7 * at}.50", *pair] for at, pair in enumerate([['say "x", y', "z"]] * 2 + texts)
    ]
    names = ["day", "sum", "payee", "memo"] if has_header else [f"column_{at}" for at in (1, 2, 3, 4)]
    lines = [delimiter.join(map(STYLES[style], row)) for row in [names] * has_header + rows]
    lines = [line.format(delimiter) for line in preamble] + lines + ["End of list"] * footer
    written = "".join(line + ends[at % len(ends)] for at, line in enumerate(lines))
    result = read(written.encode(encoding), format="csv", encoding=encoding, skip_footer=footer)
    assert (result.values, result.dead) == (records(names, rows), [])


@given(st.data(), st.sampled_from(["Ç", "::", "→", " | ", "\t\t"]), st.sampled_from(["none", "`"]), st.booleans())
def test_dialects_that_need_flags_round_trip(data, delimiter, quote, trim):
    rows = data.draw(rows_of(values("utf-8", '",;' if quote == "none" else ['"', delimiter + "a", "\na"]), 3))
    enclose = (lambda value: value) if quote == "none" else (lambda value: f"`{value}`")
    pad = "\u3000" * trim
    lines = [delimiter.join(enclose(value + pad * bool(value)) for value in row) for row in [list("abc"), *rows]]
    result = read("\n".join(lines).encode(), format="csv", delimiter=delimiter, quote=quote, trim=trim, skip_rows=0)
    expected = [[value.strip() if trim else value for value in row] for row in rows]
    assert (result.values, result.dead) == (records("abc", expected), [])


HEADS = [
    b"CustomerID,OrderID\nC1,100\n",
    b"Sales\nCustomerID,OrderID,note\nC1,100,,\nC2,101,x,\n",
    b'"CustomerID","OrderID"\n"C\\"1","100"\n',
    b"CustomerID,OrderID\rC1,100\r\r\n",
    b"CustomerID~|~OrderID\nC1~|~100\n",
    b"CustomerID\nC1\n",
    b"#Fields: CustomerID OrderID\nC1 100\n",
]
PIECES = (
    [b"\n"] * 5 + [b","] * 4 + [b'"'] * 4 + [b"\r\n", b"\r", b'""', b" ", b"\t", b"\\", b"~|~", b"~|", b"7", b"word"]
)
PIECES += [
    b"a rather long value",
    b"\x00",
    b"\xef\xbb\xbf",
    b"\xff",
    "中".encode(),
    "cafÃ©".encode(),
    b"%C3%A9",
    b"%C3",
]
PIECES += [b"\nOrderId,CustomerId\n", b"\n customerid , ORDERID\n", b"\nSales\n", b"\n#Fields: OrderID x\n", b"\x1a"]
bodies = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)
options = st.fixed_dictionaries(
    {
        "format": st.just("csv"),
        "encoding": st.just("utf-8"),
        "percent": st.sampled_from(["text", "all"]),
        "skip_footer": st.sampled_from([0, 0, 2]),
    }
)


def under_settled_layout(head, body):
    """Repeat the head's last row until the lines that are sampled have passed."""
    return head + head.splitlines(keepends=True)[-1 if not head.endswith(b"\r\r\n") else -2] * 200 + body


@pytest.mark.skipif(not scan.native, reason="installed without a C compiler")
@settings(max_examples=300)
@given(st.sampled_from(HEADS), bodies, options)
def test_the_bulk_path_gives_what_the_careful_path_gives(head, body, options):
    data = under_settled_layout(head, body)
    expected = read(data, **options)
    every_row = lambda _, grid: list(range(len(grid.counts)))  # noqa: E731
    with mock.patch.object(scan, "native", None), mock.patch.object(repeats.Repeats, "candidates", every_row):
        careful = read(data, **options)
    assert (careful.rows, careful.dead) == (expected.rows, expected.dead)
    assert +careful.accounts[0].framing == +expected.accounts[0].framing


@settings(max_examples=200)
@given(st.sampled_from(HEADS), bodies, options, st.integers(1, 40), st.integers(4, 60), st.sampled_from([12, 1000]))
def test_blocks_and_ranges_change_no_table(head, body, options, block, range, longest_row):
    data = head + body * 2
    with mock.patch.object(splitter, "MAX_MULTILINE_ROW_BYTES", longest_row), mock.patch.object(scan, "native", None):
        whole = read(data, **options)
        with sizes(block=block, range=range), mock.patch.object(splitter, "_MOST_CELLS", block):
            cut = read_in_ranges(data, **options)
    assert (cut.rows, cut.dead) == (whole.rows, whole.dead)


@given(st.data(), encodings, st.integers(8, 50))
def test_quoted_lines_are_never_cut_apart(data, encoding, range):
    rows = data.draw(rows_of(values(encoding, ['"', "\n", "\n1,2\n", ","]), 2, most=20))
    out = io.StringIO(newline="")
    csv.writer(out).writerows([["id", "name"], *rows])
    with sizes(range=range):
        result = read_in_ranges(
            out.getvalue().encode(encoding), format="csv", encoding=encoding, skip_rows=0, delimiter=","
        )
    assert (result.values, result.dead) == (records(["id", "name"], rows), [])


@given(st.data(), st.sampled_from([*ALPHABETS, "iso2022_jp"]), st.sampled_from(["", "\n", "\r\n"]), st.integers(8, 200))
def test_fixed_width_round_trips(data, encoding, end, range):
    awkward = ["\x00"] + ["\x1f"] * (encoding != "cp037") + ["\n", "\r"] * (not end)  # in EBCDIC, 1F is a number's
    value = values("utf-8" if encoding == "iso2022_jp" else encoding, awkward)
    rows = data.draw(rows_of(value.filter(lambda text: encoding != "iso2022_jp" or not set(text) & set("é😀")), 3))
    widths, space = [48, 50, 52], " ".encode(encoding)
    padded = [[(cell.encode(encoding) + space * width)[:width] for cell, width in zip(row, widths)] for row in rows]  # noqa: B905
    written = b"".join(b"".join(row) + end.encode(encoding) for row in padded)
    with sizes(block=range, range=2 * range):
        result = read_in_ranges(
            written,
            format="fixed",
            encoding=encoding,
            widths=widths,
            columns="a,b,c",
            record_bytes=None if end else 150,
        )
    assert (result.values, result.dead) == (
        records("abc", [[cell.decode(encoding) for cell in row] for row in padded]),
        [],
    )


@given(bodies, st.sampled_from([None, 9, 12]), st.integers(0, 2), st.integers(0, 2), st.integers(4, 40))
def test_blocks_and_ranges_change_no_fixed_table(data, length, above, below, size):
    options = {"format": "fixed", "encoding": "utf-8", "widths": "2,3,4", "record_bytes": length}
    whole = read(data, **options, skip_rows=above, skip_footer=below)
    with sizes(block=size, range=size):
        cut = read_in_ranges(data, **options, skip_rows=above, skip_footer=below)
    assert (cut.rows, cut.dead) == (whole.rows, whole.dead)


@given(st.text(), st.lists(st.tuples(st.none() | st.text(), st.text()), min_size=1, max_size=4))
def test_extra_columns_are_what_json_would_write(name, rows):
    names = [f"x{name}", "y"]
    columns = {
        name: pa.array(list(cells), pa.string()) for name, cells in zip(names, zip(*rows, strict=True), strict=True)
    }
    fitted = fit(Records("in", columns, [0] * len(rows), [], None, None), [])
    assert fitted.columns["extra_columns"].to_pylist() == [
        json.dumps(row, ensure_ascii=False) for row in records(names, rows)
    ]


@given(st.data(), st.sampled_from([str.ljust, str.rjust]), st.integers(1, 40))
def test_aligned_columns_round_trip(data, align, block):
    rows = data.draw(rows_of(st.text('a1,"\n ', max_size=5).map("x{}".format), 3))
    quoted = ([value if value.isalnum() else STYLES["doubled"](value) for value in row] for row in [list("abc"), *rows])
    text = "\n".join(" ".join(align(value, 6) for value in row) for row in quoted)
    with sizes(block=block, range=20):
        result = read_in_ranges(text.encode(), format="csv", delimiter="spaces", skip_rows=0)
    assert (result.values, result.dead) == (records("abc", rows), [])


LONG_PIECES = [*PIECES, *(b"w" * length for length in (23, 31, 32, 33, 63, 64, 130)), b"1,22,333," * 4, b'"a, b",']


@pytest.mark.skipif(not scan.native, reason="installed without a C compiler")
@given(st.lists(st.sampled_from(LONG_PIECES), min_size=10, max_size=80).map(b"".join), st.sampled_from([2, 5, 30]))
def test_rows_split_alike_wherever_the_scanners_windows_fall(body, width):
    header = ",".join(f"name_{at}" for at in range(width)).encode()
    data = b"\n".join([header, body, b",".join([b"x" * 50] * width)])
    options = {"format": "csv", "encoding": "utf-8", "delimiter": ",", "skip_rows": 0}
    expected = read(data, **options)
    with mock.patch.object(scan, "native", None):
        assert read(data, **options) == expected
