import gzip
import random
import tomllib
from unittest import mock

import pytest
from support import CHINESE, GERMAN, JAPANESE, ROOT, RUSSIAN, lines_of, read, read_in_ranges, sizes
from utf8_beam.decoding.bulk.judge import Judge
from utf8_beam.decoding.core.blocks import LF
from utf8_beam.decoding.core.errors import SettingsError
from utf8_beam.decoding.core.labels import codec_name
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.detection import sampling
from utf8_beam.decoding.reading.read import table_headers
from utf8_beam.decoding.text import sieve

TRADITIONAL = ["倉庫今天上午已經發貨", "客戶要求修改收貨地址", "系統正在處理退款申請"]
SPARSE_SYMBOLS = ["Waiting for approval…", "Widget™ Pro", "Acme® Tools", "© 2024 Example", "45 m²", "took 12 µs"]
SPARSE_SYMBOLS += ["10–20 items", "done — finally", "1\xa0200", "5 €", "• first", "3 × 4", "±0.5", "O’Brien", "§ 12"]
SPARSE_SYMBOLS += [
    "½ cup",
    "¥500",
    "café",
    "voilà",
    "José",
    "naïve",
    "São Paulo",
    "Zürich",
    "jalapeño",
    "said “no”",
    "N° 5",
]
FILLER = [f"request {number:06} finished normally" for number in range(30_000)]


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        *((CHINESE, name) for name in ("gbk", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
        *((JAPANESE, name) for name in ("shift_jis", "euc_jp", "iso2022_jp")),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "cp866", "iso8859-5", "mac-cyrillic", "utf-16-be")),
        *((GERMAN, name) for name in ("cp1252", "cp850", "mac-roman", "utf-16-le")),
        *((["주문이 접수되었습니다", "내일 배송됩니다"], name) for name in ("euc_kr", "johab", "iso2022_kr")),
        (TRADITIONAL, "big5"),
        *((["ИВАНОВ ПЁТР;ООО РОМАШКА", "ОПЛАТА ПО СЧЕТУ"], name) for name in ("cp1251", "koi8-r", "cp866")),
        (["Η παραγγελία σας στάλθηκε σήμερα"], "cp1253"),
        (["ההזמנה שלך נשלחה היום בבוקר"], "cp1255"),
        (["تم إرسال طلبك صباح اليوم"], "cp1256"),
        (["เราได้จัดส่งสินค้าของคุณแล้ว"], "cp874"),
        (["Siparişiniz bugün kargoya verildi, teşekkür ederiz"], "cp1254"),
        (["Przesyłka została już wysłana, dziękujemy za cierpliwość"], "iso8859-2"),
        (["ﾔﾏﾀﾞ ﾀﾛｳ,1200", "ｽｽﾞｷ ｼｮｳｼﾞ,3400"], "cp932"),
        (["Price: £5", "Tea: £12"], "cp1252"),
        (["21.5°C", "22.0°C"], "cp1252"),
        (["It’s done", "the customer’s “second” order – paid"], "cp1252"),
        *(([text], "cp1252") for text in SPARSE_SYMBOLS),
        (["┌────────┐", "│ Total  │", "└────────┘"], "cp437"),
        (["The batch job has finished and all records were written"], "cp037"),
        (["a\x01b\x01c", "\x1b[31mred\x1b[0m"], "ascii"),
        (["Բարեւ ձեզ", "donʼt", "ɛ", "😀"], "utf-8"),
        (["图片", "专业"], "gbk"),
        (["ཡིག་སྣོད་ཁ་ཕྱེ་མ་ཚུགས།"], "utf-16-be"),
        (["ᏣᎳᎩᎦᏬᏂᎯᏍᏗ ᎠᏂᏴᏫᏯ", "ᎣᏏᏲᏙᎯᏧ ᏩᏙᎤᎾᏓᎴᏅ"], "utf-16-le"),
    ],
)
def test_ordinary_files_need_no_flags(texts, encoding):
    result = read(lines_of(texts, encoding))
    assert (result.texts, result.dead) == (texts, [])


