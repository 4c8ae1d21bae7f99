"""Scores by the number of training rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, number_by_appearance
from spanfuse.core.canvas import Canvas
from spanfuse.errors import DataError
from spanfuse.evaluation.comparison import Comparison, Result

USUAL_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


def with_training_rows(comparison: Comparison, size: float) -> Comparison:
    """Train on this many rows of each fold or, up to 1, on this share. The test rows stay the same.

    A smaller set is part of every larger one. Groups stay whole. Otherwise the classes keep their shares.
    """
    data, folds = comparison.data, []
    strata = number_by_appearance(data.task.strata(data.task.target(data.y)))
    for fold in comparison.folds:
        n_rows = round(size * len(fold.training) if size <= 1 else size)
        if not 2 <= n_rows <= len(fold.training):
            raise DataError(f"Cannot train on {n_rows:,} rows of a fold that has {len(fold.training):,}.")
        rows = np.random.default_rng([fold.seed, fold.number]).permutation(fold.training)
        folds.append(replace(fold, training=np.sort(_take_first(rows, n_rows, strata, data.group_codes))))
    return replace(comparison, folds=folds)


def _take_first(rows: Ints, n_rows: int, strata: Ints, groups: Ints | None) -> Ints:
    if groups is not None:
        turns = number_by_appearance(groups[rows])
        return np.asarray(rows[turns <= np.sort(turns)[n_rows - 1]])
    own = pd.Series(rows).groupby(strata[rows])
    return np.asarray(rows[np.argsort(own.cumcount() / own.transform("size"), kind="stable")[:n_rows]])


def trace_learning(results: Sequence[Result], sizes: Sequence[float]) -> pd.DataFrame:
    """Refit the models on fewer rows of each fold, and return their first metric's scores."""
    whole, rows = results[0].comparison, []
    whole = replace(whole, metrics=whole.metrics[:1])
    for size in sizes:
        fewer = with_training_rows(whole, size)
        n_rows = round(float(np.mean([len(fold.training) for fold in fewer.folds])))
        for one in fewer.run_or_warn([one.model for one in results]).values():
            ((metric, scores),) = one.scores.items()
            rows.append((one.title, metric, n_rows, *scores.estimate))
    return pd.DataFrame(rows, columns=["model", "metric", "training_rows", "mean", "low", "high"])


def draw_learning(frame: pd.DataFrame, label: str) -> Any:
    """Return a figure of learning curves, with their 95% intervals as bands."""
    (axes,) = (canvas := Canvas()).panels(1, 3.4)
    for name, own in frame.groupby("model", sort=False):
        axes.plot(own["training_rows"], own["mean"], "o-", label=Canvas.literal(name))
        axes.fill_between(own["training_rows"], own["low"], own["high"], alpha=0.15)
    axes.set(xlabel="training rows", ylabel=Canvas.literal(label))
    axes.legend(frameon=False)
    return canvas.figure
