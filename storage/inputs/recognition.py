"""Tells which held file, if any, each of tonight's files is. In doubt it is new: a duplicate can be removed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from ...decoding.core.reasons import Reason
from ..ledger import Held, Ledger, Presence
from ..patterns import PACKING
from ..stores import store_for
from ..stores.base import Entry
from .content import Content, SizesByHead, Survey

_ROTATED = re.compile(rf"(?P<stem>.+\.[A-Za-z]\w*?|[^.]+)(?:[.-](?P<turn>\d[\d-]*))?{PACKING}", re.DOTALL)
_PACKED = re.compile(rf"(?i){PACKING}$")
_TRIES = 8  # for one sign, which thousands of identical files may share


class Relation(Enum):
    SAME = auto()
    GROWN = auto()
    GROWN_IN_A_RECORD = auto()
    """What was its last record now goes on."""
    SPOILT = auto()
    """It should be the held file, but is broken or unreadable."""
    OTHER = auto()
    """It has the held file's path, and other content."""


class Match(NamedTuple):
    name: str
    relation: Relation


class Known:
    """The held files, as tonight's listing finds them."""

    def __init__(self, ledger: Ledger, entries: Iterable[Entry]) -> None:
        self._files = ledger.files
        placed = [(name, held) for name, held in ledger.files.items() if held.presence != Presence.OUSTED]
        by_place, by_path = {held.place: name for name, held in placed}, {held.path: name for name, held in placed}
        listed = {entry.real or entry.path: entry for entry in entries}
        self.name_at: dict[str, str] = {}
        """By listed path: the file that was last seen there."""
        self._changed: set[str] = set()
        settled = set()
        for place, entry in listed.items():
            name = by_place.get(place)
            if name is None and (name := by_path.get(entry.path)) and self._files[name].place in listed:
                continue  # a link that points elsewhere now, while its old target is listed too
            if name:
                self.name_at[entry.path], held = name, self._files[name]
                if not held.is_untouched(entry):
                    self._changed.add(name)
                elif held.presence == Presence.THERE:
                    settled.add(name)
        self._astray = [name for name, held in ledger.files.items() if name not in settled and held.has_rows and name]
        """They may turn up under another path."""

    @property
    def has_strays(self) -> bool:
        return bool(self._astray)

    @cached_property
    def has_strays_without_digest(self) -> bool:
        return not all(self._files[name].content for name in self._astray)

    def wanted(self) -> SizesByHead:
        sizes: dict[int | None, list[int]] = {}
        for content in {self._files[name].content for name in self._astray}:
            if content:
                sizes.setdefault(content.head, []).append(content.size)
        return sizes

    def recognize(self, surveys: Mapping[Entry, Survey]) -> dict[str, Match]:
        """Return the matches by path. A held file is matched at most once."""
        matches = {}
        for entry, survey in surveys.items():
            name = self.name_at.get(entry.path)
            if name and (relation := _relation_in_place(self._files[name], entry, survey)):
                matches[entry.path] = Match(name, relation)
        taken = {match.name for match in matches.values()}
        strays: dict[object, dict[str, None]] = {}
        for name in sorted(set(self._astray) - taken, key=lambda name: (name not in self._changed, name)):
            for sign in _signs_of_held(self._files[name]):
                strays.setdefault(sign, {})[name] = None
        # Sound copies choose first, so that a broken one cannot take their file.
        for entry, survey in sorted(surveys.items(), key=lambda item: (bool(item[1].outage), item[0].path)):
            names = (name for sign in _signs_of(entry, survey) for name in islice(strays.get(sign, ()), _TRIES))
            found = (Match(name, how) for name in names if (how := self._relation_elsewhere(name, entry, survey)))
            if entry.path not in matches and (match := next(found, None)):
                matches[entry.path] = match
                taken.add(match.name)
                for sign in _signs_of_held(self._files[match.name]):
                    del strays[sign][match.name]
        for entry, survey in surveys.items():
            name = self.name_at.get(entry.path)
            if name and name not in taken and entry.path not in matches:
                is_spoilt = survey.outage and self._files[name].has_rows
                matches[entry.path] = Match(name, Relation.SPOILT if is_spoilt else Relation.OTHER)
        return matches

    def _relation_elsewhere(self, name: str, entry: Entry, survey: Survey) -> Relation | None:
        held = self._files[name]
        looks_moved = _looks_moved(held, entry)
        relation = _relation_of(held.content, survey)
        if not relation and looks_moved and _is_kin(held.path, entry.path):
            relation = _relation_by_looks(held, entry, survey)
        if not relation or (relation != Relation.SAME and not held.records):
            return None
        if name in self._changed or held.presence == Presence.SPOILT:
            return relation
        if held.presence == Presence.OUSTED:
            return relation if looks_moved else None
        now = store_for(held.place).stat(held.place)  # tonight's inputs may not include it
        if now:
            return None if held.is_listed_as(now) else relation
        return relation if looks_moved or relation != Relation.SAME else None


