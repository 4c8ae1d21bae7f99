"""The splits that every spec is scored on."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from spanfuse.core.arrays import Ints, number_by_appearance
from spanfuse.core.notes import note, warn
from spanfuse.core.silencing import silence_warnings
from spanfuse.data.repeats import shared_rows
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.evaluation import split_warnings
from spanfuse.evaluation.intervals import Fold
from spanfuse.inputs.dataset import Dataset
from spanfuse.selection.splits import Split, time_splits

_LEAVE_ONE_OUT = ("loo", "leave-one-out")
_LEAVE_ONE_GROUP_OUT = ("logo", "leave-one-group-out")


def _fold_count(cv: object, data: Dataset) -> int:
    """As many folds as there are rows or groups leave out one at a time."""
    text = str(cv)
    word = text.strip().lower().replace("_", "-")
    if word.isdecimal() and int(word) >= 2:
        return int(word)
    if word not in (*_LEAVE_ONE_OUT, *_LEAVE_ONE_GROUP_OUT):
        raise DataError(f"{option('cv')} takes a number of folds from 2, or loo or logo, not {text!r}.")
    if kind_of(data) in ("fixed", "chronological"):
        raise DataError(
            f"{option('cv', text)} cannot go with {option('time')}, {option('in_order')}, {option('split')} "
            f"or {option('test')}."
        )
    if data.groups is None and word in _LEAVE_ONE_GROUP_OUT:
        raise DataError(f"{option('cv', text)} needs {option('groups')}.")
    return len(data.y) if data.groups is None else len(set(data.groups))


def seeds_of(repeats: int | Sequence[int], first: int) -> list[int]:
    """A count of seeds from `first` up, or the seeds themselves."""
    if isinstance(repeats, int) and 0 < repeats <= 10_000:
        return [(first + at) % 2**32 for at in range(repeats)]
    seeds = [] if isinstance(repeats, int) else list(repeats)
    if not seeds or len({one for one in seeds if isinstance(one, int) and 0 <= one < 2**32}) < len(seeds):
        raise DataError(
            f"{option('repeats')} takes a count, as in 3, or different whole numbers, as in 0,5,9, not "
            f"{repeats!r}."
        )
    return seeds


def kind_of(data: Dataset) -> str:
    if data.is_test is not None:
        return "fixed"
    return "chronological" if data.times is not None else "shuffled" if data.groups is None else "grouped"


def folds_of(data: Dataset, cv: Any, seeds: list[int]) -> list[Fold]:
    """Each seed seeds the models and, if the folds are shuffled here, shuffles them anew."""
    is_given = not isinstance(cv, int | np.integer | str)
    n_folds = 0 if is_given else _fold_count(cv, data)
    if is_given:
        splits = dict.fromkeys(seeds, _given(data, cv))
    elif data.is_test is not None:
        splits = dict.fromkeys(
            seeds, _fixed(data, np.flatnonzero(~data.is_test), np.flatnonzero(data.is_test))
        )
    elif data.times is not None:
        splits = dict.fromkeys(seeds, _chronological(data.times, data.group_codes, n_folds))
    else:
        splits = {seed: _shuffled(data, n_folds, seed) for seed in seeds}
    return [Fold(seed, number, *split) for seed in seeds for number, split in enumerate(splits[seed], 1)]


def warn_of_leaks(data: Dataset, folds: list[Fold], is_shuffled: bool) -> None:
    splits = [(fold.training, fold.test) for fold in folds if fold.seed == folds[0].seed]
    for message in split_warnings.about_duplicates(data.views, splits) if data.cohort is None else ():
        warn(message)
    if data.cohort is not None:
        n_rows, ids = len(data.views), data.own_ids
        copies = shared_rows(data.views, data.cohort)
        namesakes = (
            0 if ids is None or data.groups is not None else len(set(ids[:n_rows]) & set(ids[n_rows:]))
        )
        if copies or namesakes:
            warn(
                f"{copies or namesakes} of the {len(data.cohort)} test rows have the same "
                f"{'values' if copies else 'id'} as a training row, which flatters the scores."
            )
    if is_shuffled and kind_of(data) == "shuffled" and not data.task.has_events:
        for message in split_warnings.about_order(data.views, data.y, data.task, data.dates):
            warn(message)


def _given(data: Dataset, cv: Any) -> list[Split]:
    """By one of scikit-learn's splitters, or as pairs of positions."""
    if data.is_test is not None:
        raise DataError("A splitter cannot go with a fixed split.")
    if isinstance(cv, type):
        raise DataError(f"{cv.__name__} is a class. Pass a splitter made from it, as in {cv.__name__}(5).")
    every, y = np.arange(len(data.y)), data.y["event"] if data.task.has_events else data.y
    try:
        with silence_warnings("The groups parameter is ignored"):
            pairs = list(cv.split(every, y, data.group_codes) if hasattr(cv, "split") else cv)
        splits = [(every[np.asarray(training)], every[np.asarray(test)]) for training, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(f"{option('cv')} gives no folds of these {len(every)} rows: {error}") from None
    if not splits or any(np.isin(test, training).any() or not len(test) for training, test in splits):
        raise DataError(f"{option('cv')} must give folds whose test rows are no training rows.")
    if (groups := data.group_codes) is not None and any(
        np.isin(groups[b], groups[a]).any() for a, b in splits
    ):
        warn("the splitter puts a group on both sides of a fold, which flatters the scores.")
    return splits


def _fixed(data: Dataset, training: Ints, test: Ints) -> list[Split]:
    if min(len(training), len(test)) < 2:
        raise DataError(
            f"The split has {len(training)} training rows and {len(test)} test rows, and needs two of each."
        )
    if data.task.has_classes and set(data.y[test]).isdisjoint(data.y[training]):
        sides = [listed(np.unique(data.y[rows]).tolist()) for rows in (training, test)]
        raise DataError(
            f"The training rows have the classes {sides[0]}, and the test rows none of them, but {sides[1]}. "
            f"{option('relabel')} merges labels."
        )
    note(f"{len(training)} rows train, and {len(test)} test")
    if data.groups is not None and (shared := len(set(data.groups[training]) & set(data.groups[test]))):
        warn(f"{shared} group(s) or id(s) are on both sides of the fixed split, which flatters it.")
    if data.times is not None and data.times[training].max() > data.times[test].min():
        warn("the fixed split trains on rows that are later than some of its test rows.")
    return [(training, test)]


def _shuffled(data: Dataset, n_folds: int, seed: int) -> list[Split]:
    classifies, strata = (
        data.task.has_classes or data.task.has_events,
        data.task.strata(data.task.target(data.y)),
    )
    units = np.arange(len(data.y)) if data.group_codes is None else data.group_codes
    most, noun = len(set(units)), "row" if data.groups is None else "group"
    if n_folds == most > 1:
        return [(np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in np.unique(units)]
    reason = f"the data has {counted(most, noun)}"
    if classifies and (largest := np.bincount(strata).max()) < most:
        most, reason = largest, f"the largest class has {largest} rows"
    if n_folds > most or most < 2:
        raise DataError(
            f"{n_folds} folds are too many: {reason}. Lower {option('cv')}, or give {option('cv', 'loo')}."
        )
    plain, grouped = (StratifiedKFold, StratifiedGroupKFold) if classifies else (KFold, GroupKFold)
    splitter = (plain if data.groups is None else grouped)(n_folds, shuffle=True, random_state=seed)
    # A fold without events is dealt with where it is scored.
    with silence_warnings("The least populated class") if data.task.has_events else nullcontext():
        # Among groups, scikit-learn breaks ties by the labels' sorted order.
        splits = list(splitter.split(strata, number_by_appearance(strata), data.group_codes))
    if not all(len(test) for _, test in splits):
        raise DataError(
            f"{n_folds} folds are too many: the groups leave one empty. Lower {option('cv')}, or give "
            f"{option('cv', 'logo')}."
        )
    return splits


def _chronological(times: Ints, groups: Ints | None, n_folds: int) -> list[Split]:
    """Each block of time but the first is tested on, after training on all those before it."""
    splits = [
        (np.flatnonzero(a), np.flatnonzero(b))
        for a, b in time_splits(times, groups, min(n_folds, len(times)))
    ]
    blocks = np.diff([0, *(len(training) for training, _ in splits), len(times)])
    if blocks.min() < 2:
        raise DataError(
            f"{n_folds} folds are too many: {len(times)} rows at {times.max() + 1} different times do not "
            f"make {n_folds + 1} blocks of like size and at least two rows. Lower {option('cv')}."
        )
    if min(len(test) for _, test in splits) < 2:
        raise DataError(
            f"With {option('groups')} and {option('time')}, only groups that are new in a block are tested, "
            "and one block has none."
        )
    return splits
