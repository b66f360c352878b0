"""What an output holds, as each commit records it."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

import pyarrow as pa

from ..decoding.core.reasons import Reason
from ..decoding.core.source import holder_among
from .inputs.content import Content
from .job import DEFAULT_MAX_DEAD_RATIO
from .parts.schemas import record_schema
from .stores.base import UNLISTABLE, Entry


class Presence(StrEnum):
    """What the path at which a file was last seen holds now, as far as any run has looked."""

    THERE = "there"
    SPOILT = "spoilt"
    """Nothing that could take its place: the path is empty, broken or unreadable."""
    OUSTED = "ousted"
    """Another held file."""


class Held(NamedTuple):
    """One input file whose rows are in the output."""

    path: str
    size: int
    version: str
    real: str | None = None
    stamp: int = 0
    presence: str = Presence.THERE
    origin: str | None = None
    """The name that it would have had, if another file had not had it first."""
    has_moved: bool = False
    is_rotated: bool = False
    content: Content | None = None
    commit: int = 0
    settings: str = ""
    members: dict[str, str] | None = None
    """The settings of each member, by what follows the file's name in the member's."""
    replays: tuple[dict[str, Any], ...] = ()
    parts: tuple[str, ...] = ()
    is_incomplete: bool = False
    """Whether a part of its rows was lost, so that it has to be read again."""
    records: int = 0
    reasons: dict[str, int] | None = None
    input_bytes: int = 0
    dead_bytes: int = 0
    doubts: tuple[str, ...] = ()
    is_over_ratio: bool = False
    """Whether its dead letters put a run over the limit."""
    outage: str | None = None
    """Why what came after it at its path could not be taken."""
    is_accepted: bool = False
    encoding: str | None = None
    """Only if the verdict was firm."""
    header: tuple[str, ...] = ()
    written_header: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        return self.real or self.path

    @property
    def is_unread(self) -> bool:
        """Whether it has never been opened, so that its one dead letter stands for no bytes that we hold."""
        return Reason.UNREADABLE_FILE in (self.reasons or ())

    @property
    def has_rows(self) -> bool:
        return bool(self.records or self.reasons) and not self.is_unread

    def seen_at(self, entry: Entry, presence: Presence = Presence.THERE, outage: str | None = None) -> "Held":
        is_news = outage and (outage, entry.size, entry.version) != (self.outage, self.size, self.version)
        return self._replace(
            path=entry.path,
            size=entry.size,
            version=entry.version,
            real=self.real if entry.version == UNLISTABLE else entry.real,
            stamp=entry.stamp,
            presence=presence,
            outage=outage,
            is_accepted=self.is_accepted and not is_news,
        )

    def is_listed_as(self, entry: Entry) -> bool:
        return (self.size, self.version) == (entry.size, entry.version)

    def is_untouched(self, entry: Entry) -> bool:
        """A file of the same size and time may have been put in its place, but not with the same stamp."""
        return self.is_listed_as(entry) and self.stamp in (0, entry.stamp)


_SHARED = [Held._fields.index(name) for name in ("parts", "header", "written_header")]


@dataclass
class Ledger:
    format: str | None = None
    columns: list[str] = field(default_factory=list)
    """Empty where a record is just `text`."""
    added: str = ""
    """The columns that a user's pipeline added, as a serialized Arrow schema in hex."""
    files: dict[str, Held] = field(default_factory=dict)
    """By name, which is the `source_file` of its rows."""
    parts: dict[str, int] = field(default_factory=dict)
    """The size of each."""
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Options by fingerprint, so that a replay reads as the run did."""
    max_dead_ratio: float = DEFAULT_MAX_DEAD_RATIO
    is_version_1: bool = False

    def copy(self) -> Self:
        return replace(self, files=dict(self.files), parts=dict(self.parts), settings=dict(self.settings))

    def held_parts(self) -> set[str]:
        return {part for parts in {held.parts for held in self.files.values()} for part in parts}

    def has_file_under(self, path: str) -> bool:
        return any(f"{held.path}/".startswith(f"{path}/") for held in self.files.values())

    def holder_of(self, source_file: str) -> str:
        return holder_among(self.files, source_file)

    @property
    def schema(self) -> pa.Schema:
        """That of records/ and superseded/."""
        return record_schema(self.format, self.columns, self.added)

    def to_json(self) -> dict[str, Any]:
        lists: dict[Hashable, int] = {}  # packed files share their parts, and a feed's files their header
        rows = []
        for name, held in self.files.items():
            row: list[Any] = [None if name == held.path else name, *held]
            for at in _SHARED:
                row[at + 1] = lists.setdefault(row[at + 1], len(lists))
            rows.append(row)
        used = {key for held in self.files.values() for key in (held.settings, *(held.members or {}).values())}
        settings = {key: options for key, options in self.settings.items() if key in used}
        return vars(self) | {"files": rows, "settings": settings, "fields": Held._fields, "lists": list(lists)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Take `stored` apart on the way, because with many files it is larger than the ledger."""
        values = dict(stored)
        fields, lists = values.pop("fields"), list(map(tuple, values.pop("lists")))
        files = {}
        rows = values.pop("files")
        rows.reverse()
        while rows:
            name, *row = rows.pop()
            held = dict(zip(fields, row, strict=True))
            held |= {key: held[key] and sys.intern(held[key]) for key in ("presence", "settings", "encoding")}
            held |= {Held._fields[at]: lists[held[Held._fields[at]]] for at in _SHARED}
            held |= {"replays": tuple(held["replays"]), "doubts": tuple(held["doubts"])}
            held["content"] = held["content"] and Content(*held["content"])
            files[name or held["path"]] = Held(**held)
        return cls(**values, files=files)
