"""Remembers the names that new sources were given, from before their rows reach a user's sink until the commit.

If the run fails in between, the sink may have rows of `app.log`. By the next run that file may be app.log.1, and its
rows must still come as those of `app.log`, or the sink could not tell that it has them.

If the file has been overwritten by then, its rows never come again, but the sink may still have them. Their name is
retired: no other content ever gets it, or the sink would take the new rows for repeats.
"""

import json
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..core import folder
from ..log.commit import Run
from ..log.state import Counts, ReadState, SourceState
from .survey import Sighting

_PREFIX = f"{folder.COMMITS}/announced-"
_RETIRED_PREFIX = f"{folder.COMMITS}/retired-"


class Announced(NamedTuple):
    paths: list[str]
    """Of the files that say so."""
    sources: list[SourceState]
    """Their ids are negative, so that none is a held source's."""
    retired: set[str]
    """The names that were announced for content which did not come again."""


def announcement(name: str, origin: str, sighting: Sighting) -> SourceState:
    """Describe a source as if it were held, so that it is known again in the same ways."""
    reading, counts = ReadState(content=sighting.content), Counts(records=1)
    return SourceState(name, sighting.location, reading, counts, first_name=None if origin == name else origin)


def announce(run: Run, sources: Iterable[SourceState]) -> str:
    """Return the path of the file that says so, which is whole and durable by then."""
    return _write(run, _PREFIX, [state.to_json() for state in sources])


def announced(run: Run) -> Announced:
    """Return what failed runs have announced."""
    listed = sorted(run.sizes_in(folder.COMMITS))
    paths = [path for path in listed if path.startswith(_PREFIX)]
    latest = {state.name: state for state in map(SourceState.from_json, _read(run, paths))}
    retired = set(_read(run, [path for path in listed if path.startswith(_RETIRED_PREFIX)]))
    return Announced(paths, [state._replace(id=-number) for number, state in enumerate(latest.values(), 1)], retired)


def reserve_names(run: Run, earlier: Announced, found: Iterable[SourceState]) -> set[str]:
    """Return the names that no other content may get, and retire those whose sources were not `found` again."""
    found_names = {state.name for state in found}
    with_bytes = {state.name for state in earlier.sources if state.reading.content and state.reading.content.size}
    gone = with_bytes - found_names - earlier.retired
    if gone:
        _write(run, _RETIRED_PREFIX, sorted(gone))  # unlike the announcements, this outlasts the commit
    return found_names | gone | earlier.retired


def _write(run: Run, prefix: str, items: list[Any]) -> str:
    path = f"{prefix}{time.time_ns()}-{run.id}.json"  # so that their names are in order
    run.store.create_if_absent(run.path(path), json.dumps(items).encode(), run.path(run.new_staged(".json")))
    return path


def _read(run: Run, paths: list[str]) -> list[Any]:
    return [item for path in paths for item in json.loads(run.store.read(run.path(path)) or "[]")]
