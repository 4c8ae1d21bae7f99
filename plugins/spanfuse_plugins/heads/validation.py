"""Judge scores on rows whose targets are known."""

import numpy as np

from spanfuse.api import Backend, Floats, Pilot, Target, cross_entropy, fit_temperature
from spanfuse_plugins.encoders.statistics import moments


def decoded(scores: Floats, y: Target, backend: Backend) -> Floats:
    """Class scores from code scores. Predictions stay as they are."""
    return scores if y.code is None else backend.to_numpy(y.code.decode(backend.asarray(scores), backend))


def squared_error(scores: Floats, y: Target) -> float:
    """Sum over the columns. Several quantities each count relative to their own variance."""
    errors = np.average((scores - y.values) ** 2, axis=0, weights=y.weight)
    if y.labels is None and len(errors) > 1:
        errors /= np.where((deviations := moments(y.values)[1]) > 0, deviations, np.inf) ** 2
    return float(errors.sum())


def merit(class_scores: Floats, y: Target) -> float:
    """Accuracy or, for predictions, the squared error negated."""
    if y.labels is None:
        return -squared_error(class_scores, y)
    return float(np.average(class_scores.argmax(axis=1) == y.labels, weights=y.weight))


def loss(class_scores: Floats, y: Target, calibrated: bool) -> float:
    """Cross-entropy, at the best temperature or at 1; for predictions, the squared error."""
    if y.labels is None:
        return squared_error(class_scores, y)
    pilot = Pilot(class_scores, y.labels, y.weight)
    return cross_entropy(pilot, fit_temperature(pilot) if calibrated else 1.0)
