"""How a check fails, and the comparisons that the checks share."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanfuse.contracts.backend import Backend
from spanfuse.data.forms import Table
from spanfuse.data.views import Views

REPEATED = 1e-6
"""The relative difference allowed when the same sums are done again."""
REORDERED = 1e-4
"""And when they are done in another order, possibly in single precision."""

Snapshot: TypeAlias = dict[str, NDArray[Any]]


class Breach(Exception):
    """A component broke its contract."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}.")


def require(condition: object, cause: str, remedy: str) -> None:
    if not condition:
        raise Breach(cause, remedy)


def require_type(found: object, cls: type, what: str) -> None:
    require(
        isinstance(found, cls),
        f"{what} is of type {type(found).__name__}",
        f"Return an instance of {cls.__name__}",
    )


def require_array(found: Any, shape: tuple[int, ...], what: str, meaning: str, kinds: str = "biuf") -> None:
    """A finite NumPy array of this shape, whose `dtype.kind` is among `kinds`."""
    remedy = f"Return {meaning}"
    require(isinstance(found, np.ndarray), f"{what} is a {type(found).__name__}, not a NumPy array", remedy)
    require(found.shape == shape, f"{what} has the shape {found.shape}, not {shape}", remedy)
    require(found.dtype.kind in kinds, f"{what} has the dtype {found.dtype}", remedy)
    require(
        np.isfinite(found).all(), f"{what} holds NaN or infinity", "Guard divisions, roots and logarithms"
    )


def require_json(findings: Mapping[str, Any], what: str) -> None:
    """As `report_` is made."""
    try:
        json.dumps(dict(findings), default=lambda value: value.tolist())
    except (TypeError, AttributeError) as error:
        raise Breach(f"{what} is not JSON: {error}", "Report only JSON values and NumPy arrays") from None


def from_backend(found: Any, backend: Backend, what: str) -> NDArray[Any]:
    """An array that must be of the backend's own type, in NumPy."""
    require(
        isinstance(found, type(backend.asarray(np.zeros(1)))),
        f"{what} is a {type(found).__name__}, not an array of the backend {backend.name!r}",
        "Compute with backend.xp, and bring fitted arrays in with backend.asarray",
    )
    return backend.to_numpy(found)


def snapshot(value: object, backend: Backend, path: str) -> Snapshot:
    """Copies of all the arrays and scalars inside a value, each under its path."""
    native = type(backend.asarray(np.zeros(1)))

    def leaves(part: Any, at: str) -> Iterator[tuple[str, NDArray[Any]]]:
        if isinstance(part, np.ndarray) and part.dtype == object:
            yield from leaves(part.tolist(), at)
        elif part is None or isinstance(part, np.ndarray | np.generic | float | int | str | bytes):
            yield at, np.array(part)
        elif isinstance(part, native):
            yield at, np.array(backend.to_numpy(part))
        elif isinstance(part, Table):
            yield from leaves(part.dense(), at)
            yield from leaves(part.facts, f"{at}.facts")
        elif isinstance(part, Mapping | Views):
            for key, item in part.items():
                yield from leaves(item, f"{at}[{key!r}]")
        elif isinstance(part, list | tuple):
            for position, item in enumerate(part):
                yield from leaves(item, f"{at}[{position}]")
        elif dataclasses.is_dataclass(part):
            for field in dataclasses.fields(part):
                if field.compare:
                    yield from leaves(getattr(part, field.name), f"{at}.{field.name}")

    return dict(leaves(value, path))


def difference(expected: Snapshot, found: Snapshot, tolerance: float) -> str | None:
    """The first difference beyond `tolerance` times an array's largest entry, in words."""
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
    if differs := difference(expected, found, tolerance):
        raise Breach(f"{when}, {differs}", remedy)
