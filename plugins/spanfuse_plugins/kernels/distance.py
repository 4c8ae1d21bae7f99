"""Kernels that fall off with a distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import (
    Array,
    Backend,
    Bools,
    Context,
    DenseTable,
    Floats,
    Ints,
    Kernel,
    KernelMap,
    KernelSwap,
    OneOrMore,
    SparseTable,
    Table,
    View,
    reusable,
)
from spanfuse_plugins.encoders.entries import (
    ScaledColumns,
    by_columns,
    mapped,
    on_host,
    products,
    squared_lengths,
)
from spanfuse_plugins.encoders.statistics import invert_deviations, moments, table_moments
from spanfuse_plugins.kernels.precomputed import training_block, training_columns
from spanfuse_plugins.kernels.rows import Rows, ScaledRows, SparseRows, rows_of, table_of
from spanfuse_plugins.threads import in_bands

# The multiplications from which a fold's distances are summed in single precision.
_SINGLE_FROM = 5_000_000


class OfDistances(KernelMap):
    """exp(-gamma * distance) for each gamma, from one matrix of distances."""

    gammas: tuple[float, ...]
    names: tuple[str, ...]

    def labels(self) -> list[str]:
        return list(self.names)

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        return (backend.asarray(np.ones(len(view))) for _ in self.gammas)

    def _of(self, distances: Array, backend: Backend) -> Iterator[Array]:
        for gamma in self.gammas:
            exponents = -gamma * distances
            yield np.exp(exponents, out=exponents) if backend.xp is np else backend.xp.exp(exponents)


@dataclass(frozen=True)
class DistanceKernels(OfDistances):
    """On the Manhattan or the squared Euclidean distance from a table's training rows."""

    rows: Rows
    """Less `centre`: squared distances from inner products cancel badly under a large offset."""
    centre: Floats
    """Zero, if the rows are sparse or near the origin."""
    gammas: tuple[float, ...]
    names: tuple[str, ...]
    manhattan: bool

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        assert isinstance(view, Table)
        if self.centre.any() or not isinstance(view, SparseTable | ScaledColumns):
            view = mapped(DenseTable(view.dense()), lambda values, own, _: values - own(self.centre), backend)
        return self._of(
            reusable(_distances)(view, table_of(self.rows, backend), self.manhattan, backend), backend
        )

    def own_matrices(self, backend: Backend) -> Iterator[Array]:
        return self._of(_own_distances(table_of(self.rows, backend), self.manhattan, backend), backend)

    def swapping(self, view: View, n_rows: int, backend: Backend) -> KernelSwap | None:
        """The distance is a sum over the columns, so the swapped ones' part of it is all that changes."""
        if isinstance(view, SparseTable) or isinstance(self.rows, SparseRows) or backend.xp is not np:
            return None
        assert isinstance(view, Table)
        own = table_of(self.rows).dense()
        # With each column in one piece, since they are picked out again and again.
        values, rows = np.subtract(view.dense(), self.centre, order="F"), np.asfortranarray(own)
        whole = _distances(DenseTable(values[:n_rows]), DenseTable(own), self.manhattan, backend)

        @lru_cache(maxsize=1)
        def factors(mask: bytes) -> list[tuple[Array, Array]]:
            """Return each kernel on the other columns, and on these. Its value is their product."""
            columns = np.flatnonzero(np.frombuffer(mask, bool))
            some = (DenseTable(np.ascontiguousarray(one[:, columns])) for one in (values, rows))
            part = _distances(next(some), next(some), self.manhattan, backend)
            return list(zip(self._of(whole - part[:n_rows], backend), self._of(part, backend), strict=True))

        def swapped(columns: Bools, donors: Ints) -> Iterator[Array]:
            for others, own in factors(columns.tobytes()):
                yield np.multiply(taken := own[donors], others, out=taken)

        return swapped


@dataclass(frozen=True)
class DissimilarityKernels(OfDistances):
    """On a given dissimilarity, or on its square."""

    columns: Ints
    gammas: tuple[float, ...]
    names: tuple[str, ...]
    is_squared: bool

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        squares = training_block(view, self.columns, backend)
        return self._of(squares if self.is_squared else backend.xp.sqrt(squares), backend)


