"""The steps for a record that arrives alone, with no file around it."""

from functools import cache

from .charsets import bom_encoding, is_legacy
from .detection.detect import detect
from .detection.ranking import Hints
from .detection.verdict import BINARY, Verdict
from .errors import Rejected
from .options import Options
from .reasons import Reason
from .results import NO_FLAGS, Flag
from .sampling import take_sample
from .source import Source
from .text.boms import trim
from .text.percent import Escapes, judge_escapes, with_plain_signs
from .text.record import read_record
from .text.transcode import transcode


def judge_payload(raw: bytes, options: Options) -> tuple[str, Flag]:
    """Return the encoding and any doubt of it, or raise Rejected if the bytes are not text or fit two encodings."""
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
    verdict = cache(lambda: judge_escapes(with_plain_signs(text, options), options, encoding or "utf-8"))
    return Escapes(options, verdict).decode(text)
