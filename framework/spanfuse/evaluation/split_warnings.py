"""Signs that a split flatters the scores: duplicates on both sides, or a series that was shuffled."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Ints
from spanfuse.data.repeats import row_kinds
from spanfuse.data.views import GivenTable, Views
from spanfuse.errors import option
from spanfuse.tasks.base import Task

_FEWEST_ROWS, _SAMPLE_COLUMNS = 30, 200
# The correlation of neighbouring rows' targets from which they are taken to be a series.
_PERSISTENCE = 0.6
# The same for their features, within a class.
_DRIFT = 0.25


def about_duplicates(X: Views, splits: Sequence[tuple[Ints, Ints]]) -> Iterator[str]:
    kinds = row_kinds(X)
    twins = {row for training, test in splits for row in test[np.isin(kinds[test], kinds[training])].tolist()}
    if twins:
        yield (
            f"{len(twins)} of the {sum(len(test) for _, test in splits)} rows tested have a duplicate among "
            f"the "
            "training rows, which flatters the scores. Remove the duplicates"
            + (f", or keep them together with {option('groups')}." if len(splits) > 1 else ".")
        )


def about_order(X: Views, y: NDArray[Any], task: Task, dates: Mapping[str, Ints]) -> Iterator[str]:
    """For shuffled folds. `dates` has the order of the rows by each column of dates."""
    orders = {f"{option('time')} {name!r}": order for name, order in dates.items()}
    for flag, order in (orders | {f"{option('time')} or {option('in_order')}": np.arange(len(y))}).items():
        persists = len(y) > _FEWEST_ROWS and _persistence(y[order], task) > _PERSISTENCE
        if persists and (not task.has_classes or _features_drift(X.take(order), y[order])):
            yield (
                "the target seems to run in time: neighbouring rows have like values. Shuffled folds "
                f"then train on the future, which flatters the scores. If it does, give {flag}."
            )
            return


def _persistence(y: NDArray[Any], task: Task) -> float:
    """0 for a file that is merely sorted by its target, or made of a few such."""
    if not task.has_classes:
        ranks, steps = pd.Series(y).rank(), np.diff(y)
        is_sorted = min(np.sum(steps > 0), np.sum(steps < 0)) <= len(y) / 20
        return 0.0 if is_sorted else float(ranks.autocorr())
    shares, n_changes = pd.Series(y).value_counts(normalize=True), int(np.sum(y[1:] != y[:-1]))
    return 1 - n_changes / len(y) / (1 - float(np.sum(shares**2))) if n_changes > 5 * len(shares) else 0.0


def _features_drift(X: Views, y: NDArray[Any]) -> bool:
    """Whether neighbouring rows are more alike than their classes explain. Sorting alone does not do that."""
    tables = [view.data for _, view in X.items() if isinstance(view, GivenTable)]
    frames = [pd.DataFrame(one).select_dtypes("number") for one in tables if not hasattr(one, "tocsr")]
    if not any(frame.size for frame in frames):
        return True
    ranks = pd.concat(
        [frame.iloc[:, :_SAMPLE_COLUMNS].reset_index(drop=True) for frame in frames], axis=1
    ).rank()
    rest = (ranks - ranks.groupby(y).transform("mean")).fillna(0).to_numpy()
    return bool(np.sum(rest[1:] * rest[:-1]) > _DRIFT * np.sum(rest**2))
