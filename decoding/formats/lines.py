"""The `lines` format: each line is a record."""

from collections.abc import Iterator

import numpy as np

from ..bulk.block import Lines
from ..bulk.judge import Judge
from ..bulk.percent import decode_column
from ..core import results
from ..core.arrays import only
from ..core.blocks import Block, Framing, Hole, Oversized
from ..core.errors import Rejected
from ..core.results import Account, DeadLetter, Records, Result
from .base import Reader, Text
from .decode import line_ends


class FormatReader(Reader):
    def read(self, text: Text) -> Iterator[Result]:
        for block in text.blocks():
            if isinstance(block, Block):
                yield from _line_records(text.decode(block), text.framing, text.judge, self.account)
            else:
                yield from pass_over(block, text.judge, self.account)


def pass_over(gap: Hole | Oversized, judge: Judge, account: Account) -> Iterator[DeadLetter]:
    if isinstance(gap, Hole):
        account.framing["padding"] += gap.length
        return
    account.framing["terminator"] += gap.terminator
    why = results.too_long(gap.length, judge.verdict.encoding)
    yield account.count_dead(DeadLetter.of(why, gap.head, account.source_file, gap.offset, gap.length))


def _line_records(lines: Lines, framing: Framing, judge: Judge, account: Account) -> Iterator[Result]:
    text, flags, rejected = lines.text, lines.flags, lines.rejected
    decoded = decode_column(text, judge.escapes)
    if decoded:
        text, flags, rejected = decoded.values, flags | decoded.flags, decoded.rejected | rejected
    starts, codes, lengths = lines.starts, lines.encoding_codes, lines.stops - lines.starts
    ends = line_ends(lines, framing)
    terminators, boms, content = int(lines.terminators.sum()), sum(lines.boms.values()), int(lengths.sum())
    account.framing["terminator"] += terminators
    account.framing["bom"] += boms
    account.framing["padding"] += int(lines.bounds[-1]) - terminators - boms - content

    if rejected:
        yield from _letters(lines, rejected, account)
    if rejected or lines.count() < len(starts):
        kept = np.arange(len(starts)) < lines.count()
        kept[list(rejected)] = False
        text, starts, codes, flags = only(text, kept), starts[kept], codes[kept], flags[kept]
        content, ends = int(lengths[kept].sum()), ends[kept]
    if len(starts):
        offsets = starts.astype(np.int64) + lines.block.offset
        records = Records(account.source_file, {"text": text}, offsets, lines.encodings, codes, flags, ends)
        yield account.count_records(records, content)


def _letters(lines: Lines, rejected: dict[int, Rejected], account: Account) -> list[DeadLetter]:
    rows = np.array(sorted(rejected))
    whys = list(map(rejected.__getitem__, rows.tolist()))
    for at, why in rejected.items():
        why.encoding = why.encoding or lines.encodings[lines.encoding_codes[at]]
    offsets = lines.starts[rows].astype(np.int64) + lines.block.offset
    return account.count_all_dead(whys, list(lines.raws(rows).values()), offsets.tolist())
