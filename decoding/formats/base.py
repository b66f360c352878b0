"""What a format's reader is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from ..blocks import Block, Framing, Hole, Oversized, blocks, line_start
from ..judge import Judge
from ..options import Options
from ..results import Account, Output
from ..source import Source


@dataclass(frozen=True)
class Text:
    """The records from `start` to `stop` of some bytes that are all read under one verdict."""

    source: Source
    framing: Framing
    judge: Judge
    start: int
    stop: int
    origin: int = 0
    """Where `source` starts in the file that offsets refer to."""
    is_torn: bool = False
    """Whether the file breaks off here, so that the last record may be incomplete."""

    def blocks(self) -> Iterator[Block | Hole | Oversized]:
        for block in blocks(self.source, self.start, self.stop, self.framing):
            yield block if isinstance(block, Hole) else block._replace(offset=block.offset + self.origin)


class Reader(ABC):
    """Reads one piece. It counts every byte in `account`, as a record, a dead letter or framing."""

    def __init__(self, options: Options, account: Account) -> None:
        self.options, self.account = options, account
        self.held_back = 0
        """The bytes at the end of a torn text that made no whole record, and have not been counted."""

    @abstractmethod
    def read(self, text: Text) -> Iterator[Output]:
        """Called for each section in turn; there is nearly always only one."""

    def open(self, text: Text) -> None:
        """Note in `account.layout` whatever is needed to read from the middle of this text."""
        return

    def resume(self, layout: str | None) -> bool:
        """Prepare to read from the middle of a source, and tell whether `layout` allows that."""
        return True

    def record_start(self, text: Text, offset: int, stop: int) -> int:
        """Return the first place in [offset, stop) where a record is certain to start, or `stop`."""
        return line_start(text.source, offset, stop, text.framing)
