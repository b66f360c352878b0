"""Decodes a dead letter again, from its stored bytes."""

from dataclasses import replace

from .blocks import Block, Framing
from .detection.verdict import BINARY
from .formats.csv.quoting import NO_DELIMITER, quoting_for
from .formats.csv.reader import TableReader
from .formats.csv.table import Table
from .formats.lines import read_lines
from .judge import Judge, first_verdict
from .options import Options
from .read import Item, read_source
from .results import Account, DeadLetter, Records
from .source import Source

# Other reasons mean a torn or missing record, or a fault that no encoding mends.
REPLAYABLE = (
    "invalid_bytes",
    "truncated_character",
    "ambiguous_encoding",
    "invalid_escape",
    "nul_bytes",
    "mixed_width",
    "binary_file",
)


def replay_letter(letter: DeadLetter, options: Options, delimiter: str | None, columns: list[str]) -> list[Item]:
    """Return the rows that take the letter's place and then their account; nothing if it stays."""
    if letter.reason not in REPLAYABLE or len(letter.raw) != letter.length or not letter.raw:
        return []
    if options.percent != "text" and not options.percent_charset:
        options = replace(options, percent_charset="utf-8")  # one record is too little to guess from
    source = Source.of(letter.source_file, letter.raw)
    if letter.reason == "binary_file" or options.format == "document":
        items = list(read_source(source, options))
    else:
        items = _read_record(source, options, delimiter, columns)
    if not any(isinstance(item, Records) for item in items):
        return []
    return [_moved(item, letter.source_offset) for item in items]


def _read_record(source: Source, options: Options, delimiter: str | None, columns: list[str]) -> list[Item]:
    verdict = first_verdict(source, options)
    if verdict.encoding == BINARY or (options.format == "csv" and not columns):
        return []
    # The record has lost its terminator, so a bare CR in it is text.
    framing = Framing.usual(verdict.encoding)
    judge, account = Judge(source, 0, verdict, framing, options), Account(source.name, source.size)
    blocks = [Block(0, source.read(0, source.size))]
    if options.format == "csv":
        account.header = columns
        table = Table(quoting_for(delimiter or NO_DELIMITER), columns)
        return [*TableReader(framing, judge, account, table).read(blocks), account]
    return [*read_lines(blocks, framing, judge, account), account]


def _moved(item: Item, offset: int) -> Item:
    if isinstance(item, Records):
        return replace(item, offsets=item.offsets + offset)
    return item._replace(source_offset=item.source_offset + offset) if isinstance(item, DeadLetter) else item
