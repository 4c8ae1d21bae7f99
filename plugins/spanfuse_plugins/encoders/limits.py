"""Limits on each column's values, so that no single one can decide a prediction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.api import Array, Backend, Bound, Fitted, Floats, Ints, Map, Table, Views, scaled_bound
from spanfuse_plugins.encoders.entries import ByColumn, compacted, extremes, mapped, on_host, some_columns
from spanfuse_plugins.encoders.statistics import SortedColumns
from spanfuse_plugins.encoders.tables import spaced_rows

_MOST_ROWS = 5000
# In reaches from the median. For normal values that is about five deviations.
_LIMIT = 2.5
# In training ranges, and more under so many rows. No value fades before `predict` could warn of it.
_FAR, _ENOUGH_ROWS = 3, 100
# However rare a column is, its reach is at most this many of the deviations that it is divided by.
_MOST_DEVIATIONS = 4
_ROUNDING_STEPS = 16


@dataclass(frozen=True)
class Limits(Fitted):
    """A value further than `radius` from the median is cut back to there.

    Below `low` or above `high` it says less and less about its row, and fades to the median.
    """

    median: Floats
    radius: Floats
    low: Floats
    high: Floats

    def __call__(self, values: Array, own: ByColumn, xp: Any) -> Array:
        median, radius = own(self.median), own(self.radius)
        cut, low, high = (
            xp.minimum(xp.maximum(values, median - radius), median + radius),
            own(self.low),
            own(self.high),
        )
        if not xp.any((values < low) | (values > high)):
            return cut
        beyond = xp.maximum(low - values, values - high)
        beyond = xp.minimum(xp.clip(beyond / 2, min=0.0), radius)
        return cut + (median - cut) * (beyond / xp.where(radius > 0, radius, 1.0))


@dataclass(frozen=True)
class Bulk:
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
    def of(cls, table: Table) -> Self:
        sample = table if len(table) <= _MOST_ROWS else table.take(spaced_rows(len(table), _MOST_ROWS))
        (median, reach, n_others), (low, high) = (
            SortedColumns.read(compacted(sample), _middle),
            extremes(table),
        )
        # The sample can miss a rare column's values altogether.
        reach = np.where(n_others > 0, reach, np.maximum(high - median, median - low))
        reach[_varies_by_rounding(table, low, high)] = 0
        return cls(median, reach, np.maximum(n_others, 1), low, high, len(table))

    def limits(self, has_one_unit: bool = False) -> Limits:
        """Among columns in one unit, a value is no outlier if it would be usual in most of the others.

        There a column with one lone value has nothing else to go by.
        """
        reach, can_tell = self.reach, (self.reach > 0) & (self.n_others > 1)
        if has_one_unit and can_tell.any():
            reach = np.maximum(reach * can_tell, np.median(reach[can_tell]))
        with np.errstate(over="ignore"):
            room = np.finfo(np.float64).max - np.abs(self.median)
            radius = np.minimum(_LIMIT * reach, room)
            margin = _FAR * max(1, _ENOUGH_ROWS / self.n_rows) ** 0.5 * (self.high - self.low)
            low, high = (
                np.minimum(self.low - margin, self.median - radius),
                np.maximum(self.high + margin, self.median + radius),
            )
        return Limits(self.median, radius, low, high)

    def least_deviation(self) -> Floats:
        """A column that stands out in one row moves a row by one deviation, in four by two, and so on."""
        return np.asarray(self.reach / np.minimum(np.sqrt(self.n_others), _MOST_DEVIATIONS))


@dataclass(frozen=True)
class Limited(Map):
    """Views whose columns share a unit, within their limits."""

    limits: Mapping[str, Limits]

    @classmethod
    def of(cls, x: Views, backend: Backend) -> Self:
        bulks = {name: Bulk.of(on_host(x[name], backend)) for name in x.forms}
        return cls({name: bulk.limits(has_one_unit=True) for name, bulk in bulks.items()})

    def transform(self, x: Views, backend: Backend) -> Views:
        return Views({name: mapped(x[name], limits, backend) for name, limits in self.limits.items()})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(1)


def _middle(columns: SortedColumns) -> tuple[Floats, Floats, Ints]:
    """The `median`, `reach` and `n_others` of a `Bulk`."""
    last = columns.n_rows - 1
    runs = columns.runs_at(np.array([[last // 2], [(last + 1) // 2]]))
    below, above = columns.values[runs]
    median = below + (above / 2 - below / 2)
    first, final = columns.span(runs[0])
    n_others = last + 1 - np.where(below == above, final - first + 1, 0)
    n_left_out = np.minimum(np.ceil(np.sqrt(n_others) / 2), np.maximum(n_others - 1, 0)).astype(np.intp)

    def reaches(n_lowest: Ints) -> tuple[Floats, Floats]:
        """Downwards and upwards, if so many of those left out are the lowest and the rest the highest."""
        return median - columns.at(n_lowest), columns.at(last - n_left_out + n_lowest) - median

    # The furthest values lie at the two ends. Bisect for how many of them are at the lower.
    fewest, most = np.zeros_like(n_left_out), n_left_out
    while (fewest < most).any():
        middle = (fewest + most + 1) // 2
        is_out = reaches(np.maximum(middle - 1, 0))[0] > reaches(middle)[1]
        fewest, most = (
            np.where(is_out, middle, fewest),
            np.where(is_out, most, np.maximum(middle - 1, fewest)),
        )
    return median, np.maximum(*reaches(fewest)), n_others


def _varies_by_rounding(table: Table, low: Floats, high: Floats) -> list[int]:
    """The columns whose few values are as close as singles of their own size, or as doubles of the usual."""
    sizes, spans = np.maximum(high, -low), high / 2 - low / 2
    single, double = (_ROUNDING_STEPS * float(np.finfo(kind).eps) / 2 for kind in (np.float32, np.float64))
    is_dust = spans <= double * np.median(sizes[sizes > 0] if sizes.any() else 0)
    suspects = np.flatnonzero((spans > 0) & (is_dust | (spans <= single * sizes)))
    if not len(suspects):
        return []
    found = []
    for at, column in zip(suspects, some_columns(table, suspects).T, strict=True):
        distinct = np.unique(column)
        with np.errstate(over="ignore"):
            are_singles = len(np.unique(distinct.astype(np.float32))) == len(distinct)
        are_counts = sizes[at] < 2**24 and np.array_equal(distinct, distinct.round())
        if len(distinct) <= 2 * _ROUNDING_STEPS and (is_dust[at] or are_singles) and not are_counts:
            found.append(int(at))
    return found
