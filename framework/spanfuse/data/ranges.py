"""Where the training rows' values lay, and in which columns new rows depart from that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import SparseTable, Table
from spanfuse.data.frames import fullest_columns

_MOST_ROWS, _MOST_SPARSE_COLUMNS = 1000, 2000
_BLOCK_VALUES, _BLOCK_COLUMNS = 2**16, 128
# A column with fewer values off either end of its range has not shown what its values are like.
_FEWEST_VALUES = 5
# A single value is far out at this many ranges, or at so many times what a training row did to the others.
FAR, _TAIL_FACTOR, _NORMAL_TAIL = 3.0, 20.0, 0.25
# However long the tails, no ordinary row lies this far out in most of its columns.
_FAR_ROW = 10.0
# Fewer rows understate a range, so the least distance grows with the root of their lack.
_ENOUGH_ROWS = 100
# Among this many columns, one with a long tail may look harmless in the training rows by chance.
_MANY_COLUMNS = 16
# The values that it takes to judge a column as a whole, in the new rows and in the training rows.
FEWEST_NEW, _FEWEST_KNOWN = 10, 20


@dataclass(frozen=True)
class Ranges(Fitted):
    """The ranges and the usual sizes of a table's columns in the training rows."""

    columns: Ints
    """The positions in the cleaned table of the columns that are watched."""
    low: Floats
    high: Floats
    sizes: Floats
    """A row for each of the 10th, 50th and 90th percentile of |value|, zeros aside. NaN if those are few."""
    far: Floats
    """How many ranges out a value is far: more than `far_margin`, if the training values have long tails."""
    moments: Floats | None = None
    """A row for the means of the measured values, and one for their standard deviations."""

    @classmethod
    def learn(cls, table: Table, are_numbers: Bools, fills: Floats) -> Self:
        """Learn the columns that `are_numbers`. `fills` has what stands in for their gaps, or NaN."""
        columns = np.flatnonzero(are_numbers)
        if isinstance(table, SparseTable):
            columns = fullest_columns(table.values, _MOST_SPARSE_COLUMNS)
        values = table.columns(columns)
        # A few columns at a time, which stay in the cache.
        starts = range(0, max(len(columns), 1), step := max(_BLOCK_VALUES // len(values), _BLOCK_COLUMNS))
        blocks = [_measure(values[:, at : at + step], fills[columns[at : at + step]]) for at in starts]
        kept, *found = (np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True))
        low, high, sizes, moments, ends = (np.ascontiguousarray(one[..., kept]) for one in found)
        far = np.maximum(far_margin(len(table)), _TAIL_FACTOR * (_tails(ends) - _NORMAL_TAIL))
        return cls(columns[kept], low, high, sizes, far, moments)

    def only(self, columns: Ints) -> Self:
        """Return the ranges of a table that has just these of the columns."""
        kept = np.isin(self.columns, columns)
        own: Any = {name: np.ascontiguousarray(values[..., kept]) for name, values in vars(self).items()}
        return type(self)(**own | {"columns": np.searchsorted(columns, own["columns"])})

    def strays(self, values: Floats, margin: float) -> Ints:
        """Return the rows with a value more than `margin` ranges out, without copying the values."""
        return np.flatnonzero(self._are_outside(values, margin).any(axis=1))

    def _are_outside(self, values: Floats, margin: float) -> Bools:
        with np.errstate(over="ignore"):
            room = margin * (self.high - self.low)
            return np.asarray((values > self.high + room) | (values < self.low - room))

    def excess(self, values: Floats) -> Floats:
        """Return how far each value of the watched columns lies outside their range, in ranges."""
        with np.errstate(over="ignore"):
            return np.maximum(values - self.high, self.low - values) / (self.high - self.low)

    def departures(self, values: Floats, excess: Floats, are_gaps: Bools) -> Iterator[tuple[str, Bools]]:
        """Yield each way in which the watched columns are unlike those of the fit, and which ones are.

        `excess` need only cover the rows that may be far out.
        """
        some = _some_rows(len(values))
        sizes, (small, usual, large) = np.abs(values[some]), self.sizes
        are_sized = (sizes > 0) & ~are_gaps[some]
        counts = are_sized.sum(axis=0, dtype=np.int16)
        can_tell = (counts >= FEWEST_NEW) & np.isfinite(usual)

        def most(which: Bools, share: float) -> Bools:
            return np.asarray(can_tell & ((which & are_sized).sum(axis=0, dtype=np.int16) >= share * counts))

        is_rescaled = most(sizes < small, 0.75) & most(sizes < usual / 10, 0.5)
        is_rescaled |= most(sizes > large, 0.75) & most(sizes / 10 > usual, 0.5)
        is_moved = is_rescaled | most(self._are_outside(values[some], 0.1), 0.9)
        yield "on another scale, perhaps in other units", is_moved
        is_far = excess > self.far
        if len(self.columns) >= FEWEST_NEW:
            is_far |= (excess > _FAR_ROW) & (np.mean(excess > _FAR_ROW, axis=1, keepdims=True) > 0.5)
        yield "far outside the training range", is_far.any(axis=0) & ~is_moved


def far_margin(n_rows: int) -> float:
    """Say how far outside its column's training range a value must lie to count as far out.

    `predict` warns of no nearer value, so an encoder should discount none either.

    Parameters
    ----------
    n_rows : int
        The number of training rows. Few rows understate a range.

    Returns
    -------
    float
        A multiple of the range.
    """
    return float(FAR * max(1, _ENOUGH_ROWS / n_rows) ** 0.5)


def _some_rows(n_rows: int) -> slice:
    return slice(None, None, -(-n_rows // _MOST_ROWS))


def _measure(values: Floats, fills: Floats) -> tuple[Bools, Floats, Floats, Floats, Floats, Floats]:
    """Return which columns are worth watching, their ranges, sizes and moments, and their sorted ends."""
    ordered = np.array(values[_some_rows(len(values))].T, order="C")
    ordered.sort(axis=1)
    last, is_whole = ordered.shape[1] - 1, len(values) <= _MOST_ROWS
    low, high = (ordered[:, 0].copy(), ordered[:, -1].copy()) if is_whole else (values.min(0), values.max(0))
    magnitudes, are_values = np.abs(ordered), True if np.isnan(fills).all() else ordered != fills[:, None]
    above, below = (
        side.sum(1, np.int16, where=are_values) for side in (ordered > low[:, None], ordered < high[:, None])
    )
    if are_values is not True:
        magnitudes *= are_values
    magnitudes.sort(axis=1)
    n_sized = (magnitudes > 0).sum(1, np.int16)
    places = last - (np.array([[0.9], [0.5], [0.1]]) * (n_sized - 1)).astype(np.intp)
    sizes = np.where(n_sized >= _FEWEST_KNOWN, magnitudes[np.arange(len(ordered)), places], np.nan)
    tenth = (last + 1) // 10
    ends = ordered[:, np.clip([0, 1, tenth, last - tenth, last - 1, last], 0, last)].T
    return (
        np.minimum(above, below) >= _FEWEST_VALUES,
        low,
        high,
        sizes,
        measure_moments(ordered, are_values),
        ends,
    )


def measure_moments(columns: Floats, are_values: Any = True) -> Floats:
    """Return the mean and the deviation of the values in each row of `columns`, which may have none."""
    counts = columns.shape[1] if are_values is True else np.sum(are_values, axis=1)
    with np.errstate(all="ignore"):
        means = np.sum(columns, axis=1, where=are_values) / counts
        offsets = columns - means[:, None] if are_values is True else (columns - means[:, None]) * are_values
        return np.array([means, np.sqrt(np.einsum("ij,ij->i", offsets, offsets) / counts)])


def _tails(ends: Floats) -> Floats:
    """Return for each column how far a value may lie outside the others' range, in such ranges."""
    least, second, low, high, penultimate, greatest = ends / 2
    gaps = np.array([greatest - penultimate, second - least])
    rests = np.array([penultimate - least, greatest - second])
    own = np.max(gaps / np.where(rests > 0, rests, np.inf), axis=0)
    if len(own) >= _MANY_COLUMNS:
        return np.full(len(own), own.max())
    # Two outliers can hide each other. A normal column spans under three times its middle 80%.
    spans = (greatest - least) / np.where(high > low, high - low, greatest - least)
    return np.asarray(np.maximum(own, spans - 3))
