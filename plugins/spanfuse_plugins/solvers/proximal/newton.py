"""Proximal Newton steps on a working set of columns, which grows by those that most violate optimality."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from spanfuse.api import Floats, Ints
from spanfuse.problems import LinearFit
from spanfuse_plugins.solvers.proximal import loops
from spanfuse_plugins.solvers.proximal.columns import CentredColumns
from spanfuse_plugins.solvers.proximal.separable import Rotation, Separable
from spanfuse_plugins.solvers.proximal.smoothing import SmoothLoss, Term

_FEWEST_NEW, _STEPS_PER_SET = 30, 20
# A Newton step costs about as much as this many gradient steps, and counts so towards the limit.
_STEP_COST = 20

_PASSES, _MOST_ROUNDS, _MOST_NEWTON_WEIGHTS = 6, 200, 3000
# How many operations of a matrix product take as long as one of coordinate descent.
_BLAS_GAIN = 16
# Operations that one Newton step may spend on factorising again.
_RESOLVING_WORK = 5e7


class ProximalNewton:
    """Minimises a `LinearFit` under separable penalties. `_level` is the bias of the centred columns."""

    least_step = 1e-4
    """Of the loss's envelope, relative to its scale."""

    def __init__(
        self, problem: LinearFit, loss: SmoothLoss, weights: Floats, bias: Floats, penalties: Separable
    ) -> None:
        self._loss, self._intercept, self._weight = loss, problem.intercept, problem.design.weight
        self._rotation, design = Rotation.of(problem.design, penalties), problem.design
        if self._rotation:
            design, weights = self._rotation.design, self._rotation.forward(weights)
            penalties = penalties.take(self._rotation.sources)
        self._columns, self._penalties = CentredColumns.of(design, problem.intercept), penalties
        sizes = self._columns.sizes
        self._sizes = np.where(sizes > 0, np.sqrt(sizes**2 + penalties.l2 / loss.bend), np.inf)
        self._weights = np.where(penalties.is_positive[:, None], np.maximum(weights, 0), weights)
        self._level, used = bias + self._columns.means @ self._weights, self._support()
        self.outputs = self._columns.some(used).T @ self._weights[used] + self._level
        self.steps, self._damping = 0, 1e-4
        self.smoothed: list[Term] = []

    def point(self) -> tuple[Floats, Floats]:
        bias = self._level - self._columns.means @ self._weights
        return self._rotation.back(self._weights) if self._rotation else self._weights, bias

    def minimise(self, tol: float, most: int) -> float:
        """Step until the residual is within `tol` or there have been `most` steps in all, and return it."""
        unit = self._loss.slope
        while True:
            slopes = self._loss.gradient(self.outputs)
            gradient = self._columns.products(slopes) + self._disagreement()
            scores = loops.violations(gradient, self._weights, self._penalties) / self._sizes
            residual = float(max(scores.max(), self._intercept * np.abs(slopes.sum(axis=0)).max()) / unit)
            if not residual > tol or self.steps >= most:
                return residual
            working, is_complete = self._working_set(scores, tol * unit)
            # While violators wait outside, the solution on the set need not be precise.
            self._descend(working, unit * (0.5 * tol if is_complete else max(0.5 * tol, 0.05 * residual)))

    def _support(self) -> Ints:
        return np.flatnonzero(self._weights.any(axis=1))

    def _working_set(self, scores: Floats, tol: float) -> tuple[Ints, bool]:
        group, is_used = self._penalties.group, np.asarray(self._weights.any(axis=1))
        waiting, room = np.flatnonzero((scores > tol / 10) & ~is_used), max(_FEWEST_NEW, is_used.sum())
        if len(waiting) > room:
            worst = waiting[np.argpartition(-scores[waiting], room)[:room]]
            # A group leaves zero only through the pull of all its columns together.
            opening = np.setdiff1d(group[worst], np.append(group[is_used], 0))
            is_used[np.append(worst, waiting[np.isin(group[waiting], opening)])] = True
        else:
            is_used[waiting] = True
        working = np.flatnonzero(is_used)
        return working[np.argsort(group[working], kind="stable")], bool(is_used[waiting].all())

    def _descend(self, working: Ints, tol: float) -> None:
        """Take Newton steps on these columns and the bias. Outputs beyond the rows are the contrasts."""
        n_rows, penalties = len(self.outputs), self._penalties.take(working, n_free=1)
        columns = np.zeros((len(working) + 1, n_rows * (1 + penalties.contrasts.shape[1])))
        columns[:-1, :n_rows], columns[-1, :n_rows] = self._columns.some(working), self._intercept
        if penalties.contrasts.size:
            columns[:-1, n_rows:] = self._contrast_columns(working)
        weights = np.vstack([self._weights[working], self._level])
        sizes, outputs = np.append(self._sizes[working], 1.0), columns.T @ weights

        def objective(weights: Floats, outputs: Floats) -> float:
            apart = float(np.vdot(outputs[n_rows:], outputs[n_rows:])) / 2
            return self._loss.value(outputs[:n_rows]) + apart + loops.penalty_value(weights, penalties)

        def by_output(own: Floats, rest: Floats | float) -> Floats:
            whole = np.empty(outputs.shape[::-1])
            whole.T[:n_rows], whole.T[n_rows:] = own, rest
            return whole

        value = objective(weights, outputs)
        for turn in range(_STEPS_PER_SET):
            slopes = by_output(self._loss.gradient(outputs[:n_rows]), outputs[n_rows:])
            worst = np.max(loops.violations(columns @ slopes.T, weights, penalties) / sizes)
            if turn and worst <= tol:
                break
            self.steps += _STEP_COST
            modelled, slopes, d, q = self._loss.quadratic(columns, slopes, outputs[:n_rows], self._damping)
            q = slopes[:0] if q is None else by_output(q, 0.0)
            model = loops.Quadratic(by_output(d, 1.0), q, slopes, np.zeros(len(outputs)))
            allowed = sizes * (tol / 3 if self._loss.is_quadratic else max(tol / 3, worst / 30))
            step = QuadraticModel(modelled, penalties, weights, model).minimiser(allowed) - weights
            change = columns.T @ step
            for length in 0.5 ** np.arange(30):
                moved = weights + length * step, outputs + length * change
                if (lower := objective(*moved)) <= value + 1e-13 * abs(value):
                    (weights, outputs), value = moved, lower
                    break
            self._damping = min(max(self._damping * (0.1 if length == 1 else 4 / length), 1e-9), 1.0)
        self._weights[working], self._level, self.outputs = weights[:-1], weights[-1], outputs[:n_rows]

    def _contrast_columns(self, at: Ints) -> Floats:
        """Return the further rows of the design on which the agreement penalty is a squared loss."""
        columns = self._columns.values[at] * np.sqrt(self._weight)
        return np.hstack([factors[:, None] * columns for factors in self._penalties.contrasts[at].T])

    def _disagreement(self) -> Floats | float:
        """Return the gradient of that penalty."""
        if not (contrasts := self._penalties.contrasts).size:
            return 0.0
        used = self._support()
        apart = (self._contrast_columns(used).T @ self._weights[used]).reshape(-1, *self.outputs.shape)
        products = self._columns.values @ np.hstack(list(apart * np.sqrt(self._weight)[:, None]))
        return np.asarray(np.einsum("jv,jvk->jk", contrasts, products.reshape(*contrasts.shape, -1)))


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
