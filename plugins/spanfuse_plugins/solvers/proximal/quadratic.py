"""Minimise a quadratic model of the loss beside the exact penalties, on the columns of a working set."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from spanfuse.api import Floats
from spanfuse_plugins.solvers.proximal import loops
from spanfuse_plugins.solvers.proximal.separable import Separable

_PASSES, _MOST_ROUNDS, _MOST_NEWTON_WEIGHTS = 6, 200, 3000
# How many operations of a matrix product take as long as one of coordinate descent.
_BLAS_GAIN = 16
# Operations that one Newton step may spend on factorising again.
_RESOLVING_WORK = 5e7


class QuadraticModel:
    """Coordinate descent finds which weights are zero. Between its passes, Anderson's extrapolation or, once
    that would have paid, a Newton step on the other weights overcomes correlated columns."""

    def __init__(
        self,
        columns: Floats,
        penalties: Separable,
        start: Floats,
        slopes: Floats,
        d: Floats,
        q: Floats | None,
    ) -> None:
        """`slopes`, `d` and `q` have a row for each output."""
        self._columns, self._penalties, self._start = columns, penalties, start
        self._slopes, self._d, self._q = slopes, d, np.zeros((0, 0)) if q is None else q
        self._bends = np.square(columns) @ (d if q is None else d - q**2).T

    def minimiser(self, sizes: Floats, tol: float) -> Floats:
        history = np.empty((_PASSES + 1, *self._start.shape))
        weights, slopes, shared, spent = self._start, self._slopes.copy(), np.zeros(self._columns.shape[1]), 0
        for _ in range(_MOST_ROUNDS):
            history[0] = weights
            model = self._columns, self._d, self._q, slopes, shared, self._bends
            if last := loops.sweeps(history, *model, sizes, tol, *self._penalties.arrays):
                return np.asarray(history[last])
            weights, size, spent = (
                history[-1].copy(),
                np.count_nonzero(history[-1]),
                spent + _PASSES * weights.size,
            )
            if size <= _MOST_NEWTON_WEIGHTS and _BLAS_GAIN * spent > size**2 * (1 + size / len(shared) / 3):
                candidates, spent = self._newton(weights, slopes, shared), 0
            else:
                candidates = self._extrapolated(history)
            if candidates:
                _, weights, slopes, shared = min(
                    map(self._state, [weights, *candidates]), key=lambda one: one[0]
                )
        return weights

    def _state(self, weights: Floats) -> tuple[float, Floats, Floats, Floats]:
        change = (weights - self._start).T @ self._columns
        slopes = self._slopes + self._d * change
        shared = np.sum(self._q * change, axis=0) if len(self._q) else np.zeros(change.shape[1])
        value = (np.vdot(self._slopes + slopes, change) - shared @ shared) / 2
        return value + loops.penalty_value(weights, *self._penalties.arrays), weights, slopes, shared

    def _extrapolated(self, history: Floats) -> list[Floats]:
        changes = np.diff(history, axis=0).reshape(_PASSES, -1)
        products = changes @ changes.T
        mix = np.linalg.solve(products / products.trace() + 1e-12 * np.eye(_PASSES), np.ones(_PASSES))
        mixed = (mix / mix.sum() @ history[1:].reshape(_PASSES, -1)).reshape(history[0].shape)
        is_held = (history[-1] == 0) | (self._has_kink[:, None] & (mixed * history[-1] < 0))
        return [np.where(is_held, 0.0, mixed)]

    def _newton(self, weights: Floats, slopes: Floats, shared: Floats) -> list[Floats]:
        """Points along the Newton step for the weights that are not zero."""
        penalties, (rows, outputs) = self._penalties, np.nonzero(weights)
        own, columns = weights[rows, outputs], self._columns[rows]
        gradient = (self._columns @ (slopes - self._q * shared if len(self._q) else slopes).T)[rows, outputs]
        scaled = columns * np.sqrt(self._d)[outputs]
        hessian = scaled @ scaled.T
        if weights.shape[1] > 1:
            hessian *= outputs[:, None] == outputs
        if len(self._q):
            scaled = columns * self._q[outputs]
            hessian -= scaled @ scaled.T
        ridge, group = penalties.l2[rows], penalties.group[rows]
        if (group >= 0).any():
            norms = np.sqrt(np.bincount(group + 1, own**2))[group + 1]
            pulls = penalties.radius[rows] / norms
            ridge = ridge + pulls
            hessian -= (group[:, None] == group) * np.outer(pulls * own / norms, own / norms)
        hessian.flat[:: len(own) + 1] += ridge + 1e-10 * (self._bends[rows, outputs] + ridge)
        gradient += penalties.l1[rows] * np.sign(own) + ridge * own
        found = []
        for values in _within_signs(hessian, gradient, own, self._has_kink[rows], bool((group >= 0).any())):
            found.append(np.zeros(weights.shape))
            found[-1][rows, outputs] = values
        return found

    @property
    def _has_kink(self) -> loops.Bools:
        return np.asarray((self._penalties.l1 > 0) | self._penalties.is_positive)


def _within_signs(
    hessian: Floats, gradient: Floats, start: Floats, has_kink: loops.Bools, is_curved: bool
) -> list[Floats]:
    """Points along a Newton step. A weight with a kink stops at zero, and the others are solved for again:
    coordinate descent would otherwise bring it back, and zigzag between near copies of a column."""
    point, free = start.copy(), np.arange(len(start))
    found: list[Floats] = []
    for _ in range(int(np.clip(_RESOLVING_WORK / (len(start) or 1) ** 3, 1, len(start)))):
        try:
            factor = cho_factor(hessian[np.ix_(free, free)].T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:
            break
        step = np.zeros(len(start))
        step[free] = -cho_solve(factor, gradient[free], check_finite=False)
        crossing = np.flatnonzero(has_kink & (point * (point + step) < 0))
        reach = -point[crossing] / step[crossing]
        first = reach.min(initial=1.0)
        if not found:
            lengths = first ** np.linspace(0.75, 0, 4) if len(crossing) else [0.3] * is_curved
            moves = (start + length * step for length in lengths)
            found = [np.where(has_kink & (moved * start < 0), 0.0, moved) for moved in moves]
        point += first * step
        point[crossing[reach <= first]] = 0.0
        if not len(crossing) or not len(free := np.flatnonzero(point)):
            break
        gradient = gradient + first * (hessian @ step)
    return [*found, point]
