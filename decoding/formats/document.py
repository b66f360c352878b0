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
from ..text.boms import read_record, trim
from .lines import pass_over


def read_document(source: Source, judge: Judge, account: Account) -> Iterator[Output]:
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
        yield account.count_dead(DeadLetter.of(why, data[start:stop], account.source_file, start))
        return
    columns, offsets = {"text": from_strings([text])}, np.array([start], np.int64)
    records = Records(source.name, columns, offsets, [encoding], np.zeros(1, np.uint8), np.array([flags], np.uint8))
    yield account.count_records(records, stop - start)


def _document_text(raw: bytes, judge: Judge) -> tuple[str, str, results.Flag]:
    """Decode line by line, as the lines may differ in encoding or hold different damage."""
    lines = raw.splitlines(keepends=True) if unit_size(judge.verdict.encoding) == 1 else [raw]
    texts, flags = [], NO_FLAGS
    used: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        try:
            text, encoding, found = read_record(line, judge.transcode, judge.options.repair)
            text, decoded = judge.escapes.decode(text)
        except Rejected as why:
            place = f"In line {number}: " if len(lines) > 1 else ""
            raise Rejected(why.reason, place + why.detail.replace("of the record", "of it"), why.encoding) from None
        texts.append(text)
        flags |= found | decoded
        if not line.isascii() or encoding != judge.verdict.encoding:
            used[encoding] = None
    return "".join(texts), ",".join(used) or judge.verdict.encoding, flags
