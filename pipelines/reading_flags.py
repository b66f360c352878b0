"""The flags that say how to read a file: one for each field of Options."""

import argparse

from ..decoding.core.registry import FORMATS


def add_switch(parser: argparse._ActionsContainer, flag: str, help: str) -> None:
    parser.add_argument(flag, action="store_true", default=None, help=help)


def add_detection_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="skip detection; a BOM still wins")
    parser.add_argument("--language", metavar="zh,ja", help="what the data is written in, to help detection")


def add_text_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--percent", metavar="text|all|form|off", help="which %%XX escapes to decode (default: text)")
    parser.add_argument("--percent-charset", metavar="NAME", help="the escapes' encoding (default: detected)")
    parser.add_argument("--percent-layers", metavar="N", help="how many times the text was escaped (default: 1)")
    add_switch(parser, "--backslash-escapes", r"treat \xE4 as %%E4, as nginx writes it")
    add_switch(parser, "--repair", "undo reversible mojibake")


def add_format_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", metavar="|".join(FORMATS), help="what a record is (default: lines)")
    parser.add_argument("--record-bytes", metavar="N", help="records have N bytes each, and no line ends")


def add_row_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--delimiter", metavar="TEXT", help="such as ';', '~|~', tab, spaces or none (default: detected)"
    )
    parser.add_argument("--quote", metavar="CHAR|none", help="what encloses a value (default: detected)")
    add_switch(parser, "--trim", "strip the padding from values")


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    table = parser.add_argument_group("for tables (--format csv or fixed)")
    add_row_flags(table)
    table.add_argument("--widths", metavar="4,20,8", help="with --format fixed: the columns' widths in bytes")
    table.add_argument("--skip-rows", metavar="N", help="lines above the header (default: detected)")
    table.add_argument("--skip-footer", metavar="N", help="lines below the last row, not counting empty ones")
    add_switch(table, "--no-header", "the first row is data (default: detected)")
    table.add_argument("--columns", metavar="A,B", help="column names to use in place of the header's")
    table.add_argument("--rename", metavar="OLD=NEW,...", help="new names for some columns")
    table.add_argument("--column-names", metavar="written|safe", help="safe: names that BigQuery and Hive load")
    table.add_argument("--expect-columns", metavar="A,B", help="a table that lacks one of these is a failed delivery")
    table.add_argument("--percent-columns", metavar="A,B", help="the columns to percent-decode (default: all)")


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    for add in (add_format_flag, add_detection_flags, add_text_flags, add_table_flags):
        add(parser)