def is_rotation(earlier: str, later: str) -> bool:
    """Tell whether a log would go from one name to the other, as from app.log.1 to app.log.2.gz."""
    one, other = (_ROTATED.fullmatch(_PACKED.sub("", _base(path))) for path in (earlier, later))
    if not (one and other and other["turn"]) or one["stem"] != other["stem"]:
        return False
    turns = one["turn"] or "", other["turn"]
    return not turns[0] or (
        all(turn.isdecimal() and len(turn) <= 3 for turn in turns) and int(turns[0]) < int(turns[1])
    )


def _signs_of_held(held: Held) -> set[object]:
    """Return the keys under which a stray is looked up. Some are narrow, for files that are all alike."""
    mark = held.content or held.size
    signs: set[object] = {mark, (mark, held.version), (mark, _stem(held.path)), (held.version, held.size)}
    signs |= {_family(held.path), (held.content and held.content.head,)}
    return signs


def _signs_of(entry: Entry, survey: Survey) -> Iterator[object]:
    for mark in filter(None, (survey.content, *sorted(survey.starts_with, reverse=True), survey.size, entry.size)):
        yield from ((mark, entry.version), (mark, _stem(entry.path)), mark)
    if survey.outage:
        yield from ((entry.version, entry.size), *((head,) for head in survey.heads), _family(entry.path))


def _relation_by_looks(held: Held, entry: Entry, survey: Survey) -> Relation | None:
    """Go by names, times and sizes, where there is no content to compare."""
    if survey.outage:
        return Relation.SPOILT if survey.outage != Reason.UNREADABLE_FILE or held.is_listed_as(entry) else None
    is_same = not held.content and held.size in (entry.size, survey.size)  # version 1 kept no digests
    return Relation.SAME if is_same and (held.version == entry.version or is_rotation(held.path, entry.path)) else None


def _relation_in_place(held: Held, entry: Entry, survey: Survey) -> Relation | None:
    if not held.content and held.has_rows and held.is_listed_as(entry) and held.presence == Presence.THERE:
        return None if survey.outage == Reason.UNREADABLE_FILE else Relation.SAME  # version 1 kept no digests
    return _relation_of(held.content, survey)


def _relation_of(known: Content | None, survey: Survey) -> Relation | None:
    if known and known == survey.content:
        return Relation.SAME
    if not known or known not in survey.starts_with:
        return None
    if survey.outage and known.size == survey.size:
        return Relation.SPOILT
    return Relation.GROWN if survey.starts_with[known] else Relation.GROWN_IN_A_RECORD


def _looks_moved(held: Held, entry: Entry) -> bool:
    earlier, later = _base(held.path), _base(entry.path)
    if is_rotation(earlier, later) or earlier != later == earlier + later[len(_PACKED.sub("", later)) :]:
        return True
    if store_for(entry.path).version_is_mtime:
        return held.version == entry.version
    # An object keeps no time when it moves. Folders that differ only in digits are each a day's delivery.
    return earlier == later and re.sub(r"\d", "", held.path) != re.sub(r"\d", "", entry.path)


def _is_kin(earlier: str, later: str) -> bool:
    return is_rotation(earlier, later) or _PACKED.sub("", _base(earlier)) == _PACKED.sub("", _base(later))


def _stem(path: str) -> str:
    name = _PACKED.sub("", _base(path))
    return found["stem"] if (found := _ROTATED.fullmatch(name)) else name


def _family(path: str) -> str:
    return f"{path.rpartition('/')[0]}/{_stem(path)}"


def _base(path: str) -> str:
    return path.rpartition("/")[2]
