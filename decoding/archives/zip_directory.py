"""Reads the directory at a zip's end, as PKWARE's APPNOTE lays it out.

zipfile tells neither where an archive starts and ends, nor a failed read from corruption.
"""

import stat
import struct
import zlib
from typing import NamedTuple

from ..core.source import Source

_END = struct.Struct("<4sH6xLLH")
_END_64 = struct.Struct("<4s12xL20xQQ")
_LOCATOR_BYTES = 20
_ENTRY = struct.Struct("<4sxB2xHH4xLLLHHH6xHL")
_TAIL_BYTES = (1 << 10, 1 << 17)  # a comment has at most 64 KiB
_IN_ZIP64_FIELD = 0xFFFFFFFF
_UNIX_SYSTEMS = (3, 19)  # the second is macOS
_ZIP64_FIELD, _UNICODE_PATH_FIELD = 0x0001, 0x7075


class BadDirectory(ValueError):
    """The message completes "This zip ..."."""


class SplitZip(BadDirectory):
    pass


class Member(NamedTuple):
    offset: int
    """Of its local header, in the file."""
    name: bytes
    flags: int
    method: int
    crc: int
    stored_size: int
    size: int
    is_link: bool
    """Then its content is only the path that it points to."""


class Directory(NamedTuple):
    members: list[Member]
    start: int
    stop: int
    """Where its last record ends, and with it the zip."""


def last_directory(file: Source, before: int, most_members: int) -> Directory:
    """Return the last directory that ends by `before`. It is cut short once it has over `most_members`."""
    end_at = _find_end(file, before)
    _, disk, size, offset, comment = _END.unpack(file.read(end_at, _END.size))
    stop, end_64_at = min(before, end_at + _END.size + comment), end_at - _LOCATOR_BYTES - _END_64.size
    if end_64_at >= 0 and file.read(end_at - _LOCATOR_BYTES, 4) == b"PK\x06\x07":
        signature, disk, size, offset = _END_64.unpack(file.read(end_64_at, _END_64.size))
        if signature != b"PK\x06\x06":
            raise BadDirectory("has a damaged Zip64 record")
        end_at = end_64_at
    if disk:
        raise SplitZip
    start = end_at - size
    if start < 0:
        raise BadDirectory("has lost the start of its directory")
    members: list[Member] = []
    listing, at = file.read(start, size), 0
    try:
        while at < size and len(members) <= most_members:
            # Offsets count from the zip's own start, and something else may come before that.
            member, at = _entry_at(listing, at, shift=start - offset)
            members.append(member)
    except struct.error:
        raise BadDirectory("has a damaged directory") from None
    return Directory(members, start, stop)


def _find_end(file: Source, before: int) -> int:
    for length in _TAIL_BYTES:
        start = max(0, before - length)
        tail = file.read(start, before - start)
        found = tail.rfind(b"PK\x05\x06", 0, max(0, len(tail) - _END.size + 4))
        if found >= 0:
            return start + found
    raise BadDirectory("has no directory at its end")


def _entry_at(listing: bytes, at: int, shift: int) -> tuple[Member, int]:
    signature, system, flags, method, crc, stored_size, size, *lengths, mode, offset = _ENTRY.unpack_from(listing, at)
    name_at = at + _ENTRY.size
    stop = name_at + sum(lengths)
    if signature != b"PK\x01\x02" or stop > len(listing):
        raise struct.error
    name = listing[name_at : name_at + lengths[0]]
    fields = _fields(listing[name_at + lengths[0] : stop - lengths[2]])
    numbers = [size, stored_size, offset]
    if _IN_ZIP64_FIELD in numbers and _ZIP64_FIELD in fields:
        wide = list(struct.unpack_from(f"<{numbers.count(_IN_ZIP64_FIELD)}Q", fields[_ZIP64_FIELD]))
        size, stored_size, offset = (wide.pop(0) if number == _IN_ZIP64_FIELD else number for number in numbers)
    # The field holds the CRC of the name that it stands for, so that it lapses if the member is renamed.
    path = fields.get(_UNICODE_PATH_FIELD)
    if path and path[:5] == struct.pack("<BL", 1, zlib.crc32(name)):
        name = path[5:] or name
    is_link = system in _UNIX_SYSTEMS and stat.S_ISLNK(mode)
    return Member(offset + shift, name, flags, method, crc, stored_size, size, is_link), stop


def _fields(extra: bytes) -> dict[int, bytes]:
    fields, at = {}, 0
    while at + 4 <= len(extra):
        kind, length = struct.unpack_from("<HH", extra, at)
        fields[kind] = extra[at + 4 : at + 4 + length]
        at += 4 + length
    return fields
