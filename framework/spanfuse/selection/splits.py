"""The one splitter behind every inner split.

A group is never on both sides, rows with times are never trained on their future, and each of the task's
strata, such as a class, stays on the training side. A split that cannot meet all that is left out, so tiny
data may give none.
"""

from dataclasses import replace

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Bools, Ints, number_by_appearance
from spanfuse.data.views import Views
from spanfuse.tasks.base import HeldOut, Target

Split = tuple[Ints, Ints]


def folds(y: Target, n_folds: int, ctx: Context) -> list[Split]:
    """Cross-validation folds that are stratified by class or event, and honour groups and times.

    Parameters
    ----------
    y : Target
    n_folds : int
        A fold that cannot keep every class in training is left out, so there may be fewer, or none.
    ctx : Context
        Seeds the shuffle.

    Returns
    -------
    list of pairs
        The positions of each fold's training and validation rows.
    """
    if y.times is not None:
        splits = [_keep_strata(y, *sides) for sides in time_splits(y.times, y.groups, n_folds)]
    else:
        fold = _deal(y, n_folds, ctx.rng())
        splits = [_keep_strata(y, fold != at, fold == at) for at in range(n_folds)]
    return [split for split in splits if split is not None]


def hold_out(y: Target, share: float, ctx: Context) -> Split | None:
    """Training rows, and about `share` of the rows to validate on: the latest, if they have times."""
    if y.times is not None:
        late = y.times > np.quantile(y.times, 1 - share)
        return _keep_strata(y, ~late, late)
    n_parts = min(100, len(y) if y.groups is None else len(np.unique(y.groups)))
    part = _deal(y, n_parts, ctx.rng())
    # Evenly spaced parts, so that a class with fewer rows than parts still gives its share.
    held = np.isin(part, np.linspace(0, n_parts, max(1, round(share * n_parts)), endpoint=False).astype(int))
    return _keep_strata(y, ~held, held)


def with_held_out(x: Views, y: Target, share: float, ctx: Context) -> tuple[Views, Target]:
    """Set validation rows aside as `Target.held_out`, if any can be spared.

    Parameters
    ----------
    x, y
        The rows and their targets.
    share : float
        About this share of the rows is set aside.
    ctx : Context
        Seeds the draw.

    Returns
    -------
    Views, Target
        The other rows, and their targets.
    """
    if (split := hold_out(y, share, ctx)) is None:
        return x, y
    seen, new = split
    return x.take(seen), replace(y.take(seen), held_out=HeldOut(x.take(new), y.take(new)))


def time_splits(times: Ints, groups: Ints | None, n_folds: int) -> list[tuple[Bools, Bools]]:
    """Blocks of time of like size, each but the first tested after training on all those before it.

    Rows of one time stay together, and of groups only those that are new in a block are tested.
    """
    block = np.searchsorted(np.sort(times), times) * (n_folds + 1) // len(times)
    units = np.arange(len(times)) if groups is None else groups
    return [(block < at, (block == at) & ~np.isin(units, units[block < at])) for at in range(1, n_folds + 1)]


def _deal(y: Target, n_folds: int, rng: np.random.Generator) -> Ints:
    """Give each row a fold, whatever the classes and the groups are called."""
    labels = y.task.strata(y)
    if y.groups is None:
        fold = np.empty(len(y), dtype=np.intp)
        fold[np.lexsort((rng.random(len(y)), labels))] = np.arange(len(y)) % n_folds
        return fold
    groups = number_by_appearance(y.groups)
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    load = np.zeros((n_folds, counts.shape[1]))
    fold_of_group = np.empty(len(counts), dtype=np.intp)
    # Largest first, each to the fold that has least of its classes and then fewest rows.
    for group in np.lexsort((rng.random(len(counts)), -counts.sum(axis=1))):
        fold_of_group[group] = best = np.lexsort((load.sum(axis=1), load @ shares[group]))[0]
        load[best] += shares[group]
    return fold_of_group[groups]


def _keep_strata(y: Target, training: Bools, validation: Bools) -> Split | None:
    groups = np.arange(len(y)) if y.groups is None else y.groups
    validation = validation & ~np.isin(groups, groups[training])
    strata = y.task.strata(y)
    for stratum in np.setdiff1d(strata, strata[training]):
        if y.times is not None:
            return None
        kept = np.isin(groups, groups[strata == stratum])
        training, validation = training | kept, validation & ~kept
    if training.sum() < 2 or not validation.any():
        return None
    return np.flatnonzero(training), np.flatnonzero(validation)
