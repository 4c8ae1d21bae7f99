"""The ways in which one column can give an outcome away.

Each rule asks that the tie be very close, and returns the log of a bound on the chance that shuffled rows
would be tied so closely. It returns 0 where the tie is not close.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma, log
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints

_MOST_LEVELS, _FEWEST_IDS = 12, 10
# Of the errors made by always guessing the commonest class, a near copy leaves the first share. A threshold
# must leave the second, since true markers come close to the first.
_ERRORS_OF_A_COPY, _ERRORS_OF_A_THRESHOLD = 0.2, 0.1
# In a category that belongs to one class, the other classes are this many times as common as overall.
_IMPURITY = 0.05
_RANK_CORRELATION, _ID_AGREEMENT, _COPY_TOLERANCE = 0.98, 0.98, 0.01
_ADVICE = "Unless it is known before the outcome is, drop it: the scores will not hold for new rows."
_COUNTER = "numbers the rows, which are sorted by {}. Drop it: it says nothing about new rows."
_ID = (
    "repeats like an id, and the rows with one value of it share {}. If it names patients or "
    "samples, give it as the groups and not as a feature, or the scores are flattered."
)
SEPARATES = "separates"


@dataclass(frozen=True)
class Outcome:
    """One column of what is to be predicted, which a feature might give away."""

    title: str
    """What a warning calls it, such as "the target"."""
    cells: NDArray[Any]
    is_categorical: bool
    times: Floats | None = None
    """If the cells say whether there was an event, the time up to which each row was followed."""

    @cached_property
    def values(self) -> Floats:
        """The cells as numbers, with categories numbered from 0."""
        numbers = pd.factorize(self.cells, use_na_sentinel=False)[0] if self.is_categorical else self.cells
        return np.asarray(numbers, np.float64)

    def take(self, rows: Ints) -> Self:
        return replace(self, cells=self.cells[rows], times=None if self.times is None else self.times[rows])


@dataclass(frozen=True)
class Column:
    """Some rows of a feature, as numbers with NaN for a gap."""

    values: Floats
    is_text: bool
    positions: Ints
    """The rows' places in their table."""
    groups: Ints | None

    @cached_property
    def known(self) -> Bools:
        return np.isfinite(self.values)

    @cached_property
    def codes(self) -> Ints:
        """The values numbered from 1, with 0 for a gap."""
        return np.asarray(pd.factorize(self.values)[0] + 1)

    @cached_property
    def levels(self) -> Ints:
        """The column as categories. Those of a measurement are a gap, its commonest value, and the rest."""
        if self.codes.max() <= _MOST_LEVELS * (3 if self.is_text else 1):
            return self.codes
        return np.where(self.codes == np.bincount(self.codes)[1:].argmax() + 1, 2, self.known)

    @cached_property
    def is_whole(self) -> bool:
        return bool(np.all(self.values == np.round(self.values), where=self.known))

    @cached_property
    def is_counter(self) -> bool:
        """Whether it holds distinct whole numbers that rise down the table, or that skip few numbers."""
        if self.is_text or not (self.is_whole and self.known.all() and self.codes.max() == len(self.codes)):
            return False
        rises = np.all(np.diff(self.values[self.positions.argsort()]) > 0)
        return bool(rises or np.ptp(self.values) <= self.positions.max())


def find_giveaway(column: Column, outcomes: Sequence[Outcome], limit: float) -> str | None:
    """Say how the column gives an outcome away, by the first rule whose log chance is below `limit`."""
    for outcome in outcomes:
        rules = _test_classes if outcome.is_categorical else _test_quantity
        for chance, finding in rules(column, outcome):
            if chance < limit:
                return finding
    return None


