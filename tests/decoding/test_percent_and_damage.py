import tracemalloc
from urllib.parse import quote

import pytest
from support import CHINESE, GERMAN, JAPANESE, RUSSIAN, collect, lines_of, read
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.reading.letters import replay
from utf8_beam.decoding.reading.payload import percent_decode_payload


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("text", "q=a+b%20é%2541中"),
        ("all", "q=a+b é%41中"),
        ("form", "q=a b é%41中"),
        ("off", "q=a+b%20%C3%A9%2541%u4E2D"),
    ],
)
def test_modes(mode, expected):
    result = read(b"q=a+b%20%C3%A9%2541%u4E2D\n", percent=mode)
    assert (result.texts, result.column("text_flags")) == ([expected], [None if mode == "off" else "percent_decoded"])


@pytest.mark.parametrize(
    ("words", "charset"),
    [
        (CHINESE, "gbk"),
        (JAPANESE, "cp932"),
        (JAPANESE, "euc_jp"),
        (["Müller", "Größe", "Köln"], "cp1252"),
        ([text.replace(" ", "_") for text in RUSSIAN], "cp1251"),
    ],
)
def test_escapes_are_pooled_to_find_their_encoding(words, charset):
    escaped = [f"GET /s?q={quote(word, encoding=charset)}&n=1%2F2" for word in words]
    assert read(lines_of(escaped)).texts == [f"GET /s?q={word}&n=1%2F2" for word in words]


def test_utf8_and_gbk_escapes_in_one_log():
    escaped = [f"/s?q={quote(word, encoding=charset)}" for charset in ("utf-8", "gbk") for word in CHINESE]
    assert read(lines_of(escaped)).texts == [f"/s?q={word}" for word in CHINESE * 2]


@pytest.mark.parametrize(
    "line",
    [
        "20%de remise",
        "rate=20%de",
        "echo %DATE% %CD%\\bin %DATE%%TIME%",
        "LIKE '%facture%' OR name='%ca'",
        "printf %8d %80s fmt=%9d",
        "100% 5%",
        "/a%E2%80%AEgpj.exe",
        "/a%C2%85%E2%80%A8%0A%00%1B%EF%BF%BD",
        "%u202E%u000A%uD83D",
        "/s?q=%E9%9B",
    ],
)
@pytest.mark.parametrize("company", ["plain", "/s?q=caf%C3%A9", "/s?q=M%FCller&city=K%F6ln"])
def test_what_is_doubtful_stays_as_written(line, company):
    result = read(lines_of([line, company]))
    assert (result.texts[0], result.column("text_flags")[0]) == (line, None)


@pytest.mark.parametrize("line", [b"caf%C3", b"%C3", b"q=%E4%B8", b"%FF", b"a%80b"])
def test_one_broken_escape_is_no_evidence_for_a_code_page(line):
    assert read(line, percent="all").reasons == ["invalid_escape"]


def test_one_sound_escape_is():
    assert read(b"/caf%E9").texts == ["/café"]


def test_a_bad_escape_in_all_mode_is_a_dead_letter():
    result = read(b"a%C3%A9\nb%C3\nc%uD800\n", percent="all")
    assert (result.texts, [letter.raw for letter in result.dead]) == (["aé"], [b"b%C3", b"c%uD800"])
    assert result.reasons == ["invalid_escape"] * 2


