"""Sequential minimal optimisation, alone or alternating with the weights of a spectrum."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import (
    Array,
    Context,
    Floats,
    Solution,
    SolverError,
    number_by_appearance,
    warn_stopped_early,
)
from spanfuse.problems import (
    CoupledMargins,
    Fusion,
    KernelRidge,
    MarginDual,
    SeparateMargins,
    SpectralFusion,
    SquaredMargins,
)
from spanfuse_plugins.kernels.bank import require_square
from spanfuse_plugins.solvers.margins import conjugate
from spanfuse_plugins.solvers.margins.admm import Admm
from spanfuse_plugins.solvers.margins.base import COARSE_GAP, MarginSolver, WeightAscent
from spanfuse_plugins.solvers.ridge.cholesky import Cholesky

# Compiled code cannot be interrupted, so it hands back control this often.
_STEPS_PER_CALL = 100_000
_CONJUGATE_FROM, _SINGLE_FROM = 400, 1000
_COARSEST_TOL, _FINEST_TOL = 0.1, 1e-10

# Loops that take a tolerance and a number of steps, and how to read the coefficients after them.
_Loops = tuple[Sequence[Callable[..., tuple[int, float]]], Callable[[], Floats]]


class _LastKernel(NamedTuple):
    """The kernel that a solution ended with, and with which the next C begins."""

    factor: Floats
    form: tuple[type, bool]
    """Its precision, and whether it is only a preconditioner."""
    kernel: Array


class Smo(MarginSolver):
    """Warm-started sequential minimal optimisation, at a fixed kernel or with a learned spectrum.

    The dual of the squared loss has no bounds, so it is solved in one step, by a Cholesky factor. From 400
    rows, its fusion takes conjugate gradient steps.
    """

    name: ClassVar[str] = "smo"

    tol: PositiveFloat = 1e-3
    """At a fixed kernel, the violation of the optimality conditions that may remain, as in libsvm."""
    gap: PositiveFloat = 1e-4
    """In fusion, the duality gap that may remain, relative to the objective."""
    max_iter: PositiveInt = 10_000_000
    """The most steps on one dual."""
    max_rounds: PositiveInt = 500
    """In fusion, the most updates of the weights."""
    on_gpu: Literal["admm", "smo"] = "admm"
    """One pair at a time cannot use a GPU, so there `admm` takes over fusion under the hinge."""

    def solve(
        self, problem: MarginDual | SpectralFusion, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Any]:
        # Not at a fixed kernel, whose cubic factorisation would be many times the work of all our steps.
        needs_admm = isinstance(problem, SpectralFusion) and not isinstance(problem.margins, SquaredMargins)
        if needs_admm and self.on_gpu == "admm" and not ctx.backend.on_host:
            return Admm(gap=self.gap).solve(problem, ctx, start)
        if isinstance(problem, SpectralFusion):
            return self._fuse(problem, ctx, start)
        coefficients, steps, converged = self._descend(problem, start.point if start else None, self.tol, ctx)
        if not converged:
            warn_stopped_early(f"smo stopped at max_iter = {self.max_iter:,}. Raise that, or lower C.")
        return Solution(coefficients, steps)

    def _fuse(self, problem: SpectralFusion, ctx: Context, start: Solution[Any] | None) -> Solution[Fusion]:
        (n_rows, width), given, backend = problem.factor.shape, problem.factor, ctx.backend
        require_square(n_rows, 3 + 2 * width / n_rows)
        dtype = np.float32 if self._needs_few_digits(problem) else np.float64
        problem = replace(problem, factor=np.asarray(given, np.result_type(given, dtype)))
        factor = backend.asarray(problem.factor.astype(dtype, copy=False))
        gap = max(self.gap, COARSE_GAP * ctx.rough)
        point, known = (start.point, start.memo) if start else (None, None)

        def kernel_at(weights: Floats) -> Array:
            roots = np.sqrt(weights[problem.groups], dtype=dtype)
            return backend.gram(factor if (roots == 1).all() else factor * backend.asarray(roots))

        is_smooth = n_rows >= _CONJUGATE_FROM and conjugate.suits(problem)
        # A preconditioner is not at the solution's weights, and serves only as one.
        if isinstance(known, _LastKernel) and known.factor is given and known.form == (dtype, is_smooth):
            kernel = known.kernel
        else:
            kernel = kernel_at(WeightAscent(problem, point).weights)
        if is_smooth:
            begin = point and point.coefficients
            point, steps = conjugate.descend(problem, factor, kernel, begin, gap / 2, backend)
            if (upper := problem.objective(point)) - problem.lower_bound(point) <= gap * abs(upper):
                return Solution(point, steps, _LastKernel(given, (dtype, True), kernel))
            kernel = kernel_at(WeightAscent(problem, point).weights)
        point, rounds, kernel = self._alternate(problem, kernel, kernel_at, point, gap, ctx)
        return Solution(point, rounds, _LastKernel(given, (dtype, False), kernel))

    def _alternate(
        self,
        problem: SpectralFusion,
        kernel: Array,
        kernel_at: Callable[[Floats], Array],
        start: Fusion | None,
        gap: float,
        ctx: Context,
    ) -> tuple[Fusion, int, Array]:
        """Solve the dual and update the weights in turn. Return the point, the rounds and the last kernel."""
        ascent, tol = WeightAscent(problem, start), _COARSEST_TOL
        coefficients = start.coefficients if start else None
        for rounds in range(1, self.max_rounds + 1):  # noqa: B007
            dual = MarginDual(ctx.backend.to_numpy(kernel), problem.margins)
            coefficients, _, converged = self._descend(dual, coefficients, tol, ctx)
            projections = problem.projections(coefficients)
            point = Fusion(coefficients, ascent.weights, ascent.weights[problem.groups, None] * projections)
            upper, lower = problem.dual_value(coefficients, projections), problem.lower_bound(point)
            allowed = gap * abs(upper)
            if upper - lower <= allowed or not converged:
                break
            # The gap is the weights' part plus the dual's, which is solved only as finely as that calls for.
            weights_gap = upper - dual.objective(coefficients)
            dual_gap, wanted = upper - lower - weights_gap, max(weights_gap, allowed)
            if dual_gap > wanted / 2:
                tol = max(tol * max(wanted / dual_gap / 4, 0.01), _FINEST_TOL)
            if weights_gap > allowed / 4:
                ascent.step(projections)
                kernel = kernel_at(ascent.weights)
        if upper - lower > allowed:
            warn_stopped_early(
                f"smo stopped after {rounds} rounds with a gap of {upper - lower:.3g} on an objective "
                f"of {upper:.6g}. Raise its {'max_rounds' if converged else 'max_iter'} or its gap."
            )
        return replace(point, primal=None), rounds, kernel

    def _needs_few_digits(self, problem: SpectralFusion) -> bool:
        """Tell whether a large kernel's ridge dwarfs single precision."""
        if not isinstance(problem.margins, SquaredMargins) or len(problem.factor) < _SINGLE_FROM:
            return False
        return bool(self.gap >= 1e-5 and problem.margins.cost.max() * np.sum(problem.factor[0] ** 2) < 1e3)

    def _descend(
        self, problem: MarginDual, start: Floats | None, tol: float, ctx: Context
    ) -> tuple[Floats, int, bool]:
        """Return the coefficients, the steps taken, and whether `tol` was met."""
        if isinstance(margins := problem.margins, SquaredMargins):
            return _solve_squared(problem.kernel, margins, ctx), 1, True
        # One array type for the compiled loops, so that they are compiled once.
        kernel = np.require(problem.kernel, np.float64, ["C", "W"])
        start = np.zeros(margins.targets.shape) if start is None else start
        prepare: Any = _coupled_loop if isinstance(margins, CoupledMargins) else _column_loops
        loops, read = prepare(kernel, margins, start)
        total, converged = 0, True
        for loop in loops:
            steps, violation = 0, np.inf
            while violation > tol and steps < self.max_iter:
                taken, violation = loop(tol, min(_STEPS_PER_CALL, self.max_iter - steps))
                steps += taken
            total, converged = total + steps, converged and violation <= tol
        return read(), total, converged


