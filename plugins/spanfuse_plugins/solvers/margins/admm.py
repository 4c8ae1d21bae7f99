"""The margin problems by ADMM, which needs only matrix products: for a GPU, and for very many rows.

ADMM splits the coefficients into a free copy, whose columns sum to zero and which bears the quadratic term,
and a boxed copy. A step is one solve with K + rho I, which all columns share, and one clip.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Solution, SolverError, warn_stopped_early
from spanfuse.problems import (
    CoupledMargins,
    Fusion,
    MarginDual,
    Margins,
    SeparateMargins,
    SpectralFusion,
    SquaredMargins,
)
from spanfuse_plugins.solvers.margins.base import COARSE_GAP, MarginSolver, WeightAscent
from spanfuse_plugins.solvers.ridge.primal import with_ridge

# Between rounds lie a check of the gap and perhaps a factorisation, which cost as much as a few steps.
_STEPS_PER_ROUND = 10
_RELAXATION = 1.7
# rho is moved when the copies' distance and the boxed copy's step are this far out of balance.
_IMBALANCE, _MOST_RHO_FACTOR, _RHO_RANGE = 1.5, 5.0, 1e3
_GRAM_ROWS = 4096

Resolvent = Callable[[Array], Array]
"""Multiplies by the inverse of K + rho I."""

_FINE_GAP, _COARSE_FROM = 1e-4, 10_000
# Relative to the trace. A definite kernel that was computed in single precision stays within it.
_DEFINITE_TOLERANCE = 1e-7

Rounds = Iterator[tuple[Any, float, float]]
"""After each round of steps: a feasible point, its objective, and a lower bound on the optimum."""


def kernel_resolvent(kernel: Array, rho: float, backend: Backend) -> Resolvent:
    root = _inverse_root(kernel, rho, backend)
    return lambda right: root.T @ (root @ right)


class Factor:
    """Z, for the kernels Z diag(theta) Z'. With more rows than columns, these are never formed."""

    def __init__(self, values: Floats, backend: Backend) -> None:
        self.values, self.backend, self.gram = backend.asarray(values), backend, None
        if values.shape[0] > values.shape[1]:
            starts = range(0, len(values), _GRAM_ROWS)
            self.gram = sum(self._double(backend.gram(self.values[at : at + _GRAM_ROWS].T)) for at in starts)

    def project(self, coefficients: Array) -> Array:
        """Z' B."""
        return self._double(self._narrowed(coefficients).T @ self.values).T

    def expand(self, primal: Array) -> Array:
        """Z W."""
        return self._double(self.values @ self._narrowed(primal))

    def resolvent(self, theta: Floats, rho: float) -> Resolvent:
        backend, scale = self.backend, self.backend.asarray(np.sqrt(theta))
        if self.gram is None:
            return kernel_resolvent(backend.gram(self.values * scale), rho, backend)
        # Woodbury's identity.
        root = _inverse_root(self.gram * scale * scale[:, None], rho, backend) * scale
        return lambda right: (right - self.expand(root.T @ (root @ self.project(right)))) / rho

    def _double(self, values: Array) -> Array:
        return self.backend.xp.astype(values, self.backend.xp.float64, copy=False)

    def _narrowed(self, values: Array) -> Array:
        return self.backend.xp.astype(values, self.values.dtype, copy=False)


def _inverse_root(matrix: Array, rho: float, backend: Backend) -> Array:
    """Invert the Cholesky factor: products run in parallel, where a triangular solve goes row by row."""
    identity = backend.xp.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
    return backend.solve_triangular(backend.cholesky(with_ridge(matrix, rho, backend)), identity)


class Splitting:
    """The state of ADMM: the `free` and the `boxed` copy of the coefficients, and their multipliers."""

    def __init__(self, margins: Margins, start: Floats | None, rho: float, backend: Backend) -> None:
        self.backend, self.rho, self.targets = backend, rho, backend.asarray(margins.targets)
        self._margins, self._into_box, self._first_rho = margins, _box(margins, backend), rho
        self.boxed = self.free = 0 * self.targets if start is None else backend.asarray(start)
        self.pull, self.bias = 0 * self.targets, 0 * self.targets[0]
        """The multiplier between the copies, and that of the zero sums."""

    def use(self, resolvent: Resolvent) -> None:
        self._resolvent, self._level = resolvent, resolvent(self.backend.xp.ones_like(self.targets[:, :1]))

    def run_round(self) -> Floats:
        """Take a round of steps, and return feasible coefficients."""
        xp, rho = self.backend.xp, self.rho
        for _ in range(_STEPS_PER_ROUND):
            free = self._resolvent(self.targets + rho * self.boxed - self.pull)
            self.bias = xp.sum(free, axis=0) / xp.sum(self._level)
            self.free, self._before = free - self._level * self.bias, self.boxed
            aim = self.boxed + _RELAXATION * (self.free - self.boxed) + self.pull / rho
            self.boxed = self._into_box(aim, rho)
            self.pull = rho * (aim - self.boxed)
        return self._margins.balanced(self.backend.to_numpy(self.boxed))

    def adapt(self) -> bool:
        """Rebalance rho, and return whether it changed and so needs a new resolvent."""
        apart, size, moved, pull = (
            float(self.backend.xp.linalg.vector_norm(part))
            for part in (self.free - self.boxed, self.boxed, self.boxed - self._before, self.pull)
        )
        if not (apart and size and moved and pull):
            return False
        factor, before = (2 * apart * pull / (size * self.rho * moved)) ** 0.5, self.rho
        if not 1 / _IMBALANCE < factor < _IMBALANCE:
            wanted = self.rho * np.clip(factor, 1 / _MOST_RHO_FACTOR, _MOST_RHO_FACTOR)
            self.rho = float(np.clip(wanted, self._first_rho / _RHO_RANGE, self._first_rho * _RHO_RANGE))
        return self.rho != before


def _box(margins: Margins, backend: Backend) -> Callable[[Array, float], Array]:
    """The proximal map of the box and of the epsilon term, or of the squared loss's own term."""
    xp = backend.xp
    if isinstance(margins, SquaredMargins):
        costs = backend.asarray(margins.cost)
        return lambda aim, rho: aim * (rho * costs / (rho * costs + 1))
    if isinstance(margins, CoupledMargins):
        vertices, cost = backend.asarray(margins.targets), backend.asarray(margins.cost[:, None])
        return lambda aim, _: (
            vertices * xp.minimum(xp.clip(xp.sum(aim * vertices, axis=1, keepdims=True), min=0), cost)
        )
    assert isinstance(margins, SeparateMargins)
    lower, upper, epsilon = backend.asarray(margins.lower), backend.asarray(margins.upper), margins.epsilon

    def clipped(aim: Array, rho: float) -> Array:
        shrunk = aim - xp.clip(aim, -epsilon / rho, epsilon / rho) if epsilon else aim
        return xp.minimum(xp.maximum(shrunk, lower), upper)

    return clipped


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
            for steps in range(_STEPS_PER_ROUND, self.max_iter + _STEPS_PER_ROUND, _STEPS_PER_ROUND):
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
