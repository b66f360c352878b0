"""The names in an output folder. They are always written with slashes."""

import re

FORMAT_VERSION = 3

RECORDS, DEAD_LETTERS, FILES, SUPERSEDED = "records", "dead_letters", "files", "superseded"
SUPERSEDED_LETTERS = "superseded_letters"
PART_FOLDERS = (RECORDS, DEAD_LETTERS, FILES, SUPERSEDED, SUPERSEDED_LETTERS)
SUPERSEDED_FROM = {RECORDS: SUPERSEDED, DEAD_LETTERS: SUPERSEDED_LETTERS}
"""Where the rows of each folder go when they leave it."""
SUMMARY, REPORT, SUCCESS = PAGES = ("summary.json", "report.html", "_SUCCESS")
COMMITS, STAGING, DAMAGED = "_commits", "_staging", "_damaged"
OWN_NAMES = (*PART_FOLDERS, *PAGES, COMMITS, STAGING, DAMAGED)

EMPTY_PART = "part-empty.parquet"  # always there, because DuckDB fails on a glob that matches nothing
PART_NAME = re.compile(r"part-\d{6,}-[0-9a-f]{16}\.parquet")
STAGING_NAME = re.compile(r"(\d{6,})-[0-9a-f]{16}")
COMMIT_NAME = re.compile(r"(\d{6,})\.(?:json|done)")


def folder_of(part: str) -> str:
    return part.partition("/")[0]


def commit_of(part: str) -> int:
    """Return the commit that wrote a part."""
    return int(part.split("-")[-2])


def record_of(commit: int) -> str:
    return f"{COMMITS}/{commit:06}.json"


def done_file(commit: int) -> str:
    return f"{COMMITS}/{commit:06}.done"
