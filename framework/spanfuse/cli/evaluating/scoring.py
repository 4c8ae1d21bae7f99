"""Fit and score specs, and the baseline, on the same folds."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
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
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.progress import Progress, ShownProgress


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

    def outcome(self, run: Run, X: Views, title: str) -> Outcome:
        def estimator(seed: int) -> Any:
            # Calibration changes no prediction.
            made = run.estimator(
                self.data.task, seed, self.progress, calibrate=self.metric.needs_probabilities
            )
            return made.set_params(**self.arguments)

        with self.progress.task(title, len(self.folds)) as advance:
            return self._outcome(title, estimator, X, self.data.extras, advance)

    def baseline(self) -> Outcome:
        """The training rows' commonest class, or their mean."""
        title, made = ("mean", DummyRegressor) if self.classes is None else ("majority", DummyClassifier)
        return self._outcome(
            title, lambda _: made(), np.zeros((len(self.truth), 1)), lambda _: {}, lambda: None
        )

    def estimate(self, outcome: Outcome) -> Estimate:
        found = outcome.scores.estimate(self.folds, self.metric.bounds)
        if self.metric.name != "accuracy":
            return found
        return found.as_share_of(len(np.unique(np.concatenate([fold.test for fold in self.folds]))))

    def difference(self, one: Outcome, other: Outcome) -> Estimate:
        return (one.scores - other.scores).estimate(self.folds)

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

    def _outcome(
        self,
        title: str,
        estimator: Callable[[int], Any],
        X: Any,
        extras: Callable[[Any], Mapping[str, Any]],
        advance: Callable[[], None],
    ) -> Outcome:
        predictions, outputs, seconds, metric = [], [], [], self.metric
        for at, fold in enumerate(self.folds, 1):
            model, started = estimator(fold.seed), time.perf_counter()
            try:
                model.fit(X[fold.training], self.data.y[fold.training], **extras(fold.training))
            except SpanfuseError as error:
                raise SpanfuseError(
                    f"{title}, on the {len(fold.training)} training rows of fold {at}: {error}"
                ) from error
            seconds.append(time.perf_counter() - started)
            predictions.append(self._coded(model.predict(X[fold.test])))
            outputs.append(predictions[-1])
            if metric.needs_probabilities and self.classes is not None:
                outputs[-1] = np.zeros((len(fold.test), len(self.classes)))
                outputs[-1][:, self._coded(model.classes_)] = model.predict_proba(X[fold.test])
            advance()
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
