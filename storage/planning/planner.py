"""Decides what a run does with each changed file: note where its sources are now, or read what is new in them."""

from collections.abc import Collection, Mapping
from itertools import compress

from ...decoding.core.options import Options
from ...decoding.core.reasons import Reason
from ...decoding.core.source import MEMBER_MARK
from ...decoding.core.unique import unused_name
from ...decoding.reading.tails import Tail
from ..core import naming
from ..inputs.job import Job
from ..inputs.matching import name_files
from ..log import keys
from ..log.keys import Key, Mark
from ..log.ledger import Ledger
from ..log.state import Location, Reading, Role, SourceState
from ..stores import store_for
from ..stores.base import UNLISTABLE, Entry
from . import kinship
from .announcements import announce, announced, announcement
from .copies import Copy, CopyFinder
from .feeds import Feeds
from .older_sources import bookmarks_of, with_digests
from .plan import Displaced, FileChange, Input, Plan, SourceTask, with_feed
from .recognition import Candidates, Match, Recognizer, Relation
from .shortlist import Shortlist
from .survey import ANY_MEMBER, Question, Sighting, Survey, answers_to
from .suspects import Neighbours, family_keys, lookalikes, questions_about


def make_plan(
    job: Job,
    ledger: Ledger,
    shortlist: Shortlist,
    surveys: Mapping[Entry, Survey | None] | None,
    lost: Collection[str],
    announces: bool = False,
) -> Plan:
    """`surveys` answer the `questions_about` the shortlist, with None for a file that was changing.

    A run that `announces` writes down the names of its new sources.
    """
    if surveys is None:
        surveys = answers_to(questions_about(job, ledger, shortlist.pending, announces))
    plan = Plan(left_out=shortlist.left_out, unchanged=shortlist.unchanged)
    names = name_files([file.path for file in shortlist.pending], job.options.language)
    # Half of a rotation must not be taken for an overwrite, so a file waits together with its family.
    changing = {key for file, survey in surveys.items() if not survey for key in family_keys(file)}
    files = []
    for file in shortlist.pending:
        if changing and file in surveys and not changing.isdisjoint(family_keys(file)):
            plan.deferred.append(names[file.path])
        else:
            files.append(file)
    planner = _Planner(job, ledger, files, names, frozenset(lost), plan)
    planner.fill_in(surveys)
    if announces and planner.new_sources:
        plan.announcements.append(announce(ledger.run, planner.new_sources))
    plan.dropped = _opened_folders(ledger, shortlist.pending)
    plan.is_afresh = bool(plan.inputs) and _records_leaving(plan) == ledger.head.totals.counts["records"]
    return plan


