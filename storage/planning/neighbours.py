"""Finds the held sources that tonight's files may be, and the files that are worth a survey for that reason.

This only narrows the search, by keys that the ledger can look up; `recognition` decides. A file's *family* is its
folder and its name without rotation numbers, packing or copy marks, and its *base* is that name alone.
The neighbours of logs/app.log-20270101.gz are the held sources in its own family and in that of logs/app.log.

A file whose name, time and size resemble nothing is read at once, and hashed on the way.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from typing import Self

from ..core import naming
from ..inputs.job import Job
from ..log import keys
from ..log.keys import Key
from ..log.ledger import Ledger
from ..log.state import Location, SourceState
from ..stores.base import Entry
from . import kinship
from .announcements import announced
from .survey import ANY_MEMBER, Question, Survey

_SPARE_CANDIDATES = 16  # looked at beyond the number of tonight's sources with a key, which thousands may share
_FOLDERS_ABOVE = 3  # enough for archive/2027/01/


def distinct(states: Iterable[SourceState]) -> list[SourceState]:
    return list({state.id: state for state in states}.values())


def family_keys(file: Entry) -> list[str]:
    """Return the family of a file's name, and those of the names that it may have been rotated from."""
    folder, name = naming.folder_and_name(file.place)
    return list(dict.fromkeys(keys.family_key(folder, each) for each in (name, *naming.names_before_rotation(name))))


def base_keys(file: Entry) -> list[str]:
    """Return the names that a file may have had in another folder, if it looks rotated or filed away."""
    folder, name = naming.folder_and_name(file.place)
    earlier = naming.names_before_rotation(name)
    if _is_filing_folder(folder):
        return list({naming.family_of(each) for each in (name, *earlier)})
    return list(earlier)


class Neighbours:
    """The held sources that were last seen at the paths of some files, or under names that those may have had."""

    @classmethod
    def in_ledger(cls, ledger: Ledger, files: Sequence[Entry]) -> Self:
        if not ledger.head.segments:
            return cls([])
        at_paths = ledger.find(Key.PATH, (file.path for file in files))
        in_families = ledger.find(Key.FAMILY, (key for file in files for key in family_keys(file)))
        # Of all that were displaced from one place, only the latest can still turn up under a rotated name.
        displaced = {_slot(state): state for state in in_families if not state.location.is_current}
        awaited = (state for state in in_families if not state.location.is_current and state.standing.is_failing)
        elsewhere = _latest_with(ledger, Key.BASE, Counter(key for file in files for key in base_keys(file)))
        elsewhere += ledger.find(Key.FAMILY, (key for file in files for key in _base_keys_above(file)))
        elsewhere = distinct(state for state in elsewhere if state.location.is_current)
        current = {state.id: state for state in (*in_families, *at_paths, *elsewhere) if state.location.is_current}
        return cls(distinct([*current.values(), *displaced.values(), *awaited]), elsewhere)

    def __init__(self, states: list[SourceState], elsewhere: Iterable[SourceState] = ()) -> None:
        """`elsewhere` are those of the `states` that may have gone into another folder."""
        self.states = states
        self._by_base: dict[str, list[SourceState]] = {}
        for state in elsewhere:
            base = naming.family_of(naming.folder_and_name(_slot(state)[0])[1])
            self._by_base.setdefault(base, []).append(state)
        self._by_path: dict[str, list[SourceState]] = {}
        self._by_family: dict[str, list[SourceState]] = {}
        for state in self.states:
            self._by_path.setdefault(state.location.file.path, []).append(state)
            self._by_family.setdefault(keys.family_key(*naming.folder_and_name(_slot(state)[0])), []).append(state)

    def of(self, file: Entry) -> list[SourceState]:
        if not self.states:
            return []
        related = (state for key in family_keys(file) for state in self._by_family.get(key, ()))
        return distinct([*self._by_path.get(file.path, ()), *related, *self.in_other_folders(file)])

    def in_other_folders(self, file: Entry) -> list[SourceState]:
        """Return those in other folders that the file's name and folder say it may be."""
        if not self._by_base:
            return []
        namesakes = (state for key in base_keys(file) for state in self._by_base.get(key, ()))
        return [state for state in namesakes if _may_have_moved(state.location, file)]

    def at(self, file: Entry) -> list[SourceState]:
        """Return those that were last seen in this very file. A link that leads elsewhere now is another file."""
        current = (state for state in self.of(file) if state.location.is_current)
        return [state for state in current if state.location.file.place in (file.place, file.path)]

    def recall(self, file: Entry) -> Survey | None:
        """Spare a file its survey if only the settings have changed."""
        held = self.at(file)
        is_as_it_was = (
            state.reading.content and not state.location.fault and file.is_untouched_since(state.location.file)
            for state in held
        )
        return Survey.recalled(file, held) if held and all(is_as_it_was) else None


def questions_about(job: Job, ledger: Ledger, files: Sequence[Entry], announces: bool = False) -> list[Question]:
    """Return what has to be found out before the files can be planned. A run that `announces` hashes them all."""
    neighbours = Neighbours.in_ledger(ledger, files)
    named_by_failed_runs = announced(ledger.run).sources
    unfinished = Neighbours(named_by_failed_runs, elsewhere=named_by_failed_runs)
    if job.on_repeat == "skip" or announces or named_by_failed_runs:
        alike = set(files)
    else:
        alike = _like_each_other(files) | _like_held_sources(ledger, files)
    questions = []
    for file in files:
        related = neighbours.of(file) + unfinished.of(file)
        if (related or file in alike) and not neighbours.recall(file):
            sizes = _sizes_to_hash(related)
            if file in alike or any(not state.reading.content for state in related):
                sizes.setdefault(ANY_MEMBER, []).append(file.size)
            questions.append(Question(file, sizes, job.options.language))
    return questions


