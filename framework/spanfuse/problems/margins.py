"""The support vector dual at a fixed kernel, and its margins: the side that the targets decide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import SolverError

_TIE = 1e-12

# Relative to the largest eigenvalue; a definite kernel computed in float32 stays within it.
_DEFINITE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Margins(ABC):
    """The side of a support vector problem that the targets decide, whatever the kernel.

    The unknowns are coefficients B, with a row for each sample and a column for each output, so that the
    training rows' outputs are K @ B + bias. For a class label, B is the dual variable times the label.
    """

    targets: Floats
    """Signs, code words or values, of the shape of B."""

    @abstractmethod
    def gain(self, coefficients: Floats) -> float:
        """The dual's linear term, which is subtracted: in classification, the sum of the dual variables."""

    @abstractmethod
    def loss(self, outputs: Floats) -> float:
        """The primal's loss, times C."""

    @abstractmethod
    def best_bias(self, outputs: Floats) -> Floats:
        """The bias that gives these outputs the least loss. At an optimum, this is the KKT multiplier."""

    @abstractmethod
    def state(self) -> tuple[Any, Any, list[Any]]:
        """The coefficients and the gain as cvxpy expressions, and the constraints."""

    @abstractmethod
    def clipped(self, coefficients: Floats) -> Floats:
        """The nearest coefficients inside the box, which general solvers overstep by their tolerance."""

    @abstractmethod
    def balanced(self, coefficients: Floats) -> Floats:
        """Coefficients inside the box, shrunk until their columns sum to zero as well."""


@dataclass(frozen=True)
class SeparateMargins(Margins):
    """Each column has its own dual: lower <= B <= upper, and the column sums to zero."""

    lower: Floats
    upper: Floats
    epsilon: float = 0.0
    """In regression, the error that costs nothing."""

    @classmethod
    def for_signs(cls, signs: Floats, cost: Floats) -> "SeparateMargins":
        """Binary columns of +1, -1, and 0 for a row that is left out."""
        bound = signs * cost[:, None]
        return cls(signs, np.minimum(bound, 0), np.maximum(bound, 0))

    @classmethod
    def for_values(cls, values: Floats, cost: Floats, epsilon: float) -> "SeparateMargins":
        """Epsilon-insensitive regression."""
        bound = np.repeat(cost[:, None], values.shape[1], axis=1)
        return cls(values, -bound, bound, epsilon)

    def column(self, at: int) -> "SeparateMargins":
        """The margins of one output."""
        return SeparateMargins(self.targets[:, [at]], self.lower[:, [at]], self.upper[:, [at]], self.epsilon)

    def gain(self, coefficients: Floats) -> float:
        return float(np.sum(self.targets * coefficients) - self.epsilon * np.abs(coefficients).sum())

    def loss(self, outputs: Floats) -> float:
        residuals = self.targets - outputs
        too_low, too_high = np.maximum(residuals - self.epsilon, 0), np.maximum(-residuals - self.epsilon, 0)
        return float(np.sum(self.upper * too_low - self.lower * too_high))

    def best_bias(self, outputs: Floats) -> Floats:
        kinks, slopes = (self.targets - outputs).T, (self.upper - self.lower).T
        if self.epsilon:
            kinks = np.hstack([kinks - self.epsilon, kinks + self.epsilon])
            slopes = np.hstack([self.upper.T, -self.lower.T])
        return _quantiles(kinks, slopes, self.upper.sum(axis=0))

    def state(self) -> tuple[Any, Any, list[Any]]:
        import cvxpy as cp

        coefficients = cp.Variable(self.targets.shape)
        gain = cp.sum(cp.multiply(self.targets, coefficients))
        if self.epsilon:
            gain -= self.epsilon * cp.sum(cp.abs(coefficients))
        box = [coefficients >= self.lower, coefficients <= self.upper]
        return coefficients, gain, [*box, cp.sum(coefficients, axis=0) == 0]

    def clipped(self, coefficients: Floats) -> Floats:
        return np.clip(coefficients, self.lower, self.upper)

    def balanced(self, coefficients: Floats) -> Floats:
        sides = np.array([np.maximum(coefficients, 0), np.minimum(coefficients, 0)])
        totals = np.abs(sides.sum(axis=1, keepdims=True))
        balanced: Floats = np.sum(sides * (totals.min(axis=0) / np.where(totals > 0, totals, 1)), axis=0)
        return balanced


