"""Probabilities from class scores, through one softmax temperature and perhaps an offset for each class."""

from dataclasses import dataclass

import numpy as np

from spanfuse.core.arrays import Floats, Ints

# The temperature is sought within this factor of the scores' spread, either way.
_SEARCH_RANGE = 1e3
# Scores that differ by no more than the rounding of code words must not be blown up into odds.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Pilot:
    """Class scores of rows that a fit did not see."""

    scores: Floats
    """A row for each sample, and a column for each class."""
    labels: Ints
    """Each row's true class, from 0."""
    weight: Floats
    """Each row's weight."""


def log_probabilities(scores: Floats, temperature: float) -> Floats:
    """The logarithm of a softmax.

    Parameters
    ----------
    scores : array
        A row for each sample, and a column for each class.
    temperature : float
        The scores are divided by it.

    Returns
    -------
    array
    """
    shifted = (scores - scores.max(axis=1, keepdims=True)) / temperature
    result: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return result


def cross_entropy(pilot: Pilot, temperature: float = 1.0) -> float:
    """The weighted mean of minus the log probability of the true class.

    Parameters
    ----------
    pilot : Pilot
        Class scores of rows that the model was not fitted on.
    temperature : float
        Of the softmax.

    Returns
    -------
    float
    """
    truth = log_probabilities(pilot.scores, temperature)[np.arange(len(pilot.labels)), pilot.labels]
    return -float(np.average(truth, weights=pilot.weight))


def fit_temperature(pilot: Pilot) -> float:
    """The softmax temperature with the least cross-entropy.

    Parameters
    ----------
    pilot : Pilot
        Class scores of rows that the model was not fitted on.

    Returns
    -------
    float
    """
    from scipy.optimize import minimize_scalar

    spread = pilot.scores.std(axis=1).mean()
    if spread <= _ROUNDING:
        return 1.0
    wanted = _wanted(pilot)

    def loss(log_factor: float) -> float:
        return -float(np.sum(wanted * log_probabilities(pilot.scores, spread * np.exp(log_factor))))

    bound = np.log(_SEARCH_RANGE)
    return float(spread * np.exp(minimize_scalar(loss, bounds=(-bound, bound), method="bounded").x))


def fit_offsets(pilot: Pilot) -> tuple[float, Floats]:
    """The softmax temperature and the class offsets with the least cross-entropy.

    Parameters
    ----------
    pilot : Pilot
        Class scores of rows that the model was not fitted on.

    Returns
    -------
    temperature : float
    offsets : array
        To add to each class's scores before the softmax.
    """
    from scipy.optimize import minimize

    present, labels = np.unique(pilot.labels, return_inverse=True)
    scores, offsets = pilot.scores[:, present], np.zeros(pilot.scores.shape[1])
    levels = np.average(scores, axis=0, weights=pilot.weight)
    spread = float((scores - levels).std(axis=1).mean())
    if len(present) < 2 or spread <= 1e-9 * np.abs(levels).max():
        return fit_temperature(pilot), offsets
    scores, wanted = (scores - levels) / spread, _wanted(Pilot(scores, labels, pilot.weight))

    def loss(point: Floats) -> tuple[float, Floats]:
        logs = log_probabilities(point[0] * scores + point[1:], 1.0)
        slopes = np.exp(logs) * wanted.sum(axis=1, keepdims=True) - wanted
        return -float(np.sum(wanted * logs)), np.append(np.vdot(slopes, scores), slopes.sum(axis=0))

    bounds = [(1 / _SEARCH_RANGE, _SEARCH_RANGE), *[(None, None)] * len(present)]
    start, options = np.append(1.0, np.zeros(len(present))), {"ftol": 1e-14, "gtol": 1e-9}
    point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    temperature = spread / float(point[0])
    # A class with no row among these keeps its place beside the others' mean.
    offsets[present] = temperature * point[1:] - levels
    offsets[present] -= offsets[present].mean()
    return temperature, offsets


def _wanted(pilot: Pilot) -> Floats:
    """The probabilities to aim for, times each row's share of the weight."""
    n_rows, n_classes = pilot.scores.shape
    # Laplace's rule of succession: no errors in n rows must not become certainty.
    doubt = 1 / (n_rows + 2)
    wanted = np.full(pilot.scores.shape, doubt / (n_classes - 1))
    wanted[np.arange(n_rows), pilot.labels] = 1 - doubt
    return np.asarray(wanted * (pilot.weight[:, None] / pilot.weight.sum()))
