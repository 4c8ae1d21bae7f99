"""Kernels that fall off with a distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DenseTable,
    Floats,
    Ints,
    Kernel,
    KernelMap,
    OneOrMore,
    SparseTable,
    Table,
    View,
)
from spanfuse_plugins.encoders.entries import by_columns, on_host, products, squared_lengths
from spanfuse_plugins.encoders.statistics import table_moments
from spanfuse_plugins.kernels.precomputed import training_block, training_columns
from spanfuse_plugins.kernels.rows import SparseRows, are_own_rows, rows_of, table_of
from spanfuse_plugins.threads import in_bands

# The most differences held at once, so that they stay in the cache or keep a GPU busy.
_CHUNK, _DEVICE_CHUNK = 2**18, 2**25


@dataclass(frozen=True)
class DistanceKernels(KernelMap):
    """exp(-gamma * distance) for each gamma, from one matrix of distances."""

    rows: Floats | SparseRows
    """Less `centre`: squared distances from inner products cancel badly under a large offset."""
    centre: Floats
    """Zero, if the rows are sparse."""
    gammas: tuple[float, ...]
    names: tuple[str, ...]
    manhattan: bool

    def labels(self) -> list[str]:
        return list(self.names)

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        assert isinstance(view, Table)
        rows = table_of(self.rows, backend)
        if are_own_rows(view, self.rows, self.centre):
            view = rows
        elif self.centre.any() or not isinstance(view, SparseTable):
            view = DenseTable(view.dense() - backend.asarray(self.centre))
        if self.manhattan:
            distances = _manhattan(view, rows, backend)
        else:
            distances = products(view, rows)
            distances *= -2
            lengths = squared_lengths(rows)
            distances += (lengths if view is rows else squared_lengths(view))[:, None]
            distances += lengths
            distances = backend.xp.abs(distances)
        for gamma in self.gammas:
            yield backend.xp.exp(-gamma * distances)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        return (backend.asarray(np.ones(len(view))) for _ in self.gammas)


@dataclass(frozen=True)
class DissimilarityKernels(KernelMap):
    """exp(-gamma * dissimilarity) or exp(-gamma * its square), for each gamma."""

    columns: Ints
    gammas: tuple[float, ...]
    names: tuple[str, ...]
    is_squared: bool

    def labels(self) -> list[str]:
        return list(self.names)

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        squares = training_block(view, self.columns, backend)
        distances = squares if self.is_squared else backend.xp.sqrt(squares)
        return (backend.xp.exp(-gamma * distances) for gamma in self.gammas)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        return (backend.asarray(np.ones(len(view))) for _ in self.gammas)


def _manhattan(new: Table, rows: Table, backend: Backend) -> Array:
    if isinstance(new, SparseTable) and isinstance(rows, SparseTable) and new.levels is rows.levels is None:
        from scipy.sparse import csr_matrix
        from sklearn.metrics.pairwise import manhattan_distances

        # Built anew, a csr_matrix has the 32-bit indices that scikit-learn needs.
        both = (
            csr_matrix((one.data, one.indices, one.indptr), one.shape) for one in (new.values, rows.values)
        )
        return backend.asarray(manhattan_distances(*both))
    left, right, xp = new.dense(), rows.dense(), backend.xp
    if isinstance(left, np.ndarray):
        from spanfuse_plugins.kernels.manhattan_loop import add_distances

        found, (left, right) = np.zeros((len(left), len(right))), map(_writable, (left, right))
        in_bands(lambda own: add_distances(left[own], right, found[own]), len(left), right.size, least=32)
        return found
    step = max(1, (_CHUNK if backend.on_host else _DEVICE_CHUNK) // max(1, len(rows) * rows.shape[1]))
    blocks = (left[start : start + step, None, :] - right for start in range(0, len(new), step))
    return xp.concat([xp.sum(xp.abs(block), axis=2) for block in blocks])


def _mean(values: Floats) -> Floats:
    """From one row, so that a constant column's is exact."""
    return np.asarray(values[0] + (values - values[0]).mean(axis=0))


