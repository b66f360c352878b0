"""The names in an output folder."""

import re

FORMAT_VERSION = 1

RECORDS, DEAD_LETTERS, FILES = TABLES = ("records", "dead_letters", "files")
SUMMARY, REPORT, SUCCESS = PAGES = ("summary.json", "report.html", "_SUCCESS")
COMMITS, STAGING = "_commits", "_staging"
OWN_NAMES = (*TABLES, *PAGES, COMMITS, STAGING)

EMPTY_PART = "part-empty.parquet"  # always there, because DuckDB fails on a glob that matches nothing
PART_NAME = re.compile(r"part-\d{6,}-[0-9a-f]{16}\.parquet")
STAGING_NAME = re.compile(r"(\d{6,})-[0-9a-f]{16}")
COMMIT_NAME = re.compile(r"(\d{6,})\.json")