@dataclass(frozen=True)
class CoupledMargins(Margins):
    """One dual vector for all columns: B = a * targets, 0 <= a <= cost, and B's columns sum to zero.

    The targets are the unit vertices of a simplex around the origin, so the last constraint says that
    every class has the same total of `a`.
    """

    labels: Ints
    """Each row's class, from 0."""
    cost: Floats
    """The upper bound of each row's dual variable."""

    @property
    def vertices(self) -> Floats:
        """Each class's code word."""
        return self.targets[np.unique(self.labels, return_index=True)[1]]

    def duals(self, coefficients: Floats) -> Floats:
        """Each row's dual variable."""
        duals: Floats = np.einsum("ij,ij->i", coefficients, self.targets)
        return duals

    def gain(self, coefficients: Floats) -> float:
        return float(self.duals(coefficients).sum())

    def loss(self, outputs: Floats) -> float:
        return float(self.cost @ np.maximum(1 - self.duals(outputs), 0))

    def best_bias(self, outputs: Floats) -> Floats:
        # The bias gives each class an offset, and these sum to zero. At the best one, every class has the
        # same total cost short of the margin, so the search is over that one total.
        shortfall = 1 - self.duals(outputs)
        order = np.lexsort((-shortfall, self.labels))
        by_class = np.split(order, np.flatnonzero(np.diff(self.labels[order])) + 1)
        totals = [np.cumsum(self.cost[rows]) for rows in by_class]
        most = min(total[-1] for total in totals)
        levels = np.unique(np.concatenate(totals))
        levels = levels[levels <= most]
        places = (rows[np.searchsorted(total, levels)] for rows, total in zip(by_class, totals, strict=True))
        offsets = np.column_stack([shortfall[rows] for rows in places])
        sums = offsets.sum(axis=1)
        after = int(np.searchsorted(-sums, 0))
        if after == 0:
            best = offsets[0] - sums[0] / len(by_class)
        elif after == len(levels):
            exhausted = np.array([total[-1] <= most * (1 + _TIE) for total in totals])
            best = offsets[-1] - sums[-1] * exhausted / exhausted.sum()
        else:
            share = sums[after - 1] / (sums[after - 1] - sums[after])
            best = offsets[after - 1] + share * (offsets[after] - offsets[after - 1])
        bias: Floats = np.linalg.lstsq(self.vertices, best, rcond=1e-9)[0]
        return bias

    def state(self) -> tuple[Any, Any, list[Any]]:
        import cvxpy as cp

        duals, total = cp.Variable(len(self.labels)), cp.Variable()
        members = (np.unique(self.labels)[:, None] == self.labels).astype(float)
        constraints = [duals >= 0, duals <= self.cost, members @ duals == total]
        return cp.multiply(duals[:, None], self.targets), cp.sum(duals), constraints

    def clipped(self, coefficients: Floats) -> Floats:
        return np.clip(self.duals(coefficients), 0, self.cost)[:, None] * self.targets

    def balanced(self, coefficients: Floats) -> Floats:
        classes = np.unique(self.labels, return_inverse=True)[1]
        totals = np.bincount(classes, self.duals(coefficients))
        balanced: Floats = coefficients * (totals.min() / np.where(totals > 0, totals, 1))[classes, None]
        return balanced


