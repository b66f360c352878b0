"""Gives each new source the `source_file` of its rows, which no other source in the output has.

That is its path, if the name is free. It is not when the source that had it lives on elsewhere: app.log has become
app.log.1, and its rows are still those of `app.log`. The new app.log then gains the commit's number, as `app.log@7`.
"""

from collections.abc import Collection, Iterable, Mapping

from ...decoding.core.unique import unused_name
from ..core import naming
from ..log import keys
from ..log.keys import Key
from ..log.ledger import Ledger
from ..log.state import Role, SourceState


class SourceNames:
    def __init__(self, ledger: Ledger, wanted: Iterable[str], reserved: Collection[str]) -> None:
        """Look up which of the `wanted` names are held. The `reserved` ones were announced by failed runs."""
        self._commit = ledger.run.number
        self._reserved = reserved
        plain = [*wanted, *self._reserved]
        numbered = [naming.with_commit_number(name, self._commit) for name in plain]
        held = ledger.find(Key.NAME, map(keys.name_key, plain + numbered))
        self._taken = {state.name for state in held if state.role == Role.READ}

    def for_unsurveyed(self, file_name: str) -> str:
        """A file that resembles nothing can still clash: a path that is not UTF-8 may read as a held source's name."""
        if keys.name_key(file_name) in self._taken:
            return self._numbered(file_name, "")
        return file_name

    def take(self, file_name: str, member: str, announced: SourceState | None, freed: Mapping[str, str]) -> str:
        """Name a new source. `freed` has the names of the sources that its file replaces, by their origins."""
        if announced:
            predecessor, wishes = freed.get(announced.origin), [announced.name]
        else:
            predecessor = freed.get(file_name + member)
            wishes = [name for name in (file_name + member, predecessor) if name and name not in self._reserved]
        free = [name for name in wishes if name not in self._taken or name == predecessor]
        name = free[0] if free else self._numbered(file_name, member)
        self._taken.add(name)
        return name

    def _numbered(self, file_name: str, member: str) -> str:
        numbered = naming.with_commit_number(file_name, self._commit) + member
        return unused_name(numbered, lambda name: name in self._taken or name in self._reserved)
