"""Says what is uncertain about a table's layout, and which options settle it."""

from collections.abc import Iterator

from ...core.options import NO_QUOTE, ONE_COLUMN
from ...core.results import Doubt
from .dialect import NO_DELIMITER, Dialect
from .guessing import Candidate
from .header import CLOSE_CALL, Row, Start


def doubts_about(best: Candidate, rival: Candidate | None) -> Iterator[Doubt]:
    if best.is_markup:
        yield Doubt("layout", "This looks like JSON or XML, not like a table.", {"exclude": True})
        return
    start, dialect, options = best.starts[0], best.dialect, best.options
    if rival:
        readings = tuple((_named(each.dialect), _excerpt(each.table)) for each in (best, rival))
        detail = f"It was split at {readings[0][0]}, but {readings[1][0]} fits nearly as well."
        fix = {"delimiter": dialect.delimiter.replace(NO_DELIMITER, ONE_COLUMN), "quote": dialect.quote or NO_QUOTE}
        yield Doubt("layout", detail, fix, readings)
    elif dialect.delimiter == NO_DELIMITER and not options.delimiter and _is_aligned(start.body.rows):
        detail = "It was read as one column, but seems to be aligned: try --delimiter spaces or --format fixed."
        yield Doubt("layout", detail, {"delimiter": ONE_COLUMN})
    later = (row for row in start.body.rows if row.first > best.rows[max(0, start.data_row - 1)].last)
    names = next(filter(start.body.is_named_by, later), None)
    if names:
        yield other_header(names.line)
    if options.skip_rows is None and not options.no_header:
        yield from _about_header(best)


def other_header(line: str) -> Doubt:
    detail = f"A row looks like the header of another table, whose values may be under the wrong names: {line[:200]}"
    return Doubt("second_table", f"{detail}. Split the file there.", {})


def _about_header(candidate: Candidate) -> Iterator[Doubt]:
    best, *others = candidate.starts
    other = next((each for each in others if not each.header_rows or each.data_row != best.data_row), None)
    readings = [_described(candidate, best)]
    if other and other.score > best.score - CLOSE_CALL:
        readings.append(_described(candidate, other))
        detail = f"It was read with {readings[0][0]}, but could have {readings[1][0]}."
    elif best.header_rows > 1 and candidate.rows[best.data_row - 1].cells[0]:
        detail = f"The header seems to have {best.header_rows} rows, none of which became a record."
    elif best.score < -CLOSE_CALL:
        detail = f"It was read with {readings[0][0]}, which does not fit well."
    else:
        return
    yield Doubt("header", detail, _settling(candidate, best), tuple(readings))


def _settling(candidate: Candidate, start: Start) -> dict[str, object]:
    above, top = candidate.head.skipped, candidate.rows[start.titles]
    if start.header_rows > 1:
        last = candidate.rows[start.data_row - 1].last
        return {"skip_rows": above + last + 1, "no_header": True, "columns": top.cells}
    if start.header_rows:
        return {"skip_rows": above + top.first}
    return {"skip_rows": above + top.first, "no_header": True}


def _described(candidate: Candidate, start: Start) -> tuple[str, str]:
    line = candidate.head.skipped + candidate.rows[start.titles].first + 1
    name = f"the header in line {line}" if start.header_rows else f"no header and data from line {line}"
    if start.header_rows > 1:
        name += f" and {start.header_rows - 1} more"
    return name, _excerpt([row.cells for row in candidate.rows[start.titles :]])


def _is_aligned(rows: list[Row]) -> bool:
    return len(rows) > 1 and sum("  " in row.cells[0] for row in rows) > 0.8 * len(rows)


def _named(dialect: Dialect) -> str:
    name = "nothing (one column)" if dialect.delimiter == NO_DELIMITER else repr(dialect.delimiter)
    if dialect.quote not in ("", '"'):
        name += f" with {dialect.quote} as the quote"
    return name


def _excerpt(rows: list[list[str]]) -> str:
    return "\n".join(" │ ".join(cell[:30] for cell in row[:8]) for row in rows[:3])