def _writable(values: Floats) -> Floats:
    """One array type for the compiled loop, so that it is compiled once."""
    return np.require(values, np.float64, ["C", "W"])


class DistanceKernel(Kernel):
    manhattan: ClassVar[bool]
    accepts: ClassVar[frozenset[str]] = frozenset({"table", "dissimilarity"})
    search_space: ClassVar = {"scale": {"low": 0.01, "high": 10, "log": True}}
    acts_only: ClassVar[dict[str, Any]] = {
        "scale": ("as a number beside a `gamma`", lambda self, _: self.scale != "auto" or self.gamma is None),
    }

    scale: OneOrMore[PositiveFloat] | Literal["auto"] = [1.0]  # noqa: RUF012
    """Factors on gamma; each gives one kernel. Under `auto`, the encoders `kernel-spectrum` and `nystrom`
    take 0.15, and more from 400 rows. Elsewhere, and beside a `gamma`, that is 1."""
    gamma: PositiveFloat | None = None
    """By default, one over the summed spread of the columns: 1 / columns once they are standardised.
    For a dissimilarity, one over its mean, or under `rbf` two over its mean square."""
    dissimilarities: bool = True
    """Whether a dissimilarity is taken as the distance. If not, it is left to the kernel `precomputed`."""

    def takes(self, form: str) -> bool:
        return super().takes(form) and (self.dissimilarities or form != "dissimilarity")

    @property
    def factors(self) -> list[float]:
        return [1.0] if self.scale == "auto" else self.scale

    def n_matrices(self) -> int:
        return len(self.factors)

    def fit(self, view: View, ctx: Context) -> KernelMap:
        return self._fit_table(view, ctx) if isinstance(view, Table) else self._fit_dissimilarity(view, ctx)

    def fit_landmarks(self, view: View, landmarks: View, ctx: Context) -> KernelMap:
        if not isinstance(view, Table):
            return self.fit(landmarks, ctx)
        fitted, rows = self._fit_table(view, ctx), rows_of(landmarks, ctx.backend)
        return replace(fitted, rows=table_of(rows).dense() - fitted.centre if fitted.centre.any() else rows)

    def _fit_dissimilarity(self, view: View, ctx: Context) -> DissimilarityKernels:
        xp, columns = ctx.backend.xp, training_columns(view)
        squares = training_block(view, columns, ctx.backend)
        # Half the mean square of Euclidean distances is the summed variance, so a table gives the same.
        spread = xp.mean(xp.sqrt(squares)) if self.manhattan else xp.mean(squares) / 2
        return DissimilarityKernels(columns, *self._gammas_and_names(float(spread)), not self.manhattan)

    def _gammas_and_names(self, spread: float) -> tuple[tuple[float, ...], tuple[str, ...]]:
        gamma = self.gamma or 1 / (spread or 1)
        names = tuple(f"{self.name}({scale:g})" for scale in self.factors)
        return tuple(gamma * scale for scale in self.factors), names

    def _fit_table(self, view: Table, ctx: Context) -> DistanceKernels:
        rows: Floats | SparseRows
        if isinstance(view, SparseTable):
            rows = rows_of(view, ctx.backend)
            centre, variances = np.zeros(view.shape[1]), table_moments(table_of(rows))[1] ** 2
        else:
            table = on_host(view, ctx.backend)
            centre = by_columns(table, lambda some: [_mean(some.dense())])[0]
            rows = np.subtract(table.dense(), centre, order="C")
            variances = np.einsum("ij,ij->j", rows, rows) / len(rows)
        spread = (np.sqrt(variances) if self.manhattan else variances).sum()
        return DistanceKernels(rows, centre, *self._gammas_and_names(float(spread)), self.manhattan)


class Rbf(DistanceKernel):
    """exp(-gamma * squared Euclidean distance). A column's spread is its variance."""

    name: ClassVar[str] = "rbf"
    manhattan: ClassVar[bool] = False


class Laplacian(DistanceKernel):
    """exp(-gamma * Manhattan distance). A column's spread is its deviation."""

    name: ClassVar[str] = "laplacian"
    manhattan: ClassVar[bool] = True
