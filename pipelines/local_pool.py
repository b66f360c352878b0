"""What the local launcher lends its workers: a progress count, and processes for many tiny files.

Such files are nearly all Python work, so threads would only fight over the GIL. Other runners have
a process per core already. Beam pickles a worker's functions even when they stay in this process,
so the state lives in this module.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from ..transforms.converting import Launcher

T = TypeVar("T")


class LocalLauncher(Launcher):
    bytes_done: ClassVar[int] = 0
    _pool: ClassVar[ProcessPoolExecutor | None] = None
    _one_at_a_time = threading.Lock()

    def advance(self, size: int) -> None:
        LocalLauncher.bytes_done += size

    def call_in_helper_process(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._pool:
            return self._pool.submit(function, *arguments).result()
        with self._one_at_a_time:
            return function(*arguments)

    @classmethod
    @contextmanager
    def processes(cls, count: int) -> Iterator[None]:
        """Enter this before the pipeline starts its threads: they are forked, to spare them Beam's import."""
        cls.bytes_done = 0
        if count < 2 or sys.platform != "linux":
            yield
            return
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _die_with_parent) as pool:
            pool.submit(int).result()  # the first task forks them all
            cls._pool = pool
            try:
                yield
            finally:
                cls._pool = None


def _die_with_parent() -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
