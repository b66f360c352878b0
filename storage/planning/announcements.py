"""Remembers the names that new sources were given, from before their rows reach a user's sink until the commit.

If the run fails in between, the sink may have rows of `app.log`. By the next run that file may be app.log.1, and its
rows must still come as those of `app.log`, or the sink could not tell that it has them.
"""

import json
import time
from collections.abc import Iterable
from typing import NamedTuple

from ..core import folder
from ..log.commit import Run
from ..log.state import Counts, Reading, SourceState
from .survey import Sighting

_PREFIX = f"{folder.COMMITS}/announced-"


class Announced(NamedTuple):
    paths: list[str]
    """Of the files that say so."""
    sources: list[SourceState]
    """Their ids are negative, so that none is a held source's."""


def announcement(name: str, origin: str, sighting: Sighting) -> SourceState:
    """Describe a source as if it were held, so that it is known again in the same ways."""
    reading, counts = Reading(content=sighting.content), Counts(records=1)
    return SourceState(name, sighting.location, reading, counts, first_name=None if origin == name else origin)


def announce(run: Run, sources: Iterable[SourceState]) -> str:
    """Return the path of the file that says so, which is whole and durable by then."""
    path = f"{_PREFIX}{time.time_ns()}-{run.id}.json"  # so that their names are in order
    data = json.dumps([state.to_json() for state in sources]).encode()
    run.store.create_if_absent(run.path(path), data, run.path(run.new_staged(".json")))
    return path


def announced(run: Run) -> Announced:
    """Return what failed runs have announced."""
    paths = sorted(path for path in run.sizes_in(folder.COMMITS) if path.startswith(_PREFIX))
    texts = (text for path in paths for text in json.loads(run.store.read(run.path(path)) or "[]"))
    latest = {state.name: state for state in map(SourceState.from_json, texts)}
    return Announced(paths, [state._replace(id=-number) for number, state in enumerate(latest.values(), 1)])
