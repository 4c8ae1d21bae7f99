"""Savitzky-Golay smoothing and derivatives along a row."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, model_validator

from spanfuse.api import Array, Backend, Context, DataError, DenseTable, Floats, Table
from spanfuse_plugins.encoders.base import Rescaler, ViewMap


@dataclass(frozen=True)
class LocalPolynomials(ViewMap):
    weights: Floats
    """From a window's values, as rows, to the result at each place in it."""

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        xp, window = backend.xp, len(self.weights)
        values, weights = xp.astype(table.dense(), xp.float64, copy=False), backend.asarray(self.weights)
        values = values if table.gaps is None else bridge_gaps(values, table.gaps, backend)
        half, n_inner = window // 2, table.shape[1] - window + 1
        inner = sum(values[:, at : at + n_inner] * float(self.weights[at, half]) for at in range(window))
        ends = values[:, :window] @ weights[:, :half], values[:, -window:] @ weights[:, half + 1 :]
        return DenseTable(xp.concat([ends[0], inner, ends[1]], axis=1), table.facts)

    def gain(self) -> float:
        sizes = np.abs(self.weights)
        inner = sizes[:, len(sizes) // 2].sum()
        return float(np.sqrt(sizes.sum(axis=0).max() * (inner + 2 * sizes.sum(axis=1).max())))


def bridge_gaps(values: Array, gaps: NDArray[np.bool_], backend: Backend) -> Array:
    """Join each row's measured cells by straight lines, since a column's mean would be a spike in it."""
    xp, (n_rows, width) = backend.xp, gaps.shape
    gaps, places = gaps & ~gaps.all(axis=1, keepdims=True), np.arange(width)
    left = np.maximum.accumulate(np.where(gaps, -1, places), axis=1)
    right = np.minimum.accumulate(np.where(gaps, width, places)[:, ::-1], axis=1)[:, ::-1]
    left, right = np.where(left < 0, right, left), np.where(right == width, left, right)
    flat, starts = xp.reshape(values, (-1,)), width * np.arange(n_rows)[:, None]
    low, high = (flat[backend.asarray(starts + side)] for side in (left, right))
    return low + (high - low) * backend.asarray((places - left) / np.maximum(right - left, 1))


class Savgol(Rescaler):
    """Savitzky-Golay: the derivative of a polynomial through each column's neighbours. For spectra."""

    name: ClassVar[str] = "savgol"
    takes_categories: ClassVar[bool] = False
    search_space: ClassVar = {"window": [7, 11, 15, 25, 41]}

    window: int = Field(default=15, ge=3)
    """The columns that each polynomial is fitted to, an odd number. A narrower view has one window."""
    degree: NonNegativeInt = 2
    """Of the polynomial."""
    derivative: NonNegativeInt = 1
    """0 only smooths, 1 removes a baseline's level, and 2 its slope too. A step is one column."""

    @model_validator(mode="after")
    def _is_determined(self) -> Self:
        if self.window % 2 == 0 or not self.derivative <= self.degree < self.window:
            raise ValueError(
                "needs an odd window, a degree below it, and a derivative of at most that degree"
            )
        return self

    def learn(self, name: str, table: Table, ctx: Context) -> LocalPolynomials:
        from scipy.signal import savgol_filter

        window = min(self.window, table.shape[1] - 1 + table.shape[1] % 2)
        if window <= self.degree:
            raise DataError(
                f"The view {name!r} has {table.shape[1]} column(s), too few for the encoder 'savgol' at "
                f"degree {self.degree}. Name the spectra in its `views`."
            )
        return LocalPolynomials(savgol_filter(np.eye(window), window, self.degree, self.derivative))
