"""Gives a zip's members as sources, each checked against the size and CRC in the directory.

The members are walked in the order of their offsets, so that bytes which no directory lists are noticed. Of
`cat a.zip b.zip`, most tools show only the members of `b.zip`. Here the directories are found from the end backwards,
and both are read.
"""

import struct
from collections.abc import Iterator
from functools import partial

from zlib_ng import zlib_ng

from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.signatures import Kind, identify
from ..core.source import Source
from ..detection.names import readable_names
from . import compression, expansion
from .compression import Broken, decompress
from .expansion import Budget, Refusal, expand
from .members import MemberNames, unlisted_bytes
from .zip_directory import BadDirectory, Directory, Member, SplitZip, last_directory

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_SPANNING_MARKS = (b"PK\x07\x08", b"PK00")
_ENCRYPTED, _LZMA_END_MARK, _HAS_DESCRIPTOR = 0x1, 0x2, 0x8
_LONGEST_PATH = 4096  # bytes; a longer member is no link, whatever its mode says
_DESCRIPTOR_BYTES = 24  # at most
_STORED = 0  # the method of a member that is not compressed
_STEP_BYTES = 1 << 20  # of such a member, checked at a time
_CODECS = {
    8: compression.DEFLATE,
    9: compression.DEFLATE64,
    12: compression.BZIP2,
    14: compression.LZMA,
    20: compression.ZSTD,
    93: compression.ZSTD,
    95: compression.XZ,
}
_OTHER_METHODS = {
    1: "Shrink",
    **dict.fromkeys(range(2, 6), "Reduce"),
    6: "Implode",
    10: "DCL Implode",
    16: "IBM CMPSC",
    18: "IBM TERSE",
    19: "IBM LZ77",
    98: "PPMd",
}
_OFFICE_FILES = {
    b"xl/workbook.xml": "an Excel workbook",
    b"xl/workbook.bin": "an Excel workbook",
    b"word/document.xml": "a Word document",
    b"ppt/presentation.xml": "a PowerPoint presentation",
    b"Index/Document.iwa": "a Numbers workbook or other iWork file",
}


def is_zip(head: bytes) -> bool:
    return bool(identify(head, Kind.ZIP))


def zip_members(file: Source, languages: tuple[str, ...], budget: Budget) -> Iterator[Source | Refusal]:
    """Go through the file in order, so that each byte is a member's, a directory's or unlisted."""
    directories = _directories(file, budget)
    members = [member for directory in directories for member in directory.members]
    _refuse_office_file({member.name for member in members})
    budget.require(sum(member.size for member in members))
    readable = iter(readable_names([member.name for member in members], languages))
    names, reached = MemberNames(file), 0
    if file.read(0, 4) in _SPANNING_MARKS:
        reached = 4
    for directory in directories:
        slack = 0
        for member in directory.members:
            if member.offset > reached + slack:
                yield from unlisted_bytes(file, reached, min(member.offset, directory.start), names)
                reached = min(member.offset, directory.start)
            name, start = names.take(next(readable)), _content_start(file, member, reached, directory.start)
            if start is None:
                detail = "The zip's directory lists this member where there is none. Ask for a new copy."
                yield Refusal(Source.of(name, b""), Rejected(Reason.CORRUPT_ARCHIVE, detail))
                continue
            stored = file.part(name, start, min(member.stored_size, directory.start - start))
            reached = start + stored.size
            slack = _DESCRIPTOR_BYTES if member.flags & _HAS_DESCRIPTOR else 0
            is_folder = member.name.endswith((b"/", b"\\")) and not (member.size or member.crc)
            if not is_folder and not (member.is_link and member.size <= _LONGEST_PATH):
                yield _unpacked(stored, member, budget)
        if directory.start > reached + slack:
            yield from unlisted_bytes(file, reached, directory.start, names)
        reached = directory.stop
    yield from unlisted_bytes(file, reached, file.size, names)


