"""Threads for the work that BLAS does not do. There are as many as BLAS may use, so they share its limit."""

import threading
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


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For NumPy's elementwise steps and compiled loops, which release the interpreter's lock."""
    allowed = min((pool.num_threads for pool in _thread_pools().lib_controllers), default=1)
    if (n_threads := min(allowed, len(items))) < 2:
        return [function(item) for item in items]
    # NumPy keeps its error state in the context, which a new thread does not inherit.
    context = copy_context()
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))


def in_bands(function: Callable[[slice], Result], length: int, width: int) -> list[Result]:
    """Over consecutive parts of `length` rows of `width` entries. They do not depend on the threads."""
    step = max(1, _BAND_ENTRIES // max(width, 1))
    bands = [slice(start, start + step) for start in range(0, max(length, 1), step)]
    return in_threads(function, bands) if length * width >= _LEAST_SHARED else list(map(function, bands))


@contextmanager
def one_thread() -> Iterator[None]:
    """Matrices of a few hundred rows gain nothing from threads, and SciPy's would fight NumPy's."""
    with _LIMITING, _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (so that its BLAS is among those found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
