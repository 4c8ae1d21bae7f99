"""The task of predicting one or several quantities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.data.follow_up import refuse_survival
from spanfuse.data.targets import as_quantities
from spanfuse.tasks.base import Offsets, Target, Task, measure_spread
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.conformity import Conformity
from spanfuse.tasks.metrics.regression import RegressionAssessor

# How far beyond the training targets a member of a blend may predict, as a share of their range.
_REACH = 0.25


class Regression(Task):
    """Scores are predictions in the user's units. Several quantities each count by their own variance."""

    assessor = RegressionAssessor
    default_loss, one_fold_from = "squared", 900

    def read(self, y: Any) -> Floats:
        refuse_survival(y)
        values = as_quantities(y)
        return values[:, 0] if np.asarray(y).ndim == 1 else values

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        return Target(values.reshape(len(values), -1), None, None, np.ones(len(values)), task=self)

    def loss(self, scores: Floats, y: Target) -> float:
        return float(np.average(np.sum(self.residuals(scores, y) ** 2, axis=1), weights=y.weight))

    def add_price(self, loss: float, price: float, y: Target) -> float:
        # Under normal errors, the log-likelihood is minus half their number times the logarithm of the loss.
        return loss * float(np.exp(2 * price / y.values.size))

    def residuals(self, scores: Floats, y: Target) -> Floats:
        deviation = measure_spread(y.values)[1]
        return np.asarray((scores - y.values) / np.where(deviation > 0, deviation, 1) / len(deviation) ** 0.5)

    def score(self, scores: Floats, y: Target) -> float:
        return 1 - self.loss(scores, y)

    def calibrate(self, scores: Floats, y: Target, offsets: Offsets = "none") -> Calibration:
        return Calibration(errors=Conformity.from_errors(np.abs(scores - y.values), None, y.groups))

    def score_clip(self, y: Target) -> ScoreClip:
        margin = _REACH * np.ptp(y.values, axis=0)
        return ScoreClip(low=y.values.min(axis=0) - margin, high=y.values.max(axis=0) + margin)


REGRESSION = Regression("regression")