def lookalikes(ledger: Ledger, surveys: Iterable[Survey]) -> list[SourceState]:
    """Return held sources, wherever they are, that have the content, the time or the name and size of a sighting."""
    values: dict[Key, Counter[str]] = {Key.CONTENT: Counter(), Key.MTIME: Counter(), Key.SHAPE: Counter()}
    for sighting in (sighting for survey in surveys for sighting in survey.sightings):
        file, member = sighting.location.file, sighting.location.member
        values[Key.MTIME][keys.mtime_key(file)] += 1
        if sighting.content:
            values[Key.CONTENT][keys.content_key(sighting.content)] += 1
            values[Key.SHAPE][keys.shape_key(file.place + member, sighting.content.size)] += 1
    return [state for key, askers in values.items() for state in _latest_with(ledger, key, askers)]


def _latest_with(ledger: Ledger, key: Key, askers: Counter[str]) -> list[SourceState]:
    """Return, for each value of a key, as many held sources as tonight has `askers` for it, and some to spare."""
    found = []
    # Values are asked for together with others that about as many sources share, so that one cannot widen all.
    for order in {count.bit_length() for count in askers.values()}:
        some = (value for value, count in askers.items() if count.bit_length() == order)
        found += ledger.find(key, some, newest=2**order + _SPARE_CANDIDATES)
    return found


def _base_keys_above(file: Entry) -> list[str]:
    """Hundreds of hosts may each have an app.log, so the nearest folders above are asked for by name."""
    folder, keys_above = naming.folder_and_name(file.place)[0], []
    bases = base_keys(file)
    for _ in range(_FOLDERS_ABOVE if bases else 0):
        folder = naming.folder_and_name(folder)[0]
        keys_above += [keys.family_key(folder, base) for base in bases]
    return keys_above


def _may_have_moved(earlier: Location, file: Entry) -> bool:
    later = Location(file, earlier.member)
    return kinship.is_filed_away(earlier, later) or kinship.is_rotated_away(earlier, later)


@lru_cache(maxsize=1024)
def _is_filing_folder(folder: str) -> bool:
    return naming.filing_steps(folder) > 0


def _slot(state: SourceState) -> tuple[str, str]:
    return state.location.file.place, state.location.member


def _sizes_to_hash(related: list[SourceState]) -> dict[str, list[int]]:
    sizes: dict[str, set[int]] = {}
    for state in related:
        location, reading = state.location, state.reading
        wanted = sizes.setdefault(ANY_MEMBER if location.is_alone else location.member, set())
        wanted.update(content.size for content in (reading.content, reading.stable_content) if content)
        sizes.setdefault(ANY_MEMBER, set()).update(fragment.size for fragment in location.fragments)
    return {member: list(each) for member, each in sizes.items()}


def _like_held_sources(ledger: Ledger, files: Sequence[Entry]) -> set[Entry]:
    if not ledger.head.segments:
        return set()
    is_alike = ledger.has(Key.NAME, [keys.name_key(file.path) for file in files])
    is_alike |= ledger.has(Key.MTIME, [keys.mtime_key(file) for file in files])
    is_alike |= ledger.has(Key.SHAPE, [keys.shape_key(file.place, file.size) for file in files])
    # A packed file's size says nothing. It may be a held file from any folder above, and an archive may be anything.
    packed = [file for file in files if naming.unpacked(file.place) != file.place]
    earlier = [(file, key) for file in packed for key in _family_keys_above(file)]
    return {
        *compress(files, is_alike.tolist()),
        *compress((file for file, _ in earlier), ledger.has(Key.FAMILY, [key for _, key in earlier]).tolist()),
        *(file for file in packed if _is_filing_folder(naming.folder_and_name(file.place)[0])),
        *(file for file in files if naming.is_named_as_archive(file.place)),
    }


def _family_keys_above(file: Entry) -> list[str]:
    *steps, name = file.place.split("/")
    return [keys.family_key("/".join(steps[:depth]), name) for depth in range(1, len(steps))]


def _like_each_other(files: Sequence[Entry]) -> set[Entry]:
    """Return the files that may be copies of one another, such as may.csv, `may (1).csv` and done/may.csv."""
    first_by_name: dict[tuple[str, str], Entry] = {}
    alike, archives = set[Entry](), set[Entry]()
    for file in files:
        folder, name = naming.folder_and_name(file.place)
        first = first_by_name.setdefault((folder, naming.plain_name(name)), file)
        if first is not file:
            alike.update((first, file))
        if naming.is_named_as_archive(name):
            archives.add(file)
    alike |= _filed_and_unfiled(files, {folder for folder, _ in first_by_name})
    if len(archives) < len(files):  # a loose file may have come out of any of them
        alike |= archives
    return alike


def _filed_and_unfiled(files: Sequence[Entry], folders: set[str]) -> set[Entry]:
    """Return the files in folders named like `done` whose names files elsewhere have too, and those files."""
    steps = {folder: naming.filing_steps(folder) for folder in folders}
    fewest = min(steps.values(), default=0)  # all the inputs may be in /srv/archive
    filed = {file for file in files if steps[naming.folder_and_name(file.place)[0]] > fewest}
    if not filed:
        return set()
    unfiled = {file: naming.family_of(naming.folder_and_name(file.place)[1]) for file in files if file not in filed}
    shared = {key for file in filed for key in base_keys(file)} & set(unfiled.values())
    copies = {file for file in filed if not shared.isdisjoint(base_keys(file))}
    return copies | {file for file, base in unfiled.items() if base in shared}
