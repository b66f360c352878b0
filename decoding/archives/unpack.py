"""Finds the sources inside a file, by its content and never by its name."""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.source import Source
from .claims import claimed_size
from .compression import codec_of, decompress
from .expansion import MAX_DEPTH, Budget, Refusal, expand
from .tars import is_tar, tar_members
from .zips import is_zip, zip_members

_HEAD_BYTES = 512
_UNSUPPORTED = {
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
}
_UNSUPPORTED_SIGNATURE = re.compile(b"|".join(b"(%b)" % signature for signature in _UNSUPPORTED), re.DOTALL)


def is_packed(source: Source) -> bool:
    head = source.read(0, _HEAD_BYTES)
    return bool(codec_of(head) or is_zip(head) or is_tar(head) or _UNSUPPORTED_SIGNATURE.match(head))


def unpack(file: Source, languages: tuple[str, ...] = ()) -> Iterator[Source | Refusal]:
    """Yield at least one source or refusal: a plain file itself, or all that a packed one holds.

    Of a `retractable` file, a source is known to be sound only once its last byte has been read.
    """
    if not is_packed(file):
        return iter([file])
    lock = threading.Lock()  # streams are unpacked by threads of their own

    def fetch(offset: int, length: int) -> bytes:
        with lock:
            return file.fetch(offset, length)

    return _unpack(replace(file, fetch=fetch), languages, Budget(file.size), depth=0)


def _unpack(source: Source, languages: tuple[str, ...], budget: Budget, depth: int) -> Iterator[Source | Refusal]:
    is_empty = True
    try:
        if depth == MAX_DEPTH:
            raise Rejected(Reason.ARCHIVE_LIMIT, f"This is packed more than {MAX_DEPTH} layers deep. Unpack it first.")
        for inner in _layer(source, languages, budget):
            is_empty = False
            if isinstance(inner, Source) and is_packed(inner):
                nested = _unpack(inner, languages, budget, depth + 1)
                yield from map(partial(_as_update, inner), nested) if inner.updates else nested
            else:
                yield inner
    except Rejected as why:
        yield Refusal(source, why)
    else:
        if source.streamed and source.retractable:  # its check comes last, and nothing in it may have reached that
            source.read(max(0, source.size - 1), 1)
        if is_empty:
            yield Source.of(source.name, b"")


def _as_update(packed: Source, inner: Source | Refusal) -> Source | Refusal:
    """What a newer copy of a member holds updates what the earlier copy held."""
    if isinstance(inner, Refusal) or inner.updates:
        return inner
    return replace(inner, updates=f"{packed.updates}{inner.name.removeprefix(packed.name)}")


def _layer(source: Source, languages: tuple[str, ...], budget: Budget) -> Iterator[Source | Refusal]:
    head = source.read(0, _HEAD_BYTES)
    if is_tar(head):
        yield from tar_members(source, languages, budget)
    elif codec := codec_of(head):
        claimed = claimed_size(source, codec) if source.retractable else None
        yield expand(source, partial(decompress, source, codec), budget, claimed)
    elif found := _UNSUPPORTED_SIGNATURE.match(head):
        kind = list(_UNSUPPORTED.values())[(found.lastindex or 0) - 1]
        raise Rejected(Reason.BINARY_FILE, f"This is {kind}, which is not supported; unpack it first.")
    else:
        yield from zip_members(source, languages, budget)
        if source.fault:
            yield Source.of(source.name, b"", source.fault)
