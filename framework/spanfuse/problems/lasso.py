"""The lasso with many targets, held as Gram matrices so that its size is free of the rows."""

from dataclasses import dataclass

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats


@dataclass(frozen=True)
class Lasso(ConvexProblem[Floats]):
    """Minimise |X - Z W|^2 / 2N + penalty sum |W|, less the constant |X|^2 / 2N."""

    gram: Floats
    """Z' Z / N."""
    cross: Floats
    """Z' X / N."""
    penalty: float

    def objective(self, point: Floats) -> float:
        return float(np.sum(point * (self.gram @ point / 2 - self.cross) + self.penalty * np.abs(point)))

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        values, vectors = np.linalg.eigh(self.gram)
        factor = vectors * np.sqrt(values.clip(min=0))
        weights = cp.Variable(self.cross.shape)
        fit = cp.sum_squares(factor.T @ weights) / 2 - cp.sum(cp.multiply(self.cross, weights))
        program = cp.Problem(cp.Minimize(fit + self.penalty * cp.sum(cp.abs(weights))))
        return Statement(program, lambda: np.asarray(weights.value))
