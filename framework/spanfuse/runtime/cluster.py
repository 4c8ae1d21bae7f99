"""Spread jobs over the active Dask cluster, or run them here if there is none.

Inputs travel inside the task graph, never scattered, so the scheduler can redo what a lost worker held.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import product
from typing import Any, TypeVar

from spanfuse.core.notes import warn
from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import AS_FLAGS, SolverError, options_as_flags
from spanfuse.runtime.travel import Held

Case = TypeVar("Case")
Split = TypeVar("Split")
Result = TypeVar("Result")
Job = tuple[Any, ...]
_Outcome = tuple[Any, list[Any]]
"""The result of a job, and its warnings."""

# For libraries that a task is the first to load.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_task = threading.local()


def cluster_threads() -> int:
    """How many jobs the active Dask cluster runs at once.

    Returns
    -------
    int
        0 without a cluster, and inside a job.
    """
    client = _client()
    return max(1, sum(client.nthreads().values())) if client else 0


def spread(
    function: Callable[..., Result], jobs: Sequence[Job], advance: Callable[[], None] = lambda: None
) -> list[Result]:
    """Run independent jobs on the active Dask cluster, or else here.

    Parameters
    ----------
    function : callable
        It is sent once, so large data belongs in it, as in a `functools.partial`. So do the context and
        the backend's arrays, which each worker then moves to its own device.
    jobs : sequence of tuples
        The arguments of each call.
    advance : callable
        Called after each job.

    Returns
    -------
    list
        `function(*job)` for each job, in order.
    """
    results = {}
    with closing(_spread_as_finished(function, jobs)) as finished:
        for position, result in finished:
            results[position] = result
            advance()
    return [results[position] for position in range(len(jobs))]


def _spread_as_finished(
    function: Callable[..., Result], jobs: Sequence[Job]
) -> Generator[tuple[int, Result], None, None]:
    """Yield each job's position and result, as soon as it is there. Closing this cancels the other jobs."""
    if _client() is None:
        yield from enumerate(function(*job) for job in jobs)
    else:
        yield from _finished(_tasks(function, jobs))


def over_folds(
    test: Callable[[Case, Split], Result],
    cases: Sequence[Case],
    splits: Sequence[Split],
    advance: Callable[[], None] = lambda: None,
) -> Generator[tuple[int, list[Result]], None, None]:
    """Yield each case's position and its result on every split, as soon as it has them all.

    On a cluster, all the splits of all the cases run at once.
    """
    jobs = list(product(range(len(cases)), range(len(splits))))
    found: list[dict[int, Result]] = [{} for _ in cases]
    with closing(_spread_as_finished(lambda case, split: test(cases[case], splits[split]), jobs)) as finished:
        for position, result in finished:
            case, split = jobs[position]
            found[case][split] = result
            advance()
            if len(found[case]) == len(splits):
                yield case, [found[case].pop(at) for at in range(len(splits))]


def spread_and_combine(
    function: Callable[..., Result], jobs: Sequence[Job], combine: Callable[[Result, Result], Result]
) -> Result:
    """Run jobs on the cluster, and combine their results in pairs, in an order that is always the same."""
    from dask import delayed

    tasks = _tasks(function, jobs)
    held = delayed(Held(combine), traverse=False)
    while len(tasks) > 1:
        pairs = zip(tasks[::2], tasks[1::2], strict=False)
        tasks = [delayed(_combined)(held, *pair) for pair in pairs] + tasks[len(tasks) // 2 * 2 :]
    result: Result = dict(_finished(tasks))[0]
    return result


def _client() -> Any:
    if "distributed" not in sys.modules:
        return None
    distributed = sys.modules["distributed"]
    with suppress(ValueError):
        # Inside a task, ours or joblib's, waiting for jobs could leave no thread to run them.
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None


def _tasks(function: Callable[..., Any], jobs: Sequence[Job]) -> list[Any]:
    from dask import delayed

    held = delayed(Held(function), traverse=False)
    return [delayed(_run)(held, AS_FLAGS.get(), *job) for job in jobs]


def _finished(tasks: list[Any]) -> Generator[tuple[int, Any], None, None]:
    """Yield each task's position and result as it ends, and repeat its warnings here."""
    from distributed import KilledWorker, as_completed

    client = _client()
    with silence_warnings("Sending large graph"):
        futures = client.compute(tasks)
    positions = {future.key: position for position, future in enumerate(futures)}
    try:
        for future in as_completed(futures, loop=client.loop):
            result, warned = future.result()
            for message, category in dict.fromkeys(warned):
                warn(message, category)
            yield positions[future.key], result
    except KilledWorker as error:
        raise SolverError("A job kept killing its Dask worker. Give the workers more memory.") from error
    finally:
        client.cancel(futures)


def _run(held: Held, as_flags: bool, *job: Any) -> _Outcome:
    """Return the result and the warnings. It takes one thread: the worker has a job for each of its cores."""
    import joblib

    _task.warned = warned = list[Any]()
    try:
        with _WORKER.serving(), options_as_flags(as_flags), joblib.parallel_config(backend="sequential"):
            return held.opened()(*job), warned
    finally:
        del _task.warned


def _combined(held: Held, first: _Outcome, second: _Outcome) -> _Outcome:
    result, warned = _run(held, False, first[0], second[0])
    return result, first[1] + second[1] + warned


class _Worker:
    """Thread limits and warning hooks are the process's, so the first job sets and the last lifts them."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def serving(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self._lock:
            # In every job, since OpenMP's limit belongs to the thread.
            limits = threadpool_limits(1)
            self._jobs += 1
            if self._jobs == 1:
                self._undo.callback(limits.restore_original_limits)
                self._take_over()
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if self._jobs == 0:
                    self._undo.close()

    def _take_over(self) -> None:
        for name in set(_THREAD_VARIABLES) - os.environ.keys():
            os.environ[name] = "1"
            self._undo.callback(os.environ.pop, name, None)
        show = warnings.showwarning

        def keep(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
            if hasattr(_task, "warned"):
                _task.warned.append((str(message), category))
            else:
                show(message, category, *rest, **more)

        self._undo.callback(setattr, warnings, "showwarning", show)
        warnings.showwarning = keep


_WORKER = _Worker()
