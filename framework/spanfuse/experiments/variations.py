"""Vary the data of a comparison: one split for each seed, fewer training rows, absent views, and noise."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

from spanfuse.core.arrays import Bools
from spanfuse.data.absence import absent_rows
from spanfuse.data.frames import is_pandas, is_sparse
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import GivenTable, Views
from spanfuse.errors import DataError
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.learning_curves import with_training_rows
from spanfuse.inputs.dataset import Dataset


def single_splits(data: Dataset, size: float, seeds: list[int]) -> Iterator[Fold]:
    """Yield a split for each seed: of the latest rows, or else as `train_test_split` draws whole groups."""
    if data.is_test is not None:
        raise DataError("`test_rows` cannot go with a fixed split.")
    every = np.arange(len(data.y))
    units = every if data.group_codes is None else data.group_codes
    test_share = size if size < 1 else (size - 0.5) / len(every)
    if test_share * len(set(units)) > len(set(units)) - 1:
        raise DataError(f"`test_rows` of {size:g} leaves nothing to train on.")
    for seed in seeds:
        if data.times is None:
            training, test = next(
                GroupShuffleSplit(1, test_size=test_share, random_state=seed).split(every, groups=units)
            )
        else:
            is_early = data.times <= np.quantile(data.times, 1 - test_share, method="lower")
            training, test = every[is_early], every[~np.isin(units, units[is_early])]
        if min(len(training), len(test)) < 2:
            raise DataError(f"`test_rows` of {size:g} leaves fewer than two rows on one side.")
        yield Fold(seed, 1, training, test)


def with_absent_views(comparison: Comparison, share: float) -> Comparison:
    """Strike each view out of each training and test row with this chance. Every row keeps one."""

    def strike(x: Views, rng: np.random.Generator) -> dict[str, Any]:
        if len(x.forms) < 2:
            raise DataError("Views can be absent only from data that has several.")
        draws = np.column_stack(
            [np.where(absent_rows(view), -1, rng.random(len(x))) for _, view in x.items()]
        )
        struck = draws < np.minimum(share, draws.max(axis=1, keepdims=True))
        return {name: _without(name, x[name], rows) for name, rows in zip(x.forms, struck.T, strict=True)}

    return _changed(comparison, strike)


def _without(name: str, view: Any, rows: Bools) -> Any:
    if isinstance(view, Sequences):
        return replace(view, items=np.where(rows, np.array(None), view.items))
    if isinstance(view, Pairwise):
        struck, values, gone = copy.copy(view), view.matrix.values.copy(), view.positions[rows]
        values[gone] = np.nan
        values[:, gone[(gone < view.shape[1]) & view.matrix.leads_symmetric]] = np.nan
        struck.matrix = replace(view.matrix, values=values)
        return struck
    frame = _as_frame(name, view, "be struck out").mask(np.broadcast_to(rows[:, None], view.shape))
    return replace(view, data=frame if is_pandas(view.data) else frame.to_numpy(), absent=rows)


def with_noise(comparison: Comparison, level: float) -> Comparison:
    """Add normal noise of this many deviations to each numeric column or channel of all the rows."""

    def disturb(name: str, view: Any, rng: np.random.Generator) -> Any:
        if view.form == "series":
            steps = [one.reshape(len(one), -1) for one in view.items if one is not None]
            spread = level * np.vstack(steps or [0]).std(axis=0)
            noisy = (one if one is None else rng.normal(one, spread) for one in view.items)
            return replace(view, items=np.fromiter(noisy, object))
        frame = _as_frame(name, view, "get noise")
        numbers = frame.select_dtypes("number").astype(float)
        noisy = numbers + level * numbers.std(ddof=0).to_numpy() * rng.standard_normal(numbers.shape)
        frame = pd.concat([noisy, frame.drop(columns=numbers.columns)], axis=1)[frame.columns]
        return replace(view, data=frame if is_pandas(view.data) else frame.to_numpy())

    return _changed(comparison, lambda x, rng: {name: disturb(name, view, rng) for name, view in x.items()})


def _as_frame(name: str, view: Any, fate: str) -> pd.DataFrame:
    if not isinstance(view, GivenTable) or is_sparse(view.data):
        form = "sparse table" if view.form == "table" else view.form
        raise DataError(f"The view {name!r} is a {form}, which cannot {fate}.")
    return pd.DataFrame(view.data).infer_objects()


def _changed(comparison: Comparison, change: Callable[[Views, Any], dict[str, Any]]) -> Comparison:
    """The draws are the same at every level, so that a curve's points differ in nothing else."""
    data, rng = comparison.data, np.random.default_rng(comparison.folds[0].seed)
    views, cohort = (x if x is None else x.with_views(change(x, rng)) for x in (data.views, data.cohort))
    return replace(comparison, data=replace(data, views=views, cohort=cohort))  # type: ignore[arg-type]


VARIATIONS = {"training_rows": with_training_rows, "absent": with_absent_views, "noise": with_noise}
