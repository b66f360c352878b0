"""The transforms as Beam YAML wants them: `path` for files, and outputs in a dict. Settings pass straight through."""

from collections.abc import Mapping
from typing import Any

import apache_beam as beam

from ..storage.core.beam_private import needing_no_input
from . import Normalize, NormalizeFiles, ReadAllNormalized, ReadNormalized, WriteNormalized


@needing_no_input
@beam.ptransform_fn
def normalize_files(begin: Any, path: str | list[str], output: str, **settings: Any) -> dict[str, Any]:
    """Turns the files at `path` into the output folder `output`, as `utf8-beam run` does."""
    begin | NormalizeFiles(path, output, **settings)
    return {}


@needing_no_input
@beam.ptransform_fn
def read(begin: Any, path: str | list[str], **settings: Any) -> dict[str, Any]:
    """Reads the files at `path`, in any encoding, into the outputs `records` and `dead_letters`."""
    return dict((begin | ReadNormalized(path, **settings))._asdict())


@beam.ptransform_fn
def read_all(rows: Any, field: str = "path", **settings: Any) -> dict[str, Any]:
    """Reads the file that each row's `field` names into the outputs `records` and `dead_letters`."""
    return dict((rows | beam.Map(getattr, field) | ReadAllNormalized(**settings))._asdict())


@beam.ptransform_fn
def normalize(rows: Any, field: str = "raw", **settings: Any) -> dict[str, Any]:
    """Decodes each row's `field` into the outputs `records` and `dead_letters`, which keep its other fields."""
    return dict((rows | Normalize(field=field, **settings))._asdict())


@beam.ptransform_fn
def write(inputs: Mapping[str, Any], path: str, **settings: Any) -> dict[str, Any]:
    """Commits the inputs `records` and `dead_letters` to the output folder at `path`."""
    inputs | WriteNormalized(path, **settings)
    return {}
