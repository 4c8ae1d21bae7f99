"""What turns a model's scores into probabilities, prediction sets, intervals and survival curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Array, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.tasks.conformity import Conformity
from spanfuse.tasks.hazard import Hazard


@dataclass(frozen=True)
class Calibration(Fitted):
    """What a fit learned from rows that it had not seen. `Task.calibrate` makes it; any part may be None."""

    temperature: float | None = None
    """What the scores are divided by, to give the logits of the classes or log hazard ratios."""
    offsets: Floats | None = None
    """Added to the class scores before that, where class weights did too little in the fit itself."""
    errors: Conformity | None = None
    """The errors on those rows, for prediction sets and intervals."""
    hazard: Hazard | None = None
    """In survival, the baseline hazard, which turns log hazard ratios into curves."""
    unseen: tuple[Ints, Floats] | None = None
    """For classes, the `Target.positions()` of those rows and their calibrated scores."""
    risk_cuts: Floats | None = None
    """In survival, the log hazard ratios that part those rows into thirds."""

    def without_rows(self) -> "Calibration":
        return replace(self, unseen=None)


@dataclass(frozen=True)
class ScoreClip(Fitted):
    """Limits on scores, which keep one member of a blend from running away on an odd row."""

    log_odds: float = np.inf
    """How far a class's score may lie below the highest."""
    low: Floats | None = None
    """For scores other than those of classes, each column's least value."""
    high: Floats | None = None
    """And each column's greatest."""

    def __call__(self, scores: Array, xp: Any = np, to_device: Any = np.asarray) -> Array:
        if self.low is not None:
            return xp.minimum(xp.maximum(scores, to_device(self.low)), to_device(self.high))
        raised = xp.maximum(scores, xp.max(scores, axis=1, keepdims=True) - self.log_odds)
        return raised - xp.mean(raised - scores, axis=1, keepdims=True)
