"""Fusion under the squared loss by conjugate gradients on its dual, which is smooth.

An update of the weights needs a new kernel, at rows^2 x features. A step here costs rows x features, and one
kernel serves all the steps as their preconditioner.
"""

import numpy as np

from spanfuse.api import Array, Backend, Floats
from spanfuse.problems import Fusion, SpectralFusion, SquaredMargins
from spanfuse_plugins.solvers.ridge.cholesky import solve_factored

# Below this p, the dual is too near to having kinks.
_LEAST_P = 1.5
_MOST_STEPS = 200


def suits(problem: SpectralFusion) -> bool:
    """Tell whether the dual is smooth, and all its columns have the same rows."""
    if not isinstance(margins := problem.margins, SquaredMargins):
        return False
    return problem.p >= _LEAST_P and margins.has_one_cost_per_row


def descend(
    problem: SpectralFusion, factor: Array, kernel: Array, start: Floats | None, gap: float, backend: Backend
) -> tuple[Fusion, int]:
    """Return a point and the steps to it. It is within the relative `gap`, unless the steps ran out.

    `factor` is Z on the backend, and `kernel` is Z diag(theta) Z' there, for any weights near the best.
    """
    margins, xp = problem.margins, backend.xp
    assert isinstance(margins, SquaredMargins)
    slack, rows = 1 / margins.cost[:, :1], backend.asarray(np.arange(len(kernel)))
    system = xp.astype(kernel, xp.float64)
    system[rows, rows] += backend.asarray(slack[:, 0])
    lower = backend.cholesky(system)

    def times(matrix: Array, right: Floats) -> Floats:
        product = xp.astype(backend.asarray(right), matrix.dtype).T @ matrix.T
        return backend.to_numpy(product).T.astype(np.float64)

    def solved(sides: Floats) -> Floats:
        return backend.to_numpy(solve_factored(lower, backend.asarray(sides), backend))

    # Every direction is taken back along this one, until its columns sum to zero.
    of_ones = solved(np.ones_like(slack))
    coefficients = np.zeros(margins.targets.shape) if start is None else start
    projections, direction = times(factor.T, coefficients), np.zeros(coefficients.shape)
    last_descent, last_size = direction, np.inf
    for steps in range(_MOST_STEPS):  # noqa: B007
        weights = problem.best_weights(projections)
        primal = weights[problem.groups, None] * projections
        outputs = times(factor, primal)
        upper = problem.dual_value(coefficients, projections)
        if (
            upper + problem.primal_value(primal, weights, outputs + margins.best_bias(outputs))
            <= -gap * upper
        ):
            break
        residual = margins.targets - slack * coefficients - outputs
        descent = solved(residual)
        descent -= of_ones * (descent.sum(axis=0) / of_ones.sum())
        # Polak and Ribiere's rule, which starts afresh where it would go backwards.
        direction = descent + max(np.vdot(residual, descent - last_descent) / last_size, 0) * direction
        last_descent, last_size = descent, float(np.vdot(residual, descent))
        change = times(factor.T, direction)
        slope, bend = np.vdot(direction, outputs + residual), np.vdot(direction, slack * direction)
        if np.vdot(direction, residual) <= 0:
            break
        length = _best_length(problem, projections, change, float(slope), float(bend))
        coefficients, projections = coefficients + length * direction, projections + length * change
    return Fusion(coefficients, weights), steps


def _best_length(
    problem: SpectralFusion, projections: Floats, change: Floats, slope: float, bend: float
) -> float:
    """Minimise the dual along a line, on which the gain has this `slope` and `bend`. It needs no product."""
    from scipy.optimize import brentq

    def derivative(length: float) -> float:
        moved = projections + length * change
        rise = np.vdot(problem.best_weights(moved)[problem.groups, None] * moved, change)
        return float(rise + length * bend - slope)

    if derivative(0) >= 0:
        return 0.0
    longest = 1.0
    while derivative(longest) < 0:
        longest *= 4
    return float(brentq(derivative, 0, longest, rtol=1e-3))
