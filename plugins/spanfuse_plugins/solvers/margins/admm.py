"""The margin problems by ADMM, which needs only matrix products: for a GPU, and for very many rows."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Backend, Context, Floats, Solution, SolverError, warn_stopped_early
from spanfuse.problems import Fusion, MarginDual, SpectralFusion
from spanfuse_plugins.solvers.margins.admm_steps import STEPS_PER_ROUND, Factor, Splitting, kernel_resolvent
from spanfuse_plugins.solvers.margins.base import COARSE_GAP, MarginSolver
from spanfuse_plugins.solvers.margins.weight_ascent import WeightAscent
from spanfuse_plugins.solvers.ridge.primal import with_ridge

_FINE_GAP, _COARSE_FROM = 1e-4, 10_000
# Relative to the trace. A definite kernel that was computed in single precision stays within it.
_DEFINITE_TOLERANCE = 1e-7

Rounds = Iterator[tuple[Any, float, float]]
"""After each round of steps: a feasible point, its objective, and a lower bound on the optimum."""


class Admm(MarginSolver):
    """The alternating direction method of multipliers, for all columns of the code at once.

    It runs on the backend's device, and forms no kernel from a spectrum with fewer eigenpairs than rows.
    """

    name: ClassVar[str] = "admm"

    gap: PositiveFloat | Literal["auto"] = "auto"
    """The duality gap that may remain, relative to the objective.

    `auto` is 0.0001, and 0.01 from 10,000 rows, where the predictions have long settled by then."""
    max_iter: PositiveInt = 20_000
    """The most steps."""

    def solve(
        self, problem: MarginDual | SpectralFusion, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Any]:
        usual = COARSE_GAP if len(problem.margins.targets) >= _COARSE_FROM else _FINE_GAP
        allowed = max(usual if self.gap == "auto" else self.gap, COARSE_GAP * ctx.rough)
        run: Any = _fuse if isinstance(problem, SpectralFusion) else _solve_dual
        rounds = run(problem, start and start.point, ctx.backend)
        with ctx.progress.task("ADMM"):
            for steps in range(STEPS_PER_ROUND, self.max_iter + STEPS_PER_ROUND, STEPS_PER_ROUND):
                point, upper, lower = next(rounds)
                if not np.isfinite(upper - lower):
                    raise SolverError("admm was given a kernel or a start that is not finite.")
                if upper - lower <= allowed * abs(upper) or lower == 0:
                    return Solution(point, steps)
        warn_stopped_early(
            f"admm stopped after {steps:,} steps with a gap of {upper - lower:.3g} on an objective of "
            f"{upper:.6g}. Raise its max_iter or its gap."
        )
        return Solution(point, steps)


def _solve_dual(problem: MarginDual, start: Floats | None, backend: Backend) -> Rounds:
    margins, kernel = problem.margins, backend.asarray(problem.kernel)
    trace = float(np.abs(problem.kernel.diagonal()).sum()) or 1.0
    try:
        backend.cholesky(with_ridge(kernel, _DEFINITE_TOLERANCE * trace, backend))
    except np.linalg.LinAlgError:
        raise SolverError("The kernel is indefinite, which admm cannot take. Use smo.") from None
    splitting, is_stale = Splitting(margins, start, trace / len(kernel), backend), True
    while True:
        if is_stale:
            splitting.use(kernel_resolvent(kernel, splitting.rho, backend))
        point = splitting.run_round()
        outputs = backend.to_numpy(kernel @ backend.asarray(point))
        half = float(np.sum(point * outputs)) / 2
        yield point, half - margins.gain(point), -half - margins.loss(outputs + margins.best_bias(outputs))
        is_stale = splitting.adapt()


def _fuse(problem: SpectralFusion, start: Fusion | None, backend: Backend) -> Rounds:
    """Move the spectrum's weights between the rounds, long before the dual is solved for them."""
    factor, ascent, is_stale = Factor(problem.factor, backend), WeightAscent(problem, start), True
    splitting = Splitting(problem.margins, start.coefficients if start else None, 1.0, backend)
    while True:
        weights = ascent.weights
        if is_stale:
            splitting.use(factor.resolvent(weights[problem.groups], splitting.rho))
        boxed = splitting.run_round()
        both = backend.xp.concat([splitting.free, backend.asarray(boxed)], axis=1)
        of_free, of_boxed = np.hsplit(backend.to_numpy(factor.project(both)), 2)
        # The model comes from the free copy. The boxed one's small errors grow with the top eigenvalues.
        primal = weights[problem.groups, None] * of_free
        outputs = backend.to_numpy(factor.expand(backend.asarray(primal)) + splitting.bias)
        lower = -problem.primal_value(primal, weights, outputs)
        yield Fusion(boxed, weights, primal), problem.dual_value(boxed, of_boxed), lower
        ascent.step(of_free)
        is_stale = splitting.adapt() or not np.array_equal(weights, ascent.weights)
