import bz2
import gzip
import io
import itertools
import lzma
import random
import tarfile
import zipfile
from unittest import mock

import pytest
import zstandard
from support import CHINESE, GERMAN, JAPANESE, lines_of, read
from utf8_beam.decoding.archives import expansion
from utf8_beam.decoding.archives.unpack import unpack
from utf8_beam.decoding.source import Source

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.ZstdCompressor(write_checksum=True).compress]
NUMBERS = [f"{number},{random.Random(number).random()}" for number in range(12_000)]


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(members, encoding="utf-8"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT, encoding=encoding) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_joined_streams(compress):
    data = lines_of(CHINESE, "gbk")
    assert read(compress(data[:7]) + compress(data[7:]) + bytes(8)).texts == CHINESE


def test_a_gzip_whose_first_bytes_add_up_to_zero_is_not_a_tar():
    text, rest = "a" * 300_000, gzip.compress(b"a" * 300_000)[8:]
    stamped = (b"\x1f\x8b\x08\x00" + bytes([one, two, two, two]) + rest for one in range(256) for two in range(256))
    unlucky = next(data for data in stamped if 0 in tarfile.calc_chksums(data.ljust(512, b"\x00")))
    assert read(unlucky.ljust(512, b"\x00")).texts == [text]


@pytest.mark.parametrize("format", ["lines", "csv", "document"])
@pytest.mark.parametrize("pack", [*COMPRESSORS, lambda data: zipped({"a": data}), lambda data: tarred({"a": data})])
def test_a_cut_archive_gives_a_dead_letter_and_no_torn_record(pack, format):
    packed = pack(lines_of(["n,x", *NUMBERS]))
    for length in (300, len(packed) // 2, len(packed.rstrip(b"\x00")) - 3):
        result = read(packed[:length], format=format)
        found = [",".join(row.values()) for row in result.values]
        assert found == (NUMBERS if format == "csv" else ["n,x", *NUMBERS])[: len(found)]
        assert result.reasons in (["truncated_archive"], ["corrupt_archive"])


def test_a_cut_gzip_keeps_its_whole_lines():
    packed = gzip.compress(lines_of(NUMBERS))
    result = read(packed[: len(packed) // 2])
    assert len(result.texts) > 5000
    assert NUMBERS[len(result.texts)].encode().startswith(result.dead[0].raw)


def test_a_row_left_open_by_a_cut_is_not_split():
    result = read(gzip.compress(b'a,b\n1,2\n3,"four\nmore\nand mo')[:-8], format="csv")
    assert (result.values, [letter.raw for letter in result.dead]) == (
        [{"a": "1", "b": "2"}],
        [b'3,"four\nmore\nand mo'],
    )


@pytest.mark.parametrize("pack", [*COMPRESSORS, lambda data: zipped({"a": data}, zipfile.ZIP_STORED)])
def test_nothing_is_believed_of_a_corrupt_stream(pack):
    packed = bytearray(pack(lines_of(NUMBERS)))
    packed[len(packed) // 2] ^= 1
    result = read(bytes(packed))
    assert (result.rows, result.reasons) == ([], ["corrupt_archive"])


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_bytes_after_the_last_stream_are_reported(compress):
    result = read(compress(b"whole\n") + b"and then something else")
    assert (result.texts, result.reasons) == (["whole"], ["corrupt_archive"])


@pytest.mark.parametrize(
    "pack",
    [zipped, tarred, lambda members: gzip.compress(tarred(members, "gbk"))]
    + [lambda members, method=method: zipped(members, method) for method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)],
)
def test_each_member_has_its_own_encoding(pack):
    result = read(
        pack({"销售报告.txt": lines_of(CHINESE, "gbk"), "b/c.gz": gzip.compress(lines_of(JAPANESE, "cp932"))})
    )
    assert result.texts == CHINESE + JAPANESE
    assert result.column("source_file") == ["in!/销售报告.txt"] * 3 + ["in!/b/c.gz"] * 3


def test_members_too_large_to_hold_are_streamed():
    lines = NUMBERS * 20 + GERMAN
    inner = zipped({"big": lines_of(lines, "cp1252")}, zipfile.ZIP_STORED)
    result = read(gzip.compress(tarred({"a": lines_of(lines, "cp850"), "b.zip": inner}), 1))
    assert (result.texts, result.dead) == (lines * 2, [])


def test_joined_tars_and_repeated_names():
    result = read(tarred({"a": b"one\n"}) + tarred({"a": b"two\n"}))
    assert [(row["source_file"], row["text"]) for row in result.rows] == [("in!/a", "one"), ("in!/a (2)", "two")]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [(lambda tar: tar[:1024], "truncated_archive"), (lambda tar: tar[:1024] + b"?" + tar[1025:], "corrupt_archive")],
)
def test_a_tar_that_goes_wrong_between_members(damage, reason):
    result = read(damage(tarred({"a": b"one\n", "b": b"two\n"})))
    assert (result.texts, result.reasons) == (["one"], [reason])


def test_an_encrypted_member_costs_only_itself():
    packed = bytearray(zipped({"secret": b"x\n", "open": b"y\n"}))
    packed[packed.index(b"PK\x01\x02") + 8] |= 1
    result = read(bytes(packed))
    assert (result.texts, result.reasons) == (["y"], ["encrypted_archive"])


@pytest.mark.parametrize("data", [zipped({"xl/workbook.xml": b"<a/>"}), b"\xd0\xcf\x11\xe0" + bytes(600)])
def test_a_workbook_is_named(data):
    (letter,) = read(data).dead
    assert "Excel workbook" in letter.detail


def test_macos_metadata_is_skipped_and_recorded():
    result = read(zipped({"a.txt": b"x\n", "__MACOSX/._a.txt": b"\x00\x05\x16\x07\x00\x02"}))
    assert (result.texts, result.dead, result.accounts[1].skipped) == (["x"], [], ["macOS metadata"])


def test_nesting_is_limited():
    data = b"core\n"
    for _ in range(expansion.MAX_DEPTH):
        data = zipped({"inner": data})
    assert read(data).texts == ["core"]
    assert read(zipped({"inner": data})).reasons == ["archive_limit"]


@pytest.mark.parametrize("pack", [*COMPRESSORS, lambda data: zipped({"a": data}, zipfile.ZIP_BZIP2)])
def test_expansion_is_limited(pack):
    with mock.patch.object(expansion, "ALWAYS_ALLOWED_BYTES", 1 << 20):
        result = read(gzip.compress(pack(b"a" * (8 << 20))))
    assert (result.rows, result.reasons) == ([], ["archive_limit"])


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(tarred(members))])
def test_a_failed_read_is_never_taken_for_corruption(pack):
    data = pack({"a": b"one\n", "long" * 40: b"two\n"})
    for at in itertools.count():
        calls = itertools.count()

        def fetch(offset, length, calls=calls, at=at):
            if next(calls) == at:
                raise OSError("503")
            return data[offset : offset + length]

        try:
            found = [source.read(0, 9) for source in unpack(Source("in", len(data), fetch))]
        except OSError as error:
            assert str(error) == "503"
        else:
            assert (found, next(calls) <= at) == ([b"one\n", b"two\n"], True)
            break
