"""FISTA steps for a linear model: any smooth terms, beside proximal steps that can be taken in turn."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from spanfuse.api import Floats
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.penalties import L1, Fused, NonNegative
from spanfuse_plugins.solvers.acceleration import Iterate, accelerate
from spanfuse_plugins.solvers.proximal.columns import CentredColumns
from spanfuse_plugins.solvers.proximal.smoothing import SmoothLoss, Term

# The proximal step of a sum of these is that of each in this order, if no column has two that couple weights.
_COMPOSING, _COUPLING = (Fused, L1, NonNegative, Group), (Fused, Group)


class AcceleratedGradient:
    """Minimises a `LinearFit` by FISTA with backtracking. Its iterate is the weights and their outputs.

    The bias is a last row of the weights, which belongs to a constant column as large as the largest.
    """

    least_step = 0.03
    """Of the loss's envelope, relative to its scale. A smaller one would make the gradient steps tiny."""

    def __init__(self, problem: LinearFit, loss: SmoothLoss, weights: Floats, bias: Floats) -> None:
        self._loss, self._intercept, self.steps = loss, problem.intercept, 0
        self._columns = CentredColumns.of(problem.design, problem.intercept)
        self._size = float(self._columns.sizes.max()) or 1.0
        self._weights = np.vstack([weights, (bias + self._columns.means @ weights) / self._size])
        self.outputs, self._lipschitz = self._predict(self._weights), loss.bend * self._size**2
        terms = [Term(*term) for term in problem.terms()]
        self._exact = _composable([term for term in terms if term.has_kinks], len(weights))
        self._smooth = [term for term in terms if term not in self._exact]
        self.smoothed = [term for term in self._smooth if term.has_kinks]
        for term in self.smoothed:
            term.step, term.unit = 3 / self._lipschitz, problem.output_scale / self._size

    def point(self) -> tuple[Floats, Floats]:
        """Return the weights and the bias."""
        return self._weights[:-1], self._size * self._weights[-1] - self._columns.means @ self._weights[:-1]

    def minimise(self, tol: float, most: int) -> float:
        """Step until the residual is within `tol` or there have been `most` steps in all, and return it."""
        self._residual = np.inf
        for iterate in islice(accelerate(self._step, (self._weights, self.outputs)), most - self.steps):
            (self._weights, self.outputs), self.steps = iterate, self.steps + 1
            if not self._residual > tol:
                break
        return self._residual

    def _step(self, ahead: Iterate, last: Iterate) -> tuple[Iterate, bool]:
        weights, outputs = ahead
        slopes, pull = self._loss.gradient(outputs), self._pull(weights)
        rise = self._intercept * self._size * slopes.sum(axis=0)
        gradient = np.vstack([self._columns.products(slopes), rise]) + pull
        self._lipschitz *= 0.95
        while True:
            step = 1 / self._lipschitz
            moved = weights - step * gradient
            for term in self._exact:
                moved[:-1][term.columns] = term.prox(moved[:-1][term.columns], step)
            new, change = self._predict(moved), moved - weights
            length, bend = np.vdot(change, change), np.vdot(self._pull(moved) - pull, change)
            bend += np.vdot(self._loss.gradient(new) - slopes, new - outputs)
            if bend * step <= length or not length or not step:
                break
            self._lipschitz *= 2
        self._residual = float(np.abs(change).max() / step / self._size / self._loss.slope)
        return (moved, new), bool(np.vdot(change, moved - last[0]) < 0)

    def _predict(self, weights: Floats) -> Floats:
        return self._columns.outputs(weights[:-1]) + self._size * weights[-1:]

    def _pull(self, weights: Floats) -> Floats:
        """Return the gradient of the smooth and the smoothed penalties."""
        total = np.zeros(weights.shape)
        for term in self._smooth:
            total[:-1][term.columns] += term.gradient(weights[:-1][term.columns])
        return total


def _composable(terms: Sequence[Term], width: int) -> list[Term]:
    """Choose as many terms as have an exact proximal step together. Those that give exact zeros go first."""
    chosen: list[Term] = []
    is_taken, is_coupled = np.zeros(width, bool), np.zeros(width, bool)
    order = {cls: at for at, cls in enumerate(_COMPOSING)}
    for term in sorted(terms, key=lambda term: order.get(type(term.penalty), len(order))):
        cls = type(term.penalty)
        is_blocked = is_coupled & (cls in _COUPLING) if cls in order else is_taken
        if not is_blocked[term.columns].any():
            chosen.append(term)
            is_taken[term.columns] = True
            is_coupled[term.columns] |= cls in _COUPLING
    return chosen
