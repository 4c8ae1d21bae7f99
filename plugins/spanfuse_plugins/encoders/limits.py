"""Limits on each column's values, so that no single one can decide a prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.api import Array, Backend, Floats, Ints, Table, far_margin, reusable
from spanfuse_plugins.encoders.base import ViewMap
from spanfuse_plugins.encoders.entries import ByColumn, compacted, mapped, on_host
from spanfuse_plugins.encoders.statistics import SortedColumns
from spanfuse_plugins.encoders.tables import spaced_sample

_MOST_ROWS = 5000
# The clipping threshold, in reaches from the median. For normal values that is about five deviations.
_LIMIT = 2.5
# However rare a column is, its reach is at most this many of the deviations that it is divided by.
_MOST_DEVIATIONS = 4
_ROUNDING_STEPS = 16


@dataclass(frozen=True)
class Limits(ViewMap):
    """A value further than `radius` from the median is cut back to there.

    Below `low` or above `high` it says less and less about its row, and fades to the median.
    """

    median: Floats
    radius: Floats
    low: Floats
    high: Floats

    def __call__(self, values: Array, own: ByColumn, xp: Any) -> Array:
        median, radius = own(self.median), own(self.radius)
        cut = xp.minimum(xp.maximum(values, median - radius), median + radius)
        low, high = own(self.low), own(self.high)
        if not xp.any((values < low) | (values > high)):
            return cut
        beyond = xp.maximum(low - values, values - high)
        beyond = xp.minimum(xp.clip(beyond / 2, min=0.0), radius)
        return cut + (median - cut) * (beyond / xp.where(radius > 0, radius, 1.0))

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        return mapped(table, self, backend)

    def gain(self) -> float:
        return 1.0


@dataclass(frozen=True)
class ColumnSpread:
    """Where all but the few furthest values of each column lie."""

    median: Floats
    reach: Floats
    """Of the m values that are not the median, the greatest distance from it, leaving out sqrt(m) / 2."""
    n_others: Floats
    """That m, and at least 1."""
    low: Floats
    high: Floats
    n_rows: int

    @classmethod
    @reusable
    def measure(cls, table: Table) -> Self:
        """Measure a table on the host."""
        sample = spaced_sample(table, _MOST_ROWS)
        median, reach, n_others = SortedColumns.read(compacted(sample), _measure_reach)
        low, high = table.extremes()
        # The sample can miss a rare column's values altogether.
        reach = np.where(n_others > 0, reach, np.maximum(high - median, median - low))
        reach[_varies_by_rounding(table, low, high)] = 0
        return cls(median, reach, np.maximum(n_others, 1), low, high, len(table))

    def limits(self, has_one_unit: bool = False) -> Limits:
        """Return the limits of the columns.

        If they share a unit, a value is no outlier when it would be usual in most of the other columns.
        """
        reach, can_tell = self.reach, (self.reach > 0) & (self.n_others > 1)
        if has_one_unit and can_tell.any():
            reach = np.maximum(reach * can_tell, np.median(reach[can_tell]))
        with np.errstate(over="ignore"):
            room = np.finfo(np.float64).max - np.abs(self.median)
            radius = np.minimum(_LIMIT * reach, room)
            margin = far_margin(self.n_rows) * (self.high - self.low)
            low = np.minimum(self.low - margin, self.median - radius)
            high = np.maximum(self.high + margin, self.median + radius)
        return Limits(self.median, radius, low, high)

    def least_deviation(self) -> Floats:
        """Return floors on the deviations: a value seen once moves a row by one, seen four times by two."""
        return np.asarray(self.reach / np.minimum(np.sqrt(self.n_others), _MOST_DEVIATIONS))


def learn_shared_limits(table: Table, backend: Backend) -> Limits:
    """Return the limits of columns that share a unit, such as pixels or the steps of a series."""
    return ColumnSpread.measure(on_host(table, backend)).limits(has_one_unit=True)


def _measure_reach(columns: SortedColumns) -> tuple[Floats, Floats, Ints]:
    """Return the `median`, `reach` and `n_others` of a `ColumnSpread`."""
    last = columns.n_rows - 1
    runs = columns.runs_at(np.array([[last // 2], [(last + 1) // 2]]))
    below, above = columns.values[runs]
    median = below + (above / 2 - below / 2)
    first, final = columns.span(runs[0])
    n_others = last + 1 - np.where(below == above, final - first + 1, 0)
    n_left_out = np.minimum(np.ceil(np.sqrt(n_others) / 2), np.maximum(n_others - 1, 0)).astype(np.intp)

    def reaches(n_lowest: Ints) -> tuple[Floats, Floats]:
        """Return the reach down and up, if so many of those left out are the lowest and the rest highest."""
        return median - columns.at(n_lowest), columns.at(last - n_left_out + n_lowest) - median

    # The furthest values lie at the two ends. Bisect for how many of them are at the lower.
    fewest, most = np.zeros_like(n_left_out), n_left_out
    while (fewest < most).any():
        middle = (fewest + most + 1) // 2
        is_out = reaches(np.maximum(middle - 1, 0))[0] > reaches(middle)[1]
        most = np.where(is_out, most, np.maximum(middle - 1, fewest))
        fewest = np.where(is_out, middle, fewest)
    return median, np.maximum(*reaches(fewest)), n_others


def _varies_by_rounding(table: Table, low: Floats, high: Floats) -> list[int]:
    """Return the columns whose few values differ only by rounding, as singles or as doubles."""
    sizes, spans = np.maximum(high, -low), high / 2 - low / 2
    single, double = (_ROUNDING_STEPS * float(np.finfo(kind).eps) / 2 for kind in (np.float32, np.float64))
    is_dust = spans <= double * np.median(sizes[sizes > 0] if sizes.any() else 0)
    suspects = np.flatnonzero((spans > 0) & (is_dust | (spans <= single * sizes)))
    if not len(suspects):
        return []
    found = []
    for at, column in zip(suspects, table.columns(suspects).T, strict=True):
        distinct = np.unique(column)
        with np.errstate(over="ignore"):
            are_singles = len(np.unique(distinct.astype(np.float32))) == len(distinct)
        are_counts = sizes[at] < 2**24 and np.array_equal(distinct, distinct.round())
        if len(distinct) <= 2 * _ROUNDING_STEPS and (is_dust[at] or are_singles) and not are_counts:
            found.append(int(at))
    return found
