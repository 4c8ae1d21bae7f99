"""WBSNN's phase 1: the shift's weights, each anchor's depth, and subsets of independent orbit points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Floats, Ints, Target, number_by_appearance

# Smaller gains would be denormal in single precision, and slow it down.
_LEAST_GAIN = 1e-20
# tanh is flat long before a sum is this large, and its square is still finite.
_MOST_LOG_GAIN = 150.0
# Candidates tested against a subset's span at once.
_BLOCK = 32


@dataclass(frozen=True)
class Powers:
    """The powers of a weighted shift, as tables: (W^L x)[i] = gains[L, i] * x[sources[L, i]]."""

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
        return np.asarray(gains / np.where(sizes > _LEAST_GAIN, sizes, np.inf))


def aims_of(y: Target) -> Floats:
    """Return what a tanh is compared with: the class's number or the first target, stretched to [-1, 1]."""
    values = y.values[:, 0] if y.labels is None else number_by_appearance(y.labels).astype(np.float64)
    low, high = values.min() / 2, values.max() / 2
    return np.asarray(2 * (values / 2 - low) / ((high - low) or 1) - 1)


def mismatch(powers: Powers, log_weights: Floats, rows: Floats, aims: Floats) -> tuple[float, Floats, Ints]:
    """Return Algorithm 1's delta, its gradient in the log weights, and the best depth of each row."""
    gains = np.exp(powers.log_gains(log_weights).clip(max=_MOST_LOG_GAIN))
    guesses, everyone = np.tanh(rows @ powers.summing(gains)), np.arange(len(rows))
    misses = np.abs(guesses - aims[:, None])
    if (powers.sources < 0).any():
        # A short sequence has been shifted out at the greater depths, and a zero vector anchors nothing.
        misses[(rows != 0) @ powers.summing((powers.sources >= 0).astype(np.float64)) == 0] = np.inf
    depths = misses.argmin(axis=1)
    best, by_sum = guesses[everyone, depths], np.zeros_like(guesses)
    by_sum[everyone, depths] = 2 * (best - aims) * (1 - best**2) / len(rows)
    slopes = np.take_along_axis(by_sum.T @ rows, powers.sources, axis=1) * gains
    return float(np.mean((best - aims) ** 2)), powers.pull_back(slopes), depths


def descend_weights(
    powers: Powers, log_weights: Floats, rows: Floats, aims: Floats, steps: int, rate: float
) -> Floats:
    """Return the log weights after full-batch Adam on delta."""
    mean, mean_square = np.zeros((2, len(log_weights)))
    for step in range(1, steps + 1):
        slope = mismatch(powers, log_weights, rows, aims)[1]
        mean, mean_square = 0.9 * mean + 0.1 * slope, 0.999 * mean_square + 0.001 * slope**2
        size = np.sqrt(mean_square / (1 - 0.999**step)) + 1e-8
        log_weights = log_weights - rate * mean / (1 - 0.9**step) / size
    return log_weights


def partition(points: Floats, cap: int, most: int, tolerance: float) -> list[Ints]:
    """Make up to `most` subsets. Each takes the first `cap` points left that lie outside its span."""
    lengths = np.linalg.norm(points, axis=1)
    left, subsets = np.flatnonzero(lengths), list[Ints]()
    while len(left) and len(subsets) < most:
        taken = _independent(points, lengths, left, min(cap, points.shape[1]), tolerance)
        subsets.append(left[taken])
        left = np.delete(left, taken)
    return subsets


def _independent(points: Floats, lengths: Floats, candidates: Ints, cap: int, tolerance: float) -> list[int]:
    basis, taken, start = np.empty((cap, points.shape[1])), list[int](), 0
    while len(taken) < cap and start < len(candidates):
        block, span = candidates[start : start + _BLOCK], basis[: len(taken)]
        rests = points[block] / lengths[block, None]
        # Twice, since one pass of Gram-Schmidt leaves rounding errors in the span.
        for _ in range(2):
            rests -= (rests @ span.T) @ span
        sizes = np.sqrt(np.einsum("ij,ij->i", rests, rests))
        first = int(np.argmax(sizes > tolerance))
        if sizes[first] > tolerance:
            basis[len(taken)] = rests[first] / sizes[first]
            taken.append(start + first)
        start += first + 1 if sizes[first] > tolerance else _BLOCK
    return taken
