"""Fit and score specs, and the baseline, on the same folds."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor

from spanfuse.cli.data.training import Dataset
from spanfuse.cli.evaluating.folds import Fold
from spanfuse.cli.evaluating.intervals import Estimate, Scores, resampled
from spanfuse.cli.evaluating.metrics import Metric, recalls
from spanfuse.cli.runs import Run
from spanfuse.cluster import cluster_threads, spread
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.progress import Progress, ShownProgress

_Tested = tuple[NDArray[Any], NDArray[Any], float]
"""A fold's predictions, what the metric takes, and the seconds of the fit."""


@dataclass(frozen=True)
class Attempt:
    run: Run
    views: Callable[[], Views]
    title: str


@dataclass(frozen=True)
class Outcome:
    title: str
    predictions: list[NDArray[Any]]
    """For each fold's test rows. A class is its position in `Contest.classes`."""
    scores: Scores
    fit_seconds: float
    """The lower median over the folds, since the first pays for imports."""
    probabilities: list[NDArray[Any]] | None
    """Like `predictions`, if the metric needs them."""


@dataclass(frozen=True)
class Contest:
    data: Dataset
    folds: list[Fold]
    metric: Metric
    arguments: Mapping[str, Any]
    """For every estimator."""
    progress: Progress = field(default_factory=ShownProgress)

    @cached_property
    def classes(self) -> NDArray[Any] | None:
        return np.unique(self.data.y) if self.data.task == "classification" else None

    @cached_property
    def truth(self) -> NDArray[Any]:
        return self._coded(self.data.y)

    def outcomes(self, attempts: list[Attempt]) -> list[Outcome | SpanfuseError]:
        """On a cluster, all folds of all attempts run at once."""
        if not cluster_threads():
            return [self._tried_here(attempt) for attempt in attempts]
        test = partial(replace(self, progress=Progress())._tested_remotely, attempts)
        jobs, count = list(product(range(len(attempts)), range(len(self.folds)))), len(self.folds)
        with self.progress.task("folds", len(jobs)) as advance:
            tested = spread(test, jobs, advance)
        return [
            self._outcome(one.title, tested[at * count : (at + 1) * count]) for at, one in enumerate(attempts)
        ]

    def baseline(self) -> Outcome:
        """The training rows' commonest class, or their mean."""
        title, made = ("mean", DummyRegressor) if self.classes is None else ("majority", DummyClassifier)
        blank = np.zeros((len(self.truth), 1))
        outcome = self._outcome(title, [self._tested(made(), blank, fold, {}) for fold in self.folds])
        assert isinstance(outcome, Outcome)
        return outcome

    def estimate(self, outcome: Outcome) -> Estimate:
        found = outcome.scores.estimate(self.folds, self.metric.bounds)
        if self.metric.name != "accuracy":
            return found
        return found.as_share_of(len(np.unique(np.concatenate([fold.test for fold in self.folds]))))

    def difference(self, one: Outcome, other: Outcome) -> Estimate:
        low, high = self.metric.bounds
        return (one.scores - other.scores).estimate(self.folds, (low - high, high - low))

    def recall(self, outcome: Outcome) -> dict[str, float]:
        """By class, over the test rows of all folds."""
        if self.classes is None:
            return {}
        truth = np.concatenate([self.truth[fold.test] for fold in self.folds])
        return {
            str(self.classes[at]): share
            for at, share in recalls(truth, np.concatenate(outcome.predictions)).items()
        }

    def _coded(self, y: NDArray[Any]) -> NDArray[Any]:
        return y if self.classes is None else pd.Index(self.classes).get_indexer(y)

    def _tried_here(self, attempt: Attempt) -> Outcome | SpanfuseError:
        X, tested = attempt.views(), []
        with self.progress.task(attempt.title, len(self.folds)) as advance:
            for fold in self.folds:
                tested.append(self._attempted(attempt, X, fold))
                if isinstance(tested[-1], SpanfuseError):
                    break
                advance()
        return self._outcome(attempt.title, tested)

    def _tested_remotely(self, attempts: list[Attempt], attempt: int, fold: int) -> _Tested | SpanfuseError:
        return self._attempted(attempts[attempt], attempts[attempt].views(), self.folds[fold])

    def _attempted(self, attempt: Attempt, X: Views, fold: Fold) -> _Tested | SpanfuseError:
        # Calibration changes no prediction.
        model = attempt.run.estimator(
            self.data.task, fold.seed, self.progress, calibrate=self.metric.needs_probabilities
        )
        try:
            return self._tested(model.set_params(**self.arguments), X, fold, self.data.extras(fold.training))
        except SpanfuseError as error:
            return SpanfuseError(
                f"{attempt.title}, on the {len(fold.training)} training rows of fold {fold.number}: {error}"
            )

    def _tested(self, model: Any, X: Any, fold: Fold, extras: Mapping[str, Any]) -> _Tested:
        started = time.perf_counter()
        model.fit(X[fold.training], self.data.y[fold.training], **extras)
        seconds = time.perf_counter() - started
        prediction = output = self._coded(model.predict(X[fold.test]))
        if self.metric.needs_probabilities and self.classes is not None:
            output = np.zeros((len(fold.test), len(self.classes)))
            output[:, self._coded(model.classes_)] = model.predict_proba(X[fold.test])
        return prediction, output, seconds

    def _outcome(self, title: str, tested: Sequence[_Tested | SpanfuseError]) -> Outcome | SpanfuseError:
        for one in tested:
            if isinstance(one, SpanfuseError):
                return one
        predictions, outputs, seconds = map(list, zip(*tested, strict=True))
        metric = self.metric
        scores = np.array(
            [
                metric.score(self.truth[fold.test], output)
                for fold, output in zip(self.folds, outputs, strict=True)
            ]
        )
        if np.isnan(scores).any():
            raise DataError(
                f"{metric.name} needs two classes among the test rows of every fold. Lower --cv, or use "
                "another --metric."
            )
        test, groups = self.folds[0].test, self.data.groups
        draws = (
            None
            if self.data.is_test is None
            else resampled(metric, self.truth[test], outputs, None if groups is None else groups[test])
        )
        return Outcome(
            title,
            predictions,
            Scores(scores, draws),
            median_low(seconds),
            outputs if metric.needs_probabilities else None,
        )
