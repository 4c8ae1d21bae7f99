"""Refuse the data whose scores are certain to be wrong: a target among its features, or rows of intervals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.data.follow_up import INTERVALS
from spanfuse.data.frames import by_position, is_sparse, number_cells
from spanfuse.data.leaks import find_leaks, read_numbers
from spanfuse.data.views import GivenTable, Views
from spanfuse.data.words import loose
from spanfuse.errors import DataError

# With fewer rows than this, a column may equal the target by chance.
_FEWEST_ROWS, _FEWEST_AT_START = 20, 5
_FIRST_ROWS, _LOG_CHANCE = 50, np.log(1e-6)
_FEWEST_LATER_INTERVALS, _SHARE_OF_STARTS = 5, 0.9


def refuse_certain_leaks(
    x: Views,
    y: NDArray[Any],
    has_classes: bool,
    groups: NDArray[Any] | None = None,
    target_names: Sequence[object] = (),
) -> None:
    """Raise a `DataError` if a feature is the target, or if the times are not those of whole follow-ups.

    `y` is as for `find_leaks`, and `target_names` are the names that the user gave to its columns.
    """
    if y.dtype.names and _censored_at_start(y):
        raise DataError(
            "Nearly every censored row has the time 0, as when the time is that of the event alone. Give "
            "each censored row the time up to which it was followed."
        )
    for name, view in x.items():
        if not isinstance(view, GivenTable) or is_sparse(view.data):
            continue
        frame = pd.DataFrame(view.data, copy=False)
        for target, column in _find_copies(frame, y, has_classes, target_names or y.dtype.names or ()):
            raise DataError(
                f"The view {name!r} holds the target{target} as the column {column!r}, which must not be a "
                "feature. Drop that column."
            )
        for column in _find_starts(view, y["time"]) if y.dtype.names else ():
            raise DataError(
                f"In the view {name!r}, the column {column!r} starts each row where another one stops. "
                f"{INTERVALS}"
            )
    if y.dtype.names and groups is not None and _only_last_rows_have_events(y, groups):
        raise DataError(f"Within each group or id, only the row that ends last has the event. {INTERVALS}")


def _censored_at_start(y: NDArray[Any]) -> bool:
    censored, events = y["time"][~y["event"]] == 0, y["time"][y["event"]] == 0
    return bool(
        censored.sum() >= _FEWEST_AT_START and censored.mean() > 0.9 and 2 * events.sum() < len(events)
    )


def _find_copies(
    frame: pd.DataFrame, y: NDArray[Any], has_classes: bool, target_names: Sequence[object]
) -> Iterator[tuple[str, object]]:
    """Yield the columns that are named like the target and give it away, or that repeat its very words.

    Equal numbers under another name may be a true marker, so `find_leaks` only warns of those.
    """
    outcomes = [y["time"], y["event"]] if y.dtype.names else list(y.reshape(len(y), -1).T)
    for target in (name for name in target_names if isinstance(name, str) and name != "stratum"):
        for at in _find_namesakes(target, frame.columns):
            own = frame.iloc[:, [at]]
            if any(_are_equal(own.iloc[:, 0], one) for one in outcomes) or find_leaks(
                Views(X=own), y, has_classes
            ):
                yield f" {target!r}", own.columns[0]
    is_worded = len(y) >= _FEWEST_ROWS and isinstance(y[0], str) and y[0][:1].isalpha()
    if is_worded and len(pd.unique(y)) > 1:
        worded = frame.select_dtypes(exclude=["number", "bool"])
        for column, cells in zip(worded.columns.tolist(), worded.to_numpy().T, strict=True):
            if _are_equal(cells, y):
                yield "", column


def _are_equal(cells: Iterable[object], outcome: NDArray[Any]) -> bool:
    return all(loose(cell) == loose(value) for cell, value in zip(cells, outcome, strict=True))


def _find_namesakes(name: str, columns: pd.Index) -> list[int]:
    """Names may differ in case, in punctuation, and by what pandas and R add to a repeated name."""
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
        n_joined = np.minimum(
            counts, ordered.searchsorted(later, "right") - ordered.searchsorted(later)
        ).sum()
        if np.all(starts < stops) and n_joined >= max(
            _SHARE_OF_STARTS * counts.sum(), _FEWEST_LATER_INTERVALS
        ):
            # Small counts lie below all the times, and among them, by chance.
            chance = np.log1p(-ordered.searchsorted(starts, "right") / len(stops)).sum()
            if chance < _LOG_CHANCE and np.any(starts == 0):
                yield names.tolist()[at]


def _only_last_rows_have_events(y: NDArray[Any], groups: NDArray[Any]) -> bool:
    """Tell one person's intervals from a cluster of people, any of whom may have the event first."""
    by_group = pd.Series(y["time"]).groupby(pd.factorize(np.asarray(groups))[0])
    is_last = (by_group.transform("max") == y["time"]).to_numpy()
    n_times = by_group.transform("nunique").to_numpy()
    return bool(is_last[y["event"]].all() and -np.log(n_times[y["event"]]).sum() < _LOG_CHANCE)