def _directories(file: Source, budget: Budget) -> list[Directory]:
    """Zips may have been joined, and the directory of each lists only its own members."""
    found: list[Directory] = []
    before = file.size
    while before > 0:
        try:
            directory = last_directory(file, before, expansion.MAX_MEMBERS)
        except BadDirectory as error:
            if found:
                break
            if isinstance(error, SplitZip) or file.read(0, 4) == _SPANNING_MARKS[0]:
                detail = "This is one part of a split zip. Join the parts, or unpack it, first."
                raise Rejected(Reason.UNSUPPORTED_MEMBER, detail) from None
            detail = f"This zip is cut short or corrupt: it {error}. Ask for a new copy."
            raise Rejected(Reason.CORRUPT_ARCHIVE, detail) from None
        budget.spend(members=len(directory.members) or 1)
        directory.members.sort(key=lambda member: member.offset)
        found.append(directory)
        before = min([directory.start, *(member.offset for member in directory.members[:1])])
    return found[::-1]


def _refuse_office_file(names: set[bytes]) -> None:
    kind = next((kind for name, kind in _OFFICE_FILES.items() if name in names), None)
    if {b"mimetype", b"content.xml"} <= names:
        kind = "an OpenDocument spreadsheet workbook or document"
    if kind:
        raise Rejected(Reason.OFFICE_FILE, cause=kind)


def _content_start(file: Source, member: Member, earliest: int, latest: int) -> int | None:
    if earliest <= member.offset <= latest - _LOCAL_HEADER.size:
        signature, *lengths = _LOCAL_HEADER.unpack(file.read(member.offset, _LOCAL_HEADER.size))
        start: int = member.offset + _LOCAL_HEADER.size + sum(lengths)
        if signature == b"PK\x03\x04" and start <= latest:
            return start
    return None


def _unpacked(stored: Source, member: Member, budget: Budget) -> Source | Refusal:
    if member.flags & _ENCRYPTED:
        return Refusal(stored, Rejected(Reason.ENCRYPTED_ARCHIVE))
    if member.method != _STORED and member.method not in _CODECS:
        method = _OTHER_METHODS.get(member.method, f"method {member.method}")
        detail = f"This member is compressed with {method}, which is not supported. Unpack it first."
        return Refusal(stored, Rejected(Reason.UNSUPPORTED_MEMBER, detail))
    return expand(stored, partial(_checked, stored, member), budget, member.size)


def _checked(stored: Source, member: Member) -> Iterator[bytes]:
    size = crc = 0
    try:
        for chunk in _content(stored, member):
            size += len(chunk)
            if size > member.size:
                break
            crc = zlib_ng.crc32(chunk, crc)
            yield chunk
    except Broken as broken:
        reason = Reason.CORRUPT_ARCHIVE if broken.reason == Reason.TRUNCATED_ARCHIVE else broken.reason
        raise Broken(reason, broken.detail, sound=0) from None
    if (size, crc) != (member.size, member.crc):
        detail = "This member does not have the size and checksum that the zip lists. Ask for a new copy."
        raise Broken(Reason.CORRUPT_ARCHIVE, detail, sound=0)


def _content(stored: Source, member: Member) -> Iterator[bytes]:
    if member.method == _STORED:
        return (stored.read(at, _STEP_BYTES) for at in range(0, stored.size, _STEP_BYTES))
    codec = _CODECS[member.method]
    if codec is compression.LZMA:
        stored = _as_lzma_file(stored, member)
    return decompress(stored, codec)


def _as_lzma_file(stored: Source, member: Member) -> Source:
    """A zip has 4 bytes before LZMA's 5 of properties, where a .lzma file has 8 of size after them."""
    size = b"\xff" * 8 if member.flags & _LZMA_END_MARK else member.size.to_bytes(8, "little")
    header = stored.read(4, 5).ljust(5, b"\xff") + size

    def fetch(offset: int, length: int) -> bytes:
        start = header[offset : offset + length]
        return start + stored.read(offset + len(start) - 4, length - len(start))

    return Source(stored.name, max(stored.size, 9) + 4, fetch)
