"""Finds the sources inside a file, by its content and never by its name.

One layer is taken off at a time, and whatever comes out is looked at again. `a.tar.gz` is a gzip that holds a tar,
whose member `b.csv.xz` holds text; that becomes the source `a.tar.gz!/b.csv.xz`. Bytes that cannot be unpacked become
a `Refusal`, and the other members are still read.
"""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.signatures import Kind, identify
from ..core.source import Source
from .claims import claimed_size
from .compression import codec_of, decompress
from .expansion import MAX_DEPTH, Budget, Refusal, expand
from .tars import is_tar, tar_members
from .zips import is_zip, zip_members

_HEAD_BYTES = 512  # a tar's header; every signature is shorter


def is_packed(source: Source) -> bool:
    head = source.read(0, _HEAD_BYTES)
    return bool(codec_of(head) or is_zip(head) or is_tar(head) or identify(head, Kind.UNSUPPORTED))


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
                if inner.updates:
                    nested = map(partial(_as_update, inner), nested)
                yield from nested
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
    elif kind := identify(head, Kind.UNSUPPORTED):
        raise Rejected(Reason.BINARY_FILE, f"This is {kind}, which is not supported; unpack it first.")
    else:
        yield from zip_members(source, languages, budget)
        if source.fault:
            yield Source.of(source.name, b"", source.fault)
