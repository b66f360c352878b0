"""Finds, among the sources that are no held one, the second copies: their bytes are held, or are read tonight.

A whole copy has another source's content and a name that says so, as `may (1).csv` and done/may.csv have beside
may.csv. A partial copy is one that logrotate is still writing. Neither is read. Equal content under an unrelated name
is a delivery of its own, unless the job skips repeats.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from ..core import naming
from ..log.state import Location, Role, SourceState
from ..stores.base import Entry
from . import kinship
from .recognition import Candidates, Match, Recognizer, Relation
from .survey import ANY_MEMBER, Question, Sighting, survey_files

_TRIES = 32  # among tonight's sources with one content and name


class Copy(NamedTuple):
    original: SourceState | Sighting
    survives_overwrite: bool = False
    """Whether it is a rotated or filed copy. Then whatever overwrites the original is no new version of it."""


class CopyFinder:
    def __init__(
        self, candidates: Candidates, recognizer: Recognizer, matches: Mapping[Sighting, Match], skips_repeats: bool
    ) -> None:
        self._candidates, self._recognizer, self._matches = candidates, recognizer, matches
        self._skips_repeats = skips_repeats
        self._now = {match.held.id: sighting for sighting, match in matches.items()}
        self._tonight: dict[object, list[Sighting]] = {}
        self._by_plain_path: dict[str, list[Sighting]] = {}

    def copies_among(self, sightings: list[Sighting]) -> dict[Sighting, Copy]:
        for sighting, match in self._matches.items():
            if match.held.has_rows and match.relation != Relation.BROKEN:
                self._note_original(sighting)
        copies = {}
        for sighting in sorted((each for each in sightings if each not in self._matches), key=self._preference):
            copy = self._as_whole_copy(sighting) or self._as_partial_copy(sighting)
            if copy:
                copies[sighting] = copy
            else:
                self._note_original(sighting)
        return copies

    def _preference(self, sighting: Sighting) -> tuple[object, ...]:
        """Of several copies, the first in this order is read: the fullest, in a known place, with the plainest name."""
        location = sighting.location
        folder, name = naming.folder_and_name(location.file.place)
        marks = naming.filing_steps(folder), naming.has_copy_mark(name), bool(location.member), len(name)
        return bool(sighting.fault), -sighting.size, not self._overwrites_rows(sighting), *marks

    def _overwrites_rows(self, sighting: Sighting) -> bool:
        held = (state for state in self._candidates.named_like(sighting) if state.location.is_current)
        return any(state.has_rows and kinship.is_same_slot(state.location, sighting.location) for state in held)

    def _note_original(self, sighting: Sighting) -> None:
        for key in _keys_of(sighting):
            self._tonight.setdefault(key, []).append(sighting)
        if sighting.location.is_alone:
            self._by_plain_path.setdefault(naming.unpacked(sighting.location.file.place), []).append(sighting)

    def _as_whole_copy(self, sighting: Sighting) -> Copy | None:
        if not sighting.content or not sighting.content.size:
            return None
        offered = (*self._candidates.named_like(sighting), *self._candidates.equal_to(sighting))
        held = [state for state in offered if state.has_rows and state.reading.content == sighting.content]
        tonight = (each for key in _keys_of(sighting) for each in islice(self._tonight.get(key, ()), _TRIES))
        originals: list[SourceState | Sighting] = [state for state in held if state.is_broken == bool(sighting.fault)]
        originals += (each for each in tonight if each.fault == sighting.fault)
        for original in originals:
            if _is_named_as_copy(original.location, sighting.location):
                return Copy(original, kinship.is_filed_away(original.location, sighting.location))
        if self._skips_repeats and not self._overwrites_rows(sighting):
            return next((Copy(original) for original in originals if self._stays(original)), None)
        return None

    def _stays(self, original: SourceState | Sighting) -> bool:
        """Tell whether its rows will be in records/ after tonight."""
        if isinstance(original, Sighting) or original.id in self._now or not original.location.is_current:
            return True
        return not self._recognizer.is_overwritten(original)

    def _as_partial_copy(self, sighting: Sighting) -> Copy | None:
        """logrotate is still writing app.log.1.gz from app.log.1, or copying app.log before it empties it."""
        later = sighting.location
        if not later.is_alone or not (sighting.size or sighting.fault == "truncated_archive"):
            return None
        for other in self._by_plain_path.get(naming.unpacked(later.file.place), ()):
            if other.size >= sighting.size and _starts(sighting, other.location.file):
                return Copy(other)
        for held in self._candidates.named_like(sighting):
            is_rotated = kinship.has_gained_rotation_mark(held.location, later)
            if (is_rotated or kinship.is_repacked(held.location, later)) and self._is_copied_from(held, sighting):
                return Copy(self._now.get(held.id, held), survives_overwrite=is_rotated)
        return None

    def _is_copied_from(self, held: SourceState, sighting: Sighting) -> bool:
        content, now = held.reading.content, self._now.get(held.id)
        has_its_rows = held.has_rows or held.role == Role.COPY
        if not content or not has_its_rows or not held.location.is_alone or self._recognizer.has_left(held):
            return False
        if not now:
            return sighting.size <= content.size and _starts(sighting, held.location.file)
        # If it is just what the log held, and the log has changed, then the log may have begun again with those lines.
        is_ambiguous = sighting.size == content.size and not now.location.file.has_version_of(held.location.file)
        is_still_there = kinship.is_same_slot(held.location, now.location) and sighting.size <= now.size
        return is_still_there and not is_ambiguous and _starts(sighting, now.location.file)


def _keys_of(sighting: Sighting) -> Iterable[object]:
    if not sighting.content:
        return []
    own_name = kinship.own_name(sighting.location)
    return [(sighting.content, naming.plain_name(own_name)), (sighting.content,)]


def _is_named_as_copy(original: Location, copy: Location) -> bool:
    relations = (kinship.is_marked_as_copy, kinship.is_repacked, kinship.is_filed_away, kinship.is_bundled)
    is_unpacked_from_it = kinship.is_unbundled(original, copy) or kinship.is_unbundled(copy, original)
    return is_unpacked_from_it or any(is_so(original, copy) for is_so in relations)


def _starts(sighting: Sighting, other: Entry) -> bool:
    """Tell whether another file starts with all that can be read of a sighting. Few nights have to ask."""
    if not sighting.size:
        return True
    questions = [Question(file, {ANY_MEMBER: [sighting.size]}) for file in (sighting.location.file, other)]
    own, others = survey_files(questions)
    if not own or not others:
        return False
    shared = own.sightings[0].prefixes & others.sightings[0].prefixes
    return any(prefix.size == sighting.size for prefix in shared)
