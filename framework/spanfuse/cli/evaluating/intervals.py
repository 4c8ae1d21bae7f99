"""95% intervals for a mean score, and for the difference of two on the same rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from spanfuse.arrays import Floats, Ints
from spanfuse.cli.evaluating.folds import Fold
from spanfuse.cli.evaluating.metrics import Metric

_RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(0 - self.mean, 0 - self.high, 0 - self.low)

    def as_share_of(self, n_rows: int) -> "Estimate":
        """Folds may agree by luck, so a share of rows is never surer than Wilson's interval allows."""
        least = stats.binomtest(round(self.mean * n_rows), n_rows).proportion_ci(method="wilson")
        return Estimate(self.mean, min(self.low, float(least.low)), max(self.high, float(least.high)))

    def record(self) -> dict[str, Any]:
        return {"mean": self.mean, "interval": [self.low, self.high]}


@dataclass(frozen=True)
class Scores:
    """Two of these, from the same folds, subtract to their paired difference."""

    by_fold: Floats
    resampled: Floats | None
    """Under a fixed split, the mean score on each resample of the test rows."""

    def __sub__(self, other: "Scores") -> "Scores":
        both = None if self.resampled is None or other.resampled is None else self.resampled - other.resampled
        return Scores(self.by_fold - other.by_fold, both)

    def estimate(self, folds: list[Fold], bounds: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
        mean = float(self.by_fold.mean())
        if self.resampled is not None:
            ends = np.nanquantile(self.resampled, [0.025, 0.975])
        else:
            ends = mean + np.array([-1, 1]) * _half_width(self.by_fold, folds)
        return Estimate(mean, *np.clip(ends, *bounds).tolist())


def resampled(metric: Metric, truth: Any, outputs: list[Any], groups: Ints | None) -> Floats:
    """The bootstrap, of whole groups if there are any. Its draws are fixed, so that two specs' are paired."""
    rng, scores = np.random.default_rng(0), []
    units = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = units.max() + 1
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        rows = np.repeat(np.arange(len(truth)), times_drawn[units])
        scores.append(np.mean([metric.score(truth[rows], output[rows]) for output in outputs]))
    return np.array(scores)


def _half_width(scores: Floats, folds: list[Fold]) -> float:
    """Nadeau and Bengio's correction: folds share training rows, so their scores vary too little."""
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.training) for fold in folds)
    # Seeds that repeat the same test rows bring no new ones, so such repeats are averaged first.
    _, kinds = np.unique([hash(fold.test.tobytes()) for fold in folds], return_inverse=True)
    distinct = np.bincount(kinds, scores) / np.bincount(kinds)
    variance = distinct.var(ddof=1) * (1 / len(distinct) + overlap)
    return float(stats.t.ppf(0.975, len(distinct) - 1) * np.sqrt(variance))