def _solve_squared(kernel: Floats, margins: SquaredMargins, ctx: Context) -> Floats:
    """Solve a kernel ridge regression for all the columns at once, or for each if their rows differ."""
    cost, targets = margins.cost, margins.targets
    if margins.has_one_cost_per_row:
        return Cholesky().solve(KernelRidge(kernel, targets, cost[:, 0], 1.0), ctx).point.weights
    found = np.zeros(cost.shape)
    for at in np.flatnonzero(cost.any(axis=0)):
        own = np.ix_(rows := np.flatnonzero(cost[:, at]), [at])
        found[own] = _solve_squared(kernel[np.ix_(rows, rows)], SquaredMargins(targets[own], cost[own]), ctx)
    return found


def _column_loops(kernel: Floats, margins: SeparateMargins, start: Floats) -> _Loops:
    from spanfuse_plugins.solvers.margins.smo_loops import separate

    # The steps depend on which class is +1, so each column is turned until its first target is positive.
    targets = margins.targets
    signs = np.where(targets[(targets != 0).argmax(axis=0), np.arange(targets.shape[1])] < 0, -1.0, 1.0)
    bounds = np.where(signs > 0, [margins.lower, margins.upper], [-margins.upper, -margins.lower])
    arrays = np.array([signs * start, signs * (_outputs(kernel, start) - targets), *bounds], np.float64)
    # For each column: its values, their gradient, and the lower and the upper bounds.
    columns = np.ascontiguousarray(arrays.transpose(2, 0, 1))
    loops = [partial(separate, kernel, column, float(margins.epsilon)) for column in columns]
    return loops, lambda: signs * columns[:, 0].T


def _coupled_loop(kernel: Floats, margins: CoupledMargins, start: Floats) -> _Loops:
    from spanfuse_plugins.solvers.margins.smo_loops import SortedRows, coupled

    classes = number_by_appearance(margins.labels)
    order = np.argsort(classes, kind="stable")
    _, starts, labels = np.unique(classes[order], return_index=True, return_inverse=True)
    duals, cost = margins.duals(start)[order], margins.cost[order]
    # The round trip through the coefficients moves a variable off its bound by a rounding error.
    duals = np.where(duals > cost * (1 - 1e-14), cost, duals)
    gradient = margins.duals(_outputs(kernel, start))[order] - 1
    vertices = margins.targets[order[starts]]
    rows = SortedRows(order, labels, np.append(starts, len(order)), vertices @ vertices.T)
    loop = partial(coupled, kernel, rows, duals, gradient, cost)
    return [loop], lambda: duals[np.argsort(order), None] * margins.targets


def _outputs(kernel: Floats, coefficients: Floats) -> Floats:
    outputs = kernel @ coefficients
    if not np.isfinite(outputs).all():
        raise SolverError("smo was given a kernel or a start that is not finite.")
    return outputs
