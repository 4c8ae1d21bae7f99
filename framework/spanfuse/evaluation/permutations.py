"""How often a model scores as well once the target is shuffled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import shown_by
from spanfuse.errors import SpanfuseError
from spanfuse.evaluation.comparison import Comparison, Result, predict_together
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Fold
from spanfuse.inputs.dataset import Dataset

# So many shuffles are held at once.
_BATCH = 100
# Smaller folds have too few orders of their own.
_FEWEST_TEST_ROWS = 10


def with_p_values(
    results: list[Result], count: int, folds_of: Callable[[Dataset], list[Fold]]
) -> list[Result]:
    """Add each model's p-value by each metric. The true target counts as one of the shuffles."""
    comparison = results[0].comparison
    rng = np.random.default_rng(comparison.folds[0].seed)
    hits = [dict.fromkeys(comparison.scorings, 1) for _ in results]
    with shown_by(lambda _: None):
        for start in range(0, count, _BATCH):
            nulls = [_shuffle(comparison, folds_of, rng) for _ in range(min(_BATCH, count - start))]
            for result, own in zip(results, hits, strict=True):
                title = f"{result.title}, shuffles {start + 1} to {start + len(nulls)} of {count}"
                predicted = predict_together(
                    [(null, result.model) for null in nulls], title, comparison.progress
                )
                for null, predictions in zip(nulls, predicted, strict=True):
                    if isinstance(predictions, SpanfuseError):
                        raise predictions
                    for name, scoring in null.scorings.items():
                        gap = scoring.values(predictions).mean() - result.scores[name].values.mean()
                        own[name] += not (-gap if scoring.metric.is_loss else gap) < -1e-12
    shares = [{name: n / (count + 1) for name, n in own.items()} for own in hits]
    return [replace(one, p_values=own) for one, own in zip(results, shares, strict=True)]


def _shuffle(
    comparison: Comparison, folds_of: Callable[[Dataset], list[Fold]], rng: np.random.Generator
) -> Comparison:
    """Return the comparison under a shuffled target.

    A shuffle within each test fold leaves the folds as stratified as they were. All shuffles can then have
    the same folds, and share the work on their features.
    """
    data, tests = comparison.data, [fold.test for fold in comparison.folds]
    is_partition = np.array_equal(np.sort(np.concatenate(tests)), rows := np.arange(len(data.y)))
    if data.sites is not None and kind_of(data) == "shuffled":
        # Within sites, whose different outcomes are no merit of a model.
        rows = _shuffle_within(pd.factorize(data.sites)[0], rng)
    elif kind_of(data) == "shuffled" and is_partition and min(map(len, tests)) >= _FEWEST_TEST_ROWS:
        rows[np.concatenate(tests)] = np.concatenate([rng.permutation(test) for test in tests])
        return Comparison(replace(data, y=data.y[rows]), comparison.folds, comparison.metrics)
    else:
        rows = _shuffled_rows(data, rng)
    data = replace(data, y=data.y[rows])
    return Comparison(data, folds_of(data), comparison.metrics)


def _shuffled_rows(data: Dataset, rng: np.random.Generator) -> Ints:
    """The shuffle keeps what rows share apart from their features: a run in time, or a group's one target."""
    rows, groups = np.arange(len(data.y)), data.group_codes
    if data.times is not None:
        in_time = np.argsort(data.times, kind="stable")
        rows[in_time] = np.roll(in_time, rng.integers(1, len(rows)))
    elif groups is None:
        rows = rng.permutation(rows)
    elif pd.DataFrame(data.y).groupby(groups).nunique().max(axis=None) == 1:
        rows = rng.permutation(np.unique(groups, return_index=True)[1])[groups]
    else:
        rows = _shuffle_within(groups, rng)
    return rows


def _shuffle_within(parts: Ints, rng: np.random.Generator) -> Ints:
    rows = np.empty(len(parts), np.intp)
    rows[np.argsort(parts, kind="stable")] = np.lexsort((rng.random(len(parts)), parts))
    return rows
