"""Fit and score models, and the baseline, on the same folds."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from statistics import median_low
from typing import Any

import numpy as np

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import warn
from spanfuse.core.progress import Progress
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.errors import SpanfuseError, SpecError
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Estimate, Fold, Scores, Scoring
from spanfuse.evaluation.metrics import assessor_for
from spanfuse.evaluation.models import Run
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.cluster import cluster_threads, over_folds, spread
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.metric import Metric


@dataclass(frozen=True)
class Result:
    """One model's held-out predictions and scores."""

    model: Contender
    comparison: "Comparison"
    predictions: Sequence[Predictions]
    """One for each fold."""
    scores: Mapping[str, Scores]
    """By metric."""
    by_view: Mapping[str, Sequence["Result | None"]] = field(default_factory=dict)
    """For each view, the results with it alone and without it, or None where the fit failed."""
    p_values: Mapping[str, float] = field(default_factory=dict)
    """By metric."""

    @property
    def title(self) -> str:
        return self.model.title

    @property
    def fit_seconds(self) -> float:
        """The lower median over the folds, since the first pays for imports."""
        return median_low(one.fit_seconds for one in self.predictions)

    def join_folds(self) -> tuple[Ints, Predictions]:
        """Return the test rows of all folds, one fold after the other, with their predictions."""
        labels, shares, _ = zip(*self.predictions, strict=True)
        joined = Predictions(np.concatenate(labels), None if shares[0] is None else np.concatenate(shares))
        return np.concatenate([fold.test for fold in self.comparison.folds]), joined

    def gains(self, metric: str) -> dict[str, dict[str, Estimate | None]]:
        """Return for each view the score with it `alone`, the score `without` it, and the `gain` from it."""
        found: dict[str, Any] = {}
        for view, pair in self.by_view.items():
            alone, rest = (one.scores.get(metric) if one else None for one in pair)
            found[view] = {"alone": alone and alone.estimate, "without": rest and rest.estimate}
            found[view]["gain"] = rest and self.scores[metric].gain_over(rest)
        return found

    def recall(self) -> dict[str, tuple[int, float]]:
        """Return each class's number of test rows and its recall. Other tasks have none."""
        return self.comparison.assessor.recall(*self.join_folds())


