"""The smaller kinds that nest inside the `orbit` head."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import PositiveInt

from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Floats, Ints
from spanfuse.tasks.base import Target


class Shift(Component):
    """One step of an orbit: each coordinate takes another's value, times that one's weight."""

    kind: ClassVar[str] = "shift"

    depths: PositiveInt | None = 64
    """The most points of an orbit, the row itself being the first. There are never more than coordinates."""
    intercept: bool = True
    """Whether the columns are centred and a constant one is added. Without it, every term is 0 at x = 0."""

    @abstractmethod
    def successors(self, n_coordinates: int) -> Ints:
        """The coordinate that each one reads, or -1 for none."""


class Sampler(Component):
    """Picks the rows from which anchors are drawn."""

    kind: ClassVar[str] = "sampler"

    @abstractmethod
    def pick(self, rows: Floats, y: Target, size: int, ctx: Context) -> Ints:
        """The positions of `size` different rows. The first are the likeliest to become anchors."""


class Interpolator(Component):
    """Fits a subset's linear map to its anchors."""

    kind: ClassVar[str] = "interpolator"

    @abstractmethod
    def interpolate(self, points: Floats, targets: Floats) -> Floats:
        """A matrix J with `points @ J` at or near `targets`. The points are linearly independent."""
