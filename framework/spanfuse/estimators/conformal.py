"""The limits behind prediction sets and intervals, and why a model may have none."""

import math
from collections.abc import Sequence

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.errors import DataError, counted
from spanfuse.estimators.model import Model
from spanfuse.specs.fitted_spec import FittedSpec


def error_limits(
    model: Model, fitted: FittedSpec, level: float, labels: Sequence[int | None], shortfalls: dict[str, None]
) -> Floats:
    """For each label, or each target. A limit for which the rows are too few is infinite, and is told of."""
    if (errors := fitted.calibration.errors) is None:
        raise DataError(
            "This model has no errors on unseen rows, which prediction sets and intervals need. It was saved "
            "without them, had `calibrate: false`, had too few rows for folds, or has gained classes since. "
            "Fit it anew."
        )
    limits = []
    for label in labels:
        limit, n_units = errors.limit(level, label)
        limits.append(limit)
        if np.isinf(limit).any():
            unit, needed = "row" if errors.weights is None else "group", math.ceil(level / (1 - level) - 1e-9)
            if (classes := model.learned_classes) is None:
                whose, outcome = "", "the intervals are infinite"
            elif label is None:
                whose, outcome = "", "every set has every class"
            else:
                whose = f" of the class {classes.tolist()[label]!r}"
                outcome = "it is in every set"
            shortfalls[
                f"A confidence level of {level:g} needs {counted(needed, unit)}{whose} to calibrate on. "
                f"There were {n_units}, so {outcome}."
            ] = None
    return np.concatenate(limits)
