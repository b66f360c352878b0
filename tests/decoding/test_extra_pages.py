"""The code pages that Python lacks, against glibc's `iconv`."""

import random
import runpy
import subprocess
import unicodedata
from itertools import product

import pytest
from support import CHINESE, JAPANESE, ROOT, RUSSIAN, cli, lines_of, read, read_in_ranges, sizes, write_files
from support import texts as texts_in
from utf8_beam.decoding.bulk.scan import scan, scan_with_codec
from utf8_beam.decoding.core.blocks import Framing
from utf8_beam.decoding.core.charsets import try_decode
from utf8_beam.decoding.core.host import HOST_PAGES
from utf8_beam.decoding.core.labels import codec_name
from utf8_beam.decoding.text import sieve

BYTES = [bytes([byte]) for byte in range(0x100)]
EUC_PAIRS = [bytes(pair) for pair in product(range(0xA1, 0xFF), repeat=2)]
HOST_CODES = BYTES + [b"\x0e%c%c\x0f" % pair for pair in product(range(0x40, 0xFF), repeat=2)]
SEVEN_BIT_PAIRS = [bytes(pair) for pair in product(range(0x21, 0x7F), repeat=2)]
CODES = {
    **dict.fromkeys(["IBM290", "IBM870", "IBM1025", "VISCII", "TCVN", "GEORGIAN-PS"], BYTES),
    **{page.replace("cp", "IBM"): HOST_CODES for page in HOST_PAGES},
    "EUC-JP-MS": BYTES[:0x80] + [prefix + pair for prefix in (b"", b"\x8f") for pair in EUC_PAIRS],
    "EUC-TW": [prefix + pair for prefix in (b"", *(b"\x8e" + at for at in BYTES[0xA1:0xB1])) for pair in EUC_PAIRS],
    "ISO-2022-CN": [
        opening + pair for opening in (b"\x1b$)A\x0e", b"\x1b$)G\x0e", b"\x1b$*H\x1bN") for pair in SEVEN_BIT_PAIRS
    ],
}
TRADITIONAL = ["倉庫今天上午已經發貨", "客戶要求修改收貨地址", "系統正在處理退款申請"]
VIETNAMESE = ["hóa đơn đã được thanh toán", "hàng sẽ đến vào tuần tới", "vui lòng kiểm tra địa chỉ nhận hàng"]
GEORGIAN = ["თქვენი შეკვეთა გაიგზავნა", "გთხოვთ შეამოწმოთ მისამართი", "მადლობა რომ აირჩიეთ ჩვენი მაღაზია"]
SAMPLES = [
    *((name, JAPANESE) for name in ("IBM930", "IBM939")),
    ("IBM935", CHINESE),
    ("IBM937", TRADITIONAL),
    ("IBM933", ["주문이 접수되었습니다", "내일 배송됩니다"]),
    ("IBM930", ["ﾀｶﾊｼ ｻﾌﾞﾛｳ", "ﾜﾀﾅﾍﾞ ｼﾖｳﾃﾝ", "ﾄｳｷﾖｳﾄ ﾐﾅﾄｸ"]),
    ("IBM1025", RUSSIAN[:2]),
    ("IBM870", ["Příliš pozdě zboží již odešlo", "Děkujeme za trpělivost"]),
    ("EUC-JP-MS", [*JAPANESE, "髙橋さんと山﨑さん"]),
    ("EUC-TW", TRADITIONAL),
    ("ISO-2022-CN", CHINESE),
    ("VISCII", VIETNAMESE),
    ("TCVN", VIETNAMESE),
]


