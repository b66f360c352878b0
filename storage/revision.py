"""What one commit does to an output's parts and its ledger."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial, reduce
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..decoding.core.arrays import as_mask, from_numpy, from_strings
from . import folder
from .commit import Moves, Run
from .folder import DEAD_LETTERS, FILES, RECORDS, SUPERSEDED, SUPERSEDED_LETTERS, folder_of
from .ledger import Held, Ledger, Presence
from .parts.parquet import DamagedPart, Staged, open_part, row_groups, stage_table, stage_tables
from .parts.refit import refit
from .parts.schemas import DEAD_LETTER_SCHEMA, FILE_SCHEMA, table_of

Edit = Callable[[pa.Table], pa.Table]
FirstOffset = Callable[[str], int | None]
"""For a source: the offset from which its rows are meant, or None for no row."""

_SHELVES = {RECORDS: SUPERSEDED, DEAD_LETTERS: SUPERSEDED_LETTERS}


class Revision:
    """Collects changes, so that `steps` rewrites each part once."""

    def __init__(self, run: Run, old: Ledger, lost: Collection[str], overwrite: bool) -> None:
        self.run, self.old, self.lost, self.overwrite = run, old, lost, overwrite
        self.ledger = Ledger() if overwrite else old.copy()
        self.superseded: Counter[str] = Counter()
        """Records, by the name of their file. Known once `steps` has run."""
        self.superseded_letters = 0
        self._staged: dict[str, str] = {}
        self._edits: dict[str, list[Edit]] = {}
        self._leaving: dict[str, FirstOffset | None] = {}
        self._set_aside: Moves = {}
        self._placed: dict[str, str] = {}

    def add(self, part_folder: str, staged: Staged) -> str:
        part = self.run.new_part(part_folder)
        self.replace(part, staged)
        return part

    def replace(self, part: str, staged: Staged) -> None:
        self._staged[part], self.ledger.parts[part] = staged.path, staged.size

    def edit(self, part: str, edit: Edit) -> None:
        self._edits.setdefault(part, []).append(edit)

    def refit_new_records(self) -> None:
        """For parts that were written before the schema was settled."""
        for part in (part for part in self._staged if folder_of(part) == RECORDS):
            self.edit(part, lambda table: refit(table, self.ledger.schema))

    def hold(self, name: str, held: Held) -> None:
        """Put a file in the ledger. Whichever was last seen at its path is no longer there."""
        self.ledger.files[name] = held
        self._placed[held.path] = self._placed[held.place] = name

    def remove(self, name: str, superseded: FirstOffset | None = None) -> None:
        """Take out a file's earlier rows, and keep the `superseded` ones among them."""
        del self.ledger.files[name]
        self._leaving[name] = superseded

    def give_up(self, part: str) -> None:
        """Go on without a lost part. What is left of it is kept, out of the readers' way."""
        del self.ledger.parts[part]
        self._set_aside[f"{folder.DAMAGED}/{part}"] = part

    def steps(self) -> list[Moves]:
        """Stage whatever is still to be staged, and return the moves."""
        self._oust()
        self._take_out_rows()
        held = self.ledger.held_parts()
        for part in list(self.ledger.parts):
            if part not in held and folder_of(part) not in _SHELVES.values():
                del self.ledger.parts[part]
            elif part in self.lost:
                raise DamagedPart(self.run, part, "is missing or cut")
            else:
                self._rewrite(part)
        moves: Moves = {part: None for part in self.old.parts if part not in self.ledger.parts}
        new: Moves = {}
        for part in self._staged.keys() & self.ledger.parts.keys():
            (moves if part in self.old.parts else new)[part] = self._staged[part]
        shelved = {part: new.pop(part) for part in list(new) if folder_of(part) in _SHELVES.values()}
        # A row is on its shelf before it leaves, and old rows leave before new ones could double them.
        return [shelved | self._set_aside, moves | self._empty_parts(), new]

    def _oust(self) -> None:
        for name, held in list(self.ledger.files.items()) if self._placed else ():
            if name != self._placed.get(held.place, name) or name != self._placed.get(held.path, name):
                self.ledger.files[name] = held._replace(presence=Presence.OUSTED, outage=None)

    def _take_out_rows(self) -> None:
        """Parts that also hold other files' rows are copied without these, as those files may be gone."""
        shelving = [name for name, superseded in self._leaving.items() if superseded]
        parts = dict.fromkeys(part for name in shelving for part in self.old.files[name].parts)
        for part_folder, shelf in _SHELVES.items():
            for part in (part for part in parts if folder_of(part) == part_folder):
                if staged := stage_tables(self.run, self._superseded_in(part)):
                    self.add(shelf, staged)
                    self.superseded_letters += staged.rows * (shelf == SUPERSEDED_LETTERS)
        for part in {part for name in self._leaving for part in self.old.files[name].parts}:
            self.edit(part, partial(without, self._is_leaving))

    def _is_leaving(self, source_file: str) -> bool:
        return self.old.holder_of(source_file) in self._leaving

    def _superseded_in(self, part: str) -> Iterator[pa.Table]:
        """Their `source_file` gains the commit that read them, since its name goes to other rows."""
        for table in row_groups(self.run, part):
            sources, codes = _sources_of(table)
            holders = list(map(self.old.holder_of, sources))
            rules = map(self._leaving.get, holders)
            firsts = [rule and rule(source) for rule, source in zip(rules, sources, strict=True)]
            never = np.iinfo(np.int64).max
            least = np.array([never if first is None else first for first in firsts], np.int64)
            is_superseded = _as_numpy(table["source_offset"], np.int64) >= least[codes]
            if folder_of(part) == RECORDS:
                counts = np.bincount(codes[is_superseded], minlength=len(sources)).tolist()
                for name, count in zip(holders, counts, strict=True):
                    self.superseded[name] += count
            yield with_sources(self._shelved_name, table.filter(as_mask(is_superseded)))

    def _shelved_name(self, source_file: str) -> str:
        held = self.old.files[name := self.old.holder_of(source_file)]
        return dated_name(held.origin or name, held.commit) + source_file[len(name) :]

    def _rewrite(self, part: str) -> None:
        source, edits = self._staged.get(part, part), self._edits.get(part, [])
        may_differ = self.ledger.schema != self.old.schema or (part in self._staged and self.ledger.added)
        if folder_of(part) in (RECORDS, SUPERSEDED) and may_differ:
            with open_part(self.run, source) as file:
                if file.schema_arrow != self.ledger.schema:
                    edits = [*edits, partial(refit, schema=self.ledger.schema)]
        if edits:
            tables = (reduce(lambda table, edit: edit(table), edits, each) for each in row_groups(self.run, source))
            self.replace(part, stage_tables(self.run, tables) or stage_table(self.run, self._empty(folder_of(part))))

    def _empty(self, part_folder: str) -> pa.Table:
        schemas = {FILES: FILE_SCHEMA, DEAD_LETTERS: DEAD_LETTER_SCHEMA, SUPERSEDED_LETTERS: DEAD_LETTER_SCHEMA}
        return table_of([], schemas.get(part_folder, self.ledger.schema))

    def _empty_parts(self) -> Moves:
        moves: Moves = {}
        is_new_shape = self.ledger.schema != self.old.schema or self.old.is_version_1
        for part in (f"{each}/{folder.EMPTY_PART}" for each in (RECORDS, DEAD_LETTERS, FILES, SUPERSEDED)):
            if is_new_shape or not self.run.store.stat(self.run.path(part)):
                moves[part] = stage_table(self.run, self._empty(folder_of(part))).path
        return moves