class _Planner:
    def __init__(
        self, job: Job, ledger: Ledger, files: list[Entry], names: dict[str, str], lost: frozenset[str], plan: Plan
    ) -> None:
        self._job, self._ledger, self._files, self._names, self._lost, self._plan = (
            job,
            ledger,
            files,
            names,
            lost,
            plan,
        )
        self._neighbours, self._feeds = Neighbours.in_ledger(ledger, files), Feeds(ledger, names.values())
        self._matches: dict[Sighting, Match] = {}
        self._matched: set[int | None] = set()
        self._copies: dict[Sighting, Copy] = {}
        self._names_read: dict[Sighting, str] = {}
        self._taken: set[str] = set()
        self._announced: dict[Sighting, SourceState] = {}
        self._reserved: set[str] = set()
        self.new_sources: list[SourceState] = []
        """Those that were surveyed, as they would be announced."""

    def fill_in(self, answers: Mapping[Entry, Survey | None]) -> None:
        surveys = {file: found for file in self._files if (found := answers.get(file) or self._neighbours.recall(file))}
        surveys |= _unpacked_beside([file for file in self._files if file not in surveys], surveys.values())
        self._recognize(list(surveys.values()))
        self._taken = self._taken_names(surveys)
        for file in self._files:
            name = self._names[file.path]
            options = with_feed(self._job.rules.options_for(name), self._feeds.encodings(name))
            new_file = Input(file, name, options, self._job.rules, is_retractable=True)
            if file in surveys:
                self._plan_file(surveys[file], new_file)
            elif keys.name_key(name) in self._taken:  # a name that is not UTF-8 reads as that of a held source
                self._plan.inputs.append(new_file._replace(name=self._dated(name, "")))
            else:
                self._plan.inputs.append(new_file)
        self._note_copies()

    def _recognize(self, surveys: list[Survey]) -> None:
        sightings = [sighting for survey in surveys for sighting in survey.sightings]
        found = (*self._neighbours.states, *lookalikes(self._ledger, surveys))
        states = with_digests(
            self._ledger, list({state.id: state for state in found}.values()), sightings, self._neighbours.afar
        )
        candidates = Candidates(states, self._neighbours.afar)
        recognizer = Recognizer(candidates, {file.place: file for file in self._files})
        wanted = [sighting for sighting in sightings if self._options_of(sighting, None)]
        self._matches = recognizer.matches(wanted)
        self._matched = {match.held.id for match in self._matches.values()}
        skips_repeats = self._job.on_repeat == "skip"
        self._copies = CopyFinder(candidates, recognizer, self._matches, skips_repeats).copies_among(wanted)
        self._plan.announcements, unfinished = announced(self._ledger.run)
        if unfinished:
            newcomers = [each for each in wanted if each not in self._matches and each not in self._copies]
            matches = Recognizer(
                Candidates(unfinished, Neighbours(unfinished, unfinished).afar),
                {file.place: file for file in self._files},
            ).matches(newcomers)
            self._announced = {sighting: match.held for sighting, match in matches.items()}
            self._reserved = {state.name for state in self._announced.values()}
        updated = (match.held for sighting, match in self._matches.items() if sighting.updates)
        self._outdated = {(held.location.file.place, held.location.member, held.reading.content) for held in updated}
        grown = (match.held for match in self._matches.values() if match.relation == Relation.GROWN)
        unmarked = [held for held in grown if not held.reading.bookmark and self._lost.isdisjoint(held.parts)]
        self._bookmarks = bookmarks_of(self._ledger, unmarked)

    def _taken_names(self, surveys: Collection[Entry]) -> set[str]:
        """Return the names of held sources that tonight's could ask for."""
        asking = [name for path, name in self._names.items() if name != path] + [self._names[f.path] for f in surveys]
        asking += self._reserved
        dated = (naming.dated_name(name, self._ledger.run.number) for name in asking)
        held = self._ledger.find(Key.NAME, map(keys.name_key, (*asking, *dated)))
        return {state.name for state in held if state.role == Role.READ}

    def _plan_file(self, survey: Survey, new_file: Input) -> None:
        change = self._plan.changes[survey.file.path] = FileChange(survey.file)
        orphans = [held for held in self._neighbours.at(survey.file) if held.id not in self._matched]
        newcomers = []
        tasks: dict[str, SourceTask] = {}
        for sighting in survey.sightings:
            match = self._matches.get(sighting)
            options = self._options_of(sighting, match and match.held)
            if not options:
                change.seen.append(self._unread(sighting, Role.LEFT_OUT))
                orphans += [match.held] if match else []
            elif match and (task := self._continue(change, sighting, match, options)):
                tasks[sighting.location.member] = task
            elif sighting in self._copies:
                change.seen.append(self._unread(sighting, Role.COPY))
            elif not match and self._is_outdated(sighting):
                change.seen.append(self._unread(sighting, Role.OUTDATED))
            elif not match:
                newcomers.append(sighting)
        if survey.fault and not change.arrivals:
            newcomers, orphans = self._keep_through_outage(change, survey, newcomers, orphans)
        successors = {sighting.location.member: sighting for sighting in survey.sightings}
        is_mended = self._is_mended(survey, orphans)
        change.displaced = [self._displace(held, survey, successors, is_mended) for held in orphans]
        replaced = (each.state for each in change.displaced if each.is_replaced and each.state.role == Role.READ)
        freed = {state.origin: state.name for state in replaced}
        for sighting in newcomers:
            tasks[sighting.location.member] = self._new_source(sighting, new_file.name, freed)
        if tasks:
            self._plan.inputs.append(new_file._replace(tasks=tasks, head=survey.head))

    def _new_source(self, sighting: Sighting, file_name: str, freed: Mapping[str, str]) -> SourceTask:
        """`freed` has the names of the sources that this file's new ones replace, by their origins."""
        member, earlier = sighting.location.member, self._announced.get(sighting)
        origin = earlier.origin if earlier else file_name + member
        wishes = (
            [earlier.name] if earlier else [name for name in (origin, freed.get(origin)) if name not in self._reserved]
        )
        free = (name for name in wishes if name and (name not in self._taken or name == freed.get(origin)))
        name = next(free, None) or self._dated(file_name, member)
        options = self._options_of(sighting, earlier) or self._options_of(sighting, None)
        assert options
        self._names_read[sighting] = name
        self._taken.add(name)
        self.new_sources.append(announcement(name, origin, sighting))
        return SourceTask(name, origin, with_feed(options, self._feeds.encodings(file_name)))

    def _options_of(self, sighting: Sighting, held: SourceState | None) -> Options | None:
        """A source that has moved goes by its first name too."""
        file, member = sighting.location[:2]
        names = [held.origin] if held else []
        names.append(self._names[file.path] + member)
        return self._job.rules.for_member(member, *names) if member else self._job.rules.options_for(*names)

    def _continue(self, change: FileChange, sighting: Sighting, match: Match, options: Options) -> SourceTask | None:
        """Note where a held source is now, and return what is to be read of it."""
        held, earlier, later = match.held, match.held.location, self._location(sighting)
        is_rotated = kinship.is_rotated(earlier, later)
        is_bundled = len(later.member) > len(earlier.member) and earlier.file.place != later.file.place
        later = later._replace(is_put_away=earlier.is_put_away or is_rotated or is_bundled)
        if match.relation == Relation.BROKEN:
            state = held._replace(location=later).with_outage(later.file, sighting.fault, later.fragments, earlier)
        else:
            state = held._replace(location=later, standing=held.standing._replace(outage=None))
        if earlier.file.place != later.file.place:
            change.arrivals.append(state)
        has_same_settings = held.reading.settings == options.fingerprint
        is_whole = not held.reading.is_incomplete and self._lost.isdisjoint(held.parts)
        is_up_to_date = match.relation == Relation.SAME and has_same_settings and is_whole
        if is_up_to_date or held.role != Role.READ or match.relation == Relation.BROKEN:
            change.seen.append(state)
            return None
        change.continued[later.member] = state
        tail = self._tail_of(held) if match.relation == Relation.GROWN and has_same_settings and is_whole else None
        options = with_feed(options, self._feeds.encodings(keys.name_key(held.origin), but=held.name))
        return SourceTask(held.name, held.origin, options, tail, held.reading.replays if has_same_settings else ())

    def _tail_of(self, held: SourceState) -> Tail | None:
        reading = held.reading
        bookmark = reading.bookmark or self._bookmarks[held.id]
        assert reading.stable_content
        return (
            Tail(bookmark.offset, reading.stable_content, reading.encoding, reading.layout) if bookmark.offset else None
        )

    def _is_outdated(self, sighting: Sighting) -> bool:
        """Tell whether this is what a tar's member held, before a newer copy in the same tar took its rows along."""
        return (sighting.location.file.place, sighting.location.member, sighting.content) in self._outdated

    def _keep_through_outage(
        self, change: FileChange, survey: Survey, newcomers: list[Sighting], orphans: list[SourceState]
    ) -> tuple[list[Sighting], list[SourceState]]:
        """A broken or unreadable file takes nothing away. Return the newcomers and orphans that are left."""
        sound = {each.location.member for each in survey.sightings if not each.fault}
        is_still_shut = survey.fault == Reason.UNREADABLE_FILE
        kept = [held for held in orphans if held.has_rows and held.location.member not in sound]
        if not kept and is_still_shut and (unread := [held for held in orphans if held.is_unread]):
            change.seen += (held.located(file=survey.file, rules=self._job.rules.fingerprint) for held in unread)
            return [], [held for held in orphans if not held.is_unread]
        if not kept:
            return newcomers, orphans
        fragments = tuple({each for sighting in survey.sightings for each in sighting.location.fragments})
        for held in kept:
            state = held.with_outage(survey.file, survey.fault, fragments, held.location)
            change.seen.append(state.located(rules=self._job.rules.fingerprint))
        kept_ids = {held.id for held in kept}
        return [each for each in newcomers if not each.fault], [held for held in orphans if held.id not in kept_ids]

    def _is_mended(self, survey: Survey, orphans: list[SourceState]) -> bool:
        """Tell whether a file is the whole of a delivery that was broken or unreadable when it was last seen."""
        if any(each in self._matches and self._matches[each].held.has_rows for each in survey.sightings):
            return True
        for location in (held.location for held in orphans[:1]):
            is_opened = location.file.version == UNLISTABLE or survey.file.has_version_of(location.file)
            return is_opened or any(map(survey.starts_with, location.fragments))
        return False

    def _displace(
        self, held: SourceState, survey: Survey, sightings: Mapping[str, Sighting], is_mended: bool
    ) -> Displaced:
        location = held.location
        successor = survey.sightings[0] if location.is_alone and len(sightings) == 1 else sightings.get(location.member)
        member = successor.location.member if successor else None
        if is_mended:
            held = held._replace(standing=held.standing._replace(outage=None))
        if not held.has_rows and not held.is_unread:
            return Displaced(held, member, is_replaced=True)
        is_left_out = successor is not None and not self._options_of(successor, held)
        if is_left_out or (is_mended and (held.is_unread or (held.is_broken and not held.counts.records))):
            return Displaced(held, None, is_replaced=True)
        is_overwritten_by_known = successor in self._matches and self._matches[successor].held.has_rows
        stays = self._job.on_change == "append" or location.is_put_away or is_overwritten_by_known
        return Displaced(held, member, is_replaced=not stays)

    def _note_copies(self) -> None:
        for sighting, (original, is_kept_for_good) in self._copies.items():
            file, member = sighting.location[:2]
            change = self._plan.changes[file.path]
            if isinstance(original, Sighting):
                change.depends_on.add(original.location.file.path)
            name = change.copies[self._names[file.path] + member] = self._name_of(original)
            if is_kept_for_good:
                self._plan.put_away.add(name)

    def _name_of(self, source: SourceState | Sighting) -> str:
        if isinstance(source, SourceState):
            return source.name
        if source in self._matches:
            return self._matches[source].held.name
        return self._names_read.get(source, source.location.file.path)

    def _location(self, sighting: Sighting) -> Location:
        return sighting.location._replace(rules=self._job.rules.fingerprint)

    def _unread(self, sighting: Sighting, role: Role) -> SourceState:
        name = self._names[sighting.location.file.path] + sighting.location.member
        return SourceState(name, self._location(sighting), Reading(content=sighting.content), role=role)

    def _dated(self, file_name: str, member: str) -> str:
        dated = naming.dated_name(file_name, self._ledger.run.number) + member
        return unused_name(dated, lambda name: name in self._taken or name in self._reserved)


