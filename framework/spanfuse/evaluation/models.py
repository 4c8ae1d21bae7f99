"""The models that are compared: specs with their overrides, and scikit-learn's estimators."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import pandas as pd
from sklearn.base import is_classifier, is_regressor

from spanfuse.contracts.component import as_list, plain
from spanfuse.core.arrays import Ints
from spanfuse.core.progress import Progress
from spanfuse.errors import DataError, SpecError, option
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.hardware import usable_backend
from spanfuse.estimators.loading import ESTIMATORS
from spanfuse.estimators.provenance import (
    LACKS_DESIGN,
    check_columns_are_whole,
    lacks_design,
    places_of,
    with_gap_meanings,
    with_study_of,
)
from spanfuse.estimators.runner import SpecRunner
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.foreign import Foreign
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.cluster import cluster_threads
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.specs.idle import refuse_idle
from spanfuse.specs.space import Space
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import CLUSTERING, FACTORING


@dataclass(frozen=True)
class Run(Contender):
    """A spec with its overrides."""

    built: Spec = field(kw_only=True)
    is_vetted: bool = False
    """Whether its settings are known to act on some data, as on another data set of an experiment."""

    @classmethod
    def of(
        cls,
        source: Any,
        overrides: Mapping[str, Any] | None = None,
        varied: Mapping[str, Any] | None = None,
        name: str | None = None,
        **arguments: Any,
    ) -> "Run":
        # On a cluster, it is the workers that need the device.
        (load_backend if cluster_threads() else usable_backend)(arguments.get("backend", "numpy"))
        both = {**(overrides or {}), **(varied or {})}
        name = name or (str(source) if isinstance(source, str | os.PathLike) else "spec")
        shown = {path: plain(value) for path, value in (varied or {}).items()}
        return cls(name, source, both, built=load_spec(source, both), varied=shown, arguments=arguments)

    @property
    def own_task(self) -> Task | None:
        return next((task for task in (FACTORING, CLUSTERING) if self.built.head.tasks == {task}), None)

    def check(self, data: Dataset) -> None:
        if self.arguments.get("class_weight") and "class_weight" not in data.task.assessor.options:
            raise SpecError(f"{option('class_weight')} needs classes, and this is {data.task}.")
        self.built.check_task(data.task.family)
        self.built.check_views(data.views.forms)
        if not self.is_vetted:
            refuse_idle(self.source, self.overrides, [(data.task.family, data.views.forms)])

    def settings(self) -> dict[str, Any]:
        return self.built.settings()

    def space(self) -> Space:
        space = Space.of(self.source, self.overrides)
        if not space.dimensions:
            free = f" that {option('overrides')} leaves free" if self.overrides else ""
            raise SpecError(
                f"{self.name} has nothing to search{free}. "
                "Declare a space in the spec, as in `search: {head.C: {low: 0.1, high: 100, log: true}}`."
            )
        return space

    def estimator(self, task: Task, seed: int, progress: Progress, calibrate: bool = True) -> Any:
        """Make an unfitted estimator. Calibration is skipped if allowed, unless the user asked for it."""
        calibrate = calibrate or task.assessor.calibrates_predictions or "calibrate" in self.overrides
        calibrate = calibrate or self.built.threshold is not None
        skipped = {} if calibrate else {"calibrate": False}
        given = {key: one for key, one in self.arguments.items() if one is not None}
        arguments: dict[str, Any] = {"random_state": seed} | given
        # Resolved, since a worker may not have the YAML file.
        return ESTIMATORS[task](self.settings(), skipped, verbose=progress, **arguments)

    def fit(self, data: Dataset, rows: Ints, seed: int, progress: Progress, calibrate: bool) -> Any:
        model = self.estimator(data.task.family, seed, progress, calibrate)
        if self.built.threshold is not None:
            model.positive = data.positive
        return model._fit(self.select(data.rows(rows)), data.target(rows), **data.extras(rows))

    def fitted(self, data: Dataset, seed: int, progress: Progress) -> Any:
        """Fit the model to keep: on all rows that are no test rows, with a record of how they were read."""
        self.check(data := replace(data, task=self.own_task or data.task))
        model = self.estimator(data.task.family, seed, progress).fit(data)
        model._model = replace(model._model, title=self.title)
        return model


_SPEC_KEYS = {"extends", "head"}


def contenders(models: Any, **arguments: Any) -> list[Contender]:
    """Make contenders of a spec, an estimator, a list of them, or a dict of them by name."""
    if isinstance(models, str) and "," in models and not os.path.exists(models):  # noqa: PTH110
        models = [one.strip() for one in models.split(",")]
    is_named = isinstance(models, Mapping) and not models.keys() & _SPEC_KEYS
    given = models.items() if is_named else [("", one) for one in cast(Any, as_list(models))]
    if not (found := [_contender(model, str(name), arguments) for name, model in given]):
        raise SpecError("There is no model to evaluate.")
    titles = [one.title for one in found]
    for at, one in enumerate(found):
        if n_earlier := titles[:at].count(one.title):
            found[at] = replace(one, name=f"{one.name} ({n_earlier + 1})")
    return found


def declared_task(models: Any) -> str | None:
    """Return the task of the first estimator among the models that has one."""
    for model in _estimators(models):
        if isinstance(model, SpecEstimator):
            return model._task
        if not type(model).__module__.startswith("sksurv.") and (is_classifier(model) or is_regressor(model)):
            return "classification" if is_classifier(model) else "regression"
    return None


def with_task_of(models: Sequence[Contender], data: Dataset) -> Dataset:
    """Return the rows as those of clustering if a model clusters. Their target is then the known labels."""
    if CLUSTERING not in (data.task, *(model.own_task for model in models)):
        if not data.task.has_target:
            raise DataError("Factors have no score. Compare their encoders before a head, on a target.")
        return data
    if data.y.ndim != 1 or data.y.dtype.names or pd.isna(data.y).any() or 2 * len(set(data.y)) > len(data.y):
        raise DataError(
            "Clusters are scored against one known label for each row. This target has gaps, or is no label."
        )
    return replace(data, task=CLUSTERING, study=replace(data.study, positive=None))


def study_for(models: Any, data: Dataset, positive: Any, makes_folds: bool, **told: Any) -> Dataset:
    """Settle the study that these models are scored under: as told, or else as the models know it.

    A fitted model gives its own training rows their groups and times. If folds that are made here would
    still ignore those, the rows are refused. `told` has the facts that only some tasks take.
    """
    ours = [one for one in _estimators(models) if isinstance(one, SpecEstimator)]
    for state in (one._model for one in ours if one.__sklearn_is_fitted__() and one._model.task == data.task):
        check_columns_are_whole(state, data)
        places = places_of(state, data.views)
        data = with_gap_meanings(state, data) if places is None else with_study_of(state, data, places)
        if makes_folds and lacks_design(state, data):
            raise DataError(f"{LACKS_DESIGN} If these rows have none, pass an unfitted model.")
    told = {name: value for name, value in told.items() if value is not None}
    for name in told.keys() - {"clinical", *data.task.assessor.options}:
        raise DataError(f"{option(name)} is for survival, and this is {data.task}.")
    labels = (positive, *(getattr(one, "positive", None) for one in ours))
    data = replace(data, study=replace(data.study, **told))
    return data.settled(next((label for label in labels if label is not None), None))


def _estimators(models: Any) -> list[Any]:
    given: Any = list(models.values()) if isinstance(models, Mapping) else as_list(models)
    return [one for one in given if hasattr(one, "get_params") and not isinstance(one, type)]


def _contender(model: Any, name: str, arguments: Mapping[str, Any]) -> Contender:
    if isinstance(model, Run):
        return replace(model, arguments={**arguments, **model.arguments})
    if isinstance(model, SpecRunner):
        own = {key: getattr(model, key, None) for key in ("class_weight", "random_state", "backend")}
        chosen = {key: value for key, value in own.items() if value is not None and value != "numpy"}
        return Run.of(model.spec, model._all_overrides(), None, name, **{**arguments, **chosen})
    if isinstance(model, type):
        raise SpecError(f"{model.__name__} is a class. Pass an estimator, as in {model.__name__}().")
    if hasattr(model, "get_params") and hasattr(model, "fit"):
        return Foreign(name or type(model).__name__, model)
    return Run.of(model, None, None, name, **arguments)