@dataclass(frozen=True)
class SquaredMargins(Margins):
    """Half the squared error, as in a least-squares SVM. B has no bounds, and its columns sum to zero."""

    cost: Floats
    """Of each entry of the targets. One with the cost 0 is left out."""

    @property
    def has_one_cost_per_row(self) -> bool:
        """Whether no entry is left out and all the columns have the same costs, so one system serves them."""
        return bool(self.cost.all() and (self.cost == self.cost[:, :1]).all())

    @property
    def _slack(self) -> Floats:
        return np.asarray(1 / np.where(self.cost > 0, self.cost, np.inf))

    @property
    def _shares(self) -> Floats:
        return np.asarray(self.cost / self.cost.sum(axis=0).clip(min=np.finfo(np.float64).tiny))

    def gain(self, coefficients: Floats) -> float:
        return float(np.sum(coefficients * (self.targets - coefficients * self._slack / 2)))

    def loss(self, outputs: Floats) -> float:
        return float(np.sum(self.cost * (self.targets - outputs) ** 2) / 2)

    def best_bias(self, outputs: Floats) -> Floats:
        return np.asarray(np.sum(self._shares * (self.targets - outputs), axis=0))

    def state(self) -> tuple[Any, Any, list[Any]]:
        import cvxpy as cp

        errors = cp.Variable(self.targets.shape)
        coefficients = cp.multiply(np.sqrt(self.cost), errors)
        gain = cp.sum(cp.multiply(self.targets, coefficients)) - cp.sum_squares(errors) / 2
        return coefficients, gain, [cp.sum(coefficients, axis=0) == 0]

    def clipped(self, coefficients: Floats) -> Floats:
        return np.where(self.cost > 0, coefficients, 0.0)

    def balanced(self, coefficients: Floats) -> Floats:
        return np.asarray(coefficients - self._shares * coefficients.sum(axis=0))


def _quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Where each row's running weight, by rising value, reaches its level; midway, if between two values."""
    counts = np.count_nonzero(weights, axis=1)
    order = np.argsort(np.where(weights > 0, values, np.inf), axis=1)[:, : max(counts.max(), 1)]
    running = np.cumsum(np.take_along_axis(weights, order, 1), axis=1)
    ends = np.column_stack([(running < levels[:, None] * side).sum(axis=1) for side in (1 - _TIE, 1 + _TIE)])
    places = np.take_along_axis(order, np.minimum(ends, np.maximum(counts - 1, 0)[:, None]), 1)
    return np.where(counts > 0, np.take_along_axis(values, places, 1).mean(axis=1), 0.0)


def definite_factor(kernel: Floats) -> Floats:
    """F with F F' = K, to state squares of: cvxpy.psd_wrap would call an indefinite problem solved."""
    values, vectors = np.linalg.eigh(kernel)
    if values[0] < -_DEFINITE_TOLERANCE * abs(values[-1]):
        raise SolverError(
            f"The kernel is indefinite (eigenvalues from {values[0]:.3g} to {values[-1]:.3g}), so the "
            "problem is not convex and cvxpy cannot state it. Use the default solver."
        )
    kept = values >= 1e-14 * values[-1]
    factor: Floats = vectors[:, kept] * np.sqrt(values[kept])
    return factor


@dataclass(frozen=True)
class MarginDual(ConvexProblem[Floats]):
    """Minimise 1/2 trace(B' K B) - gain(B) over the coefficients B that the margins allow."""

    kernel: Floats
    """K."""
    margins: Margins

    def objective(self, point: Floats) -> float:
        return float(np.sum(point * (self.kernel @ point)) / 2 - self.margins.gain(point))

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        factor = definite_factor(self.kernel)
        coefficients, gain, constraints = self.margins.state()
        program = cp.Problem(cp.Minimize(cp.sum_squares(factor.T @ coefficients) / 2 - gain), constraints)
        return Statement(program, lambda: self.margins.clipped(coefficients.value))
