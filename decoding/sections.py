"""Finds the stretches of a source that are each read under one verdict."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import results, sampling
from .blocks import LF, Block, Framing, Hole, Oversized, blocks, choose_framing
from .detection.verdict import BINARY, Verdict
from .judge import first_verdict
from .options import Options
from .source import Source
from .widths import may_change_width, width_sections


@dataclass(frozen=True)
class Section:
    """Nearly always, this is all of a source."""

    start: int
    size: int
    verdict: Verdict
    framing: Framing

    def blocks(self, text: Source, start: int, stop: int) -> Iterator[Block | Hole | Oversized]:
        """Read `text`, which is this section alone, giving offsets in the whole source."""
        for block in blocks(text, start, stop, self.framing):
            yield block if isinstance(block, Hole) else block._replace(offset=block.offset + self.start)


def find_sections(source: Source, options: Options) -> list[Section]:
    def section(start: int, stop: int) -> Section:
        part = source.part(source.name, start, stop - start)
        verdict = first_verdict(part, options)
        framing = LF if verdict.encoding == BINARY else choose_framing(part, verdict.encoding)
        return Section(start, part.size, verdict, framing)

    can_split = options.format != "document" and not options.encoding and not source.fault
    if can_split and source.size <= results.MAX_RECORD_BYTES and may_change_width(sampling.take_sample(source)[0]):
        sections = [section(start, stop) for start, stop in width_sections(source.read(0, source.size))]
        if all(section.verdict.encoding != BINARY for section in sections):
            return sections
    return [section(0, source.size)]
