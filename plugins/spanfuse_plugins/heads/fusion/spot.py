"""SPOT: the members' outputs, weighted and fed to a small model of their own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    DenseTable,
    FittedSpec,
    Floats,
    HeldOut,
    Ints,
    Map,
    Scorer,
    Spec,
    Target,
    Views,
    in_batches,
    slot,
)
from spanfuse_plugins.encoders.standardize import Standardize
from spanfuse_plugins.encoders.tables import drawn_rows
from spanfuse_plugins.heads.fusion.base import Fusion, FusionHead, ScaledMember, mixers, reports

_CIRCUIT = {"encoders": [{"use": "enhance", "width": 200, "precision": "double"}], "head": "ridge"}


@dataclass(frozen=True)
class Outputs(Map):
    """A view for each member: its opinion, times its share."""

    opinions: Mapping[str, ScaledMember]
    shares: Mapping[str, float]

    def transform(self, x: Views, backend: Backend) -> Views:
        decoded = {name: opinion.member.decoded(x, backend) for name, opinion in self.opinions.items()}
        return self.of(decoded, backend)

    def of(self, decoded: Mapping[str, Floats], backend: Backend) -> Views:
        """Make the views from each member's class scores or predictions."""
        views = {}
        for name, opinion in self.opinions.items():
            scores = opinion.of(backend.asarray(decoded[name]), backend.xp)
            views[name] = DenseTable(self.shares[name] * scores)
        return Views(views)

    def bound(self, x: Views, backend: Backend) -> Bound:
        bounds = [(self.shares[name], opinion.bound(x, backend)) for name, opinion in self.opinions.items()]
        return lambda shift, noise: np.linalg.norm(
            [share * bound(shift, noise) for share, bound in bounds], axis=0
        )


@dataclass(frozen=True)
class Circuit(Scorer):
    """It is not linear, so its terms are those of the members' mean and what it adds to that."""

    network: FittedSpec
    mixers: Mapping[str, Floats]
    findings: Mapping[str, Any]

    def scores(self, x: Views, backend: Backend) -> Array:
        return self.network.scores(x, backend)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        mean = self._mean()
        return {**mean.terms(x, backend), "fusion": self.scores(x, backend) - mean.scores(x, backend)}

    def anchors(self) -> Mapping[str, Ints]:
        return self._mean().anchors()

    def bound(self, x: Views, backend: Backend) -> Bound:
        return self.network.bound(x, backend)

    def report(self) -> Mapping[str, Any]:
        return self.findings

    def _mean(self) -> Fusion:
        (outputs,) = self.network.maps
        assert isinstance(outputs, Outputs)
        return Fusion(outputs.opinions, self.mixers, {})


class Spot(FusionHead):
    """SPOT: a small model on the members' outputs. Without held-out rows it is their mean."""

    name: ClassVar[str] = "spot"
    search_space: ClassVar = {"circuit": None}
    acts_only: ClassVar[dict[str, Any]] = {
        "weighting, circuit, rows, compare": (
            "with validation rows, which `hold_out_from: 0` always sets aside",
            lambda _, use: use.holds_out,
        ),
        "rows, compare": ("with a `circuit`", lambda self, _: self.circuit),
    }

    weighting: Literal["deviation", "loss"] = "deviation"
    """Bring the class scores to one spread or, as in the paper, divide raw ones by their held-out loss."""
    circuit: Spec | None = slot(_CIRCUIT)
    """Fitted on the members' outputs for the training rows, which it sees as one view each."""
    rows: Annotated[int, Field(ge=2)] | None = 10_000
    """The most training rows that the circuit is fitted on."""
    compare: bool = True
    """Whether the weighted mean is used instead, if the circuit does no better on the held-out rows."""

    def needs_held_out(self) -> bool:
        fuses = len(self.only or self.members) > 1 and (self.circuit is not None or self.weighting == "loss")
        return fuses or any(member.needs_held_out() for member in self.members.values())

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        members, backend, held_out = self.fused(x, y, ctx), ctx.backend, y.held_out
        opinions = {name: ScaledMember.evened(member, y) for name, member in members.items()}
        shares = dict.fromkeys(members, 1 / len(members))
        if held_out is None or len(members) == 1:
            return Fusion(
                opinions, mixers(shares, y), {**reports(members), "member_weights": shares, "fusion": "mean"}
            )
        unseen = {
            name: in_batches(member.fitted.decoded, held_out.x, backend) for name, member in members.items()
        }
        if self.weighting == "loss":
            opinions = {name: ScaledMember(member.fitted) for name, member in members.items()}
            # For two members this is Eq. 20.
            trust = {name: 1 / max(y.task.loss(scores, held_out.y), 1e-12) for name, scores in unseen.items()}
            shares = {name: value / sum(trust.values()) for name, value in trust.items()}
        outputs = Outputs(opinions, shares)
        mean = np.sum(
            [shares[name] * opinions[name].of(scores, np) for name, scores in unseen.items()], axis=0
        )
        merits = {"mean": y.task.score(mean, held_out.y)}
        findings = {**reports(members), "member_weights": shares, "held_out_scores": merits}
        if self.circuit is not None:
            rows = drawn_rows(len(y), self.rows or len(y), ctx.child("rows").rng())
            inputs = outputs.of({name: member.scores_of(rows) for name, member in members.items()}, backend)
            validation = HeldOut(outputs.of(unseen, backend), held_out.y)
            # Predictions of quantities come in the targets' units.
            encoders = [*([] if y.code else [Standardize(robust=False)]), *self.circuit.encoders]
            spec = self.circuit.uncalibrated().model_copy(update={"encoders": encoders})
            with ctx.progress.task("circuit"):
                circuit = spec.fit(inputs, replace(y.take(rows), held_out=validation), ctx.child("circuit"))
            merits["circuit"] = y.task.score(in_batches(circuit.decoded, validation.x, backend), held_out.y)
            if merits["circuit"] > merits["mean"] or not self.compare:
                network = FittedSpec((outputs,), circuit)
                return Circuit(network, mixers(shares, y), findings | {"fusion": "circuit"})
        return Fusion(opinions, mixers(shares, y), findings | {"fusion": "mean"})
