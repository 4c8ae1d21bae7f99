"""Probabilities from class scores, through one softmax temperature."""

import numpy as np

from spanfuse.arrays import Floats
from spanfuse.contracts.head import Pilot

# The temperature is sought within this factor of the scores' spread, either way.
_SEARCH_RANGE = 1e3


def log_probabilities(scores: Floats, temperature: float) -> Floats:
    shifted = (scores - scores.max(axis=1, keepdims=True)) / temperature
    result: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return result


def cross_entropy(pilot: Pilot, temperature: float = 1.0) -> float:
    truth = log_probabilities(pilot.scores, temperature)[np.arange(len(pilot.labels)), pilot.labels]
    return -float(np.average(truth, weights=pilot.weight))


def fit_temperature(pilot: Pilot) -> float:
    """The temperature with the least cross-entropy on rows that the head did not see."""
    from scipy.optimize import minimize_scalar

    n_rows, n_classes = pilot.scores.shape
    spread = pilot.scores.std(axis=1).mean()
    if spread == 0:
        return 1.0
    # Laplace's rule of succession: no errors in n rows must not become certainty.
    doubt = 1 / (n_rows + 2)
    wanted = np.full(pilot.scores.shape, doubt / (n_classes - 1))
    wanted[np.arange(n_rows), pilot.labels] = 1 - doubt
    wanted *= pilot.weight[:, None] / pilot.weight.sum()

    def loss(log_factor: float) -> float:
        return -float(np.sum(wanted * log_probabilities(pilot.scores, spread * np.exp(log_factor))))

    bound = np.log(_SEARCH_RANGE)
    return float(spread * np.exp(minimize_scalar(loss, bounds=(-bound, bound), method="bounded").x))
