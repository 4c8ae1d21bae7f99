"""Find the columns that give the outcome away, by their values alone.

A quick ranking on a few rows leaves a few suspects in each view, and `giveaways` examines those.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.data.forms import Objects, View
from spanfuse.data.frames import (
    by_position,
    dense_columns,
    fullest_columns,
    is_pandas,
    is_sparse,
    number_cells,
)
from spanfuse.data.gaps import MEASURED
from spanfuse.data.giveaways import SEPARATES, Column, Outcome, find_giveaway
from spanfuse.data.views import GivenTable, Views, given_data
from spanfuse.errors import listed

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _MOST_SPARSE_COLUMNS = 10, 4000, 10**7, 2000
_FIRST_ROWS, _N_SUSPECTS, MOST_OUTCOMES, _MOST_WARNINGS = 24, 10, 20, 6
# The chance that a study of pure noise draws a warning from one rule, for one kind of column.
_FALSE_ALARMS = 1e-3
# More columns than this that each separate the classes show a real difference, and no leak.
_MOST_SEPARATING = 2


def find_leaks(x: Views, outcomes: Sequence[Outcome], groups: NDArray[Any] | None = None) -> list[str]:
    """Return warnings about the columns that give an outcome away, or that name repeated samples.

    The warnings quote no row's values.
    """
    if len(x) < _FEWEST_ROWS:
        return []
    rows = _sample_rows(x, outcomes, groups)
    outcomes = [outcome.take(rows) for outcome in outcomes[:MOST_OUTCOMES]]
    false_alarms = _FALSE_ALARMS / len(x.keys()) / max(len(outcomes), 1)
    units = None if groups is None else pd.factorize(np.asarray(groups)[rows])[0]
    found, places = defaultdict(list), rows.argsort().argsort()
    for view_name, view in x.items():
        names, values, is_text = read_numbers(view, np.sort(rows))
        if getattr(view, "gap_meaning", None) in MEASURED:
            # Such a gap is a measurement, and a true marker may well be undetected in one class.
            values = np.where(np.isnan(values), 0.0, values)
        top = values[:_FEWEST_ROWS]
        is_whole = np.asarray(~(top > np.floor(top)).any(axis=0))
        # A flag among thousands of measurements has had one chance to match, and not thousands.
        kinds = is_whole + 2 * np.isnan(values).any(axis=0)
        limits = np.log(false_alarms / np.bincount(kinds)[kinds])
        ranked = (
            _rank_columns(values, places, np.flatnonzero(kinds == kind), outcome)
            for kind, outcome in product(np.unique(kinds), outcomes)
        )
        for at in sorted({*_find_codes(is_whole, is_text)}.union(*ranked)):
            column = Column(values[places, at], bool(is_text[at]), rows, units)
            if finding := find_giveaway(column, outcomes, limits[at]):
                found[view_name, finding].append(names[at : at + 1].tolist()[0])
    return [
        f"In the view {view!r}, {'the column' if len(names) == 1 else 'each of the columns'} "
        f"{listed(names)}{' (counting from 0)' * isinstance(names[0], int)} {finding}"
        for (view, finding), names in found.items()
        if not (finding.startswith(SEPARATES) and len(names) > _MOST_SEPARATING)
    ][:_MOST_WARNINGS]


def _sample_rows(x: Views, outcomes: Sequence[Outcome], groups: NDArray[Any] | None) -> Ints:
    """Choose the rows to look at, in a random order, so that rows with tied values follow no pattern."""
    widths = (view.shape[1] for _, view in x.items() if not is_sparse(given_data(view)))
    most = np.clip(_MOST_CELLS // (sum(widths) + 1), _MOST_ROWS // 10, _MOST_ROWS)
    rows = np.random.default_rng(0).choice(len(x), min(len(x), most), replace=False)
    if groups is None:
        return rows
    # Where a group has one outcome, its further rows are no further evidence.
    units = pd.factorize(np.asarray(groups)[rows], use_na_sentinel=False)[0]
    firsts = np.unique(units, return_index=True)[1]
    is_shared = all(np.array_equal(one.cells[rows], one.cells[rows[firsts][units]]) for one in outcomes)
    return rows[firsts] if is_shared and len(firsts) >= _FEWEST_ROWS else rows


def read_numbers(view: View, rows: Ints) -> tuple[pd.Index, Floats, Bools]:
    """Return the columns' names, these rows as numbers with NaN for a gap, and which columns hold words.

    The rows are in rising order, so that a table whose rows are all wanted need not be copied.
    """
    data = view.data if isinstance(view, GivenTable) else np.empty((len(view), 0))
    if isinstance(view, Objects) and isinstance(view.items[0], str):
        data = view.items[:, None]
    data = data if len(rows) == len(view) else by_position(data)[rows]
    columns = fullest_columns(data, _MOST_SPARSE_COLUMNS) if is_sparse(data) else np.arange(data.shape[1])
    return data.columns if is_pandas(data) else pd.Index(columns), *number_cells(dense_columns(data, columns))


def _find_codes(is_whole: Bools, is_text: Bools) -> list[int]:
    """Return the columns that may be ids, which a ranking on a few rows would miss.

    Of many columns of whole numbers, such as counts, only the first and the last are taken.
    """
    whole = np.flatnonzero(is_whole & ~is_text)
    ends = [*whole[: _N_SUSPECTS // 2], *whole[-_N_SUSPECTS // 2 :]]
    return [*ends, *np.flatnonzero(is_text)[: 10 * _N_SUSPECTS]]


def _rank_columns(values: Floats, places: Ints, kept: Ints, outcome: Outcome) -> list[int]:
    """Return those of the columns `kept` in whose order neighbouring rows have the most alike outcomes.

    Every kind of leak has that effect. Each round looks at more rows of fewer columns. `places` has the row
    of `values` for each of the outcome's.
    """
    n_rows, order = _FIRST_ROWS, np.arange(len(values))
    if outcome.is_categorical:
        # The classes take turns, four rows at a time, so that even a rare one is among the first rows.
        turns = pd.Series(order).groupby(outcome.values).cumcount().to_numpy() // 4
        order = np.lexsort((outcome.values, turns))
    ranks = outcome.values.argsort().argsort()
    while len(kept) > _N_SUSPECTS:
        rows = np.sort(order[:n_rows])
        block = values[places[rows]] if len(kept) == values.shape[1] else values[:, kept][places[rows]]
        # NumPy sorts infinity several times faster than NaN.
        neighbours = np.fmin(block.T, np.inf, order="C").argsort(axis=1)
        if outcome.is_categorical:
            unlike = np.count_nonzero(np.diff(outcome.values[rows].astype(np.int16)[neighbours]), axis=1)
        else:
            unlike = np.abs(np.diff(ranks[rows].astype(np.int16)[neighbours])).sum(axis=1)
        n_kept = _N_SUSPECTS if n_rows >= len(values) else max(len(kept) // 8, _N_SUSPECTS)
        kept, n_rows = kept[np.argsort(unlike, kind="stable")[:n_kept]], 4 * n_rows
    return list(kept)
