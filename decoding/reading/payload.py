"""The steps for a record that arrives alone, with no file around it."""

import re
from functools import cache, lru_cache

from ..core.charsets import ANY_BOM, bom_encoding, is_legacy
from ..core.errors import Rejected
from ..core.options import Options
from ..core.reasons import Reason
from ..core.results import NO_FLAGS, Flag
from ..core.source import Source
from ..detection.detect import detect, detect_lines
from ..detection.pages import obvious_page
from ..detection.ranking import Hints, rank
from ..detection.sampling import take_sample
from ..detection.statistics import FIRM
from ..detection.structure import file_type
from ..detection.utf8 import DAMAGED_SHARE, well_formed_share
from ..detection.verdict import BINARY, Verdict
from ..detection.wide import wide_encoding
from ..detection.words import distinct_words, high_bytes
from ..text.boms import trim
from ..text.percent import Escapes, judge_escapes, normalize_prefixes
from ..text.record import read_record
from ..text.transcode import transcode

_SHORT_BYTES = 200
_NOT_PLAIN = re.compile(rb"[\x00-\x08\x0a-\x1f]|<(?i:\?xml|meta)")
_PLAIN = re.compile(rb"[ ,.0-9]|^[^@%]*$")  # what rules out EBCDIC


def judge_short_payload(raw: bytes, languages: tuple[str, ...]) -> str | None:
    """Return the code page of one short line, if its words alone leave no doubt of it."""
    if len(raw) > _SHORT_BYTES or _NOT_PLAIN.search(raw) or not _PLAIN.search(raw) or file_type(raw):
        return None
    if raw.startswith(ANY_BOM) or wide_encoding(raw):
        return None
    return _judge_words(b" ".join(distinct_words(raw)), languages)


@lru_cache(maxsize=1 << 14)
def _judge_words(words: bytes, languages: tuple[str, ...]) -> str | None:
    if len(words.decode("utf-8", "ignore").encode()) == len(words):
        return None
    if not languages and well_formed_share(words) < DAMAGED_SHARE:
        if page := obvious_page(words):
            return page
        if len(high_bytes(words)) > 1:
            best = rank(words)[0]
            return best.encoding if best.probability >= FIRM and best.text else None
    verdict = detect_lines(words, Hints(languages))
    return verdict.encoding if is_legacy(verdict.encoding) and not (verdict.mixed or verdict.doubted) else None


def judge_payload(raw: bytes, options: Options) -> tuple[str, Flag]:
    """Return the encoding and any doubt of it, or raise Rejected if the bytes are not text or fit two encodings."""
    if not options.encoding and (found := judge_short_payload(raw, options.language)):
        return found, NO_FLAGS
    sample, is_partial = take_sample(Source.of("", raw))
    if is_partial and sample.isascii():
        sample = raw
    verdict = detect(sample, options.encoding, Hints(options.language))
    if verdict.encoding == BINARY or verdict.is_unknown:
        raise verdict.refusal()
    if verdict.fallback or verdict.mixed:
        detail = f"This holds text in both {verdict.label.replace(',', ' and ')}. Split it into lines or fields first."
        raise Rejected(Reason.AMBIGUOUS_ENCODING, detail)
    return verdict.encoding, transcode(raw, verdict)[2] if verdict.doubted else NO_FLAGS


def strip_payload(raw: bytes, encoding: str | None) -> tuple[int, int, str | None]:
    """Return where the text starts and stops, and its encoding if that is now known."""
    if (marked := bom_encoding(raw)) and not (marked == "utf-8" and encoding and is_legacy(encoding)):
        encoding = marked
    if not encoding:
        return 0, len(raw), None
    trimmed = trim(raw, encoding)
    return trimmed.start, trimmed.stop, "utf-8" if trimmed.marked_utf8 else encoding


def transcode_payload(raw: bytes, encoding: str, repair: bool) -> tuple[str, Flag]:
    verdict = Verdict(encoding, "setting", "an earlier step decided")
    text, _, flags = read_record(raw, lambda data: transcode(data, verdict, repair), repair)
    return text, flags


def percent_decode_payload(text: str, encoding: str | None, options: Options) -> tuple[str, Flag]:
    if options.percent == "text" and "%" not in text and not options.backslash_escapes:
        return text, NO_FLAGS
    verdict = cache(lambda: judge_escapes(normalize_prefixes(text, options), options, encoding or "utf-8"))
    return Escapes(options, verdict).decode(text)
