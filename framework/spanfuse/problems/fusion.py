"""The convex form of ASKF: a margin and the weights of the spectrum, learned together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import SolverError
from spanfuse.problems.margins import Margins


@dataclass(frozen=True)
class Fusion:
    """A point of `SpectralFusion`."""

    coefficients: Floats
    """B, with a row for each sample."""
    weights: Floats
    """theta, one for each group."""
    primal: Floats | None = None
    """The model, with a row for each column of Z, if a solver has a better one than theta Z' B."""


@dataclass(frozen=True)
class SpectralFusion(ConvexProblem[Fusion]):
    """The margin dual at the best kernel Z diag(theta) Z', for theta >= 0 with sum(w theta^p) <= 1.

    The columns of Z fall into groups that share a theta, and w is each group's share of Z's squared norm.
    With u = |Z_group' B|^2 / w and 1/p + 1/q = 1, maximising over theta leaves

        minimise over B:   1/2 sum(w u^q)^(1/q) - gain(B)
    """

    factor: Floats
    """Z. A large one may be in single precision."""
    groups: Ints
    """For each column, its group among 0, 1, ... No group may be all zero."""
    p: float
    margins: Margins
    """The targets' side of the problem."""

    @cached_property
    def shares(self) -> Floats:
        """w."""
        mass = np.bincount(self.groups, np.einsum("ij,ij->j", self.factor, self.factor, dtype=np.float64))
        shares: Floats = mass / mass.sum()
        return shares

    @property
    def q(self) -> float:
        """The exponent that is conjugate to p."""
        return np.inf if self.p == 1 else 1 / (1 - 1 / self.p)

    def usage(self, projections: Floats) -> Floats:
        """u, from Z' B."""
        return np.bincount(self.groups, np.einsum("ij,ij->i", projections, projections)) / self.shares

    def mean(self, values: Floats, power: float) -> float:
        """sum(w values^power)^(1/power), without overflow."""
        largest = values.max()
        if largest == 0 or np.isinf(power):
            return float(largest)
        return float(largest * (self.shares @ (values / largest) ** power) ** (1 / power))

    def onto_ball(self, weights: Floats) -> Floats:
        """The weights, scaled so that sum(w theta^p) = 1."""
        size = self.mean(weights, self.p)
        return weights / size if size else np.ones_like(weights)

    def best_weights(self, projections: Floats) -> Floats:
        """The theta that maximises the dual, from Z' B. It is for p above 1."""
        usage = self.usage(projections)
        return self.onto_ball((usage / (usage.max() or 1)) ** (self.q - 1))

    def projections(self, coefficients: Floats) -> Floats:
        """Z' B."""
        return (coefficients.astype(self.factor.dtype).T @ self.factor).T.astype(np.float64)

    def primal(self, point: Fusion) -> Floats:
        """The model's weights, with a row for each column of Z."""
        if point.primal is not None:
            return point.primal
        return point.weights[self.groups, None] * self.projections(point.coefficients)

    def outputs(self, primal: Floats) -> Floats:
        """The training rows' scores under these weights, without the bias."""
        return (self.factor @ primal.astype(self.factor.dtype)).astype(np.float64)

    def objective(self, point: Fusion) -> float:
        """An upper bound on the optimum."""
        return self.dual_value(point.coefficients, self.projections(point.coefficients))

    def lower_bound(self, point: Fusion) -> float:
        """Minus the primal objective of the model at this point."""
        primal = self.primal(point)
        outputs = self.outputs(primal)
        return -self.primal_value(primal, point.weights, outputs + self.margins.best_bias(outputs))

    def dual_value(self, coefficients: Floats, projections: Floats) -> float:
        """`objective`, for a solver that has made the product on its own device."""
        return self.mean(self.usage(projections), self.q) / 2 - self.margins.gain(coefficients)

    def primal_value(self, primal: Floats, weights: Floats, outputs: Floats) -> float:
        """The outputs have their bias."""
        theta = np.maximum(weights[self.groups, None], np.finfo(np.float64).tiny)
        return float(np.sum(primal**2 / theta) / 2 + self.margins.loss(outputs))

    def state(self) -> Statement[Fusion]:
        import cvxpy as cp

        if 1 < self.p < 1.01 or 100 < self.p < np.inf:
            # cvxpy approximates the exponent by a fraction, and the weights are too sensitive to it there.
            raise SolverError(f"Through cvxpy, p must be 1, inf, or from 1.01 to 100, not {self.p:g}.")
        coefficients, gain, constraints = self.margins.state()
        scale = self.shares ** ((1 / self.q - 1) / 2)
        projections = (self.factor * scale[self.groups]).T @ coefficients
        if len(self.shares) == len(self.groups):
            norms = cp.norm(projections, 2, axis=1)[np.argsort(self.groups)]
        else:
            norms = cp.hstack([cp.norm(projections[self.groups == at], "fro") for at in range(len(scale))])
        size = cp.Variable()
        bound = (norms if self.p == 1 else cp.pnorm(norms, 2 * self.q)) <= size
        program = cp.Problem(cp.Minimize(cp.square(size) / 2 - gain), [*constraints, bound])

        def read() -> Fusion:
            found = self.margins.clipped(coefficients.value)
            if self.p == 1:
                # Here u only says which groups tie for the largest; the multipliers say how they share.
                return Fusion(found, self.onto_ball(np.maximum(bound.dual_value, 0) / self.shares))
            return Fusion(found, self.best_weights(self.factor.T @ found))

        return Statement(program, read)
