"""Lets a NUL stand for an empty cell, as SQL Server's bcp writes it. Elsewhere NULs are padding or damage."""

import numpy as np

from ...bulk.block import Lines
from ...core.blocks import Block
from ..base import Text
from ..decode import code_of, units_of

_DELIMITERS = ",;\t|^\x01"


def decode_rows(block: Block, text: Text) -> Lines:
    """Decode a block, keeping each NUL that stands alone between two delimiters, or a delimiter and a line end."""
    if b"\x00" not in block.data:
        return text.decode(block)
    units = units_of(block.data, text.framing)
    if units.min(initial=1) > 0:  # the zero bytes are parts of wider code units
        return text.decode(block)
    encoding = text.judge.verdict.encoding
    given = text.judge.options.delimiter or ""
    marks = [code_of(char, encoding) for char in _DELIMITERS + given[:1] + given[-1:] if char.isascii()]
    ends = [code_of(char, encoding) for char in "\r\n"]
    nuls, edged = np.flatnonzero(units == 0), np.pad(units, 1, constant_values=ends[0])
    beside = np.stack([edged[nuls], edged[nuls + 2]])
    is_cell = np.isin(beside, marks + ends).all(axis=0) & np.isin(beside, marks).any(axis=0)
    return text.decode(block, as_text=nuls[is_cell])
