"""The metrics and the baseline for one or several quantities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.errors import DataError
from spanfuse.tasks.likelihood import Effects, regress_quantity
from spanfuse.tasks.metrics.assessor import Assessor, Predictions
from spanfuse.tasks.metrics.functions import wrap_function
from spanfuse.tasks.metrics.metric import Metric, calibration_metric, loss_metric


def _mean_square(truth: Floats, predicted: Floats) -> float:
    return float(np.mean((truth - predicted) ** 2))


def _r2(truth: Floats, predicted: Floats) -> float:
    """A constant truth scores 1 if it is met and otherwise 0, as in scikit-learn."""
    error = _mean_square(truth, predicted)
    return 1 - error / float(truth.var()) if np.ptp(truth) else float(error == 0)


def _spearman(truth: Floats, predicted: Floats) -> float:
    """A constant orders nothing, and scores 0."""
    from scipy.stats import rankdata

    is_defined = np.ptp(truth) and np.ptp(predicted)
    return float(np.corrcoef(rankdata(truth), rankdata(predicted))[0, 1]) if is_defined else 0.0


_METRICS = [
    Metric("r2", _r2, (-np.inf, 1), needs_many_rows=True),
    loss_metric("rmse", lambda *both: _mean_square(*both) ** 0.5, needs_many_rows=True),
    loss_metric("mae", lambda truth, predicted: np.mean(np.abs(truth - predicted))),
    Metric("spearman", _spearman, (-1, 1), needs_many_rows=True),
    calibration_metric(
        "calibration_slope", lambda truth, own: regress_quantity(truth, own[:, None]).values[0], ideal=1
    ),
    calibration_metric("calibration_intercept", lambda truth, predicted: np.mean(truth - predicted), ideal=0),
]


class RegressionAssessor(Assessor):
    """Scores predicted values, beside the training rows' mean."""

    names: ClassVar = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "spearman": "Spearman's correlation"}
    names |= {"calibration_slope": "calibration slope", "calibration_intercept": "calibration intercept"}
    baseline, estimator_type, stratifies, linear_model = "mean", "regressor", False, "linear"

    @property
    def targets(self) -> Sequence[str]:
        """The names of the columns of `y`, if it has several."""
        return () if self.y.ndim == 1 else self.study.targets or [str(at) for at in range(self.y.shape[1])]

    def metric(self, name: str) -> Metric:
        metric = next(one for one in _METRICS if one.name == name)
        if self.targets and not metric.is_loss:
            # The 0 that a constant scores would drag down the mean of the other targets.
            metric = replace(metric, is_defined=np.ptp, lack="there are not two different values")
        return self._for_targets(metric)

    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        return self._for_targets(wrap_function(function, name, np.arange(1.0, 13), np.arange(1.0, 13)))

    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        return Predictions(model.predict(X).reshape(self.y[rows].shape))

    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        counts = np.sum(~np.isnan(self.y[training]), axis=0)
        for at in np.flatnonzero((counts == 0) & ~np.isnan(self.y[rows]).all(axis=0)).tolist():
            raise DataError(
                f"In a split, only test rows have the target {self.targets[at]!r}, so it cannot be learned. "
                "Drop that target, or split the rows another way."
            )
        means = np.nansum(self.y[training], axis=0) / np.maximum(counts, 1)
        return Predictions(np.full(self.y[rows].shape, means))

    def regress(self, rows: Ints, columns: Floats) -> Effects:
        return regress_quantity(self.y[rows], columns)

    def persistence(self, order: Ints) -> float:
        """Of several targets, the first stands for all."""
        values = pd.DataFrame(self.y[order])[0].dropna()
        steps = np.diff(values)
        is_sorted = min(np.sum(steps > 0), np.sum(steps < 0)) <= len(order) / 20
        return 0.0 if is_sorted else float(values.rank().autocorr())

    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        columns = {"truth": self.y[rows], "prediction": found.predictions, "probability": found.probabilities}
        return {
            f"{title}_{name}" if name else title: values.reshape(len(rows), -1)[:, at]
            for at, name in enumerate(self.targets or [""])
            for title, values in columns.items()
            if values is not None
        }

    def _for_targets(self, metric: Metric) -> Metric:
        return metric.over_targets(self.targets) if self.targets else metric
