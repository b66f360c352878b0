"""Transforms for a user's own PCollection of bytes, in batch or streaming."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Unpack

import apache_beam as beam

from ..decoding.core.errors import Rejected
from ..decoding.core.options import Options
from ..decoding.core.reasons import Reason
from ..decoding.core.results import FLAG_NAMES, NO_FLAGS, PROVENANCE_COLUMNS, DeadLetter, Flag, kept_length
from ..decoding.reading.payload import judge_payload, percent_decode_payload, strip_payload, transcode_payload
from ..decoding.reading.plain_payloads import plain_reader
from ..storage.inputs.rules import Rules
from .carrying import Carrier
from .counters import count
from .describing import as_display_data
from .error_handling import Rejecting
from .keywords import Names, PayloadSettings, PercentSettings, require_taken, spelling_out
from .messages import as_rows, has_file_names, is_message
from .rows import Payload, Provenance, Record, as_dead_letter, split_outputs

Step = Callable[[Payload], Payload]

_LETTER_FIELDS = set(DeadLetter._fields)
_TORN = {Reason.TRUNCATED_ARCHIVE, Reason.CORRUPT_ARCHIVE, Reason.SHORT_RECORD, Reason.UNREADABLE_FILE}


def detect_encoding(row: Payload, options: Options) -> Payload:
    if row.text is not None:
        return row
    encoding, flags = judge_payload(row.raw, options)
    return row._replace(source_encoding=encoding, text_flags=_with_flags(row, flags))


def strip_bom(row: Payload) -> Payload:
    if row.text is not None:
        return row._replace(text=row.text.lstrip("\ufeff"))
    start, stop, encoding = strip_payload(row.raw, row.source_encoding)
    return row._replace(raw=row.raw[start:stop], source_offset=row.source_offset + start, source_encoding=encoding)


def transcode(row: Payload, options: Options) -> Payload:
    """Use the encoding that an earlier step found, else the option, else detection. Text is only checked."""
    row = row if row.source_encoding else detect_encoding(row, options)
    encoding = row.source_encoding or "utf-8"
    raw, read_as = (row.raw, encoding) if row.text is None else (_utf8(row.text), "utf-8")
    text, flags = transcode_payload(raw, read_as, options.repair)
    return row._replace(text=text, source_encoding=encoding, text_flags=_with_flags(row, flags))


def percent_decode(row: Payload, options: Options) -> Payload:
    if row.text is None:
        raise TypeError("PercentDecode needs text: put Transcode() before it")
    if Flag.PERCENT_DECODED in _flags_of(row):
        return row
    text, flags = percent_decode_payload(row.text, row.source_encoding, options)
    return row._replace(text=text, text_flags=_with_flags(row, flags))


def as_payload(element: Any, has_file_name: bool = False) -> Payload:
    """Accept bytes, text, a Payload, any row with a `raw` field, or a pair that `has_file_name`."""
    if isinstance(element, Payload):
        return element
    if hasattr(element, "raw"):
        return _payload(element.raw, getattr(element, "source_file", None), getattr(element, "source_offset", None))
    if has_file_name:
        return _payload(element[1], element[0])
    return _payload(element)


def _payload(value: object, name: str | None = None, offset: int | None = None) -> Payload:
    if isinstance(value, str):
        return Payload(_utf8(value), name or "", offset or 0, "utf-8", value)
    if isinstance(value, bytes | bytearray | memoryview):
        return Payload(bytes(value), name or "", offset or 0)
    if is_message(value):
        raise TypeError(
            "only Normalize takes messages, and it must know their type to keep their keys: give the step before it "
            ".with_output_types(tuple[bytes, bytes]) or (PubsubMessage). To name a source file, make a "
            "Payload(raw, source_file)"
        )
    kinds = "bytes, str or a row with a `raw` field"
    raise TypeError(f"a payload is {kinds}, not {type(value).__name__}; for another field, use Normalize(field=...)")


def _fragment(values: Mapping[str, Any]) -> DeadLetter | None:
    """Return a row as the dead letter that it is, if its `raw` is no whole record. It must not become one now."""
    if not values.keys() >= _LETTER_FIELDS:
        return None
    letter = DeadLetter._make(map(values.get, DeadLetter._fields))
    is_cut_short = letter.reason in _TORN or kept_length(letter.length) < letter.length
    return _counted(letter) if is_cut_short else None


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # a lone surrogate is rejected later, like any bad byte


def _flags_of(row: Payload) -> Flag:
    return Flag(FLAG_NAMES.index(row.text_flags)) if row.text_flags in FLAG_NAMES else NO_FLAGS


def _with_flags(row: Payload, flags: Flag) -> str | None:
    return FLAG_NAMES[_flags_of(row) | flags]


def _letter(why: Rejected, row: Payload) -> DeadLetter:
    why.encoding = why.encoding or row.source_encoding
    return _counted(DeadLetter.of(why, row.raw, row.source_file, row.source_offset))


def _counted(letter: DeadLetter) -> DeadLetter:
    count("dead_letters")
    count(f"dead_letters.{letter.reason}")
    return letter


def _apply(element: Any, step: Any, counter: str, has_file_name: bool, raises: bool) -> Iterator[Any]:
    row = as_payload(element, has_file_name)
    try:
        row = step(row)
    except Rejected as why:
        if raises:
            raise ValueError(f"{why} To collect such records, use with_error_handler().") from None
        yield as_dead_letter(_letter(why, row))
    else:
        count(counter)
        yield row


class _Step(beam.PTransform):
    _handler: Any = None

    def __init__(self, step: Step, counter: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self._step, self._counter, self._settings = step, counter, settings

    def display_data(self) -> dict[str, Any]:
        return as_display_data(self._settings)

    def expand(self, payloads: Any) -> Any:
        pardo = beam.FlatMap(_apply, self._step, self._counter, has_file_names(payloads), raises=self._handler is None)
        result = split_outputs(pardo, payloads, Payload)
        if self._handler is not None:
            self._handler.add_error_pcollection(result.dead_letters)
        return result.records


class _RejectingStep(_Step, Rejecting):
    """Without an error handler, a bad payload fails the job."""

    def __init__(self, step: Callable[..., Payload], counter: str, settings: Mapping[str, Any]) -> None:
        super().__init__(partial(step, options=Options.parse(settings)), counter, settings)


class DetectEncoding(_RejectingStep):
    """Sets each payload's `source_encoding`, judging it by its own bytes alone. Gives Payload rows.

    A payload that is no text, or that fits two encodings, goes to `with_error_handler`, or else fails the job.

    Args:
        encoding: Skip detection. A BOM still wins.
        language: What the data is written in, such as `zh`, to help detection.

    Example:
        >>> payloads | DetectEncoding(language="ja") | beam.Map(lambda row: row.source_encoding)
    """

    def __init__(self, *, encoding: str | None = None, language: Names | None = None) -> None:
        super().__init__(detect_encoding, "detected", {"encoding": encoding, "language": language})


class StripBom(_Step):
    """Removes byte order marks and NUL padding from the start of each payload. Gives Payload rows.

    Example:
        >>> payloads | DetectEncoding() | StripBom() | Transcode()
    """

    def __init__(self) -> None:
        super().__init__(strip_bom, "stripped", {})


class Transcode(_RejectingStep):
    """Sets each payload's `text`, decoding strictly. Gives Payload rows.

    A payload that does not decode goes to `with_error_handler`, or else fails the job.

    Args:
        encoding: For payloads whose `source_encoding` no earlier step has set. Default: detected.
        repair: Undo reversible mojibake.

    Example:
        >>> payloads | Transcode(encoding="gbk") | beam.Map(lambda row: row.text)
    """

    def __init__(self, *, encoding: str | None = None, repair: bool = False) -> None:
        super().__init__(transcode, "transcoded", {"encoding": encoding, "repair": repair})


@spelling_out
class PercentDecode(_RejectingStep):
    """Decodes the percent escapes in each payload's `text`. Gives Payload rows.

    Escapes that spell no text go to `with_error_handler`, or else fail the job.

    Args:
        **settings

    Example:
        >>> payloads | Transcode() | PercentDecode(percent="form", percent_charset="gbk")
    """

    def __init__(self, **settings: Unpack[PercentSettings]) -> None:
        require_taken(settings, PercentSettings, "PercentDecode")
        super().__init__(percent_decode, "percent_checked", settings)


@spelling_out
class Normalize(Rejecting):
    """All four steps: each payload becomes one record or one dead letter. Gives Normalized.

    It takes bytes, text, rows, Kafka's (key, value) pairs and PubsubMessage. Both outputs keep a message's key or
    attributes, and a null payload, such as a tombstone, gives a null `text`.

    Args:
        field: The field of a row or dict that holds the payload. Both outputs keep its other fields.
        **settings

    Example:
        >>> records, dead_letters = pipeline | ReadFromKafka(config, ["orders"]) | Normalize(language="zh")
    """

    def __init__(self, *, field: str | None = None, **settings: Unpack[PayloadSettings]) -> None:
        super().__init__()
        require_taken(settings, PayloadSettings, "Normalize")
        self._field, self._settings, self._options = field, settings, Options.parse(settings)

    def display_data(self) -> dict[str, Any]:
        return as_display_data({"field": self._field, **self._settings})

    def expand(self, payloads: Any) -> Any:  # Beam would log a warning about `Normalized`
        payloads, message_field = as_rows(payloads)
        field = self._field or message_field
        if field is None:
            pardo = beam.ParDo(_NormalizePayloads(self._options, has_file_names(payloads)))
            result = split_outputs(pardo, payloads, Record)
        else:
            carrier = Carrier(field, payloads.element_type)
            pardo = beam.ParDo(_NormalizeField(self._options, carrier))
            result = split_outputs(pardo, payloads, carrier.types[Record], carrier.types[DeadLetter])
        return self._routed(result.telling(Provenance(Rules(self._options))))


class _NormalizePayloads(beam.DoFn):
    def __init__(self, options: Options, has_file_name: bool = False) -> None:
        self._options, self._has_file_name = options, has_file_name

    def setup(self) -> None:
        self._read_bytes = plain_reader(self._options)
        self._read_text = plain_reader(Options.parse(self._options.settings | {"encoding": "utf-8"}))

    def start_bundle(self) -> None:
        self._by_flags: dict[str | None, int] = defaultdict(int)  # one of Beam's counters costs as much as a payload

    def process(self, element: Any) -> Any:
        try:
            if type(element) is bytes and (plain := self._read_bytes(element)):  # most of the time goes on this case
                text, encoding, flags = plain
                self._by_flags[flags] += 1
                return (tuple.__new__(Record, (text, "", 0, encoding, flags)),)
        except Rejected:
            pass  # it comes again below, and becomes a dead letter
        may_be_letter = hasattr(element, "reason") and hasattr(element, "_asdict")
        fragment = _fragment(element._asdict()) if may_be_letter else None
        result = fragment or self._normalize(as_payload(element, self._has_file_name))
        return (result if type(result) is Record else as_dead_letter(result),)

    def finish_bundle(self) -> None:
        for flags, amount in self._by_flags.items():
            for name in ("records", *(f"records.{flag}" for flag in (flags.split(",") if flags else ()))):
                count(name, amount)

    def _normalize(self, row: Payload) -> Record | DeadLetter:
        raw, name, offset, encoding, text, flags = row
        try:
            if text is None:
                plain = None if flags else self._read_bytes(raw)
            else:
                plain = None if flags or encoding != "utf-8" else self._read_text(_utf8(text))
            if plain:
                text, encoding, flags = plain
            else:
                row = strip_bom(detect_encoding(row, self._options))
                row = transcode(row, self._options)
                _, name, offset, encoding, text, flags = percent_decode(row, self._options)
        except Rejected as why:
            return _letter(why, row)
        self._by_flags[flags] += 1
        return Record._make((text, name, offset, encoding, flags))


class _NormalizeField(_NormalizePayloads):
    def __init__(self, options: Options, carrier: Carrier) -> None:
        super().__init__(options)
        self._carrier = carrier

    def process(self, element: Any) -> Any:
        values, value = self._carrier.split(element)
        payload = _payload(b"" if value is None else value, values.get("source_file"), values.get("source_offset"))
        if payload.text is not None and values.keys() >= set(PROVENANCE_COLUMNS):  # we have decoded it before
            payload = payload._replace(source_encoding=values["source_encoding"], text_flags=values["text_flags"])
        fragment = _fragment(values) if self._carrier.field == "raw" else None
        result = fragment or self._normalize(payload)
        if value is None:
            result = Record._make((None, payload.source_file, payload.source_offset, None, None))
        row = self._carrier.join(result, element, values)
        return (row if type(result) is Record else as_dead_letter(row),)
