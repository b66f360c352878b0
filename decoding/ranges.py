"""Cuts a large file of lines into ranges, which workers read apart."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from . import sampling
from .archives.unpack import is_packed
from .blocks import line_start
from .detection.verdict import BINARY
from .digest import digesting
from .formats.lines import read_lines
from .judge import Findings, Judge
from .options import Options
from .read import Item
from .results import Account
from .sections import Section, find_sections
from .source import Source

RANGE_BYTES = 32 << 20


@dataclass(frozen=True)
class Range:
    """The lines of a large file that start in [start, stop)."""

    section: Section
    start: int
    stop: int
    plan: str = field(compare=False)
    """Shared by the ranges that were cut together."""


def cut_into_ranges(file: Source, options: Options) -> list[Range]:
    """Return ranges that can be read apart, or none if the file must be read in one go."""
    if options.format != "lines" or is_packed(file):
        return []
    section, *others = find_sections(file, options)
    if others or section.verdict.encoding == BINARY:
        return []
    count = -(-file.size // RANGE_BYTES)
    cuts = {file.size * number // count // 4 * 4 for number in range(count)}
    cuts |= {*range(0, file.size, sampling.REGION_BYTES), file.size}
    plan = uuid.uuid4().hex
    return [Range(section, start, stop, plan) for start, stop in pairwise(sorted(cuts))]


def read_range(file: Source, piece: Range, options: Options) -> Iterator[Item]:
    return digesting(file, lambda tapped: _read_range(tapped, piece, options), piece.start, piece.stop)


def _read_range(file: Source, piece: Range, options: Options) -> Iterator[Item]:
    section = piece.section
    # A range accounts for its own lines, so it runs from one line start to another.
    start = line_start(file, piece.start, piece.stop, section.framing)
    stop = line_start(file, piece.stop, file.size, section.framing) if start < piece.stop else start
    account = Account(file.name, stop - start, is_range=True)
    judge = Judge(file, piece.start, section.verdict, section.framing, options, _shared_findings(piece))
    yield from read_lines(section.blocks(file, start, stop), section.framing, judge, account)
    judge.describe(account)
    yield account


@lru_cache(maxsize=32)
def _findings_of(plan: str, region: int) -> Findings:
    return Findings()  # the cache makes it the same one for each plan and region


def _shared_findings(piece: Range) -> Findings:
    """Spare each range of a file the search that another, in this process, has already made."""
    return _findings_of(piece.plan, piece.start // sampling.REGION_BYTES)
