"""Evidence in the shape of the bytes: file signatures, escape sequences and declarations."""

import re

from ..core.charsets import is_legacy, try_decode
from ..core.errors import SettingsError
from ..core.labels import codec_name
from ..core.signatures import Kind, identify
from .verdict import Verdict

_TEXT_BYTES = bytes([*range(0x07, 0x0E), 0x1A, 0x1B, *range(0x20, 0x100)])
_PADDING = re.compile(rb"(?:\x00{4}){2,}")
# A file is binary only if it has this many distinct control bytes, and they are this share of it.
_BINARY_DISTINCT_CONTROLS = 6
_BINARY_CONTROL_SHARE = 0.03
_DECLARATION_BYTES = 4096  # a declaration stands near the start
_DECLARATION = re.compile(
    rb"""(?:<\?xml[^>]{0,200}encoding|<meta[^>]{0,200}charset)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE
)


def file_type(head: bytes) -> str | None:
    """Name the kind of binary file that starts with `head`, if it has a known signature."""
    return identify(head, Kind.NOT_TEXT)


def without_padding(data: bytes) -> bytes:
    """Drop long runs of NUL, keeping what follows aligned."""
    return _PADDING.sub(b"", data) if b"\x00" in data else data


def control_bytes(data: bytes) -> bytes:
    return data.translate(None, _TEXT_BYTES)


def looks_binary(head: bytes) -> bool:
    """Text may use a few control bytes often, as separators, but not many different ones."""
    controls = control_bytes(head)
    if len(set(controls)) < _BINARY_DISTINCT_CONTROLS or len(controls) < _BINARY_CONTROL_SHARE * len(head):
        return False
    # One line of junk does not make a log binary.
    lines = head.split(b"\n")
    text_lines = [line for line in lines if len(line) > 8 and not control_bytes(line) and line.isascii()]
    return len(text_lines) < len(lines) / 2


def iso_2022(sample: bytes) -> Verdict | None:
    if b"\x1b" not in sample:
        return None
    variant = _iso_2022_variant(sample)
    return Verdict(variant, "structure", "it holds ISO-2022 escape sequences") if variant else None


def _iso_2022_variant(sample: bytes) -> str | None:
    if b"\x1b$)C" in sample:
        return "iso2022_kr"
    if re.search(rb"\x1b\$(?:\)[AGE][^\n]*\x0e|\*H[^\n]*\x1bN)", sample):
        return "iso2022_cn"
    shifted = [line for line in sample.split(b"\n") if re.search(rb"\x1b(?:\$\(?[@A-Q]|\(I)", line)]
    eight_bit = sum(not line.isascii() for line in sample.split(b"\n"))
    if len(shifted) <= eight_bit:
        return None
    variants = ["iso2022_jp", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_3"]
    return min(variants, key=lambda name: sum(try_decode(line, name) is None for line in shifted))


def declared_encoding(head: bytes) -> str | None:
    """Return the legacy code page that an XML or HTML declaration names, if any."""
    if b"<" not in head:
        return None
    found = _DECLARATION.search(head, 0, _DECLARATION_BYTES)
    if not found:
        return None
    try:
        encoding = codec_name(found[1].decode())
    except SettingsError:
        return None
    return encoding if is_legacy(encoding) else None
