"""Subspace alignment (AHSE, Eq. 10)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, field_validator

from spanfuse.api import Array, Context, Design, Floats, Loss, Penalty, Solver, slot
from spanfuse.problems import Lasso, LinearFit
from spanfuse_plugins.ahse.kinds import Aligner
from spanfuse_plugins.objectives.losses import Squared
from spanfuse_plugins.objectives.stated import StatedObjective

_AUTO_FRACTION = 0.05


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
        gram = backend.to_numpy(backend.gram(previous.T)) / len(columns)
        cross = backend.to_numpy(previous.T @ columns) / len(columns)
        weights: Floats = self.solver.solve(Lasso(gram, cross, self.penalty), ctx).point
        return weights.T


class ConvexAlignment(StatedObjective, Aligner):
    """As `lasso`, with any loss and penalties. A row of the weights belongs to one of the last feature nodes.

    There are no folds here, so `strength: auto` is a twentieth of the strength that leaves no weights.
    """

    name: ClassVar[str] = "convex"

    loss: Loss | None = None
    """Of the round's columns, which have deviation 1. By default `squared`."""
    penalties: list[Penalty] = slot([{"use": "l1", "strength": 0.01}])
    """They are added up."""

    @field_validator("loss")
    @classmethod
    def _takes_any_value(cls, loss: Loss | None) -> Loss | None:
        if loss and (loss.takes_signs or loss.link != "identity"):
            raise ValueError(
                f"the loss {loss.name!r} is for classes or counts, and an aligner rebuilds columns"
            )
        return loss

    def align(self, columns: Array, previous: Array, ctx: Context) -> Floats:
        targets, rows = (ctx.backend.to_numpy(part).astype(np.float64) for part in (columns, previous))
        loss = self.loss or Squared()
        if type(loss) is Squared and len(rows) > rows.shape[1]:
            # Fewer rows with the same mean squares and products have the same minimiser.
            basis, rows = np.linalg.qr(rows)
            rows, targets = (part * np.sqrt(len(rows) / len(basis)) for part in (rows, basis.T @ targets))
        weight, facts = np.full(len(rows), 1 / len(rows)), {"view": np.full(rows.shape[1], "X")}
        design = Design(np.asfortranarray(rows), weight, facts)
        problem = LinearFit(design, targets, loss, tuple(self.penalties), intercept=False)
        problem.check()
        rough = replace(ctx, rough=True)
        return np.transpose(self.solver.solve(problem.along(_AUTO_FRACTION), rough).point.weights)
