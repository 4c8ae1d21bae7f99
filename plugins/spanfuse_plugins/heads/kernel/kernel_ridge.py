"""Kernel ridge regression, which is also the mean of a Gaussian process."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import PositiveFloat

from spanfuse.api import Array, Context, Floats, Solver, Target, slot
from spanfuse.problems import KernelRidge
from spanfuse_plugins.heads.broad.readout import warn_if_raised
from spanfuse_plugins.heads.kernel.kernel_head import Duals, KernelHead
from spanfuse_plugins.kernels.terms import unit


class KernelRidgeHead(KernelHead):
    """Ridge regression on the mean of the views' kernels, each scaled to a mean self-similarity of 1."""

    name: ClassVar[str] = "kernel-ridge"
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
        solution = self.solver.solve(KernelRidge(kernel, y.values, y.weight, self.ridge), ctx.child("solver"))
        warn_if_raised(self.ridge, solution.point)
        return Duals(solution.point.weights, solution.point.bias, solution, {"ridge": solution.point.penalty})
