"""The metrics and the baseline for classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.targets import class_ranks, encode_labels
from spanfuse.errors import DataError, listed, option
from spanfuse.tasks.likelihood import Effects, regress_cases
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.decisions import DECISION_METRICS, log_odds
from spanfuse.tasks.metrics.functions import is_for_label_1, wrap_function
from spanfuse.tasks.metrics.metric import Metric, loss_metric


def _count(truth: Ints, predicted: Ints) -> list[Any]:
    """Count for each class its rows, the rows predicted as it, and those that are both."""
    size = max(truth.max(), predicted.max()) + 1
    return [1.0 * np.bincount(one, minlength=size) for one in (truth, predicted, truth[truth == predicted])]


def _mean_recall(truth: Ints, predicted: Ints) -> float:
    actual, _, right = _count(truth, predicted)
    return float(np.mean(right[actual > 0] / actual[actual > 0]))


def _mean_f1(truth: Ints, predicted: Ints) -> float:
    actual, called, right = _count(truth, predicted)
    occurs = actual + called > 0
    return float(np.mean(2 * right[occurs] / (actual + called)[occurs]))


def _matthews(truth: Ints, predicted: Ints) -> float:
    (actual, called, right), n = _count(truth, predicted), len(truth)
    spreads = (n**2 - actual @ actual) * (n**2 - called @ called)
    return float((n * right.sum() - actual @ called) / np.sqrt(spreads)) if spreads else 0.0


def _mean_auc(truth: Ints, probabilities: Floats) -> float:
    """Average the area under the ROC curve of each class that occurs against the rest."""
    from scipy.stats import rankdata

    if not np.ptp(truth):
        return np.nan
    labels, sizes = np.unique(truth, return_counts=True)
    rank_sums = np.sum(rankdata(probabilities[:, labels], axis=0) * (truth[:, None] == labels), axis=0)
    return float(np.mean((rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(truth) - sizes))))


def _log_loss(truth: Ints, probabilities: Floats) -> float:
    return float(-np.log(probabilities[np.arange(len(truth)), truth].clip(min=np.finfo(float).eps)).mean())


def _brier(truth: Ints, probabilities: Floats) -> float:
    """Of two classes only one counts, as is usual, and of more classes all do."""
    errors = probabilities - np.eye(probabilities.shape[1])[truth]
    return float(np.mean(np.sum(errors**2, axis=1)) / (2 if probabilities.shape[1] == 2 else 1))


def _quadratic_kappa(one: Ints, other: Ints) -> float:
    by_chance = one.var() + other.var() + (one.mean() - other.mean()) ** 2
    return float(1 - np.mean((one - other) ** 2) / by_chance) if by_chance else 0.0


_ONE_CLASS = "there are not two classes"
_of_two_classes = partial(Metric, needs_every_class=True, is_defined=np.ptp, lack=_ONE_CLASS)
CLASS_METRICS = [
    Metric("accuracy", lambda truth, predicted: np.mean(truth == predicted)),
    Metric("balanced_accuracy", _mean_recall, needs_every_class=True),
    Metric("f1_macro", _mean_f1, needs_every_class=True),
    _of_two_classes("mcc", _matthews, (-1, 1)),
    _of_two_classes("roc_auc", _mean_auc, needs_probabilities=True),
    loss_metric("log_loss", _log_loss, needs_probabilities=True),
    loss_metric("brier", _brier, needs_probabilities=True),
]
# These score the classes' ranks in their order.
_OF_RANKS = [
    loss_metric("mae_steps", lambda truth, predicted: np.mean(np.abs(truth - predicted))),
    Metric("quadratic_kappa", _quadratic_kappa, (-1, 1), needs_many_rows=True),
]
_EVERY = [*CLASS_METRICS, *_OF_RANKS, *DECISION_METRICS]


class ClassificationAssessor(Assessor):
    """Scores predicted classes and their probabilities, beside the training rows' commonest class."""

    names: ClassVar = {one.name: one.name.replace("_", " ") for one in _EVERY}
    names |= {"f1_macro": "macro F1", "mcc": "MCC", "roc_auc": "ROC AUC", "mae_steps": "mean error in steps"}
    names |= {"brier": "Brier score", "ppv": "positive predictive value", "npv": "negative predictive value"}
    baseline, estimator_type, options = "majority", "classifier", ("class_weight",)
    linear_model, ratio = "logistic", "odds_ratio"

    @cached_property
    def classes(self) -> NDArray[Any]:
        return encode_labels(self.y, is_whole=False)[0]

    @cached_property
    def truth(self) -> Ints:
        return self._encode(self.y)

    def metric(self, name: str) -> Metric:
        metric = next(one for one in _EVERY if one.name == name)
        if metric in CLASS_METRICS:
            return metric
        if metric in DECISION_METRICS:
            return self._for_positive(metric)
        ranks = class_ranks(self.classes, self.study.order, f"The metric {name!r}")
        return replace(metric, score=lambda truth, predicted: metric.score(ranks[truth], ranks[predicted]))

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        """A metric of scikit-learn's that is for the label 1 is given the positive class under that label."""
        example, positive = np.tile(np.arange(len(self.classes)), 3), self.study.positive
        is_one_sided = len(self.classes) == 2 and positive is not None and is_for_label_1(function)
        metric = wrap_function(
            function, name, example, example, np.arange(2) if is_one_sided else self.classes
        )

        def swapped(truth: Ints, outputs: NDArray[Any]) -> Any:
            return metric.score(1 - truth, 1 - outputs if outputs.ndim == 1 else outputs[:, ::-1])

        score = swapped if is_one_sided and self.classes[1] != positive else metric.score
        return replace(metric, score=score, lack=_ONE_CLASS, positive=positive if is_one_sided else None)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        probabilities = None
        if self.needs_probabilities:
            probabilities = np.zeros((len(rows), len(self.classes)))
            probabilities[:, self._encode(model.classes_)] = model.predict_proba(X)
        return Predictions(self._encode(model.predict(X)), probabilities)

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        """Of equally common classes, the first to occur is predicted, whatever their names."""
        known = self.truth[training]
        shares = np.bincount(known, minlength=len(self.classes)) / len(known)
        return Predictions(np.full(len(rows), known[shares[known].argmax()]), np.tile(shares, (len(rows), 1)))

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        shares = () if found.probabilities is None else zip(self.classes, found.probabilities.T, strict=True)
        labels = {"truth": self.y[rows], "prediction": self.classes[found.predictions]}
        return labels | {f"probability_{label}": own for label, own in shares}

    def regress(self, rows: Ints, columns: Floats) -> Effects:
        return regress_cases(self.truth[rows] == self._find_positive("An odds ratio"), columns)

    def linear_score(self, found: Predictions) -> Floats:
        return log_odds(self.chances(found))

    def chances(self, found: Predictions) -> Floats:
        at = self._find_positive("This")
        if found.probabilities is None:
            raise DataError(
                f"No probabilities were kept. Evaluate with 'roc_auc' or 'brier' in {option('metrics')}."
            )
        return found.probabilities[:, at]

    def name_outcomes(self) -> NDArray[Any]:
        return self.y.astype(str)

    def recall(self, rows: Ints, found: Predictions) -> dict[str, tuple[int, float]]:
        sizes = np.bincount(self.truth[np.unique(rows)]).tolist()
        actual, _, right = _count(self.truth[rows], found.predictions)
        return {str(self.classes[at]): (sizes[at], right[at] / actual[at]) for at in np.flatnonzero(actual)}

    def persistence(self, order: Ints) -> float:
        shares, n_changes = np.bincount(self.truth) / len(order), np.count_nonzero(np.diff(self.truth[order]))
        return (
            float(1 - n_changes / len(order) / (1 - shares @ shares)) if n_changes > 5 * len(shares) else 0.0
        )

    def check_split(self, training: Ints, test: Ints) -> None:
        if set(self.y[test]).isdisjoint(self.y[training]):
            old, new = (listed(np.unique(self.y[rows]).tolist()) for rows in (training, test))
            raise DataError(
                f"The training rows have the classes {old}, and the test rows none of them, but {new}. "
                f"{option('relabel')} merges labels."
            )

    def _find_positive(self, what: str) -> int:
        if len(self.classes) != 2:
            raise DataError(
                f"{what} is for two classes, and there are {len(self.classes)}. {option('relabel')} merges "
                "labels."
            )
        return int(self.classes[0] != self.study.positive)

    def _for_positive(self, metric: Metric) -> Metric:
        at = self._find_positive(f"The metric {metric.name!r}")

        def of_labels(function: Any) -> Any:
            return lambda truth, own: function(truth == at, own[:, at] if own.ndim == 2 else own == at)

        among = of_labels(metric.among) if metric.among else None
        return replace(metric, score=of_labels(metric.score), among=among, positive=self.classes.tolist()[at])

    def _encode(self, labels: NDArray[Any]) -> Ints:
        return np.asarray(pd.Index(self.classes).get_indexer(labels))
