"""Turns the best guess about a table's first lines into its layout.

This is where a table's reading starts. `head.py` takes the first lines, `guessing.py` picks the dialect, `header.py`
picks the header, and `doubts.py` says what was close. A W3C log needs no guess: `#Fields: date time` names its columns.
"""

import re
from typing import NamedTuple

from ...core.options import Options
from ...core.results import Doubt
from ..base import Text
from ..table import MAX_COLUMNS, require_few_columns
from .dialect import NO_DELIMITER, Dialect
from .doubts import doubts_about
from .guessing import guess, rows_of
from .head import Head, read_heads
from .header import CLOSE_CALL, Body, Row
from .layout import Layout

FIELDS = "#Fields:"
_TITLES_KNOWN, _LONGEST_TITLE = 40, 1000  # rows, and characters in one; every stored layout holds them


class OpenedTable(NamedTuple):
    layout: Layout
    """Its columns are still as written; unnamed ones are empty."""
    has_header: bool
    doubts: list[Doubt]


def open_table(text: Text, options: Options) -> OpenedTable | None:
    """Return None if there is no row. Raise Rejected if there are too many columns."""
    heads = read_heads(text)
    if not heads[0].lines:
        return None
    w3c_log = _w3c_log(heads[0], options)
    if w3c_log:
        return w3c_log
    first = heads[0].lines[0]
    if len(first) > 2 * MAX_COLUMNS and not options.delimiter:
        # At once, without weighing so many cells.
        require_few_columns(max(map(re.sub('"[^"]*"', "", first).count, ",;\t|")) + 1)
    guessed = guess(heads, options)
    if not guessed:
        return None
    best, rival = guessed
    head, dialect, rows, start = best.head, best.dialect, best.rows, best.starts[0]
    top, delimiter = rows[start.titles], None if dialect.delimiter == NO_DELIMITER else dialect.delimiter
    layout = Layout([], delimiter, dialect.quote, dialect.backslash, head.has_bare_cr)
    layout.header_start = layout.data_start = head.bounds[top.first]
    if start.header_rows:
        further = rows[start.titles + 1 : start.data_row]
        # Under a merged cell a further row holds names. Otherwise it holds units, which are no part of a name.
        naming = [row for row in further if any(row.cell(at) for at, cell in enumerate(top.cells) if not cell)]
        parts = ([cell, *(row.cell(at) for row in naming)] for at, cell in enumerate(top.cells))
        layout.columns = [" ".join(filter(None, each)) for each in parts]
        if start.has_row_names:
            layout.columns.insert(0, "")
        layout.data_start = head.bounds[rows[start.data_row - 1].last + 1]
        if start.evidence >= CLOSE_CALL or options.skip_rows is not None:
            layout.header = top.cells
        titles = [row.cells[: row.used] for row in (*further, *rows[: start.titles]) if len(row.line) < _LONGEST_TITLE]
        if delimiter:
            layout.titles = titles[:_TITLES_KNOWN]
    else:
        layout.columns = [""] * (len(options.columns) or _width(layout, top, start.body))
    layout.learn_rows(start.body)
    return OpenedTable(layout, start.header_rows > 0, list(doubts_about(best, rival)))


def _width(layout: Layout, top: Row, body: Body) -> int:
    """Without a header, the widest row sets the width, unless it is a rare one whose values have shifted."""
    layout.learn_rows(body)
    wider = [row for row in (top, *body.rows) if len(row.cells) > body.width]
    if len(wider) <= max(1, len(body.rows) / 10):
        wider = [row for row in wider if not layout.has_wrong_kinds(row.cells)]
    return max([body.width, *(row.used for row in wider)])


def fields_in(line: str) -> list[str]:
    names = line.removeprefix(FIELDS).strip()
    return names.split(",") if "," in names else names.split()


def _w3c_log(head: Head, options: Options) -> OpenedTable | None:
    directives = next((at for at, line in enumerate(head.lines) if line and line[0] != "#"), len(head.lines))
    at = next((at for at in reversed(range(directives)) if head.lines[at].startswith(FIELDS)), None)
    if at is None or options.no_header:
        return None
    names = fields_in(head.lines[at])
    if not names:
        return None
    first_row = "".join(head.lines[directives:][:1])
    if "," in head.lines[at]:
        delimiter = ","
    elif "\t" in first_row:
        delimiter = "\t"
    else:
        delimiter = " "
    layout = Layout(names, options.delimiter or delimiter, bare_cr=head.has_bare_cr, has_directives=True)
    layout.header_start, layout.data_start = head.bounds[at : at + 2]
    rows = [row for row in rows_of(head, Dialect(delimiter), directives) if not row.cells[0].startswith("#")]
    layout.learn_rows(Body(Row(at, at, head.lines[at], names), rows))
    return OpenedTable(layout, True, [])
