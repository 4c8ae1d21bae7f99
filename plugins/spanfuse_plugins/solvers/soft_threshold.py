"""The closed form of a sparse direction."""

from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Context, Floats, Solution, Solver
from spanfuse.problems import SparseDirection


class SoftThreshold(Solver):
    """Move each covariance towards 0 by the penalty, and scale the rest to the length 1. This is exact."""

    name: ClassVar[str] = "soft-threshold"
    solves: ClassVar[tuple[type, ...]] = (SparseDirection,)

    def solve(
        self, problem: SparseDirection, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Floats]:
        shrunk = problem.pull - problem.pull.clip(-problem.penalty, problem.penalty)
        return Solution(shrunk / (np.linalg.norm(shrunk) or 1))
