"""The flags that say how to read a file: one for each field of Options."""

import argparse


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
    parser.add_argument("--format", metavar="lines|csv|document", help="what a record is (default: lines)")


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    table = parser.add_argument_group("with --format csv")
    table.add_argument("--delimiter", metavar="CHAR", help="such as ';' or tab (default: detected)")
    table.add_argument("--skip-rows", metavar="N", help="lines above the header (default: detected)")
    add_switch(table, "--no-header", "the first row is data")
    table.add_argument("--columns", metavar="A,B", help="column names to use in place of the header's")
    table.add_argument("--percent-columns", metavar="A,B", help="the columns to percent-decode (default: all)")


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    for add in (add_format_flag, add_detection_flags, add_text_flags, add_table_flags):
        add(parser)
