"""The model that `select` fits: a blend in which no member's scores can run away."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Conformity,
    Fitted,
    Floats,
    Hazard,
    Target,
    Views,
    chained,
    scaled_bound,
)
from spanfuse_plugins.heads.fusion.base import Fusion, Opinion

# How far beyond the training targets a member may predict, as a share of their range.
_REACH = 0.25


@dataclass(frozen=True)
class Restraint(Fitted):
    """Log odds and risks go no further than the rows can vouch for, nor values far past the targets."""

    log_odds: float = np.inf
    low: Floats | None = None
    high: Floats | None = None

    @classmethod
    def of(cls, y: Target) -> Self:
        if y.code is not None:
            return cls(float(np.log((len(y) + 2) * (len(y.code.matrix) - 1))))
        if y.follow_up:
            limit = np.log([len(y) + 2.0])
            return cls(low=-limit, high=limit)
        margin = _REACH * np.ptp(y.values, axis=0)
        return cls(low=y.values.min(axis=0) - margin, high=y.values.max(axis=0) + margin)

    def __call__(self, scores: Array, xp: Any = np, to_device: Any = np.asarray) -> Array:
        if self.low is not None:
            return xp.minimum(xp.maximum(scores, to_device(self.low)), to_device(self.high))
        raised = xp.maximum(scores, xp.max(scores, axis=1, keepdims=True) - self.log_odds)
        return raised - xp.mean(raised - scores, axis=1, keepdims=True)


@dataclass(frozen=True)
class RestrainedOpinion(Opinion):
    restraint: Restraint = Restraint()

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.restraint(super().scores(x, backend), backend.xp, backend.asarray)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        if not self._is_linear():
            return super().terms(x, backend)
        free = super().scores(x, backend)
        return {
            **super().terms(x, backend),
            "limit": self.restraint(free, backend.xp, backend.asarray) - free,
        }

    def bound(self, x: Views, backend: Backend) -> Bound:
        # Every class score may follow the highest.
        n_classes = 1 if self.member.outer is None else len(self.member.outer.matrix)
        return chained(super().bound(x, backend), scaled_bound(n_classes**0.5))


@dataclass(frozen=True)
class Selection(Fusion):
    calibrated: bool = False
    bias: Floats | None = None
    errors: Conformity | None = None
    hazard: Hazard | None = None

    def scores(self, x: Views, backend: Backend) -> Array:
        scores = super().scores(x, backend)
        return scores if self.bias is None else scores + backend.asarray(self.bias)

    def is_calibrated(self) -> bool:
        return self.calibrated

    def conformity(self) -> Conformity | None:
        return self.errors

    def calibrated_hazard(self) -> Hazard | None:
        return self.hazard
