"""The rows that a search may see, and those that judge its winner."""

from dataclasses import replace

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Ints
from spanfuse.errors import DataError, counted, option
from spanfuse.inputs.dataset import Dataset
from spanfuse.selection.splits import hold_out
from spanfuse.specs.build import load_backend

_USUAL_SHARE = 0.2


def divide_rows(data: Dataset, share: float | None, seed: int) -> tuple[Dataset, Dataset]:
    """Return the data of the search, and the whole with the held-out rows as the test rows of a split."""
    if data.is_test is not None and share is not None:
        raise DataError(f"Give only one of {option('hold_out')}, {option('split')} and {option('test')}.")
    if data.is_test is not None:
        return take_rows(data, np.flatnonzero(~data.is_test)), data
    share = _USUAL_SHARE if share is None else share
    target = replace(data.task.target(data.y), groups=data.group_codes, times=data.times)
    split = hold_out(target, share, Context(load_backend("numpy"), seed).child("tune"))
    if split is None or len(split[1]) < 2:
        needs = "two rows" + " and a whole group" * (data.groups is not None)
        needs += " and the latest times" * (data.times is not None)
        needs += ", and must leave every class to the search" * bool(data.task.strata(target).any())
        raise DataError(
            f"Cannot hold out {share:.0%} of {counted(len(target), 'row')}: that takes {needs}. "
            f"Change {option('hold_out')}, or name the test rows with {option('split')}."
        )
    kept = np.union1d(*split)
    return take_rows(data, split[0]), replace(take_rows(data, kept), is_test=np.isin(kept, split[1]))


def take_rows(data: Dataset, rows: Ints) -> Dataset:
    """Return the data of some rows, in rising order."""
    rows = np.sort(rows)
    return replace(
        data,
        views=data.rows(rows),
        cohort=None,
        y=data.y[rows],
        ids=data.ids[rows],
        times=None if data.times is None else np.unique(data.times[rows], return_inverse=True)[1],
        sites=None if data.sites is None else data.sites[rows],
        groups=None if data.groups is None else data.groups[rows],
        is_test=None,
        dates={name: np.searchsorted(rows, own[np.isin(own, rows)]) for name, own in data.dates.items()},
    )
