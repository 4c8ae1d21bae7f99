"""The support vector dual at a fixed kernel."""

from dataclasses import dataclass

import numpy as np

from spanfuse.contracts.solver import ConvexProblem, Statement
from spanfuse.core.arrays import Floats
from spanfuse.errors import SolverError
from spanfuse.problems.margins import Margins

# Relative to the largest eigenvalue; a definite kernel computed in float32 stays within it.
_DEFINITE_TOLERANCE = 1e-6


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
