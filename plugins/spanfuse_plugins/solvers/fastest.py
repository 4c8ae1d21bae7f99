"""Pick the solver that suits a linear model's loss and penalties."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Context, Solution, Solver, SolverError, slot
from spanfuse.problems import Coefficients, LinearFit, SeparateMargins, SpectralFusion
from spanfuse_plugins.objectives.group import Spectral
from spanfuse_plugins.objectives.losses import EpsilonInsensitive, Hinge, Pinball
from spanfuse_plugins.solvers.conic import Clarabel
from spanfuse_plugins.solvers.margins.smo import Smo
from spanfuse_plugins.solvers.proximal.solver import Proximal

# Up to this many entries of the design, times the outputs, Clarabel takes seconds at most.
_SMALL = 300_000


class Fastest(Solver):
    """The fastest solver that solves exactly the objective as written.

    That is `smo` for a support vector loss under `spectral` alone, `proximal` if every part has a gradient
    or a proximal step, and otherwise `clarabel`. It also takes over a small problem on which `proximal`
    stalls.
    """

    name: ClassVar[str] = "auto"
    solves: ClassVar[tuple[type, ...]] = (LinearFit,)

    prefer: list[Solver] = slot([])
    """Solvers to try first. One that does not take the loss and the penalties is passed over."""

    def solve(
        self, problem: LinearFit, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        for solver in self.prefer:
            if isinstance(problem, solver.solves) and not solver.reason_against(problem):
                return replace(solver.solve(problem, ctx, start), solver=solver.name)
        if found := _by_smo(problem, ctx):
            return replace(found, solver=Smo.name)
        if Proximal().refusal(problem):
            return replace(Clarabel().solve(problem, ctx), solver=Clarabel.name)
        if problem.design.rows.size * problem.shape[1] <= _SMALL:
            start, has_converged = Proximal().attempt(problem, ctx, start)
            if has_converged:
                return replace(start, solver=Proximal.name)
            with suppress(SolverError):
                return replace(Clarabel().solve(problem, ctx), solver=Clarabel.name)
        return replace(Proximal().solve(problem, ctx, start), solver=Proximal.name)


def _by_smo(problem: LinearFit, ctx: Context) -> Solution[Coefficients] | None:
    """Solve the problem as a `SpectralFusion`, if it is one.

    The solution's `memo` is the dual variables, and the kernel's weight of each column.
    """
    loss, terms = problem.loss, list(problem.terms())
    if len(terms) != 1 or not problem.intercept or type(loss) not in (Hinge, Pinball, EpsilonInsensitive):
        return None
    penalty, strength, _, design = terms[0]
    if type(penalty) is not Spectral or design is not problem.design or not design.rows.any(axis=0).all():
        return None
    (groups, _, _, size), unit = penalty.layout(design), problem.output_scale
    cost, targets = design.weight / strength / unit, (problem.targets - problem.constant) / unit
    if isinstance(loss, Hinge):
        margins = SeparateMargins.for_signs(targets, cost)
    elif isinstance(loss, Pinball):
        bound = cost[:, None] * np.ones(targets.shape)
        margins = SeparateMargins(targets, (loss.quantile - 1) * bound, loss.quantile * bound)
    else:
        margins = SeparateMargins.for_values(targets, cost, dict(loss)["epsilon"] / unit)
    fusion = SpectralFusion(design.rows / np.sqrt(size), groups, penalty.p, margins)
    found = Smo().solve(fusion, ctx)
    primal = fusion.primal(found.point)
    bias = unit * margins.best_bias(fusion.outputs(primal)) + problem.constant
    gap = max(fusion.objective(found.point) - fusion.lower_bound(found.point), 0.0) * strength * unit**2
    memo = unit * found.point.coefficients, found.point.weights[groups] / size
    return Solution(Coefficients(unit * primal / np.sqrt(size), bias), found.iterations, memo, {"gap": gap})
