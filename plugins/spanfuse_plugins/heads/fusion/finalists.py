"""The best of each member of `select`, and blends of those."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spanfuse.api import (
    Code,
    Conformity,
    CrossValidation,
    FittedSpec,
    Floats,
    Forms,
    Hazard,
    Pilot,
    SolverError,
    Spec,
    Target,
    cross_entropy,
    fit_offsets,
    fit_temperature,
    log_probabilities,
)
from spanfuse_plugins.heads.fusion.base import mixers
from spanfuse_plugins.heads.fusion.candidate import Candidate
from spanfuse_plugins.heads.fusion.selection import RestrainedOpinion, Restraint, Selection
from spanfuse_plugins.heads.fusion.stacking import Performance, blend_weights, pruned


@dataclass(frozen=True)
class Finalist:
    """The best of a member's grid: one spec, or a blend of one for each view."""

    settings: Mapping[str, Any]
    performance: Performance
    spec: Spec | None
    views: Mapping[str, Self] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    n_tried: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Judge:
    """Scores members on the folds, weighs them, and refits them."""

    trials: CrossValidation
    restraint: Restraint
    shrinkage: float

    def finalist(self, name: str, member: Candidate, forms: Forms, seen: list[str]) -> Finalist:
        started, truth, points = time.perf_counter(), self.trials.truth, member.points(forms, seen)
        found = [
            Finalist(settings, Performance.of(scores, truth, self.restraint), spec)
            for (settings, spec), scores in zip(
                points, self.trials.scores([one for _, one in points]), strict=True
            )
            if np.isfinite(scores).all()
        ]
        if not found:
            raise SolverError(f"The member {name!r} gave scores that are not finite.")
        # Rounded, so that the first of equals wins on every machine.
        best, *_ = found = sorted(found, key=lambda one: round(one.performance.loss, 10))
        if member.each_view == "blend":
            views = {one.settings["view"]: one for one in reversed(found)}
            shares = self.shares({view: views[view] for view in seen if view in views})
            performance = Performance.of(_mean_scores(views, shares), truth, self.restraint)
            best = Finalist({"views": list(shares)}, performance, None, views, shares)
        return replace(best, n_tried=len(points), seconds=time.perf_counter() - started)

    def shares(self, finalists: Mapping[str, Finalist]) -> dict[str, float]:
        errors = np.array([one.performance.errors for one in finalists.values()])
        weights = pruned(blend_weights(errors, self.shrinkage / len(self.trials.truth)))
        return {name: float(weight) for name, weight in zip(finalists, weights, strict=True) if weight}

    def refitted(self, finalist: Finalist, y: Target) -> RestrainedOpinion:
        if finalist.spec is not None:
            fitted = self.trials.refitted(finalist.spec)
        else:
            opinions = {view: self.refitted(finalist.views[view], y) for view in finalist.shares}
            plain = y if y.code is None else y.recoded(Code(np.eye(len(y.code.matrix))))
            settings = {view: dict(finalist.views[view].settings) for view in finalist.shares}
            findings = {"view_weights": dict(finalist.shares), "view_settings": settings}
            fitted = FittedSpec(
                (), Selection(opinions, mixers(finalist.shares, plain), findings), None, plain.code
            )
        return RestrainedOpinion(
            fitted, 1 / finalist.performance.temperature, y.code is not None, self.restraint
        )

    def calibration(
        self, finalists: Mapping[str, Finalist], shares: Mapping[str, float]
    ) -> tuple[float, Floats | None]:
        """The temperature and the class offsets of the blend."""
        truth = self.trials.truth
        if truth.labels is None:
            return 1.0, None
        pilot = Pilot(_mean_scores(finalists, shares), truth.labels, truth.weight)
        temperature, offsets = fit_offsets(pilot)
        if truth.weighs_classes:
            return temperature, offsets
        # James and Stein's shrinkage: chance alone would gain one in deviance for each free offset.
        shifted = replace(pilot, scores=pilot.scores + offsets)
        gain = (
            2
            * len(truth)
            * (cross_entropy(pilot, fit_temperature(pilot)) - cross_entropy(shifted, temperature))
        )
        offsets *= 1 - (len(offsets) - 1) / max(gain, len(offsets) - 1)
        return fit_temperature(replace(pilot, scores=pilot.scores + offsets)), offsets

    def hazard(self, finalists: Mapping[str, Finalist], shares: Mapping[str, float]) -> Hazard:
        return Hazard.of(_mean_scores(finalists, shares)[:, 0], self.trials.truth)

    def conformity(
        self,
        finalists: Mapping[str, Finalist],
        shares: Mapping[str, float],
        temperature: float,
        offsets: Floats | None,
    ) -> Conformity:
        scores = _mean_scores(finalists, shares)
        predictions = scores if offsets is None else log_probabilities(scores + offsets, temperature)
        return Conformity.of(predictions, self.trials.truth)


def _mean_scores(finalists: Mapping[str, Finalist], shares: Mapping[str, float]) -> Floats:
    return np.tensordot(list(shares.values()), [finalists[name].performance.scores for name in shares], 1)
