"""Threads for the work that BLAS does not do. There are as many as BLAS may use, so they share its limit."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np

from spanfuse.api import Backend

Item = TypeVar("Item")
Result = TypeVar("Result")

# Thread limits are the process's, so of two blocks at once only the first sets and restores them.
_LIMITING = threading.Lock()
_lent: ContextVar[int] = ContextVar("lent", default=0)
# A band of this many entries stays in a core's cache over several passes.
_BAND_ENTRIES = 2**17
# Fewer entries than this are done before the threads have started.
_LEAST_SHARED = 2**20
# Products run at full speed from about this many rows.
_PRODUCT_ROWS = 512

FEW_ROWS = 500
"""Square matrices up to this size gain nothing from the threads of BLAS."""


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], n_entries: float) -> list[Result]:
    """For NumPy's steps and compiled loops, which release the interpreter's lock. BLAS lends its threads.

    `n_entries` is how many numbers all the calls go over.
    """
    if n_entries >= _LEAST_SHARED and len(items) > 1:
        with one_thread() as n_threads:
            if n_threads > 1:
                return _shared(function, items, min(n_threads, len(items)))
    return [function(item) for item in items]


def _shared(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    waiting, found = deque(enumerate(items)), dict[int, Result]()

    def work() -> None:
        _lent.set(1)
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
        copy_context().run(work)
    for other in others:
        other.result()
    return [found[at] for at in range(len(items))]


def in_row_bands(
    function: Callable[[slice], Result], n_rows: int, width: int, backend: Backend
) -> list[Result]:
    """For rows that come from a product and some elementwise steps. Other backends have their own threads."""
    is_ours = backend.xp is np
    own = bands(n_rows, width if is_ours else width // 32, _PRODUCT_ROWS)
    return in_threads(function, own, n_rows * width * is_ours)


def bands(length: int, width: int, least: int = 1) -> list[slice]:
    """Consecutive parts of `length` rows of `width` entries, which do not depend on the threads."""
    step = max(least, _BAND_ENTRIES // max(width, 1))
    return [slice(start, start + step) for start in range(0, length, step)]


def in_bands(function: Callable[[slice], Result], length: int, width: int, least: int = 1) -> list[Result]:
    return in_threads(function, bands(length, width, least), length * width)


@contextmanager
def one_thread() -> Iterator[int]:
    """Hold BLAS to one thread, and give how many it had. `in_threads` still has that many.

    Matrices of a few hundred rows gain nothing from threads. And after each call those spin for a while,
    on the cores that SciPy's threads or ours need.
    """
    with ExitStack() as stack:
        with _LIMITING:
            # The most, since some packages bring a BLAS that was built without threads.
            had = max((pool.num_threads for pool in _thread_pools("blas").lib_controllers), default=0)
            if had > 1:
                stack.enter_context(_thread_pools("blas").limit(limits=1))
        n_threads = max(had, _lent.get()) or _count_allowed_threads()
        stack.callback(_lent.reset, _lent.set(n_threads))
        yield n_threads


def few_threads(n_rows: int) -> AbstractContextManager[object]:
    """Hold BLAS to one thread if the work is on the kernels of so few rows."""
    return one_thread() if n_rows <= FEW_ROWS else nullcontext()


def _count_allowed_threads() -> int:
    """Count the cores, within OpenMP's limit, where BLAS tells of no threads, as Apple's Accelerate does."""
    from joblib import cpu_count

    written = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    limits = [int(text) for text in written if text.isdecimal() and int(text)]
    limits += [pool.num_threads for pool in _thread_pools("openmp").lib_controllers]
    return int(min([cpu_count(), *limits]))


@cache
def _thread_pools(kind: str) -> Any:
    import scipy.linalg  # noqa: F401 (so that its BLAS is among those found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=kind)
