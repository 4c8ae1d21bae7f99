"""Choose among member specs and their grids by cross-validation inside the training rows."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spanfuse.api import (
    Context,
    CrossValidation,
    DataError,
    Forms,
    Head,
    Scorer,
    SolverError,
    SpecError,
    Target,
    TooLargeError,
    Views,
    cluster_threads,
    spread,
    warn,
)
from spanfuse_plugins.heads.fusion.base import ScaledMember, mixers, not_empty
from spanfuse_plugins.heads.fusion.candidate import Candidate
from spanfuse_plugins.heads.fusion.member_results import MemberEvaluator, MemberResult, mean_scores
from spanfuse_plugins.heads.fusion.selected_blend import SelectedBlend

# What leaves one member out without ending the search.
_MEMBER_ERRORS = (DataError, SolverError, SpecError, TooLargeError)


class Select(Head):
    """Cross-validate the members over their grids, and keep the best or a blend of each one's best."""

    name: ClassVar[str] = "select"
    in_prose: ClassVar[str] = "a blend of several models, weighted by their cross-validated predictions"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    search_space: ClassVar = {"members": None}
    acts_only: ClassVar[dict[str, Any]] = {
        "shrinkage": (
            "on a blend",
            lambda self, _: (
                self.keep == "blend" or any(one.each_view == "blend" for one in self.members.values())
            ),
        ),
    }

    members: Annotated[dict[str, Candidate], AfterValidator(not_empty)]
    """Specs by name, tried in order. Each may have a `grid`, `when`, `task`, `each_view` and `only_on`."""
    keep: Literal["blend", "best"] = "blend"
    """The weighted blend with the least out-of-fold loss, or the one best member."""
    folds: int = Field(default=5, ge=2)
    """Of the training rows."""
    enough_rows: PositiveInt = 800
    """No further folds are scored once they hold this many rows."""
    shrinkage: NonNegativeFloat = 15.0
    """The pull towards equal weights, in rows. It keeps a few rows from deciding the blend."""
    budget: PositiveFloat | None = None
    """Seconds after which no further member is started. The refit comes on top."""

    def needs_held_out(self) -> bool:
        """A member that wants validation rows draws its own, so that the others lose none."""
        return False

    def work(self, n_rows: int, n_columns: int) -> float:
        sizes = {"rows": n_rows, "columns": n_columns}
        tried = [member for member in self.members.values() if not member.broken_limit(sizes)]
        return max((member.work(n_rows, n_columns) for member in tried), default=0.0)

    def takes_landmarks(self) -> bool:
        return all(member.takes_landmarks() for member in self.members.values())

    def check_task(self, task: str, path: str = "") -> None:
        if task not in self.tasks:
            super().check_task(task, path)
        for name, member in self.members.items():
            if not member.task_mismatch(task):
                member.check_task(task, f"{path}.members.{name}")

    def check_views(self, forms: Forms) -> None:
        refusals = []
        for member in self.members.values():
            try:
                return member.check_views(forms)
            except SpecError as error:
                refusals.append(error)
        raise refusals[0]

    def check_earlier(self, earlier: Sequence[str]) -> None:
        """The members are fitted apart, so none can guide another."""
        for member in self.members.values():
            member.check_earlier(())

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        # So that the members' grids mean the same at any scale of the weights.
        y = replace(y, weight=y.weight / y.weight.mean())
        skipped, seen = {}, {}
        for name, member in self.members.items():
            if why := member.skip_reason(x, y.task):
                skipped[name] = why
            elif views := member.seen_views(x, ctx.backend):
                seen[name] = views
            else:
                skipped[name] = f"it is for {member.only_on}"
        members = {name: member for name, member in self.members.items() if name not in skipped}
        if not members:
            reasons = "; ".join(f"{name}: {why}" for name, why in skipped.items())
            raise SpecError(f"No member of the head 'select' is for this data. {reasons}.")
        if not (trials := CrossValidation(x, y, self.folds, ctx, self.enough_rows)):
            return _fit_first(members, trials, x.forms, seen, y, skipped)
        with trials.sharing():
            return self._choose(members, trials, x.forms, seen, skipped, ctx)

    def _choose(
        self,
        members: Mapping[str, Candidate],
        trials: CrossValidation,
        forms: Forms,
        seen: Mapping[str, list[str]],
        skipped: dict[str, str],
        ctx: Context,
    ) -> Scorer:
        evaluator = MemberEvaluator(trials, trials.y.task.score_clip(trials.y), self.shrinkage)

        def try_member(name: str) -> MemberResult | Exception:
            try:
                return evaluator.evaluate(name, members[name], forms, seen[name])
            except _MEMBER_ERRORS as error:
                return error

        outcomes = self._outcomes(list(members), try_member, ctx)
        results = {name: one for name, one in outcomes.items() if isinstance(one, MemberResult)}
        errors = {name: one for name, one in outcomes.items() if isinstance(one, Exception)}
        if not results:
            raise next(iter(errors.values()))
        for name, error in errors.items():
            _warn_of_failure(name, error)
            skipped[name] = f"it failed: {error}"
        skipped |= {name: "the budget was spent" for name in members if name not in outcomes}
        best = min(results, key=lambda name: results[name].loss)
        shares = {best: 1.0} if self.keep == "best" else evaluator.weigh(results)
        return _fit_blend(results, shares, skipped, evaluator, ctx)

    def _outcomes(
        self, names: list[str], tried: Callable[[str], MemberResult | Exception], ctx: Context
    ) -> dict[str, MemberResult | Exception]:
        """Under a budget, in batches that just fill the cluster, if there is one."""
        started = time.perf_counter()
        outcomes: dict[str, MemberResult | Exception] = {}
        step = len(names) if self.budget is None else max(1, cluster_threads())
        with ctx.progress.task("members", len(names)) as advance:
            for batch in (names[start : start + step] for start in range(0, len(names), step)):
                has_result = any(isinstance(one, MemberResult) for one in outcomes.values())
                if has_result and time.perf_counter() - started > (self.budget or np.inf):
                    break
                found = spread(tried, [(name,) for name in batch], advance)
                outcomes |= zip(batch, found, strict=True)
        return outcomes


