"""The design's columns, centred on demand so that the matrix is never copied."""

import numpy as np

from spanfuse.api import Design, Floats, Ints


class CentredColumns:
    def __init__(self, rows: Floats, weight: Floats, intercept: bool) -> None:
        from spanfuse_plugins.solvers.proximal.loops import column_moments

        self.values = np.ascontiguousarray(rows.T)
        self.means, self.sizes = column_moments(self.values, weight, intercept)
        """A size is a standard deviation, or without an intercept a root mean square."""
        self._last: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, design: Design, intercept: bool) -> "CentredColumns":
        if (key := (cls, intercept)) not in design.memo:
            design.memo[key] = cls(design.rows, design.weight, intercept)
        found: CentredColumns = design.memo[key]
        return found

    def some(self, at: Ints) -> Floats:
        """A row for each of these columns."""
        taken: Floats = self.values[at]
        taken -= self.means[at, None]
        return taken

    def outputs(self, weights: Floats) -> Floats:
        return (weights.T @ self.values).T - self.means @ weights

    def products(self, slopes: Floats) -> Floats:
        """Z' times the slopes. A warm start asks for the last ones again, up to rounding."""
        last = self._last
        if (
            last is None
            or last[0].shape != slopes.shape
            or np.abs(last[0] - slopes).max() > 1e-13 * np.abs(slopes).max()
        ):
            last = self._last = slopes, self.values @ slopes - np.outer(self.means, slopes.sum(axis=0))
        return last[1]
