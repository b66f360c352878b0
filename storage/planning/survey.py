"""Hashes the sources in a file before any of them is read, to tell whether they are known.

The question names the sizes of the held sources that a file may be. The survey hashes the file's start at each of those
sizes, in one pass. If last night's app.log had 900 bytes, and the first 900 of app.log.1 hash the same, it may be that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...decoding.archives.expansion import Refusal
from ...decoding.archives.unpack import is_packed, unpack
from ...decoding.core.reasons import Reason
from ...decoding.core.results import Content
from ...decoding.core.source import Source
from ...decoding.reading.digest import prefixes_of
from ..inputs.opening import look_into, start_hash_of
from ..log.state import BROKEN, Location, SourceState
from ..stores.base import Entry

ANY_MEMBER = "*"


class Question(NamedTuple):
    """What is to be found out about a file."""

    file: Entry
    sizes: dict[str, list[int]]
    """By member, or for ANY_MEMBER: the sizes of the contents that it may start with."""
    languages: tuple[str, ...] = ()
    """For the names of its members."""


@dataclass(eq=False)
class Sighting:
    """One source, as it is tonight."""

    location: Location
    size: int = 0
    """Of the bytes that can be read."""
    content: Content | None = None
    """None for a plain file whose size is that of nothing known, which is not hashed to its end."""
    prefixes: set[Content] = field(default_factory=set)
    fault: str | None = None
    """Why it is broken or unreadable, if it is."""
    updates: str | None = None
    """The earlier member of the same name in its tar."""


@dataclass
class Survey:
    file: Entry
    sightings: list[Sighting]
    start_hash: int | None = None
    stored_prefixes: set[Content] = field(default_factory=set)
    """Of a packed file's own bytes."""

    @classmethod
    def recalled(cls, file: Entry, held: Sequence[SourceState]) -> Self:
        """Describe an untouched file by what the ledger says of it."""
        sightings = []
        for state in held:
            content, location = state.reading.content, state.location
            assert content
            fault = next((reason for reason in BROKEN if reason in (state.counts.reasons or ())), None)
            where = Location(file, location.member, is_alone=location.is_alone, fragments=location.fragments)
            sightings.append(Sighting(where, content.size, content, fault=fault))
        return cls(file, sightings)

    @property
    def fault(self) -> str | None:
        return next((sighting.fault for sighting in self.sightings if sighting.fault), None)

    def starts_with(self, content: Content) -> bool:
        return content in self.stored_prefixes or any(content in sighting.prefixes for sighting in self.sightings)


def survey_files(questions: Sequence[Question]) -> Iterator[Survey | None]:
    """Yield None for a file that is changing."""
    asked = {question.file: question for question in questions}
    return look_into(list(asked), lambda file, source: _survey(asked[file], source), is_retractable=True)


def answers_to(questions: Sequence[Question]) -> dict[Entry, Survey | None]:
    return dict(zip((question.file for question in questions), survey_files(questions), strict=True))


def stored_content(file: Source) -> Content:
    (content,) = prefixes_of(file, [file.size])
    return content


def fault_of(unpacked: Source | Refusal) -> str | None:
    fault = unpacked.why if isinstance(unpacked, Refusal) else unpacked.fault
    return str(fault.reason) if fault and fault.reason in BROKEN else None


def _survey(question: Question, file: Source | OSError) -> Survey:
    entry = question.file
    if isinstance(file, OSError):
        return Survey(entry, [Sighting(Location(entry), fault=Reason.UNREADABLE_FILE.value)])
    file = file.loaded_if_small()
    survey = Survey(entry, [], start_hash_of(file))
    if not is_packed(file):
        survey.sightings.append(_sighting(question, file, is_hashed_whole=False))
        return survey
    survey.sightings += (_sighting(question, each, is_hashed_whole=True) for each in unpack(file, question.languages))
    survey.stored_prefixes = set(prefixes_of(file, _up_to(file.size, question.sizes.get(ANY_MEMBER, []))))
    fragments = (stored_content(file),) if survey.fault else ()
    for sighting in survey.sightings:
        readable = [each for each in sighting.prefixes if sighting.fault and 0 < each.size == sighting.size]
        is_alone = len(survey.sightings) == 1
        sighting.location = sighting.location._replace(is_alone=is_alone, fragments=(*fragments, *readable))
    return survey


def _sighting(question: Question, unpacked: Source | Refusal, is_hashed_whole: bool) -> Sighting:
    source = unpacked.source if isinstance(unpacked, Refusal) else unpacked
    member = source.name.removeprefix(question.file.path)
    updates = source.updates and source.updates.removeprefix(question.file.path)
    sizes = [size for each in (member, updates or member, ANY_MEMBER) for size in question.sizes.get(each, [])]
    if is_hashed_whole:
        sizes.append(source.size)
    prefixes = set(prefixes_of(source, _up_to(source.size, sizes)))
    content = next((each for each in prefixes if each.size == source.size), None)
    if isinstance(unpacked, Refusal):  # what was hashed is no text, but stored bytes
        return Sighting(Location(question.file, member), 0, content, fault=fault_of(unpacked))
    if content and source.fault:
        content = content._replace(size=content.size + source.fault.unread)
    return Sighting(Location(question.file, member), source.size, content, prefixes, fault_of(source), updates)


def _up_to(most: int, sizes: list[int]) -> set[int]:
    return {size for size in sizes if size <= most}
