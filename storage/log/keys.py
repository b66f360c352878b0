"""The keys under which the ledger finds a source. Outputs store their hashes, so they are part of the format.

Each is narrow enough that a night's files find only a few sources, however many are held.
"""

from enum import IntFlag, StrEnum

from xxhash import xxh3_64_intdigest

from ...decoding.core.reasons import Reason
from ...decoding.core.results import Content
from ...decoding.core.source import MEMBER_MARK
from ..core import naming
from ..stores.base import Entry
from .state import Role, SourceState


class Key(StrEnum):
    """Each is a column of the ledger."""

    PATH = "path"
    """Of its file, as it was last listed."""
    NAME = "name"
    FAMILY = "family"
    """Its file's folder, and the name without marks."""
    BASE = "base"
    """That name alone."""
    MTIME = "mtime"
    SHAPE = "shape"
    CONTENT = "content"
    FEED = "feed"


class Mark(IntFlag):
    """The few sources that every night looks at."""

    TROUBLED = 1
    """It has dead letters or doubts."""
    FAILING = 2
    UNSETTLED = 4
    """Its file is to be opened again, even if it is listed as it was."""
    LEFT_OUT = 8
    REMOVED = 16
    """The row only says that the source of its id has left the ledger."""


def listing_hash(file: Entry, rules: int) -> int:
    """Hash all that would make a run look into a file again. It has 64 bits, since a collision would hide a file."""
    path, size, version, real, stamp, _ = file
    return xxh3_64_intdigest(f"{real or path}\0{size}\0{version}\0{stamp}".encode(errors="surrogatepass"), rules)


def key_hash(key: str | None) -> int:
    """Return 31 bits, or -1 for no key. A collision only offers one more source to be ruled out."""
    return -1 if key is None else xxh3_64_intdigest(key.encode(errors="surrogatepass")) >> 33


def name_key(name: str) -> str:
    """An archive and its members share it."""
    return name.partition(MEMBER_MARK)[0]


def family_key(folder: str, name: str) -> str:
    return f"{folder}/{naming.family_of(name)}"


def mtime_key(file: Entry) -> str:
    return f"{file.version}/{file.size}"


def shape_key(path: str, size: int) -> str:
    """A source's own name and unpacked size, which it keeps in any folder or archive."""
    return f"{naming.family_of(path[path.rfind('/') + 1 :])}/{size}"


def content_key(content: Content) -> str:
    return f"{content.size}/{content.digest}"


def keys_of(state: SourceState) -> tuple[str | None, ...]:
    """Return a source's keys, in the order of `Key`."""
    file, content = state.location.file, state.reading.content
    tells_of_feed = state.location.is_alone and (state.reading.encoding or state.reading.header)
    folder, name = naming.folder_and_name(file.place)
    base = naming.family_of(name)
    may_be_rotated = state.location.is_current or state.location.is_alone
    return (
        file.path if state.location.is_current else None,
        name_key(state.name),
        family_key(folder, base) if may_be_rotated else None,
        base if state.location.is_current and state.has_rows else None,
        mtime_key(file),
        shape_key(file.place + state.location.member, content.size if content else state.counts.input_bytes),
        content_key(content) if content and state.has_rows else None,
        naming.feed_of(name_key(state.origin)) if tells_of_feed else None,
    )


def marks_of(state: SourceState) -> int:
    location, marks = state.location, 0
    if state.counts.reasons or state.standing.doubts:
        marks |= Mark.TROUBLED
    if state.standing.is_failing:
        marks |= Mark.FAILING
    if location.is_current and (state.is_unread or location.fault == Reason.UNREADABLE_FILE):
        marks |= Mark.UNSETTLED
    if location.is_current and state.reading.is_incomplete and not location.fault:
        marks |= Mark.UNSETTLED
    if location.is_current and state.role == Role.LEFT_OUT:
        marks |= Mark.LEFT_OUT
    return marks
