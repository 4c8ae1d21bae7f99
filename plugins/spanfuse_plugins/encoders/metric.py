"""A distance learned from the targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse.api import (
    Backend,
    Bound,
    Context,
    DenseTable,
    Floats,
    Map,
    Target,
    Views,
    require_memory,
    scaled_bound,
    spectral_norm,
)
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.encoders.entries import columns_scaled, side_by_side
from spanfuse_plugins.encoders.tables import centred, varying_columns
from spanfuse_plugins.kernels.marginal_likelihood import (
    KernelWithGradient,
    TargetBlock,
    fit_kernel_parameters,
)

# The factor on the rows' root mean square length that the search starts from.
_FIRST_SIZE = 0.6


@dataclass(frozen=True)
class Stretch(Map):
    """The views side by side, times a factor for each column or times a matrix."""

    name: str
    factors: Floats

    def transform(self, x: Views, backend: Backend) -> Views:
        table = side_by_side(x, backend)
        if self.factors.ndim == 1:
            return Views({self.name: columns_scaled(table, self.factors, backend)})
        values = backend.xp.astype(table.dense(), backend.xp.float64, copy=False)
        return Views({self.name: DenseTable(values @ backend.asarray(self.factors))})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(self.factors.max() if self.factors.ndim == 1 else spectral_norm(self.factors))

    def report(self) -> Mapping[str, Any]:
        return {"column_scales": self.factors} if self.factors.ndim == 1 else {}


class Metric(PoolingEncoder):
    """Pool the views, and stretch them to where an RBF kernel has the highest marginal likelihood."""

    name: ClassVar[str] = "metric"
    sizing: ClassVar[tuple[str, ...]] = ("rows",)

    form: Literal["diagonal", "full"] = "diagonal"
    """A scale for each column, or a matrix that also mixes them. `full` does best after `diagonal`."""
    steps: PositiveInt = 20
    """About how often the likelihood is evaluated. Stopping early also keeps it from fitting noise."""
    rows: int = Field(default=1200, ge=2)
    """The most rows that it learns from."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> Stretch:
        backend, width = ctx.backend, x.shape[1]
        if self.form == "full":
            require_memory(60 * width**2, f"A full metric on {width:,} columns", "Use `form: diagonal`.")
        blocks = TargetBlock.draw(y, self.rows, ctx.rng())
        used = varying_columns(backend.to_numpy(x.table(backend).dense()))
        is_diagonal = self.form == "diagonal"
        factors = np.zeros(width if is_diagonal else (width, width))
        learned = np.ones(len(used)) if is_diagonal else np.eye(len(used))
        if blocks:
            sample = x.take(np.concatenate([block.rows for block in blocks])).table(backend).dense()
            values = _FIRST_SIZE / np.sqrt(len(used)) * backend.to_numpy(centred(sample, backend)[0])[:, used]
            tables = np.split(values, np.cumsum([len(block.rows) for block in blocks])[:-1])
            learned = (_fit_scales if is_diagonal else _fit_mixing)(blocks, tables, self.steps)
        size = np.sqrt(np.sum(learned**2) / len(used))
        factors[used if is_diagonal else np.ix_(used, used)] = learned / size
        return Stretch(name, factors)


def _fit_scales(blocks: Sequence[TargetBlock], tables: Sequence[Floats], steps: int) -> Floats:
    """Return a scale for each column. Their logs have a standard normal prior around a common, free one."""

    def kernel_at(logs: Floats, at: int) -> KernelWithGradient:
        rows = tables[at] * np.exp(logs[0] + logs[1:])
        kernel, to_rows = rbf_with_gradient(rows)

        def pull_back(slopes: Floats) -> Floats:
            by_column = np.einsum("ij,ij->j", rows, to_rows(slopes))
            return np.append(by_column.sum(), by_column)

        return kernel, pull_back

    precision = np.append(0.0, np.ones(tables[0].shape[1]))
    return np.exp(fit_kernel_parameters(blocks, kernel_at, precision, steps)[1:])


def _fit_mixing(blocks: Sequence[TargetBlock], tables: Sequence[Floats], steps: int) -> Floats:
    """Return the identity plus a matrix whose rows have, by their prior, about unit length."""
    width = tables[0].shape[1]

    def matrix(point: Floats) -> Floats:
        return np.eye(width) + point[1:].reshape(width, width)

    def kernel_at(point: Floats, at: int) -> KernelWithGradient:
        rows = np.exp(point[0]) * tables[at]
        kernel, to_rows = rbf_with_gradient(rows @ matrix(point))

        def pull_back(slopes: Floats) -> Floats:
            by_entry = rows.T @ to_rows(slopes)
            return np.append(np.vdot(by_entry, matrix(point)), by_entry)

        return kernel, pull_back

    return matrix(fit_kernel_parameters(blocks, kernel_at, np.append(0.0, np.full(width**2, width)), steps))


def rbf_with_gradient(rows: Floats) -> KernelWithGradient:
    """Return exp(-|a - b|^2) among the rows, whose values count as the parameters."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    kernel = (2 * rows) @ rows.T
    kernel -= lengths
    kernel -= lengths[:, None]
    # Smaller entries count for nothing, and their products would be slow subnormal numbers.
    np.exp(kernel.clip(-40, 0, out=kernel), out=kernel)

    def pull_back(slopes: Floats) -> Floats:
        slopes *= kernel
        return np.asarray(4 * (slopes @ rows - slopes.sum(axis=1)[:, None] * rows))

    return kernel, pull_back