def written_by_iconv(texts, name):
    command = ["iconv", "-f", "utf-8", "-t", name]
    return subprocess.run(command, input=lines_of(texts), capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", CODES)
def test_every_code_reads_as_in_iconv(name):
    from_glibc = runpy.run_path(str(ROOT / "model" / "code_tables.py"))["from_glibc"]
    theirs, codec = from_glibc(name, CODES[name]), codec_name(name)
    pairs = ((code, try_decode(code, codec), theirs.get(code)) for code in CODES[name])
    different = {code: (ours, other) for code, ours, other in pairs if ours != other}
    if name == "IBM290":  # glibc has wide kana and no small Latin letters; IBM's own table is that of 930
        assert all(try_decode(code, codec) == try_decode(code, "cp930") for code in different)
        widened = [(ours, other) for ours, other in different.values() if other and "ァ" <= other <= "ン"]
        assert all(unicodedata.normalize("NFKC", ours) == other for ours, other in widened)
    elif name in ("IBM1390", "IBM1399"):  # glibc reads an unassigned byte as SUB
        assert set(different.values()) == {(None, "\x1a")}
    else:
        known = {"IBM870": {b"\xb0"}, "ISO-2022-CN": {b"\x1b$)A\x0e!$", b"\x1b$)A\x0e!*"}}
        assert set(different) == known.get(name, set())


@pytest.mark.parametrize(("name", "texts"), SAMPLES)
def test_detected_and_named_in_lines_ranges_and_tables(name, texts):
    rows = [f"{number},{texts[number % len(texts)]}" for number in range(300)]
    data = written_by_iconv(["ID,TEXT", *rows], name)
    assert read(data).texts[1:] == read(data, encoding=name).texts[1:] == rows
    assert read(data, format="csv").column("TEXT") == [row.partition(",")[2] for row in rows]
    with sizes(block=500, range=2000):
        assert read_in_ranges(data).texts[1:] == rows


@pytest.mark.parametrize(("name", "texts"), [SAMPLES[0], SAMPLES[6], *SAMPLES[8:12]])
def test_a_grown_file_is_read_on_and_printed(tmp_path, capfd, name, texts):
    for lines in (texts * 2, texts * 3):
        drop = write_files(tmp_path / "drop", {"host.log": written_by_iconv(lines, name)})
        assert cli("run", drop, "--output", tmp_path / "out") == 0
        assert texts_in(tmp_path / "out") == lines
    capfd.readouterr()
    assert cli("cat", drop / "host.log") == 0
    assert capfd.readouterr().out.splitlines() == texts * 3


def test_a_replay_reads_the_page_that_was_named(tmp_path):
    drop = write_files(tmp_path / "drop", {"a.log": written_by_iconv(GEORGIAN, "GEORGIAN-PS")})
    cli("run", drop, "--output", tmp_path / "out")
    assert cli("replay", tmp_path / "out", "--encoding", "georgian-ps") == 0
    assert texts_in(tmp_path / "out") == GEORGIAN


def test_fixed_widths_count_the_shifts():
    data = written_by_iconv(["01山田  AB", "02佐々木CD"], "IBM939")
    result = read(data, encoding="939", format="fixed", widths="2,8,2", columns="id,name,code")
    assert (result.column("name"), result.column("code")) == (["山田  ", "佐々木"], ["AB", "CD"])


def test_georgian_is_named_and_then_read():
    data = written_by_iconv(GEORGIAN, "GEORGIAN-PS")
    assert ["--encoding georgian-ps" in letter.detail for letter in read(data).dead] == [True] * 3
    assert read(data, encoding="georgian-ps").texts == GEORGIAN


def test_double_bytes_after_the_sample_are_not_read_as_single_ones():
    result = read(written_by_iconv(["the order has been sent"] * 4000 + JAPANESE[:1], "IBM939"))
    assert (len(result.rows), result.reasons) == (4000, ["invalid_bytes"])


@pytest.mark.parametrize("page", HOST_PAGES)
def test_the_scanner_agrees_with_the_codec_on_shifts(page):
    rng, framing = random.Random(page), Framing.usual(page)
    parts = [b"\x0e", b"\x0f", b"\x0f", b"\x25", b"\x25", b"\x05", b"@", b"\xc1", b"\x45\x62", b"\x0e\x4c\x41\x0f"]
    block = b"".join(rng.choices(parts, k=3000)) + b"\x25"
    fast, plain = (each(block, page, framing, sieve.damage_table()) for each in (scan, scan_with_codec))
    clear = (~fast.suspect).nonzero()[0]
    assert len(clear) > 100
    assert not plain.suspect[clear].any()
    assert fast.text.take(clear) == plain.text.take(clear)
