"""Kernel ridge regression, which is also the mean of a Gaussian process."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import Array, Context, DenseTable, Floats, Solution, Solver, Target, Views, slot
from spanfuse.problems import KernelRidge
from spanfuse_plugins.heads.broad.readout import warn_if_raised
from spanfuse_plugins.heads.kernel.kernel_head import Duals, KernelHead
from spanfuse_plugins.heads.linear import LinearScorer
from spanfuse_plugins.heads.linear_model import SPECIALISED_SOLVER, LinearModel, model_under_loss
from spanfuse_plugins.kernels.terms import unit
from spanfuse_plugins.objectives.penalties import L2


class KernelRidgeHead(KernelHead):
    """Ridge regression on the mean of the views' kernels, each scaled to a mean self-similarity of 1.

    In survival, Cox's loss takes the place of half the squared error.
    """

    name: ClassVar[str] = "kernel-ridge"
    tasks: ClassVar[frozenset[str]] = KernelHead.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    acts_only: ClassVar[dict[str, Any]] = {**KernelHead.acts_only, **SPECIALISED_SOLVER}
    needs_definite: ClassVar[bool] = True
    search_space: ClassVar = {"ridge": {"low": 0.001, "high": 10, "log": True}}

    ridge: PositiveFloat = 0.1
    """The penalty, beside the summed squared error: the noise's variance over the signal's."""
    solver: Solver = slot("cholesky")
    """For the regression."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": KernelRidge}

    def work(self, n_rows: int, n_columns: int) -> float:
        return super().work(n_rows, n_columns) + n_rows**3 / 3

    def size(self, matrix: Array, xp: Any) -> float:
        return unit(matrix, xp)

    def solved(self, kernel: Floats, y: Target, ctx: Context, before: tuple[Self, Duals] | None) -> Duals:
        if model := model_under_loss(y.task, self.solver, L2(strength=self.ridge / y.weight.sum())):
            return self._solve_under_loss(model, kernel, y, ctx.child("solver"))
        solution = self.solver.solve(KernelRidge(kernel, y.values, y.weight, self.ridge), ctx.child("solver"))
        warn_if_raised(self.ridge, solution.point)
        return Duals(solution.point.weights, solution.point.bias, solution, {"ridge": solution.point.penalty})

    def _solve_under_loss(self, model: LinearModel, kernel: Floats, y: Target, ctx: Context) -> Duals:
        """Fit a linear model under the task's loss to features whose inner products are the kernel."""
        values, vectors = np.linalg.eigh(kernel)
        kept = values > 1e-10 * values[-1]
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        fitted = model.fit(Views(kernel=DenseTable(ctx.backend.asarray(vectors * roots))), y, ctx)
        assert isinstance(fitted, LinearScorer)
        duals = vectors / roots @ fitted.weights["kernel"]
        findings = {"ridge": self.ridge, "solver": fitted.findings["solver"]}
        return Duals(duals, fitted.bias, Solution(duals, 1), findings)
