"""The evaluations that the report renders. In each, the first result is that of the report's model."""

import copy
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.core.progress import Progress
from spanfuse.errors import DataError, SpanfuseError, option
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.provenance import (
    LACKS_DESIGN,
    check_columns_are_whole,
    lacks_design,
    places_of,
    with_study_of,
)
from spanfuse.evaluation.by_view import clinical_baseline, parts_of, with_gains
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.evaluating import evaluate
from spanfuse.evaluation.folds import USUAL_FOLDS
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.models import Run
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.split_warnings import find_breaches
from spanfuse.inputs.dataset import Dataset
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.task_sections import SECTIONS
from spanfuse.specs.spec import Spec

# The most work that the report does unasked, for its scores and for what each view adds.
_MOST_FOR_SCORES, _MOST_FOR_VIEWS = 200_000, 20_000
_COLUMNS_IN_A_ROW = 5000


def run_of(model: SpecEstimator) -> Run:
    """Return the settings of the fit, which later changes to the estimator or to a YAML file leave alone."""
    name = model._model.title or (model.spec if isinstance(model.spec, str) else "this model")
    seed = model.random_state if isinstance(model.random_state, int) else None
    weights = getattr(model, "class_weight", None)
    return Run.of(model._settings, name=name, class_weight=weights, random_state=seed, backend=model.backend)


