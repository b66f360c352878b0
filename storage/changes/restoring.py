"""Gives the rows of a lost part, which have been read again, the `added_commit` that they had.

A warehouse knows a row by that number, so it neither loads the row twice nor fails to delete it later. The ledger says
which commit added rows between which offsets. Where two such extents overlap, a row is the first commit's, unless a
later one superseded a row or a dead letter at its very offset.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ...decoding.core.results import ADDED_COMMIT, REMOVED_COMMIT
from ..core.folder import SUPERSEDED_FROM, folder_of
from ..log.state import Extent, SourceState
from ..parts.rows import by_source, offsets_of
from .revision import Revision

Successions = dict[tuple[str, int], list[int]]
"""By source and commit: the offsets at which that commit superseded something."""


def restore_commits(revision: Revision, rereads: Sequence[tuple[SourceState, Sequence[Extent]]]) -> None:
    """`rereads` are the held sources that were read again, each with where tonight's rows are."""
    lost_by_part: dict[str, dict[str, list[Extent]]] = {}
    for held, fresh in rereads:
        lost = [_within_the_source(extent, held) for extent in held.extents if extent.part in revision.lost]
        for part in {extent.part for extent in fresh}:
            own = [extent for extent in lost if folder_of(extent.part) == folder_of(part)]
            if own:
                lost_by_part.setdefault(part, {})[held.name] = own
    if not lost_by_part:
        return
    successions = _successions(revision, {name for lost in lost_by_part.values() for name in lost})
    for part, lost_by_source in lost_by_part.items():
        revision.edit(part, partial(_with_earlier_commits, lost_by_source, successions))


def _within_the_source(extent: Extent, held: SourceState) -> Extent:
    """The extents of an older format version have no end, but what the source has gained since is new."""
    if not held.counts.input_bytes:
        return extent
    return extent._replace(last=min(extent.last, held.counts.input_bytes - 1))


def _successions(revision: Revision, names: Collection[str]) -> Successions:
    successions: Successions = {}
    for part in revision.old.head.parts:
        if folder_of(part) not in SUPERSEDED_FROM.values() or part in revision.lost:
            continue
        for table in revision.rows(part):
            offsets, commits = offsets_of(table), table[REMOVED_COMMIT].to_numpy()
            for name, rows in by_source(table):
                if name in names:
                    for offset, commit in zip(offsets[rows].tolist(), commits[rows].tolist(), strict=True):
                        successions.setdefault((name, commit), []).append(offset)
    return successions


def _with_earlier_commits(lost: Mapping[str, list[Extent]], successions: Successions, table: pa.Table) -> pa.Table:
    commits, all_offsets = table[ADDED_COMMIT].to_numpy().copy(), offsets_of(table)
    for name, rows in by_source(table):
        offsets, is_restored = all_offsets[rows], np.zeros(len(rows), bool)
        for extent in sorted(lost.get(name, ()), key=lambda extent: extent.commit):
            is_within = (extent.first <= offsets) & (offsets <= extent.last)
            is_successor = np.isin(offsets, successions.get((name, extent.commit), []))
            commits[rows[is_within & (is_successor | ~is_restored)]] = extent.commit
            is_restored |= is_within
    return table.set_column(table.column_names.index(ADDED_COMMIT), ADDED_COMMIT, pa.array(commits))
