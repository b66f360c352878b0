"""Helper processes for a local run over many tiny files.

Such files are nearly all Python work, so threads would only fight over the GIL. Other runners have
a process per core already.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_pools: list[ProcessPoolExecutor] = []
_one_at_a_time = threading.Lock()


@contextmanager
def helper_processes(count: int) -> Iterator[None]:
    """Enter this before the pipeline starts its threads: the helpers are forked, to spare them Beam's import."""
    if count < 2 or sys.platform != "linux":
        yield
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _die_with_parent) as pool:
        pool.submit(int).result()  # the first task forks them all
        _pools.append(pool)
        try:
            yield
        finally:
            _pools.remove(pool)


def call_without_contention(function: Callable[..., T], *arguments: Any) -> T:
    if _pools:
        return _pools[-1].submit(function, *arguments).result()
    with _one_at_a_time:
        return function(*arguments)


def _die_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
