"""The plain support vector machine, as the baseline."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from spanfuse.api import Context, Floats, Ints, Solution, Solver, Target, slot
from spanfuse.problems import MarginDual, Margins, SeparateMargins
from spanfuse_plugins.heads.kernel.kernel_head import Duals, KernelHead
from spanfuse_plugins.heads.kernel.margin import MarginHead, support_rows

_PART_COLUMNS = 48


class Svm(KernelHead, MarginHead):
    """A support vector machine on the mean of the views' kernels."""

    name: ClassVar[str] = "svm"
    in_prose: ClassVar[str] = "a support vector machine (Cortes and Vapnik, Support-vector networks, 1995)"
    acts_only: ClassVar[dict[str, Any]] = {
        **MarginHead.acts_only,
        **KernelHead.acts_only,
        "solver.gap, solver.max_rounds, solver.on_gpu": (
            "in fusion, and at a fixed kernel `smo` stops by its `tol`",
            lambda self, _: self.solver.name != "smo",
        ),
    }

    solver: Solver = slot("smo")
    """Solves the dual."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": MarginDual}

    def solved(self, kernel: Floats, y: Target, ctx: Context, before: tuple[Self, Duals] | None) -> Duals:
        stated = self.state_margins(y)
        parts = list(_parts(stated.margins))
        starts = before[1].solution.point if before and self.follows(before[0]) else [None] * len(parts)
        coefficients, bias = np.zeros(stated.margins.targets.shape), np.zeros(stated.margins.targets.shape[1])
        solutions, objective, are_support = [], 0.0, np.zeros(len(y), bool)
        for (rows, columns), start in zip(parts, starts, strict=True):
            own = kernel if isinstance(rows, slice) else kernel[rows][:, rows]
            margins = stated.margins if len(parts) == 1 else _cut(stated.margins, rows, columns)
            solutions.append(self.solver.solve(MarginDual(own, margins), ctx.child("solver"), start))
            point = coefficients[rows, columns] = solutions[-1].point
            outputs = own @ point
            bias[columns] = self.find_bias(margins, point, outputs)
            objective += float((point * outputs).sum() / 2 - margins.gain(point))
            are_support[rows] |= support_rows(point)
        steps = sum(one.iterations for one in solutions)
        findings = {"objective": objective, "iterations": steps, "n_support": int(are_support.sum())}
        return Duals(*stated.to_scores(coefficients, bias), Solution(solutions, steps), findings)


def _parts(margins: Margins) -> Iterator[tuple[Ints | slice, slice]]:
    """Rows and columns to solve apart. Under a long code such as one-vs-one, a few columns need few rows."""
    if type(margins) is not SeparateMargins or margins.targets.shape[1] <= _PART_COLUMNS:
        yield slice(None), slice(None)
        return
    for start in range(0, margins.targets.shape[1], _PART_COLUMNS):
        columns = slice(start, start + _PART_COLUMNS)
        are_used = (margins.upper[:, columns] > margins.lower[:, columns]).any(axis=1)
        yield (np.flatnonzero(are_used) if 0 < are_used.mean() < 0.5 else slice(None)), columns


def _cut(margins: Margins, rows: Ints | slice, columns: slice) -> SeparateMargins:
    assert isinstance(margins, SeparateMargins)
    targets, lower, upper = (one[rows, columns] for one in (margins.targets, margins.lower, margins.upper))
    return SeparateMargins(targets, lower, upper, margins.epsilon)
