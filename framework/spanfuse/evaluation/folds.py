"""The splits that every spec is scored on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from spanfuse.core.arrays import Ints, number_by_appearance
from spanfuse.core.notes import note
from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import assessor_for
from spanfuse.inputs.dataset import Dataset
from spanfuse.selection.splits import Split, time_splits

USUAL_FOLDS = 5
_BY_GROUP = ("logo", "leave-one-group-out")


def _fold_count(cv: object, data: Dataset) -> int:
    """Read `cv` as a number of folds. To leave out one at a time, it is that of the rows or groups."""
    text = str(cv)
    word = text.strip().lower().replace("_", "-")
    if word.isdecimal() and int(word) >= 2:
        return int(word)
    if word not in ("loo", "leave-one-out", *_BY_GROUP):
        raise DataError(f"{option('cv')} takes a number of folds from 2, or loo or logo, not {text!r}.")
    if kind_of(data) in ("fixed", "chronological"):
        raise DataError(
            f"{option('cv', text)} cannot go with {option('time')}, {option('in_order')}, {option('split')} "
            f"or {option('test')}."
        )
    if data.groups is None and word in _BY_GROUP:
        raise DataError(f"{option('cv', text)} needs {option('groups')}.")
    return len(data.y) if data.groups is None else len(set(data.groups))


def seeds_of(repeats: int | Sequence[int], first: int) -> list[int]:
    """Return a count of seeds from `first` up, or the listed seeds themselves."""
    if isinstance(repeats, int) and 0 < repeats <= 10_000:
        return [(first + at) % 2**32 for at in range(repeats)]
    seeds = [] if isinstance(repeats, int) else list(repeats)
    if not seeds or len({one for one in seeds if isinstance(one, int) and 0 <= one < 2**32}) < len(seeds):
        raise DataError(
            f"{option('repeats')} takes a count, or different seeds as in 0,5,9, not {repeats!r}."
        )
    return seeds


def kind_of(data: Dataset) -> str:
    """Name the kind of folds that this data gets."""
    if data.is_test is not None:
        return "fixed"
    return "chronological" if data.times is not None else "shuffled" if data.groups is None else "grouped"


def folds_of(data: Dataset, cv: Any, seeds: list[int]) -> list[Fold]:
    """Each seed seeds the models and, if the folds are shuffled here, shuffles them anew."""
    if cv is None and data.is_test is None and not data.task.has_target:
        # No fit sees the labels, so none need be held out.
        return [Fold(seed, 1, *[np.arange(len(data.y))] * 2) for seed in seeds]
    if cv is None and (data.sites is None or data.is_test is not None):
        cv = USUAL_FOLDS
    if cv is None:
        splits = dict.fromkeys(seeds, _by_site(data))
    elif not isinstance(cv, int | np.integer | str):
        splits = dict.fromkeys(seeds, _given(data, cv))
    elif (n_folds := _fold_count(cv, data)) and data.is_test is not None:
        splits = dict.fromkeys(seeds, _fixed(data, *map(np.flatnonzero, (~data.is_test, data.is_test))))
    elif data.times is not None:
        splits = dict.fromkeys(seeds, _chronological(data.times, data.group_codes, n_folds))
    else:
        splits = {seed: _shuffled(data, n_folds, seed) for seed in seeds}
    return [Fold(seed, number, *split) for seed in seeds for number, split in enumerate(splits[seed], 1)]


def _given(data: Dataset, cv: Any) -> list[Split]:
    """Return the splits of one of scikit-learn's splitters, or of pairs of positions."""
    if data.is_test is not None:
        raise DataError("A splitter cannot go with a fixed split.")
    if isinstance(cv, type):
        raise DataError(f"{cv.__name__} is a class. Pass a splitter made from it, as in {cv.__name__}(5).")
    every, y = np.arange(len(data.y)), assessor_for(data).split_by
    try:
        with silence_warnings("The groups parameter is ignored"):
            pairs = list(cv.split(every, y, data.group_codes) if hasattr(cv, "split") else cv)
        splits = [(every[np.asarray(training)], every[np.asarray(test)]) for training, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise DataError(f"{option('cv')} gives no folds of these {len(every)} rows: {error}") from None
    if not splits or any(np.isin(test, training).any() or not len(test) for training, test in splits):
        raise DataError(f"{option('cv')} must give folds whose test rows are no training rows.")
    return splits


def _fixed(data: Dataset, training: Ints, test: Ints) -> list[Split]:
    if min(len(training), len(test)) < 2:
        raise DataError(
            f"The split has {len(training)} training rows and {len(test)} test rows, and needs two of each."
        )
    assessor_for(data).check_split(training, test)
    note(f"{len(training)} rows train, and {len(test)} test")
    return [(training, test)]


def _by_site(data: Dataset) -> list[Split]:
    """Leave out each site. A group that was seen there is not trained on at another."""
    sites, names = pd.factorize(np.asarray(data.sites), sort=True)
    if len(names) < 2:
        raise DataError(
            f"{option('sites')} has only {listed(names.tolist())}. Leaving a site out takes two or more."
        )
    units = np.arange(len(sites)) if data.group_codes is None else data.group_codes
    tests = [np.flatnonzero(sites == at) for at in range(len(names))]
    splits = [(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]
    if min(len(training) for training, _ in splits) < 2:
        raise DataError(
            "Without one site, and the groups that it shares with others, no rows are left to train on."
        )
    return splits


def _shuffled(data: Dataset, n_folds: int, seed: int) -> list[Split]:
    stratifies, strata = data.task.assessor.stratifies, data.task.strata(data.task.target(data.y))
    units = np.arange(len(data.y)) if data.group_codes is None else data.group_codes
    most, noun = len(set(units)), "row" if data.groups is None else "group"
    if n_folds == most > 1:
        return [(np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in np.unique(units)]
    if n_folds > most or most < 2:
        raise _too_many(n_folds, f"the data has {counted(most, noun)}", "loo")
    if stratifies and n_folds > (largest := np.bincount(strata).max()):
        raise _too_many(n_folds, f"the largest class has {largest} rows", "loo")
    plain, grouped = (StratifiedKFold, StratifiedGroupKFold) if stratifies else (KFold, GroupKFold)
    splitter = (plain if data.groups is None else grouped)(n_folds, shuffle=True, random_state=seed)
    # A fold that lacks a class or an event is dealt with where it is scored.
    with silence_warnings("The least populated class"):
        # Among groups, scikit-learn breaks ties by the labels' sorted order.
        splits = list(splitter.split(strata, number_by_appearance(strata), data.group_codes))
    if not all(len(test) for _, test in splits):
        raise _too_many(n_folds, "the groups leave one empty", "logo")
    return splits


def _chronological(times: Ints, groups: Ints | None, n_folds: int) -> list[Split]:
    """Each block of time but the first is tested on, after training on all those before it."""
    masks = time_splits(times, groups, min(n_folds, len(times)))
    splits = [(np.flatnonzero(training), np.flatnonzero(test)) for training, test in masks]
    blocks = np.diff([0, *(len(training) for training, _ in splits), len(times)])
    if blocks.min() < 2:
        rows = f"{len(times)} rows at {times.max() + 1} different times"
        raise _too_many(
            n_folds, f"{rows} do not make {n_folds + 1} blocks of like size and at least two rows"
        )
    if min(len(test) for _, test in splits) < 2:
        raise _too_many(n_folds, "only groups that are new in a block are tested, and one block has none")
    return splits


def _too_many(n_folds: int, reason: str, other: str = "") -> DataError:
    advice = f", or give {option('cv', other)}" if other else ""
    return DataError(f"{n_folds} folds are too many: {reason}. Lower {option('cv')}{advice}.")
