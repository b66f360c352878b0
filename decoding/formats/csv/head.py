"""A table's first lines, from which its layout is guessed. They depend on the source alone, never on blocks."""

import re
from dataclasses import dataclass, field, replace

from ...core.blocks import Block
from ...core.results import LINE_ENDS
from ..base import Text
from ..decode import line_ends
from .nuls import decode_rows

_LINES, _CHARACTERS = 200, 128 << 10  # a head ends at either: enough to get past a preamble, and quick to weigh
_FEWEST_LINES, _MOST_BYTES = 5, 1 << 20  # but a very wide table may use this much, to show a few rows
_LINE_OVERHEAD = 16  # characters charged for each line, so that empty ones also fill a head
_STEP_BYTES = 16 << 10  # decoded at a time; most heads need one step
_EMPTY = re.compile(r'[\s,;|"]*')


@dataclass
class Head:
    skipped: int = 0
    """How many lines stand above these: those that --skip-rows names, and empty ones."""
    lines: list[str] = field(default_factory=list)
    ends: list[str] = field(default_factory=list)
    bounds: list[int] = field(default_factory=list)
    """Where each line starts, and where the last one ends."""
    has_bare_cr: bool = False
    """Whether a CR ends some of these lines, in a source that has LFs too."""
    is_partial: bool = False

    def text_of(self, first: int, last: int) -> str:
        return "".join(self.lines[at] + self.ends[at] for at in range(first, last)) + self.lines[last]


def read_heads(text: Text) -> list[Head]:
    """Return the first lines, and the same again if it matters whether a bare CR ends one."""
    if not text.framing.carriage_return:
        return [_read_head(text)]
    head = _read_head(replace(text, framing=text.framing.with_bare_cr()))
    head.has_bare_cr = head.has_bare_cr or "\r" in head.ends
    if not head.has_bare_cr:
        return [head]
    has_lf = sum(end != "\r" for end in head.ends) > 1
    if not has_lf:
        return [head]
    return [head, replace(_read_head(text), has_bare_cr=False)]


def _read_head(text: Text) -> Head:
    head, to_skip, filled, size = Head(), text.judge.options.skip_rows or 0, 0, 0
    for block in text.blocks(_STEP_BYTES):
        if not isinstance(block, Block):
            continue
        lines = decode_rows(block, text)
        bounds, ends = (lines.bounds.astype("int64") + block.offset).tolist(), line_ends(lines, text.framing).tolist()
        for at, line in enumerate(lines.text[: lines.count()].to_pylist()):
            if not head.lines and (head.skipped < to_skip or _EMPTY.fullmatch(line)):
                head.skipped += 1
                head.has_bare_cr |= LINE_ENDS[ends[at]] == "\r"
                continue
            most_size = _CHARACTERS if filled >= _FEWEST_LINES else _MOST_BYTES
            if filled >= _LINES or size >= most_size:
                head.is_partial = True
                return head
            head.lines.append(line)
            head.ends.append(LINE_ENDS[ends[at]])
            head.bounds[-1:] = bounds[at : at + 2]
            size += len(line) + _LINE_OVERHEAD
            if line:
                filled += 1
    return head
