"""Weighted ridge regression on a kernel."""

from dataclasses import dataclass

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats
from spanfuse.problems.margin_dual import definite_factor
from spanfuse.problems.ridge import Coefficients


@dataclass(frozen=True)
class KernelRidge(ConvexProblem[Coefficients]):
    """Minimise sum_i weight_i |K_i B + b - y_i|^2 + penalty trace(B' K B). The bias is not penalised."""

    kernel: Floats
    """K."""
    targets: Floats
    """y, with a column for each output."""
    weight: Floats
    """One for each row."""
    penalty: float

    @property
    def centre(self) -> Floats:
        """The targets' weighted mean."""
        return self.weight @ self.targets / float(self.weight.sum())

    def objective(self, point: Coefficients) -> float:
        outputs = self.kernel @ point.weights
        errors = np.sum((outputs + point.bias - self.targets) ** 2, axis=1)
        return float(self.weight @ errors + self.penalty * np.sum(point.weights * outputs))

    def state(self) -> Statement[Coefficients]:
        import cvxpy as cp

        # The dual, in which B is unique even where K is singular.
        duals, slack = cp.Variable(self.targets.shape), (self.penalty / self.weight)[:, None]
        squares = cp.sum_squares(definite_factor(self.kernel).T @ duals)
        squares += cp.sum_squares(cp.multiply(np.sqrt(slack), duals))
        objective = cp.Minimize(squares - 2 * cp.sum(cp.multiply(self.targets, duals)))

        def read() -> Coefficients:
            bias = self.weight @ (self.targets - self.kernel @ duals.value) / self.weight.sum()
            return Coefficients(duals.value, bias, self.penalty)

        return Statement(cp.Problem(objective, [cp.sum(duals, axis=0) == 0]), read)
