"""Notices last rows that look like a footer, and a skipped footer that looks like rows.

Nothing is dropped on a guess; the result is a doubt that suggests a `--skip-footer`. Rows look like a footer if they
are the table's only short ones and stand at its end, as `Exported by SAP` would, or if the last starts with a word
such as `Total`.
"""

import re

import numpy as np
from numpy.typing import NDArray

from ...core.options import Options
from ...core.results import Doubt
from ..batch import Grid
from .layout import VALUES, Layout

_LONGEST = 20  # rows; so many short ones are taken for data
_TOTAL = re.compile(r"\W*(?:grand )?(?:total\w{0,3}|summe|gesamt\w*|итого|всего|合 ?[计計]|[总總][计計]|합계)\W*", re.I)


class Footer:
    def __init__(self) -> None:
        self._rows = self._short = self._short_at_end = 0
        self._last: list[str] = []

    def see(self, grid: Grid, rows: NDArray[np.intp]) -> None:
        if len(rows):
            counts = grid.counts
            if len(rows) < len(counts):
                counts = counts[rows]
            is_whole = counts == grid.width
            whole = int(np.count_nonzero(is_whole))
            self._rows, self._short = self._rows + len(rows), self._short + len(rows) - whole
            if whole:
                self._short_at_end = int(is_whole[::-1].argmax())
            else:
                self._short_at_end += len(rows)
            self._last = grid.row(int(rows[-1]))

    def doubt(self, skipped: list[str], layout: Layout, options: Options) -> Doubt | None:
        if options.skip_footer and skipped:
            cells = layout.dialect.split(skipped[0]) or []
            is_row = len(cells) == layout.usual_cells and all(cells[: len(layout.columns)]) and VALUES in layout.kinds
            if is_row and not layout.has_wrong_kinds(cells) and not _TOTAL.fullmatch(cells[0]):
                detail = f"A line that was skipped as a footer looks like a row: {skipped[0][:200]}"
                return Doubt("footer", detail, {"skip_footer": options.skip_footer - 1})
        are_all_at_end = self._short_at_end == self._short
        are_few = self._short < min(self._rows, _LONGEST)
        count = self._short if are_all_at_end and are_few else 0
        label = next(filter(str.strip, self._last), "")
        if count or (self._rows > 1 and _TOTAL.fullmatch(label)):
            shown = layout.dialect.mark.join(self._last)[:200]
            detail = f"The last row looks like a footer, and was kept as a record: {shown}"
            return Doubt("footer", detail, {"skip_footer": options.skip_footer + max(count, 1)})
        return None
