"""What predictions are scored by. A jackknife scores too often to pay for scikit-learn's input checks."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.silencing import silence_warnings
from spanfuse.data.follow_up import records
from spanfuse.data.targets import class_ranks, encode_labels
from spanfuse.errors import DataError, choices, option
from spanfuse.evaluation.survival_scores import Window, harrell_c
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import CLASSIFICATION, REGRESSION, SURVIVAL, TASKS


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    score: Callable[[Any, Any], Any]
    """From the truth and the predictions. Classes are their positions among all the classes."""
    bounds: tuple[float, float] = (0, 1)
    is_loss: bool = False
    needs_probabilities: bool = False
    """Whether `score` takes those, a column for each class or time, in place of the predictions."""
    needs_every_class: bool = False
    needs_many_rows: bool = False
    """Either means that the mean of the scores of small folds is biased."""
    needs_pairs: bool = False
    """Whether it is NaN, whatever the risks, without an event that another row outlasts."""
    window: Window | None = None
    """The times that it scores, if it has a horizon."""
    positive: Any = None
    """The class that it is for, if it treats two classes differently."""

    @property
    def is_calibration(self) -> bool:
        """Whether it reads probabilities as such, and not only their order."""
        return self.needs_probabilities and not any(
            word in self.name for word in ("auc", "precision", "top_k")
        )

    def written(self, value: float, sign: str = "") -> str:
        """A loss is in the target's units, so a small one keeps three digits."""
        return (
            f"{value:{sign}z{'#.3g' if not np.isfinite(self.bounds[1]) and 0 < abs(value) < 0.01 else '.3f'}}"
        )


def recalls(truth: Ints, predicted: Ints) -> dict[int, float]:
    sizes, hits = np.bincount(truth), np.bincount(truth, predicted == truth)
    return {int(label): float(hits[label] / sizes[label]) for label in np.flatnonzero(sizes)}


def _mean_recall(truth: Ints, predicted: Ints) -> float:
    return float(np.mean(list(recalls(truth, predicted).values())))


def _counts(truth: Ints, predicted: Ints) -> Floats:
    """For each class, its rows, the rows predicted as it, and those that are both."""
    size = max(truth.max(), predicted.max()) + 1
    return np.array(
        [np.bincount(one, minlength=size) for one in (truth, predicted, truth[truth == predicted])], float
    )


def _mean_f1(truth: Ints, predicted: Ints) -> float:
    actual, called, right = _counts(truth, predicted)
    occurs = actual + called > 0
    return float(np.mean(2 * right[occurs] / (actual + called)[occurs]))


def _correlation(truth: Ints, predicted: Ints) -> float:
    (actual, called, right), n = _counts(truth, predicted), len(truth)
    spreads = (n**2 - actual @ actual) * (n**2 - called @ called)
    return float((n * right.sum() - actual @ called) / np.sqrt(spreads)) if spreads else 0.0


def _area(truth: Ints, probabilities: Floats) -> float:
    """Each class against the rest, over those that occur."""
    if not np.ptp(truth):
        return np.nan
    labels, sizes = np.unique(truth, return_counts=True)
    rank_sums = np.sum(rankdata(probabilities[:, labels], axis=0) * (truth[:, None] == labels), axis=0)
    return float(np.mean((rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(truth) - sizes))))


def _mean_square(truth: Floats, predicted: Floats) -> float:
    return float(np.mean((truth - predicted) ** 2))


def _explained(truth: Floats, predicted: Floats) -> float:
    """For a constant truth, 1 if it is met and otherwise 0, as in scikit-learn."""
    error = _mean_square(truth, predicted)
    return 1 - error / float(truth.var()) if np.ptp(truth) else float(error == 0)


def _log_loss(truth: Ints, probabilities: NDArray[Any]) -> float:
    return float(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=np.finfo(float).eps)).mean())


