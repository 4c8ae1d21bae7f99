"""Principal components."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import Context, Target, Views, require_memory
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.projection import Projection
from spanfuse_plugins.encoders.tables import centred

# A direction with a smaller share of the largest variance is rounding.
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class Components(Projection):
    explained: float

    def report(self) -> Mapping[str, Any]:
        return {"n_components": self.matrix.shape[1], "explained_variance": self.explained}


class Pca(PoolingEncoder):
    """The leading principal components of each view, or of all of them together."""

    name: ClassVar[str] = "pca"
    ignores_targets: ClassVar[bool] = True

    n_components: PositiveInt | Annotated[float, Field(gt=0, le=1)] | None = 30
    """The most components or, as a fraction up to 1.0, the share of the variance to keep. None keeps all."""
    whiten: bool = False
    """Whether every component gets deviation 1."""
    pool: bool = False
    """Whether the views become one."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Components:
        backend, (n_rows, n_columns) = ctx.backend, x.shape
        require_memory(
            2 * n_rows * n_columns + 4 * min(x.shape) ** 2,
            f"The principal components of {n_rows:,} rows of {n_columns:,} columns",
            "Use fewer rows or columns.",
            backend.free_bytes(),
        )
        rows, centre, unit = centred(x.table(backend).dense(), backend)
        is_wide = n_columns > n_rows
        values, vectors = map(backend.to_numpy, backend.eigh(backend.gram(rows if is_wide else rows.T)))
        values = values[::-1].clip(min=0)
        shares = np.cumsum(values) / (values.sum() or 1)
        wanted = self.n_components or len(values)
        most = wanted if isinstance(wanted, int) else int(np.searchsorted(shares, wanted)) + 1
        # Constant data still gives one column, of zeros.
        n_kept = max(1, min(most, int(np.sum(values > _LEAST_VARIANCE * values[0]))))
        axes, lengths = vectors[:, ::-1][:, :n_kept], np.sqrt(values[:n_kept] if values[0] else np.inf)
        if is_wide:
            axes = backend.to_numpy(rows.T @ backend.asarray(axes)) / lengths
        # An axis's sign is arbitrary. Fixing it makes the features agree across backends.
        axes = axes * np.sign(np.random.default_rng(0).standard_normal(n_columns) @ axes) * bool(values[0])
        if self.whiten:
            axes = axes * np.sqrt(n_rows) / lengths / unit
        return Components(name, centre, axes, np.zeros(n_kept), float(shares[n_kept - 1]))
