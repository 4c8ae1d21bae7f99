"""A score from held-out predictions, with 95% intervals for it and for the difference of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import DataError, counted, option
from spanfuse.evaluation.metrics import Metric
from spanfuse.tasks.metrics.concordance import NO_PAIR

Outputs = Sequence[NDArray[Any]]
"""For each fold, the predictions or probabilities of its test rows."""

# In a fold, of rows or groups. With fewer, R2 is far too low on average, and MCC is mostly -1, 0 or 1.
_FEWEST_FOR_A_SPREAD, _FEWEST_FOR_CLASSES = 10, 5
_MOST_BLOCKS = 100


@dataclass(frozen=True)
class Fold:
    seed: int
    number: int
    training: Ints
    test: Ints


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(0 - self.mean, 0 - self.high, 0 - self.low)

    def record(self) -> dict[str, Any]:
        """JSON has no infinity."""
        return {
            "mean": self.mean,
            "interval": [end if np.isfinite(end) else None for end in (self.low, self.high)],
        }


@dataclass(frozen=True)
class Scores:
    """Two of these, from the same folds, subtract to their paired difference."""

    values: Floats
    """One for each fold or, if the predictions are pooled, for each seed."""
    jackknife: Floats
    """If they are pooled, the score without each block of rows in turn."""

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.values - other.values, self.jackknife - other.jackknife)


@dataclass(frozen=True)
class Scoring:
    """The independent units are the groups if there are any, and otherwise the rows."""

    metric: Metric
    truth: NDArray[Any]
    folds: Sequence[Fold]
    groups: Ints | None = None

    @cached_property
    def pooled_because(self) -> str | None:
        """Why the folds' predictions are scored as one set, if the mean of their scores would not do."""
        if self.is_fixed or not self._can_pool:
            return None
        noun = "rows" if self.groups is None else "groups"
        fewest = min(len(set(self._units[fold.test])) for fold in self.folds)
        if self.n_units == len(self._rounds[0]):
            return f"each fold is one {noun[:-1]}"
        if self.metric.needs_every_class:
            n_classes = len(set(self.truth[self._tested]))
            if any(len(set(self.truth[fold.test])) < n_classes for fold in self.folds):
                return "a fold lacks a class"
            if min(len(fold.test) for fold in self.folds) < _FEWEST_FOR_CLASSES:
                return f"a fold has fewer than {_FEWEST_FOR_CLASSES} rows"
        if (
            self.metric.needs_pairs
            and np.isnan(
                [self.metric.score(self.truth[one.test], 0.0 * one.test) for one in self.folds]
            ).any()
        ):
            return "a fold has no comparable pair of rows"
        if self.metric.needs_many_rows and fewest < _FEWEST_FOR_A_SPREAD:
            return f"a fold has fewer than {_FEWEST_FOR_A_SPREAD} {noun}"
        return None

    @property
    def method(self) -> str:
        """In a sentence, for the user."""
        if self.pooled_because:
            how = f"is pooled over the held-out predictions of all folds, since {self.pooled_because}"
        else:
            how = "is that of the test rows" if self.is_fixed else "is the mean of the folds' scores"
        units = "" if self.groups is None else f"; its interval counts {counted(self.n_units, 'group')}"
        return f"{self.metric.name} {how}{units}"

    @cached_property
    def is_fixed(self) -> bool:
        return all(np.array_equal(fold.test, self.folds[0].test) for fold in self.folds)

    @cached_property
    def n_units(self) -> int:
        """Among the rows tested."""
        return len(set(self._units[self._tested]))

    def values(self, outputs: Outputs) -> Floats:
        if self.metric.name in ("mcc", "roc_auc") and len(set(self.truth[self._tested])) < 2:
            raise DataError(
                f"{self.metric.name} needs two classes among the test rows. Use another {option('metrics')}."
            )
        if self.pooled_because:
            found = [self.metric.score(self.truth[self._tested], own) for own in self._by_round(outputs)]
        else:
            pairs = zip(self.folds, outputs, strict=True)
            found = [self.metric.score(self.truth[fold.test], own) for fold, own in pairs]
        if self.metric.needs_every_class and np.isnan(found).any():
            raise DataError(f"{self.metric.name} needs two classes among the test rows of every fold.")
        if self.metric.needs_pairs and np.isnan(found).any():
            raise DataError(f"{self.metric.name} is not defined on the test rows: {NO_PAIR}.")
        return np.array(found, dtype=np.float64)

    def scores(self, outputs: Outputs) -> Scores:
        values, left_out = self.values(outputs), []
        if (self.pooled_because or self.is_fixed) and self.n_units > 2:
            truth, pooled = self.truth[self._tested], self._by_round(outputs)
            units = np.unique(self._units[self._tested], return_inverse=True)[1]
            # The blocks are always the same, so that two specs' scores are paired.
            blocks = np.random.default_rng(0).permutation(self.n_units)[units] % _MOST_BLOCKS
            for kept in (blocks != block for block in range(blocks.max() + 1)):
                left_out.append(np.mean([self.metric.score(truth[kept], own[kept]) for own in pooled]))
        return Scores(values, np.array(left_out, dtype=np.float64))

    def estimate(self, scores: Scores) -> Estimate:
        mean, (least, most) = float(scores.values.mean()), self.metric.bounds
        half = self._half_width(scores)
        low, high = mean - half, mean + half
        if np.isfinite([least, most]).all():
            # Units may agree by luck, so a share is never surer than Wilson's interval allows.
            ends = least + (most - least) * _wilson((mean - least) / (most - least), self._n_effective)
            low, high = min(low, ends[0]), max(high, ends[1])
        elif (
            len(scores.jackknife)
            and 0 < (error := mean - least if self.metric.is_loss else most - mean) < np.inf
        ):
            # Errors are skewed: a small sample mostly misses the large ones.
            worst = error * np.exp(min(half / error, 10))
            low, high = (low, max(high, worst)) if self.metric.is_loss else (min(low, most - worst), high)
        return Estimate(mean, *np.clip([low, high], least, most).tolist())

    def difference(self, one: Scores, other: Scores) -> Estimate:
        gap, span = one - other, float(np.ptp(self.metric.bounds))
        mean, half = float(gap.values.mean()), self._half_width(gap)
        if half < 1e-12 and np.isfinite(span):
            # All units agree. By the rule of three, 3 / n of new ones may not.
            half = 3 / self.n_units * (span + abs(mean))
        return Estimate(mean, *np.clip([mean - half, mean + half], -span, span).tolist())

    @cached_property
    def _units(self) -> Ints:
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    @cached_property
    def _tested(self) -> Ints:
        return np.unique(np.concatenate([fold.test for fold in self.folds]))

    @property
    def _n_effective(self) -> float:
        """A mean over the classes is only as sure as its small classes allow."""
        if not self.metric.needs_every_class:
            return self.n_units
        truth, units = self.truth[self._tested], self._units[self._tested]
        sizes = np.array([len(set(units[truth == label])) for label in set(truth)])
        return float(min(self.n_units, len(sizes) ** 2 / np.sum(1 / sizes)))

    @cached_property
    def _rounds(self) -> list[list[int]]:
        """The folds' positions, in runs that test no row twice. A repeat of the cross-validation is one."""
        rounds: list[list[int]] = []
        seen = np.ones(len(self.truth), bool)
        for at, fold in enumerate(self.folds):
            if seen[fold.test].any():
                rounds.append([])
                seen[:] = False
            rounds[-1].append(at)
            seen[fold.test] = True
        return rounds

    @property
    def _can_pool(self) -> bool:
        return all(sum(len(self.folds[at].test) for at in own) == len(self._tested) for own in self._rounds)

    def _by_round(self, outputs: Outputs) -> list[NDArray[Any]]:
        """In the order of the rows."""
        orders = (np.argsort(np.concatenate([self.folds[at].test for at in own])) for own in self._rounds)
        return [
            np.concatenate([outputs[at] for at in own])[order]
            for own, order in zip(self._rounds, orders, strict=True)
        ]

    def _half_width(self, scores: Scores) -> float:
        """With Nadeau and Bengio's correction: folds share training rows, so their scores vary too little."""
        overlap = sum(len(fold.test) for fold in self.folds) / sum(len(fold.training) for fold in self.folds)
        if self.pooled_because or self.is_fixed:
            n = len(scores.jackknife)
            if not n or np.isnan(scores.jackknife).any():
                return np.inf
            variance = (
                (n - 1)
                * scores.jackknife.var()
                * (1 if self.is_fixed else 1 + len(self._rounds[0]) * overlap)
            )
        else:
            # Seeds that repeat the same test rows bring no new ones, so such repeats are averaged first.
            _, kinds = np.unique([hash(fold.test.tobytes()) for fold in self.folds], return_inverse=True)
            distinct = np.bincount(kinds, scores.values) / np.bincount(kinds)
            n, variance = len(distinct), distinct.var(ddof=1) * (1 / len(distinct) + overlap)
        return float(stats.t.ppf(0.975, min(n, self.n_units) - 1) * np.sqrt(variance))


def _wilson(share: float, n: float) -> Floats:
    z = stats.norm.ppf(0.975)
    reach = z * np.sqrt(max(share * (1 - share), 0) / n + z**2 / (4 * n**2))
    ends: Floats = (share + z**2 / (2 * n) + np.array([-reach, reach])) / (1 + z**2 / n)
    return ends
