"""How often a model scores as well once the target is shuffled."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import shown_by
from spanfuse.core.progress import Progress
from spanfuse.errors import SpanfuseError
from spanfuse.evaluation.comparer import Attempt, Comparer, Outcome, outputs_for
from spanfuse.evaluation.intervals import Fold
from spanfuse.inputs.dataset import Dataset


def p_values(
    comparer: Comparer,
    attempts: Sequence[Attempt],
    outcomes: Sequence[Outcome],
    count: int,
    folds_of: Callable[[Dataset], list[Fold]],
) -> list[dict[str, float]]:
    """For each attempt, by metric. The true target counts as one of the shuffles."""
    rng, hits = np.random.default_rng(comparer.folds[0].seed), np.ones((len(attempts), len(comparer.metrics)))
    with comparer.progress.task("permutations", count) as advance, shown_by(lambda _: None):
        for _ in range(count):
            data = replace(comparer.data, y=comparer.data.y[_shuffled_rows(comparer.data, rng)])
            null = Comparer(data, folds_of(data), comparer.metrics, Progress())
            for at, tested in null.tested(attempts):
                if isinstance(tested, SpanfuseError):
                    raise tested
                for place, metric in enumerate(comparer.metrics):
                    score = null.scorings[metric.name].values(outputs_for(metric, tested)).mean()
                    gap = score - outcomes[at].scores[metric.name].values.mean()
                    hits[at, place] += (-gap if metric.is_loss else gap) >= -1e-12
            advance()
    return [
        {one.name: float(n / (count + 1)) for one, n in zip(comparer.metrics, own, strict=True)}
        for own in hits
    ]


def _shuffled_rows(data: Dataset, rng: np.random.Generator) -> Ints:
    """The shuffle keeps what rows share apart from their features: a run in time, or a group's one target."""
    rows, groups = np.arange(len(data.y)), data.group_codes
    if data.times is not None:
        in_time = np.argsort(data.times, kind="stable")
        rows[in_time] = np.roll(in_time, rng.integers(1, len(rows)))
    elif groups is None:
        rows = rng.permutation(rows)
    elif pd.Series(data.y.tolist()).groupby(groups).nunique().max() == 1:
        rows = rng.permutation(np.unique(groups, return_index=True)[1])[groups]
    else:
        rows[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(rows)), groups))
    return rows
