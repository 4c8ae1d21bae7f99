"""The design's columns, centred on demand so that the matrix is never copied."""

import numpy as np

from spanfuse.api import Design, Floats, Ints


class CentredColumns:
    """The columns of a design, each a row of `values`. Products with them take off the means."""

    def __init__(self, rows: Floats, weight: Floats, intercept: bool) -> None:
        from spanfuse_plugins.solvers.proximal.loops import column_moments

        self.values = np.ascontiguousarray(rows.T)
        self.means, self.sizes = column_moments(self.values, weight, intercept)
        """A size is a standard deviation, or without an intercept a root mean square."""
        self._slopes = self._products = np.zeros(0)

    @classmethod
    def of(cls, design: Design, intercept: bool) -> "CentredColumns":
        return design.remember((cls, intercept), lambda: cls(design.rows, design.weight, intercept))

    def some(self, at: Ints) -> Floats:
        """Return these columns, centred, each as a row."""
        taken: Floats = self.values[at]
        taken -= self.means[at, None]
        return taken

    def outputs(self, weights: Floats) -> Floats:
        return (weights.T @ self.values).T - self.means @ weights

    def products(self, slopes: Floats) -> Floats:
        """Return Z' times the slopes. A warm start asks for the last ones again, up to rounding."""
        last = self._slopes
        if last.shape != slopes.shape or np.abs(last - slopes).max() > 1e-13 * np.abs(slopes).max():
            self._slopes = slopes
            self._products = self.values @ slopes - np.outer(self.means, slopes.sum(axis=0))
        return self._products
