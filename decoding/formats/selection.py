"""Passes over the records that --keep-records and --skip-records leave out, and counts them."""

import re

import numpy as np
from numpy.typing import NDArray

from ..bulk.block import Lines
from ..core.charsets import decode_loosely
from ..core.options import Options
from ..core.results import PASSED_OVER, Account, Doubt

_SHOWN_CHARACTERS = 80  # of a record, in a doubt


class Filter:
    """Takes the records in which `keep` is found and `skip` is not. Either may be absent."""

    def __init__(self, keep: str | None, skip: str | None) -> None:
        self._keep, self._skip = re.compile(keep or ""), re.compile(skip or "(?!)")
        self.takes_all = not keep and not skip

    def skips(self, record: str) -> bool:
        return bool(self._skip.search(record))

    def takes(self, record: str) -> bool:
        return self.takes_all or (bool(self._keep.search(record)) and not self.skips(record))


EVERY_RECORD = Filter(None, None)


class Selection(Filter):
    """The filter of one reading."""

    def __init__(self, options: Options, account: Account) -> None:
        super().__init__(options.keep_records, options.skip_records)
        self._account = account
        self._others = [Filter(*patterns) for patterns in options.job_filters]

    def passes_over(self, record: str) -> bool:
        """Tell whether a record is left out, and if so count it. Its bytes are the caller's to count."""
        if self.takes(record):
            return False
        self._account.passed_over += 1
        if self._others and record.strip() and not self._is_provided_for(record):
            self._warn_of(record)
        return True

    def pass_over_lines(self, lines: Lines, texts: list[str] | None = None) -> NDArray[np.bool_]:
        """Return which lines are left out, and count their bytes. None of them stays rejected."""
        is_passed = np.zeros(len(lines.starts), bool)
        if self.takes_all:
            return is_passed
        texts = texts or legible_texts(lines)
        is_passed[: lines.count()] = [self.passes_over(text) for text in texts[: lines.count()]]
        self._account.framing[PASSED_OVER] += int((lines.stops - lines.starts)[is_passed].sum())
        lines.rejected = {at: why for at, why in lines.rejected.items() if not is_passed[at]}
        return is_passed

    def note_count(self) -> None:
        if self._account.passed_over:
            self._account.skipped.append(f"records passed over: {self._account.passed_over}")

    def _is_provided_for(self, record: str) -> bool:
        return self.skips(record) or any(other.takes(record) or other.skips(record) for other in self._others)

    def _warn_of(self, record: str) -> None:
        if all(doubt.kind != "untaken_records" for doubt in self._account.doubts):
            detail = f"No table of this job takes some records, such as: {record[:_SHOWN_CHARACTERS].rstrip()}. "
            detail += "Give them a table, or name them in skip_records."
            self._account.doubts.append(Doubt("untaken_records", detail, {}))


def legible_texts(lines: Lines) -> list[str]:
    """Return each line's text. A line that did not decode shows what it can, so that its type can still be told."""
    texts: list[str] = lines.text.to_pylist()
    for at in lines.rejected:
        texts[at] = decode_loosely(lines.raw(at, at), lines.encodings[lines.encoding_codes[at]])
    return texts
