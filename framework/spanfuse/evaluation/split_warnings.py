"""Signs that folds flatter the scores: shared groups or rows, training on the future, or telling batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import f as f_distribution

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import warn
from spanfuse.data.frames import is_sparse
from spanfuse.data.repeats import row_kinds, shared_rows
from spanfuse.data.views import GivenTable
from spanfuse.errors import option
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import assessor_for
from spanfuse.inputs.dataset import Dataset

_FEWEST_IN_A_SERIES, _SAMPLE_COLUMNS = 30, 200
# The correlations of neighbouring rows from which they are a series: of targets, and of features in a class.
_PERSISTENCE, _DRIFT = 0.6, 0.25
# Smaller or more numerous groups than a batch are subjects, each of which usually has one label.
_FEWEST_IN_A_BATCH, _MOST_BATCHES, _LEAST_SHARE, _CHANCE = 10, 20, 0.25, 0.001


def warn_of_leaks(data: Dataset, folds: Sequence[Fold], is_shuffled: bool) -> None:
    """Warn of whatever lets these folds' models know too much of their test rows."""
    first = [fold for fold in folds if fold.seed == folds[0].seed]
    for fault in (*find_breaches(data, first), *_find_copies(data, first)):
        warn(fault)
    if is_shuffled and kind_of(data) == "shuffled" and (advice := _find_series(data)):
        warn(
            "the target seems to run in time: neighbouring rows have like values. Shuffled folds then train "
            f"on the future, which flatters the scores. If it does, give {advice}."
        )


def find_breaches(data: Dataset, folds: Sequence[Fold]) -> Iterator[str]:
    """Yield how the folds ignore the data's groups and times."""
    groups, times = data.group_codes, data.times
    if groups is not None:
        shared = {one for fold in folds for one in np.intersect1d(groups[fold.training], groups[fold.test])}
        if shared:
            yield f"{len(shared)} group(s) or id(s) are on both sides of a split, which flatters the scores."
    if times is not None and any(times[fold.training].max() > times[fold.test].min() for fold in folds):
        yield "a split trains on rows that are later than some of its test rows."


def warn_of_confounding(data: Dataset) -> None:
    """Warn if a few large groups explain much of the target's variance, as batches of cases do."""
    groups = np.zeros(0) if data.group_codes is None else data.group_codes
    n_rows, n_groups = len(groups), len(np.unique(groups))
    if not 1 < n_groups <= min(_MOST_BATCHES, n_rows / _FEWEST_IN_A_BATCH):
        return
    values = pd.DataFrame(data.task.target(data.y).values)
    means = values.groupby(groups).transform("mean").where(values.notna())
    total, between, n_rows = values.var().sum(), means.var().sum(), values.count().mean()
    share = min(between / total, 1 - 1e-12) if total else 0.0
    ratio = share / (1 - share) * (n_rows - n_groups) / (n_groups - 1)
    if share >= _LEAST_SHARE and f_distribution.sf(ratio, n_groups - 1, n_rows - n_groups) < _CHANCE:
        warn(
            f"the target is confounded with the {n_groups} groups, which explain {share:.0%} of its "
            "variance. If they are batches, a model may learn the batch, and adjusting for it removes "
            f"signal. Hospitals or studies are {option('sites')}."
        )


def _find_copies(data: Dataset, folds: Sequence[Fold]) -> Iterator[str]:
    """Yield a warning if test rows repeat training rows: in their values or, in a cohort, in their ids."""
    n_rows, ids, n_tested = len(data.views), data.own_ids, sum(len(fold.test) for fold in folds)
    if data.cohort is None:
        kinds, namesakes = row_kinds(data.views), 0
        copies = len(
            {row for one in folds for row in one.test[np.isin(kinds[one.test], kinds[one.training])]}
        )
    else:
        copies = shared_rows(data.views, data.cohort)
        namesakes = ids is not None and data.groups is None and len(set(ids[:n_rows]) & set(ids[n_rows:]))
    if copies or namesakes:
        advice = f", or keep them together with {option('groups')}" * (len(folds) > 1)
        yield (
            f"{copies or namesakes} of the {n_tested} test rows have the same {'values' if copies else 'id'} "
            f"as a training row, which flatters the scores. Remove the duplicates{advice}."
        )


def _find_series(data: Dataset) -> str | None:
    """Name the option that puts the rows in an order in which they are a series, if there is one."""
    orders = {f"{option('time')} {name!r}": order for name, order in data.dates.items()}
    orders[f"{option('time')} or {option('in_order')}"], assessor = np.arange(len(data.y)), assessor_for(data)
    for advice, order in orders.items():
        persists = len(order) > _FEWEST_IN_A_SERIES and assessor.persistence(order) > _PERSISTENCE
        if persists and (not assessor.stratifies or _features_drift(data, order)):
            return advice
    return None


def _features_drift(data: Dataset, order: Ints) -> bool:
    """Whether neighbouring rows are more alike than their classes explain. Sorting alone does not do that."""
    tables = [view.data for _, view in data.views.items() if isinstance(view, GivenTable)]
    frames = [pd.DataFrame(one).select_dtypes("number") for one in tables if not is_sparse(one)]
    if not any(frame.size for frame in frames):
        return True
    ranks = pd.concat([one.iloc[:, :_SAMPLE_COLUMNS].reset_index(drop=True) for one in frames], axis=1).rank()
    rest = (ranks - ranks.groupby(data.y).transform("mean")).fillna(0).to_numpy()[order]
    return bool(np.sum(rest[1:] * rest[:-1]) > _DRIFT * np.sum(rest**2))
