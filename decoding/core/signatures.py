"""The first bytes by which a file's type is known. Its name is never consulted.

Unpacking asks whether a file is compressed, a zip, or packed in a way that we cannot undo. Detection asks whether what
is left is known not to be text. So `identify(b"Rar!\\x1a\\x07...", Kind.UNSUPPORTED)` is "a RAR archive". A tar has
no signature at its start, and is known by its header's checksum in `archives/tars.py`.
"""

import re
from enum import IntEnum, auto


class Kind(IntEnum):  # an int hashes quickly, and every payload is looked up
    COMPRESSED = auto()
    """Each is named as its codec in `archives/compression.py`."""
    ZIP = auto()
    UNSUPPORTED = auto()
    """Packed in another way. These names, and those of NOT_TEXT, complete "This is ..." in a dead letter."""
    NOT_TEXT = auto()


_SIGNATURES = {
    Kind.COMPRESSED: {
        rb"\x1f\x8b": "gzip",
        rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90|1?A?Y?&?S?$)": "bzip2",
        rb"\xfd7zXZ": "xz",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
        # `x^` can open a text too, but no text goes on with a control character as soon as deflated data does.
        rb"\x78[\x01\x9c\xda\x5e](?=.{0,200}[\x00-\x08\x0e-\x1a\x1c-\x1e])": "zlib",
    },
    Kind.ZIP: {rb"PK\x03\x04|PK\x05\x06|PK\x07\x08|PK00PK": "zip"},
    Kind.UNSUPPORTED: {
        rb"7z\xbc\xaf\x27\x1c": "a 7z archive",
        rb"Rar!\x1a\x07": "a RAR archive",
        rb"MSCF\x00{4}": "a Windows cabinet",
        rb"07070[12][0-9A-Fa-f]{104}[^\n\x00]*\x00|070707[0-7]{70}[^\n\x00]*\x00": "a cpio archive",
        rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": "LZ4 data",
        rb"\x1f\x9d[\x89-\x90]": "data from Unix compress (.Z)",
        rb"LZIP\x01": "lzip data",
        rb"\x5d\x00\x00(?:[^\x00]\x00|\x00[^\x00])(?:\xff{8}|.{5}\x00{3})\x00": "LZMA data (.lzma)",
        rb"\x89LZO\x00": "lzop data",
        rb"\xff\x06\x00\x00sNaPpY|\x82SNAPPY\x00": "Snappy data",
    },
    Kind.NOT_TEXT: {
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*": "an image",
        rb"%PDF-\d": "a PDF document",
        rb"\xd0\xcf\x11\xe0": "an Excel workbook or other Office file; save it as CSV first",
        rb"PAR1\x15": "a Parquet file",
        rb"Obj\x01": "an Avro file",
        rb"SQLite format 3\x00": "an SQLite database",
        rb"-----BEGIN PGP MESSAGE": "an encrypted PGP message; decrypt it first",
        # A version, the date of the last change, the numbers and sizes of records, and two reserved bytes.
        rb"[\x03\x04\x30-\x32\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f]...[\x00-\x0f].[\x00-\x7f]..\x00\x00": (
            "a dBase table; save it as CSV first"
        ),
        rb"\x7fELF": "a program",
        # For bytes that reach detection still packed, as a message's payload does.
        rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "a 7z, RAR or LZ4 archive; unpack it first",
        rb"PK\x03\x04|\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed data",
    },
}
# One pattern for each kind, in which the nth group is its nth signature.
_PATTERNS = {
    kind: re.compile(b"|".join(b"(%b)" % signature for signature in signatures), re.DOTALL)
    for kind, signatures in _SIGNATURES.items()
}


def identify(head: bytes, kind: Kind) -> str | None:
    """Name the type of a file that starts with `head`, if it is one of this kind."""
    found = _PATTERNS[kind].match(head)
    if not found or not found.lastindex:
        return None
    return list(_SIGNATURES[kind].values())[found.lastindex - 1]
