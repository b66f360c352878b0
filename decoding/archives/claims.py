"""The size that compressed data says it unpacks to. A claim saves work when true, and is always checked.

gzip, xz and zstd each note a size, but it is wrong for joined streams, for a cut file, and in gzip above 4 GiB. So the
first bytes are unpacked as a trial. If they grow fivefold, a gzip of 200 MB should hold about 1 GB. Its note of 1.1 GB
could stand for 1.1, 5.4 or 9.7 GB, and only the first is plausible. A claim is made only if exactly one is.
"""

from contextlib import suppress

import zstandard

from ..core.source import Source
from .compression import GZIP, XZ, ZSTD, Broken, Codec, decompress

_TRIAL_BYTES = 128 << 10  # of stored data: enough for the ratio to settle
_MOST_TRIAL_RATIO = 1000  # beyond this it may be a bomb, which must be measured and not believed
_LEAST_SHARE, _MOST_SHARE = 0.7, 2.2  # of the size that the trial predicts; the claim of one of two streams is 0.5
_XZ_INDEX_BYTES = 1 << 20  # a longer index is probably noise


def claimed_size(stored: Source, codec: Codec) -> int | None:
    if stored.size < 2 * _TRIAL_BYTES:  # not worth a trial
        return None
    if codec is ZSTD:
        with suppress(zstandard.ZstdError):
            return _if_plausible([zstandard.frame_content_size(stored.read(0, 18))], stored, codec)
    if stored.streamed:  # its end is far away
        return None
    if codec is GZIP:  # which notes the size modulo 4 GiB
        noted = int.from_bytes(stored.read(max(0, stored.size - 4), 4), "little")
        return _if_plausible([noted + (wraps << 32) for wraps in range(64)], stored, codec)
    if codec is XZ:
        return _if_plausible([_size_in_xz_index(stored)], stored, codec)
    return None


def _if_plausible(claims: list[int], stored: Source, codec: Codec) -> int | None:
    """Joined streams claim the size of only one, and a cut file claims noise. The first bytes' ratio tells."""
    trial, unpacked = stored.part(stored.name, 0, min(stored.size, _TRIAL_BYTES)), 0
    with suppress(Broken):
        for chunk in decompress(trial, codec):
            unpacked += len(chunk)
            if unpacked > _MOST_TRIAL_RATIO * _TRIAL_BYTES:
                return None
    expected = unpacked * stored.size / trial.size
    plausible = [claim for claim in claims if _LEAST_SHARE * expected < claim < _MOST_SHARE * expected]
    return plausible[0] if len(plausible) == 1 else None


def _size_in_xz_index(stored: Source) -> int:
    """The index is a NUL, a count, then each block's stored and unpacked size, all 7 bits to a byte."""
    length = 4 * int.from_bytes(stored.read(max(0, stored.size - 8), 4), "little") + 4
    if length > min(_XZ_INDEX_BYTES, stored.size - 12):
        return 0
    numbers, number, shift = [], 0, 0
    for byte in stored.read(stored.size - 12 - length, length - 4):
        number, shift = number | (byte & 0x7F) << shift, min(shift + 7, 63)
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return sum(numbers[3::2])