_METRICS = [
    Metric("accuracy", CLASSIFICATION, lambda truth, predicted: np.mean(truth == predicted)),
    Metric("balanced_accuracy", CLASSIFICATION, _mean_recall, needs_every_class=True),
    Metric("f1_macro", CLASSIFICATION, _mean_f1, needs_every_class=True),
    Metric("mcc", CLASSIFICATION, _correlation, (-1, 1), needs_every_class=True),
    Metric("roc_auc", CLASSIFICATION, _area, needs_probabilities=True, needs_every_class=True),
    Metric("log_loss", CLASSIFICATION, _log_loss, (0, np.inf), is_loss=True, needs_probabilities=True),
    Metric("r2", REGRESSION, _explained, (-np.inf, 1), needs_many_rows=True),
    Metric(
        "rmse",
        REGRESSION,
        lambda *both: _mean_square(*both) ** 0.5,
        (0, np.inf),
        is_loss=True,
        needs_many_rows=True,
    ),
    Metric(
        "mae",
        REGRESSION,
        lambda truth, predicted: np.mean(np.abs(truth - predicted)),
        (0, np.inf),
        is_loss=True,
    ),
]


_OF_ORDER, _OF_SURVIVAL = (
    ("mae_steps", "quadratic_kappa"),
    ("harrell_c", "uno_c", "time_auc", "integrated_brier"),
)
_NAMES = {task: [one.name for one in _METRICS if one.task == task] for task in TASKS}
_NAMES[CLASSIFICATION] += _OF_ORDER
_NAMES[SURVIVAL] += _OF_SURVIVAL


def classes_of(data: Dataset) -> NDArray[Any] | None:
    return encode_labels(data.y, is_whole=False)[0] if data.task.has_classes else None


def metrics_for(given: Any, data: Dataset) -> list[Metric]:
    """From names, scikit-learn's scorers, or functions of truth and prediction; or a dict of them."""
    if isinstance(given, Mapping):
        return [replace(_metric(one, data), name=str(name)) for name, one in given.items()]
    listed = given if isinstance(given, list | tuple) else [given or data.task.default_metric]
    each = [
        part
        for one in listed or [data.task.default_metric]
        for part in (one.split(",") if isinstance(one, str) else [one])
    ]
    return list({metric.name: metric for metric in (_metric(one, data) for one in each)}.values())


def _metric(given: Any, data: Dataset) -> Metric:
    task = data.task
    if not isinstance(given, str):
        if not callable(given):
            raise DataError(f"{option('metrics')} takes names, scorers or functions, not {given!r}.")
        name = getattr(getattr(given, "_score_func", given), "__name__", "score")
        return _of_callable(given, name, data)
    from sklearn.metrics import get_scorer, get_scorer_names

    if (name := given.strip().lower().replace("-", "_")) in _NAMES[task]:
        made = _of_survival if task.has_events else _of_order if name in _OF_ORDER else None
        return made(name, data) if made else next(one for one in _METRICS if one.name == name)
    if task.has_events or name not in get_scorer_names() or is_for_another_task(name, task):
        others = "" if task.has_events else " Or a scorer of scikit-learn's."
        raise DataError(
            f"{option('metrics')}: {task} has no metric {name!r}. {choices(name, _NAMES[task])}{others}"
        )
    return _of_callable(get_scorer(name), name, data)


def _of_order(name: str, data: Dataset) -> Metric:
    ranks = class_ranks(encode_labels(data.y, is_whole=False)[0], data.order, f"The metric {name!r}")

    def steps(truth: Ints, predicted: Ints) -> float:
        return float(np.mean(np.abs(ranks[truth] - ranks[predicted])))

    def kappa(truth: Ints, predicted: Ints) -> float:
        one, other = ranks[truth], ranks[predicted]
        by_chance = one.var() + other.var() + (one.mean() - other.mean()) ** 2
        return float(1 - np.mean((one - other) ** 2) / by_chance) if by_chance else 0.0

    if name == "mae_steps":
        return Metric(name, CLASSIFICATION, steps, (0, np.inf), is_loss=True)
    return Metric(name, CLASSIFICATION, kappa, (-1, 1), needs_many_rows=True)


def _of_survival(name: str, data: Dataset) -> Metric:
    if name == "harrell_c":
        return Metric(name, SURVIVAL, harrell_c, needs_pairs=True)
    window = Window.of(data.y, data.horizon, data.is_test)
    if name == "integrated_brier":
        return Metric(name, SURVIVAL, window.integrated_brier, (0, np.inf), True, True, window=window)
    return Metric(name, SURVIVAL, getattr(window, name), needs_pairs=True, window=window)