@pytest.mark.parametrize(
    ("text", "written", "misread"),
    [
        ("Le café est fermé", "utf-8", "cp1252"),
        ("It’s fine", "utf-8", "cp1252"),
        ("客户要求修改地址", "utf-8", "latin-1"),
        ("Заказ принят", "utf-8", "cp1251"),
        ("Заказ принят", "utf-8", "latin-1"),
        ("Größe geändert", "utf-8", "mac-roman"),
        ("id=7 用户登录成功 ok", "utf-8", "gbk"),
        ("文字化けしています", "utf-8", "cp932x"),
        ("テスト", "utf-8", "cp932x"),
        ("こんにちは世界", "utf-8", "cp932x"),
        ("id=7 用户登录成功", "gbk", "latin-1"),
        ("中文", "gbk", "latin-1"),
    ],
)
def test_mojibake_is_flagged_and_repaired_on_request(text, written, misread):
    garbled = text.encode(written).decode(misread.removesuffix("x"), "replace")
    kept, repaired = read(lines_of([garbled])), read(lines_of([garbled]), repair=True)
    assert (kept.texts, kept.column("text_flags")) == ([garbled], ["damaged"])
    if "\ufffd" in garbled:
        assert "damaged" in repaired.column("text_flags")[0]
    else:
        assert (repaired.texts, repaired.column("text_flags")) == ([text], ["repaired"])


@pytest.mark.parametrize("text", ["地址：锟斤拷锟斤拷", "lost \ufffd byte", "璁㈠崟宸插彂璐?"])
def test_what_is_beyond_repair_is_flagged_and_left(text):
    result = read(lines_of([text]), repair=True)
    assert (result.texts, result.column("text_flags")) == ([text], ["damaged"])


@pytest.mark.parametrize(
    "text",
    [
        "A “IRMÃ” e a MAÇÃ…",
        "AÇÃO, CORAÇÕES",
        "NESCAFÉ® «CAFÉ» OLÉ\xa0!",
        "„Gruß“ und Fuß…",
        "ÀÁÂÃÄÅÆÇ àáâãäå ÅÄÖåäö ¼½¾",
        "PÄÄÖÖ HÄÄYÖ ÜÇÜNCÜ",
        "à suivre\x85 demain",
        "Сім років, Сёмга, Рівне",
        "魑魅魍魎 饕餮 龌龊 耄耋 踟蹰",
        "髙﨑 薔薇 檸檬 躊躇 蒟蒻 繧繝",
        "鄱阳湖 亳州 濮阳 涪陵",
        "½ &amp; ＡＢＣ ﬁ",
    ],
)
def test_sound_text_is_never_altered(text):
    result = read(lines_of([text]), repair=True)
    assert (result.texts, result.column("text_flags")) == ([text], [None])


@pytest.mark.parametrize(("escapes", "charset"), [("%E4%B8%AD", "utf-8"), ("%D6%D0", "gbk"), ("%u4E2D", "utf-8")])
def test_a_long_run_of_escapes_takes_a_few_times_its_size(escapes, charset):
    def decoded(count):
        return percent_decode_payload(f"q={escapes * count} %uZZ", None, Options.parse({"percent_charset": charset}))[0]

    decoded(1)  # builds the tables
    tracemalloc.start()
    try:
        text, peak = decoded(20_000), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text == f"q={'中' * 20_000} %uZZ"
    assert peak < 20 * len(escapes) * 20_000


def test_the_evidence_for_one_very_long_field_is_not_cut_within_an_escape():
    text = "".join(CHINESE) * 1200
    assert read(f"{quote(text, encoding='gbk')}\n".encode()).texts == [text]


@pytest.mark.parametrize(
    ("options", "written", "expected"),
    [
        ({"backslash_escapes": True}, r"/\xE4\xB8\xAD?a=\x22%C3%A9\xE4 5%", r"/中?a=\x22é\xE4 5%"),
        ({"backslash_escapes": True}, r"C:\\xC3\\xA9", r"C:\\xC3\\xA9"),
        ({"backslash_escapes": True}, r"/s?q=\xB2\xD6\xBF\xE2\xB7\xA2\xBB\xF5", "/s?q=仓库发货"),
        ({"backslash_escapes": True, "percent": "all"}, r"\x22\xC3\xA9%20\x2541", '"é %41'),
        ({}, r"/\xE4\xB8\xAD/%25C3%25A9", r"/\xE4\xB8\xAD/%25C3%25A9"),
        ({"percent_layers": 2}, "/%25C3%25A9/%C3%A9/%2520/%25E4/%25u4E2D", "/é/é/%2520/%25E4/中"),
        ({"percent_layers": 2, "percent": "all"}, "%25C3%25A9%2520%252541", "é %41"),
        ({"percent_layers": 3}, "/%2525C3%2525A9", "/é"),
    ],
)
def test_other_kinds_of_escape(options, written, expected):
    assert read(lines_of([written]), **options).texts == [expected]


