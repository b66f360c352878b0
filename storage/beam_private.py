"""Every private name of Beam's that we use. tests/test_beam_private.py fails clearly when one goes away."""

import argparse
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options import pipeline_options
from apache_beam.options.value_provider import RuntimeValueProvider


def file_system_options() -> Any:
    """Return what Beam gives its own file systems: PipelineOptions, a dict or None."""
    return FileSystems._pipeline_options or RuntimeValueProvider.runtime_options


def flag_parser() -> argparse.ArgumentParser:
    """Return a parser of all Beam's flags, whose result holds only the flags that were given."""
    parser: argparse.ArgumentParser = pipeline_options._BeamArgumentParser(
        add_help=False, allow_abbrev=False, conflict_handler="resolve"
    )
    for group in pipeline_options.PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    return parser
