"""Scans a block of a file that mixes UTF-8 lines with legacy ones, keeping the plain cases in bulk.

The block is scanned once in each encoding, and each line takes the scan that is beyond doubt for it. In a GBK log, a
line with ten hanzi in valid UTF-8 takes the second scan. A line with only two could be an accident, and stays suspect.
"""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.blocks import Framing
from ..detection.characters import common_letters
from ..detection.utf8 import BEYOND_ACCIDENT_BYTES, DAMAGED_SHARE
from ..detection.verdict import Verdict
from ..text import sieve
from .patterns import UTF8_CHARACTER, binary_array, matching
from .scan import Scan, scan

_BREAK = r"[\x00-\x2f\x3a-\x3f]|XX"
_UTF8_WORD = rf"(?:^|{_BREAK})[\x30-\x7f]*(?:{UTF8_CHARACTER}[\x30-\x7f]*)+(?:$|{_BREAK})"


def rescan_mixed(block: bytes, first: Scan, verdict: Verdict, framing: Framing) -> tuple[Scan, str, NDArray[np.bool_]]:
    """Return the improved scan, the file's second encoding, and which lines are plainly in it."""
    high, well_formed = _count_bytes(block, first.bounds)
    may_be_utf8 = (high > 0) & (well_formed >= DAMAGED_SHARE * high)
    may_be_utf8 |= matching(binary_array(first.bounds, block), _UTF8_WORD)
    if verdict.fallback:
        encoding, suspect = verdict.fallback.encoding, first.suspect
        second = scan(block, encoding, framing, sieve.table_for(verdict.fallback))
        in_second = ~second.suspect & (high > 0) & ~may_be_utf8
    else:
        encoding, suspect = "utf-8", first.suspect | may_be_utf8
        second = scan(block, encoding, framing, sieve.unfamiliar_table(common_letters(), 0x800))
        in_second = ~second.suspect & (high >= BEYOND_ACCIDENT_BYTES)
    text = pc.if_else(in_second, second.text, first.text)
    return first._replace(text=text, suspect=suspect & ~in_second), encoding, in_second


def _count_bytes(block: bytes, bounds: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return each line's bytes beyond ASCII, and an upper bound on how many are in UTF-8 sequences."""
    data = np.frombuffer(block + b"\n\n\n", np.uint8)
    leads, follows = data[:-3], (data & 0xC0) == 0x80
    goes_on = follows | (data <= ord("\r"))  # a sequence may be cut by the line's end
    is_long = leads >= 0xE0
    opens = (leads >= 0xC2) & follows[1:-2] & (goes_on[2:-1] | ~is_long)
    # Masks are added and multiplied as numbers, because this runs on every byte of the block.
    sequence_lengths = np.uint8(2) + is_long + (leads >= 0xF0)
    lengths = opens * sequence_lengths
    high, well_formed = (np.add.reduceat(each, bounds[:-1], dtype=np.int32) for each in (leads >= 0x80, lengths))
    return high, well_formed
