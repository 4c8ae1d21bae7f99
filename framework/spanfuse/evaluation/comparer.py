"""Fit and score models, and the baseline, on the same folds."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_low
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.dummy import DummyRegressor

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.progress import Progress
from spanfuse.data.views import Views
from spanfuse.errors import SpanfuseError, SpecError
from spanfuse.estimators.survival import POOLED
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Estimate, Fold, Scores, Scoring
from spanfuse.evaluation.metrics import Metric, classes_of, recalls
from spanfuse.evaluation.models import Contender, Run
from spanfuse.evaluation.survival_scores import KaplanMeier, Window
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.cluster import cluster_threads
from spanfuse.runtime.folds import over_folds


class Tested(NamedTuple):
    """Of one fold's test rows. A class is its position among all the classes."""

    predictions: NDArray[Any]
    probabilities: NDArray[Any] | None
    """If a metric needs them. In survival they are the curves, at the times of the `Window`."""
    fit_seconds: float


class _Majority:
    """The baseline for classes. Of two equally common ones it predicts the first, whatever their names."""

    def fit(self, X: Any, y: NDArray[Any]) -> Self:
        shares = pd.Series(y).value_counts(normalize=True, sort=False)
        self.classes_, self._shares = shares.index.to_numpy(y.dtype), shares.to_numpy()
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.tile(self._shares, (len(X), 1))

    def predict(self, X: Any) -> NDArray[Any]:
        return np.repeat(self.classes_[[self._shares.argmax()]], len(X))


def _unchanged(views: Views) -> Views:
    return views


@dataclass(frozen=True)
class Attempt:
    model: Contender
    title: str
    seen: Callable[[Views], Views] = _unchanged
    """The part of the features that the model is given."""


@dataclass(frozen=True)
class Outcome:
    title: str
    tested: Sequence[Tested]
    scores: Mapping[str, Scores]
    """By metric."""

    @property
    def fit_seconds(self) -> float:
        """The lower median over the folds, since the first pays for imports."""
        return median_low(one.fit_seconds for one in self.tested)


