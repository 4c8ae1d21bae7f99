"""The backend that a job runs on, what stays on its device, and what is said when it is absent or full."""

import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.core.arrays import Array
from spanfuse.core.fitted import Fitted, held
from spanfuse.errors import SpecError, TooLargeError
from spanfuse.specs.build import load_backend, load_spec

_TRIAL_ROWS = 1500
_UPLOADED: dict[tuple[str, int], Array] = {}
"""By backend and by the identity of a model's array, its copy on the device."""


def usable_backend(source: object, work: float = 0) -> Backend:
    backend = load_backend(source).suited(work)
    if reason := backend.absence():
        raise SpecError(
            f"The backend {backend.name!r} cannot run here: {reason}. Use 'numpy', or 'auto' to take a GPU "
            "only where there is one."
        )
    return backend


def backend_for_fit(source: object, spec: Component, n_rows: int, n_columns: int) -> Backend:
    """One that chooses, as `auto` does, keeps work in double precision from a device that is slow at it."""
    backend = usable_backend(source, spec.work(n_rows, n_columns))
    if backend.on_host or (small := usable_backend(source)) == backend:
        return backend
    is_double = _heaviest(spec, n_rows, n_columns).works_in_double
    return min(backend, small, key=_seconds_in_double) if is_double else backend


def chooses(source: object) -> bool:
    """Whether the backend depends on the size of the job."""
    return type(load_backend(source)).suited is not Backend.suited


def _heaviest(whole: Component, n_rows: int, n_columns: int) -> Component:
    """The innermost part that has most of the work. One with more than the whole is not going to run."""
    works = [(part.work(n_rows, n_columns), part) for _, part in whole.parts()]
    total = whole.work(n_rows, n_columns)
    counted = [(work, part) for work, part in works if 0 < work <= total]
    return _heaviest(max(counted, key=itemgetter(0))[1], n_rows, n_columns) if counted else whole


@cache
def _seconds_in_double(backend: Backend) -> float:
    rows, seconds = backend.asarray(np.ones((_TRIAL_ROWS, _TRIAL_ROWS))), []
    for _ in range(3):
        started = time.perf_counter()
        # Reading an entry waits for the device.
        backend.to_numpy(backend.gram(rows)[0])
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def keeping(backend: Backend, *fitted: Fitted) -> Backend:
    """The same backend, except that each of the model's arrays goes up once, and stays while it lives."""
    if backend.on_host:
        return backend
    own, device = {id(one) for one in held(fitted, np.ndarray)}, repr(backend)

    def asarray(values: Array) -> Array:
        if id(values) not in own:
            return backend.asarray(values)
        if (found := _UPLOADED.get(key := (device, id(values)))) is None:
            found = _UPLOADED[key] = backend.asarray(values)
            weakref.finalize(values, _UPLOADED.pop, key, None)
        return found

    # On a copy of the instance, so that this serves any plugin's backend.
    return backend.model_copy(update={"asarray": asarray})


@contextmanager
def within_memory(backend: Backend, settings: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
        _UPLOADED.clear()
        paths = [
            f"`{path}.{setting}`" for path, part in load_spec(settings).walk() for setting in part.sizing
        ]
        lower = f"Lower {' or '.join(paths)}, or use" if paths else "Use"
        # Without the cause, whose frames would keep the device's memory taken.
        error.__traceback__ = None
        raise TooLargeError(
            f"The backend {backend.name!r} ran out of device memory. {lower} fewer rows or the backend "
            f"'numpy'."
        ) from None
