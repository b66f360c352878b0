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
