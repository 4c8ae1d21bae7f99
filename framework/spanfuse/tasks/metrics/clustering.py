"""The metrics and the baseline for clusters, against known labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import DataError
from spanfuse.tasks.likelihood import Effects
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.functions import wrap_function
from spanfuse.tasks.metrics.metric import Metric


def _cross(first: Ints, second: Ints) -> Floats:
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    return table


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Return the adjusted Rand index of the `first` and `second` partition, each numbered from 0."""
    table = _cross(first, second)
    both, one, other = (np.sum(own * (own - 1)) for own in (table, table.sum(axis=1), table.sum(axis=0)))
    expected = one * other / max(len(first) * (len(first) - 1), 1)
    room = (one + other) / 2 - expected
    return float((both - expected) / room) if room else 1.0


def matched_accuracy(labels: Ints, clusters: Ints) -> float:
    """Return the accuracy under the best pairing of clusters with classes. An unpaired cluster is wrong."""
    from scipy.optimize import linear_sum_assignment

    table = _cross(labels, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels))


_METRICS = {
    "adjusted_rand": Metric("adjusted_rand", adjusted_rand, (-1, 1), needs_many_rows=True, can_pool=False),
    "matched_accuracy": Metric("matched_accuracy", matched_accuracy, needs_many_rows=True, can_pool=False),
}


class ClusteringAssessor(Assessor):
    """Scores clusters by known labels, beside a single cluster."""

    names: ClassVar = {"adjusted_rand": "adjusted Rand index", "matched_accuracy": "matched accuracy"}
    baseline, estimator_type, stratifies = "one cluster", "clusterer", False

    @cached_property
    def truth(self) -> Ints:
        return np.asarray(pd.factorize(self.y)[0])

    def metric(self, name: str) -> Metric:
        return _METRICS[name]

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        inner = getattr(function, "_score_func", function)
        home = getattr(inner, "__module__", "")
        if home.startswith("sklearn.") and not home.startswith("sklearn.metrics.cluster"):
            raise DataError(
                f"The metric {name!r} takes the clusters' numbers for classes, which they are not."
            )
        example = np.arange(12) // 4
        return replace(wrap_function(function, name, example, example), can_pool=False)

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        return Predictions(np.unique(model.predict(X), return_inverse=True)[1])

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        return Predictions(np.zeros(len(rows), np.intp))

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        return {"truth": self.y[rows], "prediction": found.predictions}

    def regress(self, rows: Ints, columns: Floats) -> Effects:
        raise DataError("Clusters have no score to relate to an outcome.")
