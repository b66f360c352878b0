"""The `utf8-beam` command. Each command imports only what it needs, because Beam takes over a second."""

import argparse
import gc
import io
import logging
import os
import re
import signal
import sys
import traceback
import warnings
from typing import TYPE_CHECKING, Any

from ..decoding.errors import JobError, SettingsError
from ..decoding.terminal import printable
from .arguments import parsers
from .console import print_summary, progress, say
from .redaction import RedactingFormatter, hide_secrets_in, redacted

if TYPE_CHECKING:
    from .settings import Settings

DONE, FAILED, BAD_USAGE, OVER_DEAD_RATIO = range(4)
_ALLOCATIONS_PER_COLLECTION = 200_000


def main() -> int:
    """The console script: `run_command`, in a process set up for it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGINT, _interrupted)
    if "--verbose" in sys.argv:
        handler = logging.StreamHandler()
        handler.setFormatter(RedactingFormatter())
        logging.basicConfig(level=logging.INFO, handlers=[handler])
    else:
        logging.disable()
        warnings.simplefilter("ignore")
    _tune_libraries()
    status = run_command(sys.argv[1:])
    gc.freeze()
    return status


def _tune_libraries() -> None:
    if sys.platform == "linux":  # it holds on to less memory than Arrow's default
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use no BLAS, and its idle threads spin
    # Looking for garbage among the objects that Beam imports would slow the start and the exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def run_command(arguments: list[str]) -> int:
    try:
        return _dispatch(arguments)
    except (SettingsError, JobError, OSError) as error:
        if "--verbose" in arguments:
            print(redacted(traceback.format_exc()), file=sys.stderr)
        print(f"utf8-beam: {printable(redacted(str(error)))}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, SettingsError) else FAILED


def _dispatch(arguments: list[str]) -> int:
    main_parser, commands = parsers()
    if not arguments or arguments[0] not in commands:
        if not main_parser.parse_args(arguments).version:
            main_parser.error(f"name a command: {', '.join(commands)}")
        from importlib.metadata import version

        say(f"utf8-beam {version('utf8-beam')}")
        return DONE
    name, *rest = arguments
    if name == "explain":
        return _explain(commands[name].parse_args(rest))
    flags, settings, beam_values = _read_flags(commands[name], rest)
    if name == "inspect":
        return _inspect(flags, settings, beam_values)
    return _run_job(name, flags, settings, beam_values)


def _read_flags(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[Any, "Settings", dict[str, Any]]:
    flags, unknown = parser.parse_known_intermixed_args(arguments)
    from .settings import load_settings

    beam_values: dict[str, Any] = {}
    if unknown:
        from .runners import split_flags

        beam_values, arguments = split_flags(arguments)
        flags, unknown = parser.parse_known_intermixed_args(arguments)
        _refuse_unknown(unknown, parser)
    settings = load_settings(vars(flags))
    if settings.beam_flags:
        from .runners import split_flags

        from_file, unknown = split_flags(settings.beam_flags)
        if unknown:
            raise SettingsError(f"{flags.config}: beam.{unknown[0][2:].partition('=')[0]}: Beam has no such option")
        beam_values = from_file | beam_values
    hide_secrets_in(beam_values)
    return flags, settings, beam_values


def _refuse_unknown(unknown: list[str], parser: argparse.ArgumentParser) -> None:
    if unknown:
        from difflib import get_close_matches

        flag = unknown[0].partition("=")[0]  # the value may be a credential
        near = get_close_matches(flag, re.findall(r"--[\w-]+", parser.format_usage()), n=1)
        parser.error(f"neither utf8-beam nor Beam knows {flag}" + (f" (did you mean {near[0]}?)" if near else ""))


def _run_job(name: str, flags: Any, settings: "Settings", beam_values: dict[str, Any]) -> int:
    from ..transforms.converting import bytes_done
    from ..transforms.helpers import helper_processes
    from .job import execute
    from .runners import is_dataflow, is_local, local_workers, pipeline_options

    options = pipeline_options(beam_values)
    if name == "run":
        from .run import prepare_run

        job = prepare_run(settings)
    else:
        from .replay import prepare_replay

        overrides = {key: getattr(flags, key) for key in ("encoding", "percent", "percent_charset", "repair")}
        job = prepare_replay(flags.output, overrides, flags.source or [], flags.reason or [])
    # A template's launcher must exit; the commit and the report happen inside the pipeline.
    wait = not is_dataflow(options) or not (flags.no_wait or beam_values.keys() & {"template_location", "dry_run"})
    total = job.input_bytes if is_local(options) else None
    with (
        helper_processes(min(job.light_tasks, local_workers(options))),
        progress(job.description, total, lambda: bytes_done[job.run.id]),
    ):
        summary = execute(job, options, wait)
    if summary is None:
        say(f"Submitted. The job writes {job.run.output}/summary.json when it is done.")
        return DONE
    print_summary(summary)
    return DONE if summary["status"] == "done" else OVER_DEAD_RATIO


def _inspect(flags: Any, settings: "Settings", beam_values: dict[str, Any]) -> int:
    from .inspect import inspect

    if beam_values or any("://" in given for given in settings.inputs):
        from .runners import pipeline_options

        pipeline_options(beam_values)
    inspect(settings, bool(flags.json))
    return DONE


def _explain(flags: Any) -> int:
    from .explain import explain, parse_hex

    data = parse_hex(" ".join(flags.hex)) if flags.hex else flags.text.encode("utf-8", "surrogateescape")
    for line in explain(data, flags.encoding if flags.hex else None):
        say(line)
    return DONE


def _interrupted(*_: object) -> None:
    """Stop at once: worker threads cannot be cancelled, and the commit protocol survives a kill."""
    show_cursor = b"\x1b[?25h" if sys.stdout.isatty() else b""
    os.write(2, show_cursor + b"\nutf8-beam: interrupted; the next run finishes or clears this one's work\n")
    os._exit(130)
