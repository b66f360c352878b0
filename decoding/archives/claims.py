"""The size that compressed data says it unpacks to. A claim saves work when true, and is always checked."""

from contextlib import suppress

import zstandard

from ..core.source import Source
from .compression import GZIP, XZ, ZSTD, Broken, Codec, decompress

_TRIAL_BYTES = 128 << 10
_XZ_INDEX_BYTES = 1 << 20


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
    return _if_plausible([_size_in_xz_index(stored)], stored, codec) if codec is XZ else None


def _if_plausible(claims: list[int], stored: Source, codec: Codec) -> int | None:
    """Joined streams claim the size of only one, and a cut file claims noise. The first bytes' ratio tells."""
    trial, unpacked = stored.part(stored.name, 0, min(stored.size, _TRIAL_BYTES)), 0
    with suppress(Broken):
        for chunk in decompress(trial, codec):
            if (unpacked := unpacked + len(chunk)) > 1000 * _TRIAL_BYTES:
                return None
    expected = unpacked * stored.size / trial.size
    plausible = [claim for claim in claims if 0.7 * expected < claim < 2.2 * expected]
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