def test_prose_in_many_languages():
    languages = tomllib.loads((ROOT / "tests" / "prose.toml").read_text("utf-8")).values()
    trials = [(text, page) for each in languages for page in each["pages"].split() for text in each["texts"]]
    missed = [(text, page) for text, page in trials if read(lines_of([text], page)).texts != [text]]
    assert len(missed) <= 0.04 * len(trials), missed


@pytest.mark.parametrize(
    ("label", "codec"),
    {
        "GB2312": "gb18030",
        "x-gbk": "gb18030",
        "936": "gb18030",
        "Windows-31J": "cp932",
        "x-sjis": "cp932",
        "Big5-HKSCS": "cp950",
        "ks_c_5601-1987": "cp949",
        "latin1": "cp1252",
        "windows-874": "cp874",
        "28592": "iso8859-2",
        "cp65001": "utf-8",
        "IBM037": "cp037",
        "UCS-2": "utf-16",
        "ucs4le": "utf-32-le",
        "UTF-16BE": "utf-16-be",
        "ISO-2022-KR": "iso2022_kr",
        "us-ascii": "ascii",
    }.items(),
)
def test_labels(label, codec):
    assert codec_name(label) == codec


@pytest.mark.parametrize("label", ["klingon", "", "hex", "rot13", "unicode_escape", "99999", "a\x00"])
def test_unknown_labels(label):
    with pytest.raises(SettingsError, match="unknown encoding"):
        codec_name(label)


@pytest.mark.parametrize(
    ("encoding", "data", "text"),
    [
        ("gbk", b"\x80\xa2\xe3\xa6\xd9\xfe\xa0\xa8\xbc", "€€︐龻ḿ"),
        ("big5-hkscs", b"\x87\x7a\x87\xdf\x8e\x69\xa3\xc0", "㡵鿋箸␀"),
        ("windows-1255", b"\xe5\xca", "ו\u05ba"),
        ("ibm1047", b"\xad\xbd\x5f", "[]^"),
        ("IBM01141", b"\x4a\x9f", "Ä€"),
        ("cp277", b"\x7c\x5a", "Ø¤"),
        ("euc-jp", b"\xad\xa1\xad\xea\xfc\xe2", "①㈱髙"),
        ("iso-2022-jp", b"\x1b$B-!\x1b(I1\x1b(B", "①ｱ"),
        ("big5", b"\xc6\xa1\xc6\xe7\xc6\xcf\xa4\xc6\xa3\xe1\x9d\xef\xc7\xfd", "①ぁ廴化€嘅Й"),
        ("shift_jis", b"\x87\x40\xfb\xfc", "①髙"),
    ],
)
def test_vendor_characters(encoding, data, text):
    assert read(data + "\n".encode(codec_name(encoding)), encoding=encoding).texts == [text]


def test_a_stray_byte_in_cp932_is_not_a_private_character():
    assert read(lines_of(JAPANESE, "cp932") + b"bad \xff\n").reasons == ["invalid_bytes"]


def test_one_rare_byte_among_many_words_is_heard():
    texts = [f"café{number} été" for number in range(9000)]
    texts[4321] = "sœur"
    assert read(lines_of(texts, "iso8859-15")).texts == texts


def test_a_rare_byte_at_the_end_of_a_long_row_is_heard():
    texts = [
        f"{word}|{'field|' * 50}x"
        for word in ["été", "café", "prévu", "dépôt", "général", "délai", "pièce", "livrée", "très", "côté"]
    ]
    texts.append(f"été|{'field|' * 50}sœur|cœur")
    assert read(lines_of(texts, "iso8859-15")).texts == texts


def test_short_values_that_are_utf8_by_accident_do_not_make_a_file_mixed():
    texts = [f"{name},{CHINESE[at % 3]}" for at, name in enumerate("毛茅楼卢陆路鲁吕莫牛聂肖")]
    result = read(lines_of(texts, "gbk"))
    assert (result.texts, result.accounts[0].encoding) == (texts, "gb18030")


def test_a_bom_beats_the_setting():
    assert read("é\n".encode("utf-16"), encoding="gbk").texts == ["é"]


@pytest.mark.parametrize("order", ["le", "be"])
def test_ucs2_finds_its_byte_order(order):
    assert read(lines_of(CHINESE, f"utf-16-{order}"), encoding="ucs-2").texts == CHINESE


