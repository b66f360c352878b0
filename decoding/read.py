"""Reads a file from start to end: unpack it, judge each source in it, and decode by format."""

import re
from collections.abc import Iterator
from functools import partial

from . import results
from .archives.expansion import Refusal
from .archives.unpack import unpack
from .blocks import last_line_start
from .detection.structure import file_type
from .detection.verdict import BINARY
from .digest import digesting
from .errors import Rejected
from .formats.csv.reader import TableReader
from .formats.document import read_document
from .formats.lines import read_lines
from .judge import Judge
from .options import Options
from .results import Account, DeadLetter, Output, Records
from .sections import Section, find_sections
from .source import Source

Item = Output | Account
"""A source's rows come first, and then its account."""

_MAC_METADATA = re.compile(r"!/(?:.*/)?(?:__MACOSX/.*|\._[^/]*|\.DS_Store)$")


def read_file(file: Source, options: Options) -> Iterator[Item]:
    for source in unpack(file.loaded_if_small(), options.language):
        if isinstance(source, Refusal):
            yield from digesting(source.source, partial(refuse, why=source.why))
        else:
            yield from digesting(source, partial(read_source, options=options))


def read_source(source: Source, options: Options) -> Iterator[Item]:
    account = Account(source.name, source.size)
    if _MAC_METADATA.search(source.name):
        account.framing["metadata"] = source.size
        account.skipped.append("macOS metadata")
        yield account
        return
    sections = find_sections(source, options)
    verdict = sections[0].verdict
    if verdict.encoding == BINARY:
        advice = "" if file_type(source.read(0, 32)) else ". If it is text after all, replay it with --encoding"
        yield from refuse(source, Rejected("binary_file", f"This is not a text file: {verdict.evidence}{advice}."))
        return
    whole = _whole_records(source, sections[0], options)
    table = None
    for section in sections:
        text = source.part(source.name, section.start, min(section.size, whole))
        judge = Judge(text, 0, section.verdict, section.framing, options)
        if options.format == "document":
            yield from read_document(text, judge, account)
        elif options.format == "csv":
            reader = TableReader(section.framing, judge, account, table)
            yield from reader.read(section.blocks(text, 0, text.size), torn=bool(source.fault))
            whole, table = whole - reader.held_back, reader.table
        else:
            yield from read_lines(section.blocks(text, 0, text.size), section.framing, judge, account)
        if section is sections[0]:
            judge.describe(account)
    if fault := source.fault:
        torn = source.size - whole
        raw = source.read(whole, results.kept_length(torn))
        why = Rejected(fault.reason, fault.detail, verdict.encoding)
        account.size += fault.unread
        yield account.count_dead(DeadLetter.of(why, raw, source.name, whole, torn + fault.unread))
    yield account


def table_headers(file: Source, options: Options) -> Iterator[list[str]]:
    """Yield the column names of each table in a file."""
    for source in unpack(file.loaded_if_small(), options.language):
        if isinstance(source, Source):
            first = next(item for item in read_source(source, options) if not isinstance(item, DeadLetter))
            yield list(first.columns) if isinstance(first, Records) else first.header


def refuse(source: Source, why: Rejected) -> Iterator[Item]:
    """Make the whole of a source one dead letter."""
    kept = results.kept_length(source.size)
    account = Account(source.name, source.size, evidence=why.detail)
    yield account.count_dead(DeadLetter.of(why, source.read(0, kept), source.name, 0, source.size))
    yield account


def _whole_records(source: Source, section: Section, options: Options) -> int:
    """Return how much of a source holds whole records: all of it, unless it breaks off."""
    if not source.fault:
        return source.size
    return 0 if options.format == "document" else last_line_start(source, section.framing)
