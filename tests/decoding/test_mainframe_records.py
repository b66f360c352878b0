"""Packed, zoned and binary fields, records that follow their length, and files with several types of record."""

import gzip
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import lines_of, read, read_in_ranges, sizes
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.decoding.core.options import Options

TEXTS = ["0001 ORDER RECEIVED FROM DEPOT NORTH", "0002 SHIPPED", "", "0003 INVOICE SENT TO THE CUSTOMER", "0004 PAID"]


def packed(number, size):
    return bytes.fromhex(f"{abs(number):0{2 * size - 1}}{'D' if number < 0 else 'C'}")


def zoned(number, size, encoding):
    digits = f"{abs(number):0{size}}"
    signed = digits[:-1] + ("}JKLMNOPQR" if number < 0 else "{ABCDEFGHI")[int(digits[-1])]
    return signed.encode("ascii" if encoding == "cp1252" else "cp037")


def described(data):
    return (len(data) + 4).to_bytes(2) + b"\0\0" + data


def variable(records, per_block=0):
    if not per_block:
        return b"".join(map(described, records))
    return variable([variable(records[at : at + per_block]) for at in range(0, len(records), per_block)])


NUMBERS = st.tuples(st.integers(1 - 10**21, 10**21 - 1), st.integers(-999, 999), st.integers(-(2**63), 2**63 - 1))


@given(
    st.lists(NUMBERS, min_size=1, max_size=9),
    st.sampled_from(["cp037", "cp273", "cp1252"]),
    st.sampled_from([None, 0, 2]),
    st.integers(0, 4),
    st.integers(8, 200),
)
def test_numbers_round_trip(rows, encoding, per_block, places, size):
    name = "Köln  ".encode(encoding)
    records = [packed(a, 11) + name + zoned(b, 3, encoding) + c.to_bytes(8, signed=True) for a, b, c in rows]
    data = b"".join(records) if per_block is None else variable(records, per_block)
    options = {"widths": f"11p{places},6,3z{places},8b", "record_bytes": 28 if per_block is None else "variable"}
    with sizes(block=size, range=size):
        result = read_in_ranges(data, format="fixed", encoding=encoding, trim=True, **options)
    expected = [
        [f"{Decimal(a).scaleb(-places):f}", "Köln", f"{Decimal(b).scaleb(-places):f}", str(c)] for a, b, c in rows
    ]
    assert ([list(row.values()) for row in result.values], result.dead) == (expected, [])


def test_the_encoding_is_found_between_numbers():
    data = b"".join(text.ljust(40).encode("cp037") + packed(at * 1013, 5) for at, text in enumerate(TEXTS))
    result = read(data, format="fixed", widths="40,5p", record_bytes=45, trim=True)
    assert (result.column("column_1"), result.column("column_2")[-1]) == (TEXTS, "4052")


@pytest.mark.parametrize(("width", "bad"), [("2p", b"\x40\x40"), ("2p", b"\x1a\x2c"), ("2z", b"\xc1\xf1")])
def test_an_invalid_number_is_a_dead_letter(width, bad):
    result = read(b"\xc1" + bad, format="fixed", widths=f"1,{width}", record_bytes=3, encoding="cp037")
    assert (result.reasons, result.dead[0].raw) == (["invalid_number"], b"\xc1" + bad)


def test_zoned_numbers_in_lines():
    assert read(b"A123}\nB0045\nC001q\n", format="fixed", widths="1,4z2").column("column_2") == [
        "-12.30",
        "0.45",
        "-0.11",
    ]


@pytest.mark.parametrize("widths", [None, "4,5", "9"])
@pytest.mark.parametrize("encoding", ["cp037", None])
def test_undeclared_numbers_never_pass_for_text(widths, encoding):
    data = b"".join("AMES".encode("cp037") + packed(number, 5) for number in (-4981500, 40404, 120, 0))
    options = {"format": "fixed", "widths": widths, "trim": True} if widths else {}
    result = read(data, record_bytes=9, encoding=encoding, **options)
    assert result.rows == []
    assert not encoding or "--widths" in result.dead[0].detail


