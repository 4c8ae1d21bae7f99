"""Refuse the data whose scores are certain to be wrong: a target among its features, or rows of intervals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats
from spanfuse.data.frames import by_position, is_sparse, number_cells
from spanfuse.data.giveaways import Outcome
from spanfuse.data.leaks import find_leaks, read_numbers
from spanfuse.data.survival_records import INTERVALS
from spanfuse.data.views import GivenTable, Views
from spanfuse.data.words import loose
from spanfuse.errors import DataError

# With fewer rows than this, a column may equal the target by chance.
_FEWEST_ROWS, _FEWEST_AT_START = 20, 5
_FIRST_ROWS, _LOG_CHANCE = 50, np.log(1e-6)
_FEWEST_LATER_INTERVALS, _SHARE_OF_STARTS = 5, 0.9


def refuse_certain_leaks(
    x: Views, outcomes: Sequence[Outcome], groups: Any = None, target_names: Sequence[str] = ()
) -> None:
    """Raise a `DataError` if a feature is the target, or if the times are not those of whole follow-ups.

    `target_names` are the names that the user gave to the columns of `y`.
    """
    tables = {
        name: view for name, view in x.items() if isinstance(view, GivenTable) and not is_sparse(view.data)
    }
    for name, view in tables.items():
        for target, column in _find_copies(pd.DataFrame(view.data, copy=False), outcomes, target_names):
            raise DataError(
                f"The view {name!r} holds the target{target} as the column {column!r}, which must not be a "
                "feature. Drop that column."
            )
    for outcome in outcomes:
        if outcome.times is not None:
            _refuse_partial_follow_ups(tables, outcome.times, outcome.cells.astype(bool), groups)


def refuse_intervals(y: NDArray[Any], groups: Any) -> None:
    """Refuse rows that enter just where another is censored, which are pieces of one person's follow-up."""
    if "entry" not in (y.dtype.names or ()):
        return
    entry, stops = y["entry"], np.where(y["event"] | (y["time"] == 0), np.nan, y["time"])
    later = entry[entry > entry.min()]
    # Where times are coarse, such as ages in years, they meet by chance, but not in neighbouring rows.
    n_joined = np.isin(later, stops).sum() * (2 * len(np.unique(later)) > len(later))
    is_joined = n_joined >= max(_SHARE_OF_STARTS * len(later), _FEWEST_LATER_INTERVALS)
    is_joined |= np.sum(entry[1:] == stops[:-1]) >= max(len(later) / 2, _FEWEST_LATER_INTERVALS)
    if groups is not None:
        order = np.lexsort((entry, units := pd.factorize(np.asarray(groups))[0]))
        follows = (entry[order][1:] == stops[order][:-1])[np.diff(units[order]) == 0]
        is_joined |= len(follows) > 0 and follows.mean() >= _SHARE_OF_STARTS
    if is_joined:
        raise DataError(f"In y, rows enter at the very times at which others are censored. {INTERVALS}")


def _refuse_partial_follow_ups(
    tables: dict[str, GivenTable], times: Floats, event: Bools, groups: Any
) -> None:
    censored, events = times[~event] == 0, times[event] == 0
    if censored.sum() >= _FEWEST_AT_START and censored.mean() > 0.9 and 2 * events.sum() < len(events):
        raise DataError(
            "Nearly every censored row has the time 0, as when the time is that of the event alone. Give "
            "each censored row the time up to which it was followed."
        )
    for name, view in tables.items():
        for column in _find_starts(view, times):
            raise DataError(
                f"In the view {name!r}, the column {column!r} starts each row where another one stops. "
                f"{INTERVALS}"
            )
    if groups is not None and _only_last_rows_have_events(times, event, groups):
        raise DataError(f"Within each group or id, only the row that ends last has the event. {INTERVALS}")


def _find_copies(
    frame: pd.DataFrame, outcomes: Sequence[Outcome], target_names: Sequence[str]
) -> Iterator[tuple[str, object]]:
    """Yield the columns that are named like the target and give it away, or that repeat its very words.

    Equal numbers under another name may be a true marker, so `find_leaks` only warns of those.
    """
    for target in (name for name in target_names if name != "stratum"):
        for at in _find_namesakes(target, frame.columns):
            own = frame.iloc[:, [at]]
            is_copy = any(_are_equal(own.iloc[:, 0], one.cells) for one in outcomes)
            if is_copy or find_leaks(Views(X=own), outcomes):
                yield f" {target!r}", own.columns[0]
    y = outcomes[0].cells
    if len(y) >= _FEWEST_ROWS and isinstance(y[0], str) and y[0][:1].isalpha() and len(pd.unique(y)) > 1:
        worded = frame.select_dtypes(exclude=["number", "bool"])
        for column, cells in zip(worded.columns.tolist(), worded.to_numpy().T, strict=True):
            if _are_equal(cells, y):
                yield "", column


def _are_equal(cells: Iterable[object], outcome: NDArray[Any]) -> bool:
    return all(loose(cell) == loose(value) for cell, value in zip(cells, outcome, strict=True))


def _find_namesakes(name: str, columns: pd.Index) -> list[int]:
    """Return the columns of this name, up to case, punctuation, and what pandas and R add to a repeat."""
    letters = re.findall(r"[^\W_]", re.sub(r"(?<=.)[._][1xy]$", "", name))
    matches = re.compile(r"[\W_]*".join(["", *letters, "([._][1xy])?"]), re.IGNORECASE).fullmatch
    return [at for at, column in enumerate(columns.tolist()) if isinstance(column, str) and matches(column)]


def _find_starts(view: GivenTable, stops: Floats) -> Iterator[object]:
    """Yield the columns that lie below each row's time, and that are another row's time where not 0."""
    rows = np.arange(min(len(stops), _FIRST_ROWS))
    names, top, _ = read_numbers(view, rows)
    may_start = ((top >= 0) & (top < stops[rows, None])).all(axis=0)
    ordered = np.sort(stops)
    for at in np.flatnonzero(may_start)[np.isin(top[:, may_start].max(axis=0), [0, *stops])][:_FIRST_ROWS]:
        starts = number_cells(by_position(view.data)[:, [at]])[0][:, 0]
        later, counts = np.unique(starts[starts != 0], return_counts=True)
        n_stopping = ordered.searchsorted(later, "right") - ordered.searchsorted(later)
        n_needed = max(_SHARE_OF_STARTS * counts.sum(), _FEWEST_LATER_INTERVALS)
        if np.all(starts < stops) and np.minimum(counts, n_stopping).sum() >= n_needed:
            # Small counts lie below all the times, and among them, by chance.
            chance = np.log1p(-ordered.searchsorted(starts, "right") / len(stops)).sum()
            if chance < _LOG_CHANCE and np.any(starts == 0):
                yield names.tolist()[at]


def _only_last_rows_have_events(times: Floats, event: Bools, groups: Any) -> bool:
    """Tell one person's intervals from a cluster of people, any of whom may have the event first."""
    by_group = pd.Series(times).groupby(pd.factorize(np.asarray(groups))[0])
    is_last = (by_group.transform("max") == times).to_numpy()
    n_times = by_group.transform("nunique").to_numpy()
    return bool(is_last[event].all() and -np.log(n_times[event]).sum() < _LOG_CHANCE)
