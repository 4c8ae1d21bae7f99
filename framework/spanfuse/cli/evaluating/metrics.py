"""What predictions are scored by. A jackknife scores too often to pay for scikit-learn's input checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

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
    needs_every_class: bool = False
    needs_many_rows: bool = False
    """Either means that the mean of the scores of small folds is biased."""

    def written(self, value: float, sign: str = "") -> str:
        """A loss is in the target's units, so a small one keeps three digits."""
        return f"{value:{sign}z{'#.3g' if self.is_loss and 0 < abs(value) < 0.01 else '.3f'}}"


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


_CLASSES, _QUANTITY = "classification", "regression"
_METRICS = [
    Metric("accuracy", _CLASSES, lambda truth, predicted: np.mean(truth == predicted)),
    Metric("balanced_accuracy", _CLASSES, _mean_recall, needs_every_class=True),
    Metric("f1_macro", _CLASSES, _mean_f1, needs_every_class=True),
    Metric("mcc", _CLASSES, _correlation, (-1, 1), needs_every_class=True),
    Metric("roc_auc", _CLASSES, _area, needs_probabilities=True, needs_every_class=True),
    Metric("log_loss", _CLASSES, _log_loss, (0, np.inf), is_loss=True, needs_probabilities=True),
    Metric("r2", _QUANTITY, _explained, (-np.inf, 1), needs_many_rows=True),
    Metric(
        "rmse",
        _QUANTITY,
        lambda *both: _mean_square(*both) ** 0.5,
        (0, np.inf),
        is_loss=True,
        needs_many_rows=True,
    ),
    Metric(
        "mae",
        _QUANTITY,
        lambda truth, predicted: np.mean(np.abs(truth - predicted)),
        (0, np.inf),
        is_loss=True,
    ),
]


def metrics_for(given: Sequence[str] | None, task: str) -> list[Metric]:
    """Those that --metric names, once or repeatedly and with commas between, or else the task's first."""
    able = {metric.name: metric for metric in _METRICS if metric.task == task}
    names = [name.strip().lower().replace("-", "_") for value in given or () for name in value.split(",")]
    for name in names:
        if name not in able:
            raise DataError(f"--metric: {task} has no metric {name!r}. {choices(name, able)}")
    return [able[name] for name in dict.fromkeys(names or list(able)[:1])]
