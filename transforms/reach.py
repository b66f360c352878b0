"""Refuses jobs that a runner would accept, and then run to no effect."""

from collections.abc import Iterable
from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions

from ..decoding.errors import SettingsError
from ..storage.stores.base import scheme_of


def require_reachable(pipeline: Any, paths: Iterable[str]) -> None:
    """Check a job whose inputs and output, at `paths`, are looked at while its graph is built."""
    if "Dataflow" not in type(pipeline.runner).__name__:
        return
    if pipeline.options.view_as(GoogleCloudOptions).template_location:
        raise SettingsError(
            "a classic template (--template_location) would keep today's files and run id, and never read anything "
            "new; use the Flex Template in configs/flex-template"
        )
    if local := next((path for path in paths if not scheme_of(path)), None):
        raise SettingsError(f"Dataflow's workers cannot reach the local path {local}; use gs:// or s3://")
