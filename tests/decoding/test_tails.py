"""A source that is read as it grows gives the rows that it would give if it were read at the end."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CHINESE, GERMAN, RUSSIAN, collect, lines_of, read, sizes
from utf8_beam.decoding.archives.unpack import unpack
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.results import Content, join_by_source
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.reading import pieces
from utf8_beam.decoding.reading.digest import digest_of, prefixes_of
from utf8_beam.decoding.reading.read import read_piece, read_unpacked
from utf8_beam.decoding.reading.tails import Tail


def read_on(stages, **settings):
    """Read each stage from the bookmark of the one before. Return the rows, the letters, and where each began."""
    options, rows, letters, tail, starts, encoding = Options.parse(settings), [], [], None, [], None
    for data in stages:
        (source,) = unpack(file := Source.of("in", data))
        assert not tail or list(prefixes_of(source, [tail.stable.size])) == [tail.stable]
        starts.append(start := tail.start if tail else 0)
        ranges = pieces.cut(file, options, True, tail)
        items = [item for each in ranges for item in read_piece(file, each)] or read_unpacked(source, options, tail)
        result = collect(items)
        rows = [row for row in rows if row["source_offset"] < start] + result.rows
        letters = [letter for letter in letters if letter.source_offset < start] + result.dead
        (account,) = join_by_source(result.accounts)
        assert (start + account.size, account.digest) == (source.size, digest_of(source))
        mark, tail = account.bookmark, None
        if (account.confidence or 0) >= 0.99 and account.encoding != "ascii":
            encoding = account.encoding
        if mark and mark.offset:
            stable = Content(mark.stable_size, account.digest - mark.unstable_digest)
            tail = Tail(mark.offset, stable, encoding, account.layout)
    return rows, letters, starts


def values(rows):
    return [{name: row[name] for name in row if name != "source_encoding"} for row in rows]


TABLE_ROWS = ["1,plain,2", '3,"two\nlines",4', '5,"a ""quoted"", word",6', "", "7,,8", '9,"three\n\nlines",0']
SOURCES = {
    "lines": (["a line", "", "another, longer line", "x"], "", {}),
    "csv": (TABLE_ROWS, "id,note,sum\n" + "1,plain,2\n" * 5, {"format": "csv"}),
    "csv with a footer": (TABLE_ROWS[:1], "id,note,sum\n" + "1,plain,2\n" * 5, {"format": "csv", "skip_footer": 2}),
    "csv with totals": (
        [TABLE_ROWS[0], "Total,,10", ",,12", "Source: the till", "", '"Two\nlines of notes"', "---"],
        "id,note,sum\n" + "1,plain,2\n" * 5,
        {"format": "csv"},
    ),
    "dump": (
        ["1,a\\\nb,2", "3,c\\\\,4"],
        "id,note,sum\n" + "1,plain,2\n" * 5,
        {"format": "csv", "escape": "backslash"},
    ),
    "marked": (["a~", "b~~c", ""], "", {"line_end": "~"}),
    "picked": (["a line", "b line"], "", {"keep_records": "^a"}),
    "fixed": (["01abcd", "02efgh"], "title\n", {"format": "fixed", "widths": "2,4", "skip_rows": 1}),
    "records": (["01abcd", "02efgh"], "", {"record_bytes": 8}),
}


@pytest.mark.parametrize("kind", SOURCES)
@given(
    data=st.data(),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    range_bytes=st.sampled_from([None, 40]),
)
def test_rows_do_not_depend_on_how_a_source_grew(kind, data, encoding, end, range_bytes):
    choices, opening, settings = SOURCES[kind]
    rows = data.draw(st.lists(st.sampled_from(choices), min_size=1, max_size=12))
    whole = (opening + "".join(row + "\n" for row in rows)).replace("\n", end).encode(encoding)
    least = max(2, len(opening.replace("\n", end).encode(encoding))) * (kind != "fixed")
    cuts = sorted(data.draw(st.sets(st.integers(min(least, len(whole)), len(whole)), max_size=4)))
    with sizes(range=range_bytes):
        rows, letters, _ = read_on([whole[:cut] for cut in cuts] + [whole], **settings)
    expected = read(whole, **settings)
    assert (values(rows), letters) == (values(expected.rows), expected.dead)


@pytest.mark.parametrize(
    ("first", "start"),
    [(b"a\nb\n", 4), (b"a\nb", 2), (b"a\nb\r", 2), (b"a\nb\n" + bytes(9000), 4), (b"a\nb\n\x1a", 4), (b"a", 0)],
)
def test_reading_goes_on_at_the_first_line_that_could_change(first, start):
    rows, _, starts = read_on([first, first.rstrip(b"\0\x1a") + b"\nlast\n"])
    assert (starts, rows[-1]["text"]) == ([0, start], "last")


def test_a_cut_stream_is_read_on_from_its_torn_line():
    whole = gzip.compress(b"".join(b"line %d\n" % number for number in range(5000)))
    rows, letters, starts = read_on([whole[:3000], whole])
    assert (rows, letters, starts[1] > 0) == (read(whole).rows, [], True)


@pytest.mark.parametrize("filler", [0, 20_000])
@pytest.mark.parametrize(
    "nights",
    [
        [(GERMAN * 5, "cp1252"), (RUSSIAN * 30, "cp1251"), (["Заказ"], "cp1251"), (GERMAN * 5, "cp1252")],
        [(GERMAN * 5, "cp850"), (["plain"], "ascii"), (["Maß"], "cp850"), (["é"], "cp850")],
        [(CHINESE * 5, "gbk"), (["联通"], "gbk"), (CHINESE, "utf-8"), (["好"], "gbk")],
        [(["plain"], "ascii"), (RUSSIAN, "koi8-r"), (["да"], "koi8-r")],
        [(CHINESE * 5, "utf-8"), (GERMAN * 3, "cp1252"), (["é"], "utf-8")],
    ],
)
def test_each_tail_is_read_in_its_own_encoding(nights, filler):
    stages, expected, whole = [], [], b""
    for lines, encoding in nights:
        lines = ["the filler of a long log"] * filler + lines
        stages.append(whole := whole + lines_of(lines, encoding))
        expected += lines
    rows, letters, _ = read_on(stages)
    assert ([row["text"] for row in rows], letters) == (expected, [])


def test_a_tail_in_two_code_pages_is_flagged_where_they_differ():
    first = lines_of(GERMAN * 5, "cp1252")
    rows, _, _ = read_on([first, first + lines_of(["Größe"], "cp1252") + lines_of(RUSSIAN * 30, "cp1251")])
    assert [row for row in rows if row["text"] not in [*GERMAN, *RUSSIAN, "Größe"] and not row["text_flags"]] == []


def test_a_tail_in_another_width_is_read_in_it():
    first = lines_of(GERMAN, "utf-8")
    rows, letters, _ = read_on([first, first + lines_of(["written by PowerShell", *RUSSIAN], "utf-16")])
    assert ([row["text"] for row in rows], letters) == ([*GERMAN, "written by PowerShell", *RUSSIAN], [])