@reusable
def _own_distances(rows: Table, manhattan: bool, backend: Backend) -> Array:
    return _distances(rows, rows, manhattan, backend)


def _distances(view: Table, rows: Table, manhattan: bool, backend: Backend) -> Array:
    if manhattan:
        return _manhattan(view, rows, backend)
    distances = products(view, rows)
    lengths = backend.xp.linalg.diagonal(distances) + 0 if view is rows else squared_lengths(rows)
    distances *= -2
    distances += (lengths if view is rows else squared_lengths(view))[:, None]
    distances += lengths
    return backend.xp.abs(distances)


def _manhattan(new: Table, rows: Table, backend: Backend) -> Array:
    if isinstance(new, SparseTable) and isinstance(rows, SparseTable) and new.levels is rows.levels is None:
        from scipy.sparse import csr_matrix
        from sklearn.metrics.pairwise import manhattan_distances

        # Built anew, a csr_matrix has the 32-bit indices that scikit-learn needs.
        both = (
            csr_matrix((one.data, one.indices, one.indptr), one.shape) for one in (new.values, rows.values)
        )
        return backend.asarray(manhattan_distances(*both))
    return backend.manhattan(*_with_weights(new, rows))


def _with_weights(new: Table, rows: Table) -> tuple[Array, Array, Floats | None]:
    """Return the values of both tables, with the factors on their columns apart if they have the same."""
    if (
        isinstance(new, ScaledColumns)
        and isinstance(rows, ScaledColumns)
        and (new.factors == rows.factors).all()
    ):
        return new.unscaled, rows.unscaled, np.abs(rows.factors)
    right = rows.dense()
    return right if new is rows else new.dense(), right, None


@reusable
def _standard_singles(values: Floats) -> tuple[Array, Floats, Floats]:
    (means, deviations), singles = reusable(moments)(values), np.empty(values.shape, np.float32)
    factors = invert_deviations(deviations)
    in_bands(lambda rows: np.multiply(values[rows] - means, factors, out=singles[rows]), *values.shape)
    return singles, means, deviations


def _dense_rows(table: Table, backend: Backend) -> tuple[Floats, Floats, Floats]:
    """Return the rows to keep, their centre and their variances. Rows near the origin are not copied."""
    values = table.dense()
    with np.errstate(over="ignore", invalid="ignore"):
        means, squares = values.mean(axis=0), np.einsum("ij,ij->j", values, values) / len(values)
        if 2 * np.sum(means**2) < squares.sum() < np.inf:
            return _kept(values), np.zeros(len(means)), np.maximum(squares - means**2, 0)
    centre = by_columns(table, lambda some: [_mean(some.dense())])[0]
    rows = mapped(table, lambda values, own, _: values - own(centre), backend).dense()
    return rows, centre, np.einsum("ij,ij->j", rows, rows) / len(rows)


def _kept(values: Floats) -> Floats:
    """Copy an array that does not own its memory, which may be the user's."""
    return np.require(values, np.float64, ["C", "O"])


def _mean(values: Floats) -> Floats:
    """From one row, so that a constant column's is exact."""
    return np.asarray(values[0] + (values - values[0]).mean(axis=0))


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
        rows: Rows
        if isinstance(view, SparseTable):
            rows = rows_of(view, ctx.backend)
            centre, variances = np.zeros(view.shape[1]), table_moments(table_of(rows))[1] ** 2
        elif isinstance(view, ScaledColumns) and ctx.rough and len(view) * view.unscaled.size >= _SINGLE_FROM:
            # Singles halve the time of a fold.
            singles, means, deviations = _standard_singles(view.unscaled)
            rows, centre = ScaledRows(singles, view.factors * deviations), view.factors * means
            variances = rows.factors**2
        elif isinstance(view, ScaledColumns) and self.manhattan:
            rows = ScaledRows(_kept(view.unscaled), view.factors)
            centre = np.zeros(view.shape[1])
            variances = (reusable(moments)(rows.unscaled)[1] * view.factors) ** 2
        else:
            rows, centre, variances = _dense_rows(on_host(view, ctx.backend), ctx.backend)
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
