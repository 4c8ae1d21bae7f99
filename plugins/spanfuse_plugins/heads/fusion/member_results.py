"""How each member of `select` does out of fold at its best settings, and the weights of their blend."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spanfuse.api import (
    CrossValidation,
    FittedSpec,
    Floats,
    Forms,
    ScoreClip,
    SolverError,
    Spec,
    Target,
    select,
)
from spanfuse_plugins.heads.fusion.base import mixers
from spanfuse_plugins.heads.fusion.candidate import Candidate
from spanfuse_plugins.heads.fusion.selected_blend import ClippedMember, SelectedBlend

# A member with less weight is not worth its refit and its time in every prediction.
_LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class MemberResult:
    """The out-of-fold result of one spec, or of a blend of one spec for each view."""

    scores: Floats
    """Divided by `temperature`, and clipped."""
    temperature: float
    errors: Floats
    """The task's residuals, weighted and flat."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    spec: Spec | None = None
    views: Mapping[str, Self] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    n_tried: int = 0
    seconds: float = 0.0

    @property
    def loss(self) -> float:
        """The Brier score, or 1 - R2."""
        return float(self.errors @ self.errors)


@dataclass(frozen=True)
class MemberEvaluator:
    """Scores members on the folds, weighs them, and refits them."""

    trials: CrossValidation
    clip: ScoreClip
    shrinkage: float

    def evaluate(self, name: str, member: Candidate, forms: Forms, seen: list[str]) -> MemberResult:
        """Search a member's grid, and return its best result."""
        started, points = time.perf_counter(), member.points(forms, seen)
        settings = {id(spec): point for point, spec in points}
        results: dict[int, MemberResult] = {}

        def judge(spec: Spec, scores: Floats, truth: Target) -> float:
            if not np.isfinite(scores).all():
                return np.inf
            results[id(spec)] = replace(self._measure(scores), settings=settings[id(spec)], spec=spec)
            return results[id(spec)].loss

        ranking = select([spec for _, spec in points], self.trials, judge).ranking
        if not (found := [results[id(spec)] for spec, _ in ranking if id(spec) in results]):
            raise SolverError(f"The member {name!r} gave scores that are not finite.")
        best = found[0]
        if member.each_view == "blend":
            views = {one.settings["view"]: one for one in reversed(found)}
            shares = self.weigh({view: views[view] for view in seen if view in views})
            best = self._measure(mean_scores(views, shares))
            best = replace(best, settings={"views": list(shares)}, views=views, shares=shares)
        return replace(best, n_tried=len(points), seconds=time.perf_counter() - started)

    def weigh(self, results: Mapping[str, MemberResult]) -> dict[str, float]:
        """Return the shares of the members in the best blend, leaving out those with hardly any."""
        errors = np.array([one.errors for one in results.values()])
        weights = blend_weights(errors, self.shrinkage / len(self.trials.truth))
        weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
        return {name: float(own / weights.sum()) for name, own in zip(results, weights, strict=True) if own}

    def refit(self, result: MemberResult) -> ClippedMember:
        """Fit the member to all the rows."""
        y = self.trials.y
        if result.spec is not None:
            fitted = self.trials.refit(result.spec)
        else:
            members, plain = {view: self.refit(result.views[view]) for view in result.shares}, y.one_hot()
            settings = {view: dict(result.views[view].settings) for view in result.shares}
            findings = {"view_weights": dict(result.shares), "view_settings": settings}
            fitted = FittedSpec(
                (), SelectedBlend(members, mixers(result.shares, plain), findings), None, plain.code
            )
        return ClippedMember(fitted, 1 / result.temperature, levelled=True, clip=self.clip)

    def _measure(self, scores: Floats) -> MemberResult:
        truth = self.trials.truth
        temperature = truth.task.fit_temperature(scores, truth)
        scores, roots = self.clip(scores / temperature), np.sqrt(truth.weight / truth.weight.sum())
        return MemberResult(
            scores, temperature, (roots[:, None] * truth.task.residuals(scores, truth)).ravel()
        )


def mean_scores(results: Mapping[str, MemberResult], shares: Mapping[str, float]) -> Floats:
    """Return the out-of-fold scores of a blend."""
    return np.tensordot(list(shares.values()), [results[name].scores for name in shares], 1)


def blend_weights(errors: Floats, shrinkage: float) -> Floats:
    """Return the w on the simplex with the least |w errors|^2 + shrinkage * (the best row's loss) * |w|^2."""
    from scipy.optimize import nnls

    gram = errors @ errors.T
    gram /= max(gram.diagonal().min(), 1e-12 * gram.diagonal().max()) or 1
    # The simplex's minimiser is, rescaled, that of w' G w - 2 sum(w) over all w >= 0.
    ridge = shrinkage + 1e-10 * gram.diagonal() + 1e-12
    lower = np.linalg.cholesky(gram + np.diag(ridge))
    weights: Floats = nnls(lower.T, np.linalg.solve(lower, np.ones(len(gram))))[0]
    return weights / float(weights.sum())
