"""Judge out-of-fold scores, and weigh several of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import (
    Floats,
    Hazard,
    Pilot,
    Target,
    brier_errors,
    concordance,
    fit_temperature,
    log_probabilities,
)
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.heads.fusion.selection import Restraint

# A member with less weight is not worth its refit and its time in every prediction.
_LEAST_WEIGHT = 0.03
_DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class Performance:
    """How out-of-fold class scores or predictions compare with the truth."""

    scores: Floats
    """Class scores and risks are divided by `temperature`. All kinds are restrained."""
    temperature: float
    errors: Floats
    """Of the probabilities, or of the predictions in deviations of the target; weighted, and flat."""
    score: float
    """Accuracy, R2 or Harrell's C."""

    @classmethod
    def of(cls, scores: Floats, truth: Target, restraint: Restraint) -> Self:
        roots = np.sqrt(truth.weight / truth.weight.sum())[:, None]
        if known := truth.follow_up:
            hazard, times = Hazard.of(scores[:, 0], truth), np.quantile(known.time[known.event], _DECILES)
            errors = roots * brier_errors(
                hazard.survival(scores[:, 0], times, known.stratum), times, known, known
            )
            score = np.nan_to_num(concordance(scores[:, 0], known, truth.weight), nan=0.5)
            return cls(
                restraint(scores / hazard.temperature),
                hazard.temperature,
                errors.ravel() / np.sqrt(len(times)),
                float(score),
            )
        if truth.labels is None:
            scores, deviation = restraint(scores), moments(truth.values)[1]
            errors = roots * (scores - truth.values) / np.where(deviation > 0, deviation, 1)
            errors /= np.sqrt(len(deviation))
            return cls(scores, 1.0, errors.ravel(), 1 - float(np.sum(errors**2)))
        temperature = fit_temperature(Pilot(scores, truth.labels, truth.weight))
        scores = restraint(scores / temperature)
        errors = np.exp(log_probabilities(scores, 1.0))
        errors[np.arange(len(errors)), truth.labels] -= 1
        accuracy = float(np.average(scores.argmax(axis=1) == truth.labels, weights=truth.weight))
        return cls(scores, temperature, (roots * errors).ravel(), accuracy)

    @property
    def loss(self) -> float:
        """The Brier score, or 1 - R2."""
        return float(self.errors @ self.errors)


def blend_weights(errors: Floats, shrinkage: float) -> Floats:
    """On the simplex, the w with the least |w errors|^2 + shrinkage * (the best row's loss) * |w|^2."""
    from scipy.optimize import nnls

    gram = errors @ errors.T
    gram /= max(gram.diagonal().min(), 1e-12 * gram.diagonal().max()) or 1
    # The simplex's minimiser is, rescaled, that of w' G w - 2 sum(w) over all w >= 0.
    ridge = shrinkage + 1e-10 * gram.diagonal() + 1e-12
    lower = np.linalg.cholesky(gram + np.diag(ridge))
    weights: Floats = nnls(lower.T, np.linalg.solve(lower, np.ones(len(gram))))[0]
    return weights / float(weights.sum())


def pruned(weights: Floats) -> Floats:
    kept = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights, 0)
    return kept / float(kept.sum())