@pytest.mark.parametrize("per_block", [0, 1, 3])
@pytest.mark.parametrize("encoding", ["cp037", "ascii"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_lengths_are_found_unaided(per_block, encoding, pack):
    result = read(pack(variable([text.encode(encoding) for text in TEXTS], per_block)))
    assert (result.texts, result.dead) == (TEXTS, [])


def test_what_follows_a_bad_length_is_one_dead_letter():
    rest = b"\x00\x09\x00\x00ab"
    result = read(variable([b"one", b"two\nlines"]) + rest, record_bytes="variable")
    assert (result.texts, result.reasons, result.dead[0].raw) == (["one", "two\nlines"], ["bad_length"], rest)


def test_header_and_trailer_of_variable_records():
    data = variable([b"HEAD", b"01ab", b"02", b"END"])
    result = read(data, format="fixed", widths="2,2", record_bytes="variable", skip_rows=1, skip_footer=1)
    assert [list(row.values()) for row in result.values] == [["01", "ab"], ["02", None]]


@pytest.mark.parametrize(("end", "length"), [("", 24), ("\n", None)])
def test_nuls_that_pad_ebcdic_fields_are_text(end, length):
    texts = [name.ljust(14, "\0") + "LEEDS 0012" for name in ("ANNA BERG", "JOHN SMITH")]
    assert read(lines_of(texts, "cp037", end), record_bytes=length, encoding="cp037").texts == texts


@pytest.mark.parametrize("plain", [0, 300])
def test_widths_count_characters_where_only_those_fit(plain):
    result = read(
        lines_of(["Smith 012"] * plain + ["Müller034", "Nuñez 056", "Ng    078"]), format="fixed", widths="6,3"
    )
    assert result.column("column_2")[-3:] == ["034", "056", "078"]


def test_padding_that_makes_up_for_wide_characters_shifts_nothing():
    data = b"".join(name.encode("cp932").ljust(6) + b"012  \n" for name in ("東京", "Leeds", "京"))
    assert read(data, format="fixed", widths="6,3", encoding="cp932").column("column_2") == ["012"] * 3


def test_several_record_types_get_a_doubt_whose_advice_works():
    lines = ["0010ACME TRADING LTD  ", *(f"0013{at:010}SHOP {at}  " for at in range(5)), "00190000000010        "]
    options = {"format": "fixed", "widths": "4,10,8"}
    (doubt,) = read(lines_of(lines), **options).accounts[0].doubts
    result = read(lines_of(lines), **options, **doubt.fix)
    assert (doubt.kind, sum(map(int, result.column("column_2"))), result.accounts[0].doubts) == ("record_types", 10, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": "5p2"}, "need --record-bytes"),
        ({"widths": "9b", "record_bytes": 9}, "from 1 to 8 bytes"),
        ({"widths": "5x"}, "such as 10, 5p2"),
        ({"widths": "5", "keep_records": "("}, "not a regular expression"),
        ({"widths": "5", "record_bytes": 5, "line_end": "~"}, "nothing ends a record"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SettingsError, match=message):
        Options.parse({"format": "fixed"} | options)


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        ("AB".encode("cp037") + bytes.fromhex("4981500d") + "CD    ".encode("cp037"), "cp037"),
        (b"AB" + (49).to_bytes(4) + b"CD" + (50).to_bytes(4), "ascii"),
    ],
)
def test_an_undeclared_number_is_refused_although_it_is_blank_or_printable_in_places(data, encoding):
    result = read(data, format="fixed", widths="2,4", record_bytes=6, trim=True, encoding=encoding)
    assert list(result.accounts[0].reasons) == ["binary_field"]
    assert result.accounts[0].records == 0