def _unpacked_beside(files: list[Entry], surveys: Collection[Survey]) -> dict[Entry, Survey]:
    """Survey the new files that have the name and size of an archive's member, as they may have come out of it."""
    members = (each for survey in surveys for each in survey.sightings if each.location.member.startswith(MEMBER_MARK))
    shapes = {keys.shape_key(each.location.member, each.size) for each in members}
    alike = compress(files, (keys.shape_key(file.place, file.size) in shapes for file in files)) if shapes else ()
    found = answers_to([Question(file, {ANY_MEMBER: [file.size]}) for file in alike])
    return {file: survey for file, survey in found.items() if survey}


def _opened_folders(ledger: Ledger, pending: list[Entry]) -> list[SourceState]:
    """Return the forbidden folders and dead links that now lead to files, whose dead letters must go."""
    unread = [state for state in ledger.marked(Mark.UNSETTLED) if state.is_unread]
    listed = {file.path for file in pending} if unread else set()
    opened = []
    for state in unread:
        path = state.location.file.path
        if state.location.file.version == UNLISTABLE and path not in listed:
            inside = store_for(path).named(path)
            if inside is not None and all(entry.version != UNLISTABLE or entry.path != path for entry in inside):
                opened.append(state)
    return opened


def _records_leaving(plan: Plan) -> int:
    """Count the held records that are replaced, or read again from their source's start."""
    count = sum(each.state.counts.records for c in plan.changes.values() for each in c.displaced if each.is_replaced)
    for file in plan.inputs:
        for member, state in plan.changes[file.entry.path].continued.items() if file.tasks else ():
            count += 0 if file.tasks and file.tasks[member].tail else state.counts.records
    return count
