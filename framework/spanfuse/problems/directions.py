"""The step that makes a canonical direction sparse."""

from dataclasses import dataclass

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats


@dataclass(frozen=True)
class SparseDirection(ConvexProblem[Floats]):
    """Minimise penalty |w|_1 - pull' w over the vectors w of length at most 1."""

    pull: Floats
    """Each column's covariance with what the direction is to follow."""
    penalty: float

    def objective(self, point: Floats) -> float:
        return float(self.penalty * np.abs(point).sum() - self.pull @ point)

    def state(self) -> Statement[Floats]:
        import cvxpy as cp

        direction = cp.Variable(len(self.pull))
        objective = self.penalty * cp.norm1(direction) - self.pull @ direction
        program = cp.Problem(cp.Minimize(objective), [cp.norm2(direction) <= 1])
        return Statement(program, lambda: np.asarray(direction.value))
