"""Any of scikit-learn's own classifiers or regressors as a head."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, field_validator, model_validator
from scipy.special import softmax

from spanfuse.api import Array, Backend, Code, Context, Floats, Head, Scorer, SpecError, Target, Views, warn
from spanfuse_plugins.heads.sklearn_allowed import allowed_classes, check_parameter
from spanfuse_plugins.heads.sklearn_state import check_state, drop_rows
from spanfuse_plugins.heads.sklearn_trees import tree_scorer

_ENDINGS = {"classification": "Classifier", "regression": "Regressor"}
_WRAPPERS = ("RFE", "RFECV", "SelfTrainingClassifier")
# How far the class that an estimator predicts is put ahead, where its own scores favour another.
_LEAD = 1e-5


@dataclass(frozen=True)
class SklearnScorer(Scorer):
    estimator: Any
    mixer: Floats | None
    """From the probabilities or scores of the classes that it saw to the columns of the code."""
    response: Literal["decision_function", "predict_proba"] | None = None
    """The method that gives the scores, if its largest need not be the class that `predict` gives."""
    threshold: float = 0.0
    """With two classes, the response from which the second is predicted."""
    is_bounded: bool = False
    """Whether the scores go through a softmax before the mixer."""

    def scores(self, x: Views, backend: Backend) -> Array:
        rows, model = backend.to_numpy(x.table(backend).dense()), self.estimator
        if self.mixer is None:
            return backend.asarray(np.asarray(model.predict(rows), np.float64).reshape(len(rows), -1))
        if self.response == "predict_proba":
            scores = model.predict_proba(rows)[:, 1]
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(rows)
        elif hasattr(model, "predict_proba"):
            scores = model.predict_proba(rows)
        else:
            scores = model.predict(rows)[:, None] == model.classes_
        scores = scores if scores.ndim == 2 else np.outer(scores - self.threshold, [-1, 1])
        if self.response:
            chosen, top = model.predict(rows)[:, None] == model.classes_, scores.max(axis=1, keepdims=True)
            is_overruled = ~chosen[np.arange(len(rows)), scores.argmax(axis=1), None]
            scores = np.where(chosen & is_overruled, top + _LEAD * (1 + np.abs(top)), scores)
        return backend.asarray((softmax(scores, axis=1) if self.is_bounded else scores) @ self.mixer)

    def check_saved(self) -> None:
        check_state(self.estimator)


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

    @field_validator("params", mode="before")
    @classmethod
    def _write_as_json(cls, value: Any) -> Any:
        """JSON has no infinity and no NaN, so they are kept as text."""
        if isinstance(value, Mapping):
            return {key: cls._write_as_json(one) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [cls._write_as_json(one) for one in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        _made(self.estimator, self.params, "Classifier", 0)
        return self

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        from sklearn.base import is_classifier
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags
        from sklearn.utils.validation import has_fit_parameter

        model = _made(self.estimator, self.params, _ENDINGS[y.task], ctx.seed % 2**32)
        name, weight = type(model).__name__, y.weight / y.weight.mean()
        if get_tags(model).estimator_type != y.task.assessor.estimator_type:
            raise SpecError(f"The head 'sklearn' has a {name}, which does not do {y.task}.")
        takes_weights = has_fit_parameter(model, "sample_weight")
        weights = {"sample_weight": weight} if takes_weights and np.ptp(weight) else {}
        target: Any = (
            y.labels if is_classifier(model) else y.values if y.values.shape[1] > 1 else y.values[:, 0]
        )
        model = MultiOutputRegressor(model) if np.ndim(target) == 2 else model
        try:
            model.fit(ctx.backend.to_numpy(x.table(ctx.backend).dense()), target, **weights)
            while hasattr(model, "best_estimator_"):
                model = model.best_estimator_
            drop_rows(model)
            fitted = _class_scorer(model, y.code) if y.code else SklearnScorer(model, None)
            # Some check their parameters against the rows only when they predict.
            fitted.scores(x[:1], ctx.backend)
        except (TypeError, ValueError) as error:
            raise SpecError(f"The head 'sklearn' cannot fit a {name} to {len(y)} rows: {error}") from error
        if np.ptp(weight) and not takes_weights:
            warn(f"{name} takes no weights, so its fit ignores the sample and class weights.", UserWarning)
        return tree_scorer(model, fitted.mixer, fitted.is_bounded) or fitted


def _class_scorer(model: Any, code: Code) -> SklearnScorer:
    """Probabilities give the mean code word. Other scores are encoded so that decoding gives them back."""
    last, words, encoding = _last_step(model), code.matrix, code.encoding
    if is_bounded := code.decoder == "hinge":
        # This decoder is linear only in scores up to 1, and its code words are not evenly spaced.
        inverse = np.linalg.pinv(code.signs / np.abs(code.signs).sum(axis=1, keepdims=True)).T
        words = encoding = inverse / np.abs(inverse).max()
    # Bagging averages the decision functions of its members, which must be by class and not by duel.
    for voter in map(_last_step, last.estimators_ if type(last).__name__ == "BaggingClassifier" else [last]):
        if hasattr(voter, "decision_function_shape"):
            voter.decision_function_shape = "ovr"
    scorer = SklearnScorer(model, encoding[model.classes_], "decision_function", is_bounded=is_bounded)
    if type(last).__name__ in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        threshold = last.best_threshold_ if hasattr(last, "best_threshold_") else last.threshold
        if last.response_method != "decision_function" and hasattr(last, "predict_proba"):
            scorer = replace(scorer, response="predict_proba", threshold=0.5)
        return scorer if threshold == "auto" else replace(scorer, threshold=float(threshold))
    return scorer if hasattr(model, "decision_function") else SklearnScorer(model, words[model.classes_])


def _last_step(model: Any) -> Any:
    """Return the estimator to which a pipeline, a search or another wrapper leaves the decision."""
    if hasattr(model, "steps"):
        return _last_step(model.steps[-1][1])
    if type(model).__name__ in _WRAPPERS:
        return _last_step(model.estimator_)
    inner = getattr(model, "best_estimator_", getattr(model, "final_estimator_", None))
    return model if inner is None else _last_step(inner)


def _made(name: str, params: Mapping[str, Any], ending: str, seed: int) -> Any:
    """Build an estimator from the allowed classes and parameters alone."""
    cls = allowed_classes().get(name) or allowed_classes().get(name + ending)
    if cls is None:
        raise ValueError(
            f"scikit-learn has no estimator {name!r} that is known to be safe, and others cannot be a head. "
            "`evaluate` takes any"
        )
    defaults = {key: one.default for key, one in inspect.signature(cls).parameters.items()}
    if unknown := sorted(params.keys() - defaults.keys()):
        raise ValueError(f"{cls.__name__} has no parameter {unknown[0]!r}. It has: {', '.join(defaults)}")

    def value(written: Any, default: object = None) -> Any:
        """A spec holds no tuples. Any key may end up as a parameter, as those of a search's grid do."""
        if isinstance(written, Mapping) and isinstance(written.get("estimator"), str):
            inner = written.get("params", {})
            if written.keys() - {"use", "estimator", "params"} or not isinstance(inner, dict):
                raise ValueError("an estimator is written {estimator: NAME, params: {...}}")
            return _made(written["estimator"], inner, ending, seed)
        if isinstance(written, Mapping):
            for key, one in written.items():
                check_parameter(key, one)
            return {key: value(one) for key, one in written.items()}
        if not isinstance(written, list):
            return float(written) if written in ("inf", "-inf", "nan") else written
        items = [value(one) for one in written]
        is_step = len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_step or isinstance(default, tuple) else items

    for key, one in params.items():
        if one != defaults[key]:
            check_parameter(key, one)
    seeded = {"random_state": seed} if "random_state" in defaults else {}
    # The same neighbours as from a k-d tree, which could not be saved.
    if "Neighbors" in cls.__name__ and "algorithm" in defaults and params.get("algorithm", "auto") == "auto":
        params = {**params, "algorithm": "brute"}
    try:
        return cls(**seeded | {key: value(one, defaults[key]) for key, one in params.items()})
    except TypeError as error:
        raise ValueError(str(error)) from None
