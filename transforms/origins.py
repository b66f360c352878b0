"""Lets WriteNormalized find out where its rows came from, whatever steps a user has put in between."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..storage.beam_private import upstream_of
from ..storage.inputs.rules import Rules
from .rows import Normalized

_ATTRIBUTE = "utf8_beam_origin"


@dataclass(frozen=True, eq=False)
class Origin:
    """One use of a transform that gives Normalized."""

    rules: Rules
    receipts: Any = None
    """For files: a PCollection of sealed lists of FileReceipt."""
    left_out: Any = None
    """For files: a PCollection of the paths that were matched and not read."""
    headers: dict[str, str] = field(default_factory=dict)
    """For a table: each column's name in the files, by the name of its field."""

    def of(self, result: Normalized) -> Normalized:
        for rows in result:
            setattr(rows, _ATTRIBUTE, self)
        return result


def origins_of(rows: Sequence[Any]) -> list[Origin]:
    """The nearest comes first."""
    return list(dict.fromkeys(filter(None, (getattr(each, _ATTRIBUTE, None) for each in upstream_of(rows)))))
