"""The plain support vector machine, as the baseline."""

from collections.abc import Mapping
from typing import ClassVar, Self

from spanfuse.api import Context, Floats, Solver, Target, slot
from spanfuse.problems import MarginDual
from spanfuse_plugins.heads.kernel.kernel_head import Duals, KernelHead
from spanfuse_plugins.heads.kernel.margin import MarginHead, support_rows


class Svm(KernelHead, MarginHead):
    """A support vector machine on the mean of the views' kernels."""

    name: ClassVar[str] = "svm"

    solver: Solver = slot("smo")
    """Solves the dual."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": MarginDual}

    def solved(self, kernel: Floats, y: Target, ctx: Context, before: tuple[Self, Duals] | None) -> Duals:
        task = self.task(y)
        problem = MarginDual(kernel, task.margins)
        start = before[1].solution if before and self.follows(before[0]) else None
        solution = self.solver.solve(problem, ctx.child("solver"), start)
        outputs = kernel @ solution.point
        bias = self.find_bias(task.margins, solution.point, outputs)
        findings = {
            "objective": float((solution.point * outputs).sum() / 2 - task.margins.gain(solution.point)),
            "iterations": solution.iterations,
            "n_support": int(support_rows(solution.point).sum()),
        }
        return Duals(*task.to_scores(solution.point, bias), solution, findings)
