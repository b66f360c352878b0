"""Work that is shared among this machine's cores."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_NOT_WORTH_A_THREAD = 4  # items; most searches end within these
_MOST_THREADS = 4  # each holds two items in memory
_writers: list[int] = []


@cache
def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def as_writer() -> Iterator[None]:
    """Count this thread among those that write Parquet."""
    writer = threading.get_ident()
    _writers.append(writer)
    try:
        yield
    finally:
        _writers.remove(writer)


def cores_per_writer() -> float:
    """A writer's first core decodes, its second compresses, and its third unpacks. More threads only wait."""
    writers = set(_writers)
    if not writers:
        return math.inf
    return cores() / len(writers)


def done_here(function: Callable[[], Result]) -> Future[Result]:
    """Call a function in this thread, and give its outcome as if another had."""
    done: Future[Result] = Future()
    try:
        done.set_result(function())
    except Exception as error:
        done.set_exception(error)
    return done


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, weigh: Callable[[Item], float] = lambda _: 0
) -> Generator[tuple[Item, Future[Result]], None, None]:
    """Yield each item in order, while threads work on the next ones, up to a total weight of 1."""
    started: deque[tuple[Item, Future[Result]]] = deque()
    load = 0.0
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            load += weigh(item)
            while started and (load > 1 or len(started) >= 2 * threads):
                load -= weigh(started[0][0])
                yield started.popleft()
            started.append((item, pool.submit(work, item)))
        while started:
            yield started.popleft()
    finally:
        pool.shutdown(cancel_futures=bool(started))


def map_ahead(work: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """Like `map`, but if the items go on, threads work on the next few."""
    yield from map(work, islice(items, _NOT_WORTH_A_THREAD))
    yield from (done.result() for _, done in ahead(work, items, min(cores(), _MOST_THREADS)))