def _warn_of_failure(name: str, error: Exception) -> None:
    from sklearn.exceptions import FitFailedWarning

    warn(f"The member {name!r} of 'select' is left out. {error}", FitFailedWarning)


def _fit_blend(
    results: Mapping[str, MemberResult],
    shares: Mapping[str, float],
    skipped: Mapping[str, str],
    evaluator: MemberEvaluator,
    ctx: Context,
) -> SelectedBlend:
    """The members' scores are averaged at their own temperatures, and then get the blend's."""
    y, truth = evaluator.trials.y, evaluator.trials.truth
    with ctx.progress.task("refit", len(shares)) as advance:
        refits = spread(lambda name: evaluator.refit(results[name]), [(name,) for name in shares], advance)
    members = dict(zip(shares, refits, strict=True))
    findings = _findings(members, shares, skipped) | {"leaderboard": _leaderboard(results, shares, truth)}
    calibration = y.task.calibrate(mean_scores(results, shares), truth, "shrunk")
    temperature, offsets = calibration.temperature or 1.0, calibration.offsets
    # Under another code, decoding the blend's scores does not give back those that were calibrated.
    holds = np.array_equal(y.encoding, np.eye(len(y.encoding)))
    return SelectedBlend(
        members,
        mixers({name: share / temperature for name, share in shares.items()}, y),
        findings,
        bias=None if offsets is None else offsets / temperature @ y.encoding,
        calibration=replace(calibration, temperature=1.0, offsets=None) if holds else None,
    )


def _findings(
    opinions: Mapping[str, ScaledMember], shares: Mapping[str, float], skipped: Mapping[str, str]
) -> dict[str, Any]:
    members = {name: dict(opinion.member.report()) for name, opinion in opinions.items()}
    return {"leaderboard": [], "left_out": skipped, "member_weights": shares, "members": members}


def _leaderboard(
    results: Mapping[str, MemberResult], shares: Mapping[str, float], truth: Target
) -> list[dict[str, Any]]:
    return [
        {
            "member": name,
            "loss": one.loss,
            "score": truth.task.score(one.scores, truth),
            "weight": shares.get(name, 0.0),
            "settings": dict(one.settings),
            "tried": one.n_tried,
            "seconds": one.seconds,
        }
        for name, one in sorted(results.items(), key=lambda pair: pair[1].loss)
    ]


def _fit_first(
    members: Mapping[str, Candidate],
    trials: CrossValidation,
    forms: Forms,
    seen: Mapping[str, list[str]],
    y: Target,
    skipped: Mapping[str, str],
) -> Scorer:
    """With no folds to choose on, fit the first member that takes the views, at the middle of its grid."""
    refusals = []
    for name, member in members.items():
        try:
            points = member.points(forms, seen[name])
        except SpecError as error:
            refusals.append(error)
            continue
        opinions, shares = {name: ScaledMember(trials.refit(points[len(points) // 2][1]))}, {name: 1.0}
        others = {other: "too few rows can be spared for folds" for other in members if other != name}
        return SelectedBlend(opinions, mixers(shares, y), _findings(opinions, shares, {**skipped, **others}))
    raise refusals[0]
