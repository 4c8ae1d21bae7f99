"""Subspace alignment (AHSE, Eq. 10)."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import PositiveFloat

from spanfuse.api import Aligner, Array, Context, Floats, Solver, slot
from spanfuse.problems import Lasso


class LassoAlignment(Aligner):
    """Rebuild the round's columns from the last feature nodes by a lasso, and transpose its weights."""

    name: ClassVar[str] = "lasso"

    penalty: PositiveFloat = 0.01
    """Beside half the mean squared error, on columns of deviation 1."""
    solver: Solver = slot({"use": "fista", "tol": 0.01})
    """For the lasso. The loose tolerance stops it after some fifteen steps, which is enough for the nodes."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Lasso}

    def align(self, columns: Array, previous: Array, ctx: Context) -> Floats:
        backend = ctx.backend
        gram, cross = (
            backend.to_numpy(part) / len(columns) for part in (backend.gram(previous.T), previous.T @ columns)
        )
        weights: Floats = self.solver.solve(Lasso(gram, cross, self.penalty), ctx).point
        return weights.T
