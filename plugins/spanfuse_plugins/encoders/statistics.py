"""Statistics of each column of a table on the host, dense or sparse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.api import DenseTable, Floats, Ints, SparseTable, Table
from spanfuse_plugins.encoders.entries import by_columns, summed_rows
from spanfuse_plugins.threads import bands


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and deviation. One that varies only by rounding has deviation 0."""
    mean, deviation = by_columns(DenseTable(values), lambda some: _moments(some.dense()))
    return mean, deviation


def _moments(values: Floats) -> tuple[Floats, Floats]:
    unit = _unit(np.maximum(values.max(axis=0), -values.min(axis=0)))
    # Offsets from one row are exact even where the column's own offset is huge.
    first, mean, squares = values[0] / unit, np.zeros(len(unit)), np.zeros(len(unit))
    for rows in bands(*values.shape):
        offsets = values[rows] / unit
        offsets -= first
        own_mean = offsets.mean(axis=0)
        offsets -= own_mean
        # The squares within this block, and those between it and the rows before.
        step, share = own_mean - mean, len(offsets) / (rows.start + len(offsets))
        squares += np.einsum("ij,ij->j", offsets, offsets) + rows.start * share * step**2
        mean += share * step
    return (first + mean) * unit, _deviation(squares / len(values)) * unit


def _measured_moments(table: Table) -> tuple[Floats, Floats]:
    values, measured = table.dense(), table.measured()
    first, share = values[measured.argmax(axis=0), np.arange(values.shape[1])], measured.mean(axis=0)
    # Offsets from one value, so that a constant column stays exactly constant.
    mean = first + np.sum((values - first) / measured.sum(axis=0), axis=0, where=measured)
    return mean, _moments(np.where(measured, values, mean))[1] / np.sqrt(share)


def weighted_products(values: Floats, weight: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Return `directions @ values` and the variances, with each column centred and in a unit of its own.

    The weights sum to 1, and each direction to 0.
    """
    offsets = np.abs(values)
    np.multiply(values, 1 / np.maximum(_unit(offsets.max(axis=0)), np.finfo(np.float64).tiny), out=offsets)
    # From one of the rows, the mean is too near for the variance to cancel badly.
    offsets -= offsets[0].copy()
    products = np.vstack([weight, directions]) @ offsets
    variances = weight @ np.square(offsets, out=offsets) - products[0] ** 2
    return products[1:], _deviation(np.maximum(variances, 0)) ** 2


def invert_deviations(deviations: Floats) -> Floats:
    """Return the factors that standardise columns. That of a constant column is 0."""
    return 1 / np.where(deviations > np.finfo(np.float64).tiny, deviations, np.inf)


def table_moments(table: Table) -> tuple[Floats, Floats]:
    """Return the `moments` of the measured cells, for a table on the host."""
    if table.gaps is not None:
        mean, deviation = by_columns(table, _measured_moments)
        return mean, deviation
    if not isinstance(table, SparseTable):
        return moments(table.dense())
    if table.levels is not None:
        values, levels, share = table.values, table.levels, np.full(len(table), 1 / len(table))
        mean, offset = summed_rows(table, share), table.offset
        from_offset = offset * (2 * (share * levels) @ values + offset * (share @ levels**2))
        squares = share @ (values * values) + from_offset
        return mean, np.sqrt(np.maximum(squares - mean**2, 0))
    (n_rows, width), columns = table.shape, table.values.indices
    unit = _unit(abs(table.values).max(axis=0).toarray().ravel())
    values, n_zeros = table.values.data / unit[columns], n_rows - np.bincount(columns, minlength=width)
    mean = np.bincount(columns, values, width) / n_rows
    # A second pass takes out the rounding of the first, which would pass for a deviation.
    mean += (np.bincount(columns, values - mean[columns], width) - n_zeros * mean) / n_rows
    squares = np.bincount(columns, (values - mean[columns]) ** 2, width) + n_zeros * mean**2
    return mean * unit + table.offset, _deviation(squares / n_rows) * unit


def _unit(sizes: Floats) -> Floats:
    """Return powers of two to divide by, which is exact and keeps squares from overflowing or vanishing."""
    return np.asarray(np.ldexp(0.5, np.frexp(sizes)[1]))


def _deviation(variance: Floats) -> Floats:
    deviation = np.sqrt(variance)
    return np.where(deviation > 4 * np.finfo(np.float64).eps, deviation, 0)


@dataclass(frozen=True)
class SortedColumns:
    """The columns, each sorted, end to end, as runs of equal values.

    The measured values of a column with gaps are repeated evenly up to its full length.
    """

    values: Floats
    bounds: Ints
    """Where each run starts, and where the last one ends."""
    n_rows: int

    @classmethod
    def of(cls, table: Table) -> Self:
        n_rows, width = table.shape
        if isinstance(table, SparseTable):
            n_zeros = n_rows - np.bincount(table.values.indices, minlength=width)
            with_zeros = np.flatnonzero(n_zeros)
            columns = np.append(table.values.indices, with_zeros)
            values = np.append(table.values.data, np.zeros(len(with_zeros))) + table.offset[columns]
            order = np.lexsort((values, columns))
            counts = np.append(np.ones(table.values.nnz, np.intp), n_zeros[with_zeros])[order]
            values, starts = values[order], np.cumsum(counts) - counts
            is_new = starts % n_rows == 0
            is_new[1:] |= values[1:] != values[:-1]
            return cls(values[is_new], np.append(starts[is_new], n_rows * width), n_rows)
        ordered = np.array(table.dense().T, order="C")
        if table.gaps is None:
            ordered.sort(axis=1)
        else:
            measured = table.measured().T
            places = (2 * np.arange(n_rows) + 1) * measured.sum(axis=1, keepdims=True) // (2 * n_rows)
            ordered = np.take_along_axis(np.sort(np.where(measured, ordered, np.inf), axis=1), places, axis=1)
        is_new = np.ones(ordered.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
        if is_new.all():
            return cls(ordered.ravel(), np.arange(ordered.size + 1), n_rows)
        return cls(ordered[is_new], np.append(np.flatnonzero(is_new), ordered.size), n_rows)

    @classmethod
    def read(cls, table: Table, statistics: Callable[[Self], Sequence[Any]]) -> Sequence[Any]:
        """Compute statistics of a few sorted columns at a time, so that no whole dense table is copied."""
        return by_columns(table, lambda some: statistics(cls.of(some)), least=16)

    def runs_at(self, positions: Ints | int) -> Ints:
        """Return the run at a position, from 0, in each sorted column. The last axis is the columns'."""
        if len(self.values) == self.bounds[-1]:
            return np.asarray(self._origins() + positions)
        return np.searchsorted(self.bounds, (self._origins() + positions).T, side="right").T - 1

    def at(self, positions: Ints | int) -> Floats:
        return self.values[self.runs_at(positions)]

    def span(self, runs: Ints) -> tuple[Ints, Ints]:
        """Return the first and the last position of one run in each column."""
        return self.bounds[runs] - self._origins(), self.bounds[runs + 1] - 1 - self._origins()

    def _origins(self) -> Ints:
        return np.arange(0, self.bounds[-1], self.n_rows)
