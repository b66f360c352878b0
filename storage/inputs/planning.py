"""Decides what a run does with each listed file: nothing, note where it has gone, or read it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...decoding.core.options import Options
from ...decoding.core.reasons import Reason
from ...decoding.detection.names import unused_name
from ..changes.safe_names import safe_names
from ..job import Job
from ..ledger import Held, Ledger, Presence
from ..receipts import Input
from ..revision import dated_name
from ..stores import store_for
from ..stores.base import UNLISTABLE, Entry
from .content import Survey
from .feeds import Feeds
from .matching import name_files
from .recognition import Known, Match, Relation, is_rotation


@dataclass
class Plan:
    inputs: list[Input] = field(default_factory=list)
    updates: dict[str, Held] = field(default_factory=dict)
    """Held files that are not read, but have moved, been touched or come back spoilt."""
    dropped: list[str] = field(default_factory=list)
    """Held files with no rows, whose path now holds something else."""
    deferred: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unchanged: int = 0
    moved: int = 0
    columns: list[str] | None = None
    """None if no earlier record stays, so that a table's columns are made afresh."""


class Planner:
    def __init__(self, job: Job, ledger: Ledger, entries: list[Entry], lost: Collection[str]) -> None:
        self._job, self._ledger, self._lost = job, ledger, frozenset(lost)
        self._entries, self._feeds = entries, Feeds(ledger)
        self.known = Known(ledger, entries)
        files = ledger.files.items()
        names = {
            held.path: held.origin or name for name, held in files if not held.path.isascii() and not held.has_moved
        }
        self._origins = name_files([entry.path for entry in entries], job.options.language, names)
        self.pending = [entry for entry in entries if not self._is_current(entry)]

    def suspects(self) -> list[Input]:
        """Return the pending files that may hold known content."""
        suspects = []
        for entry in self.pending:
            name = self.known.name_at.get(entry.path)
            held = self._ledger.files[name] if name else None
            if held and held.content and held.is_untouched(entry) and held.presence == Presence.THERE:
                continue  # only its settings have changed
            if self.known.has_strays or (held and held.has_rows):
                # A file from version 1 has no digest yet, and the match asks for one.
                match = Match(name, Relation.SAME) if name and held and not held.content else None
                suspect = self._input(entry, name or self._origins[entry.path], match)
                suspects.append(suspect._replace(is_retractable=not held and not self.known.has_strays_without_digest))
        return suspects

    def may_replace_all(self) -> bool:
        """Tell, before any survey, whether every held record may be about to go."""
        pending = {self.known.name_at.get(entry.path) for entry in self.pending}
        return all(name in pending for name, held in self._ledger.files.items() if held.records)

    @property
    def columns(self) -> list[str]:
        """Those that the output has, as this run spells them."""
        is_safe = self._job.options.column_names == "safe"
        return safe_names(self._ledger.columns) if is_safe else self._ledger.columns

    def plan(self, surveys: Mapping[Entry, Survey | None], commit: int) -> Plan:
        files, plan = self._ledger.files, Plan(unchanged=len(self._entries) - len(self.pending))
        matches = self.known.recognize({entry: survey for entry, survey in surveys.items() if survey})
        claimed, taken = {match.name for match in matches.values()}, set(files)
        for entry in self.pending:
            survey, match, own = surveys.get(entry), matches.get(entry.path), self.known.name_at.get(entry.path)
            if entry in surveys and not survey:
                plan.deferred.append(self._origins[entry.path])
                continue
            if own and own not in claimed and not survey:
                match = Match(own, Relation.SAME)
            elif own and own not in claimed and not files[own].has_rows:
                plan.dropped.append(own)
            if match and survey and (update := self._update(match, entry, survey)):
                plan.updates[match.name] = update
                plan.unchanged += not update.outage
                plan.moved += update.path != files[match.name].path
                continue
            if match and match.relation == Relation.OTHER and self._stays(files[match.name], entry):
                match = None
            name = self._name(entry, match, commit, taken)
            taken.add(name)
            head = survey.stored_head if survey else None
            plan.inputs.append(self._input(entry, name, match)._replace(head=head, is_retractable=True))
        plan.dropped += self._opened_folders()
        replaced = {file.match.name for file in plan.inputs if file.match}
        is_afresh = plan.inputs and self.may_replace_all() and all(n in replaced for n in files if files[n].records)
        if not is_afresh:
            plan.columns = self.columns
        return plan

    def _is_current(self, entry: Entry) -> bool:
        name = self.known.name_at.get(entry.path)
        if not name or not (held := self._ledger.files[name]).is_untouched(entry) or held.is_unread:
            return False
        if held.presence == Presence.SPOILT:
            return not held.outage or (held.is_accepted and held.outage != Reason.UNREADABLE_FILE)
        return bool(held.content) and self._is_sound(name, entry)

    def _is_sound(self, name: str, entry: Entry) -> bool:
        """Tell whether a held file's rows are all there, and were read under the settings that it has now."""
        held, known_as = self._ledger.files[name], self._known_as(entry, name)
        return self._has_settings(held, name, known_as) and not held.is_incomplete and self._lost.isdisjoint(held.parts)

    def _has_settings(self, held: Held, name: str, known_as: tuple[str, ...]) -> bool:
        rules = self._job.rules
        if held.settings != rules.options_for(*known_as).fingerprint:
            return False
        options_of = rules.for_members(name, *known_as) if held.members else None
        chosen = ((options_of and options_of(name + member), key) for member, key in (held.members or {}).items())
        return all(key == (options.fingerprint if options else "") for options, key in chosen)

    def _update(self, match: Match, entry: Entry, survey: Survey) -> Held | None:
        """Return the ledger's new entry, if that is all that has to change."""
        held = self._ledger.files[match.name]
        if held.path != entry.path:
            held = held._replace(has_moved=True, is_rotated=is_rotation(held.path, entry.path))
        if match.relation == Relation.SPOILT:
            return held.seen_at(entry, Presence.SPOILT, survey.outage)
        if match.relation == Relation.SAME and self._is_sound(match.name, entry):
            return held.seen_at(entry)._replace(content=held.content or survey.content)
        return None

    def _stays(self, held: Held, entry: Entry) -> bool:
        """Tell whether a file's rows stay in records/ when its path holds other content."""
        is_relinked = held.real not in (None, entry.real)
        return held.has_rows and (self._job.on_change == "append" or held.is_rotated or is_relinked)

    def _name(self, entry: Entry, match: Match | None, commit: int, taken: set[str]) -> str:
        """A file keeps its name wherever it goes, so that a name and an offset always mean one row."""
        origin = self._origins[entry.path]
        if match and (match.relation != Relation.OTHER or match.name == origin):
            return match.name
        return unused_name(dated_name(origin, commit), taken) if origin in taken else origin

    def _known_as(self, entry: Entry, name: str | None) -> tuple[str, ...]:
        present = self._origins[entry.path]
        first = (self._ledger.files[name].origin or name) if name else present
        return (first,) if first == present else (first, present)

    def _input(self, entry: Entry, name: str, match: Match | None) -> Input:
        earlier = match.name if match and match.relation != Relation.OTHER else None
        known_as = self._known_as(entry, earlier)
        held = self._ledger.files[earlier] if earlier else None
        replays = held.replays if held and self._has_settings(held, name, known_as) else ()
        options = _with_feed(self._job.rules.options_for(*known_as), self._feeds.encodings(known_as[0], but=earlier))
        return Input(entry, name, options, self._job.rules, () if known_as == (name,) else known_as, match, replays)

    def _opened_folders(self) -> list[str]:
        """Return the forbidden folders that can now be listed, whose dead letters must go."""
        listed = set(self.known.name_at.values())
        shut = {n: held.path for n, held in self._ledger.files.items() if held.version == UNLISTABLE and held.is_unread}
        found = ((name, path, store_for(path).named(path)) for name, path in shut.items() if name not in listed)
        return [name for name, path, inside in found if inside is not None and all(e.path != path for e in inside)]


def _with_feed(options: Options, encodings: tuple[str, ...]) -> Options:
    return replace(options, feed_encodings=encodings) if encodings else options
