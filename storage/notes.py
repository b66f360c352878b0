"""Sentences for the summary, about things that a person would want to act on."""

import re
from typing import Any

from ..decoding.formats.csv.columns import outside_schema
from ..decoding.options import Options
from ..decoding.results import Account

_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)


def run_notes(
    summary: dict[str, Any], accounts: list[Account], settings: list[Options], columns: list[str]
) -> list[str]:
    notes = []
    if summary["status"] == "over_dead_ratio":
        notes.append(
            f"Dead letters are {summary['dead_ratio']:.1%} of the input, over --max-dead-ratio "
            f"{summary['max_dead_ratio']}. The rows are committed, but there is no _SUCCESS."
        )
    if deferred := summary["files"]["deferred"]:
        notes.append(
            f"Deferred to the next run, having changed while being read: {_some(summary['deferred'], deferred)}."
        )
    if extra := summary["extra_columns"]:
        notes.append(
            f"Columns that the output's schema lacks are in extra_columns, as JSON: {_some(extra, len(extra))}."
        )
    if settings[0].format == "lines" and any(_TABLE_NAME.search(account.source_file) for account in accounts):
        notes.append("Some files are named .csv or .tsv. Add --format csv to get their columns.")
    if summary["text_flags"].get("damaged") and not settings[0].repair:
        notes.append("Some records were already garbled, and are flagged damaged. --repair undoes what it can.")
    wanted = dict.fromkeys(name for options in settings for name in options.percent_columns)
    if accounts and (unknown := outside_schema(wanted, [*columns, *summary["extra_columns"]])):
        notes.append(f"--percent-columns names columns that no table has: {_some(unknown, len(unknown))}.")
    return notes


def _some(names: list[str], total: int) -> str:
    return ", ".join(names[:5]) + (f" and {total - 5:,} more" if total > 5 else "")
