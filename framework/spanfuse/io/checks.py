"""Signs that the data is not what the user takes it for. Each function gives warnings, or none."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.contracts.task import Task
from spanfuse.core.arrays import Ints, Texts
from spanfuse.data.cleaning import MOST_CATEGORIES
from spanfuse.data.pairwise import is_symmetric
from spanfuse.data.repeats import row_kinds
from spanfuse.data.views import GivenTable, Views
from spanfuse.data.words import alike, are_dates
from spanfuse.errors import listed
from spanfuse.io.sources.ids import ID_NAME
from spanfuse.io.sources.sheet import Sheet

_FEWEST_ROWS, _SAMPLE_COLUMNS = 10, 200
# The correlation of neighbouring rows' targets from which they are taken to be a series.
_PERSISTENCE = 0.6
# The same for their features, within a class.
_DRIFT = 0.25


def about_columns(sheet: Sheet, categorical: Collection[str]) -> Iterator[str]:
    numbers = sheet.cells.numbers
    for name in categorical:
        column, title = sheet.only([name]).cells, f"{sheet.title}: the column {name!r}"
        texts = column.column(0)[~column.gaps[:, 0]]
        distinct = set(texts)
        if are_dates(texts):
            yield f"{title} holds dates, which as a feature are mere categories. Give it to --time or --drop."
        elif len(distinct) > max(0.9 * len(texts), _FEWEST_ROWS):
            yield f"{_like_an_id(sheet, name)} For an encoder of texts or paths, give it to --text."
        elif len(distinct) > MOST_CATEGORIES:
            yield (
                f"{title} has {len(distinct)} categories, of which the {MOST_CATEGORIES} commonest are used."
            )
        else:
            yield from (f"{title} has separate categories {listed(same)}." for same in alike(distinct))
    for at in (
        np.flatnonzero(np.all(numbers[:200] % 1 == 0, axis=0)).tolist() if len(sheet) > _FEWEST_ROWS else ()
    ):
        values, name = numbers[:, at], sheet.names[at]
        is_distinct = (
            name not in categorical
            and len(pd.unique(values[:200])) == len(values[:200])
            and pd.Series(values).is_unique
        )
        if is_distinct and (
            np.ptp(values) < 1.5 * len(values) or np.all(np.diff(values) > 0) or ID_NAME.fullmatch(name)
        ):
            yield _like_an_id(sheet, name)


def about_shape(sheet: Sheet) -> Iterator[str]:
    numbers = sheet.cells.numbers[
        :, int(len(sheet.names) == len(sheet) + 1 and sheet.cells.words[:, 0].all()) :
    ]
    has_own_names = (
        sheet.ids is not None and len(sheet) == len(sheet.names) and set(sheet.ids) == set(sheet.names)
    )
    if len(sheet) > 2 and (has_own_names or is_symmetric(numbers)):
        yield (
            f"{sheet.title} is a square matrix of its rows against themselves, and is read as a table. "
            "Give it to --similarity or --dissimilarity."
        )


def about_labels(title: str, labels: Texts) -> Iterator[str]:
    for same in alike(set(labels)):
        merge = " ".join(f"--relabel {f'{other}={same[0]}'!r}" for other in same[1:])
        yield f"{title}: the labels {listed(same)} are separate classes. To merge them: {merge}"


def about_duplicates(X: Views, splits: Sequence[tuple[Ints, Ints]]) -> Iterator[str]:
    kinds = row_kinds(X)
    twins = {row for training, test in splits for row in test[np.isin(kinds[test], kinds[training])].tolist()}
    if twins:
        yield (
            f"{len(twins)} of the {sum(len(test) for _, test in splits)} rows tested have a duplicate among "
            f"the "
            "training rows, which flatters the scores. Remove the duplicates"
            + (", or keep them together with --groups." if len(splits) > 1 else ".")
        )


def about_order(X: Views, y: NDArray[Any], task: Task, dates: Mapping[str, Ints]) -> Iterator[str]:
    """For shuffled folds. `dates` has the order of the rows by each column of dates."""
    orders = {f"--time {name!r}": order for name, order in dates.items()}
    for flag, order in (orders | {"--time or --in-order": np.arange(len(y))}).items():
        persists = len(y) > 3 * _FEWEST_ROWS and _persistence(y[order], task) > _PERSISTENCE
        if persists and (not task.has_classes or _features_drift(X.take(order), y[order])):
            yield (
                "the target seems to run in time: neighbouring rows have like values. Shuffled folds "
                f"then train on the future, which flatters the scores. If it does, give {flag}."
            )
            return


def _like_an_id(sheet: Sheet, name: str) -> str:
    return (
        f"{sheet.title}: the column {name!r} looks like an id, and is used as a feature. "
        "Give it to --id or --drop."
    )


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