def is_small(model: Contender, data: Dataset, n_fits: int, by_view: bool = False) -> bool:
    """Whether these fits are little work: their number times the rows and the spec's heads.

    A wide row counts as several.
    """
    parts = [part for _, part in model.built.walk()] if isinstance(model, Run) else []
    n_heads = max(sum(part.kind == "head" and not isinstance(part, Spec) for part in parts), 1)
    work = n_fits * n_heads * len(data.views) * (1 + data.views.shape[1] // _COLUMNS_IN_A_ROW)
    return work <= (_MOST_FOR_VIEWS if by_view else _MOST_FOR_SCORES)


def adopt_evaluation(model: SpecEstimator, evaluation: Evaluation) -> Evaluation:
    """Put the result that is nearest to the model first. Refuse an evaluation that contradicts its study."""
    state, comparison = model._model, evaluation._comparison
    if comparison.data.task != state.task:
        raise DataError(f"The evaluation is of {comparison.data.task}, and so not of this model's data.")
    if len({state.study.positive, positive := comparison.subject.get("positive")} - {None}) > 1:
        raise DataError(
            f"The model's positive class is {state.study.positive!r}, and the evaluation's {positive!r}. "
            "Give both the same `positive`."
        )
    if lacks_design(state, comparison.data):
        data = with_study_of(state, comparison.data, places_of(state, comparison.data.views))
        if any(find_breaches(data, comparison.folds)):
            raise DataError(
                "The model was fitted with groups or times, and the evaluation's folds ignore them, which "
                "flatters its scores. Give them to `evaluate` too."
            )
    own = run_of(model)
    nearest = max(evaluation._results, key=lambda one: _likeness(own, one))
    return replace(evaluation, _results=sorted(evaluation._results, key=lambda one: one is not nearest))


def with_cause_of(evaluation: Evaluation | None, model: SpecEstimator) -> SpecEstimator:
    """Return the model as one that is scored for the evaluation's cause, so that the page is of one cause."""
    if evaluation is None or (cause := evaluation._comparison.subject.get("cause")) is None:
        return model
    if cause not in (state := model._model).study.causes:
        raise DataError(f"The evaluation is of the cause {cause!r}, which the model has not learned.")
    model = copy.copy(model)
    model._model = replace(state, study=replace(state.study, positive=cause))
    return model


def is_of_model(result: Result, model: SpecEstimator) -> bool:
    """Whether a result has the model's very settings and views."""
    views, known = (
        result.comparison.data.views.keys(),
        (*model._model.schema.views, *model._model.schema.unread),
    )
    return _likeness(run_of(model), result) == 2 and (len(views) == len(known) == 1 or {*views} == {*known})


def cross_validate(model: SpecEstimator, rows: Rows, cv: Any) -> Evaluation:
    """Evaluate the model's spec, beside a plain linear model if the views are dense tables."""
    sections, views = SECTIONS[model._model.task], model._model.schema.views.values()
    check_columns_are_whole(model._model, rows.data)
    if cv is None and not is_small(run_of(model), rows.data, USUAL_FOLDS):
        raise DataError(f"It would take long. To ask for it, set {option('cv')} to {USUAL_FOLDS}.")
    if lacks_design(model._model, data := rows.for_refitting(model)):
        raise DataError(LACKS_DESIGN)
    found = evaluate(run_of(model), data, metrics=_name_metrics(model, data), cv=cv or None)
    rivals = [] if any(getattr(one, "is_sparse", True) for one in views) else sections.rivals()
    return replace(found, _results=[*found._results, *found._comparison.run(rivals)[0].values()])


def evaluate_on_new_rows(model: SpecEstimator, rows: Rows, refitted: Evaluation | None) -> Evaluation:
    """Evaluate the model as it is, beside the best constant for these very rows.

    The horizon and the clinical view are those of the `refitted` scores, if there are any.
    """
    study, every = model._model.study, np.arange(len(rows.views))
    if refitted is not None:
        known, horizon = refitted._comparison.data.study, refitted._comparison.horizon
        study = replace(study, horizon=horizon or known.horizon, clinical=known.clinical)
    # Each class follows once, in no fold, so that one that these rows lack keeps its column.
    y = np.array([*rows.y, *SECTIONS[model._model.task].classes(model)])
    groups = None if rows.data.groups is None else np.resize(rows.data.groups[rows.at], len(y))
    data = Dataset(rows.views, y, model._model.task, rows.data.ids[rows.at], rows.data.id_name, groups=groups)
    data = with_study_of(replace(model._model, study=study), data)
    if rows.data.sites is not None:
        data = replace(data, sites=np.resize(rows.data.sites[rows.at], len(y)))
    metrics = metrics_for(_name_metrics(model, replace(data, y=rows.y)), data)
    comparison = Comparison(data, [Fold(0, 1, every, every)], metrics)
    # The new rows may lack what the clinical model needs, and the page then does without it.
    references = comparison.run(_fit_clinical(rows.training, study.clinical))[0]
    found = Evaluation._of(*comparison.run([Contender(run_of(model).name, model)]), comparison.baseline())
    return replace(found, _results=[*found._results, *references.values()])


def with_views(evaluation: Evaluation) -> Evaluation:
    """Add what each view adds to the first model, if that is little work."""
    (first, *others), comparison = evaluation._results, evaluation._comparison
    n_views = len(comparison.data.views.keys())
    is_quick = is_small(first.model, comparison.data, 2 * n_views * len(comparison.folds), by_view=True)
    if first.by_view or n_views == 1 or not is_quick:
        return evaluation
    # One metric, so that no fit is calibrated for another's sake.
    plain = replace(first, comparison=replace(comparison, metrics=comparison.metrics[:1]))
    gains = with_gains(plain, parts_of(comparison.data)).by_view
    return replace(evaluation, _results=[replace(first, by_view=gains), *others])


def under_first_seed(result: Result, cv: Any) -> Result:
    """Keep the first seed's predictions. If they lack the probabilities for curves, refit as `cv` allows."""
    folds = [fold for fold in result.comparison.folds if fold.seed == result.comparison.folds[0].seed]
    comparison, data = replace(result.comparison, folds=folds), result.comparison.data
    kept = replace(result, comparison=comparison, predictions=result.predictions[: len(folds)])
    metric, is_allowed = SECTIONS[data.task].curve_metric, cv or is_small(result.model, data, len(folds))
    if metric is None or kept.predictions[0].probabilities is not None or cv == 0 or not is_allowed:
        return kept
    with suppress(DataError):
        again = replace(comparison, metrics=metrics_for(metric, data))
        return again.run([result.model])[0].get(result.title, kept)
    return kept


def _name_metrics(model: SpecEstimator, data: Dataset) -> list[str]:
    """A threshold gives up accuracy on purpose, so the area under the ROC curve then leads."""
    names = SECTIONS[model._model.task].metrics(data)
    return sorted(names, key=lambda name: name != "roc_auc") if model._model.threshold else names


def _fit_clinical(training: Rows | None, view: str | None) -> list[Contender]:
    """Fit the clinical model, if the training rows are at hand and have what it needs."""
    fitted = []
    if training is not None and training.y is not None:
        data = replace(training.data, study=replace(training.data.study, clinical=view))
        with suppress(SpanfuseError):
            for run in clinical_baseline(data):
                model = run.fit(data, training.at, 0, Progress(), calibrate=True)
                fitted.append(Contender(run.name, model, views=run.views))
    return fitted


def _likeness(run: Run, result: Result) -> int:
    """Return 2 for a result of the same settings, 1 for one of the same head, and otherwise 0."""
    if not isinstance(result.model, Run):
        return 0
    ignored: dict[str, Any] = dict.fromkeys(SECTIONS[result.comparison.data.task].idle_settings)
    own, other = (one.settings() | ignored for one in (run, result.model))
    has_weights = run.arguments.get("class_weight") == result.model.arguments.get("class_weight")
    return (own == other and has_weights) + int(own["head"].get("use") == other["head"].get("use"))