def dated_name(name: str, commit: int) -> str:
    """Tell apart the files that have had one name."""
    return f"{name}@{commit}"


def without(is_unwanted: Callable[[str], bool], table: pa.Table) -> pa.Table:
    sources, codes = _sources_of(table)
    return table.filter(as_mask(~np.array(list(map(is_unwanted, sources)), bool)[codes]))


def with_sources(rename: Callable[[str], str | None], table: pa.Table) -> pa.Table:
    """Rows whose source gets no name are dropped."""
    sources, codes = _sources_of(table)
    names = from_strings(list(map(rename, sources))).take(from_numpy(codes))
    return table.set_column(table.column_names.index("source_file"), "source_file", names).filter(names.is_valid())


def last_offset(run: Run, ledger: Ledger, name: str) -> int:
    """Return where a held file's last row starts."""
    parts = (part for part in ledger.files[name].parts if folder_of(part) != FILES)
    tables = chain.from_iterable(row_groups(run, part, ["source_file", "source_offset"]) for part in parts)
    own = (without(lambda source: ledger.holder_of(source) != name, table) for table in tables)
    return max((int(_as_numpy(table["source_offset"], np.int64).max()) for table in own if len(table)), default=0)


def _sources_of(table: pa.Table) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct sources, and each row's place among them."""
    encoded = table["source_file"].combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), _as_numpy(encoded.indices, np.int32)


def _as_numpy(column: pa.Array | pa.ChunkedArray, kind: type[np.signedinteger]) -> NDArray:  # type: ignore[type-arg]
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.frombuffer(array.buffers()[1] or b"", kind)[array.offset : array.offset + len(array)]
