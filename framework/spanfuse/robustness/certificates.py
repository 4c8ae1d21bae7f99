"""How far each row, or the weights, can move before a prediction could change (AHSE, Corollaries 1 and 2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Floats
from spanfuse.core.progress import waiting
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.robustness.trial import checked_model
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.tasks.code import Code

# Radii are sought between 2 to the minus and plus this.
_EXPONENT_RANGE, _BISECTIONS = 200.0, 50


@dataclass(frozen=True)
class Certificate:
    """For each row, its prediction and the changes that cannot flip it."""

    prediction: NDArray[Any]
    """The class."""
    input_radius: Floats
    """Corollary 2: the row's tables may move by less than this Euclidean distance, in X's units."""
    weight_radius: Floats
    """Corollary 1: every weight matrix and bias may move at once by less than this, in spectral norm."""
    slack: Floats
    """How far the head's outputs may move, in Euclidean norm."""
    distance: Floats
    """From the predicted class's code word to the nearest other, over the root of the code's length."""
    uncertainty: Floats
    """From the head's outputs to that code word, likewise. The paper needs it under half the distance."""
    min_distance: float
    """The least `distance` of any class."""


def certify(model: SpecEstimator, X: Any) -> Certificate:
    """Certify a classifier's predictions. The bounds are sound in exact arithmetic, and not tight.

    Parameters
    ----------
    model : Classifier
        Fitted, and made of parts that state a `bound`, as those of `bls` and `ahse` do.
    X
        Rows, as for `predict`.

    Returns
    -------
    Certificate
    """
    known = checked_model(model)._model
    if not (code := known.fitted.decoder):
        raise SpecError("A certificate says that a class cannot flip, so it needs a Classifier of one label.")
    prediction = model.predict(X)
    with waiting("certificates"):
        figures = np.hstack([_certified(known.fitted, code, x, backend) for x, backend in model._batches(X)])
    return Certificate(prediction, *figures, min_distance=float(code.distances().min()))  # type: ignore[misc]


def _certified(fitted: FittedSpec, code: Code, x: Views, backend: Backend) -> Floats:
    bound, outputs = fitted.head_bound(x, backend), fitted.head_scores(x, backend)
    decoded = backend.to_numpy(fitted.decode(outputs, backend))
    slack, best, still = code.slack(decoded), decoded.argmax(axis=1), np.zeros(len(x))
    uncertainty = np.sqrt(np.mean((backend.to_numpy(outputs) - code.matrix[best]) ** 2, axis=1))
    input_radius = _largest(lambda radius: bound(radius, still), slack)
    weight_radius = _largest(lambda radius: bound(still, radius), slack)
    return np.array([input_radius, weight_radius, slack, code.distances()[best], uncertainty])


def _largest(moved: Callable[[Floats], Floats], slack: Floats) -> Floats:
    """Find each row's largest radius at which the outputs move by less than the slack, or else 0."""
    low, high = np.full(len(slack), -_EXPONENT_RANGE), np.full(len(slack), _EXPONENT_RANGE)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_safe = moved(2**middle) < slack
            low, high = np.where(is_safe, middle, low), np.where(is_safe, high, middle)
    return np.where(low > -_EXPONENT_RANGE, 2**low, 0.0)
