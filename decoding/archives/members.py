"""Lists the members of zip and tar archives as sources."""

import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, cast

from ..errors import Rejected
from ..names import readable_names, unused_name
from ..source import MEMBER_MARK, Fault, Source
from .compression import Broken, decompress
from .expansion import Budget, Refusal, expand
from .streams import SourceFile, passing_on_failed_reads

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_OWN_METHODS = {zipfile.ZIP_BZIP2: "bzip2", 93: "zstd"}  # zipfile would unpack bzip2 without a cap
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, NotImplementedError)
_OFFICE_FILES = {
    "xl/workbook.xml": "an Excel workbook",
    "xl/workbook.bin": "an Excel workbook",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a Numbers workbook or other iWork file",
}


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08", b"PK00PK"))


def is_tar(head: bytes) -> bool:
    if b"\x00" not in head:
        return False
    with suppress(tarfile.HeaderError):
        # tarfile reads a blank checksum as 0, which other data can add up to by chance.
        if tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape").chksum:
            return True
    return head[257:263] in (b"ustar\x00", b"ustar ")


def zip_members(source: Source, languages: tuple[str, ...], budget: Budget) -> Iterator[Source | Refusal]:
    try:
        with passing_on_failed_reads():
            archive = zipfile.ZipFile(cast(IO[bytes], SourceFile(source)))
    except _ZIP_ERRORS as error:
        detail = f"This zip is cut short or corrupt ({error}). Ask for a new copy."
        raise Rejected("corrupt_archive", detail) from None
    _refuse_office_file(set(archive.namelist()))
    members = [member for member in archive.infolist() if member.file_size or not member.filename.endswith("/")]
    budget.spend(members=len(members))
    budget.require(sum(member.file_size for member in members))
    written = [m.orig_filename.encode("utf-8" if m.flag_bits & _UTF8_NAME else "cp437") for m in members]
    taken: set[str] = set()
    for member, name in zip(members, readable_names(written, languages), strict=True):
        stored = _stored_bytes(source, member, _member_name(source, name, taken))
        if member.flag_bits & _ENCRYPTED:
            yield Refusal(stored, Rejected("encrypted_archive", "This member needs a password. Unpack it first."))
        elif member.compress_type in _OWN_METHODS:
            yield expand(stored, partial(decompress, stored, _OWN_METHODS[member.compress_type]), budget)
        else:
            yield expand(stored, partial(_zip_chunks, archive, member), budget)


def _refuse_office_file(names: set[str]) -> None:
    kind = next((kind for name, kind in _OFFICE_FILES.items() if name in names), None)
    if {"mimetype", "content.xml"} <= names:
        kind = "an OpenDocument spreadsheet workbook or document"
    if kind:
        raise Rejected("office_file", f"This is {kind}, not a text file. Save it as CSV or plain text first.")


def _stored_bytes(source: Source, member: zipfile.ZipInfo, name: str) -> Source:
    header = source.read(max(0, member.header_offset), 30).ljust(30, b"\x00")
    start = min(max(0, member.header_offset) + 30 + sum(struct.unpack("<HH", header[26:])), source.size)
    return source.part(name, start, min(member.compress_size, source.size - start))


def _zip_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    step = 4096 if member.compress_type == zipfile.ZIP_LZMA else 1 << 20  # LZMA output has no cap
    try:
        with passing_on_failed_reads(), archive.open(member) as content:
            yield from iter(partial(content.read, step), b"")
    except _ZIP_ERRORS as error:
        raise Broken("corrupt_archive", f"This member cannot be unpacked ({error}).", sound=0) from None


def tar_members(source: Source, languages: tuple[str, ...], budget: Budget) -> Iterator[Source | Refusal]:
    members, end = _list_tar(source, budget)
    names = readable_names([member.name.encode("utf-8", "surrogateescape") for member in members], languages)
    cut = source.fault or Fault("truncated_archive", "The tar archive breaks off here. Ask for a new copy.")
    taken: set[str] = set()
    for member, written in zip(members, names, strict=True):
        name = _member_name(source, written.removeprefix("./"), taken)
        size = max(0, min(member.size, source.size - member.offset_data))
        if member.issparse():
            stored = sum(length for _, length in cast(list[tuple[int, int]], member.sparse))
            why = Rejected("unsupported_member", "This is a sparse tar member. Unpack it first.")
            yield Refusal(source.part(name, member.offset_data, min(stored, size)), why)
        elif size < member.size:
            yield source.part(name, member.offset_data, size, cut).loaded_if_small()
            return
        else:
            yield source.part(name, member.offset_data, size).loaded_if_small()
    if end is not None and source.size - end >= tarfile.BLOCKSIZE:
        detail = f"The tar header at byte {end} is corrupt, so nothing after it can be read. Ask for a new copy."
        yield Refusal(source.part(source.name, end, source.size - end), Rejected("corrupt_archive", detail))
    elif end is not None or source.fault:
        yield Source.of(source.name, b"", cut)


def _list_tar(source: Source, budget: Budget) -> tuple[list[tarfile.TarInfo], int | None]:
    """Return the files, and where the archive goes wrong: tarfile takes a bad header for the end."""
    members: list[tarfile.TarInfo] = []
    file, start = SourceFile(source), 0
    while True:  # archives may have been joined
        end = file.seek(start)
        with passing_on_failed_reads(), suppress(tarfile.TarError, ValueError):
            archive = tarfile.TarFile(fileobj=cast(IO[bytes], file), encoding="utf-8")
            for member in archive:
                budget.spend(members=1)
                members += [member] * member.isfile()
                end = archive.offset
        after = end
        while (block := source.read(after, tarfile.BLOCKSIZE)) and not block.strip(b"\x00"):
            after += len(block)
        if after == end:
            return members, min(end, source.size)
        if after >= source.size:
            return members, None
        start = after


def _member_name(source: Source, name: str, taken: set[str]) -> str:
    name = unused_name(name, taken)
    taken.add(name)
    return f"{source.name}{MEMBER_MARK}{name}"
