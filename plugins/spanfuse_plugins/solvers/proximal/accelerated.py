"""Accelerated proximal gradient, for any smooth terms beside proximal steps that can be taken in turn."""

from collections.abc import Sequence

import numpy as np

from spanfuse.api import Floats
from spanfuse.problems import LinearFit
from spanfuse_plugins.objectives.group import Group
from spanfuse_plugins.objectives.penalties import L1, Fused, NonNegative
from spanfuse_plugins.solvers.proximal.columns import CentredColumns
from spanfuse_plugins.solvers.proximal.smoothing import SmoothLoss, Term

# The proximal step of a sum of these is that of each in this order, if no column has two that couple weights.
_COMPOSING, _COUPLING = (Fused, L1, NonNegative, Group), (Fused, Group)


class AcceleratedGradient:
    least_step = 0.03
    """Of the loss's envelope, relative to its scale. A smaller one would make the gradient steps tiny."""

    def __init__(self, problem: LinearFit, loss: SmoothLoss, weights: Floats, bias: Floats) -> None:
        self._loss, self._intercept, self.steps = loss, problem.intercept, 0
        self._columns = CentredColumns.of(problem.design, problem.intercept)
        self._size = float(self._columns.sizes.max()) or 1.0
        self._scale = problem.output_scale / self._size
        self._weights, self._level = weights, bias + self._columns.means @ weights
        terms = [Term(*term) for term in problem.terms()]
        self._exact = _composable(
            [term for term in terms if not term.penalty.offers("gradient")], len(weights)
        )
        self._smooth = [term for term in terms if not any(term is other for other in self._exact)]
        self.smoothed = [term for term in self._smooth if not term.penalty.offers("gradient")]
        self._lipschitz = loss.bend * self._size**2
        for term in self.smoothed:
            term.step = 3 / self._lipschitz
        self.outputs = self._columns.outputs(weights) + self._level

    def point(self) -> tuple[Floats, Floats]:
        return self._weights, self._level - self._columns.means @ self._weights

    def updated(self) -> float:
        """Move the smoothed penalties' multipliers, and return their largest relative miss."""
        return max((term.updated(self._weights) / self._scale for term in self.smoothed), default=0.0)

    def minimise(self, tol: float, most: int) -> float:
        """Until the residual, which is returned, is within `tol`, or there have been `most` steps in all."""
        point = ahead = self._weights, self._level, self.outputs
        momentum, residual = 1.0, np.inf
        while residual > tol and self.steps < most:
            self.steps += 1
            new, residual = self._stepped(*ahead)
            if (
                np.vdot(ahead[0] - new[0], new[0] - point[0])
                + np.vdot(ahead[1] - new[1], new[1] - point[1]) / self._size**2
                > 0
            ):
                momentum = 1.0
            momentum, before = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
            share = (before - 1) / momentum
            weights, level, outputs = (
                now + share * (now - then) for now, then in zip(new, point, strict=True)
            )
            point, ahead = new, (weights, level, outputs)
        self._weights, self._level, self.outputs = point
        return residual

    def _stepped(
        self, weights: Floats, level: Floats, outputs: Floats
    ) -> tuple[tuple[Floats, Floats, Floats], float]:
        """The bias counts as the weight of a column as large as the largest."""
        slopes, pull = self._loss.gradient(outputs), self._pull(weights)
        gradient, rise = (
            self._columns.products(slopes) + pull,
            self._intercept * slopes.sum(axis=0) * self._size,
        )
        self._lipschitz *= 0.95
        while True:
            step = 1 / self._lipschitz
            moved, new_level = weights - step * gradient, level - step * self._size * rise
            for term in self._exact:
                moved[term.columns] = term.prox(moved[term.columns], step)
            new, change = self._columns.outputs(moved) + new_level, moved - weights
            length = np.vdot(change, change) + step**2 * np.vdot(rise, rise)
            bend = np.vdot(self._loss.gradient(new) - slopes, new - outputs) + np.vdot(
                self._pull(moved) - pull, change
            )
            if bend * step <= length or not length or not step:
                break
            self._lipschitz *= 2
        largest = max(np.abs(change).max() / step, np.abs(rise).max())
        return (moved, new_level, new), float(largest / self._size / self._loss.slope)

    def _pull(self, weights: Floats) -> Floats:
        total = np.zeros(weights.shape)
        for term in self._smooth:
            total[term.columns] += term.gradient(weights)
        return total


def _composable(terms: Sequence[Term], width: int) -> list[Term]:
    """As many as have an exact proximal step together. Those that give exact zeros go first."""
    chosen: list[Term] = []
    is_taken, is_coupled = np.zeros(width, bool), np.zeros(width, bool)
    order = {cls: at for at, cls in enumerate(_COMPOSING)}
    for term in sorted(terms, key=lambda term: order.get(type(term.penalty), len(order))):
        cls = type(term.penalty)
        if (cls in order and cls not in _COUPLING) or not (is_coupled if cls in order else is_taken)[
            term.columns
        ].any():
            chosen.append(term)
            is_taken[term.columns] = True
            is_coupled[term.columns] |= cls in _COUPLING
    return chosen
