"""Carries the other fields of a user's row past Normalize, into both of its outputs."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Optional, get_args

from ..decoding.core.errors import SettingsError
from ..decoding.core.results import PROVENANCE_COLUMNS, DeadLetter
from ..decoding.core.unique import COLUMN_FORM, unused_name
from ..storage.core.beam_private import fields_of, row_type_of, untyped_row
from .rows import Payload, Record, values_of

_OUR_NAMES = {*Record._fields, *DeadLetter._fields}


class Carrier:
    """Takes a payload out of a row's `field`, and puts the other fields after those of the result."""

    def __init__(self, field: str, input_type: Any) -> None:
        self.field = field
        self.types: dict[type, Any] = {Record: Any, DeadLetter: Any}
        self._kept: dict[str, str] | None = None
        fields = fields_of(input_type)
        if fields is not None:
            self._kept = _kept_names(field, tuple(fields))
            others = {new: fields[old] for old, new in self._kept.items()}
            may_be_null = type(None) in get_args(fields[field]) or fields[field] is Any
            nulls = {}
            if may_be_null:  # a null payload gives a null text
                nulls = dict.fromkeys(("text", "source_encoding"), Optional[str])  # noqa: UP045
            self.types = {
                Record: row_type_of(Record.__annotations__ | nulls | others),
                DeadLetter: row_type_of(DeadLetter.__annotations__ | others),
            }

    def split(self, row: Any) -> tuple[Mapping[str, Any], Any]:
        """Return all the row's values, and that of the field."""
        values = values_of(row)
        _kept_names(self.field, tuple(values))  # refuses a row that lacks the field
        return values, values[self.field]

    def join(self, result: Record | DeadLetter, row: Any, values: Mapping[str, Any]) -> Any:
        """Return the result with the row's other fields after its own."""
        if self._kept is not None:
            return self.types[type(result)](*result, *map(values.__getitem__, self._kept))
        kept = _kept_names(self.field, tuple(values))
        joined = result._asdict() | {new: values[old] for old, new in kept.items()}
        return joined if isinstance(row, Mapping) else untyped_row(joined)


@lru_cache(maxsize=64)
def _kept_names(field: str, names: Collection[str]) -> dict[str, str]:
    """Map each field to keep to its new name: one that is ours too gains _2, as a table's column does."""
    if field not in names:
        raise SettingsError(f"field: the rows have no field {field!r}, only {', '.join(names)}")
    consumed = {field, "source_file", "source_offset"}
    for ours in (DeadLetter._fields, Payload._fields, PROVENANCE_COLUMNS):
        if set(ours) <= set(names):  # a row of our own, on its second pass
            consumed.update(ours)
    taken = {*_OUR_NAMES, *names}
    kept = {}
    for name in names:
        if name in consumed:
            continue
        kept[name] = name
        if name in _OUR_NAMES:
            kept[name] = unused_name(name, taken.__contains__, form=COLUMN_FORM)
    return kept
