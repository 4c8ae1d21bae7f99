"""How often a model scores as well once the target is shuffled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import shown_by
from spanfuse.errors import SpanfuseError
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.intervals import Fold
from spanfuse.inputs.dataset import Dataset


def with_p_values(
    results: list[Result], count: int, folds_of: Callable[[Dataset], list[Fold]]
) -> list[Result]:
    """Add each model's p-value by each metric. The true target counts as one of the shuffles."""
    comparison = results[0].comparison
    rng = np.random.default_rng(comparison.folds[0].seed)
    hits = [dict.fromkeys(comparison.scorings, 1) for _ in results]
    with comparison.progress.task("permutations", count) as advance, shown_by(lambda _: None):
        for _ in range(count):
            data = replace(comparison.data, y=comparison.data.y[_shuffled_rows(comparison.data, rng)])
            null = Comparison(data, folds_of(data), comparison.metrics)
            for at, predictions in null.predict([one.model for one in results]):
                if isinstance(predictions, SpanfuseError):
                    raise predictions
                for name, scoring in null.scorings.items():
                    gap = scoring.values(predictions).mean() - results[at].scores[name].values.mean()
                    hits[at][name] += bool((-gap if scoring.metric.is_loss else gap) >= -1e-12)
            advance()
    shares = [{name: n / (count + 1) for name, n in own.items()} for own in hits]
    return [replace(one, p_values=own) for one, own in zip(results, shares, strict=True)]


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
        rows[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(rows)), groups))
    return rows
