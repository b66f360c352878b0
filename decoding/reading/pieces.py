"""What a worker reads: a whole file, or one of the ranges that a large file is cut into."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from ..archives.unpack import is_packed
from ..core.blocks import last_line_start
from ..core.errors import Rejected
from ..core.options import Options
from ..core.results import Account
from ..core.source import Source
from ..detection import sampling
from ..detection.verdict import BINARY
from . import readers
from .sections import Section, find_sections

RANGE_BYTES = 32 << 20
_ENOUGH_RANGES, _MOST_JOINED = 12, 4

MemberOptions = Callable[[str], Options | None]
"""Takes an archive member's full name, and gives its options or None to leave it out. It must pickle."""


@dataclass(frozen=True)
class Piece:
    """The records of a file that start in [start, stop)."""

    options: Options
    start: int
    stop: int
    members: MemberOptions | None = None
    section: Section | None = None
    """For a range, the verdict and line ends of its file. A whole file finds its own."""
    layout: str | None = None
    plan: str = field(default="", compare=False)
    """Shared by the ranges that were cut together."""

    @property
    def is_range(self) -> bool:
        return self.section is not None


def cut(file: Source, options: Options, can_retract: bool = False) -> list[Piece]:
    """Return pieces that tile the file and can be read apart; just one if it must be read in one go.

    A table is cut only for a caller who `can_retract` its rows and read it whole, should an account say `needs_whole`.
    """
    whole = [Piece(options, 0, file.size)]
    can_be_cut = options.kind.can_be_cut and (can_retract or not options.kind.is_table)
    if file.size <= RANGE_BYTES or not can_be_cut or is_packed(file):
        return whole
    section, *others = find_sections(file, options)
    if others or section.verdict.encoding == BINARY:
        return whole
    account = Account(file.name, file.size)
    reader, text = readers.reader(options.kind)(options, account), section.text(file, options)
    try:
        reader.open(text)
    except Rejected:
        return whole
    if not reader.can_cut(text):
        return whole
    count = -(-file.size // RANGE_BYTES)
    if file.is_local:  # each range has its own start and end to pay for, and only a remote one is kept in memory
        count = min(count, max(_ENOUGH_RANGES, -(-count // _MOST_JOINED)))
    cuts = {file.size * number // count // 4 * 4 for number in range(count)}
    cuts |= {*range(0, file.size, sampling.REGION_BYTES), file.size}
    plan = uuid.uuid4().hex
    return [Piece(options, start, stop, None, section, account.layout, plan) for start, stop in pairwise(sorted(cuts))]


def whole_records_end(file: Source, options: Options) -> int | None:
    """Return where the last whole record of a growing file ends, or None if it cannot be read in part."""
    if not options.kind.can_grow or is_packed(file):
        return None
    last = find_sections(file, options)[-1]
    if last.verdict.encoding == BINARY:
        return None
    return last.start + last_line_start(file.part(file.name, last.start, last.size), last.framing)
