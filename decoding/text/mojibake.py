"""Recognises text that was garbled before it reached us, and undoes what is reversible."""

import re

from ..bulk import sieve
from ..caching import cache_if_short
from ..charsets import try_decode
from ..detection.characters import has_odd_letters, text_cost
from ..detection.ranking import lead, rank
from ..results import NO_FLAGS, Flag

# U+FFFD, and what it looks like after a further misreading as GBK or Windows-1252.
_BEYOND_REPAIR = re.compile("\ufffd|锟斤拷|ï¿½")
_EAST_ASIAN_RUN = re.compile("[^\x00-\x7f]{2,}")
_LATIN_1_RUN = re.compile("[\xa1-\xfe]{4,}")
# A word in capitals that ends in an accent and a closing mark spells valid UTF-8 by accident.
_CAPITALS_THEN_MARK = re.compile("(?<=[A-ZÀ-Þ])[À-ß][”»«“’…®™\xa0](?![^\\W\\d_])")
_REQUIRED_GAIN = 10.0
_MAX_COST_PER_IDEOGRAPH = 9.0


@cache_if_short
def assess(text: str, repair: bool) -> tuple[str, Flag]:
    """Return the text, changed only if `repair` is set, and its flags."""
    if not sieve.is_suspect(text):
        return text, NO_FLAGS
    restored = _restore(text)
    hopeless = bool(_BEYOND_REPAIR.search(restored)) or any(map(_is_lossy, _EAST_ASIAN_RUN.findall(restored)))
    if repair and restored != text:
        return restored, Flag.REPAIRED | (Flag.DAMAGED if hopeless else NO_FLAGS)
    return text, Flag.DAMAGED if hopeless or restored != text else NO_FLAGS


def _restore(text: str) -> str:
    restored = _restore_western(text)
    # Some of GBK's byte pairs are UTF-8 too, so the two explanations compete.
    as_gbk = _LATIN_1_RUN.sub(lambda run: _gbk_read_as_latin_1(run[0]), text)
    if as_gbk != text:
        restored = min(restored, _restore_western(as_gbk), key=text_cost)
    restored = _EAST_ASIAN_RUN.sub(lambda run: _utf8_read_as_east_asian(run[0]), restored)
    return restored if restored.count("\ufffd") <= text.count("\ufffd") else text


def _restore_western(text: str) -> str:
    import ftfy  # loaded late: sound files never need it

    if not sieve.has_mojibake_pair(_CAPITALS_THEN_MARK.sub("", text)):
        return text
    # ftfy's other steps guess at lost bytes or rewrite control characters.
    restored, steps = ftfy.fix_encoding_and_explain(
        text, restore_byte_a0=False, replace_lossy_sequences=False, fix_c1_controls=False
    )
    if not steps or steps[:2] == [("encode", "latin-1"), ("decode", "windows-1252")]:
        return text
    return restored if text_cost(restored) < text_cost(text) else text


@cache_if_short
def _utf8_read_as_east_asian(run: str) -> str:
    for original in _original_bytes(run):
        restored = try_decode(original, "utf-8")
        if restored and not has_odd_letters(restored) and text_cost(restored) + _REQUIRED_GAIN < text_cost(run):
            return restored
    return run


def _is_lossy(run: str) -> bool:
    """Tell whether a run is such mojibake, but for a few bytes that the misreading lost."""
    for original in _original_bytes(run):
        intact = original.decode("utf-8", "ignore")
        is_mostly_utf8 = len(intact) >= 2 and len(intact.encode()) >= 0.75 * len(original)
        if is_mostly_utf8 and not has_odd_letters(intact) and 2 * text_cost(intact) < text_cost(run):
            return True
    return False


def _original_bytes(run: str) -> list[bytes]:
    found = []
    for misreading in ("gb18030", "cp932"):
        try:
            found.append(b"\x80".join(part.encode(misreading) for part in run.split("€")))
        except UnicodeEncodeError:
            continue
    return found


@cache_if_short
def _gbk_read_as_latin_1(run: str) -> str:
    original = run.encode("latin-1")
    restored = try_decode(original, "gb18030")
    is_alphabet_listing = list(run.lower()) == sorted(run.lower()) or list(run) == sorted(run)
    if not restored or is_alphabet_listing or text_cost(restored, "zh-hans") > _MAX_COST_PER_IDEOGRAPH * len(restored):
        return run
    readings = rank(original)
    is_chinese = readings[0].encoding == "gb18030" and lead(readings) > 2
    return restored if is_chinese and text_cost(restored) + _REQUIRED_GAIN < text_cost(run) else run