def test_a_declaration_counts_only_where_the_bytes_bear_it_out():
    declaration = '<?xml version="1.0" encoding="iso-8859-2"?>'
    believed = read(lines_of([declaration, "<a>čaj</a>", "<b>pře</b>"], "iso8859-2"))
    assert (believed.texts[1], believed.accounts[0].decided_by) == ("<a>čaj</a>", "declaration")
    for encoding in ("utf-8", "cp1251"):
        assert read(lines_of([declaration, *RUSSIAN], encoding)).texts[1:] == RUSSIAN


@pytest.mark.parametrize(("language", "text"), [("cs", "Beneč"), ("it", "Beneè")])
def test_language_is_evidence(language, text):
    assert read(b"Bene\xe8\n", language=language).texts == [text]


def test_a_tie_costs_only_the_records_that_differ():
    trials = (read(b"id\nplain\n" + bytes([0x4B, byte, 0x6E]) + b"\n") for byte in range(0x80, 0x100))
    tied = [result for result in trials if result.reasons == ["ambiguous_encoding"]]
    assert tied
    for result in tied:
        account, detail = result.accounts[0], result.dead[0].detail
        assert result.texts == ["id", "plain"]
        assert detail.count("“K") == 2
        assert f"--encoding {account.encoding} or --encoding {account.runner_up}" in detail


@pytest.mark.parametrize("junk", [b"\xff", b"\xff\xfe", b"\x80", b"\xc3(", b"\xe9", b"\xe4\xb8", b"\x81\x8d"])
@pytest.mark.parametrize("texts", [CHINESE, GERMAN, RUSSIAN])
def test_a_bad_line_does_not_change_a_utf8_verdict(texts, junk):
    result = read(lines_of(texts) + b"bad " + junk + b" line\n")
    assert (result.texts, len(result.dead)) == (texts, 1)


@pytest.mark.parametrize(("texts", "legacy"), [(CHINESE, "gb18030"), (GERMAN, "cp1252"), (RUSSIAN, "cp1251")])
@pytest.mark.parametrize(("utf8_lines", "legacy_lines"), [(3, 2), (1, 3)])
def test_mixed_lines_each_name_their_encoding(texts, legacy, utf8_lines, legacy_lines):
    result = read(lines_of(texts[:utf8_lines]) + lines_of(texts[:legacy_lines], legacy))
    assert result.texts == texts[:utf8_lines] + texts[:legacy_lines]
    assert result.column("source_encoding") == ["utf-8"] * utf8_lines + [legacy] * legacy_lines


def test_a_cut_utf8_line_in_a_mixed_file_is_not_read_as_legacy_text():
    result = read(lines_of(RUSSIAN, "koi8-r") + lines_of(RUSSIAN[:1]) + RUSSIAN[1].encode()[:-1] + b"\n")
    assert (result.texts, result.reasons) == (RUSSIAN + RUSSIAN[:1], ["truncated_character"])


@pytest.mark.parametrize(
    ("early", "early_encoding", "late", "late_encoding"),
    [
        ([], "ascii", RUSSIAN, "cp1251"),
        ([], "ascii", ["图片", *CHINESE], "gbk"),
        ([], "ascii", JAPANESE, "iso2022_jp"),
        ([], "ascii", GERMAN, "utf-8"),
        (CHINESE, "utf-8", ["图片", *CHINESE], "gbk"),
        (GERMAN, "cp1252", GERMAN, "utf-8"),
        (["Café"], "cp1252", ["Příliš pozdě, zboží již odešlo", "Děkujeme za trpělivost"], "cp1250"),
    ],
)
def test_text_that_the_sample_missed(early, early_encoding, late, late_encoding):
    before, after = FILLER[:17_003], FILLER[17_003:]
    data = lines_of(early + before, early_encoding) + lines_of(late, late_encoding) + lines_of(after)
    result = read(data)
    assert (result.texts, result.dead) == (early + before + late + after, [])
    assert read(gzip.compress(data)).texts == result.texts
    with sizes(block=50_000, range=200_000):
        assert read_in_ranges(data).rows == result.rows


