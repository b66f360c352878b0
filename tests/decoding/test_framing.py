import gc
import tracemalloc

import pytest
from support import CHINESE, GERMAN, collect, lines_of, read, sizes
from utf8_beam.decoding.bulk.block import Lines
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.results import KEPT_OF_OVERSIZED
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.reading.read import read_file

LOG = ["service started on port 80", "listening for requests"]


@pytest.mark.parametrize(
    ("data", "texts", "offsets"),
    [
        (b"a\r\n\nb", ["a", "", "b"], [0, 3, 4]),
        (b"a\rb\n", ["a\rb"], [0]),
        (b"a\rb\r", ["a", "b"], [0, 2]),
        (b"a\n\x1a", ["a"], [0]),
        (b"a\x1ab\nc\x1a\x1a", ["a\x1ab", "c"], [0, 4]),
        (b"a\n" + bytes(100) + b"b\n" + bytes(50), ["a", "b"], [0, 102]),
        (b"a\x00b\n", ["a\x00b"], [0]),
        (b"\xef\xbb\xbf\xef\xbb\xbfa\n\xef\xbb\xbfb\xef\xbb\xbf\n", ["a", "b\ufeff"], [6, 11]),
        ("a\n".encode("utf-16") * 2 + b"\x1a", ["a", "a"], [2, 8]),
        (bytes(1000), [], []),
    ],
)
def test_what_is_framing(data, texts, offsets):
    result = read(data)
    assert (result.texts, result.column("source_offset"), result.dead) == (texts, offsets, [])


def test_a_write_torn_by_a_hole_is_a_dead_letter():
    result = read(b"first\nhalf a li" + bytes(64) + b"next line\nlast\n")
    assert (result.texts, result.reasons) == (["first", "last"], ["nul_bytes"])


@pytest.mark.parametrize(
    "wide",
    [
        lines_of(["\ufeff上海仓库", *CHINESE], "utf-16-le", "\r\n"),
        lines_of(["\ufeff上海仓库", *CHINESE], "utf-16-be"),
        lines_of(["note: 上海仓库", *CHINESE], "utf-16-le"),
    ],
)
def test_utf16_appended_to_an_8_bit_file(wide):
    result = read(lines_of(GERMAN, "cp1252") + wide + lines_of(LOG))
    assert (result.texts[:3], result.texts[4:], result.dead) == (GERMAN, CHINESE + LOG, [])
    assert result.texts[3].endswith("上海仓库")


def test_8_bit_text_appended_to_utf16():
    assert read(lines_of(CHINESE, "utf-16") + lines_of(LOG)).texts == CHINESE + LOG


def test_appended_utf16_is_a_dead_letter_when_the_encoding_is_named():
    result = read(lines_of(LOG) + lines_of(LOG, "utf-16"), encoding="cp1252")
    assert (result.texts, result.reasons) == (LOG, ["nul_bytes"] * 2)


def test_a_table_goes_on_in_appended_utf16():
    result = read(lines_of(["id,name", "1,Anna"]) + lines_of(["id,name", "2,上海"], "utf-16"), format="csv")
    assert result.column("name") == ["Anna", "上海"]


def test_an_oversized_record_keeps_its_range_and_its_neighbours():
    with sizes(block=1000, record=100_000):
        result = read(b"before\n" + b"x" * 200_000 + b"\r\nafter\n")
    assert result.texts == ["before", "after"]
    (letter,) = result.dead
    assert letter[:3] == (b"x" * KEPT_OF_OVERSIZED, 200_000, "record_too_long")
    assert letter.source_offset == 7


@pytest.mark.parametrize("format", ["lines", "csv", "document"])
def test_two_gigabytes_without_a_newline_take_little_memory(format):
    endless = Source("in", 2 << 30, lambda _, length: b"x" * length)
    tracemalloc.start()
    result = collect(read_file(endless, Options(format=format)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(letter.reason, letter.length) for letter in result.dead] == [("record_too_long", 2 << 30)]
    assert peak < 32 << 20


@pytest.mark.parametrize("format", ["lines", "csv"])
def test_bad_lines_leave_no_garbage_that_holds_their_blocks(format):
    data = lines_of(["a,b", *(f"1,{text}" for text in CHINESE)], "gbk") + b"2,cut \xd6\n3,%C3\n"
    read(data, format=format, percent="all")
    gc.collect()
    gc.disable()
    try:
        assert len(read(data, format=format, percent="all").dead) == 2
        assert not [each for each in gc.get_objects() if isinstance(each, Lines)]
    finally:
        gc.enable()


def test_a_hole_longer_than_the_record_limit_is_padding():
    with sizes(block=1000, record=5000):
        result = read(bytes(20_000) + lines_of(LOG))
    assert (result.texts, result.accounts[0].framing["padding"]) == (LOG, 20_000)


def test_a_document_with_a_bad_byte_is_one_dead_letter():
    data = lines_of(CHINESE) + b"bad \xff\n"
    (letter,) = read(data, format="document").dead
    assert letter.raw == data
    assert letter.detail.startswith(f"Byte {len(data) - 2} of the record (FF)")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "gb18030"])
@pytest.mark.parametrize("block", [None, 8])
def test_a_document_keeps_all_that_is_between_its_lines(encoding, block):
    text = "订单\r\n\n\ufeffsecond\rthird a\x00b\n\r\nlast"
    with sizes(block=block):
        assert read(f"\ufeff{text}".encode(encoding), format="document").texts == [text]


def test_ebcdic_lines_end_in_nl_or_lf():
    assert read("one\x85two\nthree\r\x85".encode("cp037"), encoding="cp037").texts == ["one", "two", "three"]
