"""Ridge regression as the last step of a head, and the search for its penalty."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import (
    Context,
    DenseTable,
    Floats,
    Head,
    HeldOut,
    Solution,
    Solver,
    Target,
    Trials,
    Views,
    select,
    slot,
    warn,
)
from spanfuse.problems import Block, Coefficients, Ridge
from spanfuse_plugins.encoders.tables import spaced_rows

_FOLDS = 5
_MOST_VALIDATION_ROWS = 10_000
# Penalties are the columns' mean variance times a power of ten.
_POWERS = range(-10, 5)
# Where the search starts. It goes on from there for as long as the best value is the last one tried.
_FIRST_POWERS, _FIRST_POWERS_IF_COSTLY = range(-4, 2), range(-4, -1)
_COSTLY_FROM = 2000
# Folds read every row several times, so lazy features are computed once if they fit in this many values.
_MOST_KEPT_VALUES = 5e7


def block_of(x: Views, weight: Floats) -> Block:
    return Block(tuple(x[name] for name in x.forms), weight / weight.sum())


def warn_if_raised(penalty: float, point: Coefficients) -> None:
    if point.penalty != penalty:
        from scipy.linalg import LinAlgWarning

        warn(
            f"The Cholesky factorisation failed at a ridge of {penalty:.3g}, so {point.penalty:.3g} was "
            "used. Raise `ridge`, or set `precision: double`.",
            LinAlgWarning,
        )


class RidgeReadout(Head):
    """A head whose output weights come from ridge regression."""

    ridge: PositiveFloat | Literal["auto"] = "auto"
    """The penalty, beside the mean squared error. `auto` takes the best on held-out rows, or on folds."""
    solver: Solver = slot("cholesky")
    """For the ridge regression."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Ridge}

    def needs_held_out(self) -> bool:
        return self.ridge == "auto" or super().needs_held_out()

    def regress(self, x: Views, block: Block, y: Target, ctx: Context) -> Solution[Coefficients]:
        """Solve for `block`, which holds the tables of `x`, choosing the penalty if need be."""
        if self.ridge != "auto":
            return self.solve(Ridge((block,), y.values, self.ridge), ctx)
        sample = ctx.backend.to_numpy(x.take(spaced_rows(len(x), 256)).table(ctx.backend).dense())
        with np.errstate(over="ignore", invalid="ignore"):
            scale = float(sample.var(axis=0, dtype=np.float64).mean()) or 1.0
        if not (trials := _PenaltyTrials(x, block, y, self.solver, scale, ctx)):
            return self.solve(Ridge((block,), y.values, 1e-3 * scale), ctx)
        first = _FIRST_POWERS_IF_COSTLY if min(x.shape) >= _COSTLY_FROM else _FIRST_POWERS
        power = select(first[::-1], trials, trials.judge, _neighbours).winner
        points = trials.points[power]
        if trials.held_out:
            return replace(trials.latest[0], point=points[0])
        return self.solve(Ridge((block,), y.values, max(point.penalty for point in points)), ctx)

    def solve(
        self, problem: Ridge, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        solution = self.solver.solve(problem, ctx, start)
        warn_if_raised(problem.penalty, solution.point)
        return solution


def _neighbours(power: int) -> list[int]:
    return [one for one in (power - 1, power + 1) if one in _POWERS]


class _PenaltyTrials(Trials[int]):
    """Scores penalties by their power of ten. A fold's solves start from its last, to share a Gram matrix."""

    def __init__(self, x: Views, block: Block, y: Target, solver: Solver, scale: float, ctx: Context) -> None:
        if held := y.held_out:
            rows = spaced_rows(len(held.y), _MOST_VALIDATION_ROWS)
            y = replace(y, held_out=HeldOut(held.x.take(rows), held.y.take(rows)))
        elif x.shape[0] * x.shape[1] <= _MOST_KEPT_VALUES:
            x = Views({name: DenseTable(x[name].dense()) for name in x.forms})
        super().__init__(y, _FOLDS, ctx)
        self._folds = []
        for fold in (self.fold(x, at) for at in range(self.n_folds)):
            unseen = fold.unseen.table(ctx.backend).dense()
            self._folds.append((block if held else block_of(fold.x, fold.y.weight), fold.y, unseen))
        self._solver, self._scale = solver, scale
        self.points: dict[int, list[Coefficients]] = defaultdict(list)
        self.latest: dict[int, Solution[Coefficients]] = {}

    def score_fold(self, candidates: Sequence[int], at: int) -> list[Floats]:
        (block, y, unseen), backend, scores = self._folds[at], self.ctx.backend, []
        for power in candidates:
            problem = Ridge((block,), y.values, self._scale * 10.0**power)
            self.latest[at] = self._solver.solve(problem, self.ctx, self.latest.get(at))
            self.points[power].append(point := self.latest[at].point)
            weights = backend.xp.astype(backend.asarray(point.weights), unseen.dtype)
            scores.append(backend.to_numpy(unseen @ weights) + point.bias)
        return scores

    def judge(self, _: int, scores: Floats, truth: Target) -> tuple[float, float]:
        """Go by the accuracy or R2, and among equals by the squared error."""
        error = np.average(np.sum((scores - truth.values) ** 2, axis=1), weights=truth.weight)
        return 1 - truth.task.score(truth.decode(scores, self.ctx.backend), truth), float(error)
