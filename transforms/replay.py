"""The workers' half of a replay: each takes one part of dead letters and stages what becomes of it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..decoding.formats.csv.splitter import REORDERED
from ..decoding.letters import replay_letter
from ..decoding.options import Options
from ..decoding.results import Account, DeadLetter
from ..decoding.source import containers_of
from ..storage import commit, folder
from ..storage.commit import Run
from ..storage.ledger import Held
from ..storage.parquet import row_groups
from ..storage.patterns import path_filter
from ..storage.receipts import FileReceipt, Receipt
from ..storage.writer import RowWriter
from .tasks import fitted


@dataclass(frozen=True)
class Replay:
    run: Run
    overrides: dict[str, Any]
    sources: list[str]
    reasons: list[str]
    started: str

    def selects(self, letter: DeadLetter) -> bool:
        in_sources = not self.sources or any(path_filter(each).search(letter.source_file) for each in self.sources)
        return in_sources and (not self.reasons or letter.reason in self.reasons)


@dataclass(frozen=True)
class _Part:
    """A part of dead letters, with what is needed to read them as their run did."""

    path: str
    files: dict[str, tuple[str, Held]]
    """By name: the path and its ledger entry."""
    settings: dict[str, dict[str, Any]]
    format: str
    columns: list[str]


@dataclass
class Outcome:
    part: str
    receipt: Receipt
    """Its accounts cover all the part's letters, of which the new dead-letter part holds the rest."""
    selected: int
    recovered: dict[str, list[tuple[int, Account]]]
    """By source: each recovered letter's length, and what became of it."""


def parts_of(_: bytes, run: Run) -> Iterator[_Part]:
    if commit.has_committed(run) is not None:
        return
    ledger = commit.previous_ledger(run)
    holders: dict[str, dict[str, tuple[str, Held]]] = {}
    for path, held in ledger.files.items():
        for part in held.parts:
            if part.startswith(folder.DEAD_LETTERS):
                holders.setdefault(part, {})[held.name] = (path, held)
    for part, files in holders.items():
        yield _Part(part, files, ledger.settings, ledger.format or "lines", ledger.columns)


def replay_part(part: _Part, replay: Replay) -> Outcome:
    tables = _table_layouts(replay.run, part) if part.format == "csv" else {}
    options = {
        key: Options.parse({**part.settings.get(key, {"format": part.format}), **replay.overrides})
        for key in {held.settings for _, held in part.files.values()}
    }
    files = {name: FileReceipt(path, name, 0, None, "") for name, (path, _) in part.files.items()}
    selected, staying = 0, {}
    recovered: dict[str, list[tuple[int, Account]]] = {}
    with RowWriter(replay.run) as writer:
        for letter in _letters(replay.run, part.path):
            name = next(name for name in reversed(containers_of(letter.source_file)) if name in files)
            chosen = options[part.files[name][1].settings]
            if "encoding" not in replay.overrides and letter.reason != "ambiguous_encoding":
                chosen = replace(chosen, encoding=letter.source_encoding)
            if not part.files[name][1].settings and part.format == "lines" and letter.reason != "binary_file":
                chosen = replace(chosen, format="document")  # a user's payload is one record, line breaks and all
            items = []
            is_selected = replay.selects(letter)
            selected += is_selected
            if is_selected and (chosen.encoding or chosen.percent_charset):
                items = replay_letter(letter, chosen, *tables.get(letter.source_file, (None, [])))
            for item in fitted(items, part.columns) if part.format == "csv" else items:
                if isinstance(item, Account):
                    files[name].accounts.append(item)
                    recovered.setdefault(letter.source_file, []).append((letter.length, item))
                else:
                    writer.add(item)
            if not items:
                if letter.source_file not in staying:
                    staying[letter.source_file] = Account(letter.source_file, 0, letter.source_encoding)
                    files[name].accounts.append(staying[letter.source_file])
                staying[letter.source_file].size += letter.length
                writer.add(staying[letter.source_file].count_dead(letter))
        return Outcome(part.path, writer.finish(list(files.values())), selected, recovered)


def _letters(run: Run, part: str) -> Iterator[DeadLetter]:
    return (DeadLetter(**row) for table in row_groups(run, part) for row in table.to_pylist())


def _table_layouts(run: Run, part: _Part) -> dict[str, tuple[str | None, list[str]]]:
    listed = {each for _, held in part.files.values() for each in held.parts if each.startswith(folder.FILES)}
    return {
        row["source_file"]: (row["delimiter"], json.loads(row["columns"] or "[]"))
        for each in listed
        for table in row_groups(run, each, ["source_file", "delimiter", "columns", "skipped"])
        for row in table.to_pylist()
        if REORDERED not in (row["skipped"] or "")  # nothing records which header a letter stood under
    }
