"""The margin problems by ADMM, which needs only matrix products: for a GPU, and for very many rows."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Floats, Solution, Solver, SolverError, warn_stopped_early
from spanfuse.problems import Fusion, MarginDual, SpectralFusion
from spanfuse_plugins.solvers.margins.admm_steps import Factor, Splitting, of_kernel
from spanfuse_plugins.solvers.margins.known import require_known
from spanfuse_plugins.solvers.margins.weight_ascent import WeightAscent
from spanfuse_plugins.solvers.ridge.primal import with_ridge

# Between them lie a check of the gap and perhaps a factorisation, which cost about as much as a few steps.
_STEPS_PER_ROUND = 10
_FINE_GAP, COARSE_GAP, _COARSE_FROM = 1e-4, 1e-2, 10_000
# Relative to the trace. A definite kernel that was computed in single precision stays within it.
_DEFINITE_TOLERANCE = 1e-7


class IndefiniteError(SolverError):
    """The problem is not convex."""


class Admm(Solver):
    """The alternating direction method of multipliers, for all columns of the code at once.

    It runs on the backend's device, and forms no kernel from a spectrum with fewer eigenpairs than rows.
    """

    name: ClassVar[str] = "admm"
    solves: ClassVar[tuple[type, ...]] = (MarginDual, SpectralFusion)

    gap: PositiveFloat | Literal["auto"] = "auto"
    """The duality gap that may remain, relative to the objective.

    `auto` is 0.0001, and 0.01 from 10,000 rows, where the predictions have long settled by then."""
    max_iter: PositiveInt = 20_000
    """The most steps."""

    def solve(
        self, problem: MarginDual | SpectralFusion, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Any]:
        require_known(problem.margins, self.name)
        point = start.point if start else None
        usual = COARSE_GAP if len(problem.margins.targets) >= _COARSE_FROM else _FINE_GAP
        allowed = max(usual if self.gap == "auto" else self.gap, COARSE_GAP * ctx.rough)
        run = (
            _Fusing(problem, point, ctx)
            if isinstance(problem, SpectralFusion)
            else _Fixed(problem, point, ctx)
        )
        with ctx.progress.task("ADMM"):
            for steps in range(_STEPS_PER_ROUND, self.max_iter + _STEPS_PER_ROUND, _STEPS_PER_ROUND):
                for _ in range(_STEPS_PER_ROUND):
                    run.splitting.step()
                point, upper, lower = run.bounded()
                if not np.isfinite(upper - lower):
                    raise SolverError("admm was given a kernel or a start that is not finite.")
                if upper - lower <= allowed * abs(upper) or lower == 0:
                    return Solution(point, steps)
                run.renew()
        warn_stopped_early(
            f"admm stopped after {steps:,} steps with a gap of {upper - lower:.3g} on an objective of "
            f"{upper:.6g}. Raise its max_iter or its gap."
        )
        return Solution(point, steps)


class _Fixed:
    def __init__(self, problem: MarginDual, start: Floats | None, ctx: Context) -> None:
        self.margins, self.backend, self.kernel = (
            problem.margins,
            ctx.backend,
            ctx.backend.asarray(problem.kernel),
        )
        trace = float(np.abs(problem.kernel.diagonal()).sum()) or 1.0
        try:
            self.backend.cholesky(with_ridge(self.kernel, _DEFINITE_TOLERANCE * trace, self.backend))
        except np.linalg.LinAlgError:
            raise IndefiniteError("The kernel is indefinite, which admm cannot take. Use smo.") from None
        self.splitting = Splitting(self.margins, start, trace / len(self.kernel), self.backend)
        self.splitting.use(of_kernel(self.kernel, self.splitting.rho, self.backend))

    def bounded(self) -> tuple[Floats, float, float]:
        """A feasible point, its objective, and a lower bound on the optimum."""
        point = self.splitting.feasible()
        outputs = self.backend.to_numpy(self.kernel @ self.backend.asarray(point))
        half = float(np.sum(point * outputs)) / 2
        loss = self.margins.loss(outputs + self.margins.best_bias(outputs))
        return point, half - self.margins.gain(point), -half - loss

    def renew(self) -> None:
        if self.splitting.adapt():
            self.splitting.use(of_kernel(self.kernel, self.splitting.rho, self.backend))


class _Fusing:
    """The weights move between the rounds, long before the dual is solved for them."""

    def __init__(self, problem: SpectralFusion, start: Fusion | None, ctx: Context) -> None:
        self.problem, self.backend, self.factor = problem, ctx.backend, Factor(problem.factor, ctx.backend)
        self.ascent = WeightAscent(problem, start.weights if start else np.ones(len(problem.shares)))
        self.splitting = Splitting(problem.margins, start.coefficients if start else None, 1.0, ctx.backend)
        self._factorise()

    def bounded(self) -> tuple[Fusion, float, float]:
        """The model comes from the free copy. The boxed one's small errors grow with the top eigenvalues."""
        problem, backend, splitting, weights = self.problem, self.backend, self.splitting, self.ascent.weights
        boxed = splitting.feasible()
        both = backend.xp.concat([splitting.free, backend.asarray(boxed)], axis=1)
        self._projections, of_boxed = np.hsplit(backend.to_numpy(self.factor.project(both)), 2)
        primal = weights[problem.groups, None] * self._projections
        outputs = backend.to_numpy(self.factor.expand(backend.asarray(primal)) + splitting.bias)
        return (
            Fusion(boxed, weights, primal),
            problem.dual_value(boxed, of_boxed),
            -problem.primal_value(primal, weights, outputs),
        )

    def renew(self) -> None:
        before = self.ascent.weights
        self.ascent.step(self._projections)
        if self.splitting.adapt() or not np.array_equal(before, self.ascent.weights):
            self._factorise()

    def _factorise(self) -> None:
        theta = self.ascent.weights[self.problem.groups]
        self.splitting.use(self.factor.resolvent(theta, self.splitting.rho))
