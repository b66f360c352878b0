"""The old names for `pieces`, until their users have switched."""

from collections.abc import Iterator

from . import pieces
from .options import Options
from .pieces import Piece
from .read import Item, read_piece
from .source import Source

RANGE_BYTES = 32 << 20
Range = Piece


def cut_into_ranges(file: Source, options: Options) -> list[Piece]:
    return [piece for piece in pieces.cut(file, options) if piece.is_range]


def read_range(file: Source, piece: Piece, options: Options) -> Iterator[Item]:
    return read_piece(file, piece)
