"""Tells the C scanner how to read an encoding, in tables made from Python's codecs."""

from functools import cache

import numpy as np

from ..charsets import ASCII_BYTES, decode, is_single_byte, try_decode
from ..detection.model import code_points
from ..ebcdic import is_ebcdic

# These match the enum and the struct in _scan.c.
_UNICODE_MODES = {"utf-8": 0, "utf-16-le": 1, "utf-16-be": 2}
_SINGLE_BYTE_MODE, _DOUBLE_BYTE_MODE, _EBCDIC_MODE = 3, 4, 5
_CHARACTER = np.dtype([("utf8", "S3"), ("length", "u1"), ("code", "u4")])

_DOUBLE_BYTE = ("gb18030", "cp932", "cp950", "cp949", "euc_jp", "johab")


@cache
def mode_and_table(encoding: str) -> tuple[int, bytes] | None:
    """Return None for an encoding that only the codec can read."""
    if encoding in _UNICODE_MODES:
        return _UNICODE_MODES[encoding], b""
    if encoding in _DOUBLE_BYTE:
        return _DOUBLE_BYTE_MODE, _table(encoding, 0x10000)
    if is_ebcdic(encoding):
        return _EBCDIC_MODE, _table(encoding, 0x100)
    # The scanner copies ASCII without looking it up.
    if is_single_byte(encoding) and try_decode(ASCII_BYTES, encoding) == ASCII_BYTES.decode():
        return _SINGLE_BYTE_MODE, _table(encoding, 0x100)
    return None


def _table(encoding: str, size: int) -> bytes:
    """Ask the codec for the character of each byte, and of each pair that starts with a lead byte."""
    singles = {byte: char for byte in range(0x100) if (char := try_decode(bytes([byte]), encoding))}
    places, text = np.array(list(singles)), "".join(singles.values())
    if size > 0x100:
        leads = np.array([byte for byte in range(0x80, 0x100) if byte not in singles])
        pairs = (leads[:, None] << 8 | np.arange(0x40, 0xFF)).ravel()
        # Each pair gets a line of its own. Vendor characters fail here, and so take the careful path.
        lines = (pairs << 16 | 0x200A).astype(">u4").tobytes() + b"  "
        texts = lines.decode(encoding, "replace").split(" \n")[:-1]
        pairs = pairs[[len(char) == 1 and char < "\ufffd" for char in texts]]
        places, text = np.append(places, pairs), text + decode(pairs.astype(">u2").tobytes(), encoding)
    table, codes = np.zeros(size, _CHARACTER), code_points(text)
    table["utf8"][places] = [char.encode() for char in text]
    table["length"][places] = np.digitize(codes, [0, 0x80, 0x800])
    table["code"][places] = codes
    table["length"][places[(places >= 0x100) & (codes < 0x80)]] = 0  # it could pass for a line's end
    return table.tobytes()
