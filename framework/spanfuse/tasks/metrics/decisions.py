"""The metrics of a test for one class against another. Each takes whether the rows are cases."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from spanfuse.core.arrays import Bools, Floats
from spanfuse.tasks.likelihood import regress_cases
from spanfuse.tasks.metrics.metric import Metric, calibration_metric

_SUREST = 1e-12


def log_odds(chances: Floats) -> Floats:
    """Return the logits, which are finite even for certainties."""
    return np.asarray(logit(chances.clip(_SUREST, 1 - _SUREST)))


def _share_right(name: str, among: Any) -> Metric:
    def score(is_case: Bools, is_called: Bools) -> float:
        own = among(is_case, is_called)
        return float(np.mean(is_case[own] == is_called[own])) if own.any() else np.nan

    return Metric(name, score, among=among)


def _slope(is_case: Bools, chances: Floats) -> float:
    return float(regress_cases(is_case, log_odds(chances)[:, None]).values[0])


def _intercept(is_case: Bools, chances: Floats) -> float:
    """Return what must be added to the log odds for as many cases to be expected as were seen."""
    from scipy.optimize import brentq

    if is_case.all() or not is_case.any():
        return np.nan
    scores = log_odds(chances)
    return float(brentq(lambda shift: expit(scores + shift).sum() - is_case.sum(), -60, 60))


DECISION_METRICS = [
    _share_right("sensitivity", lambda is_case, _: is_case),
    _share_right("specificity", lambda is_case, _: ~is_case),
    _share_right("ppv", lambda _, is_called: is_called),
    _share_right("npv", lambda _, is_called: ~is_called),
    calibration_metric("calibration_slope", _slope, needs_probabilities=True, ideal=1),
    calibration_metric("calibration_intercept", _intercept, needs_probabilities=True, ideal=0),
]
