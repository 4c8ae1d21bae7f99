"""Sample weight evolution (AHSE, Algorithm 3)."""

from typing import ClassVar

import numpy as np

from spanfuse.api import Floats, Reweighter, Target, log_probabilities

_LEAST_ERROR = 1e-10


class AdaBoost(Reweighter):
    """AdaBoost.M2's update (SWE), on the plain softmax of the class scores."""

    name: ClassVar[str] = "adaboost"
    tasks: ClassVar[frozenset[str]] = frozenset({"classification"})

    def update(self, scores: Floats, y: Target, state: Floats | None) -> tuple[Floats, Floats]:
        """The state is a weight for each pair of a row and a wrong class."""
        rows = np.arange(len(y))
        if state is None:
            state = np.repeat(y.weight[:, None], scores.shape[1], axis=1)
            state[rows, y.labels] = 0
        probabilities = np.exp(log_probabilities(scores, 1.0))
        lead = probabilities[rows, y.labels][:, None] - probabilities
        error = np.clip(np.sum(state * (1 - lead)) / (2 * state.sum()), _LEAST_ERROR, 1 - _LEAST_ERROR)
        pairs = state * (error / (1 - error)) ** ((1 + lead) / 2)
        pairs /= pairs.sum()
        return pairs.sum(axis=1), pairs
