"""The model that `select` fits: a blend in which no member's scores can run away."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from spanfuse.api import Array, Backend, Bound, Calibration, Floats, ScoreClip, Views, chained, scaled_bound
from spanfuse_plugins.heads.fusion.base import Fusion, ScaledMember


@dataclass(frozen=True)
class ClippedMember(ScaledMember):
    """A member at its own temperature, whose scores are then held within limits."""

    clip: ScoreClip = field(kw_only=True)

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.clip(super().scores(x, backend), backend.xp, backend.asarray)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        if not self.member.decodes_linearly:
            return super().terms(x, backend)
        free = super().scores(x, backend)
        return {**super().terms(x, backend), "limit": self.clip(free, backend.xp, backend.asarray) - free}

    def bound(self, x: Views, backend: Backend) -> Bound:
        # Every class score may follow the highest.
        n_classes = len(self.member.outer.matrix) if self.member.outer else 1
        return chained(super().bound(x, backend), scaled_bound(n_classes**0.5))


@dataclass(frozen=True)
class SelectedBlend(Fusion):
    """The weighted mean of the members, which the same folds have calibrated."""

    bias: Floats | None = None
    calibration: Calibration | None = None

    def scores(self, x: Views, backend: Backend) -> Array:
        scores = super().scores(x, backend)
        return scores if self.bias is None else scores + backend.asarray(self.bias)

    def own_calibration(self) -> Calibration | None:
        return self.calibration
