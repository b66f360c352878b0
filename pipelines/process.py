"""Sets up the command's own process for speed. A transform must do none of this to a user's."""

import gc
import os
import sys

_ALLOCATIONS_PER_COLLECTION = 1_000_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_libraries() -> None:
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")  # it holds on to less than Arrow's default
        _tune_malloc()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use no BLAS, and its idle threads spin
    # Looking for garbage among the objects that Beam imports would slow the start and the exit.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def _tune_malloc() -> None:
    """Have glibc reuse the room of a block, and give back anything larger. It would keep that for each thread."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 3 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)
