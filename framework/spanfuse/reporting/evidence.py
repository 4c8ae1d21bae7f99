"""Held-out predictions for the report: those that it was given, and those that it has time to make."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spanfuse.core.notes import collected
from spanfuse.core.progress import Progress
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.study import Study
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.provenance import with_study_of
from spanfuse.evaluation.by_view import contributions, parts_of
from spanfuse.evaluation.clinical import clinical_baseline
from spanfuse.evaluation.comparer import Attempt, Comparer, Outcome
from spanfuse.evaluation.evaluating import evaluate
from spanfuse.evaluation.foreign import Foreign
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.models import Run
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.survival_scores import Window
from spanfuse.evaluation.text import Entry
from spanfuse.inputs.dataset import Dataset
from spanfuse.reporting.rows import Rows

# Seconds of fitting, judged by the model's own fit, that the report spends unasked.
_FOR_SCORES, _FOR_VIEWS = 180, 30
FOLDS = 5


@dataclass(frozen=True)
class Evidence:
    """An evaluation, and the entry in it that the page is about."""

    evaluation: Evaluation
    entry: Entry
    is_own: bool = True
    """Whether the entry has the model's very settings and views."""
    with_probabilities: Outcome | None = None
    """The entry on the first seed's folds again, if it lacked probabilities."""

    @property
    def comparer(self) -> Comparer:
        return self.evaluation._comparer

    @property
    def horizon(self) -> float:
        """In survival, the last time of the curves."""
        data = self.comparer.data
        return (self.comparer.window or Window.of(data.y, data.horizon, data.is_test)).horizon

    @property
    def study(self) -> Study:
        """The facts under which these scores were made."""
        data = self.comparer.data
        return replace(data.study, horizon=self.horizon) if data.task.has_events else data.study

    @classmethod
    def given(cls, model: SpecEstimator, evaluation: Evaluation) -> Self:
        entries, views = evaluation._entries, evaluation._comparer.data.views.keys()
        known, wanted = model._model.schema.views, _essence(model, _run_of(model))
        has_its_views = len(views) == len(known) == 1 or set(views) == set(known)
        runs = [(one, _essence(model, one.model)) for one in entries if isinstance(one.model, Run)]
        own = [one for one, found in runs if found == wanted]
        akin = [one for one, found in runs if found["head"].get("use") == wanted["head"].get("use")]
        comparer, positive = evaluation._comparer, model._model.study.positive
        if positive is not None and comparer.data.positive not in (None, positive):
            if comparer.positive is not None:
                raise DataError(
                    f"The model's positive class is {positive!r}, and the evaluation's "
                    f"{comparer.positive!r}. Give both the same `positive`."
                )
            data = with_study_of(model._model, comparer.data)
            evaluation = replace(evaluation, _comparer=replace(comparer, data=data))
        return cls(evaluation, (own or akin or entries)[0], bool(own) and has_its_views)

    @classmethod
    def by_refitting(cls, model: SpecEstimator, data: Dataset, cv: Any) -> Self:
        """Beside a plain linear model, where one can read the views."""
        run, has_classes = _run_of(model), data.task.has_classes
        found = evaluate(run, data, metrics=_metrics(data), cv=cv)
        views = model._model.schema.views.values()
        if not data.task.has_events and all(
            isinstance(one, TableColumns) and not one.is_sparse for one in views
        ):
            linear = LogisticRegression(max_iter=1000) if has_classes else RidgeCV(np.logspace(-3, 5, 17))
            name = "logistic regression" if has_classes else "ridge regression"
            rival = Foreign(name, make_pipeline(StandardScaler(), linear))
            if isinstance(outcome := found._comparer.outcomes([Attempt(rival, name)])[0], Outcome):
                found = replace(found, _entries=[*found._entries, Entry(rival, outcome)])
        return cls(found, found._entries[0])

    @classmethod
    def on_new(cls, model: SpecEstimator, rows: Rows, refitted: "Evidence | None") -> Self:
        """The model as it is. The baseline is the best constant for these very rows.

        The horizon, the clinical view and the positive class are those of the `refitted` scores, if any.
        """
        task, classes, every = model._model.task, model._model.classes, np.arange(len(rows.views))
        # Each class follows once, in no fold, so that one that these rows lack keeps its column.
        y = np.ravel(rows.y) if classes is None else np.array([*rows.y, *classes])
        y = y.astype(float) if task == "regression" else y
        groups = None if rows.groups is None else np.resize(rows.groups, len(y))
        data = Dataset(rows.views, y, task, np.arange(1, len(y) + 1).astype(object), "row", groups=groups)
        state = model._model
        if refitted is not None:
            state = replace(state, study=refitted.study)
        data = with_study_of(state, data)
        with collected() as notes:
            metrics = metrics_for(_metrics(replace(data, y=rows.y)), data)
            comparer, run = Comparer(data, [Fold(0, 1, every, every)], metrics), _run_of(model)
            tested = comparer._predicted(model, rows.views, every, 0.0)
            outcome = comparer.outcome(run.title, [tested._replace(predictions=tested.predictions.ravel())])
        assert isinstance(outcome, Outcome)
        entries = [Entry(run, outcome), *_clinical_entries(comparer, rows, state.study.clinical)]
        return cls(Evaluation(comparer, entries, comparer.baseline(), [], notes), entries[0])

    def with_views(self) -> Self:
        """With what each view adds, if refitting for that is quick."""
        comparer, entry = self.comparer, self.entry
        n_views = len(comparer.data.views.keys())
        seconds = 2 * n_views * len(comparer.folds) * entry.outcome.fit_seconds
        if any(entry.by_view.values()) or n_views == 1 or seconds > _FOR_VIEWS:
            return self
        # One metric, so that no fit is calibrated for another's sake.
        first = replace(comparer, metrics=comparer.metrics[:1])
        by_view = contributions(first, entry.model, entry.outcome, parts_of(comparer.data))
        return replace(self, entry=replace(entry, by_view=by_view))

    def with_curves(self, is_asked: bool) -> Self:
        comparer, outcome, folds = self.comparer, self.entry.outcome, self.first_folds
        is_quick = is_asked or len(folds) * outcome.fit_seconds <= _FOR_SCORES
        if comparer.data.task == "regression" or outcome.tested[0].probabilities is not None or not is_quick:
            return self
        metric = "integrated_brier" if comparer.data.task.has_events else "log_loss"
        again = replace(comparer, folds=folds, metrics=metrics_for(metric, comparer.data))
        (found,) = again.outcomes([Attempt(self.entry.model, outcome.title)])
        return replace(self, with_probabilities=found) if isinstance(found, Outcome) else self

    def predictions(self) -> tuple[Any, Any, Any]:
        """The truth, the predictions and any probabilities, from the first seed. Classes are positions."""
        folds = self.first_folds
        tested = (self.with_probabilities or self.entry.outcome).tested[: len(folds)]
        shares = [one.probabilities for one in tested if one.probabilities is not None]
        return (
            np.concatenate([self.comparer.truth[fold.test] for fold in folds]),
            np.concatenate([one.predictions for one in self.entry.outcome.tested[: len(folds)]]),
            np.concatenate(shares) if shares else None,
        )

    @property
    def first_folds(self) -> list[Fold]:
        return [fold for fold in self.comparer.folds if fold.seed == self.comparer.folds[0].seed]


