"""Payloads that name no source."""

from collections import Counter
from functools import partial

import pyarrow as pa

from ..folder import FILES, folder_of
from ..ledger import Held
from ..parts.parquet import rows_of
from ..parts.schemas import file_table, with_counts_of
from ..revision import Revision, without

BARE = ""
"""Their `source_file`. Nothing ever replaces them."""


def add_up(revision: Revision, earlier: Held, is_failing: bool) -> None:
    """Make one held file, with one row in files/, of the earlier bare payloads and the new ones."""
    held = revision.ledger.files[BARE]
    (old_part,), (new_part,) = ([part for part in each.parts if folder_of(part) == FILES] for each in (earlier, held))
    (old_row,) = (row for row in rows_of(revision.run, old_part) if row["source_file"] == BARE)

    def with_old_counts(table: pa.Table) -> pa.Table:
        rows = table.to_pylist()
        return file_table(with_counts_of(old_row, row) if row["source_file"] == BARE else row for row in rows)

    revision.edit(old_part, partial(without, lambda source_file: source_file == BARE))
    revision.edit(new_part, with_old_counts)
    held = held._replace(
        parts=(*held.parts, *(part for part in earlier.parts if part != old_part)),
        records=earlier.records + held.records,
        reasons=dict(Counter(earlier.reasons) + Counter(held.reasons)) or None,
    )
    if is_failing:  # good payloads must not thin out a failure that stands
        dead, total = earlier.dead_bytes + held.dead_bytes, earlier.input_bytes + held.dead_bytes
        held = held._replace(is_over_ratio=earlier.is_over_ratio, dead_bytes=dead, input_bytes=total)
    revision.ledger.files[BARE] = held
