"""Transforms for a user's own PCollection of bytes, in batch or streaming."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self

import apache_beam as beam

from ..decoding.errors import Rejected
from ..decoding.options import Options
from ..decoding.payload import detect_payload, percent_decode_payload, strip_payload, transcode_payload
from ..decoding.results import FLAG_NAMES, NO_FLAGS, DeadLetter, Flag
from .counters import count
from .rows import Payload, Record, as_dead_letter, split_outputs

Step = Callable[[Payload], Payload]


def detect_encoding(row: Payload, options: Options) -> Payload:
    return row._replace(source_encoding=detect_payload(row.raw, options))


def strip_bom(row: Payload) -> Payload:
    if row.text is not None:
        return row._replace(text=row.text.lstrip("\ufeff"))
    start, stop, encoding = strip_payload(row.raw, row.source_encoding)
    return row._replace(raw=row.raw[start:stop], source_offset=row.source_offset + start, source_encoding=encoding)


def transcode(row: Payload, options: Options) -> Payload:
    """Use the encoding that an earlier step found, else the option, else detection."""
    encoding = row.source_encoding or detect_payload(row.raw, options)
    text, flags = transcode_payload(row.raw, encoding, options.repair)
    return row._replace(text=text, source_encoding=encoding, text_flags=_with_flags(row, flags))


def percent_decode(row: Payload, options: Options) -> Payload:
    if row.text is None:
        raise TypeError("PercentDecode needs text: put Transcode() before it")
    text, flags = percent_decode_payload(row.text, row.source_encoding, options)
    return row._replace(text=text, text_flags=_with_flags(row, flags))


def as_payload(element: Any) -> Payload:
    """Accept bytes, text, a Payload, or any row with a `raw` field, such as a dead letter."""
    if isinstance(element, Payload):
        return element
    if isinstance(element, bytes | bytearray):
        return Payload(bytes(element))
    if isinstance(element, str):
        return Payload(element.encode(), source_encoding="utf-8", text=element)
    if not hasattr(element, "raw"):
        raise TypeError(f"expected bytes, or a row with a `raw` field, not {type(element).__name__}")
    return Payload(element.raw, getattr(element, "source_file", None) or "", getattr(element, "source_offset", 0) or 0)


def _with_flags(row: Payload, flags: Flag) -> str | None:
    earlier = Flag(FLAG_NAMES.index(row.text_flags)) if row.text_flags in FLAG_NAMES else NO_FLAGS
    return FLAG_NAMES[earlier | flags]


def _apply(element: Any, steps: Sequence[Step], finish: Callable[[Payload], Any], raises: bool) -> Iterator[Any]:
    row = as_payload(element)
    try:
        for step in steps:
            row = step(row)
    except Rejected as why:
        if raises:
            raise ValueError(f"{why} To collect such records, use with_error_handler().") from None
        count("dead_letters")
        count(f"dead_letters.{why.reason}")
        why.encoding = why.encoding or row.source_encoding
        yield as_dead_letter(DeadLetter.of(why, row.raw, row.source_file, row.source_offset))
    else:
        yield finish(row)


def _counted(name: str, row: Payload) -> Payload:
    count(name)
    return row


def _as_record(row: Payload) -> Record:
    assert row.text is not None and row.source_encoding
    count("records")
    for flag in row.text_flags.split(",") if row.text_flags else ():
        count(f"records.{flag}")
    return Record(row.text, row.source_file, row.source_offset, row.source_encoding, row.text_flags)


class _Step(beam.PTransform):
    def __init__(self, step: Step, counter: str) -> None:
        super().__init__()
        self._step, self._finish = step, partial(_counted, counter)
        self._handler: Any = None

    def expand(self, payloads: Any) -> Any:
        pardo = beam.FlatMap(_apply, [self._step], self._finish, raises=self._handler is None)
        result = split_outputs(pardo, payloads, Payload)
        if self._handler is not None:
            self._handler.add_error_pcollection(result.dead_letters)
        return result.records


class _RejectingStep(_Step):
    def with_error_handler(self, handler: Any) -> Self:
        """Send DeadLetter rows to a Beam ErrorHandler. Without one, a bad record fails the job."""
        self._handler = handler
        return self


class DetectEncoding(_RejectingStep):
    """Sets each payload's `source_encoding`, judging it by its own bytes alone."""

    def __init__(self, *, encoding: str | None = None, language: str | Sequence[str] | None = None) -> None:
        options = Options.parse({"encoding": encoding, "language": language})
        super().__init__(partial(detect_encoding, options=options), "detected")


class StripBom(_Step):
    """Removes byte order marks and NUL padding from the start of each payload."""

    def __init__(self) -> None:
        super().__init__(strip_bom, "stripped")


class Transcode(_RejectingStep):
    """Sets each payload's `text`, decoding strictly."""

    def __init__(self, *, encoding: str | None = None, repair: bool = False) -> None:
        options = Options.parse({"encoding": encoding, "repair": repair})
        super().__init__(partial(transcode, options=options), "transcoded")


class PercentDecode(_RejectingStep):
    """Decodes the percent escapes in each payload's `text`."""

    def __init__(
        self,
        *,
        percent: str = "text",
        percent_charset: str | None = None,
        language: str | Sequence[str] | None = None,
        repair: bool = False,
    ) -> None:
        values = {
            "percent": percent,
            "percent_charset": percent_charset,
            "language": language,
            "repair": repair,
        }
        super().__init__(partial(percent_decode, options=Options.parse(values)), "percent_checked")


class Normalize(beam.PTransform):
    """All four steps: each payload becomes one Record or one DeadLetter. Returns Normalized."""

    def __init__(
        self,
        *,
        encoding: str | None = None,
        language: str | Sequence[str] | None = None,
        percent: str = "text",
        percent_charset: str | None = None,
        repair: bool = False,
    ) -> None:
        super().__init__()
        values = {"percent": percent, "percent_charset": percent_charset, "repair": repair}
        self._options = Options.parse({"encoding": encoding, "language": language, **values})

    def expand(self, payloads: Any) -> Any:  # Beam would log a warning about `Normalized`
        detect, decode, unescape = (
            partial(step, options=self._options) for step in (detect_encoding, transcode, percent_decode)
        )
        pardo = beam.FlatMap(_apply, [detect, strip_bom, decode, unescape], _as_record, raises=False)
        return split_outputs(pardo, payloads, Record)
