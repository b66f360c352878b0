"""What is known of a table once its first lines have been seen: enough to read any row of it."""

import json
from dataclasses import dataclass, field
from typing import Self

from .cells import Column, is_value, is_word
from .dialect import NO_DELIMITER, Dialect
from .header import Body

VALUES, WORDS, MIXED = "v", "w", "."


@dataclass
class Layout:
    """Outputs store this as JSON, so a new field needs a default."""

    columns: list[str]
    delimiter: str | None = None
    quote: str = '"'
    backslash: bool = False
    bare_cr: bool = False
    """Whether a CR ends a line even without an LF."""
    header: list[str] = field(default_factory=list)
    """Its cells, by which it is known if it comes again. Empty if it is absent, or could be data."""
    titles: list[list[str]] = field(default_factory=list)
    has_directives: bool = False
    """Whether this is a W3C log, in which `#Fields:` lines name the columns."""
    header_start: int = 0
    data_start: int = 0
    usual_cells: int = 0
    """More than the columns where rows end in a delimiter."""
    kinds: str = ""
    """For the first columns: VALUES, WORDS or MIXED."""
    may_hide_shift: bool = False
    """Whether rows are regular and the last cell is often empty, so that one more cell is no mere sloppiness."""
    later_columns: list[tuple[int, list[str]]] = field(default_factory=list)
    """The offsets of later headers that change the columns or their order."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in vars(self).items() if value or name == "quote"})

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.delimiter or NO_DELIMITER, self.quote, self.backslash)

    def columns_at(self, offset: int) -> list[str]:
        return next((names for start, names in reversed(self.later_columns) if start <= offset), self.columns)

    def learn_rows(self, body: Body) -> None:
        width = len(self.columns)
        self.usual_cells = body.width
        self.kinds = "".join(map(_kind_of, body.columns))
        is_regular = sum(len(row.cells) > body.width for row in body.rows) <= max(1, len(body.rows) / 10)
        self.may_hide_shift = is_regular and any(not row.cell(width - 1) for row in body.usual)

    def is_shifted(self, cells: list[str], width: int) -> bool:
        """Judge a row that has more cells than is usual, the last of them empty."""
        if not self.usual_cells or len(cells) <= max(width, self.usual_cells):
            return False
        return self.has_wrong_kinds(cells) or (self.may_hide_shift and len(cells) <= max(width, self.usual_cells) + 2)

    def has_wrong_kinds(self, cells: list[str]) -> bool:
        """Tell whether a row has a word in a column of values, or a value in a column of words."""
        for kind, cell in zip(self.kinds, map(str.strip, cells), strict=False):
            if kind == VALUES and is_word(cell):
                return True
            if kind == WORDS and is_value(cell):
                return True
        return False


def _kind_of(column: Column) -> str:
    if column.is_values:
        return VALUES
    if column.is_words:
        return WORDS
    return MIXED