@pytest.mark.parametrize(
    ("usual", "encoding", "stray", "stray_encoding"),
    [(CHINESE, "gbk", "".join(TRADITIONAL), "big5"), (GERMAN, "cp1252", " ".join(RUSSIAN), "cp1251")],
)
def test_a_late_line_in_another_code_page_is_not_written_as_garbage(usual, encoding, stray, stray_encoding):
    lines = [f"{usual[number % 3]}{number}" for number in range(20_000)]
    data = lines_of(lines[:13_001], encoding) + lines_of([stray], stray_encoding) + lines_of(lines[13_001:], encoding)
    result = read(data)
    assert (result.texts, result.reasons) == (lines, ["ambiguous_encoding"])


def test_an_odd_letter_starts_no_search_if_its_line_is_utf8_beyond_accident():
    lines = [f"{CHINESE[number % 3]}{number}" for number in range(20_000)]
    lines[13_001] += " nǐ hǎo"
    with mock.patch.object(Judge, "_judge_surprises", side_effect=AssertionError):
        assert read(lines_of(lines)).texts == lines


@pytest.mark.parametrize("chunk", [300, 4097, 9000])
def test_a_search_on_several_cores_finds_the_first_lines_in_order(chunk):
    lines = [b"%099d" % (number // 2) for number in range(4000)]
    source = Source.of("in", b"\n".join(lines))
    with mock.patch.object(sampling, "_SEARCH_BYTES", chunk):
        found = sampling.search(source, range(source.size), LF, bytes.splitlines)
    assert found == lines[: 2 * len(found) : 2]
    assert 0 <= 99 * len(found) - sampling._ENOUGH_EVIDENCE < chunk


def test_a_rare_letter_is_vouched_for_once_and_hides_no_line_in_another_code_page():
    lines = [f"{GERMAN[number % 3]}{number}" for number in range(60_000)]
    lines[13_001:13_003] = ["Café Müller schließt früh"] * 2
    lines[50_001] = lines[13_001]
    stray = lines_of([" ".join(RUSSIAN)], "cp1251")
    data = lines_of(lines[:55_001], "cp1252") + stray + lines_of(lines[55_001:], "cp1252")
    result = read(data)
    assert result.reasons[-1:] == ["ambiguous_encoding"]
    assert set(result.texts) <= set(lines)
    with sizes(block=50_000, range=200_000):
        assert read_in_ranges(data).rows == result.rows


@pytest.mark.parametrize(("texts", "encoding"), [(RUSSIAN, "cp1251"), (GERMAN, "cp850"), (CHINESE, "gbk")])
def test_a_utf8_bom_before_a_later_legacy_line_is_framing(texts, encoding):
    result = read(lines_of(texts * 3, encoding) + b"\xef\xbb\xbf" + lines_of(texts, encoding))
    assert (result.texts, result.accounts[0].framing["bom"]) == (texts * 4, 3)


def test_reading_a_large_tables_header_starts_no_search():
    rows = [f"{number},{GERMAN[number % 3]}" for number in range(200_000)]
    rows[9_001] = "9001,Café"
    source = Source.of("in", lines_of(["id,text", *rows], "cp1252"))
    with mock.patch.object(Judge, "_judge_surprises", side_effect=AssertionError):
        assert list(table_headers(source, Options(format="csv"))) == [["id", "text"]]


@pytest.mark.parametrize("data", [random.Random(1).randbytes(5000), b"\x89PNG\r\n\x1a\n...", b"%PDF-1.7\nplain"])
def test_a_binary_file_is_one_dead_letter(data):
    result = read(data)
    assert (result.rows, [(letter.reason, letter.raw) for letter in result.dead]) == ([], [("binary_file", data)])


def test_codes_that_spell_no_language_are_written_and_flagged():
    rng = random.Random(1)
    codes = ["".join(rng.choices("etaoinsrdlcuémpvàèçüñö", k=7)) for _ in range(600)]
    result = read("\n".join(codes).encode("cp1252"))
    assert (result.texts, result.dead) == (codes, [])
    assert [doubt.kind for doubt in result.accounts[0].doubts] == ["uncertain_encoding"]


def test_lines_of_rarer_everyday_hanzi_stay_in_bulk():
    assert not sieve.is_suspect("".join(bytes([0xB0, trail]).decode("gbk") for trail in range(0xA1, 0xFF)))
