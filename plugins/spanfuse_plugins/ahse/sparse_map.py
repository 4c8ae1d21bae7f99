"""AHSE's ensemble sparsification: the feature nodes of a broad learning system."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Array, Context, Encoder, Forms, Map, Solver, Target, Views, require_memory, slot
from spanfuse.problems import Lasso
from spanfuse_plugins.encoders.projection import Projection
from spanfuse_plugins.encoders.tables import centred, drawn_rows, pooled_name

_NARROW, _WIDE = 50, 100
_PENALTIES = {"l2": 0.2, "l1": 0.03}
# As many mixtures as columns would be badly conditioned, and the nodes would distort the distances.
_MOST_PER_COLUMN = 4


class SparseMap(Encoder):
    """Feature nodes (ES): a linear map learned by rebuilding the columns from random mixtures of them.

    Each window draws mixtures R = X W, regresses X on R, and gives the nodes X B'. The views are pooled.
    """

    name: ClassVar[str] = "sparse-map"
    search_space: ClassVar = {"penalty": {"low": 0.01, "high": 1, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "solver": ("if `norm` is `l1`", lambda self, _: self.norm == "l1"),
    }

    width: PositiveInt | Literal["auto"] = "auto"
    """The nodes in a window.

    `auto` is 50, and grows to 100 with the root of the rows if there are eight columns for each node. It is
    100 with more columns than rows, and never more than the rows or four times the columns."""
    windows: PositiveInt = 4
    """How many independent draws stand side by side."""
    norm: Literal["l2", "l1"] = "l2"
    """Of the regression's penalty. `l1` gives sparse weights, and `l2` nearly the same nodes in one step."""
    penalty: PositiveFloat | Literal["auto"] = "auto"
    """Beside the mean squared error, on columns of deviation 1. `auto` is 0.2 for `l2` and 0.03 for `l1`."""
    solver: Solver = slot({"use": "fista", "tol": 0.001})
    """For the lasso of `l1`."""
    rows: PositiveInt = 5000
    """The most rows that the regression sees."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Lasso}

    def gives(self, forms: Forms) -> Forms:
        return {pooled_name(forms): "table"}

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        backend, (n_rows, n_columns) = ctx.backend, x.shape
        rows = x.take(drawn_rows(n_rows, self.rows, ctx.child("rows").rng()))
        sample, centre, unit = centred(rows.table(backend).dense(), backend)
        varies = backend.to_numpy(backend.xp.any(sample != 0, axis=0))
        n_varying = max(1, int(varies.sum()))
        width = _usual_width(n_rows, n_varying) if self.width == "auto" else self.width
        require_memory(
            (2 * n_rows + 4 * n_columns) * width * self.windows + 3 * width**2,
            f"A sparse map of {width * self.windows:,} nodes on {n_rows:,} rows",
            "Lower its width or windows.",
            backend.free_bytes(),
        )
        windows = [
            self._window(sample, varies, width, ctx.child(f"window {at}")) for at in range(self.windows)
        ]
        matrix = backend.xp.concat(windows, axis=1)
        fitted = Projection.normalised(pooled_name(x.forms), sample, centre, unit, matrix, backend)
        fitted = fitted.as_precise_as(x, backend)
        return fitted, fitted.transform(x, backend)

    def _window(self, sample: Array, varies: NDArray[np.bool_], width: int, ctx: Context) -> Array:
        backend, xp = ctx.backend, ctx.backend.xp
        # Constant columns take no draws, so that adding one changes nothing.
        draws = np.zeros((len(varies), width))
        draws[varies] = ctx.rng().standard_normal((varies.sum(), width))
        mixtures = sample @ backend.asarray(draws)
        lengths = xp.linalg.vector_norm(mixtures, axis=0)
        mixtures /= xp.where(lengths > 0, lengths, 1.0)
        gram, to_mean = backend.gram(mixtures.T), mixtures.T / len(sample) ** 0.5
        penalty = _PENALTIES[self.norm] if self.penalty == "auto" else self.penalty
        if self.norm == "l2":
            return sample.T @ xp.linalg.solve(gram + backend.asarray(penalty * np.eye(width)), to_mean).T
        problem = Lasso(backend.to_numpy(gram), backend.to_numpy(to_mean @ sample), penalty)
        return backend.asarray(self.solver.solve(problem, ctx).point.T)


def _usual_width(n_rows: int, n_columns: int) -> int:
    """It grows as the enhancement nodes do, or it would be the bottleneck before them."""
    supported = min(math.isqrt(n_rows) // 2, n_columns // 8)
    usual = _WIDE if n_columns > n_rows else min(max(supported, _NARROW), _WIDE)
    return min(usual, n_rows, _MOST_PER_COLUMN * n_columns)
