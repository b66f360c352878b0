"""Evidence that is no word, second pages, and text that was misread before it reached us."""

import pytest
from support import CHINESE, GERMAN, JAPANESE, RUSSIAN, lines_of, read

GREEK, THAI = ["Η παραγγελία σας στάλθηκε σήμερα"], ["เราได้จัดส่งสินค้าของคุณแล้ว"]
TURKISH = ["Siparişiniz bugün kargoya verildi", "teşekkür ederiz", "Yarın sabah ulaşır", "Çağrı merkezi", "Kırşehir"]
POLISH = ["Przesyłka została wysłana", "dziękujemy za cierpliwość", "Błąd połączenia", "Łódź"]


def misread(texts, written, shown):
    shows = [bytes([byte]).decode(shown, "ignore") or chr(byte) for byte in range(0x100)]
    return ["".join(shows[byte] for byte in each.encode(written)) for each in texts]


@pytest.mark.parametrize("width", [2, 3, 4, 7, 40])
@pytest.mark.parametrize(
    ("filler", "encoding", "words"),
    [("\xa0", "cp1252", ["Total", "Énergie", "Coal", "Gas"]), ("\u3000", "gbk", CHINESE), ("═", "cp866", RUSSIAN[:1])],
)
def test_padding_does_not_outvote_words(width, filler, encoding, words):
    texts = [f"{filler * width * (1 + number % 2)}{word};{number}" for number, word in enumerate(words * 5)]
    assert read(lines_of(texts, encoding)).texts == texts


@pytest.mark.parametrize("text", ["© Acme", "We don’t know", "the buyers’ list", "costs £40", "Zenith®"])
def test_an_everyday_sign_needs_no_warning(text):
    result = read(lines_of(["id,note", f"1,{text}"], "cp1252"))
    assert (result.texts[1], result.column("text_flags")) == (f"1,{text}", [None, None])


def test_console_lines_in_a_windows_log_are_read_and_flagged():
    console = ["Datei wurde gelöscht", "Zugriff auf Gerät verweigert"]
    result = read(lines_of(GERMAN * 4, "cp1252") + lines_of(console, "cp850"))
    assert result.texts == GERMAN * 4 + console
    assert result.column("text_flags")[-2:] == ["uncertain_encoding"] * 2


@pytest.mark.parametrize(
    ("texts", "written", "shown"),
    [
        (RUSSIAN, "cp1251", "cp1252"),
        (RUSSIAN, "koi8-r", "latin-1"),
        (GREEK, "cp1253", "cp1252"),
        (["ההזמנה שלך נשלחה היום בבוקר"], "cp1255", "cp1252"),
        (THAI, "cp874", "cp1252"),
        (TURKISH, "cp1254", "cp1252"),
        (POLISH, "cp1250", "cp1252"),
        (["倉庫今天上午已經發貨", "客戶要求修改收貨地址"], "big5", "latin-1"),
        (JAPANESE, "euc_jp", "latin-1"),
        *((RUSSIAN, "utf-8", shown) for shown in ("koi8-r", "cp866", "cp850")),
        (THAI, "utf-8", "cp874"),
        (["تم إرسال طلبك صباح اليوم"], "utf-8", "cp1256"),
    ],
)
def test_a_misreading_is_flagged_and_undone(texts, written, shown):
    garbled = misread(texts, written, shown)
    flagged, repaired = read(lines_of(garbled)), read(lines_of(garbled), repair=True)
    assert (flagged.texts, set(flagged.column("text_flags"))) == (garbled, {"damaged"})
    assert (repaired.texts, set(repaired.column("text_flags"))) == (texts, {"repaired"})


def test_the_files_page_beats_an_accident_of_utf8():
    texts = ["倉庫今天上午已經發貨", "客戶要求修改收貨地址", "git [<選項>] <base>"]
    assert read(lines_of(misread(texts, "big5", "cp1252")), repair=True).texts == texts


def test_sound_lines_among_misread_ones_stay():
    sound = ["Café Müller", "Það er þýðing", *RUSSIAN]
    assert read(lines_of(misread(RUSSIAN, "cp1251", "cp1252") + sound), repair=True).texts == RUSSIAN + sound


@pytest.mark.parametrize("count", [1, 50])
def test_a_bom_before_a_syslog_message_is_dropped(count):
    line = "Jan  2 10:00:00 host app: {}started"
    assert read(lines_of([line.format("\ufeff")] * count)).texts == [line.format("")] * count


@pytest.mark.parametrize("text", ["80%COTTON20%ELASTAN", "60%BAUMW40%ACRYL", "mix=50%ACRYL50%BAUMW", "30%ALU70%FE"])
def test_shares_are_no_escapes(text):
    texts = [f"{number};{text}" for number in range(200)] + ["GET /?q=M%FCller+K%F6ln+Stra%DFe"]
    assert read(lines_of(texts)).texts == [*texts[:-1], "GET /?q=Müller+Köln+Straße"]


@pytest.mark.parametrize(("rule", "words", "encoding"), [("＝", "销售报表", "gbk"), ("＝", "매출 보고서", "euc_kr")])
def test_double_byte_rules_do_not_outvote_words(rule, words, encoding):
    texts = ["REPORT", rule * 30, "1 200", rule * 30, f"{words} 500"]
    assert read(lines_of(texts, encoding)).texts == texts


@pytest.mark.parametrize(("symbol", "page"), [("Nº", "cp1145"), ("®", "cp037")])
def test_a_symbol_does_not_make_western_ebcdic_japanese(symbol, page):
    texts = [f"{number:04};{symbol}{number};12.50" for number in range(200)]
    assert read("\n".join(texts).encode(page)).texts == texts


@pytest.mark.parametrize("data", [b"status\x0eOKAY\x0fdone\nnext\n", b"\x0elqqqqk\x0f\nMenu\n\x0emqqqqj\x0f\n"])
def test_a_terminals_shifts_are_not_ebcdic(data):
    assert read(data).texts == data.decode().splitlines()


def test_short_iso_2022_cn_is_not_ebcdic():
    assert read(b"\x1b$)A\x0eVPND\x0f\n").texts == ["中文"]


def test_one_three_byte_kanji_does_not_turn_the_two_byte_ones_into_private_use():
    assert read(lines_of(JAPANESE, "euc_jp") + b"\x8f\xf4\xfb\n\xfc\xe2\xb6\xb6\n").texts[-2:] == ["髙", "髙橋"]


def test_katakana_beyond_the_sample_of_a_host_file_is_right_or_flagged():
    places = ["東京都", "大阪府", "株式会社", "北海道", "山田商店"]
    texts = [f"{number},{places[number % 5]},12" for number in range(60_000)]
    texts[34_567] = "9,ﾔﾏﾀﾞ ﾀﾛｳ"
    result = read("\n".join(texts).encode("cp939"))
    assert [at for at, flags in enumerate(result.column("text_flags")) if flags] in ([], [34_567])
    assert result.texts == texts or result.column("text_flags")[34_567] == "uncertain_encoding"


def test_greek_is_not_repaired_into_hebrew():
    texts = ["Ναι ή όχι", "ΣΗΜΑΙΕΣ"]
    assert read(lines_of(misread(texts, "utf-8", "latin-1"), "utf-8"), repair=True).texts == texts
