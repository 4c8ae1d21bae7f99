"""Regression with any spec."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats
from spanfuse.data.streams import whole_target
from spanfuse.data.targets import as_weights, warn_if_reordered
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.blame import blames_file
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import REGRESSION


class Regressor(MultiOutputMixin, RegressorMixin, SpecEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that runs a spec, on one or several targets. The spec's codebook is ignored.

    Several targets may have NaN where a value is unknown. Those that are known for the same rows are learned
    together, and the others apart.

    It has the attributes of `Classifier`, less `classes_`.

    Parameters
    ----------
    spec, overrides, random_state, backend, verbose
        As in `Classifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from spanfuse import Regressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> Regressor("askf", random_state=0).fit(X[:300], y[:300]).predict(X[300:]).shape
    (142,)
    """

    _task: ClassVar[Task] = REGRESSION

    @blames_file
    def predict(self, X: Any) -> Floats:
        """A value for each row or, if `y` had two dimensions, a row of them."""
        predictions = self._decoded(X)
        return predictions[:, 0] if self._model.flat_target else predictions

    @blames_file
    def predict_interval(self, X: Any, confidence_level: float = 0.9) -> Floats:
        """An interval around each prediction, by conformal prediction.

        Parameters
        ----------
        X
            Rows like the training rows.
        confidence_level : float
            The share of the rows whose interval is to hold their target.

        Returns
        -------
        array
            A row for each sample, with the lower and the upper end. If `y` had two dimensions, there is a
            third axis for the targets.
        """
        limits, predictions = self._limits(X, confidence_level), self._decoded(X)
        ends = np.stack([predictions - limits, predictions + limits], axis=1)
        return ends[..., 0] if self._model.flat_target else ends

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as the mean over the targets, each on the rows for which it is known."""
        warn_if_reordered(y, X)
        check_is_fitted(self)
        predicted = self._decoded(X)
        truth = self._model.test_values(whole_target(X, y), predicted)
        weight = as_weights(sample_weight, len(predicted))
        columns = [(at, rows) for at, rows in enumerate(~np.isnan(truth.T)) if rows.any()]
        return float(
            np.mean(
                [
                    r2_score(truth[rows, at], predicted[rows, at], sample_weight=weight[rows])
                    for at, rows in columns
                ]
            )
        )
