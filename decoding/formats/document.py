"""The `document` format: a whole source is one record."""

from collections.abc import Iterator

import numpy as np

from .. import results
from ..arrays import from_strings
from ..blocks import Oversized
from ..charsets import unit_size
from ..errors import Rejected
from ..judge import Judge
from ..results import NO_FLAGS, Account, DeadLetter, Output, Records
from ..source import Source
from ..text.boms import trim
from ..text.record import read_record
from .base import Reader, Text
from .lines import pass_over


class FormatReader(Reader):
    def read(self, text: Text) -> Iterator[Output]:
        return _read_document(text.source, text.origin, text.judge, self.account)


def _read_document(source: Source, origin: int, judge: Judge, account: Account) -> Iterator[Output]:
    if source.size > results.MAX_RECORD_BYTES:
        yield from pass_over(Oversized(0, source.size, source.read(0, results.KEPT_OF_OVERSIZED), 0), judge, account)
        return
    data = source.read(0, source.size)
    start, stop, bom, _ = trim(data, judge.verdict.encoding, is_last=True)
    account.framing.update(bom=bom, padding=len(data) - (stop - start) - bom)
    if start == stop:
        return
    try:
        text, encoding, flags = _document_text(data[start:stop], judge)
    except Rejected as why:
        yield account.count_dead(DeadLetter.of(why, data[start:stop], account.source_file, origin + start))
        return
    columns, offsets = {"text": from_strings([text])}, np.array([origin + start], np.int64)
    records = Records(source.name, columns, offsets, [encoding], np.zeros(1, np.uint8), np.array([flags], np.uint8))
    yield account.count_records(records, stop - start)


def _document_text(raw: bytes, judge: Judge) -> tuple[str, str, results.Flag]:
    """Decode line by line, as the lines may differ in encoding or hold different damage."""
    lines = raw.splitlines(keepends=True) if unit_size(judge.verdict.encoding) == 1 else [raw]
    texts, flags = [], NO_FLAGS
    used: dict[str, None] = {}
    offset = 0
    for line in lines:
        try:
            text, encoding, found = read_record(line, judge.transcode, judge.options.repair)
            text, decoded = judge.escapes.decode(text)
        except Rejected as why:
            raise why.detached(moved_by=offset) from None
        offset += len(line)
        texts.append(text)
        flags |= found | decoded
        if not line.isascii() or encoding != judge.verdict.encoding:
            used[encoding] = None
    return "".join(texts), ",".join(used) or judge.verdict.encoding, flags
