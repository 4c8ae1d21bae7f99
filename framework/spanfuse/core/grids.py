"""The one expander of grids."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any

from spanfuse.errors import SpecError

Point = dict[str, Any]
"""A value for each path."""

_MOST_MODELS = 10_000


def limit_models(count: int, what: str) -> None:
    """Refuse more models than anyone could wait for."""
    if count > _MOST_MODELS:
        raise SpecError(
            f"{what} comes to as many as {count:,} models, and the limit is {_MOST_MODELS:,}. "
            "List fewer values, or let `tune` search among them."
        )


def expand_grid(
    axes: Mapping[str, Any], values_at: Callable[[str, Point], Iterable[Any] | None] | None = None
) -> Iterator[Point]:
    """Every combination of the axes' values, the last axis changing fastest. More than 10,000 are refused.

    Parameters
    ----------
    axes : dict
        The values to try, by path.
    values_at : callable, optional
        `values_at(path, chosen)` replaces an axis's values, given those chosen for the axes before it.
        Where it returns None, the axis is left out of the point.

    Returns
    -------
    iterator of dict
        A value for each path.
    """

    def completed(chosen: Point, paths: list[str], size: int) -> Iterator[Point]:
        if not paths:
            limit_models(size, f"The grid of {', '.join(chosen)}")
            yield chosen
            return
        values = values_at(paths[0], chosen) if values_at else axes[paths[0]]
        # Values that come from a generator are drawn only as far as the caller reads.
        size *= len(values) if isinstance(values, Sized) else 1
        for point in [chosen] if values is None else (chosen | {paths[0]: value} for value in values):
            yield from completed(point, paths[1:], size)

    return completed({}, list(axes), 1)
