"""Sample weight evolution (AHSE, Algorithm 3)."""

from typing import ClassVar

import numpy as np

from spanfuse.api import Floats, Target, log_probabilities
from spanfuse_plugins.ahse.kinds import Reweighter

_LEAST_ERROR = 1e-10


class AdaBoost(Reweighter):
    """SWE: AdaBoost.M2's update on the plain softmax of the class scores or, in regression, AdaBoost.R2's."""

    name: ClassVar[str] = "adaboost"

    def update(self, scores: Floats, y: Target, state: Floats | None) -> tuple[Floats, Floats]:
        """The state is a weight for each pair of a row and a wrong class, or in regression for each row."""
        if y.labels is None:
            spans = np.ptp(y.values, axis=0)
            errors = (scores - y.values) / np.where(spans > 0, spans, 1)
            misses = np.linalg.norm(errors, axis=1, keepdims=True)
            losses, first = misses / (misses.max() or 1), y.weight[:, None]
        else:
            probabilities = np.exp(log_probabilities(scores, 1.0))
            losses = (1 - probabilities[np.arange(len(y)), y.labels][:, None] + probabilities) / 2
            first = y.weight[:, None] * (np.arange(scores.shape[1]) != y.labels[:, None])
        weights = first if state is None else state
        # At an error of a half the weights stay. Beyond it they would move to the rows that are right.
        error = np.clip(np.sum(weights * losses) / weights.sum(), _LEAST_ERROR, 0.5)
        weights = weights * (error / (1 - error)) ** (1 - losses)
        weights /= weights.sum()
        return weights.sum(axis=1), weights