def _test_classes(column: Column, outcome: Outcome) -> Iterator[tuple[float, str]]:
    classes, known, title = outcome.values.astype(np.intp), column.known, outcome.title
    if column.is_counter:
        expected = len(classes) - np.sum(np.bincount(classes) ** 2) / len(classes)
        yield _separation(column.values, classes, expected / 4), _COUNTER.format(title)
    yield _shared_outcome(column, outcome.values), _ID.format(title)
    if not known.all():
        gaps = _cross(known.astype(np.intp), classes)
        yield min(_recoding(gaps), _exclusive(gaps)), f"gives {title} away by where it is blank. {_ADVICE}"
    table = _cross(column.levels, classes)
    yield _recoding(table), f"is {title} in another coding, or nearly so. {_ADVICE}"
    if not column.is_text and known.mean() >= 0.5:
        rule = _threshold if classes.max() == 1 else _separation
        yield rule(column.values[known], classes[known]), f"{SEPARATES} {title} at a threshold. {_ADVICE}"
    # A measurement may well be 0 outside one class, but no true marker foretells who will be censored.
    # A strong marker's end categories are nearly of one class too, so there it takes all of their rows.
    if column.is_text or outcome.times is not None:
        chance = _exclusive(table, 0 if outcome.times is None else _IMPURITY)
        yield chance, f"has values that go with only one value of {title}. {_ADVICE}"


def _test_quantity(column: Column, outcome: Outcome) -> Iterator[tuple[float, str]]:
    known, title = column.known & np.isfinite(outcome.values), outcome.title
    values, truth = column.values[known], outcome.values[known]
    if len(values) < _FEWEST_IDS:
        return
    yield _proportion(values, truth), f"copies {title} in most rows, perhaps in another unit. {_ADVICE}"
    if not column.is_text:
        follows = f"rises or falls with {title} almost exactly. {_ADVICE}"
        yield _correlation(values, truth), _COUNTER.format(title) if column.is_counter else follows
    yield _shared_outcome(column, outcome.values), _ID.format(title)
    if not column.known.all():
        yield _separation(outcome.values, column.known), f"gives {title} away by where it is blank. {_ADVICE}"
    yield _separation(truth, column.levels[known]), f"is {title} cut into ranges. {_ADVICE}"


def _recoding(table: Ints, errors_left: float = _ERRORS_OF_A_COPY) -> float:
    """Each level stands for a class, with few errors. `table` counts the rows by level and by class."""
    sizes, (n_levels, n_classes) = table.sum(axis=0), table.shape
    n_rows, n_errors = sizes.sum(), sizes.sum() - table.max(axis=1).sum()
    if n_classes < 2 or n_errors > errors_left * (n_rows - sizes.max()):
        return 0.0
    errors = _log_orders(n_errors, n_rows - n_errors) + n_errors * log(n_classes - 1)
    return float(n_levels * log(n_classes) + errors - _log_orders(*sizes))


def _exclusive(table: Ints, impurity: float = _IMPURITY) -> float:
    """Some levels belong to one class, and hold at least a third of its rows."""
    sizes, n_rows, in_level = table.sum(axis=0), table.sum(), table.sum(axis=1, keepdims=True)
    is_own = in_level - table <= impurity * in_level * (1 - sizes / n_rows)
    hits, drawn, chances = (is_own * table).sum(axis=0), (is_own * in_level).sum(axis=0), [0.0]
    for at in np.flatnonzero(3 * hits >= sizes):
        misses, size = drawn[at] - hits[at], sizes[at]
        ways = _log_orders(hits[at], misses) + _log_orders(size - hits[at], n_rows - size - misses)
        chances.append(ways - _log_orders(size, n_rows - size) + len(table) * log(2) + log(len(sizes)))
    return min(chances)


def _threshold(values: Floats, classes: Ints) -> float:
    """One threshold parts two classes, with very few errors."""
    order = values.argsort(kind="stable")
    lead = np.cumsum(2 * classes[order] - 1)
    cut = values[order[np.abs(2 * lead - lead[-1]).argmax()]]
    return _recoding(_cross((values > cut).astype(np.intp), classes), _ERRORS_OF_A_THRESHOLD)


