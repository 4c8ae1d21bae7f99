"""What predictions are scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from spanfuse.arrays import Floats, Ints
from spanfuse.errors import DataError, choices


@dataclass(frozen=True)
class Metric:
    name: str
    task: str
    score: Callable[[Any, Any], Any]
    """From the truth and the predictions. Classes are their positions among all the classes."""
    bounds: tuple[float, float] = (0, 1)
    is_loss: bool = False
    needs_probabilities: bool = False
    """Whether `score` takes those, a column for each class, in place of the predictions."""


def recalls(truth: Ints, predicted: Ints) -> dict[int, float]:
    sizes, hits = np.bincount(truth), np.bincount(truth, predicted == truth)
    return {int(label): float(hits[label] / sizes[label]) for label in np.flatnonzero(sizes)}


def _correlation(truth: Ints, predicted: Ints) -> float:
    return float(metrics.matthews_corrcoef(truth, predicted)) if np.ptp(truth) else 0.0


def _area(truth: Ints, probabilities: Floats) -> float:
    """Each class against the rest, over those that occur."""
    if not np.ptp(truth):
        return np.nan
    return float(
        np.mean([metrics.roc_auc_score(truth == one, probabilities[:, one]) for one in np.unique(truth)])
    )


def _log_loss(truth: Ints, probabilities: NDArray[Any]) -> float:
    return float(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=np.finfo(float).eps)).mean())


_CLASSES, _QUANTITY = "classification", "regression"
_METRICS = [
    Metric("accuracy", _CLASSES, lambda truth, predicted: np.mean(truth == predicted)),
    Metric("balanced_accuracy", _CLASSES, lambda *both: np.mean(list(recalls(*both).values()))),
    Metric("f1_macro", _CLASSES, lambda *both: metrics.f1_score(*both, average="macro", zero_division=0)),
    Metric("mcc", _CLASSES, _correlation, (-1, 1)),
    Metric("roc_auc", _CLASSES, _area, needs_probabilities=True),
    Metric("log_loss", _CLASSES, _log_loss, (0, np.inf), is_loss=True, needs_probabilities=True),
    Metric("r2", _QUANTITY, metrics.r2_score, (-np.inf, 1)),
    Metric("rmse", _QUANTITY, metrics.root_mean_squared_error, (0, np.inf), is_loss=True),
    Metric("mae", _QUANTITY, metrics.mean_absolute_error, (0, np.inf), is_loss=True),
]


def metric_for(name: str | None, task: str) -> Metric:
    able = {metric.name: metric for metric in _METRICS if metric.task == task}
    wanted = next(iter(able)) if name is None else name.lower().replace("-", "_")
    if wanted not in able:
        raise DataError(f"--metric: {task} has no metric {name!r}. {choices(name, able)}")
    return able[wanted]
