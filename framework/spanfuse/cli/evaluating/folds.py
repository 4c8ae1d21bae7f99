"""The splits that every spec is scored on."""

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from spanfuse.arrays import Ints
from spanfuse.cli import note
from spanfuse.cli.data import doubts
from spanfuse.cli.data.training import Dataset
from spanfuse.cli.evaluating.intervals import Fold
from spanfuse.errors import DataError, counted, listed
from spanfuse.splits import Split, time_blocks

_LEAVE_ONE_OUT = ("loo", "leave-one-out")
_LEAVE_ONE_GROUP_OUT = ("logo", "leave-one-group-out")


def parse_folds(text: str, data: Dataset) -> int:
    """What --cv means. As many folds as there are rows or groups leave out one at a time."""
    word = text.strip().lower().replace("_", "-")
    if word.isdecimal() and int(word) >= 2:
        return int(word)
    if word not in (*_LEAVE_ONE_OUT, *_LEAVE_ONE_GROUP_OUT):
        raise DataError(f"--cv takes a number of folds from 2, or loo or logo, not {text!r}.")
    if kind_of(data) in ("fixed", "chronological"):
        raise DataError(f"--cv {text} cannot go with --time, --in-order, --split or --test.")
    if data.groups is None and word in _LEAVE_ONE_GROUP_OUT:
        raise DataError(f"--cv {text} needs --groups.")
    return len(data.y) if data.groups is None else len(set(data.groups))


def parse_seeds(text: str | None, first: int) -> list[int]:
    """What --seeds means: a count, from `first` up, or the seeds themselves."""
    parts = [part.strip() for part in (text or "1").split(",")]
    numbers = [int(part) for part in parts if part.isdecimal() and int(part) < 2**32]
    if len(parts) == 1 and numbers and 0 < numbers[0] <= 10_000:
        return [(first + at) % 2**32 for at in range(numbers[0])]
    if len(parts) == 1 or len(set(numbers)) < len(parts):
        raise DataError(
            f"--seeds takes a count, as in 3, or different whole numbers, as in 0,5,9, not {text!r}."
        )
    return numbers


def kind_of(data: Dataset) -> str:
    if data.is_test is not None:
        return "fixed"
    return "chronological" if data.times is not None else "shuffled" if data.groups is None else "grouped"


def folds_of(data: Dataset, n_folds: int, seeds: list[int]) -> list[Fold]:
    """Each seed seeds the models and, unless the split is fixed or in time, shuffles the folds anew."""
    if data.is_test is not None:
        splits = dict.fromkeys(
            seeds, _fixed(data, np.flatnonzero(~data.is_test), np.flatnonzero(data.is_test))
        )
    elif data.times is not None:
        splits = dict.fromkeys(seeds, _chronological(data.times, data.groups, n_folds))
    else:
        splits = {seed: _shuffled(data, n_folds, seed) for seed in seeds}
    order = doubts.about_order(data.X, data.y, data.task, data.dates) if kind_of(data) == "shuffled" else ()
    for message in (*doubts.about_duplicates(data.X, splits[seeds[0]]), *order):
        note(f"warning: {message}")
    return [Fold(seed, number, *split) for seed in seeds for number, split in enumerate(splits[seed], 1)]


def _fixed(data: Dataset, training: Ints, test: Ints) -> list[Split]:
    if min(len(training), len(test)) < 2:
        raise DataError(
            f"The split has {len(training)} training rows and {len(test)} test rows, and needs two of each."
        )
    if data.task == "classification" and set(data.y[test]).isdisjoint(data.y[training]):
        sides = [listed(np.unique(data.y[rows]).tolist()) for rows in (training, test)]
        raise DataError(
            f"The training rows have the classes {sides[0]}, and the test rows none of them, but {sides[1]}. "
            "--relabel merges labels."
        )
    note(f"{len(training)} rows train, and {len(test)} test")
    if data.groups is not None and (shared := len(np.intersect1d(data.groups[training], data.groups[test]))):
        note(f"warning: {shared} group(s) or id(s) are on both sides of the fixed split, which flatters it.")
    if data.times is not None and data.times[training].max() > data.times[test].min():
        note("warning: the fixed split trains on rows that are later than some of its test rows.")
    return [(training, test)]


def _shuffled(data: Dataset, n_folds: int, seed: int) -> list[Split]:
    classifies = data.task == "classification"
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    most, noun = len(set(units)), "row" if data.groups is None else "group"
    if n_folds == most > 1:
        return [(np.flatnonzero(units != unit), np.flatnonzero(units == unit)) for unit in np.unique(units)]
    reason = f"the data has {counted(most, noun)}"
    if classifies and (largest := np.unique(data.y, return_counts=True)[1].max()) < most:
        most, reason = largest, f"the largest class has {largest} rows"
    if n_folds > most or most < 2:
        raise DataError(f"{n_folds} folds are too many: {reason}. Lower --cv, or give --cv loo.")
    plain, grouped = (StratifiedKFold, StratifiedGroupKFold) if classifies else (KFold, GroupKFold)
    splitter = (plain if data.groups is None else grouped)(n_folds, shuffle=True, random_state=seed)
    splits = list(splitter.split(data.y, data.y, data.groups))
    if not all(len(test) for _, test in splits):
        raise DataError(
            f"{n_folds} folds are too many: the groups leave one empty. Lower --cv, or give --cv logo."
        )
    return splits


def _chronological(times: Ints, groups: Ints | None, n_folds: int) -> list[Split]:
    """Each block of time but the first is tested on, after training on all those before it."""
    block = time_blocks(times, n_folds + 1)
    if n_folds >= len(times) or np.bincount(block, minlength=n_folds + 1).min() < 2:
        raise DataError(
            f"{n_folds} folds are too many: {len(times)} rows at {times.max() + 1} different times do not "
            f"make {n_folds + 1} blocks of like size and at least two rows. Lower --cv."
        )
    splits = [(np.flatnonzero(block < at), np.flatnonzero(block == at)) for at in range(1, n_folds + 1)]
    if groups is not None:
        splits = [(training, test[~np.isin(groups[test], groups[training])]) for training, test in splits]
        if min(len(test) for _, test in splits) < 2:
            raise DataError(
                "With --groups and --time, only groups that are new in a block are tested, and one block "
                "has none."
            )
    return splits
