"""Decodes one record under a verdict, or says why it cannot. The fast paths must agree with this."""

import codecs
import re

from ..bulk import sieve
from ..charsets import decode, is_legacy, is_single_byte, try_decode, unit_size
from ..detection.ranking import SOUND_COST_PER_BYTE, cost_as, rank
from ..detection.utf8 import CESU_PAIR, is_damaged_utf8, is_real_utf8
from ..detection.verdict import Verdict
from ..detection.words import high_bytes, telling_words
from ..errors import Rejected
from ..reasons import Reason
from ..results import NO_FLAGS, Flag
from ..terminal import printable
from ..widths import is_narrow_line

_EXCERPT = 40
_MISFIT_BYTES = 12
_MISFIT_LEAD_PER_BYTE = 1.8
_MISFIT_LEAD = 30.0
_SHIFT = re.compile(rb"\x1b(?:\$|\(I)")

Decoded = tuple[str, str, Flag]
"""A record's text, the encoding that gave it, and its flags."""


def is_surprising(raw: bytes, verdict: Verdict) -> bool:
    """Tell whether a record holds something that the verdict's evidence did not cover."""
    if verdict.encoding == "ascii":
        return not raw.isascii() or bool(_SHIFT.search(raw))
    if verdict.is_given or raw.isascii():
        return False
    text = try_decode(raw, verdict.encoding)
    if text is None:
        return verdict.encoding == "utf-8"
    if verdict.familiar is None:
        return False
    strangers = set(text) - verdict.familiar
    return any(char >= "\x80" and (char < "\u0800" or verdict.encoding != "utf-8") for char in strangers)


def transcode(raw: bytes, verdict: Verdict, repair: bool = False) -> Decoded:
    """Decode a record, or raise Rejected."""
    encoding = verdict.encoding
    if verdict.fallback and is_surprising(raw, verdict):
        return transcode(raw, verdict.fallback, repair)
    if is_legacy(encoding) and not raw.isascii():
        encoding = _encoding_of_line(raw, verdict)
    if repair and encoding == "utf-8":
        raw = CESU_PAIR.sub(_join_surrogates, raw)
    try:
        text = decode(raw, encoding)
    except UnicodeDecodeError as error:
        raise _invalid(raw, error, encoding) from None
    if unit_size(encoding) > 1:
        if text.startswith("\ufffe") or (sieve.is_suspect(text) and is_narrow_line(raw)):
            raise Rejected(Reason.MIXED_WIDTH, encoding=encoding)
    elif is_legacy(encoding) and not verdict.is_given and not raw.isascii():
        _require_unrivalled(raw, text, verdict)
    return text, encoding, NO_FLAGS


def _encoding_of_line(raw: bytes, verdict: Verdict) -> str:
    legacy = verdict.encoding
    if try_decode(raw, "utf-8") is not None:
        if raw.startswith(codecs.BOM_UTF8):
            return "utf-8"
        return "utf-8" if not verdict.is_given and is_real_utf8(raw, legacy, verdict.mixed) else legacy
    return "utf-8" if verdict.mixed and is_damaged_utf8(raw, legacy) else legacy


def _require_unrivalled(raw: bytes, text: str, verdict: Verdict) -> None:
    for rival in (*verdict.rivals, *_better_fit(raw, text, verdict)):
        other = try_decode(raw, rival)
        if other is not None and other != text:
            at = next((at for at, pair in enumerate(zip(text, other, strict=False)) if pair[0] != pair[1]), 0)
            one, two = (printable(each[max(0, at - _EXCERPT // 2) :][:_EXCERPT]) for each in (text, other))
            raise Rejected(
                Reason.AMBIGUOUS_ENCODING, None, verdict.encoding, rival=rival, reading=one, rival_reading=two
            )


def _better_fit(raw: bytes, text: str, verdict: Verdict) -> list[str]:
    """Catch a line that is plainly in another legacy encoding than the rest of its file."""
    stands_out = sieve.is_suspect(text) or (is_single_byte(verdict.encoding) and is_surprising(raw, verdict))
    if not stands_out or len(high_bytes(raw)) < _MISFIT_BYTES:
        return []
    words = telling_words(raw)
    best = rank(words)[0]
    evidence = len(high_bytes(words))
    lead = cost_as(words, verdict.encoding) - best.cost
    is_better = lead > max(_MISFIT_LEAD, _MISFIT_LEAD_PER_BYTE * evidence)
    return [best.encoding] if is_better and best.cost < SOUND_COST_PER_BYTE * evidence else []


def _join_surrogates(pair: re.Match[bytes]) -> bytes:
    return pair[0].decode("utf-8", "surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16").encode()


def _invalid(raw: bytes, error: UnicodeDecodeError, encoding: str) -> Rejected:
    bad = raw[error.start : min(max(error.end, error.start + 1), error.start + 4)]
    if encoding == "utf-8" and CESU_PAIR.match(raw, error.start):
        advice = "It starts a surrogate pair (CESU-8); try --repair."
        return Rejected(Reason.INVALID_BYTES, encoding=encoding, at=error.start, bad=bad, advice=advice)
    is_cut = error.reason.startswith(("incomplete", "unexpected end", "truncated"))
    reason = Reason.TRUNCATED_CHARACTER if is_cut else Reason.INVALID_BYTES
    return Rejected(reason, encoding=encoding, at=error.start, bad=bad)
