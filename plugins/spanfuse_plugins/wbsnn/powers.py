"""The powers of a weighted shift, as tables: (W^L x)[i] = gains[L, i] * x[sources[L, i]]."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Floats, Ints

# Smaller gains would be denormal in single precision, and slow it down.
_LEAST_GAIN = 1e-20


@dataclass(frozen=True)
class Powers:
    """The coordinate that each one reads after any number of steps."""

    sources: Ints
    """A row for each depth. -1 where nothing is left to read, and the gain is 0."""

    @classmethod
    def of(cls, successors: Ints, n_depths: int) -> Self:
        step, sources = np.append(successors, -1), [np.arange(len(successors))]
        for _ in range(1, n_depths):
            sources.append(step[sources[-1]])
        return cls(np.array(sources))

    def log_gains(self, log_weights: Floats) -> Floats:
        """Products of weights leave the range of floats within a few hundred steps. Their logarithms stay."""
        steps = log_weights[self.sources]
        steps[0] = 0
        return np.where(self.sources >= 0, np.cumsum(steps, axis=0), -np.inf)

    def pull_back(self, slopes: Floats) -> Floats:
        """Turn a gradient in the log gains into one in the log weights."""
        onward, sources = np.cumsum(slopes[::-1], axis=0)[::-1][1:], self.sources[1:]
        sums = np.bincount(sources[sources >= 0], onward[sources >= 0], self.sources.shape[1])
        return sums.astype(np.float64)

    def summing(self, gains: Floats) -> Floats:
        """Return the matrix that takes a row to the sum of its orbit's point at each depth."""
        n_depths, width = self.sources.shape
        cells = self.sources % width * n_depths + np.arange(n_depths)[:, None]
        sums = np.bincount(cells.ravel(), gains.ravel(), width * n_depths)
        return sums.astype(np.float64).reshape(width, n_depths)

    def unit_gains(self, log_weights: Floats, mean_squares: Floats) -> Floats:
        """Return the gains, scaled so that columns of these mean squares give each depth one of 1."""
        log_gains = self.log_gains(log_weights)
        gains = np.exp(log_gains - log_gains.max(axis=1, keepdims=True, initial=-1e300))
        gains[gains < _LEAST_GAIN] = 0
        sizes = np.sqrt(np.mean(gains**2 * mean_squares[self.sources], axis=1, keepdims=True))
        scaled: Floats = gains / np.where(sizes > _LEAST_GAIN, sizes, np.inf)
        return scaled
