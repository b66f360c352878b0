"""Transforms for a user's own PCollection of bytes, in batch or streaming."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import apache_beam as beam

from ..decoding.core.errors import Rejected, SettingsError
from ..decoding.core.options import Options
from ..decoding.core.registry import FORMATS
from ..decoding.core.results import FLAG_NAMES, NO_FLAGS, PROVENANCE_COLUMNS, DeadLetter, Flag
from ..decoding.reading.payload import judge_payload, percent_decode_payload, strip_payload, transcode_payload
from ..decoding.reading.plain_payloads import plain_reader
from ..storage.inputs.rules import Rules
from .carrying import Carrier
from .counters import count
from .rows import Payload, Provenance, Record, as_dead_letter, split_outputs

Step = Callable[[Payload], Payload]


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


def as_payload(element: Any) -> Payload:
    """Accept bytes, text, a (name, bytes or text) pair, a Payload, or any row with a `raw` field."""
    if isinstance(element, Payload):
        return element
    if hasattr(element, "raw"):
        return _payload(element.raw, getattr(element, "source_file", None), getattr(element, "source_offset", None))
    if isinstance(element, tuple) and len(element) == 2 and isinstance(element[0], str):
        return _payload(element[1], element[0])
    return _payload(element)


def _payload(value: object, name: str | None = None, offset: int | None = None) -> Payload:
    if isinstance(value, str):
        return Payload(_utf8(value), name or "", offset or 0, "utf-8", value)
    if isinstance(value, bytes | bytearray | memoryview):
        return Payload(bytes(value), name or "", offset or 0)
    kinds = "bytes, str, a (name, bytes) pair or a row with a `raw` field"
    raise TypeError(f"a payload is {kinds}, not {type(value).__name__}; for another field, use Normalize(field=...)")


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")  # a lone surrogate is rejected later, like any bad byte


def _flags_of(row: Payload) -> Flag:
    return Flag(FLAG_NAMES.index(row.text_flags)) if row.text_flags in FLAG_NAMES else NO_FLAGS


def _with_flags(row: Payload, flags: Flag) -> str | None:
    return FLAG_NAMES[_flags_of(row) | flags]


def _letter(why: Rejected, row: Payload) -> DeadLetter:
    count("dead_letters")
    count(f"dead_letters.{why.reason}")
    why.encoding = why.encoding or row.source_encoding
    return DeadLetter.of(why, row.raw, row.source_file, row.source_offset)


def _payload_options(values: Mapping[str, Any]) -> Options:
    for name in {"format", *(name for kind in FORMATS.values() for name in kind.settings)} & values.keys():
        raise SettingsError(f"{name}: applies only to files; a payload is one record")
    return Options.parse(values)


def _apply(element: Any, step: Step, counter: str, raises: bool) -> Iterator[Any]:
    row = as_payload(element)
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
    def __init__(self, step: Step, counter: str) -> None:
        super().__init__()
        self._step, self._counter = step, counter
        self._handler: Any = None

    def expand(self, payloads: Any) -> Any:
        pardo = beam.FlatMap(_apply, self._step, self._counter, raises=self._handler is None)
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
    """Decodes the percent escapes in each payload's `text`. The options are the command line's flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(partial(percent_decode, options=_payload_options(options)), "percent_checked")


class Normalize(beam.PTransform):
    """All four steps: each payload becomes one record or one dead letter. Returns Normalized.

    With `field`, the payload is that field of a row, and both outputs keep the row's other fields.
    The options are the command line's flags.
    """

    def __init__(self, *, field: str | None = None, **options: Any) -> None:
        super().__init__()
        self._field, self._options = field, _payload_options(options)

    def expand(self, payloads: Any) -> Any:  # Beam would log a warning about `Normalized`
        provenance = Provenance(Rules(self._options))
        if self._field is None:
            return split_outputs(beam.ParDo(_NormalizePayloads(self._options)), payloads, Record).telling(provenance)
        carrier = Carrier(self._field, payloads.element_type)
        pardo = beam.ParDo(_NormalizeField(self._options, carrier))
        return split_outputs(pardo, payloads, carrier.types[Record], carrier.types[DeadLetter]).telling(provenance)


class _NormalizePayloads(beam.DoFn):
    def __init__(self, options: Options) -> None:
        self._options = options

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
        result = self._normalize(as_payload(element))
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
        result = self._normalize(payload)
        if value is None:
            result = Record._make((None, payload.source_file, payload.source_offset, None, None))
        row = self._carrier.join(result, element, values)
        return (row if type(result) is Record else as_dead_letter(row),)
