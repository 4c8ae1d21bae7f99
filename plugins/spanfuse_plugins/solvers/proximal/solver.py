"""The solver `proximal`, and the loop over the multipliers of smoothed parts."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Loss, Penalty, Solution, Solver, SolverError, SpecError, warn_stopped_early
from spanfuse.problems import Coefficients, LinearFit

# Factors on the tolerance: for fits that only compare settings, and for gradient steps under multipliers.
_ROUGH, _SLOW = 100, 10
# From here, matrix products beat a descent that visits each weight in turn.
_MANY_OUTPUTS = 48


def unsupported(loss: Loss | None, penalties: Sequence[Penalty]) -> str | None:
    """Why `proximal` cannot take these parts, if it cannot."""
    for part in filter(None, (loss, *penalties)):
        if not (part.offers("gradient") or part.offers("prox")):
            return (
                f"the solver 'proximal' needs a gradient or a prox of the {part.kind} {part.name!r}, "
                "written for "
                "its own expression. Add one, or use the solver auto, clarabel or scs"
            )
    return None


class Proximal(Solver):
    """For a loss and penalties that each have a gradient or a proximal step.

    With `l1`, `l2`, `group`, `non-negative` and `agreement` it takes Newton steps by coordinate descent on a
    working set of columns. With other penalties it takes accelerated gradient steps. A loss with kinks, and
    penalties whose proximal steps do not combine, are met by an augmented Lagrangian.
    """

    name: ClassVar[str] = "proximal"
    solves: ClassVar[tuple[type, ...]] = (LinearFit,)

    tol: PositiveFloat = 1e-7
    """On the largest violation of the optimality conditions, relative to the loss's first gradient."""
    max_iter: PositiveInt = 20_000
    """The most gradient steps. A Newton step counts as twenty."""

    def solve(
        self, problem: LinearFit, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        solution, is_done = self.attempt(problem, ctx, start)
        if not is_done:
            warn_stopped_early(
                f"proximal stopped at max_iter with a residual of {solution.optimality['residual']:.2g}. "
                "Standardise the columns, or raise its max_iter or tol."
            )
        return solution

    def attempt(
        self, problem: LinearFit, ctx: Context, start: Solution[Any] | None
    ) -> tuple[Solution[Coefficients], bool]:
        """With whether it reached its tolerance."""
        from spanfuse_plugins.solvers.proximal.accelerated import AcceleratedGradient
        from spanfuse_plugins.solvers.proximal.newton import ProximalNewton
        from spanfuse_plugins.solvers.proximal.separable import Separable
        from spanfuse_plugins.solvers.proximal.smoothing import SmoothLoss

        if cause := unsupported(problem.loss, problem.penalties):
            raise SpecError(f"{cause[0].upper()}{cause[1:]}.")
        zeros = np.zeros((problem.design.rows.shape[1], problem.shape[1]))
        weights, bias = (start.point.weights, start.point.bias) if start else (zeros, problem.constant)
        multipliers = start.memo if start and isinstance(start.memo, list) else []
        with np.errstate(over="ignore", invalid="ignore"):
            loss, separable = (
                SmoothLoss(problem, multipliers[0] if multipliers else None),
                Separable.of(problem) if problem.shape[1] < _MANY_OUTPUTS else None,
            )
            method = (
                ProximalNewton(problem, loss, weights, bias, separable)
                if separable
                else AcceleratedGradient(problem, loss, weights, bias)
            )
            for term, multiplier in zip(method.smoothed, multipliers[1:], strict=False):
                term.multiplier = multiplier
            is_exact = not (loss.has_kinks or method.smoothed)
            tol = self.tol * (_ROUGH if ctx.rough else 1) * (1 if is_exact or separable else _SLOW)
            inner = tol if is_exact else 1e-2
            while True:
                residual = method.minimise(inner, self.max_iter)
                miss = max(loss.updated(method.outputs) if loss.has_kinks else 0.0, method.updated())
                if not (residual := float(np.maximum(residual, miss))) > tol or method.steps >= self.max_iter:
                    break
                method.steps += 1
                inner = max(tol, min(0.8 * inner, miss / 10))
                loss.step = max(loss.step / 3, method.least_step / loss.bend)
        if not np.isfinite(residual):
            raise SolverError("proximal met values that are not finite. Standardise the columns.")
        memo = [loss.multiplier, *(term.multiplier for term in method.smoothed)]
        return Solution(
            Coefficients(*method.point()), method.steps, memo, {"residual": residual}
        ), residual <= tol
