"""Regression with any spec."""

from typing import Any, ClassVar

from sklearn.base import MultiOutputMixin, RegressorMixin

from spanfuse.arrays import Floats
from spanfuse.contracts.target import Target
from spanfuse.data.streams import whole_target
from spanfuse.data.targets import as_quantities, check_length
from spanfuse.estimators.base import SpecEstimator


class Regressor(MultiOutputMixin, RegressorMixin, SpecEstimator):  # type: ignore[misc]
    """A scikit-learn regressor that runs a spec, on one or several targets.

    The parameters and attributes are those of `Classifier`, less `class_weight` and `classes_`.
    The spec's codebook is ignored.
    """

    _task: ClassVar[str] = "regression"

    def predict(self, X: Any) -> Floats:
        predictions = self._decoded(X)
        return predictions[:, 0] if self._model.flat_target else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as the mean over the targets."""
        return float(super().score(X, whole_target(X, y), sample_weight))

    def _target(self, y: Any, weight: Floats, known: object = None) -> tuple[Target, None, None]:
        values = as_quantities(y)
        check_length(values[:, 0], len(weight), "y")
        return Target(values, None, None, weight), None, None
