"""Metrics made of scikit-learn's scorers and of users' functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import DataError
from spanfuse.tasks.metrics.metric import Metric

_NO_PROBABILITIES = "asks for probabilities, which a scorer gets only for one label a row"
_SHARES = re.compile(r"(average_)?precision|recall|f1|fbeta|jaccard|roc_auc|top_k")


def wrap_function(
    function: Callable[..., Any], name: str, truth: Any, right: Any, classes: NDArray[Any] | None = None
) -> Metric:
    """Make a metric of a scorer or a function.

    A function is a loss if it is lower for the `right` predictions of an example `truth` than for the same
    shifted by one row.
    """
    parameters = signature(function).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    is_scorer, has_classes = len(required) >= 3, classes is not None
    if not is_scorer and {"y_score", "y_prob", "y_proba"} & {*required}:
        raise DataError(
            f"{name} needs scores, and a function is given predicted labels. Give the metric's name, as in "
            "'roc_auc', or make_scorer(..., response_method='predict_proba')."
        )
    if not has_classes and getattr(function, "_response_method", "predict") != "predict":
        raise DataError(f"The metric {name!r} {_NO_PROBABILITIES}.")

    def score(truth: NDArray[Any], outputs: NDArray[Any]) -> float:
        model = _Echo(classes)
        labels = model.predict(truth)
        arguments = (model, outputs, labels) if is_scorer else (labels, model.predict(outputs))
        with silence_warnings(category=UserWarning):
            try:
                return float(function(*arguments))
            except (AttributeError, TypeError, ValueError) as error:
                raise DataError(f"The metric {name!r} gives no number for these rows: {error}.") from None

    bounds = (0, 1) if _SHARES.match(name) and _sklearns_function(function) else (-np.inf, np.inf)
    is_loss = not is_scorer and score(truth, right) < score(truth, np.roll(right, 1))
    takes_scores = is_scorer and has_classes and getattr(function, "_response_method", None) != "predict"
    return Metric(name, score, bounds, is_loss, takes_scores, has_classes, not has_classes)


def is_for_label_1(function: Callable[..., Any]) -> bool:
    """Whether this is a metric of scikit-learn's for one of two classes, which it has not been told."""
    inner, told = _sklearns_function(function), getattr(function, "_kwargs", {})
    if inner is None or told.keys() & {"pos_label", "labels"}:
        return False
    is_one_sided = "pos_label" in signature(inner).parameters or "likelihood_ratio" in inner.__name__
    return is_one_sided and told.get("average", "binary") == "binary"


def _sklearns_function(function: Callable[..., Any]) -> Any:
    inner = getattr(function, "_score_func", function)
    return inner if str(getattr(inner, "__module__", "")).startswith("sklearn.") else None


@dataclass(frozen=True)
class _Echo:
    """What a scorer takes for a model. Its `X` is the held-out predictions or probabilities themselves."""

    classes_: NDArray[Any] | None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("regressor" if self.classes_ is None else "classifier", TargetTags(required=True))

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        return X if self.classes_ is None else self.classes_[X if X.ndim == 1 else X.argmax(axis=1)]

    def predict_proba(self, X: NDArray[Any]) -> NDArray[Any]:
        if self.classes_ is None:
            raise ValueError(f"it {_NO_PROBABILITIES}")
        return X

    def decision_function(self, X: NDArray[Any]) -> NDArray[Any]:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares
