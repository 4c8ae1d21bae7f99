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


def divided(data: Dataset, share: float | None, seed: int) -> tuple[Dataset, Dataset]:
    """The data of the search, and the whole with the held-out rows as the test rows of a fixed split."""
    if data.is_test is None:
        searched, held = _drawn(data, _USUAL_SHARE if share is None else share, seed)
        kept = np.union1d(searched, held)
        return _only(data, searched), replace(_only(data, kept), is_test=np.isin(kept, held))
    if share is not None:
        raise DataError(
            f"{option('hold_out')} draws test rows, and {option('split')} or {option('test')} names them. "
            "Give only one."
        )
    return _only(data, np.flatnonzero(~data.is_test)), data


def _drawn(data: Dataset, share: float, seed: int) -> tuple[Ints, Ints]:
    target = replace(data.task.target(data.y), groups=data.group_codes, times=data.times)
    split = hold_out(target, share, Context(load_backend("numpy"), seed).child("tune"))
    if split is None or len(split[1]) < 2:
        needs = ["two rows", *(["a whole group"] if data.groups is not None else [])]
        needs += ["the latest times"] if data.times is not None else []
        strata = ", and must leave every class to the search" * bool(data.task.strata(target).any())
        raise DataError(
            f"Cannot hold out {share:.0%} of {counted(len(target), 'row')}: that takes "
            f"{' and '.join(needs)}{strata}. "
            f"Change {option('hold_out')}, or name the test rows with {option('split')}."
        )
    return split


def _only(data: Dataset, rows: Ints) -> Dataset:
    """`rows` are in rising order."""
    return replace(
        data,
        views=data.rows(rows),
        cohort=None,
        y=data.y[rows],
        ids=data.ids[rows],
        times=None if data.times is None else np.unique(data.times[rows], return_inverse=True)[1],
        groups=None if data.groups is None else data.groups[rows],
        is_test=None,
        dates={
            name: np.searchsorted(rows, order[np.isin(order, rows)]) for name, order in data.dates.items()
        },
    )
