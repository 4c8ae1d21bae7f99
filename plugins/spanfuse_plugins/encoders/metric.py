"""A distance learned from the targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from spanfuse_plugins.encoders.pooling import PoolingEncoder
from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    DenseTable,
    Encoder,
    Floats,
    Forms,
    Map,
    Target,
    Views,
    require_memory,
    scaled_bound,
    spectral_norm,
)
from spanfuse_plugins.encoders.entries import columns_scaled, side_by_side
from spanfuse_plugins.encoders.tables import centred, pooled_name, varying_columns
from spanfuse_plugins.kernels.evidence import Evidence, most_probable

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
        blocks = Evidence.blocks(y, self.rows, ctx.rng())
        used = varying_columns(backend.to_numpy(x.table(backend).dense()))
        is_diagonal = self.form == "diagonal"
        factors = np.zeros(width if is_diagonal else (width, width))
        learned = np.ones(len(used)) if is_diagonal else np.eye(len(used))
        if blocks:
            sample = x.take(np.concatenate([block.rows for block in blocks])).table(backend).dense()
            values = backend.to_numpy(centred(sample, backend)[0])[:, used] * (
                _FIRST_SIZE / np.sqrt(len(used))
            )
            tables = np.split(values, np.cumsum([len(block.rows) for block in blocks])[:-1])
            learned = (column_scales if is_diagonal else mixing)(blocks, tables, self.steps)
        factors[used if is_diagonal else np.ix_(used, used)] = learned * np.sqrt(
            len(used) / np.sum(learned**2)
        )
        return Stretch(name, factors)


def column_scales(blocks: Sequence[Evidence], tables: Sequence[Floats], steps: int) -> Floats:
    """Their logs have a standard normal prior around a common one, which is free."""

    def surprise(logs: Floats, log_noise: float) -> tuple[float, Floats, float]:
        stretched = [table * np.exp(logs[0] + logs[1:]) for table in tables]
        value, slopes, noise_slope = rbf_surprise(blocks, stretched, log_noise)
        by_column = np.einsum("ij,ij->j", np.vstack(stretched), slopes)
        return value, np.append(by_column.sum(), by_column), noise_slope

    return np.exp(most_probable(surprise, np.append(0.0, np.ones(tables[0].shape[1])), steps)[1:])


def mixing(blocks: Sequence[Evidence], tables: Sequence[Floats], steps: int) -> Floats:
    """The identity plus a matrix whose rows have, by their prior, about unit length."""
    width, values = tables[0].shape[1], np.vstack(tables)

    def matrix(point: Floats) -> Array:
        return np.eye(width) + point[1:].reshape(width, width)

    def surprise(point: Floats, log_noise: float) -> tuple[float, Floats, float]:
        size = np.exp(point[0])
        value, slopes, noise_slope = rbf_surprise(
            blocks, [table @ (size * matrix(point)) for table in tables], log_noise
        )
        by_entry = size * values.T @ slopes
        return value, np.append(np.vdot(by_entry, matrix(point)), by_entry), noise_slope

    found: Floats = matrix(most_probable(surprise, np.append(0.0, np.full(width**2, width)), steps))
    return found


def rbf_surprise(
    blocks: Sequence[Evidence], tables: Sequence[Floats], log_noise: float
) -> tuple[float, Floats, float]:
    """Under exp(-|a - b|^2): the surprise, its slopes along the tables' stacked rows, and along the noise."""
    total, slopes, noise_slope = 0.0, [], 0.0
    for block, rows in zip(blocks, tables, strict=True):
        lengths = np.einsum("ij,ij->i", rows, rows)
        kernel = (2 * rows) @ rows.T
        kernel -= lengths
        kernel -= lengths[:, None]
        # Smaller entries count for nothing, and their products would be slow subnormal numbers.
        np.exp(kernel.clip(-40, 0, out=kernel), out=kernel)
        value, pulls, along_noise = block.surprise(kernel, log_noise)
        pulls *= kernel
        slopes.append(4 * (pulls @ rows - pulls.sum(axis=1)[:, None] * rows))
        total, noise_slope = total + value, noise_slope + along_noise
    return total, np.vstack(slopes), noise_slope
