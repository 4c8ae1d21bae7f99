"""The backend that a job runs on, and what is said when it is absent or full."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from spanfuse.contracts.backend import Backend
from spanfuse.errors import SpecError, TooLargeError
from spanfuse.specs.build import load_backend, load_spec


def usable_backend(source: object, work: float = 0) -> Backend:
    backend = load_backend(source).suited(work)
    if reason := backend.absence():
        raise SpecError(
            f"The backend {backend.name!r} cannot run here: {reason}. Use 'numpy', or 'auto' to take a GPU "
            "only where there is one."
        )
    return backend


@contextmanager
def within_memory(backend: Backend, settings: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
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
