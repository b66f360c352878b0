"""The counted model, and what detection says of its own doubt."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CHINESE, GERMAN, JAPANESE, RUSSIAN, lines_of, read
from utf8_beam.decoding.core.languages import languages
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.core.results import Flag
from utf8_beam.decoding.core.source import Source
from utf8_beam.decoding.detection import model, statistics
from utf8_beam.decoding.reading.payload import judge_payload
from utf8_beam.decoding.reading.read import read_file

TIED = b"id;name\n1;plain\n2;Gintar\xeb\n"  # ë in cp1252, ė in cp1257
LOG = [f"request {number} finished normally" for number in range(40)]


@pytest.mark.skipif(not model.native, reason="installed without a C compiler")
@given(st.lists(st.sampled_from([*CHINESE, *GERMAN, *RUSSIAN, *"£’ AÉß中ｱשְׁ😀"]) | st.text(max_size=4)).map("".join))
def test_native_and_ordinary_costs_agree(text):
    assert model.costs([text])[0].tolist() == model.costs_with_numpy(text).tolist()


def test_the_model_is_small_and_its_columns_are_the_languages():
    assert model.PATH.stat().st_size <= 8_000_000
    assert model.model().entries[:, 0].max() + 1 == len(languages())
    for name, text in {"de": GERMAN[1], "ru": RUSSIAN[1], "ja": JAPANESE[0], "ko": "주문이 접수되었습니다"}.items():
        assert languages()[model.costs([text])[0].argmin()].name == name


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (["ΠΛΗΡΩΜΗ ΛΟΓΑΡΙΑΣΜΟΥ", "ΜΕΤΑΦΟΡΑ ΧΡΗΜΑΤΩΝ"], "cp1253"),
        (["ŁUKASZ WIŚNIEWSKI;ŁÓDŹ", "MAŁGORZATA DĄBROWSKA;GDAŃSK"], "cp852"),
        (["ĮMOKA UŽ ŠILDYMĄ", "SĄSKAITA FAKTŪRA"], "cp1257"),
        (["Cost (£k),Saving (£k)"], "cp1252"),
        (["a§Leeds§1", "b§York§2"], "cp1252"),
        ([f"{number},{'男女'[number % 2]}" for number in range(200)], "gbk"),
        (["שָׁלוֹם עֲלֵיכֶם וּבְרָכָה"], "cp1255"),
        (["0001 BJØRN SØRENSEN    KØBENHAVN", "0002 ÅSE KJÆR          ÅRHUS"], "cp1142"),
        (["0001 SOCIÉTÉ GÉNÉRALE", "0002 livraison prévue à Besançon"], "cp1147"),
    ],
)
def test_names_capitals_and_symbols(texts, encoding):
    result = read(lines_of(texts, encoding))
    assert (result.texts, result.dead) == (texts, [])


def test_unaccented_words_settle_a_close_call():
    assert read(b"Dovil\xeb\n").column("text_flags") != [None]
    result = read("Dovilė buvo labai gera mokytoja ir visada turi laiko vaikams\n".encode("cp1257"))
    assert (result.texts[0][:6], result.column("text_flags")) == ("Dovilė", [None])


def test_doubt_of_the_escapes_is_flagged_too():
    result = read(b"/s?q=Gintar%EB\n/plain\n")
    assert result.column("text_flags") == ["percent_decoded,uncertain_encoding", None]
    assert [doubt.fix for doubt in result.accounts[0].doubts] == [{"percent_charset": "cp1257"}]


def test_a_sure_file_has_no_doubt():
    result = read(lines_of(RUSSIAN, "cp1251"))
    assert result.accounts[0].confidence > 0.999
    assert (result.accounts[0].doubts, set(result.column("text_flags"))) == ([], {None})


def test_doubt_flags_only_the_records_that_differ_and_shows_both_readings():
    result = read(TIED)
    (doubt,), account = result.accounts[0].doubts, result.accounts[0]
    assert result.column("text_flags") == [None, None, "uncertain_encoding"]
    assert 0.5 < account.confidence < statistics.SURE
    assert dict(doubt.readings) == {"cp1257": "2;Gintarė", "cp1252": "2;Gintarë"}
    assert read(TIED, **doubt.fix).column("text_flags") == [None] * 3


def fed(data, *feed):
    *outputs, account = read_file(Source.of("in", data), Options(feed_encodings=feed))
    return outputs[0].columns["text"].to_pylist(), account


@pytest.mark.parametrize(("feed", "name"), [("cp1252", "Gintarë"), ("cp1257", "Gintarė"), ("utf-8,cp1257", "Gintarė")])
def test_the_feed_settles_an_unsure_file_but_never_makes_it_firm(feed, name):
    texts, account = fed(TIED, feed)
    assert (texts[-1], account.decided_by, account.doubts) == (f"2;{name}", "feed", [])
    assert account.confidence < statistics.FIRM


def test_the_feed_never_overrules_a_firm_verdict():
    texts, account = fed(lines_of(["Rückgabe"], "cp850"), "cp1250", "utf-16-le", "unknown")
    assert (texts, account.decided_by) == (["Rückgabe"], "statistics")


def test_the_feed_names_the_page_among_those_that_read_alike():
    assert fed(lines_of(GERMAN, "cp1250"), "cp1250")[1].encoding == "cp1250"


@pytest.mark.parametrize("line", [b"stray %c byte", b"stray%c", b"fini%cshed", b"request 1%c2"])
def test_a_lone_stray_byte_is_at_best_uncertain(line):
    trials = {byte: read(lines_of(LOG) + line % byte + b"\n") for byte in range(0x80, 0x100)}
    assert all(result.texts[: len(LOG)] == LOG for result in trials.values())
    silent = [result.texts[-1] for result in trials.values() if not result.dead and not result.rows[-1]["text_flags"]]
    assert silent == (["stray £ byte", "stray © byte"] if b" %c " in line else [])


def test_charset_normalizer_finds_a_page_outside_the_model():
    texts = ["Le délai prévu a été dépassé, la pièce sera livrée très tôt à côté du dépôt général"]
    assert read(lines_of(texts, "hp-roman8")).texts == texts
    with mock.patch.object(statistics, "proposed_pages", lambda words: []):
        assert read(lines_of(texts, "hp-roman8")).texts != texts


@pytest.mark.parametrize(("texts", "encoding"), [(CHINESE, "gb18030"), (RUSSIAN, "cp866"), (GERMAN, "cp850")])
def test_a_short_payload_is_judged_as_a_file_is(texts, encoding):
    assert {judge_payload(text.encode(encoding), Options()) for text in texts} == {(encoding, 0)}


def test_an_unsure_payload_is_flagged():
    assert judge_payload(b"2;Gintar\xeb", Options())[1] == Flag.UNCERTAIN_ENCODING
