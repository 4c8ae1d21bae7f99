"""What a ridge regression needs of its rows: their moments or, while those are larger, the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from spanfuse.api import Backend, Context, DataError, DenseTable, Floats, Sums, Table
from spanfuse.problems import Block, Coefficients, Ridge
from spanfuse_plugins.solvers.ridge.cholesky import Cholesky, extend, recovering
from spanfuse_plugins.solvers.ridge.primal import PrimalSystem


def sums_of(
    tables: tuple[Table, ...], targets: Floats, weight: Floats, chunk: int, ctx: Context
) -> "RidgeSums":
    if len(targets) < sum(table.shape[1] for table in tables):
        parts = [ctx.backend.to_numpy(table.dense()) for table in tables]
        narrowest = min((part.dtype for part in parts), key=lambda dtype: dtype.itemsize)
        return KeptRows(np.concatenate(parts, axis=1, dtype=narrowest), np.array(targets), np.array(weight))
    return Moments.summed(Block(tables, weight / weight.sum()), targets, weight, chunk, ctx)


@dataclass(frozen=True)
class KeptRows(Sums):
    features: NDArray[Any]
    targets: Floats
    weight: Floats

    @property
    def n_rows(self) -> int:
        return len(self.weight)

    def merged(self, other: Sums, ctx: Context) -> Sums:
        if not isinstance(other, KeptRows):
            return other.merged(self, ctx)
        _check_targets(self.targets, other.targets)
        features, targets, weight = (
            np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        )
        return sums_of((DenseTable(ctx.backend.asarray(features)),), targets, weight, Cholesky().chunk, ctx)

    def recoded(self, matrix: Floats) -> Self:
        return replace(self, targets=self.targets @ matrix)

    def without_rows(self) -> "KeptRows":
        """Make up as many rows with the same means and covariances, from a triangular factor of those."""
        rows, shares = np.hstack([self.features, self.targets]), self.weight / self.weight.sum()
        mean, roots = shares @ rows, np.sqrt(shares)
        centred = roots[:, None] * (rows - mean)
        # The centred rows are orthogonal to `roots`, so a reflection that takes it to an axis spares one row.
        spared = centred[1:] - np.outer(roots[1:], centred[0]) / (1 + roots[0])
        made_up = mean + np.sqrt(self.n_rows) * helmert(self.n_rows).T @ np.linalg.qr(spared, mode="r")
        features, targets = np.hsplit(made_up, [self.features.shape[1]])
        weight = np.full(self.n_rows, self.weight.mean())
        return KeptRows(features.astype(self.features.dtype), targets, weight)

    def block(self, backend: Backend) -> Block:
        return Block((DenseTable(backend.asarray(self.features)),), self.weight / self.weight.sum())

    def rounding(self) -> float:
        return 0.0

    def solved(self, penalty: float, ctx: Context) -> Coefficients:
        return Cholesky().solve(Ridge((self.block(ctx.backend),), self.targets, penalty), ctx).point


@dataclass(frozen=True)
class Moments(Sums):
    """Weighted, and about the means, so that merging cancels nothing."""

    n_rows: int
    weight: float
    mean: Floats
    target_mean: Floats
    covariance: NDArray[Any]
    """The lower triangle, row after row, in the features' precision."""
    cross: Floats

    @classmethod
    def summed(cls, block: Block, targets: Floats, weight: Floats, chunk: int, ctx: Context) -> Self:
        system = extend(PrimalSystem(targets), Ridge((block,), targets, 0.0), chunk, ctx)
        return cls.of(system, weight, ctx.backend)

    @classmethod
    def of(cls, system: PrimalSystem, weight: Floats, backend: Backend) -> Self:
        """From the normal equations of one block."""
        gram, means, shift, right = (
            backend.to_numpy(part[0]) for part in (system.gram[0], system.means, system.shifts, system.right)
        )
        return cls(
            len(weight),
            float(weight.sum()),
            means[:, 0] + shift.astype(np.float64),
            np.average(system.targets, axis=0, weights=weight),
            np.concatenate([row[: at + 1] for at, row in enumerate(gram)]),
            right.astype(np.float64),
        )

    def merged(self, other: Sums, ctx: Context) -> Sums:
        if isinstance(other, KeptRows):
            other = self.summed(other.block(ctx.backend), other.targets, other.weight, Cholesky().chunk, ctx)
        assert isinstance(other, Moments)
        _check_targets(self.cross, other.cross)
        share = other.weight / (self.weight + other.weight)
        step, target_step = other.mean - self.mean, other.target_mean - self.target_mean
        covariance = np.empty_like(self.covariance)
        for at, row in self._rows():
            own = self.covariance[row]
            between = (1 - share) * step[at] * step[: at + 1]
            covariance[row] = own + share * (other.covariance[row] - own + between)
        return Moments(
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            self.mean + share * step,
            self.target_mean + share * target_step,
            covariance,
            self.cross + share * (other.cross - self.cross + (1 - share) * np.outer(step, target_step)),
        )

    def recoded(self, matrix: Floats) -> Self:
        return replace(self, target_mean=self.target_mean @ matrix, cross=self.cross @ matrix)

    def rounding(self) -> float:
        """A penalty that is about to be lost in the covariance's rounding."""
        trace = sum(float(self.covariance[row][-1]) for _, row in self._rows())
        return float(np.finfo(self.covariance.dtype).eps) * trace / 100

    def solved(self, penalty: float, ctx: Context) -> Coefficients:
        backend, dtype = ctx.backend, self.covariance.dtype
        gram = np.zeros((len(self.mean), len(self.mean)), dtype)
        for at, row in self._rows():
            gram[at, : at + 1] = self.covariance[row]
        system = PrimalSystem(
            self.target_mean,
            shifts=(backend.asarray(self.mean),),
            means=(backend.asarray(np.zeros((len(self.mean), 1))),),
            right=(backend.asarray(self.cross.astype(dtype)),),
            gram=((backend.asarray(gram),),),
            rounding=self.rounding(),
        )
        return recovering(system, penalty, self.target_mean, backend).point

    def _rows(self) -> Iterator[tuple[int, slice]]:
        return ((at, slice(at * (at + 1) // 2, (at + 1) * (at + 2) // 2)) for at in range(len(self.mean)))


RidgeSums = KeptRows | Moments


def _check_targets(first: Floats, second: Floats) -> None:
    fewer, more = sorted([first.shape[1], second.shape[1]])
    if fewer != more:
        raise DataError(f"y has {fewer} column(s) in some rows, and {more} in others.")
