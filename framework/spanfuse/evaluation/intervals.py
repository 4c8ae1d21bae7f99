"""A score from held-out predictions, with 95% intervals for it and for the difference of two."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.errors import DataError, counted, listed
from spanfuse.evaluation.random_effects import Summary, from_unbounded, summarise, to_unbounded
from spanfuse.tasks.metrics.assessor import Predictions
from spanfuse.tasks.metrics.metric import Metric

# In a fold, of rows or groups. With fewer, R2 is far too low on average, and MCC is mostly -1, 0 or 1.
_FEWEST_FOR_A_SPREAD, _FEWEST_FOR_CLASSES = 10, 5
_MOST_BLOCKS = 100
# A group of this many rows, with different outcomes, can be scored by itself as a site is.
_FEWEST_IN_A_SITE = 30


@dataclass(frozen=True)
class Fold:
    """One split of the rows. Its number counts from 1 under each seed."""

    seed: int
    number: int
    training: Ints
    test: Ints


class Estimate(NamedTuple):
    """A figure with the ends of its 95% interval."""

    mean: float
    low: float
    high: float

    def verdict(self, if_positive: str, if_negative: str, if_unclear: str) -> str:
        """Choose the words by the side of 0 on which the whole interval lies."""
        return if_positive if self.low > 0 else if_negative if self.high < 0 else if_unclear

    def record(self) -> dict[str, Any]:
        """Return the figures in JSON's types, which have no infinity."""
        mean, *ends = (one if np.isfinite(one) else None for one in self)
        return {"mean": mean, "interval": ends}


