"""Reads the ledgers of format versions 1 and 2. They are JSON, with one entry for a file and all its members."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...decoding.core.results import Content
from ..core.folder import commit_of
from ..log.state import EMPTY, Location, Standing
from ..stores.base import UNLISTABLE, Entry


class OlderFile(NamedTuple):
    name: str
    location: Location
    commit: int
    settings: str
    parts: list[str]
    members: dict[str, str] | None = None
    """The settings of each member; empty for one that was left out."""
    first_name: str | None = None
    content: Content | None = None
    encoding: str | None = None
    replays: tuple[dict[str, Any], ...] = ()
    is_incomplete: bool = False
    standing: Standing = Standing()
    is_accepted: bool = True


def files_of_version_1(stored: dict[str, Any]) -> Iterator[OlderFile]:
    for group in stored["groups"]:
        commit = min(map(commit_of, group["parts"]))
        for path, name, size, version, settings in group["files"]:
            if not version:
                version = UNLISTABLE if settings and not size else ""
            yield OlderFile(name or path, Location(Entry(path, size, version)), commit, settings, group["parts"])


def files_of_version_2(stored: dict[str, Any]) -> Iterator[OlderFile]:
    for name, *values in stored["files"]:
        held = dict(zip(stored["fields"], values, strict=True))
        fault = None
        if held["presence"] == "spoilt":  # version 2's word for a file that is now empty, broken or unreadable
            fault = held["outage"] or EMPTY
        location = Location(
            Entry(held["path"], held["size"], held["version"], held["real"], held["stamp"]),
            is_current=held["presence"] != "ousted",
            survives_overwrite=held["is_rotated"],
            fault=fault,
        )
        size, digest, head = held["content"] or (0, 0, None)  # an archive of several members has no head
        outage = None if held["is_accepted"] else held["outage"]
        yield OlderFile(
            name=held["path"] if name is None else name,
            location=location,
            commit=held["commit"],
            settings=held["settings"],
            parts=stored["lists"][held["parts"]],
            members=held["members"],
            first_name=held["origin"],
            content=None if head is None else Content(size, digest),
            encoding=held["encoding"],
            replays=tuple(held["replays"]),
            is_incomplete=held["is_incomplete"],
            standing=Standing(tuple(held["doubts"]), None, held["is_over_ratio"], outage),
            is_accepted=held["is_accepted"],
        )
