"""Reads decoded lines as the rows of a table."""

import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator

from ...blocks import Block, Framing, Hole, Oversized
from ...bulk.block import decode_block
from ...errors import Rejected
from ...judge import Judge
from ...results import Account, Output
from ..base import Reader, Text
from ..lines import pass_over
from .batch import Batch
from .columns import name_columns
from .layout import LINES_EXAMINED, find_layout
from .quoting import NO_DELIMITER, quoting_for
from .splitter import REORDERED, Splitter
from .table import Table

_TITLES_NOTED = 20


class FormatReader(Reader):
    _table: Table | None = None

    def resume(self, layout: str | None) -> bool:
        if layout:
            known = json.loads(layout)
            self._table = Table(quoting_for(known["delimiter"] or NO_DELIMITER), known["columns"])
            self.account.header = known["columns"]
        return bool(layout)

    def read(self, text: Text) -> Iterator[Output]:
        reader, account = TableReader(text.framing, text.judge, self.account, self._table), self.account
        yield from reader.read(text.blocks(), torn=text.is_torn)
        self.held_back, self._table = reader.held_back, reader.table
        if self._table and REORDERED not in "".join(account.skipped):
            account.layout = json.dumps({"delimiter": account.delimiter, "columns": account.header})


class TableReader:
    """Feeds blocks to a `Splitter`, holding back any row that may go on in the next block."""

    def __init__(self, framing: Framing, judge: Judge, account: Account, table: Table | None = None) -> None:
        self._framing, self._judge, self._account, self.table = framing, judge, account, table
        self._skipped: Counter[str] = Counter()
        self._held: list[Block] = []
        self._retry_at = 0

    @property
    def held_back(self) -> int:
        """The bytes of a row left open, after a `torn` read."""
        return sum(len(block.data) for block in self._held)

    def read(self, blocks: Iterable[Block | Hole | Oversized], torn: bool = False) -> Iterator[Output]:
        """`torn` says that the source breaks off, so that its last row may be incomplete."""
        for block in blocks:
            if isinstance(block, Block):
                self._held.append(block)
                if self.held_back >= self._retry_at:
                    yield from self._consume(at_end=False)
            else:
                yield from self._finish(torn=False)
                yield from pass_over(block, self._judge, self._account)
        yield from self._finish(torn)
        self._account.skipped += [f"{count} {what}{'s' * (count > 1)}" for what, count in self._skipped.items()]

    def _finish(self, torn: bool) -> Iterator[Output]:
        while self._held and not self.table:  # so far there have been only empty rows
            yield from self._consume(at_end=True, torn=torn)
        yield from self._consume(at_end=True, torn=torn)

    def _consume(self, at_end: bool, torn: bool = False) -> Iterator[Output]:
        if not self._held:
            return
        block = Block(self._held[0].offset, b"".join(block.data for block in self._held))
        lines = decode_block(block, self._framing, self._judge)
        rest = 0
        examined = LINES_EXAMINED + (self._judge.options.skip_rows or 0)
        if self.table or at_end or lines.count() > examined:
            batch, done = Batch(lines, self._framing, self._judge, self._account, self._skipped), 0
            if not self.table:
                done = yield from self._open_table(batch, lines.text[: min(examined, lines.count())].to_pylist())
            if self.table:
                done = yield from Splitter(batch, self.table).rows(done, more_to_come=torn or not at_end)
            batch.count_framing(done)
            rest = int(lines.bounds[done if done < lines.count() else -1])
        self._held = [Block(block.offset + rest, block.data[rest:])] if rest < len(block.data) else []
        self._retry_at = 2 * self.held_back  # doubling keeps the work on a long row linear

    def _open_table(self, batch: Batch, first_lines: list[str]) -> Generator[Output, None, int]:
        """Deal with the titles and the header, and return the first line after them."""
        options, lines = self._judge.options, batch.lines
        layout = find_layout(first_lines, options)
        quoting = quoting_for(layout.delimiter)
        titles = []
        for at, line in enumerate(first_lines[: layout.header_line]):
            cells = quoting.split(line) or [line]
            if at in lines.rejected:
                yield batch.reject(at, at, _bad_heading(lines.rejected[at]))
            elif any(map(str.strip, cells)):
                batch.skip(at, at, "title")
                titles.append(cells)
                if len(titles) <= _TITLES_NOTED:
                    self._account.skipped.append(f"title: {line[:200]}")
            else:
                batch.skip(at, at, "empty_row", "empty row")
        if not layout.header:
            return layout.data_line
        header, names = layout.header, layout.header
        if has_header := layout.data_line > layout.header_line:
            first, last = layout.header_line, layout.data_line - 1
            header = names = quoting.split(batch.text_of(first, last)) or header
            if why := batch.rejection_in(first, last):
                yield batch.reject(first, last, _bad_heading(why))
                names = [cell if cell.isascii() else "" for cell in header]
            else:
                batch.skip(first, last, "header")
        names = name_columns([*options.columns, *names[len(options.columns) :]])
        self.table = Table(quoting, names, header if has_header else [], titles)
        self._account.header = names
        self._account.delimiter = None if layout.delimiter == NO_DELIMITER else layout.delimiter
        return layout.data_line


def _bad_heading(why: Rejected) -> Rejected:
    detail = f"A title or the header does not decode, so columns may be unnamed. {why.detail}"
    return Rejected("bad_header", detail, why.encoding)