@dataclass(frozen=True)
class Scoring:
    """How one metric is scored on some folds. Intervals count the groups if there are any, or else rows."""

    metric: Metric
    truth: NDArray[Any]
    folds: Sequence[Fold]
    groups: Ints | None = None
    whole: "Scoring | None" = None
    """For one of several targets, the scoring of their mean. All are pooled or none, so that they add up."""
    sites: NDArray[Any] | None = None
    """Each row's site, by name."""

    @cached_property
    def by_site(self) -> dict[Any, "Part"]:
        """If each fold tests one site, the sites that can be scored, if they hold most of the rows."""
        sites = self.groups if self.sites is None else self.sites
        if sites is None or self.is_fixed or any(len(set(sites[fold.test])) > 1 for fold in self.folds):
            return {}
        names, counts = np.unique(sites[self._tested], return_counts=True)
        if self.sites is None and (counts.min() < _FEWEST_IN_A_SITE or not self._groups_are_mixed):
            return {}
        parts = {name: self.within(sites == name) for name in names.tolist()}
        found = {name: part for name, part in parts.items() if part.scoring.can_score}
        return (
            found if len(found) > 1 and 2 * counts[np.isin(names, list(found))].sum() >= counts.sum() else {}
        )

    def within(self, is_own: Bools) -> "Part":
        """Return the scoring of just these rows, whose predictions are pooled over the folds of a round."""
        if not self.metric.can_pool and any(
            sum(is_own[self.folds[at].test].any() for at in own) > 1 for own in self._rounds
        ):
            raise DataError("These rows lie in several folds, whose clusters cannot be scored together.")
        tested = self._by_round([fold.test for fold in self.folds])
        folds = [
            replace(self.folds[at[0]], test=rows[is_own[rows]])
            for at, rows in zip(self._rounds, tested, strict=True)
        ]
        has_groups = len(set(self._units[is_own])) > 2
        own = Scoring(
            self.metric,
            self.truth,
            [one for one in folds if len(one.test)],
            self.groups if has_groups else None,
        )
        return Part(self, own, [is_own[rows] for rows in tested])

    @property
    def can_score(self) -> bool:
        """Whether every fold has enough rows and outcomes for a score with an interval."""
        truth = self.truth[self._tested]
        needs_classes = self.metric.needs_every_class and len(np.unique(truth)) < 2
        return not needs_classes and self.n_units >= _FEWEST_FOR_CLASSES and self._find_shortage() is None

    @property
    def _groups_are_mixed(self) -> bool:
        return all(len(np.unique(self.truth[fold.test])) > 1 for fold in self.folds)

    @cached_property
    def by_target(self) -> dict[str, "Scoring"]:
        """For a mean over several targets, the scoring of each one that the test rows can score."""
        each, truth = self.metric.by_target.items(), self.truth[self._tested]
        return {name: replace(self, metric=one, whole=self) for name, one in each if one.is_defined(truth)}

    @cached_property
    def pooled_because(self) -> str | None:
        """Why the folds' predictions are scored as one set, if the mean of their scores would not do."""
        if self.whole is not None:
            return self.whole.pooled_because
        tests = [fold.test for fold in self.folds]
        if (
            self.is_fixed
            or self.by_site
            or any(len(own) < len(self._tested) for own in self._by_round(tests))
        ):
            return None
        if self.n_units == len(self._rounds[0]):
            return f"each fold is one {self._noun}"
        if self.metric.among or self.metric.ideal is not None:
            return "it is unsteady on the few rows of a fold"
        if not self.by_target:
            return self._find_shortage()
        shortages = ((name, one._find_shortage()) for name, one in self.by_target.items())
        return next((f"for the target {name!r} {lack}" for name, lack in shortages if lack), None)

    @property
    def method(self) -> str:
        """A sentence that tells the user how the score is made."""
        how = "is that of the test rows" if self.is_fixed else "is the mean of the folds' scores"
        if self.pooled_because:
            how = f"is pooled over the held-out predictions of all folds, since {self.pooled_because}"
        if self.by_site:
            noun = "groups" if self.sites is None else "sites"
            how = f"is a random-effects summary of {len(self.by_site)} held-out {noun}"
            if self.sites is not None and (
                rest := set(self.sites[self._tested].tolist()) - self.by_site.keys()
            ):
                how += f"; it leaves out {listed(sorted(map(str, rest)))}, with too few rows or outcomes"
            return f"{self.metric.name} {how}"
        if names := self.left_out:
            how += f"; it leaves out {listed(names)}, of which {self.metric.by_target[names[0]].lack}"
        units = "" if self.groups is None else f"; its interval counts {counted(self.n_units, 'group')}"
        return f"{self.metric.name} {how}{units}"

    @property
    def left_out(self) -> list[str]:
        """The targets that the test rows cannot score."""
        return [name for name in self.metric.by_target if name not in self.by_target]

    @cached_property
    def is_fixed(self) -> bool:
        """Whether all folds test the same rows."""
        return all(np.array_equal(fold.test, self.folds[0].test) for fold in self.folds)

    @cached_property
    def n_units(self) -> int:
        """The number of groups, or else of rows, that are tested."""
        return len(set(self._units[self._tested]))

    @cached_property
    def n_effective(self) -> float:
        """The units that a score is worth. A mean over classes is only as sure as the small ones allow."""
        truth, units = self._known(self._tested)
        if not self.metric.needs_every_class:
            return len(set(units))
        sizes = np.array([len(set(units[truth == label])) for label in set(truth)])
        return float(min(self.n_units, len(sizes) ** 2 / np.sum(1 / sizes)))

    def values(self, predictions: Sequence[Predictions]) -> Floats:
        """Score each fold or, if the folds are pooled, each round of them."""
        if self.by_site:
            return np.array(
                [one.scoring.values(one.cut(predictions)).mean() for one in self.by_site.values()]
            )
        metric, truth = self.metric, self.truth[self._tested]
        outputs = [one.read_by(metric) for one in predictions]
        if self.pooled_because:
            found = [metric.score(truth, own) for own in self._by_round(outputs)]
        else:
            found = [metric.score(self.truth[a.test], b) for a, b in zip(self.folds, outputs, strict=True)]
        if metric.lack and (np.isnan(found).any() or not metric.is_defined(truth)):
            raise DataError(f"{metric.name} is not defined on the test rows: {metric.lack}.")
        return np.array(found, dtype=np.float64)

    def jackknife(self, predictions: Sequence[Predictions]) -> Floats:
        """Score the rows without each block of units in turn, unless the folds' spread gives the interval."""
        if not (self.pooled_because or self.is_fixed) or self.n_units <= 2:
            return np.empty(0)
        truth = self.truth[self._tested]
        rounds = self._by_round([one.read_by(self.metric) for one in predictions])
        units = np.unique(self._units[self._tested], return_inverse=True)[1]
        # The blocks are always the same, so that two models' scores are paired.
        blocks = np.random.default_rng(0).permutation(self.n_units)[units] % _MOST_BLOCKS
        rests = (blocks != block for block in range(blocks.max() + 1))
        return np.array([np.mean([self.metric.score(truth[at], own[at]) for own in rounds]) for at in rests])

    def score(self, predictions: Sequence[Predictions]) -> "Scores":
        """Score a model's predictions for each fold."""
        sites = {name: one.score(predictions) for name, one in self.by_site.items()}
        values = (
            np.array([one.values.mean() for one in sites.values()]) if sites else self.values(predictions)
        )
        return Scores(self, predictions, values, self.jackknife(predictions), sites)

    def count_units(self, predictions: Sequence[Predictions]) -> float:
        """Return `n_effective` or, for a share of some rows, the number of their units."""
        if self.metric.among is None:
            return self.n_effective
        rows = self._by_round([fold.test for fold in self.folds])[0]
        is_counted = self.metric.among(
            self.truth[rows], self._by_round([one.predictions for one in predictions])[0]
        )
        return max(len(set(self._units[rows[is_counted]])), 1)

    def half_width(self, values: Floats, jackknife: Floats) -> float:
        """Return half the width of the t interval.

        It has Nadeau and Bengio's correction: folds share training rows, so their scores vary too little.
        """
        overlap = sum(len(fold.test) for fold in self.folds) / sum(len(fold.training) for fold in self.folds)
        if self.pooled_because or self.is_fixed:
            if not (n := len(jackknife)) or np.isnan(jackknife).any():
                return np.inf
            correction = 1 if self.is_fixed else 1 + len(self._rounds[0]) * overlap
            variance = _jackknife_variance(jackknife) * correction
        else:
            # Seeds that repeat the same test rows bring no new ones, so such repeats are averaged first.
            _, kinds = np.unique([hash(fold.test.tobytes()) for fold in self.folds], return_inverse=True)
            distinct = np.bincount(kinds, values) / np.bincount(kinds)
            n, variance = len(distinct), distinct.var(ddof=1) * (1 / len(distinct) + overlap)
        return float(stats.t.ppf(0.975, min(n, self.n_units) - 1) * np.sqrt(variance))

    def _find_shortage(self) -> str | None:
        """Say what some fold lacks for this metric, if any does."""
        metric, tests = self.metric, [self._known(fold.test) for fold in self.folds]
        if metric.needs_every_class:
            if min(len(set(truth)) for truth, _ in tests) < len(set(self._known(self._tested)[0])):
                return "a fold lacks a class"
            if min(len(truth) for truth, _ in tests) < _FEWEST_FOR_CLASSES:
                return f"a fold has fewer than {_FEWEST_FOR_CLASSES} rows"
        if not all(metric.is_defined(self.truth[fold.test]) for fold in self.folds):
            return f"in a fold {metric.lack}"
        if metric.needs_many_rows and min(len(set(units)) for _, units in tests) < _FEWEST_FOR_A_SPREAD:
            return f"a fold has fewer than {_FEWEST_FOR_A_SPREAD} {self._noun}s"
        return None

    def _known(self, rows: Ints) -> tuple[NDArray[Any], Ints]:
        """Return the truth and the units of those of these rows for which the metric's target is known."""
        if (at := self.metric.column) is None:
            return self.truth[rows], self._units[rows]
        rows = rows[~np.isnan(self.truth[rows, at])]
        return self.truth[rows, at], self._units[rows]

    @property
    def _noun(self) -> str:
        return "row" if self.groups is None else "group"

    @cached_property
    def _units(self) -> Ints:
        return np.arange(len(self.truth)) if self.groups is None else self.groups

    @cached_property
    def _tested(self) -> Ints:
        return np.unique(np.concatenate([fold.test for fold in self.folds]))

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

    def _by_round(self, outputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Join the outputs of each round's folds, in the order of the rows."""
        joined = [np.concatenate([outputs[at] for at in own]) for own in self._rounds]
        rows = [np.concatenate([self.folds[at].test for at in own]) for own in self._rounds]
        return [values[np.argsort(own)] for values, own in zip(joined, rows, strict=True)]


@dataclass(frozen=True)
class Part:
    """Some of the rows that a scoring tests, such as those of one site."""

    whole: Scoring
    scoring: Scoring
    masks: Sequence[Bools]
    """For each round of the whole's folds, which of its rows these are."""

    def cut(self, predictions: Sequence[Predictions]) -> list[Predictions]:
        """Take these rows' predictions from those for the whole's folds. Only the metric's are kept."""
        rounds = self.whole._by_round([one.read_by(self.whole.metric) for one in predictions])
        return [Predictions(own[at], own[at]) for own, at in zip(rounds, self.masks, strict=True) if at.any()]

    def score(self, predictions: Sequence[Predictions]) -> "Scores":
        """Score these rows."""
        return self.scoring.score(self.cut(predictions))


@dataclass(frozen=True)
class Scores:
    """One model's scores by one metric."""

    scoring: Scoring
    predictions: Sequence[Predictions]
    values: Floats
    """One for each fold, for each seed if the predictions are pooled, or for each site."""
    jackknife: Floats
    by_site: Mapping[Any, "Scores"] = field(default_factory=dict)

    @cached_property
    def summary(self) -> Summary:
        """The meta-analysis of the sites' scores, on a scale without bounds."""
        bounds = self.scoring.metric.bounds
        return _summarise_known(
            [
                to_unbounded(
                    own.values.mean(),
                    _jackknife_variance(own.jackknife),
                    bounds,
                    own.scoring.count_units(own.predictions),
                )
                for own in self.by_site.values()
            ]
        )

    def around_summary(self, half_width: float) -> Estimate:
        """Return the sites' mean with an interval, on the metric's own scale."""
        ends = from_unbounded(
            self.summary.mean + np.array([0, -half_width, half_width]), self.scoring.metric.bounds
        )
        # Sites that all have a perfect score were moved off the bound only to have a logit.
        mean = np.clip(ends[0], np.fmin.reduce(self.values), np.fmax.reduce(self.values))
        return Estimate(*np.array([mean, np.minimum(ends[1], mean), np.maximum(ends[2], mean)]).tolist())

    @cached_property
    def estimate(self) -> Estimate:
        """The mean score, with its interval."""
        if self.by_site:
            return self.around_summary(self.summary.half_width)
        metric, half = self.scoring.metric, self.scoring.half_width(self.values, self.jackknife)
        mean, (least, most) = float(self.values.mean()), metric.bounds
        low, high, error = mean - half, mean + half, mean - least if metric.is_loss else most - mean
        if np.isfinite([least, most]).all():
            # Units may agree by luck, so a share is never surer than Wilson's interval allows.
            ends = least + (most - least) * _wilson(
                (mean - least) / (most - least), self.scoring.count_units(self.predictions)
            )
            low, high = min(low, ends[0]), max(high, ends[1])
        elif len(self.jackknife) and 0 < error < np.inf:
            # Errors are skewed: a small sample mostly misses the large ones.
            worst = error * np.exp(min(half / error, 10))
            low, high = (low, max(high, worst)) if metric.is_loss else (min(low, most - worst), high)
        return Estimate(mean, *np.clip([low, high], least, most).tolist())

    @cached_property
    def by_target(self) -> dict[str, Estimate]:
        """The score of each of several targets. One that some split cannot score is left out."""
        found = {}
        for name, scoring in self.scoring.by_target.items():
            with suppress(DataError):
                found[name] = scoring.score(self.predictions).estimate
        return found

    def less(self, other: "Scores") -> Estimate:
        """Return the paired difference from another model's scores on the same folds."""
        if other is self:
            return Estimate(0.0, 0.0, 0.0)
        gaps, span = self.values - other.values, float(np.ptp(self.scoring.metric.bounds))
        if self.by_site:
            pairs = zip(self.by_site.values(), other.by_site.values(), strict=True)
            variances = [_jackknife_variance(one.jackknife - rival.jackknife) for one, rival in pairs]
            # A site at which the two happen to agree on every row must not outweigh the others.
            usual = float(np.mean([one for one in variances if np.isfinite(one)] or [0]))
            mean, half, *_ = _summarise_known(
                [(gap, own or usual) for gap, own in zip(gaps, variances, strict=True)]
            )
        else:
            mean, half = float(gaps.mean()), self.scoring.half_width(gaps, self.jackknife - other.jackknife)
        if half < 1e-12 and np.isfinite(span):
            # All units agree. By the rule of three, 3 / n of new ones may not.
            half = 3 / self.scoring.n_units * (span + abs(mean))
        return Estimate(mean, *np.clip([mean - half, mean + half], -span, span).tolist())

    def gain_over(self, other: "Scores") -> Estimate:
        """Return the paired difference, with the sign that is positive if these scores are better."""
        return other.less(self) if self.scoring.metric.is_loss else self.less(other)


def _jackknife_variance(values: Floats) -> float:
    return float((len(values) - 1) * values.var()) if len(values) else np.nan


def _summarise_known(pairs: Sequence[tuple[float, float]]) -> Summary:
    """Summarise those values and variances that are defined."""
    known = np.array(pairs)
    return summarise(*known[np.isfinite(known).all(axis=1)].T)


def _wilson(share: float, n: float) -> Floats:
    z = stats.norm.ppf(0.975)
    reach = z * np.sqrt(max(share * (1 - share), 0) / n + z**2 / (4 * n**2))
    return np.asarray((share + z**2 / (2 * n) + np.array([-reach, reach])) / (1 + z**2 / n))
