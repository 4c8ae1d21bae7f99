"""A weighted vote among member specs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import PositiveFloat

from spanfuse.api import Array, Backend, Bound, Context, FittedSpec, Scorer, SpecError, Target, Views, only_in
from spanfuse_plugins.heads.fusion.base import Fusion, FusionHead, ScaledMember, mixers, reports

# Far below any one vote, so that it decides only a tie.
_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class Ballot(Scorer):
    """A member's probabilities, or 1 for the class that it predicts."""

    member: FittedSpec
    is_hard: bool

    def scores(self, x: Views, backend: Backend) -> Array:
        xp, decoded = backend.xp, self.member.decoded(x, backend)
        behind = decoded - xp.max(decoded, axis=1, keepdims=True)
        odds = xp.exp(behind / self.member.temperature)
        probabilities = odds / xp.sum(odds, axis=1, keepdims=True)
        if not self.is_hard:
            return probabilities
        best = xp.astype(behind == 0, xp.float64)
        return best / xp.sum(best, axis=1, keepdims=True) + _TIE_BREAK * probabilities

    def bound(self, x: Views, backend: Backend) -> Bound:
        raise SpecError("A vote by labels or probabilities has no certificate. One with `by: scores` does.")


class Vote(FusionHead):
    """The weighted mean of the members' class scores, probabilities or labels, or of their predictions."""

    name: ClassVar[str] = "vote"
    acts_only: ClassVar[dict[str, Any]] = {
        "by": only_in("classification"),
    }

    by: Literal["scores", "probabilities", "labels"] = "scores"
    """Scores are first brought to one spread. Probabilities cost each member's calibration."""
    weights: dict[str, PositiveFloat] | None = None
    """By member. One that is not named has weight 1."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        members = self.fused(x, y, ctx, calibrated=self.by == "probabilities")
        parts = {
            name: Ballot(member.fitted, self.by == "labels")
            if self.by != "scores" and member.fitted.decoder
            else ScaledMember.evened(member, y)
            for name, member in members.items()
        }
        weights = {name: (self.weights or {}).get(name, 1.0) for name in members}
        shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        return Fusion(parts, mixers(shares, y), {**reports(members), "member_weights": shares})
