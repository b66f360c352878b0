"""The steps for a record that arrives alone, with no file around it."""

from functools import cache

from .charsets import bom_encoding
from .detection.detect import detect
from .detection.utf8 import is_surely_utf8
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

__all__ = [
    "detect_payload",
    "is_surely_utf8",
    "judge_payload",
    "percent_decode_payload",
    "strip_payload",
    "transcode_payload",
]


def detect_payload(raw: bytes, options: Options) -> str:
    return judge_payload(raw, options)[0]


def judge_payload(raw: bytes, options: Options) -> tuple[str, Flag]:
    """Return the encoding and any doubt of it, or raise Rejected if the bytes are not text or fit two encodings."""
    sample, is_partial = take_sample(Source.of("", raw))
    if is_partial and sample.isascii():
        sample = raw
    verdict = detect(sample, options.encoding, options.language)
    if verdict.encoding == BINARY:
        raise Rejected(Reason.BINARY_FILE, cause=verdict.evidence)
    if verdict.fallback or verdict.mixed:
        detail = f"This holds lines in both {verdict.label.replace(',', ' and ')}. Split it into lines first."
        raise Rejected(Reason.AMBIGUOUS_ENCODING, detail)
    if verdict.rivals:
        transcode(raw, verdict)
    return verdict.encoding, NO_FLAGS


def strip_payload(raw: bytes, encoding: str | None) -> tuple[int, int, str | None]:
    """Return where the text starts and stops, and its encoding if that is now known."""
    encoding = bom_encoding(raw) or encoding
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
