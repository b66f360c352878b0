"""Fits the weights by which a table's header is found, and writes them to decoding/formats/csv/weights.toml.

    python -m model.layouts FOLDER

FOLDER has tables, and a manifest.jsonl with a line for each: its file (`blob`), `repo`, `encoding`, `delimiter`,
`quote`, `backslash`, `rows_above` and `header_rows`. Most tables are easy and teach nothing, so each is also shown cut
to a few rows or columns, without its header, and under another's titles. First a logistic regression learns which cues
tell names from data. Then a softmax over each table's starts learns which features mark the right one.

The figure that is printed comes from five fits, each tested on the tables that it did not see.
"""

import argparse
import csv
import io
import json
import random
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from utf8_beam.decoding.core.options import Options
from utf8_beam.decoding.formats.csv import weights
from utf8_beam.decoding.formats.csv.body import Body
from utf8_beam.decoding.formats.csv.dialect import Dialect
from utf8_beam.decoding.formats.csv.guessing import table_rows
from utf8_beam.decoding.formats.csv.head import Head
from utf8_beam.decoding.formats.csv.header import weigh_starts
from utf8_beam.decoding.formats.csv.rows import Row, rows_of
from utf8_beam.decoding.formats.csv.trailer import without_trailer

FOLDS = 5
_HEAD_LINES, _HEAD_CHARACTERS = 200, 128 << 10  # as the product reads
_LARGEST_FAMILY = 30  # a repository with more tables is a collection, whose tables are unrelated
_VARIANT_SHARE = 0.3  # of a real table's say, for each variant of it
_HEADLESS_SHARE = 0.1  # of that again, so that about one example in seven has no header, as among real tables
_PENALTY = 0.3  # on the squared distance of a weight from its prior
_STEPS, _RATE = 600, 0.05

# Each feature, with its weight where the tables say nothing: slight, fair or strong, and for or against.
_SLIGHT, _FAIR, _STRONG = 1.0, 3.0, 6.0
CUE_PRIORS = {
    0.0: "any_row gap_among_gaps value_above_words same_plain_shape",
    _SLIGHT: "word_above_nothing period_above_others usual_name"
    " other_shape other_length none_of_few_values alone_in_lower_case",
    _FAIR: "word_above_values number_in_a_series",
    -_SLIGHT: "unlike_any_name same_odd_shape same_length same_start_or_end repeated_names",
    -_FAIR: "value_above_values recurs_below",
}
START_PRIORS = {
    0.0: "header further_header_rows skips_remark header_like_data",
    _SLIGHT: "header_like_names first_row_like_data header_set_apart",
    -_SLIGHT: "skips_short_line irregular_rows header_is_prose header_is_one_cell first_row_is_one_cell spare_names"
    " one_name_short first_row_is_ragged_data",
    -_FAIR: "skips_sparse_data skips_full_line skips_lone_pair names_among_data names_first_in_data first_row_misfits"
    " first_row_is_comment skips_likelier_header"
    " titles_without_header weak_header_under_titles rows_wider_than_header unnamed_columns header_is_a_record",
    -_STRONG: "skips_data skips_table starts_among_comments fitting_titles_without_header header_is_comment",
}


@dataclass(frozen=True)
class Table:
    titles: list[Row]
    header: list[Row]
    data: list[Row]
    fold: int
    say: float = 1
    """How much it counts in a fit."""

    @property
    def rows(self) -> list[Row]:
        return [*self.titles, *self.header, *self.data]

    @property
    def outcome(self) -> tuple[int, bool]:
        return len(self.titles) + len(self.header), bool(self.header)


class Choice(NamedTuple):
    """Some readings of one example, of which at least one is right."""

    readings: list[weights.Features]
    are_right: list[bool]
    say: float


def load(folder: Path) -> list[Table]:
    entries = [json.loads(line) for line in (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines()]
    sizes = Counter(entry["repo"] for entry in entries)
    tables = (_table(folder, entry, sizes[entry["repo"]] <= _LARGEST_FAMILY) for entry in entries)
    return [table for table in tables if table.data]


def _table(folder: Path, entry: dict[str, Any], has_family: bool) -> Table:
    text = (folder / entry["blob"]).read_bytes().decode(entry["encoding"], "replace").lstrip("\ufeff")
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline=None).read().split("\n")[:_HEAD_LINES]
    dialect = Dialect(entry["delimiter"], entry["quote"] or "", entry["backslash"])
    rows = without_trailer(table_rows(rows_of(Head(0, lines, ["\n"] * len(lines)), dialect), Options()))
    reader = csv.reader(lines, delimiter=entry["delimiter"], quotechar=entry["quote"])
    first_lines = [0, *(reader.line_num for _ in reader), *[len(lines)] * _HEAD_LINES]
    header_line, data_line = (first_lines[entry["rows_above"] + count] for count in (0, entry["header_rows"]))
    header = [row for row in rows if header_line <= row.first < data_line]
    # Related tables go into one fold, or a fit would be tested on what it has seen.
    family = entry["repo"] if has_family else "".join(row.line for row in header) or entry["blob"]
    titles, data = [row for row in rows if row.first < header_line], [row for row in rows if row.first >= data_line]
    return Table(titles, header, data, zlib.crc32(family.encode()) % FOLDS)


