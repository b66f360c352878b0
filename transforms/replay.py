"""The replay job: workers decode dead letters again, part by part, and one commit takes in those that now decode."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import apache_beam as beam

from ..decoding.core.errors import SettingsError
from ..storage.changes.replay import PartToReplay, Replayed, options_for, parts_to_replay, replay_part, take_replayed
from ..storage.inputs.job import useful_for
from ..storage.output import Output, Summary, Upgraded, peek
from ..storage.parts.output_schema import OutputSchema
from ..storage.reading.replays import Attempt
from .committing import Begun, Committing, upgraded_parts
from .sealed import Sealed


@dataclass(frozen=True)
class _Replaying(Begun):
    attempt: Attempt


class Replay(Committing):
    def __init__(self, path: str, attempt: Attempt) -> None:
        super().__init__(path)
        if not attempt.overrides:
            raise SettingsError("replay needs something to try, such as --encoding NAME, --delimiter CHAR or --repair")
        self._path, self._attempt = path, attempt

    def _beginning(self) -> Callable[[str], Begun]:
        return partial(_begin, self._path, self._attempt, bool(self._root))

    def _steps(self, begun: Any) -> Any:
        step = self._step
        replayed = begun | "List parts" >> step(_parts_of) | beam.Reshuffle() | "Replay" >> step(_replay)
        is_older = self._begun.output.staged_head if self._begun else peek(self._path).is_older_format
        upgraded = upgraded_parts(begun, step) if is_older else []
        return begun | "Commit" >> step(_finish, beam.pvalue.AsList(replayed), upgraded)


def _begin(path: str, attempt: Attempt, is_one_of_several: bool, run_id: str) -> Begun:
    output = Output.reopen(path, "replay", run_id)
    output.require_parts()
    if output.is_over:
        return _Replaying(output, attempt)
    head = output.ledger().head
    OutputSchema(**head.schema).require_steps_known()
    if is_one_of_several:
        attempt = replace(attempt, overrides=useful_for(head.schema.get("format"), attempt.overrides))
    for fingerprint in head.settings or [""]:
        options_for(head, fingerprint, attempt)  # refuses an option that does not suit the output
    return _Replaying(output, attempt)


def _parts_of(begun: _Replaying) -> Iterator[tuple[_Replaying, Sealed[PartToReplay]]]:
    if not begun.output.is_over:
        yield from ((begun, Sealed(part)) for part in parts_to_replay(begun.output.ledger()))


def _replay(task: tuple[_Replaying, Sealed[PartToReplay]]) -> list[Sealed[Replayed]]:
    begun, part = task
    return [Sealed(replay_part(begun.output.run, part.open(), begun.attempt))]


def _finish(begun: _Replaying, sealed: list[Sealed[Replayed]], upgraded: Upgraded) -> list[Summary]:
    replayed = [each.open() for each in sealed]
    revise = partial(take_replayed, attempt=begun.attempt, replayed=replayed)
    return [begun.output.finish(revise, [each.receipt for each in replayed if each.receipt], upgraded)]