@dataclass(frozen=True)
class Comparison:
    """The data, folds and metrics on which models are compared."""

    data: Dataset
    folds: list[Fold]
    metrics: Sequence[Metric]
    progress: Progress = field(default_factory=Progress)
    survives_any_error: bool = False
    """Whether a spec's unforeseen error counts as its failure, as in a search of untried settings."""

    @cached_property
    def assessor(self) -> Assessor:
        return assessor_for(self.data, self.metrics)

    @cached_property
    def scorings(self) -> dict[str, Scoring]:
        truth, groups = self.assessor.truth, self.data.group_codes
        return {
            one.name: Scoring(one, truth, self.folds, groups, sites=self.data.sites) for one in self.metrics
        }

    @property
    def leaves_sites_out(self) -> bool:
        """Whether there are several folds, and each tests one site that it has not trained on."""
        sites = self.data.sites
        return (
            sites is not None
            and self.folds[-1].number > 1
            and all(
                len(own := set(sites[one.test])) == 1 and own.isdisjoint(sites[one.training])
                for one in self.folds
            )
        )

    @property
    def horizon(self) -> float | None:
        """The horizon, if a metric depends on it."""
        return next((metric.horizon for metric in self.metrics if metric.horizon is not None), None)

    @property
    def subject(self) -> dict[str, Any]:
        """The `positive` class or the `cause`, under that key, if a metric depends on one."""
        return {key: value for metric in self.metrics for key, value in metric.subject.items()}

    def describe_subject(self) -> list[str]:
        """Return a clause that names the positive class or the scored cause, if a metric depends on one."""
        nouns = {"positive": "positive class", "cause": "scored cause"}
        return [f"the {nouns[key]} is {value!r}" for key, value in self.subject.items()]

    def label(self, metric: str) -> str:
        """Return a metric's name in prose, with the cause that it scores."""
        name, cause = self.assessor.names.get(metric, metric.replace("_", " ")), self.subject.get("cause")
        return name if cause is None else f"{name} (cause {cause})"

    def predict(self, models: Sequence[Contender]) -> Generator[tuple[int, Any]]:
        """Yield each model's position and its predictions for each fold, or its first error, as it ends.

        On a cluster all models run at once.
        """
        worker = replace(self, progress=Progress()) if cluster_threads() else self
        step = max(len(models), 1) if cluster_threads() else 1
        for start in range(0, len(models), step):
            batch = models[start : start + step]
            title, n_fits = "folds" if batch[1:] else batch[0].title, len(batch) * len(self.folds)
            with (
                self.progress.task(title, n_fits) as advance,
                closing(over_folds(worker._predict_fold, batch, self.folds, advance)) as finished,
            ):
                for at, found in finished:
                    yield start + at, _first_error_or_all(found)

    def score(self, model: Contender, predictions: Sequence[Predictions]) -> Result:
        """Score a model's predictions for each fold by every metric."""
        scores = {name: scoring.score(predictions) for name, scoring in self.scorings.items()}
        return Result(model, self, predictions, scores)

    def run(self, models: Sequence[Contender]) -> tuple[dict[str, Result], list[str]]:
        """Fit and score models. Return the results by title, and why the others failed."""
        return self.sort_out(models, [one for _, one in sorted(self.predict(models))])

    def sort_out(
        self, models: Sequence[Contender], predicted: Sequence[Any]
    ) -> tuple[dict[str, Result], list[str]]:
        """Score the models that have predictions. Return those results by title, and the others' errors."""
        found = list(zip(models, predicted, strict=True))
        results = {model.title: self.score(model, one) for model, one in found if isinstance(one, list)}
        return results, [str(one) for _, one in found if isinstance(one, SpanfuseError)]

    def run_or_warn(self, models: Sequence[Contender]) -> dict[str, Result]:
        """Fit and score models that one can do without. Those that fail are left out with a warning."""
        results, failures = self.run(models)
        for failure in failures:
            warn(failure)
        return results

    def baseline(self) -> Result:
        """Score the prediction that ignores the features."""
        every, scores, predict = np.arange(len(self.data.y)), {}, self.assessor.predict_baseline
        for name, scoring in self.scorings.items():
            # Leaving a row out tilts the rest against it, so that of two equal classes the majority scores 0.
            sees_all = scoring.pooled_because and kind_of(self.data) != "chronological"
            predictions = [predict(every if sees_all else fold.training, fold.test) for fold in self.folds]
            scores[name] = scoring.score(predictions)
        return Result(Contender(self.assessor.baseline), self, predictions, scores)

    def _predict_fold(self, model: Contender, fold: Fold) -> Any:
        """Return the predictions for the fold's test rows, or else the error that says why there are none."""
        try:
            started, calibrate = time.perf_counter(), self.assessor.needs_probabilities
            fitted = model.fit(self.data, fold.training, fold.seed, self.progress, calibrate)
            seconds = time.perf_counter() - started
            if not getattr(fitted, "has_probabilities", True) and any(m.is_calibration for m in self.metrics):
                raise SpecError("it gives no probabilities, which a metric needs.")
            found = self.assessor.predict(fitted, model.select(self.data.rows(fold.test)), fold.test)
            return found._replace(fit_seconds=seconds)
        except Exception as error:
            is_ours = isinstance(error, SpanfuseError)
            if not (is_ours or self.survives_any_error) and isinstance(model, Run):
                raise
            cause = error if is_ours else f"{type(error).__name__}: {error}"
            place = f"on the {len(fold.training)} training rows of fold {fold.number}"
            return SpanfuseError(f"{model.title}, {place}: {cause}")


def predict_together(
    cases: Sequence[tuple[Comparison, Contender]], title: str, progress: Progress
) -> list[Any]:
    """Return each case's predictions for each fold, or its first error.

    The cases take turns within a fold, and reuse each other's work there. So only the first one's time is
    that of a whole fit.
    """
    n_folds, threads = len(cases[0][0].folds), cluster_threads()
    shares = np.array_split(np.arange(len(cases)), min(len(cases), -(-max(threads, 1) // n_folds)))
    jobs = [(at, share.tolist()) for at in range(n_folds) for share in shares]
    if threads:
        cases = [(replace(comparison, progress=Progress()), model) for comparison, model in cases]
    with progress.task(title, len(jobs) if threads else n_folds * len(cases)) as advance:
        after_fit = None if threads else advance

        def predict_fold(at: int, share: list[int]) -> list[Any]:
            found = []
            with reusing(cases[0][0].data.views.shape, 2 * FIT_COPIES):
                for comparison, model in map(cases.__getitem__, share):
                    found.append(comparison._predict_fold(model, comparison.folds[at]))
                    if after_fit:
                        after_fit()
            return found

        found = list(chain.from_iterable(spread(predict_fold, jobs, advance if threads else lambda: None)))
    return [_first_error_or_all(found[at :: len(cases)]) for at in range(len(cases))]


def _first_error_or_all(by_fold: list[Any]) -> Any:
    return next((one for one in by_fold if isinstance(one, SpanfuseError)), by_fold)