def _separation(values: Floats, classes: Ints | Bools, most_changes: float = 0) -> float:
    """Sorted by the values, the rows change their class as seldom as they can, or at most so often."""
    sizes = np.bincount(classes)
    sizes = sizes[sizes > 0]
    n_changes = int(np.count_nonzero(np.diff(classes[values.argsort(kind="stable")])))
    if n_changes == len(sizes) - 1:
        return lgamma(len(sizes) + 1) - _log_orders(*sizes)
    if n_changes > most_changes:
        return 0.0
    ways = _log_orders(n_changes, len(values) - n_changes) + (n_changes + 1) * log(len(sizes))
    return ways - _log_orders(*sizes)


def _shared_outcome(column: Column, truth: Floats) -> float:
    """Many codes repeat, and a code's rows have one outcome. Repeats within a group do no harm."""
    if column.codes.max() < _FEWEST_IDS or not column.is_whole:
        return 0.0
    rows = np.flatnonzero(column.known)
    if column.groups is not None:
        rows = rows[np.unique((column.groups * (len(truth) + 1) + column.codes)[rows], return_index=True)[1]]
    rows = rows[column.codes[rows].argsort(kind="stable")]
    codes, kinds = column.codes[rows], pd.factorize(truth[rows], use_na_sentinel=False)[0]
    repeats, agrees = np.diff(codes) == 0, np.diff(kinds) == 0
    if len(np.unique(codes[1:][repeats])) < _FEWEST_IDS or agrees[repeats].mean() < _ID_AGREEMENT:
        return 0.0
    shares = np.bincount(kinds)[kinds[1:][repeats & agrees]] / len(rows)
    return float(np.log(shares).sum() + _log_orders(len(shares), repeats.sum() - len(shares)))


def _proportion(values: Floats, truth: Floats) -> float:
    """The values are one multiple of the outcome, in half of the rows in which chance would not see to it."""
    usable = (values != 0) & (truth != 0)
    values, truth, n_rows = values[usable], truth[usable], int(usable.sum())
    if n_rows < _FEWEST_IDS:
        return 0.0
    with np.errstate(all="ignore"):
        copy = values / np.sort(values / truth)[n_rows // 2]
        slack, ordered = _COPY_TOLERANCE * np.abs(copy), np.sort(truth)
        n_hits = int(np.sum(np.abs(copy - truth) <= slack))
        near = ordered.searchsorted(copy + slack, "right") - ordered.searchsorted(copy - slack)
    by_chance = max(near.mean(), 1) / n_rows
    if n_hits < n_rows * (1 + by_chance) / 2:
        return 0.0
    return _log_orders(n_hits, n_rows - n_hits) + (n_hits - 1) * log(by_chance) + log(n_rows)


def _correlation(values: Floats, truth: Floats) -> float:
    """The ranks agree, or are reversed. Tied rows count as one, since they agree by being ties."""
    (first, n_first), (second, n_second) = _rank(values), _rank(truth)
    n_distinct = min(n_first, n_second)
    if n_distinct < 3 or (rho := abs(np.corrcoef(first, second)[0, 1])) < _RANK_CORRELATION:
        return 0.0
    return max((n_distinct - 2) / 2 * log(max(1 - rho**2, 1e-12)), log(2) - lgamma(n_distinct + 1))


def _rank(values: Floats) -> tuple[Floats, int]:
    """Return the ranks, with their mean for ties, and the number of distinct values."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes], len(counts)


def _cross(levels: Ints, classes: Ints) -> Ints:
    """Count the rows by level and by class, for the levels that occur."""
    n_classes = classes.max() + 1
    table = np.bincount(levels * n_classes + classes, minlength=(levels.max() + 1) * n_classes)
    table = table.reshape(-1, n_classes)
    return np.asarray(table[table.any(axis=1)])


def _log_orders(*sizes: int) -> float:
    """Return the log of the number of ways to order rows that are of kinds of these sizes."""
    return lgamma(sum(sizes) + 1) - sum(lgamma(size + 1) for size in sizes)
