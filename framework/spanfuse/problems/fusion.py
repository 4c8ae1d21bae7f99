"""The convex form of ASKF: a margin and the weights of the spectrum, learned together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanfuse.arrays import Floats, Ints
from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.errors import SolverError
from spanfuse.problems.margins import Margins


@dataclass(frozen=True)
class Fusion:
    coefficients: Floats
    weights: Floats
    """theta, one for each group."""


@dataclass(frozen=True)
class SpectralFusion(ConvexProblem[Fusion]):
    """The margin dual at the best kernel Z diag(theta) Z', for theta >= 0 with sum(w theta^p) <= 1.

    The columns of Z fall into groups that share a theta, and w is each group's share of Z's squared norm.
    With u = |Z_group' B|^2 / w and 1/p + 1/q = 1, maximising over theta leaves

        minimise over B:   1/2 sum(w u^q)^(1/q) - gain(B)
    """

    factor: Floats
    groups: Ints
    """For each column, its group among 0, 1, ... No group may be all zero."""
    p: float
    margins: Margins

    @cached_property
    def shares(self) -> Floats:
        mass = np.bincount(self.groups, np.einsum("ij,ij->j", self.factor, self.factor))
        shares: Floats = mass / mass.sum()
        return shares

    @property
    def q(self) -> float:
        return np.inf if self.p == 1 else 1 / (1 - 1 / self.p)

    def usage(self, projections: Floats) -> Floats:
        """u, from Z' B."""
        usage: Floats = (
            np.bincount(self.groups, np.einsum("ij,ij->i", projections, projections)) / self.shares
        )
        return usage

    def mean(self, values: Floats, power: float) -> float:
        """sum(w values^power)^(1/power), without overflow."""
        largest = values.max()
        if largest == 0 or np.isinf(power):
            return float(largest)
        return float(largest * (self.shares @ (values / largest) ** power) ** (1 / power))

    def onto_ball(self, weights: Floats) -> Floats:
        size = self.mean(weights, self.p)
        return weights / size if size else np.ones_like(weights)

    def objective(self, point: Fusion) -> float:
        """An upper bound on the optimum."""
        usage = self.usage(self.factor.T @ point.coefficients)
        return self.mean(usage, self.q) / 2 - self.margins.gain(point.coefficients)

    def lower_bound(self, point: Fusion) -> float:
        """Minus the primal objective of the model at this point."""
        projections = self.factor.T @ point.coefficients
        primal = point.weights[self.groups, None] * projections
        outputs = self.factor @ primal
        loss = self.margins.loss(outputs + self.margins.best_bias(outputs))
        return float(-np.sum(primal * projections) / 2 - loss)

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
            usage = self.usage(self.factor.T @ found)
            return Fusion(found, self.onto_ball((usage / (usage.max() or 1)) ** (self.q - 1)))

        return Statement(program, read)
