"""Proves that a row starts at some place, without reading the table from its start.

Only a line with an unpaired quote can open a value or close one. If no row can go on past such a line, whether the
row starts there or earlier, then a row starts after it, and after each further line until the next such. If that
cannot be said of the line, nothing is certain until the limit on a row's size has passed.

Take a cut that falls after the line `said",7`. Read as a row's first line it leaves no value open, and read as a later
line it closes one, so the next line starts a row either way. After `8,"she` the next line may be inside a value, and
the search goes on. Both workers at a cut find the same place, so no row is read twice or lost.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import Block, line_start
from ..base import Text
from ..decode import code_of, units_of
from . import splitter
from .dialect import Dialect
from .nuls import decode_rows

_NEAR_BYTES, _FAR_BYTES = 4 << 10, 1 << 20  # the first and the largest step back; a quote is usually near, or absent
_END_UNITS = 3  # a backslash, CR and LF
_FORWARD_BYTES = 64 << 10  # decoded at a time, since the answer is usually in the next few lines


def proved_row_start(text: Text, dialect: Dialect, data_start: int, offset: int, stop: int) -> int:
    """Return the first place in [offset, stop) where a row must start, or `stop`."""
    start = _outside_quotes(text, dialect, data_start, offset, stop)
    while dialect.backslash and start < stop and _follows_backslash(text, start):
        start = _outside_quotes(text, dialect, data_start, start + len(text.framing.newline), stop)
    return start


def _follows_backslash(text: Text, start: int) -> bool:
    """Tell whether the line before `start` may go on there."""
    reach = min(start, len(text.framing.mark) + _END_UNITS * len(text.framing.newline))
    before = text.source.read(start - reach, reach)
    line = before[: len(before) - text.framing.terminator_of(before)]
    return line.endswith("\\".encode(text.judge.verdict.encoding, "replace"))


def _outside_quotes(text: Text, dialect: Dialect, data_start: int, offset: int, stop: int) -> int:
    start = line_start(text.source, offset, stop, text.framing)
    if start >= stop or not dialect.quote:
        return start
    unsure_until = _unsure_until(text, dialect, data_start, start)
    if unsure_until < start:
        return start
    end = line_start(text.source, stop, text.source.size, text.framing)
    for block in replace(text, start=start, stop=end).blocks(_FORWARD_BYTES):
        if isinstance(block, Block):
            lines = decode_rows(block, text)
            telling = set((lines.bounds.searchsorted(_unpaired(block.data, text, dialect), "right") - 1).tolist())
            for at, bound in enumerate(lines.bounds[:-1].tolist()):
                if block.offset + bound > unsure_until:
                    return min(int(block.offset + bound), stop)
                if at in telling:
                    unsure_until = _reach(lines.text[at].as_py(), block.offset + int(lines.starts[at]), dialect)
    return stop


def _reach(line: str, start: int, dialect: Dialect) -> int:
    """Return the offset up to which a row might go on past this line; -1 if none can."""
    if dialect.ends_any_row(line):
        return -1
    return start + splitter.MAX_MULTILINE_ROW_BYTES


def _unsure_until(text: Text, dialect: Dialect, data_start: int, stop: int) -> int:
    """Look back from a line's start for the nearest line with an unpaired quote."""
    source, framing = text.source, text.framing
    least, step, wanted = max(data_start, stop - splitter.MAX_MULTILINE_ROW_BYTES - _NEAR_BYTES), _NEAR_BYTES, stop
    while wanted > least:
        wanted, step = max(least, (wanted - step) // 4 * 4), min(4 * step, _FAR_BYTES)
        start = wanted if wanted == data_start else line_start(source, wanted // 4 * 4, stop, framing)
        data = source.read(start, stop - start)
        places = _unpaired(data, text, dialect)
        if len(places):
            first = framing.find_last(data[: places[-1]])
            lines = decode_rows(Block(start + first, data[first : framing.find(data, int(places[-1])) or None]), text)
            return _reach(lines.text[0].as_py(), start + first + int(lines.starts[0]), dialect)
        stop = start
    return -1


def _unpaired(data: bytes, text: Text, dialect: Dialect) -> NDArray[np.intp]:
    """Return the places of runs of quotes whose length is odd. A backslash can make any run so."""
    code = code_of(dialect.quote, text.judge.verdict.encoding)
    if max(code.to_bytes(4)) not in data:
        return np.empty(0, np.intp)
    places = np.flatnonzero(units_of(data, text.framing) == code)
    if not dialect.backslash:
        firsts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        places = places[firsts[np.diff(firsts, append=len(places)) % 2 == 1]]
    return places * len(text.framing.newline)
