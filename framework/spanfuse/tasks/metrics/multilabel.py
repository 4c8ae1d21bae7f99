"""The metrics and the baseline for several labels. Unknown labels are left out of every score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.study import Study
from spanfuse.tasks.metrics.assessor import Predictions
from spanfuse.tasks.metrics.classification import CLASS_METRICS
from spanfuse.tasks.metrics.functions import wrap_function
from spanfuse.tasks.metrics.metric import Metric, loss_metric
from spanfuse.tasks.metrics.regression import RegressionAssessor


def _f1(truth: Floats, predicted: Floats) -> float:
    known = ~np.isnan(truth)
    return float(2 * np.sum(truth * predicted, where=known) / (np.sum(truth + predicted, where=known) or 1))


def _average_precision(truth: Floats, chances: Floats) -> float:
    negated, positives = np.sort(-chances), np.sort(-chances[truth == 1])
    return float(
        np.mean(positives.searchsorted(positives, "right") / negated.searchsorted(positives, "right"))
    )


def _share_all_right(truth: Floats, predicted: Floats) -> float:
    rows = ~np.isnan(truth).all(axis=1)
    return float(np.sum((truth != 1 - predicted).all(axis=1) & rows) / max(rows.sum(), 1))


def _of_one_label(metric: Metric) -> Metric:
    """Make a metric of two classes take a column of labels, and the chance or the prediction of a 1."""

    def score(truth: Floats, outputs: Floats) -> Any:
        both = (
            np.column_stack([1 - outputs, outputs]) if metric.needs_probabilities else outputs.astype(np.intp)
        )
        return metric.score(truth.astype(np.intp), both)

    both_values: dict[str, Any] = {"is_defined": np.ptp, "lack": _ONE_VALUE}
    return replace(metric, score=score, **both_values if metric.needs_every_class else {})


_ONE_VALUE = "there is not both a 0 and a 1"
_of_both_values = partial(Metric, needs_every_class=True, is_defined=np.ptp, lack=_ONE_VALUE)
_BY_LABEL = [
    loss_metric("hamming_loss", lambda truth, predicted: np.mean(truth != predicted), bounds=(0, 1)),
    _of_both_values("f1_macro", _f1),
    _of_both_values("average_precision", _average_precision, needs_probabilities=True),
    *(_of_one_label(one) for one in CLASS_METRICS if one.name not in ("accuracy", "f1_macro")),
]
_OF_ALL_LABELS = [Metric("f1_micro", _f1), Metric("accuracy", _share_all_right)]


class MultilabelAssessor(RegressionAssessor):
    """Scores each label's predictions and chances, beside its commoner value among the training rows."""

    names: ClassVar = {one.name: one.name.replace("_", " ") for one in (*_BY_LABEL, *_OF_ALL_LABELS)}
    names |= {"hamming_loss": "Hamming loss", "f1_macro": "macro F1", "f1_micro": "micro F1", "mcc": "MCC"}
    names |= {
        "roc_auc": "ROC AUC",
        "brier": "Brier score",
        "accuracy": "share of rows with every label right",
    }
    baseline, estimator_type, options = "majority", "classifier", ("class_weight",)
    calibrates_predictions, linear_model = True, "logistic"

    @classmethod
    def name_score(cls, study: Study) -> str:
        return cls.names["accuracy"]

    def metric(self, name: str) -> Metric:
        metric = next(one for one in (*_BY_LABEL, *_OF_ALL_LABELS) if one.name == name)
        return metric if metric in _OF_ALL_LABELS else metric.over_targets(self.targets)

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        """A function gets the whole matrices, as scikit-learn's metrics of several labels do."""
        example = 1.0 * (np.arange(12)[:, None] % 3 == np.arange(len(self.targets)) % 3)
        return wrap_function(function, name, example, example)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        chances = model.predict_proba(X) if self.needs_probabilities else None
        return super().predict(model, X, rows)._replace(probabilities=chances)

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        shares = super().predict_baseline(training, rows).predictions
        return Predictions(1 * (shares > 0.5), shares)

    def persistence(self, order: Ints) -> float:
        """Rows are often sorted by their labels, which says nothing of time."""
        return 0.0
