"""AHSE's deep ensemble (A.12), for any member."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import (
    Backend,
    Context,
    Encoded,
    FittedSpec,
    Forms,
    Handover,
    Head,
    Map,
    Scorer,
    Spec,
    Target,
    Views,
    in_batches,
    slot,
)
from spanfuse_plugins.ahse import Plan, Reweighter, Schedule
from spanfuse_plugins.ahse.series import Series
from spanfuse_plugins.encoders.pick import Picked
from spanfuse_plugins.encoders.tables import Columns
from spanfuse_plugins.heads.blend import Blend
from spanfuse_plugins.heads.fusion.base import ScaledMember, mixers, reports


def _table_name(others: Collection[str]) -> str:
    return "tables" if "X" in others else "X"


@dataclass(frozen=True)
class LeadingBesideOthers(Map):
    """The tables' leading columns as one view, and the other views as they are."""

    width: int

    def transform(self, x: Views, backend: Backend) -> Views:
        others = {name: view for name, view in x.items() if view.form != "table"}
        if not self.width:
            return x
        leading = Columns(_table_name(others), np.arange(self.width)).transform(x, backend)
        return Views(dict(leading.items()) | others)


class Boost(Head):
    """Fit one spec round after round, on ever fewer of the leading columns and with evolving row weights.

    The rounds are averaged, each weighted by the inverse of its held-out loss if there are held-out rows.
    Put `feature-priority` before it, so that the leading columns are the best.
    """

    name: ClassVar[str] = "boost"

    member: Spec = slot({"head": "mlp"})
    """What each round fits. It sees the tables' columns as one view, `X`, and any other views whole."""
    rounds: PositiveInt = 5
    """The most rounds."""
    schedule: Schedule = slot("auto")
    """How many columns each round sees. `auto` rehearses with small broad networks, not the member."""
    reweight: Reweighter | None = slot("adaboost")
    """Changes the rows' weights after each round (SWE)."""

    def needs_held_out(self) -> bool:
        return self.rounds > 1 or self.member.needs_held_out()

    def check_views(self, forms: Forms) -> None:
        others = {name: form for name, form in forms.items() if form != "table"}
        self.member.check_views(others if others == forms else {_table_name(others): "table", **others})

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        backend, member = ctx.backend, self.member.uncalibrated()
        tables = tuple(name for name, form in x.forms.items() if form == "table")
        plan = Plan([0] * self.rounds)
        if tables:
            stand_in = Series(rounds=self.rounds, schedule=self.schedule)
            plan = stand_in.plan_rounds(replace(Encoded(x, y).mapped(Picked(tables), backend), maps=()), ctx)
        members, parts, trust, weight, state = {}, {}, {}, y.weight, None
        for at, width in enumerate(plan.widths, 1):
            name = f"round {at}"
            has_others = len(tables) < len(x.forms)
            leading = LeadingBesideOthers(width) if has_others else Columns("X", np.arange(width))
            layers = Encoded(x, replace(y, weight=weight)).mapped(leading, backend)
            with ctx.progress.task(name):
                members[name] = Handover(member.fit(layers.x, layers.y, ctx.child(name)), layers.x, backend)
            # At the spread of one-hot targets: a network's own softmax would put all weight on a few rows.
            opinion, held_out = ScaledMember.evened(members[name], y), layers.y.held_out
            parts[name], trust[name] = FittedSpec(layers.maps, opinion), 1.0
            if held_out is not None:
                unseen = in_batches(opinion.scores, held_out.x, backend)
                trust[name] = 1 / max(y.task.validation_loss(unseen, held_out.y), 1e-300)
            if self.reweight is not None and at < len(plan.widths):
                weight, state = self.reweight.call_checked(opinion.of(members[name].scores, np), y, state)
        shares = {name: value / sum(trust.values()) for name, value in trust.items()}
        findings = {**plan.findings, "widths": plan.widths, **reports(members), "member_weights": shares}
        return Blend(parts, mixers(shares, y), findings, plan.widths[-1] or None)
