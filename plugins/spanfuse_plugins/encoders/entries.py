"""Arithmetic on a table that reads the same whether it is dense or sparse, and keeps a sparse one so."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from spanfuse.api import Array, Backend, DenseTable, Floats, Ints, SparseTable, Table, Views
from spanfuse_plugins.threads import FEW_ROWS, bands, in_bands, in_threads

ByColumn = Callable[[Floats], Array]
"""A function that lines up an array of one number for each column with the values at hand."""
Formula = Callable[[Array, ByColumn, Any], Array]
"""An elementwise function. It takes some values, a `ByColumn` for them, and their array namespace."""

# The columns taken at once from a wide table: enough to read its rows in runs, few enough for the cache.
_PANEL_COLUMNS, _BAND_COLUMNS = 512, 16_384
_WIDE_FROM = 2048
# Under this share of values that are not zero, and from this many values, the sparse form is quicker.
_SPARSE_SHARE, _SPARSE_FROM = 0.15, 100_000


@dataclass(frozen=True, eq=False)
class ScaledColumns(Table):
    """A dense NumPy table times a factor for each column. Distances need not write it out."""

    unscaled: Floats
    factors: Floats
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return self.unscaled.shape[0], self.unscaled.shape[1]

    def take(self, rows: Ints) -> Self:
        return replace(self, unscaled=self.unscaled[rows])

    def dense(self) -> Floats:
        return np.multiply(self.unscaled, self.factors, order="C")

    values = property(dense)

    def columns(self, positions: Ints) -> Floats:
        return np.asarray(self.unscaled[:, positions] * self.factors[positions])

    def extremes(self) -> tuple[Floats, Floats]:
        low, high = (end * self.factors for end in DenseTable(self.unscaled).extremes())
        return np.minimum(low, high), np.maximum(low, high)


def by_columns(table: Table, statistics: Callable[[Table], Sequence[Any]], least: int = 128) -> Sequence[Any]:
    """Compute arrays whose last axis is that of the columns, for at least `least` dense columns at once."""
    if isinstance(table, SparseTable):
        return statistics(table)
    values, gaps = table.dense(), table.gaps

    def of_band(own: slice) -> Sequence[Any]:
        return statistics(DenseTable(values[:, own], gaps=None if gaps is None else gaps[:, own]))

    found = in_bands(of_band, table.shape[1], len(table), least)
    return [np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)]


def with_values(table: Table, values: Array) -> DenseTable:
    """Return a table of these values, with the facts and the gaps of the given one."""
    return DenseTable(values, table.facts, table.gaps)


def take_columns(table: Table, columns: Ints, backend: Backend) -> DenseTable:
    """Return the columns at these positions, with their facts and their gaps."""
    values = backend.xp.take(table.dense(), backend.asarray(columns), axis=1)
    facts = {key: fact[columns] for key, fact in table.facts.items()}
    return DenseTable(values, facts, None if table.gaps is None else table.gaps[:, columns])


def measured_only(table: Table, backend: Backend) -> Table:
    """Return the table with zeros in its gaps, so that sums leave them out."""
    if table.gaps is None:
        return table
    return with_values(table, table.dense() * backend.asarray(1.0 - table.gaps))


def count_measured(table: Table, backend: Backend) -> Array:
    """Return the number of measured cells in each row, and at least 1."""
    if table.gaps is None:
        return table.shape[1]
    return backend.asarray(np.maximum(table.shape[1] - table.gaps.sum(axis=1), 1.0))


def on_host(table: Table, backend: Backend) -> Table:
    """Return the table in NumPy's doubles. It stays sparse if a column's zeros all stand for one value."""
    if isinstance(table, SparseTable) and table.levels is None:
        return replace(table, to_device=np.asarray)
    return with_values(table, backend.to_numpy(table.dense()).astype(np.float64, copy=False))


def placed_like(table: Table, given: Table, backend: Backend) -> Table:
    """Move a table from the host to the backend. It stays sparse only if the `given` one is."""
    if isinstance(table, SparseTable) and isinstance(given, SparseTable):
        return replace(table, to_device=given.to_device)
    return with_values(table, backend.asarray(table.dense()))


def compacted(table: Table) -> Table:
    """Return the sparse form of a NumPy table that is mostly zeros, and any other table as it is."""
    if not (isinstance(table, DenseTable) and isinstance(table.values, np.ndarray)):
        return table
    values = table.values
    if values.size < _SPARSE_FROM or table.gaps is not None:
        return table
    counts = accumulate(np.count_nonzero(values[rows] != 0) for rows in bands(*values.shape))
    if any(count > _SPARSE_SHARE * values.size for count in counts):
        return table
    from scipy.sparse import csr_array

    return SparseTable(csr_array(values, dtype=np.float64), np.zeros(values.shape[1]), facts=table.facts)


def mapped(table: Table, formula: Formula, backend: Backend, in_panels: bool = False) -> Table:
    """Apply a formula to every value: to whole rows or, `in_panels`, to many rows of a few columns."""
    if isinstance(table, SparseTable) and table.levels is None:
        values, columns = table.values.copy(), table.values.indices
        offset = formula(table.offset, np.asarray, np)
        values.data = formula(values.data + table.offset[columns], lambda own: own[columns], np)
        values.data -= offset[columns]
        return replace(table, values=values, offset=offset)
    values = table.dense()
    if not isinstance(values, np.ndarray):
        doubles = backend.xp.astype(values, backend.xp.float64, copy=False)
        return with_values(table, formula(doubles, backend.asarray, backend.xp))
    result = np.empty(values.shape)

    def fill(tile: tuple[slice, slice]) -> None:
        result[tile] = formula(values[tile].astype(np.float64, copy=False), lambda own: own[..., tile[1]], np)

    n_rows, width = values.shape
    least = _PANEL_COLUMNS if in_panels or not values.flags.c_contiguous else _BAND_COLUMNS
    panels, rows = bands(width, n_rows, least), bands(n_rows, min(width, least))
    in_threads(fill, [(band, panel) for panel in panels for band in rows], values.size)
    return with_values(table, result)


def columns_centred(table: Table, means: Floats, factors: Floats, backend: Backend) -> Table:
    """Return each column less its mean and times its factor."""
    return mapped(table, lambda values, own, xp: (values - own(means)) * own(factors), backend)


def columns_scaled(table: Table, factors: Floats, backend: Backend) -> Table:
    if isinstance(table, SparseTable):
        values = table.values.copy()
        values.data *= factors[values.indices]
        return replace(table, values=values, offset=table.offset * factors)
    if isinstance(table, DenseTable) and isinstance(table.values, np.ndarray) and table.gaps is None:
        return ScaledColumns(table.values, factors, table.facts)
    return mapped(table, lambda values, own, _: values * own(factors), backend)


def rows_scaled(table: Table, factors: Array, backend: Backend) -> Table:
    if not isinstance(table, SparseTable):
        return with_values(table, table.dense() * factors[:, None])
    factors, values = backend.to_numpy(factors), table.values.copy()
    values.data *= np.repeat(factors, np.diff(values.indptr))
    return replace(table, values=values, levels=factors * _levels(table) if table.offset.any() else None)


def rows_centred(table: Table, backend: Backend) -> Table:
    """Subtract from each row the mean of its measured cells."""
    if isinstance(table, SparseTable) and not np.ptp(table.offset):
        return replace(table, offset=np.ones(table.shape[1]), levels=-table.values.mean(axis=1))
    if table.gaps is None:
        values = table.dense()
        return with_values(table, values - backend.xp.mean(values, axis=1, keepdims=True))
    means = backend.xp.sum(measured_only(table, backend).dense(), axis=1) / count_measured(table, backend)
    return with_values(table, table.dense() - means[:, None])


def squared_lengths(table: Table) -> Array:
    if not isinstance(table, SparseTable):
        values = table.dense()
        return np.einsum("ij,ij->i", values, values) if isinstance(values, np.ndarray) else (values**2).sum(1)
    values, levels, offset = table.values, _levels(table), table.offset
    lengths = (values * values).sum(axis=1) + levels * (2 * (values @ offset) + levels * (offset @ offset))
    return table.to_device(np.abs(lengths))


def is_short_and_wide(rows: Table | Views) -> bool:
    """Tell whether `products` shares out the columns, while the rest of a kernel method needs no threads."""
    return len(rows) <= FEW_ROWS and rows.shape[1] > _WIDE_FROM


def products(first: Table, second: Table) -> Array:
    """Return the inner products of the rows of one with those of the other."""
    if isinstance(first, ScaledColumns) and second is first:
        values, factors = first.unscaled, first.factors.astype(first.unscaled.dtype)

        def of_band(own: slice) -> Floats:
            return np.asarray((band := values[:, own] * factors[own]) @ band.T, np.float64)

        return sum(in_bands(of_band, len(factors), len(values), max(_WIDE_FROM, len(values) * 8)))
    if not (isinstance(first, SparseTable) and isinstance(second, SparseTable)):
        rows = first.dense()
        others = rows if second is first else second.dense()
        if not (isinstance(rows, np.ndarray) and is_short_and_wide(first) and is_short_and_wide(second)):
            return rows @ others.T
        n_rows, width = len(rows) + len(others), rows.shape[1]
        return sum(in_bands(lambda own: rows[:, own] @ others[:, own].T, width, n_rows, _WIDE_FROM))
    found = (first.values @ second.values.T).toarray()
    found += np.outer(first.values @ second.offset, _levels(second))
    found += np.outer(_levels(first), times(replace(second, to_device=np.asarray), first.offset))
    return first.to_device(found)


def times(table: Table, right: Floats, to_device: ByColumn = np.asarray) -> Array:
    """Return `table @ right`. `to_device` is for a dense table that is not on the host."""
    if not isinstance(table, SparseTable):
        return table.dense() @ to_device(right)
    return table.to_device(table.values @ right + np.multiply.outer(_levels(table), table.offset @ right))


def summed_rows(table: Table, weights: Floats) -> Floats:
    """Return `weights @ table`, for a table on the host."""
    if not isinstance(table, SparseTable):
        return np.asarray(weights @ table.dense())
    return np.asarray(weights @ table.values + np.multiply.outer(weights @ _levels(table), table.offset))


def side_by_side(x: Views, backend: Backend) -> Table:
    """Return `x.table`, but sparse if one of the views is."""
    sparse = [view for _, view in x.items() if isinstance(view, SparseTable)]
    if not sparse:
        return x.table(backend)
    from scipy.sparse import csr_array, hstack

    parts = [on_host(x[name], backend) for name in x.forms]
    values = [one.values if isinstance(one, SparseTable) else csr_array(one.dense()) for one in parts]
    offsets = [one.offset if isinstance(one, SparseTable) else np.zeros(one.shape[1]) for one in parts]
    facts = x[:1].table(backend).facts
    return SparseTable(hstack(values, "csr"), np.concatenate(offsets), None, facts, sparse[0].to_device)


def _levels(table: SparseTable) -> Floats:
    return np.ones(len(table)) if table.levels is None else table.levels
