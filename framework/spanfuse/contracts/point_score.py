"""A score that a person can compute by hand: a sum of points for a few of the user's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, affine_bound, chained, scaled_bound
from spanfuse.contracts.head import Scorer
from spanfuse.core.arrays import Array, Floats
from spanfuse.core.fitted import Fitted
from spanfuse.data.views import Views


def round_knots(knots: Floats, digits: int) -> Floats:
    """Round rising values so that they stay apart.

    Parameters
    ----------
    knots : array
    digits : int
        How many significant digits of the step to its nearest neighbour each keeps.

    Returns
    -------
    array
    """
    steps = np.diff(knots, prepend=-np.inf, append=np.inf)
    places = digits - 1 - np.floor(np.log10(np.minimum(steps[1:], steps[:-1]) if len(knots) > 1 else [1]))
    return np.array([round(float(one), int(own)) for one, own in zip(knots, places, strict=True)])


@dataclass(frozen=True)
class ScoredColumn(Fitted):
    """One column of a `PointScore`. Its level is a broken line in its value, and flat beyond the ends."""

    view: str
    """The name of its table."""
    position: int
    """Its place among that table's columns."""
    knots: Floats
    """The values at which the line bends, from the lowest."""
    levels: Floats
    """The line's height at each knot."""
    usual: float | None = None
    """The value that counts where none was measured. With None, the table's own stand-in does."""
    frequency: float = np.nan
    """The share of random halves of the rows that select it."""
    copies: tuple[str, ...] = ()
    """The names of other columns that nearly repeat it."""

    def read(self, x: Views, backend: Backend) -> Array:
        """Return each row's level."""
        table, xp = x[self.view], backend.xp
        values = backend.asarray(table.dense()[:, self.position])
        if self.usual is not None:
            is_unknown = backend.asarray(x.unknown(self.view, [self.position])[:, 0])
            values = xp.where(is_unknown, xp.full_like(values, self.usual), values)
        level = xp.full_like(values, float(self.levels[0]))
        for start, end, slope in np.column_stack([self.knots[:-1], self.knots[1:], self.slopes]).tolist():
            level = level + (xp.clip(values, start, end) - start) * slope
        return xp.astype(level, xp.float64)

    @property
    def slopes(self) -> Floats:
        """The line's slope from each knot to the next."""
        return np.diff(self.levels) / np.diff(self.knots)


@dataclass(frozen=True)
class PointScore(Scorer):
    """A weighted sum of the columns' levels.

    If a head returns one, and its spec has no encoder, the model reads only these columns, and has a
    `formula`.
    """

    weight_fields: ClassVar[tuple[str, ...]] = ("weights", "bias")

    columns: tuple[ScoredColumn, ...]
    """At least one."""
    weights: Floats
    """A row for each column, and a column for each score."""
    bias: Floats
    """One for each score."""

    def read(self, x: Views, backend: Backend) -> Array:
        """Return the columns' levels side by side."""
        return backend.xp.stack([one.read(x, backend) for one in self.columns], axis=1)

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.read(x, backend) @ backend.asarray(self.weights) + backend.asarray(self.bias)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        levels, views = self.read(x, backend), np.array([one.view for one in self.columns])
        return {
            name: levels @ backend.asarray(self.weights * (views == name)[:, None])
            for name in dict.fromkeys(views.tolist())
        }

    def bound(self, x: Views, backend: Backend) -> Bound:
        steepest = max(np.abs(one.slopes).max(initial=0) for one in self.columns)
        levels = backend.to_numpy(self.read(x, backend))
        return chained(scaled_bound(steepest), affine_bound(levels, self.weights))
