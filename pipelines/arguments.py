"""The command line's grammar. It imports nothing heavy, so that --help is quick."""

import argparse
from typing import NoReturn

from ..decoding.core.errors import SettingsError
from .reading_flags import add_reading_flags, add_row_flags, add_switch, add_text_flags

_BEAM_NOTE = "Beam's pipeline options, such as --runner, may be added."
_STATUSES = "Exit status: 0 done; 1 failed; 2 bad usage or settings; 3 committed, but a delivery has failed."
_CAT_STATUSES = "Exit status: 0 done; 1 failed; 2 bad usage; 3 a record was left out, or a reading is uncertain."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}; see {self.prog} --help")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the main parser, and each command's. An option that is not given comes out as None."""
    main = _Parser(prog="utf8-beam", description="Turn files in any encoding into UTF-8 Parquet.")
    main.add_argument("--version", action="store_true", help="print the version")
    commands = main.add_subparsers(metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)

    run = command("run", "convert files into records and dead letters", f"{_BEAM_NOTE} {_STATUSES}")
    _add_inputs(run)
    run.add_argument("--output", metavar="DIR", help="the folder to write; a rerun adds what is new")
    run.add_argument("--max-dead-ratio", metavar="X", help="largest share of bytes that may be dead (default: 0.1)")
    run.add_argument(
        "--on-change",
        metavar="replace|append",
        help="what other content under a known name does to the earlier rows (default: replace, into superseded/)",
    )
    run.add_argument(
        "--on-repeat",
        metavar="read|skip",
        help="what to do with a new file whose bytes the output already holds (default: read, with a warning)",
    )
    add_switch(run, "--overwrite", "drop the output's rows and start afresh")
    add_reading_flags(run)

    replay = command("replay", "decode dead letters again, and move those that succeed to the records", _BEAM_NOTE)
    replay.add_argument("--encoding", metavar="NAME", help="the encoding to try")
    replay.add_argument("--source", metavar="GLOB", action="append", help="only letters from these files")
    replay.add_argument("--reason", metavar="CODE", action="append", help="only letters with this reason")
    add_text_flags(replay)
    add_row_flags(replay)

    compact = command("compact", "merge small parts, and make real columns of extra_columns", _BEAM_NOTE)
    accept = command("accept", "clear the failed deliveries of an output, after you have looked at them")
    for job in (replay, compact, accept):
        job.add_argument("output", metavar="DIR", help="the output of an earlier run, or a folder of tables")
        job.add_argument("--config", metavar="FILE", help="a job file, of which only the beam options are used")
    add_switch(accept, "--verbose", "show tracebacks")
    for job in (run, replay, compact):
        add_switch(job, "--no-wait", "on Dataflow, submit the job and exit")
        add_switch(job, "--verbose", "show Beam's log, and tracebacks")

    cat = command("cat", "write files in any encoding to standard output as UTF-8", _CAT_STATUSES)
    cat.add_argument("inputs", metavar="INPUT", nargs="*", help="a file, folder or glob, or - for a pipe (the default)")
    add_reading_flags(cat)

    inspect = command("inspect", "show each file's encoding, the evidence and a preview")
    _add_inputs(inspect)
    add_reading_flags(inspect)
    add_switch(inspect, "--json", "print a JSON list")

    explain = command("explain", "show how characters are spelt in bytes")
    subject = explain.add_mutually_exclusive_group(required=True)
    subject.add_argument("text", metavar="TEXT", nargs="?")
    subject.add_argument("--hex", metavar="BYTES", nargs="+", help="such as E4 B8 AD")
    explain.add_argument("--encoding", metavar="NAME", help="read --hex in this encoding")
    return main, dict(commands.choices)


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="INPUT", nargs="*", help="a file, folder or glob; local, s3:// or gs://")
    parser.add_argument("--config", metavar="FILE", help="the same settings as YAML, and rules per path")
    parser.add_argument("--exclude", metavar="GLOB", action="append", help="leave out these files and archive members")
    add_switch(parser, "--allow-empty", "accept an input that matches no file")
