"""Notices text that has no line ends because its records all have one length."""

import numpy as np

from ..core.results import Doubt
from .base import Text
from .decode import code_of, units_of

_SAMPLE_BYTES, _SHORTEST, _LONGEST = 64 << 10, 16, 8192
_LEAST_LIKENESS = 0.45


def hint_at_length(text: Text) -> Doubt | None:
    """Such records are padded, and so have spaces and digits in the same places as each other."""
    source, framing, encoding = text.source, text.framing, text.judge.verdict.encoding
    if framing.length or text.start or source.size < 3 * _SHORTEST or framing.find(source.read(0, 2 * _SHORTEST)):
        return None
    sample, unit = source.read(0, _SAMPLE_BYTES), len(framing.newline)
    if 0 < framing.find(sample) < source.size - unit:
        return None
    units = units_of(sample, framing)
    is_digit = np.isin(units, [code_of(digit, encoding) for digit in "0123456789"])
    kinds = (units == code_of(" ", encoding)) + is_digit * np.uint8(2)
    if not ((kinds[:-2] == 1) & (kinds[1:-1] == 1) & (kinds[2:] == 1)).any() and is_digit.mean() < 0.6:
        return None
    chance = ((np.bincount(kinds) / len(kinds)) ** 2).sum()
    lags = np.arange(_SHORTEST, min(_LONGEST, len(units) // 3) + 1)
    lags = lags[source.size // unit % lags <= 2]  # a line end or Ctrl-Z may follow the last record
    likeness = [((kinds[lag:] == kinds[:-lag]).mean() - chance) / max(1 - chance, 0.1) for lag in lags]
    if max(likeness, default=0) < _LEAST_LIKENESS:
        return None
    best = lags[np.argmax(likeness)]  # perhaps several records, if some recur
    pairs = zip(lags, likeness, strict=True)
    length = unit * next(int(lag) for lag, each in pairs if not best % lag and each >= max(likeness) / 2)
    detail = f"This has no line ends, and looks like records of {length} bytes each."
    return Doubt("fixed_length", detail, {"record_bytes": length})