def test_a_record_that_is_mended_in_part_stays_damaged():
    garbled = "Árvíz után kérjük".encode().decode("cp1252", "ignore")
    result = read(lines_of([garbled, "Müller;cafÃ©"]), repair=True)
    assert result.texts[0].endswith(" után kérjük")
    assert (result.texts[1], result.column("text_flags")) == ("Müller;café", ["repaired,damaged", "repaired"])


def test_mojibake_of_mojibake_is_repaired():
    twice = "Größe".encode().decode("cp1252").encode().decode("cp1252")
    assert read(lines_of([twice]), repair=True).texts == ["Größe"]


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "texts", [CHINESE, JAPANESE, RUSSIAN, ["已删除 %s", "类型无效。", "而没有分支"], ["id,city", "1,Leeds", "2,York"]]
)
@pytest.mark.parametrize("harm", ["text mode", "8-bit CRLF", "8-bit LF", "lost byte"])
def test_damaged_utf16_is_never_written_as_sound(harm, texts, end, order):
    encoding = f"utf-16-{order}"
    data = "\ufeff".encode(encoding) + lines_of(texts * 2, encoding, end)
    data = {
        "text mode": data.replace(b"\n", b"\r\n"),
        "8-bit CRLF": data.replace(end.encode(encoding), b"\r\n"),
        "8-bit LF": data.replace(end.encode(encoding), b"\n"),
        "lost byte": data[:31] + data[32:],
    }[harm]
    result = read(data)
    assert result.dead
    assert {row["text"] for row in result.rows if not row["text_flags"]} <= {*texts, ""}


@pytest.mark.parametrize("text", ["ਪੰਜਾਬੀ ਭਾਸ਼ਾ", "ഊണ് കഴിച്ചു", "一刀一言，最开一", "魑魅魍魎饕餮龌龊"])
def test_sound_utf16_is_not_taken_for_shifted(text):
    assert read(f"{text}\n".encode("utf-16")).texts == [text]


@pytest.mark.parametrize(
    ("names", "places", "legacy"),
    [
        (["王芳", "刘洋", "陈静"], CHINESE, "gbk"),
        (["Иван", "и", "Анна"], RUSSIAN, "cp1251"),
        (["Zoë", "José", "Søren"], GERMAN, "cp1252"),
    ],
)
def test_a_utf8_column_beside_a_legacy_one_is_not_garbled(names, places, legacy):
    result = read(
        b"".join(b"%b,%b\n" % (name.encode(), place.encode(legacy)) for name, place in zip(names, places, strict=True))
    )
    assert len(result.dead) + result.column("text_flags").count("damaged") == 3


@pytest.mark.parametrize(
    ("raw", "replayed"),
    [
        ("Grüße aus Kö".encode()[:-1], []),
        ("le café".encode()[:-1], []),
        (CHINESE[0].encode()[:-1], []),
        (f"name: {CHINESE[0]}".encode()[:7], []),
        ("total 5 €".encode()[:-1], []),
        (RUSSIAN[0].encode()[:-1], []),
        ("le café".encode("cp1252"), ["le café"]),
        ("Müller".encode("cp1252"), ["Müller"]),
    ],
)
def test_a_replay_does_not_make_mojibake_of_a_cut_utf8_line(raw, replayed):
    (letter,) = read(lines_of(GERMAN) + raw + b"\n").dead
    assert collect(replay(letter, Options(encoding="cp1252"), None)).texts == replayed


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_8_bit_line_ends_and_no_bom_is_not_read_as_8_bit_text(encoding):
    result = read(b"".join(text.encode(encoding) + b"\n" for text in RUSSIAN * 2))
    assert result.dead
    assert set(result.texts) <= set(RUSSIAN)