def variants(table: Table, others: list[Table], chance: random.Random) -> Iterator[Table]:
    """Yield a table, and harder forms of it whose truth follows from its own."""
    yield table
    variant = replace(table, say=_VARIANT_SHARE)
    forms = [replace(variant, data=table.data[:count]) for count in (2, 5)]
    if len(table.header) < 2 < len(table.data[0].cells):
        forms += [_with_columns(replace(variant, titles=[]), count, chance) for count in (1, 2, 3)]
    yield from (form for form in forms if form.data and len(form.header) == len(table.header))
    if len(table.header) == 1:
        yield replace(variant, titles=[], data=[])  # a day without rows
        top = table.header[0]
        if top.filled == len(top.cells) > 2:
            short = Row(top.first, top.last, top.line, top.written[:-1])
            yield replace(variant, header=[short], say=_VARIANT_SHARE * _HEADLESS_SHARE)
    yield replace(variant, titles=[], header=[], data=table.data[:1], say=_VARIANT_SHARE * _HEADLESS_SHARE)
    first, *later = table.data
    if later and len(first.cells) > 2:  # a value in the first row holds a delimiter
        ragged = Row(first.first, first.last, first.line, [*first.written, first.written[-1]])
        yield replace(variant, titles=[], header=[], data=[ragged, *later], say=_VARIANT_SHARE * _HEADLESS_SHARE)
    for form in (variant, *forms):
        if len(form.data) > 1:
            yield replace(form, titles=[], header=[], say=_VARIANT_SHARE * _HEADLESS_SHARE)
    titled = [other for other in others if other.titles and other.header and other.fold == table.fold]
    if titled and table.header and not table.titles:
        other = chance.choice(titled)
        titles = [_moved(row, -other.header[0].first) for row in other.titles]
        yield replace(variant, titles=titles)
        remarks = [row for row in titles if len(row.cells) == 1]
        if remarks and len(table.data[0].cells) > 1:
            yield replace(variant, titles=remarks, header=[], say=_VARIANT_SHARE * _HEADLESS_SHARE)


def _with_columns(table: Table, count: int, chance: random.Random) -> Table:
    places = sorted(chance.sample(range(len(table.data[0].cells)), count))

    def narrowed(rows: list[Row]) -> list[Row]:
        cut = ((row, [row.cell(at) for at in places]) for row in rows)
        return [Row(row.first, row.last, "\t".join(cells), cells) for row, cells in cut if any(cells)]

    return replace(table, header=narrowed(table.header), data=narrowed(table.data))


def _moved(row: Row, lines: int) -> Row:
    return Row(row.first + lines, row.last + lines, row.line, row.written)


def _choice_of_cues(table: Table) -> Choice:
    """Is the last row above the data, or else its first, a row of names?"""
    top, *below = [*table.header[-1:], *table.data]
    has_header = bool(table.header)
    return Choice([Body(top, below).cues(top.cells), {}], [has_header, not has_header], table.say)


def _choice_of_starts(table: Table) -> Choice:
    starts = weigh_starts(table.rows, may_skip=True, has_header=None)
    return Choice([start.features for start in starts], [start.outcome == table.outcome for start in starts], table.say)


def fit(choices: list[Choice], priors: dict[float, str]) -> dict[str, float]:
    """Maximize the probability of the right readings, by gradient steps of the kind called Adam."""
    prior_of = {name: prior for prior, names in priors.items() for name in names.split()}
    choices = [choice for choice in choices if any(choice.are_right)]
    amounts = np.array([[each.get(name, 0) for name in prior_of] for choice in choices for each in choice.readings])
    is_right = np.concatenate([choice.are_right for choice in choices])
    owners = np.repeat(np.arange(len(choices)), [len(choice.readings) for choice in choices])
    say, prior = np.array([choice.say for choice in choices])[owners], np.array(list(prior_of.values()), float)
    fitted, momentum, scale = prior.copy(), np.zeros_like(prior), np.zeros_like(prior)
    for step in range(_STEPS):
        odds = np.exp(np.clip(amounts @ fitted, -300, 300))
        believed = odds / np.bincount(owners, odds)[owners]
        wanted = odds * is_right / np.bincount(owners, odds * is_right)[owners]
        slope = (say * (wanted - believed)) @ amounts - 2 * _PENALTY * (fitted - prior)
        momentum, scale = 0.9 * momentum + 0.1 * slope, 0.99 * scale + 0.01 * slope**2
        fitted += _RATE * (1 - step / _STEPS) * momentum / (np.sqrt(scale) + 1e-8)
    return {name: round(float(weight), 2) for name, weight in sorted(zip(prior_of, fitted, strict=True))}


def train(tables: list[Table]) -> None:
    """Fit both tables of weights, and put them to use in this process."""
    chance = random.Random(0)
    examples = [each for table in tables for each in variants(table, tables, chance)]
    weights.CUE_WEIGHTS.update(fit(list(map(_choice_of_cues, examples)), CUE_PRIORS))
    for name in " ".join(START_PRIORS.values()).split():
        weights.START_WEIGHTS.setdefault(name, 0)
    weights.START_WEIGHTS.update(fit(list(map(_choice_of_starts, examples)), START_PRIORS))


def count_right(tables: list[Table]) -> int:
    return sum(_choice_of_starts(table).are_right[0] for table in tables)


def _as_toml() -> str:
    lines = ["# Written by `python -m model.layouts`. body.py, cells.py and header.py say what each feature is."]
    for title, table in (("cues", weights.CUE_WEIGHTS), ("starts", weights.START_WEIGHTS)):
        lines += ["", f"[{title}]", *(f"{name} = {weight}" for name, weight in sorted(table.items()))]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-check", action="store_true", help="skip the five fits that give the held-out figure")
    arguments = parser.parse_args()
    tables = load(arguments.folder)
    if not arguments.no_check:
        right = 0
        for fold in range(FOLDS):
            train([table for table in tables if table.fold != fold])
            right += count_right([table for table in tables if table.fold == fold])
        print(f"held out: {right} of {len(tables)} tables start at the right row")
    train(tables)
    print(f"fitted on: {count_right(tables)} of {len(tables)}")
    weights.PATH.write_text(_as_toml(), encoding="utf-8")


if __name__ == "__main__":
    main()
