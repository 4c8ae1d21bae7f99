"""The probability from which the positive class is predicted."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Ints
from spanfuse.core.notes import warn
from spanfuse.errors import DataError
from spanfuse.estimators.model import Model
from spanfuse.tasks.softmax import log_probabilities


def with_threshold(model: Model, wanted: float | Mapping[Any, float] | None, labels: Ints | None) -> Model:
    """Settle a spec's `threshold`. `labels` has the classes of the rows that the calibration refers to."""
    if wanted is None:
        return model
    if model.learned is None or len(model.learned) != 2 or labels is None:
        raise DataError("A threshold is for one label of two classes.")
    if not isinstance(wanted, Mapping):
        return replace(model, threshold=wanted)
    ((name, rate),), at = wanted.items(), model.positive_position
    rows, scores = model.fitted.calibration.unseen or (np.zeros(0, np.intp), np.zeros((0, 2)))
    chances, is_case = np.exp(log_probabilities(scores, 1.0))[:, at], labels[rows] == at
    sign = 1 if name == "sensitivity" else -1
    own = np.sort(sign * chances[is_case == (sign > 0)])
    if not len(own):
        raise DataError(f"No threshold can be chosen for a {name}: no row of that class could be set aside.")
    # A new row is as likely to fall into any of the gaps among these, or beyond either end.
    n_missed = int((1 - rate) * (len(own) + 1) + 1e-9)
    if n_missed < 1:
        warn(
            f"{len(own)} rows of that class can vouch for a {name} of {len(own) / (len(own) + 1):.2f}, and "
            f"not {rate:g}."
        )
    cut = sign * own[max(n_missed, 1) - 1] * (1 - sign * 1e-9)
    if len(set(chances >= cut)) == 1:
        warn(f"A {name} of {rate:g} is reached only by predicting one class for every row.")
    return replace(model, threshold=float(np.clip(cut, 1e-300, 1 - 1e-15)))
