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
from spanfuse.cli.evaluating.folds import kind_of
from spanfuse.cli.evaluating.intervals import Estimate, Fold, Scores, Scoring
from spanfuse.cli.evaluating.metrics import Metric, recalls
from spanfuse.cli.runs import Run
from spanfuse.cluster import cluster_threads, spread
from spanfuse.data.views import Views
from spanfuse.errors import SpanfuseError
from spanfuse.progress import Progress, ShownProgress

Tested = tuple[NDArray[Any], NDArray[Any] | None, float]
"""A fold's predictions, its probabilities if a metric needs them, and the seconds of the fit."""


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
    scores: Mapping[str, Scores]
    """By metric."""
    fit_seconds: float
    """The lower median over the folds, since the first pays for imports."""
    probabilities: list[NDArray[Any]] | None
    """Like `predictions`, if a metric needs them."""


@dataclass(frozen=True)
class Contest:
    data: Dataset
    folds: list[Fold]
    metrics: Sequence[Metric]
    arguments: Mapping[str, Any]
    """For every estimator."""
    progress: Progress = field(default_factory=ShownProgress)

    @cached_property
    def classes(self) -> NDArray[Any] | None:
        return np.unique(self.data.y) if self.data.task == "classification" else None

    @cached_property
    def truth(self) -> NDArray[Any]:
        return self._coded(self.data.y)

    @cached_property
    def scorings(self) -> dict[str, Scoring]:
        return {one.name: Scoring(one, self.truth, self.folds, self.data.groups) for one in self.metrics}

    @property
    def needs_probabilities(self) -> bool:
        return any(metric.needs_probabilities for metric in self.metrics)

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
        blank, every = np.zeros((len(self.truth), 1)), np.arange(len(self.truth))
        # Leaving a row out tilts the rest against it, so that of two equal classes the majority scores 0.
        is_constant = kind_of(self.data) != "chronological"
        scores = {}
        for name, scoring in self.scorings.items():
            pools = is_constant and scoring.pooled_because
            folds = [replace(fold, training=every) if pools else fold for fold in self.folds]
            tested = [self._tested(made(), blank, fold, {}) for fold in folds]
            scores[name] = scoring.scores(outputs_for(scoring.metric, tested))
        return Outcome(title, [one[0] for one in tested], scores, median_low(one[2] for one in tested), None)

    def estimate(self, outcome: Outcome, metric: Metric) -> Estimate:
        return self.scorings[metric.name].estimate(outcome.scores[metric.name])

    def difference(self, one: Outcome, other: Outcome, metric: Metric) -> Estimate:
        if one is other:
            return Estimate(0.0, 0.0, 0.0)
        return self.scorings[metric.name].difference(one.scores[metric.name], other.scores[metric.name])

    def tested(self, attempt: Attempt, fold: int) -> Tested | SpanfuseError:
        return self._attempted(attempt, attempt.views(), self.folds[fold])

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

    def _tested_remotely(self, attempts: list[Attempt], attempt: int, fold: int) -> Tested | SpanfuseError:
        return self.tested(attempts[attempt], fold)

    def _attempted(self, attempt: Attempt, X: Views, fold: Fold) -> Tested | SpanfuseError:
        # Calibration changes no prediction.
        model = attempt.run.estimator(
            self.data.task, fold.seed, self.progress, calibrate=self.needs_probabilities
        )
        try:
            return self._tested(model.set_params(**self.arguments), X, fold, self.data.extras(fold.training))
        except SpanfuseError as error:
            return SpanfuseError(
                f"{attempt.title}, on the {len(fold.training)} training rows of fold {fold.number}: {error}"
            )

    def _tested(self, model: Any, X: Any, fold: Fold, extras: Mapping[str, Any]) -> Tested:
        started = time.perf_counter()
        model.fit(X[fold.training], self.data.y[fold.training], **extras)
        seconds = time.perf_counter() - started
        prediction, probabilities = self._coded(model.predict(X[fold.test])), None
        if self.needs_probabilities and self.classes is not None:
            probabilities = np.zeros((len(fold.test), len(self.classes)))
            probabilities[:, self._coded(model.classes_)] = model.predict_proba(X[fold.test])
        return prediction, probabilities, seconds

    def _outcome(self, title: str, tested: Sequence[Tested | SpanfuseError]) -> Outcome | SpanfuseError:
        for one in tested:
            if isinstance(one, SpanfuseError):
                return one
        predictions, probabilities, seconds = map(list, zip(*tested, strict=True))
        scores = {name: one.scores(outputs_for(one.metric, tested)) for name, one in self.scorings.items()}
        return Outcome(
            title,
            predictions,
            scores,
            median_low(seconds),
            probabilities if self.needs_probabilities else None,
        )


def outputs_for(metric: Metric, tested: Sequence[Any]) -> list[NDArray[Any]]:
    return [
        probabilities if metric.needs_probabilities else predictions
        for predictions, probabilities, _ in tested
    ]
