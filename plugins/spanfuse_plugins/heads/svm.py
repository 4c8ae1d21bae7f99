"""The plain support vector machine, as the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Context,
    Floats,
    Forms,
    Kernel,
    Proximity,
    Scorer,
    Solver,
    SpecError,
    Target,
    Views,
    slot,
)
from spanfuse.problems import MarginDual
from spanfuse_plugins.heads.margin import MarginHead, support_rows
from spanfuse_plugins.kernels.bank import KernelBank, assign, require_square

# An exponential, and the solver's visits to it.
_WORK_PER_ENTRY = 500


@dataclass(frozen=True)
class KernelScorer(Scorer):
    weight_fields: ClassVar[tuple[str, ...]] = ("coefficients", "bias")

    bank: KernelBank
    factors: Floats
    """Each kernel's weight in the mean."""
    coefficients: Floats
    bias: Floats
    findings: Mapping[str, Any]

    def scores(self, x: Views, backend: Backend) -> Array:
        return sum(self.terms(x, backend).values()) + backend.asarray(self.bias)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        coefficients, terms = backend.asarray(self.coefficients), dict.fromkeys(self.bank.views, 0.0)
        for view, factor, matrix in zip(
            self.bank.views, self.factors, self.bank.matrices(x, backend), strict=True
        ):
            terms[view] = terms[view] + float(factor) * (matrix @ coefficients)
        return terms

    def report(self) -> Mapping[str, Any]:
        return self.findings


class Svm(MarginHead):
    """A support vector machine on the mean of the views' kernels."""

    name: ClassVar[str] = "svm"

    kernel: Kernel = slot("rbf")
    """For every view that it takes. A pairwise view is scaled to a mean self-similarity of 1, like RBF."""
    solver: Solver = slot("smo")
    """Solves the dual."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": MarginDual}

    def work(self, n_rows: int, n_columns: int) -> float:
        return n_rows**2 * (2 * n_columns + _WORK_PER_ENTRY)

    def check_views(self, forms: Forms) -> None:
        for name in forms.keys() - assign([self.kernel], forms).keys():
            if self.kernel.views is None:
                raise SpecError(
                    f"The head {self.name!r} with the kernel {self.kernel.name!r} cannot take the "
                    f"view {name!r}, which is a {forms[name]}."
                )

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        backend, task = ctx.backend, self.task(y)
        require_square(len(y), 4, free=backend.free_bytes())
        bank = KernelBank.fit([self.kernel], x, ctx)
        factors, mean = [], 0
        for view, matrix in zip(bank.views, bank.training_matrices(x, backend), strict=True):
            size = _unit(matrix, backend.xp) if isinstance(x[view], Proximity) else 1.0
            factors.append(1 / size / len(bank.views))
            mean += matrix * factors[-1]
        problem = MarginDual(backend.to_numpy(mean), task.margins)
        solution = self.solver.solve(problem, ctx.child("solver"))
        bias = self.find_bias(task.margins, solution.point, problem.kernel @ solution.point)
        findings = {
            "objective": problem.objective(solution.point),
            "iterations": solution.iterations,
            "n_support": int(support_rows(solution.point).sum()),
        }
        coefficients, bias = task.to_scores(solution.point, bias)
        return KernelScorer(bank, np.array(factors), np.ascontiguousarray(coefficients), bias, findings)


def _unit(matrix: Array, xp: Any) -> float:
    """The mean self-similarity, less any offset that all entries share, which an SVM ignores."""
    diagonal = xp.linalg.diagonal(matrix)
    if xp.max(xp.abs(diagonal - 1)) <= 1e-5:
        return 1.0
    offset = float(np.clip(0, float(xp.min(matrix)), float(xp.max(matrix))))
    return float(xp.mean(xp.abs(diagonal - offset))) or 1.0
