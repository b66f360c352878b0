"""Sets up the command's own process for speed. A transform must do none of this to a user's."""

import gc
import os
import sys
from contextlib import suppress

_ALLOCATIONS_PER_COLLECTION = 1_000_000
_OPTIONAL_TO_BEAM = ("pandas", "bson", "apache_beam.io.gcp.bigquery")


def tune_libraries() -> None:
    if sys.platform == "linux":  # it holds on to less memory than Arrow's default
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use no BLAS, and its idle threads spin
    # Looking for garbage among the objects that Beam imports would slow the start and the exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def import_lean_beam() -> None:
    """Import Beam as if the connectors that no job of ours uses were not installed. They can still be loaded later."""
    hidden = [name for name in _OPTIONAL_TO_BEAM if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    with suppress(ImportError):  # a Beam that needs one of them is imported whole by whatever comes next
        import apache_beam  # noqa: F401
    for name in hidden:
        del sys.modules[name]
