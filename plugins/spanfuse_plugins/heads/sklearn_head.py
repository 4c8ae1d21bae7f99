"""Any of scikit-learn's own classifiers or regressors as a head."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from spanfuse.api import Array, Backend, Context, Floats, Head, Scorer, SpecError, Target, Views
from spanfuse_plugins.heads.sklearn_trees import tree_scorer

_ENDINGS = {"classification": "Classifier", "regression": "Regressor"}


@dataclass(frozen=True)
class SklearnScorer(Scorer):
    estimator: Any
    mixer: Floats | None
    """From the probabilities or scores of the classes that it saw to the columns of the code."""

    def scores(self, x: Views, backend: Backend) -> Array:
        rows, model = backend.to_numpy(x.table(backend).dense()), self.estimator
        if self.mixer is None:
            return backend.asarray(np.asarray(model.predict(rows), np.float64).reshape(len(rows), -1))
        if hasattr(model, "decision_function"):
            scores = model.decision_function(rows)
            scores = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        elif hasattr(model, "predict_proba"):
            scores = model.predict_proba(rows)
        else:
            scores = model.predict(rows)[:, None] == model.classes_
        return backend.asarray(scores @ self.mixer)


class Sklearn(Head):
    """One of scikit-learn's own estimators, on all the views side by side.

    In Python, the estimator object itself may stand wherever a head or a member does.
    """

    name: ClassVar[str] = "sklearn"

    estimator: str = "KNeighbors"
    """The name of its class. Without the ending Classifier or Regressor, that follows the task."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Its parameters. One that is an estimator is written as {estimator: NAME, params: {...}}."""

    @model_validator(mode="before")
    @classmethod
    def _take_an_object(cls, settings: Any) -> Any:
        """An object given as `estimator` arrives written out, as a head of its own."""
        if isinstance(settings, Mapping) and isinstance(inner := settings.get("estimator"), Mapping):
            params = {**inner.get("params", {}), **settings.get("params", {})}
            return {"estimator": inner.get("estimator"), "params": params}
        return settings

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        _made(self.estimator, self.params, "Classifier", 0)
        return self

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        from sklearn.base import is_classifier, is_regressor
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils.validation import has_fit_parameter

        model = _made(self.estimator, self.params, _ENDINGS[y.task], ctx.seed % 2**32)
        name, weight = type(model).__name__, y.weight / y.weight.mean()
        if not (is_classifier if y.task.has_classes else is_regressor)(model):
            raise SpecError(f"The head 'sklearn' has a {name}, which does not do {y.task}.")
        takes_weights = has_fit_parameter(model, "sample_weight")
        weights = {"sample_weight": weight} if takes_weights and np.ptp(weight) else {}
        target: Any = (
            y.labels if y.task.has_classes else y.values if y.values.shape[1] > 1 else y.values[:, 0]
        )
        model = MultiOutputRegressor(model) if np.ndim(target) == 2 else model
        try:
            model.fit(ctx.backend.to_numpy(x.table(ctx.backend).dense()), target, **weights)
            fitted = SklearnScorer(model, None if y.code is None else y.code.matrix[model.classes_])
            # Some check their parameters against the rows only when they predict.
            fitted.scores(x[:1], ctx.backend)
        except (TypeError, ValueError) as error:
            raise SpecError(f"The head 'sklearn' cannot fit a {name} to {len(y)} rows: {error}") from error
        if np.ptp(weight) and not takes_weights:
            warnings.warn(
                f"{name} takes no weights, so its fit ignores the sample and class weights.", stacklevel=2
            )
        return tree_scorer(model, fitted.mixer) or fitted


@cache
def _classes() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators())


def _made(name: str, params: Mapping[str, Any], ending: str, seed: int) -> Any:
    """Only from scikit-learn's own list, so that a spec can import nothing of its choosing."""
    cls = _classes().get(name) or _classes().get(name + ending)
    if cls is None:
        raise ValueError(
            f"scikit-learn has no estimator {name!r}, and others cannot be a head. `evaluate` takes any"
        )
    if params.get("memory"):
        raise ValueError("`memory` would read pickles from a folder, so a spec cannot set it")
    if isinstance(params.get("class_weight"), Mapping):
        raise ValueError(
            "a head sees the classes by number, so give the weights by label to Classifier(class_weight=...)"
        )
    defaults = {key: one.default for key, one in inspect.signature(cls).parameters.items()}
    if unknown := sorted(params.keys() - defaults.keys()):
        raise ValueError(f"{cls.__name__} has no parameter {unknown[0]!r}. It has: {', '.join(defaults)}")

    def value(written: Any, default: object = None) -> Any:
        """A spec holds no tuples."""
        if isinstance(written, Mapping) and "estimator" in written:
            return _made(written["estimator"], written.get("params", {}), ending, seed)
        if isinstance(written, Mapping):
            return {key: value(one) for key, one in written.items()}
        if not isinstance(written, list):
            return written
        items = [value(one) for one in written]
        is_step = len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_step or isinstance(default, tuple) else items

    seeded = {"random_state": seed} if "random_state" in defaults else {}
    # The same neighbours as from a k-d tree, which could not be saved.
    is_searching = "Neighbors" in cls.__name__ and "algorithm" in defaults
    params = (
        {**params, "algorithm": "brute"}
        if is_searching and params.get("algorithm", "auto") == "auto"
        else params
    )
    try:
        return cls(**seeded | {key: value(one, defaults[key]) for key, one in params.items()})
    except TypeError as error:
        raise ValueError(str(error)) from None
