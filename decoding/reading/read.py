"""Reads a piece: unpack it, judge each source in it, and hand that to its format's reader."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

from ..archives.expansion import Refusal
from ..archives.unpack import unpack
from ..bulk.judge import Findings
from ..core import results
from ..core.blocks import last_line_start
from ..core.errors import Rejected
from ..core.options import Options
from ..core.reasons import Reason
from ..core.results import Account, DeadLetter, Item, Records
from ..core.source import Source
from ..detection import sampling
from ..detection.structure import file_type
from ..detection.verdict import BINARY
from ..formats.base import Reader
from ..formats.periods import hint_at_length
from . import readers
from .digest import digesting
from .pieces import MemberOptions, Piece
from .sections import Section, find_sections

_MAC_METADATA = re.compile(r"!/(?:.*/)?(?:__MACOSX/.*|\._[^/]*|\.DS_Store)$")


def read_piece(file: Source, piece: Piece) -> Iterator[Item]:
    if not piece.section:
        return read_file(file, piece.options, piece.members)
    return digesting(file, partial(_read_range, piece=piece, section=piece.section), piece.start, piece.stop)


def read_file(file: Source, options: Options, members: MemberOptions | None = None) -> Iterator[Item]:
    """Yield the rows and account of each source in a file. There is always at least one account."""
    for source, chosen in sources_in(file, options, members):
        if isinstance(source, Refusal):
            yield from digesting(source.source, partial(refuse, why=source.why))
        else:
            yield from digesting(source, partial(read_source, options=chosen))


def table_headers(file: Source, options: Options, members: MemberOptions | None = None) -> Iterator[list[str]]:
    """Yield the column names of each table in a file that has a row."""
    for source, chosen in sources_in(file, options, members):
        if isinstance(source, Source):
            first = next(item for item in read_source(source, chosen) if not isinstance(item, DeadLetter))
            yield list(first.columns) if isinstance(first, Records) else first.header if first.reasons else []


def read_source(source: Source, options: Options) -> Iterator[Item]:
    account = Account(source.name, source.size)
    if _MAC_METADATA.search(source.name):
        account.framing["metadata"] = source.size
        account.skipped.append("macOS metadata")
        yield account
        return
    sections = find_sections(source, options)
    verdict = sections[0].verdict
    if verdict.encoding == BINARY and verdict.is_unknown:
        yield from refuse(source, verdict.refusal())
        return
    if verdict.encoding == BINARY:
        advice = "" if file_type(source.read(0, 32)) else ". If it is text after all, replay it with --encoding"
        yield from refuse(source, Rejected(Reason.BINARY_FILE, cause=verdict.evidence + advice))
        return
    whole = _whole_records(source, sections[0], options)
    reader: Reader = readers.reader(options.kind)(options, account)
    for section in sections:
        text = section.text(source, options, min(section.size, whole))
        if section is sections[0]:
            try:
                reader.open(text)
            except Rejected as why:
                yield from refuse(source, why)
                return
            if options.kind.has_many_records and not account.delimiter and (hint := hint_at_length(text)):
                account.doubts.append(hint)
        yield from reader.read(text)
        if section is sections[0]:
            text.judge.describe(account)
    if fault := source.fault:
        whole -= reader.held_back
        torn = source.size - whole
        raw = source.read(whole, results.kept_length(torn))
        cut = Rejected(fault.reason, fault.detail, verdict.encoding)
        account.size += fault.unread
        yield account.count_dead(DeadLetter.of(cut, raw, source.name, whole, torn + fault.unread))
    yield account


def refuse(source: Source, why: Rejected) -> Iterator[Item]:
    """Make the whole of a source one dead letter."""
    kept = results.kept_length(source.size)
    account = Account(source.name, source.size, evidence=why.detail)
    yield account.count_dead(DeadLetter.of(why, source.read(0, kept), source.name, 0, source.size))
    yield account


def sources_in(
    file: Source, options: Options, members: MemberOptions | None
) -> Iterator[tuple[Source | Refusal, Options]]:
    """Yield what a file holds, each with its options, less the members that are left out."""
    is_empty = True
    for source in unpack(file.loaded_if_small(), options.language):
        name = (source.source if isinstance(source, Refusal) else source).name
        if chosen := members(name) if members and name != file.name else options:
            is_empty = False
            yield source, chosen
    if is_empty:
        yield Source.of(file.name, b""), replace(options, expect_columns=())


def _whole_records(source: Source, section: Section, options: Options) -> int:
    """Return how much of a source holds whole records: all of it, unless it breaks off."""
    if not source.fault:
        return source.size
    return last_line_start(source, section.framing) if options.kind.has_many_records else 0


def _read_range(file: Source, piece: Piece, section: Section) -> Iterator[Item]:
    findings = _findings_of(piece.plan, piece.start // sampling.REGION_BYTES)
    text = section.text(file, piece.options, at=piece.start, known=findings)
    text.judge.nearby = range(piece.start, piece.stop)
    account = Account(file.name, 0, is_range=True)
    reader: Reader = readers.reader(piece.options.kind)(piece.options, account)
    if piece.start:
        reader.resume(piece.layout)
    else:
        reader.open(text)
    # A range accounts for its own records, so it runs from one record's start to another's.
    start = reader.record_start(text, piece.start, piece.stop)
    stop = reader.record_start(text, piece.stop, file.size) if start < piece.stop else start
    account.size = stop - start
    yield from reader.read(replace(text, start=start, stop=stop))
    text.judge.describe(account)
    yield account


@lru_cache(maxsize=32)
def _findings_of(plan: str, region: int) -> Findings:
    """Spare each range of a file the search that another, in this process, has already made."""
    return Findings()
