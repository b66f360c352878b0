"""Work that is shared among this machine's cores."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
Result = TypeVar("Result")

_NOT_WORTH_A_THREAD, _MOST_THREADS = 4, 4
_writers: list[int] = []


@cache
def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def as_writer() -> Iterator[None]:
    """Count this thread among those that write Parquet."""
    _writers.append(writer := threading.get_ident())
    try:
        yield
    finally:
        _writers.remove(writer)


def cores_per_writer() -> float:
    """A writer's first core decodes, its second compresses, and its third unpacks. More threads only wait."""
    return cores() / len(writers) if (writers := set(_writers)) else math.inf


def done_here(function: Callable[[], Result]) -> Future[Result]:
    """Call a function in this thread, and give its outcome as if another had."""
    done: Future[Result] = Future()
    try:
        done.set_result(function())
    except Exception as error:
        done.set_exception(error)
    return done


def map_ahead(function: Callable[[T], Result], items: Iterator[T]) -> Iterator[Result]:
    """Like `map`, but if the items go on, threads work on the next few."""
    yield from map(function, islice(items, _NOT_WORTH_A_THREAD))
    coming: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads := min(cores(), _MOST_THREADS)) as pool:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > 2 * threads:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)
