"""Threads for the work that BLAS does not do. There are as many as BLAS may use, so they share its limit."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Thread limits are the process's, so two blocks at once would restore each other's.
_LIMITING = threading.Lock()
# A band of this many entries stays in a core's cache over several passes.
_BAND_ENTRIES = 2**17
# Fewer entries than this are done before the threads have started.
_LEAST_SHARED = 2**20


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], n_entries: float) -> list[Result]:
    """For NumPy's elementwise steps and compiled loops, which release the interpreter's lock.

    `n_entries` is how many numbers all the calls go over.
    """
    if n_entries < _LEAST_SHARED or (n_threads := min(_allowed(), len(items))) < 2:
        return [function(item) for item in items]
    waiting, found = deque(enumerate(items)), dict[int, Result]()

    def work() -> None:
        try:
            while True:
                try:
                    at, item = waiting.popleft()
                except IndexError:
                    return
                found[at] = function(item)
        finally:
            # After an error or an interrupt, the other threads start nothing more.
            waiting.clear()

    with ThreadPoolExecutor(n_threads - 1) as pool:
        # NumPy keeps its error state in the context, which a new thread does not inherit.
        others = [pool.submit(copy_context().run, work) for _ in range(n_threads - 1)]
        work()
    for other in others:
        other.result()
    return [found[at] for at in range(len(items))]


def bands(length: int, width: int, least: int = 1) -> list[slice]:
    """Consecutive parts of `length` rows of `width` entries, which do not depend on the threads."""
    step = max(least, _BAND_ENTRIES // max(width, 1))
    return [slice(start, start + step) for start in range(0, length, step)]


def in_bands(function: Callable[[slice], Result], length: int, width: int, least: int = 1) -> list[Result]:
    return in_threads(function, bands(length, width, least), length * width)


@contextmanager
def one_thread() -> Iterator[None]:
    """Matrices of a few hundred rows gain nothing from threads, and SciPy's would fight NumPy's."""
    with _LIMITING, _thread_pools().limit(limits=1):
        yield


def _allowed() -> int:
    return int(min((pool.num_threads for pool in _thread_pools().lib_controllers), default=1))


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (so that its BLAS is among those found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
