"""The three kinds that fill slots inside the head `orbit` and the encoder `orbits`.

Plugins may write components of these kinds, so WBSNN uses `call_checked`, which refuses a wrong result.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Component, Context, Floats, Ints, PluginError, Target


class Shift(Component):
    """One step of an orbit: each coordinate takes another's value, times that one's weight."""

    kind: ClassVar[str] = "shift"

    depths: PositiveInt | None = 64
    """The most points of an orbit, the row itself being the first. There are never more than coordinates."""
    intercept: bool = True
    """Whether the columns are centred and a constant one is added. Without it, every term is 0 at x = 0."""

    @abstractmethod
    def successors(self, n_coordinates: int) -> Ints:
        """Return the coordinate that each one reads, or -1 for none."""

    def call_checked(self, size: int) -> Ints:
        """Call `successors`, and refuse a result that breaks its contract."""
        found = np.asarray(self.successors(size))
        if not _are_positions(found, size, range(-1, size)):
            raise PluginError(f"The shift {self.name!r} must give {size} integers from -1 to {size - 1}.")
        return found.astype(np.intp)


class Sampler(Component):
    """A rule that picks the rows from which anchors are drawn."""

    kind: ClassVar[str] = "sampler"

    @abstractmethod
    def pick(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        """Return the positions of `size` different rows. The first are the likeliest to become anchors."""

    def call_checked(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        """Call `pick`, and refuse a result that breaks its contract."""
        found = np.asarray(self.pick(rows, y, size, ctx))
        if not _are_positions(found, size, range(len(y))) or len(np.unique(found)) < size:
            raise PluginError(f"The sampler {self.name!r} must give the positions of {size} different rows.")
        return found


class Interpolator(Component):
    """A method that fits a subset's linear map to its anchors."""

    kind: ClassVar[str] = "interpolator"

    @abstractmethod
    def interpolate(self, points: Floats, targets: Floats) -> Floats:
        """Return a matrix J with `points @ J` at or near `targets`. The points are linearly independent."""

    def call_checked(self, points: Floats, targets: Floats) -> Floats:
        """Call `interpolate`, and refuse a result that breaks its contract. No points give a map of zeros."""
        shape = points.shape[1], targets.shape[1]
        matrix = np.asarray(self.interpolate(points, targets)) if len(points) else np.zeros(shape)
        if matrix.shape != shape or not np.isfinite(matrix).all():
            raise PluginError(f"The interpolator {self.name!r} must give a finite {shape} matrix.")
        return matrix


def _are_positions(found: Ints, size: int, valid: range) -> bool:
    is_list = found.shape == (size,) and found.dtype.kind in "iu"
    return bool(is_list and valid.start <= found.min() and found.max() < valid.stop)
