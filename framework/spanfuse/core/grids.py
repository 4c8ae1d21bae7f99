"""The one expander of grids."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Point = dict[str, Any]
"""A value for each path."""


def expand_grid(
    axes: Mapping[str, Any], values_at: Callable[[str, Point], Iterable[Any] | None] | None = None
) -> Iterator[Point]:
    """Every combination of the axes' values, the last axis changing fastest.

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

    def completed(chosen: Point, paths: list[str]) -> Iterator[Point]:
        if not paths:
            yield chosen
            return
        values = values_at(paths[0], chosen) if values_at else axes[paths[0]]
        for point in [chosen] if values is None else (chosen | {paths[0]: value} for value in values):
            yield from completed(point, paths[1:])

    return completed({}, list(axes))