def _is_for_label_1(function: Callable[..., Any]) -> bool:
    """Whether this is a metric of scikit-learn's for one of two classes, which it has not been told."""
    inner, told = getattr(function, "_score_func", function), getattr(function, "_kwargs", {})
    if not str(getattr(inner, "__module__", "")).startswith("sklearn.") or told.keys() & {
        "pos_label",
        "labels",
    }:
        return False
    is_one_sided = "pos_label" in signature(inner).parameters or "likelihood_ratio" in inner.__name__
    return is_one_sided and told.get("average", "binary") == "binary"


def _of_callable(function: Callable[..., Any], name: str, data: Dataset) -> Metric:
    task, classes = data.task, classes_of(data)
    if classes is None or len(classes) != 2 or data.positive is None or not _is_for_label_1(function):
        return _of_labels(function, name, task, classes)
    metric, is_second = _of_labels(function, name, task, np.arange(2)), classes[1] == data.positive

    def swapped(truth: Ints, outputs: NDArray[Any]) -> Any:
        return metric.score(1 - truth, 1 - outputs if outputs.ndim == 1 else outputs[:, ::-1])

    return replace(metric, score=metric.score if is_second else swapped, positive=data.positive)


def _of_labels(function: Callable[..., Any], name: str, task: Task, classes: NDArray[Any] | None) -> Metric:
    required = [
        one.name
        for one in signature(function).parameters.values()
        if one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD
    ]
    is_scorer = len(required) >= 3
    if not is_scorer and {"y_score", "y_prob", "y_proba"} & {*required}:
        raise DataError(
            f"{name} needs scores, and a function is given predicted labels. Give the metric's name, as in "
            "'roc_auc', or make_scorer(..., response_method='predict_proba')."
        )
    takes_scores = is_scorer and task.has_classes and getattr(function, "_response_method", None) != "predict"

    def score(truth: NDArray[Any], outputs: NDArray[Any]) -> float:
        model, labels = _HeldOut(classes), truth if classes is None else classes[truth]
        with silence_warnings(category=UserWarning):
            try:
                return float(
                    function(model, outputs, labels)
                    if is_scorer
                    else function(labels, model.predict(outputs))
                )
            except (AttributeError, TypeError, ValueError) as error:
                raise DataError(f"The metric {name!r} gives no number for these rows: {error}.") from None

    # Whichever way a function counts, it must prefer right predictions to wrong ones.
    truth = np.arange(1.0, 13) if classes is None else np.tile(np.arange(len(classes)), 3)
    if task.has_events:
        known = records(truth, truth < 12)
        is_loss = not is_scorer and score(known, -truth) < score(known, truth)
    else:
        is_loss = not is_scorer and score(truth, truth) < score(truth, np.roll(truth, 1))
    is_share = re.match(r"(average_)?precision|recall|f1|fbeta|jaccard|roc_auc|top_k", name)
    bounds = (
        (0, 1)
        if is_share and str(getattr(function, "_score_func", function).__module__).startswith("sklearn.")
        else (-np.inf, np.inf)
    )
    return Metric(name, task, score, bounds, is_loss, takes_scores, task.has_classes, not task.has_classes)


class _HeldOut(BaseEstimator):  # type: ignore[misc]
    """What a scorer takes for a model. Its `X` is the held-out predictions or probabilities themselves."""

    def __init__(self, classes_: NDArray[Any] | None) -> None:
        self.classes_ = classes_

    def __sklearn_tags__(self) -> Any:
        return replace(
            super().__sklearn_tags__(), estimator_type="regressor" if self.classes_ is None else "classifier"
        )

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        return X if self.classes_ is None else self.classes_[X if X.ndim == 1 else X.argmax(axis=1)]

    def predict_proba(self, X: NDArray[Any]) -> NDArray[Any]:
        return X

    def decision_function(self, X: NDArray[Any]) -> NDArray[Any]:
        return X[:, 1] - X[:, 0] if X.shape[1] == 2 else X


def is_for_another_task(name: str, task: Task) -> bool:
    return any(name in names for other, names in _NAMES.items() if other != task)
