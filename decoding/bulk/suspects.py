"""Settles many suspect lines at once, where a block has many. The careful path would say the same of each."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import from_numpy
from ..charsets import ANY_BOM, is_legacy
from ..errors import Rejected
from ..judge import Judge
from ..text.mojibake import PLAINLY_DAMAGED
from ..text.transcode import why_invalid
from . import scan
from .patterns import UTF8_CHARACTER, matching

WORTH_A_PASS = 32
"""Fewer suspect lines than this are quicker one by one."""
_LONGEST_TWIN = 500  # of a longer line, only some words are scored

_is_utf8 = re.compile(rf"[\x00-\x7f]*+(?:{UTF8_CHARACTER}[\x00-\x7f]*+)*+".encode()).fullmatch

Rows = NDArray[np.intp]


def plainly_damaged(text: pa.StringArray, rows: Rows) -> NDArray[np.bool_]:
    """Mark those of the `rows` of a UTF-8 file that need nothing but the flag."""
    chosen = text.take(from_numpy(rows))
    return matching(chosen, PLAINLY_DAMAGED) & ~matching(chosen, "[\x00\ufeff]")


def undecodable(lines: dict[int, bytes], judge: Judge) -> dict[int, Rejected]:
    """Of some whole lines, return those that are dead letters whatever else they hold, and why."""
    lines = {at: raw for at, raw in lines.items() if not (0 in raw or raw.startswith(ANY_BOM) or _is_utf8(raw))}
    found = {at: why for at, raw in lines.items() if (why := why_invalid(raw, judge.verdict.encoding))}
    if not found:
        return {}
    verdict = judge.verdict_on(lines[next(iter(found))])  # all of them surprise alike
    if verdict.mixed or verdict.fallback or verdict.is_unknown or judge.options.repair:
        return {}
    if verdict.encoding == judge.verdict.encoding:
        return found
    if verdict.encoding != "utf-8" and not is_legacy(verdict.encoding):
        return {}
    return {at: why for at in found if (why := why_invalid(lines[at], verdict.encoding))}


def twins(block: bytes, starts: NDArray[np.int32], stops: NDArray[np.int32], rows: Rows) -> Rows:
    """For each of the `rows`, return the first one with the same words outside ASCII: they are judged alike."""
    if scan.native is None:
        return rows
    spans = np.stack([starts[rows], stops[rows]], axis=1)
    prints = np.frombuffer(scan.native.fingerprints(block, spans), np.uint64)
    prints = np.where(spans[:, 1] - spans[:, 0] <= _LONGEST_TWIN, prints, rows.astype(np.uint64))
    _, firsts, places = np.unique(prints, return_index=True, return_inverse=True)
    return rows[firsts[places]]