def _clinical_entries(comparer: Comparer, rows: Rows, view: str | None) -> Iterator[Entry]:
    """Score the clinical Cox model on the new rows, if the training rows are at hand to fit it to."""
    training, data = rows.training, comparer.data
    if training is None or training.y is None or (view is not None and view not in data.views):
        return
    for attempt in clinical_baseline(replace(data, study=replace(data.study, clinical=view))):
        # These rows may lack what the baseline needs, and the page then does without it.
        with suppress(SpanfuseError):
            cox: Any = attempt.model.estimator(data.task, 0, Progress())
            cox._fit(attempt.seen(training.views), training.y)
            tested = comparer._predicted(cox, attempt.seen(rows.views), comparer.folds[0].test, 0.0)
            if isinstance(outcome := comparer.outcome(attempt.title, [tested]), Outcome):
                yield Entry(attempt.model, outcome)


def is_quick_to_refit(model: SpecEstimator) -> bool:
    return FOLDS * sum(model._model.fitted.seconds.values()) <= _FOR_SCORES


def _name_of(model: SpecEstimator) -> str:
    named = model._model.title or (isinstance(model.spec, str) and model.spec)
    return str(named or "this model")


def _run_of(model: SpecEstimator) -> Run:
    """From the settings of the fit, which later changes to the estimator or to a YAML file leave alone."""
    seed = model.random_state if isinstance(model.random_state, int) else None
    weights = getattr(model, "class_weight", None)
    return Run.of(
        model._settings, name=_name_of(model), class_weight=weights, random_state=seed, backend=model.backend
    )


def _essence(model: SpecEstimator, run: Run) -> dict[str, Any]:
    ignored = {"calibrate": None} | ({} if model._model.task.has_classes else {"codebook": None})
    return run.settings() | ignored | {"class_weight": run.arguments.get("class_weight")}


def _metrics(data: Dataset) -> list[str]:
    if data.task.has_events:
        return ["harrell_c", "uno_c", "time_auc", "integrated_brier"]
    if not data.task.has_classes:
        return ["r2", "rmse", "mae"]
    tested = data.y if data.is_test is None else data.y[data.is_test]
    # The jackknife of an area needs two classes left without any one row.
    has_area = np.sum(np.unique(tested.astype(str), return_counts=True)[1] > 1) > 1
    return ["accuracy", "balanced_accuracy", *["roc_auc"] * bool(has_area), *["mae_steps"] * bool(data.order)]
