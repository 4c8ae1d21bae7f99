"""The assertions that the checks share. Each failure gives a cause and a remedy."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Backend, Problem, Table, Views

REPEATED = 1e-6
"""The relative difference allowed when the same sums are done again."""
REORDERED = 1e-4
"""The relative difference allowed when they are done in another order, possibly in single precision."""

Snapshot: TypeAlias = dict[str, NDArray[Any]]
"""Copies of the arrays and scalars inside a value, each under its path."""


class Breach(Exception):
    """A component broke its contract."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}.")


def require(condition: object, cause: str, remedy: str) -> None:
    """Fail the check unless `condition` is true.

    Parameters
    ----------
    condition : bool
    cause, remedy : str
        What the component did, and what its author should do. Neither ends in a full stop.
    """
    if not condition:
        raise Breach(cause, remedy)


@contextmanager
def forbid_errors(doer: str, remedy: str, errors: type[Exception] = Exception) -> Iterator[None]:
    """Fail the check if the block raises one of these `errors`. `doer` is what raised it."""
    try:
        yield
    except Breach:
        raise
    except errors as error:
        raise Breach(f"{doer} raised {type(error).__name__}: {str(error).rstrip('.')}", remedy) from error


def require_type(found: object, cls: type, what: str) -> None:
    remedy = f"Return an instance of {cls.__name__}"
    require(isinstance(found, cls), f"{what} is of type {type(found).__name__}", remedy)


def require_array(found: Any, shape: tuple[int, ...], what: str, meaning: str, kinds: str = "biuf") -> None:
    """Fail the check unless a result is a finite NumPy array of a given shape.

    Parameters
    ----------
    found : object
        The result.
    shape : tuple of int
    what, meaning : str
        What the message calls the result, and what it tells the author to return.
    kinds : str
        The values of `dtype.kind` that are allowed.
    """
    remedy = f"Return {meaning}"
    require(isinstance(found, np.ndarray), f"{what} is a {type(found).__name__}, not a NumPy array", remedy)
    require(found.shape == shape, f"{what} has the shape {found.shape}, not {shape}", remedy)
    require(found.dtype.kind in kinds, f"{what} has the dtype {found.dtype}", remedy)
    require(np.isfinite(found).all(), f"{what} holds NaN or infinity", "Guard divisions, roots and logs")


def require_json(findings: Mapping[str, Any], what: str) -> None:
    """Fail the check unless some findings can go into a model's `report_`.

    Parameters
    ----------
    findings : dict
    what : str
        What the message calls them.
    """
    with forbid_errors(f"{what} is not JSON: writing it", "Report only JSON values and NumPy arrays"):
        json.dumps(dict(findings), default=lambda value: value.tolist())


def copy_to_host(found: Any, backend: Backend, what: str) -> NDArray[Any]:
    """Return a NumPy copy of an array, which must be of the backend's own type."""
    require(
        isinstance(found, type(backend.asarray(np.zeros(1)))),
        f"{what} is a {type(found).__name__}, not an array of the backend {backend.name!r}",
        "Compute with backend.xp, and bring fitted arrays in with backend.asarray",
    )
    return np.array(backend.to_numpy(found))


def snapshot(value: object, backend: Backend, path: str) -> Snapshot:
    """Copy all the arrays and scalars inside a value. Their paths start with `path`."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if value is None or isinstance(value, np.ndarray | np.generic | float | int | str | bytes):
        return {path: np.array(value)}
    if isinstance(value, type(backend.asarray(np.zeros(1)))):
        return {path: np.array(backend.to_numpy(value))}
    parts = (snapshot(part, backend, path + step) for step, part in _list_parts(value).items())
    return {inner: array for part in parts for inner, array in part.items()}


def _list_parts(value: object) -> dict[str, object]:
    """Return what a container holds, each item under the step that leads to it. Caches are left out."""
    if isinstance(value, Table):
        return {"": value.dense(), ".facts": value.facts}
    if isinstance(value, Mapping | Views):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, list | tuple):
        return {f"[{at}]": item for at, item in enumerate(value)}
    if dataclasses.is_dataclass(value):
        return {f".{one.name}": getattr(value, one.name) for one in dataclasses.fields(value) if one.compare}
    held = vars(value) if isinstance(value, Problem) else {}
    return {f".{name}": held[name] for name in held if name[0] != "_" and not hasattr(type(value), name)}


def find_difference(expected: Snapshot, found: Snapshot, tolerance: float = REPEATED) -> str | None:
    """Describe the first difference beyond `tolerance` times an array's largest entry, if there is one."""
    for path in [*expected, *found]:
        if path not in expected or path not in found:
            return f"{path} is there in only one of the two"
        one, other = expected[path], found[path]
        if one.shape != other.shape:
            return f"{path} has the shape {other.shape} instead of {one.shape}"
        if one.dtype.kind == other.dtype.kind == "f":
            size = np.abs(one[np.isfinite(one)]).max(initial=0)
            is_close = np.isclose(other, one, rtol=0, atol=tolerance * max(size, 1e-6), equal_nan=True)
        else:
            is_close = np.asarray(one == other)
        if not is_close.all():
            at = np.unravel_index(is_close.argmin(), one.shape)
            return f"{path} has {other.item(at)!r:.40} instead of {one.item(at)!r:.40}"
    return None


def require_same(expected: Snapshot, found: Snapshot, tolerance: float, when: str, remedy: str) -> None:
    if difference := find_difference(expected, found, tolerance):
        raise Breach(f"{when}, {difference}", remedy)


@contextmanager
def forbid_changes(watched: Mapping[str, object], backend: Backend, when: str) -> Iterator[None]:
    """Fail the check if the block changes an array or a scalar inside the watched values."""
    before = {name: snapshot(value, backend, name) for name, value in watched.items()}
    yield
    for name, value in watched.items():
        after = snapshot(value, backend, name)
        require_same(before[name], after, 0, when, "Work on a copy: others read the same arrays")
