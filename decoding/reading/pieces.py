"""Cuts a large file, or its large tail, into ranges that workers read apart.

The verdict and a table's layout are settled once, here, and go with every piece. Cuts fall at even distances, without
regard to lines, and a record belongs to the piece in which it starts. So if a line runs from byte 90 to 110 and the cut
is at 100, the first worker reads on to 110 and the second starts there.
"""

import math
import uuid
from dataclasses import dataclass, field
from itertools import pairwise

from ..archives.unpack import is_packed
from ..core.errors import Rejected
from ..core.options import Options
from ..core.results import Account
from ..core.source import Source
from ..detection import sampling
from ..detection.verdict import BINARY
from . import readers
from .sections import Section, find_sections
from .tails import Tail, tail_sections

RANGE_BYTES = 32 << 20  # a remote range is kept in memory while it is read
_ENOUGH_RANGES = 12  # to keep one machine's workers evenly busy; beyond this, a local file's ranges grow
_MOST_JOINED = 4  # times RANGE_BYTES, in one local range


@dataclass(frozen=True)
class Piece:
    """The records of a file that start in [start, stop)."""

    options: Options
    start: int
    stop: int
    section: Section
    """The verdict and line ends of its file."""
    layout: str | None = None
    tail: Tail | None = None
    """If the file is read on from where an earlier run left it."""
    plan: str = field(default="", compare=False)
    """Shared by the ranges that were cut together."""


def cut(file: Source, options: Options, can_retract: bool = False, tail: Tail | None = None) -> list[Piece]:
    """Return ranges that tile the file, or its tail, and can be read apart; nothing if it must be read in one go.

    A table is cut only for a caller who `can_retract` its rows and read it whole, should an account say `needs_whole`.
    """
    first = tail.start if tail else 0
    can_be_cut = options.kind.can_be_cut and (can_retract or not options.kind.is_table)
    if file.size - first <= RANGE_BYTES or not can_be_cut or is_packed(file):
        return []
    section, *others = tail_sections(file, options, tail) if tail else find_sections(file, options)
    if others or section.start or section.verdict.encoding == BINARY or section.framing.is_sequential:
        return []
    account = Account(file.name, file.size)
    reader, text = readers.reader(options.kind)(options, account), section.text(file, options)
    try:
        if tail:
            reader.resume(tail.layout)
        else:
            reader.open(text)
    except Rejected:
        return []
    if not reader.can_cut(text):
        return []
    plan = uuid.uuid4().hex
    cuts = _cuts(file, first, regions_from=len(section.unweighed))
    return [Piece(options, start, stop, section, account.layout, tail, plan) for start, stop in pairwise(cuts)]


def _cuts(file: Source, first: int, regions_from: int) -> list[int]:
    size = file.size - first
    count = math.ceil(size / RANGE_BYTES)
    if file.is_local:  # each range has its own start and end to pay for, and only a remote one is kept in memory
        count = min(count, max(_ENOUGH_RANGES, math.ceil(count / _MOST_JOINED)))
    even = {(first + size * number // count) // 4 * 4 for number in range(count)}  # aligned for UTF-32
    regions = range(regions_from, file.size, sampling.REGION_BYTES)
    return [first, *sorted(at for at in {*even, *regions} if at > first), file.size]
