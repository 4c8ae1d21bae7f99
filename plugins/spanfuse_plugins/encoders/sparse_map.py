"""AHSE's ensemble sparsification: the feature nodes of a broad learning system."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Array, Context, Encoder, Forms, Map, Solver, Target, Views, require_memory, slot
from spanfuse.problems import Lasso
from spanfuse_plugins.encoders.projection import Projection
from spanfuse_plugins.encoders.tables import centred, drawn_rows, pooled_name

_MOST_AUTO_WIDTH = 100


class SparseMap(Encoder):
    """Feature nodes (ES): a linear map learned by rebuilding the columns from random mixtures of them.

    Each window draws mixtures R = X W, regresses X on R, and gives the nodes X B'. The views are pooled.
    """

    name: ClassVar[str] = "sparse-map"

    width: PositiveInt | Literal["auto"] = "auto"
    """The nodes in a window. `auto` is the least of 100, the rows and the columns."""
    windows: PositiveInt = 3
    """How many independent draws stand side by side."""
    norm: Literal["l2", "l1"] = "l2"
    """Of the regression's penalty. `l1` gives sparse weights, and `l2` nearly the same nodes in one step."""
    penalty: PositiveFloat = 1e-3
    """Beside the mean squared error, on columns of deviation 1."""
    solver: Solver = slot("fista")
    """For the lasso of `l1`."""
    rows: PositiveInt = 5000
    """The most rows that the regression sees."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Lasso}

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, (n_rows, n_columns) = ctx.backend, x.shape
        width = min(_MOST_AUTO_WIDTH, n_rows, n_columns) if self.width == "auto" else self.width
        require_memory(
            (2 * n_rows + 4 * n_columns) * width * self.windows + 3 * width**2,
            f"A sparse map of {width * self.windows:,} nodes on {n_rows:,} rows",
            "Lower its width or windows.",
            backend.free_bytes(),
        )
        rows = x.take(drawn_rows(n_rows, self.rows, ctx.child("rows").rng()))
        sample, centre, unit = centred(rows.table(backend).dense(), backend)
        windows = [self._window(sample, width, ctx.child(f"window {at}")) for at in range(self.windows)]
        matrix = backend.xp.concat(windows).T
        fitted = Projection.normalised(pooled_name(x.forms), sample, centre, unit, matrix, backend)
        fitted = fitted.as_precise_as(x, backend)
        return fitted, fitted.transform(x, backend)

    def _window(self, sample: Array, width: int, ctx: Context) -> Array:
        backend, xp = ctx.backend, ctx.backend.xp
        mixtures = sample @ backend.asarray(ctx.rng().standard_normal((sample.shape[1], width)))
        lengths = xp.linalg.vector_norm(mixtures, axis=0)
        mixtures /= xp.where(lengths > 0, lengths, 1.0)
        gram, to_mean = backend.gram(mixtures.T), mixtures.T / len(sample) ** 0.5
        if self.norm == "l2":
            return xp.linalg.solve(gram + backend.asarray(self.penalty * np.eye(width)), to_mean) @ sample
        problem = Lasso(backend.to_numpy(gram), backend.to_numpy(to_mean @ sample), self.penalty)
        return backend.asarray(self.solver.solve(problem, ctx).point)
