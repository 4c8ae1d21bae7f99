"""Choose among member specs and their grids by cross-validation inside the training rows."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spanfuse.api import (
    Context,
    CrossValidation,
    DataError,
    Forms,
    Head,
    Ints,
    Scorer,
    SolverError,
    SpecError,
    Target,
    TooLargeError,
    Views,
    cluster_threads,
    folds,
    spread,
    warn,
)
from spanfuse_plugins.heads.fusion.base import Opinion, mixers, not_empty
from spanfuse_plugins.heads.fusion.candidate import Candidate
from spanfuse_plugins.heads.fusion.finalists import Finalist, Judge
from spanfuse_plugins.heads.fusion.selection import Restraint, Selection

# What leaves one member out without ending the search.
_MEMBER_ERRORS = (DataError, SolverError, SpecError, TooLargeError)


class Select(Head):
    """Cross-validate the members over their grids, and keep the best or a blend of each one's best."""

    name: ClassVar[str] = "select"
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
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
    enough_rows: PositiveInt = 2000
    """No further folds are scored once they hold this many rows."""
    shrinkage: NonNegativeFloat = 30.0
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
        for name, member in self.members.items():
            if member.is_for(task):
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
        excuses, seen = {}, {}
        for name, member in self.members.items():
            if why := member.excuse(x, y.task):
                excuses[name] = why
            elif views := member.seen_views(x, ctx.backend):
                seen[name] = views
            else:
                excuses[name] = f"it is for {member.only_on}"
        members = {name: member for name, member in self.members.items() if name not in excuses}
        if not members:
            reasons = "; ".join(f"{name}: {why}" for name, why in excuses.items())
            raise SpecError(f"No member of the head 'select' is for this data. {reasons}.")
        splits = self._splits(y, ctx)
        trials = CrossValidation(x, y, splits, ctx)
        if not splits:
            return _unchosen(members, trials, x.forms, seen, y, excuses)
        judge = Judge(trials, Restraint.of(y), self.shrinkage)
        outcomes = self._outcomes(list(members), partial(_tried, members, judge, x.forms, seen), ctx)
        finalists = {name: one for name, one in outcomes.items() if isinstance(one, Finalist)}
        errors = {name: one for name, one in outcomes.items() if isinstance(one, Exception)}
        if not finalists:
            raise next(iter(errors.values()))
        for name, error in errors.items():
            _warn_of_failure(name, error)
            excuses[name] = f"it failed: {error}"
        excuses |= {name: "the budget was spent" for name in members if name not in outcomes}
        best = min(finalists, key=lambda name: finalists[name].performance.loss)
        shares = {best: 1.0} if self.keep == "best" else judge.shares(finalists)
        return _refitted(finalists, shares, excuses, judge, y, ctx)

    def _splits(self, y: Target, ctx: Context) -> list[tuple[Ints, Ints]]:
        """The last ones, which under `times` have the most rows to learn from."""
        splits = folds(y, self.folds, ctx.child("folds"))[::-1]
        scored = np.cumsum([len(unseen) for _, unseen in splits])
        splits = splits[: np.searchsorted(scored, self.enough_rows) + 1]
        # On rows of one class alone, the member that ignores the others would win.
        is_one_class = y.labels is not None and len({at for _, new in splits for at in y.labels[new]}) < 2
        has_no_event = y.follow_up and not any(y.follow_up.event[new].any() for _, new in splits)
        return [] if is_one_class or has_no_event else splits

    def _outcomes(
        self, names: list[str], tried: Callable[[str], Finalist | Exception], ctx: Context
    ) -> dict[str, Finalist | Exception]:
        """Under a budget, in batches that just fill the cluster, if there is one."""
        started = time.perf_counter()
        outcomes: dict[str, Finalist | Exception] = {}
        step = len(names) if self.budget is None else max(1, cluster_threads())
        with ctx.progress.task("members", len(names)) as advance:
            for batch in (names[start : start + step] for start in range(0, len(names), step)):
                has_finalist = any(isinstance(one, Finalist) for one in outcomes.values())
                if has_finalist and time.perf_counter() - started > (self.budget or np.inf):
                    break
                found = spread(tried, [(name,) for name in batch], advance)
                outcomes |= zip(batch, found, strict=True)
        return outcomes


