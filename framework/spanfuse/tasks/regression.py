"""The task of predicting one or several quantities."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, number_by_appearance
from spanfuse.data.survival_records import refuse_survival
from spanfuse.data.targets import as_quantities
from spanfuse.errors import DataError
from spanfuse.tasks.base import Offsets, Part, Target, Task, measure_spread
from spanfuse.tasks.calibration import Calibration, ScoreClip
from spanfuse.tasks.conformity import Conformity
from spanfuse.tasks.metrics.regression import RegressionAssessor

# How far beyond the training targets a member of a blend may predict, as a share of their range.
_REACH = 0.25


class Regression(Task):
    """Scores are predictions in the user's units. Several quantities each count by their own variance.

    Several quantities may have gaps. Those that are known for the same rows are then learned together.
    """

    assessor = RegressionAssessor
    default_loss, one_fold_from = "squared", 900

    def read(self, y: Any) -> Floats:
        refuse_survival(y)
        values = as_quantities(y)
        return values[:, 0] if np.asarray(y).ndim == 1 else values

    def target(self, values: NDArray[Any], classes: NDArray[Any] | None = None) -> Target:
        return Target(values.reshape(len(values), -1), None, None, np.ones(len(values)), task=self)

    def divide(self, y: Target) -> list[Part]:
        if (known := ~np.isnan(y.values)).all():
            return []
        patterns, parts = number_by_appearance(np.unique(known, axis=1, return_inverse=True)[1].ravel()), []
        for columns in (np.flatnonzero(patterns == at) for at in range(patterns.max() + 1)):
            if len(rows := np.flatnonzero(known[:, columns[0]])) < 2:
                raise DataError(
                    f"Column {columns[0]} of y (counting from 0) has fewer than two values to learn."
                )
            target = replace(self.target(y.values[np.ix_(rows, columns)]), weight=y.weight[rows])
            parts.append(Part.of(y, rows, target, np.eye(len(patterns))[columns]))
        return parts

    def loss(self, scores: Floats, y: Target) -> float:
        return mean_over_known(self.residuals(scores, y) ** 2 * y.values.shape[1], y)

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

    def recalibrate(self, scores: Floats, y: Target) -> Calibration:
        shifts = np.average(y.values - scores, 0, y.weight)
        return replace(self.calibrate(scores + shifts, y), offsets=shifts)

    def score_clip(self, y: Target) -> ScoreClip:
        margin = _REACH * np.ptp(y.values, axis=0)
        return ScoreClip(low=y.values.min(axis=0) - margin, high=y.values.max(axis=0) + margin)


def mean_over_known(losses: Floats, y: Target) -> float:
    """Average a loss over the rows for which each column is known, and then over the columns."""
    known = ~np.isnan(y.values)
    totals = y.weight @ known
    return float(np.mean((y.weight @ np.where(known, losses, 0))[totals > 0] / totals[totals > 0]))


REGRESSION = Regression("regression")
