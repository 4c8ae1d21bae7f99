"""Minimise a quadratic model of the loss beside the exact penalties, on the columns of a working set."""

import numpy as np
from numpy.typing import NDArray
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
    """Minimises a quadratic model of the loss, made at the weights `start`, beside the penalties.

    Coordinate descent finds which weights are zero. Between its passes, Anderson's extrapolation or, once
    that would have paid, a Newton step on the other weights overcomes correlated columns.
    """

    def __init__(self, columns: Floats, penalties: Separable, start: Floats, model: loops.Quadratic) -> None:
        self._columns, self._penalties, self._start, self._model = columns, penalties, start, model
        self._bends = np.square(columns) @ (model.d - model.q**2 if len(model.q) else model.d).T
        self._has_kink = (penalties.l1 > 0) | penalties.is_positive

    def minimiser(self, allowed: Floats) -> Floats:
        """Return the best weights, up to the change in each column's gradient that is `allowed`."""
        history = np.empty((_PASSES + 1, *self._start.shape))
        weights, model, spent = self._start, self._model._replace(slopes=self._model.slopes.copy()), 0
        for _ in range(_MOST_ROUNDS):
            history[0] = weights
            if last := loops.sweeps(history, self._columns, model, self._penalties, self._bends, allowed):
                return np.asarray(history[last])
            weights, size = history[-1].copy(), np.count_nonzero(history[-1])
            spent += _PASSES * weights.size
            newton_work = size**2 * (1 + size / self._columns.shape[1] / 3)
            if size <= _MOST_NEWTON_WEIGHTS and _BLAS_GAIN * spent > newton_work:
                candidates, spent = self._newton(weights, model), 0
            else:
                candidates = self._extrapolated(history)
            _, weights, model = min(map(self._moved_to, [weights, *candidates]), key=lambda one: one[0])
        return weights

    def _moved_to(self, weights: Floats) -> tuple[float, Floats, loops.Quadratic]:
        """Return the objective at these weights, the weights, and the model there."""
        (d, q, first, _), change = self._model, (weights - self._start).T @ self._columns
        slopes, shared = first + d * change, np.sum(q * change[: len(q)], axis=0)
        value = (np.vdot(first + slopes, change) - shared @ shared) / 2
        value += loops.penalty_value(weights, self._penalties)
        return value, weights, loops.Quadratic(d, q, slopes, shared)

    def _extrapolated(self, history: Floats) -> list[Floats]:
        changes = np.diff(history, axis=0).reshape(_PASSES, -1)
        products = changes @ changes.T
        mix = np.linalg.solve(products / products.trace() + 1e-12 * np.eye(_PASSES), np.ones(_PASSES))
        mixed = (mix / mix.sum() @ history[1:].reshape(_PASSES, -1)).reshape(history[0].shape)
        is_held = (history[-1] == 0) | (self._has_kink[:, None] & (mixed * history[-1] < 0))
        return [np.where(is_held, 0.0, mixed)]

    def _newton(self, weights: Floats, model: loops.Quadratic) -> list[Floats]:
        """Return points along the Newton step for the weights that are not zero."""
        d, q, slopes, shared = model
        penalties, (rows, outputs) = self._penalties, np.nonzero(weights)
        own, columns = weights[rows, outputs], self._columns[rows]
        gradient = (self._columns @ (slopes - q * shared if len(q) else slopes).T)[rows, outputs]
        scaled = columns * np.sqrt(d)[outputs]
        hessian = scaled @ scaled.T
        if weights.shape[1] > 1:
            hessian *= outputs[:, None] == outputs
        if len(q):
            scaled = columns * q[outputs]
            hessian -= scaled @ scaled.T
        ridge, group = penalties.l2[rows], penalties.group[rows]
        if group.any():
            norms = np.sqrt(np.bincount(group, own**2))[group]
            pulls = penalties.radius[rows] / norms
            ridge = ridge + pulls
            hessian -= (group[:, None] == group) * np.outer(pulls * own / norms, own / norms)
        hessian.flat[:: len(own) + 1] += ridge + 1e-10 * (self._bends[rows, outputs] + ridge)
        gradient += penalties.l1[rows] * np.sign(own) + ridge * own
        points = _within_signs(hessian, gradient, own, self._has_kink[rows], bool(group.any()))
        found = np.zeros((len(points), *weights.shape))
        found[:, rows, outputs] = points
        return list(found)


def _within_signs(
    hessian: Floats, gradient: Floats, start: Floats, has_kink: NDArray[np.bool_], is_curved: bool
) -> list[Floats]:
    """Return points along a Newton step, in which a weight with a kink stops at zero.

    The others are then solved for again. Coordinate descent would otherwise bring it back, and zigzag between
    near copies of a column.
    """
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