def _warn_of_failure(name: str, error: Exception) -> None:
    from sklearn.exceptions import FitFailedWarning

    warn(f"The member {name!r} of 'select' is left out. {error}", FitFailedWarning)


def _tried(
    members: Mapping[str, Candidate], judge: Judge, forms: Forms, seen: Mapping[str, list[str]], name: str
) -> Finalist | Exception:
    try:
        return judge.finalist(name, members[name], forms, seen[name])
    except _MEMBER_ERRORS as error:
        return error


def _refitted(
    finalists: Mapping[str, Finalist],
    shares: Mapping[str, float],
    excuses: Mapping[str, str],
    judge: Judge,
    y: Target,
    ctx: Context,
) -> Selection:
    """The members' class scores are averaged at their own temperatures, and then get the blend's."""
    with ctx.progress.task("refit", len(shares)) as advance:
        refits = spread(
            lambda name: judge.refitted(finalists[name], y), [(name,) for name in shares], advance
        )
    opinions, (temperature, offsets) = (
        dict(zip(shares, refits, strict=True)),
        judge.calibration(finalists, shares),
    )
    findings = _findings(opinions, shares, excuses) | {"leaderboard": _leaderboard(finalists, shares)}
    mixed = mixers({name: share / temperature for name, share in shares.items()}, y)
    if y.follow_up:
        return Selection(opinions, mixed, findings, hazard=judge.hazard(finalists, shares))
    errors = judge.conformity(finalists, shares, temperature, offsets)
    if y.code is None or offsets is None:
        return Selection(opinions, mixed, findings, errors=errors)
    is_one_hot = np.array_equal(y.code.matrix, np.eye(len(y.code.matrix)))
    return Selection(
        opinions,
        mixed,
        findings,
        calibrated=is_one_hot,
        bias=offsets / temperature @ y.code.encoding,
        errors=errors,
    )


def _findings(
    opinions: Mapping[str, Opinion], shares: Mapping[str, float], excuses: Mapping[str, str]
) -> dict[str, Any]:
    members = {name: dict(opinion.member.report()) for name, opinion in opinions.items()}
    return {"leaderboard": [], "left_out": excuses, "member_weights": shares, "members": members}


def _leaderboard(finalists: Mapping[str, Finalist], shares: Mapping[str, float]) -> list[dict[str, Any]]:
    return [
        {
            "member": name,
            "loss": one.performance.loss,
            "score": one.performance.score,
            "weight": shares.get(name, 0.0),
            "settings": dict(one.settings),
            "tried": one.n_tried,
            "seconds": one.seconds,
        }
        for name, one in sorted(finalists.items(), key=lambda pair: pair[1].performance.loss)
    ]


def _unchosen(
    members: Mapping[str, Candidate],
    trials: CrossValidation,
    forms: Forms,
    seen: Mapping[str, list[str]],
    y: Target,
    excuses: Mapping[str, str],
) -> Scorer:
    """With no folds to choose on, the first member that takes the views, at the middle of its grid."""
    refusals = []
    for name, member in members.items():
        try:
            points = member.points(forms, seen[name])
        except SpecError as error:
            refusals.append(error)
            continue
        opinions, shares = {name: Opinion(trials.refitted(points[len(points) // 2][1]))}, {name: 1.0}
        others = {other: "too few rows can be spared for folds" for other in members if other != name}
        return Selection(opinions, mixers(shares, y), _findings(opinions, shares, {**excuses, **others}))
    raise refusals[0]
