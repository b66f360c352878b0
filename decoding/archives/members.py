"""What zip and tar archives share: a name for each member, and for the bytes that belong to none."""

from ..core.errors import Rejected
from ..core.reasons import Reason
from ..core.source import MEMBER_MARK, Source
from .expansion import Refusal

_STEP_BYTES = 256 << 10
_PADDING = b"\x00\x1a\r\n "  # what tapes, DOS and web servers add


class MemberNames:
    """Keeps apart two members whose names read the same: the second is `name (2)`."""

    def __init__(self, archive: Source) -> None:
        self._prefix = archive.name + MEMBER_MARK
        self._copies: dict[str, int] = {}

    def take(self, written: str) -> str:
        name = written
        while name in self._copies:
            self._copies[written] += 1
            name = f"{written} ({self._copies[written]})"
        self._copies[name] = 1
        return self._prefix + name


def unlisted_bytes(archive: Source, start: int, stop: int, names: MemberNames) -> list[Refusal]:
    """Refuse the bytes from `start` to `stop`, unless they are only padding."""
    steps = range(start, stop, _STEP_BYTES)
    if not any(archive.read(at, min(_STEP_BYTES, stop - at)).strip(_PADDING) for at in steps):
        return []
    detail = f"The archive's {stop - start:,} bytes from byte {start} on belong to no member. Ask for a new copy."
    unlisted = archive.part(names.take(f"(bytes {start} to {stop})"), start, stop - start)
    return [Refusal(unlisted, Rejected(Reason.CORRUPT_ARCHIVE, detail))]
