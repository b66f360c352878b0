"""Settles what becomes of a block's lines (records, dead letters or framing), and counts their bytes."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...arrays import as_mask
from ...blocks import Framing
from ...bulk.block import Lines
from ...bulk.percent import decode_column
from ...errors import Rejected
from ...judge import Judge
from ...results import Account, DeadLetter, Output, Records
from .columns import column_key


class Batch:
    def __init__(self, lines: Lines, framing: Framing, judge: Judge, account: Account, skipped: Counter[str]) -> None:
        self.lines, self._judge, self.account, self._skipped = lines, judge, account, skipped
        self._bare_cr, self._unit = not framing.carriage_return, len(framing.newline)
        self._continues = np.zeros(len(lines.starts), bool)  # whether the next line is in the same row

    def text_of(self, first: int, last: int) -> str:
        texts = self.lines.text[first : last + 1].to_pylist()
        for at in range(last - first):
            is_crlf = self.lines.terminators[first + at] > self._unit
            texts[at] += "\r" if self._bare_cr else "\r\n" if is_crlf else "\n"
        return "".join(texts)

    def rejection_in(self, first: int, last: int) -> Rejected | None:
        return next(filter(None, map(self.lines.rejected.get, range(first, last + 1))), None)

    def reject(self, first: int, last: int, why: Rejected) -> DeadLetter:
        why.encoding = why.encoding or self.lines.encodings[self.lines.encoding_codes[first]]
        offset = self.lines.block.offset + int(self.lines.starts[first])
        self._claim(first, last)
        return self.account.count_dead(
            DeadLetter.of(why, self.lines.raw(first, last), self.account.source_file, offset)
        )

    def skip(self, first: int, last: int, kind: str, noted_as: str | None = None) -> None:
        self.account.framing[kind] += self._claim(first, last)
        if noted_as:
            self._skipped[noted_as] += 1

    def count_framing(self, done: int) -> None:
        """Count what lies between the rows in the first `done` lines."""
        lines, continues = self.lines, self._continues
        done = len(lines.starts) if done >= lines.count() else done
        closes, opens = ~continues[:done], np.append(True, ~continues)[:done]
        terminators = lines.terminators[:done]
        before = int((lines.starts[:done] - lines.bounds[:done])[opens].sum())
        after = int((lines.bounds[1 : done + 1] - terminators - lines.stops[:done])[closes].sum())
        boms = sum(size for at, size in lines.boms.items() if at < done and opens[at])
        self.account.framing.update(terminator=int(terminators[closes].sum()), bom=boms, padding=before + after - boms)

    def join(self, first: int, last: int) -> None:
        """Make one row of several lines, so that the terminators between them count as its content."""
        self._continues[first:last] = True

    def _claim(self, first: int, last: int) -> int:
        self.join(first, last)
        return int(self.lines.stops[last] - self.lines.starts[first])

    def records(
        self,
        names: list[str],
        firsts: NDArray[np.int64],
        lasts: NDArray[np.int64],
        columns: list[pa.StringArray],
        flags: NDArray[np.uint8],
    ) -> Iterator[Output]:
        chosen = set(map(column_key, self._judge.options.percent_columns))
        rejected: dict[int, Rejected] = {}
        for at, name in enumerate(names):
            wanted = not chosen or column_key(name) in chosen
            if wanted and (decoded := decode_column(columns[at], self._judge.escapes)):
                columns[at], flags, rejected = (decoded.values, flags | decoded.flags, decoded.rejected | rejected)
        if rejected:
            kept = np.ones(len(firsts), bool)
            for at, why in sorted(rejected.items()):
                kept[at] = False
                yield self.reject(int(firsts[at]), int(lasts[at]), why)
            firsts, lasts, flags = firsts[kept], lasts[kept], flags[kept]
            columns = [column.filter(as_mask(kept)) for column in columns]
        if len(firsts):
            lines, values = self.lines, dict(zip(names, columns, strict=True))
            offsets = lines.starts[firsts].astype(np.int64) + lines.block.offset
            codes = lines.encoding_codes[firsts]
            records = Records(self.account.source_file, values, offsets, lines.encodings, codes, flags)
            yield self.account.count_records(records, int((lines.stops[lasts] - lines.starts[firsts]).sum()))