@dataclass(frozen=True)
class Comparer:
    data: Dataset
    folds: list[Fold]
    metrics: Sequence[Metric]
    progress: Progress = field(default_factory=Progress)
    survives_any_error: bool = False
    """Whether a spec's unforeseen error counts as its failure, as in a search of untried settings."""

    @cached_property
    def classes(self) -> NDArray[Any] | None:
        return classes_of(self.data)

    @cached_property
    def truth(self) -> NDArray[Any]:
        return self._coded(self.data.y)

    @cached_property
    def scorings(self) -> dict[str, Scoring]:
        return {one.name: Scoring(one, self.truth, self.folds, self.data.group_codes) for one in self.metrics}

    @property
    def window(self) -> Window | None:
        return next((metric.window for metric in self.metrics if metric.window), None)

    @property
    def positive(self) -> Any:
        """The positive class, if a metric depends on it."""
        return next((metric.positive for metric in self.metrics if metric.positive is not None), None)

    @property
    def needs_probabilities(self) -> bool:
        return any(metric.needs_probabilities for metric in self.metrics)

    def tested(
        self, attempts: Sequence[Attempt]
    ) -> Generator[tuple[int, list[Tested] | SpanfuseError], None, None]:
        """Each attempt's position and its folds, as it ends. On a cluster they all run at once."""
        if cluster_threads():
            remote = replace(self, progress=Progress())
            with (
                self.progress.task("folds", len(attempts) * len(self.folds)) as advance,
                closing(over_folds(remote._attempted, attempts, self.folds, advance)) as finished,
            ):
                for at, found in finished:
                    errors = [one for one in found if isinstance(one, SpanfuseError)]
                    yield at, errors[0] if errors else [one for one in found if isinstance(one, Tested)]
            return
        for at, attempt in enumerate(attempts):
            result: list[Tested] | SpanfuseError
            with self.progress.task(attempt.title, len(self.folds)) as advance:
                try:
                    ((_, result),) = over_folds(self._fitted_and_tested, [attempt], self.folds, advance)
                except SpanfuseError as error:
                    result = error
            yield at, result

    def outcomes(self, attempts: Sequence[Attempt]) -> list[Outcome | SpanfuseError]:
        found = dict(self.tested(attempts))
        return [self.outcome(one.title, found[at]) for at, one in enumerate(attempts)]

    def outcome(self, title: str, tested: Sequence[Tested] | SpanfuseError) -> Outcome | SpanfuseError:
        if isinstance(tested, SpanfuseError):
            return tested
        scores = {name: one.scores(outputs_for(one.metric, tested)) for name, one in self.scorings.items()}
        return Outcome(title, tested, scores)

    def baseline(self) -> Outcome:
        """The training rows' commonest class, their mean, or their survival curve."""
        task = self.data.task
        made: Any = _Majority if task.has_classes else KaplanMeier if task.has_events else DummyRegressor
        every, scores = np.arange(len(self.truth)), {}
        for name, scoring in self.scorings.items():
            # Leaving a row out tilts the rest against it, so that of two equal classes the majority scores 0.
            sees_all = scoring.pooled_because and kind_of(self.data) != "chronological"
            tested = []
            for fold in self.folds:
                rows = every if sees_all else fold.training
                tested.append(
                    self._predicted(
                        made().fit(rows[:, None], self.data.y[rows]), fold.test[:, None], fold.test, 0.0
                    )
                )
            scores[name] = scoring.scores(outputs_for(scoring.metric, tested))
        return Outcome(self.data.task.baseline, tested, scores)

    def estimate(self, outcome: Outcome, metric: Metric) -> Estimate:
        return self.scorings[metric.name].estimate(outcome.scores[metric.name])

    def difference(self, one: Outcome, other: Outcome, metric: Metric) -> Estimate:
        if one is other:
            return Estimate(0.0, 0.0, 0.0)
        return self.scorings[metric.name].difference(one.scores[metric.name], other.scores[metric.name])

    def recall(self, outcome: Outcome) -> dict[str, float]:
        """By class, over the test rows of all folds."""
        if self.classes is None:
            return {}
        truth = np.concatenate([self.truth[fold.test] for fold in self.folds])
        shares = recalls(truth, np.concatenate([one.predictions for one in outcome.tested]))
        return {str(self.classes[at]): share for at, share in shares.items()}

    def _coded(self, y: NDArray[Any]) -> NDArray[Any]:
        return y if self.classes is None else pd.Index(self.classes).get_indexer(y)

    def _attempted(self, attempt: Attempt, fold: Fold) -> Tested | SpanfuseError:
        try:
            return self._fitted_and_tested(attempt, fold)
        except SpanfuseError as error:
            return error

    def _fitted_and_tested(self, attempt: Attempt, fold: Fold) -> Tested:
        data = self.data
        model: Any = attempt.model.estimator(data.task, fold.seed, self.progress, self.needs_probabilities)
        try:
            if not getattr(model, "has_probabilities", True) and any(
                one.is_calibration for one in self.metrics
            ):
                raise SpecError("it gives no probabilities, which a metric needs.")
            started = time.perf_counter()
            X = attempt.seen(data.rows(fold.training))
            if isinstance(attempt.model, Run):
                model._fit(X, data.target(fold.training), **data.extras(fold.training))
            else:
                model.fit(X, data.y[fold.training])
            seconds = time.perf_counter() - started
            return self._predicted(model, attempt.seen(data.rows(fold.test)), fold.test, seconds)
        except Exception as error:
            is_ours = isinstance(error, SpanfuseError)
            if not (is_ours or self.survives_any_error) and isinstance(attempt.model, Run):
                raise
            cause = error if is_ours else f"{type(error).__name__}: {error}"
            place = f"on the {len(fold.training)} training rows of fold {fold.number}"
            raise SpanfuseError(f"{attempt.title}, {place}: {cause}") from error

    def _predicted(self, model: Any, X: Any, rows: Ints, seconds: float) -> Tested:
        probabilities = None
        if self.needs_probabilities and self.classes is not None:
            probabilities = np.zeros((len(X), len(self.classes)))
            probabilities[:, self._coded(model.classes_)] = model.predict_proba(X)
        elif self.needs_probabilities and self.window:
            strata = self.truth[rows]["stratum"] if "stratum" in (self.truth.dtype.names or ()) else POOLED
            probabilities = model.predict_survival_function(X, self.window.times, strata=strata)
        return Tested(self._coded(model.predict(X)), probabilities, seconds)


def outputs_for(metric: Metric, tested: Sequence[Tested]) -> list[Any]:
    return [one.probabilities if metric.needs_probabilities else one.predictions for one in tested]
