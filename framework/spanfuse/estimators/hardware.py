"""The backend that a job runs on, what stays on its device, and what is said when it is absent or full."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Array
from spanfuse.core.fitted import Fitted, held
from spanfuse.errors import SpecError, TooLargeError
from spanfuse.specs.build import load_backend, load_spec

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


def keeping(backend: Backend, fitted: Fitted) -> Backend:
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
