"""Ridge regression as the last step of a head, and the search for its penalty."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from spanfuse.api import (
    Context,
    DenseTable,
    Floats,
    Head,
    Solution,
    Solver,
    Target,
    Views,
    folds,
    slot,
    warn,
)
from spanfuse.problems import Block, Coefficients, Ridge
from spanfuse_plugins.encoders.tables import spaced_rows
from spanfuse_plugins.heads.validation import decoded, merit, squared_error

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
            f"used. "
            "Raise `ridge`, or set `precision: double`.",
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
        if y.held_out is not None:
            rows = spaced_rows(len(y.held_out.y), _MOST_VALIDATION_ROWS)
            unseen = y.held_out.x.take(rows).table(ctx.backend).dense()
            splits = [_Split(block, y.values, unseen, y.held_out.y.take(rows))]
        else:
            splits = _folded(x, y, ctx)
        sample = ctx.backend.to_numpy(x.take(spaced_rows(len(x), 256)).table(ctx.backend).dense())
        with np.errstate(over="ignore", invalid="ignore"):
            scale = float(sample.var(axis=0, dtype=np.float64).mean()) or 1.0
        if not splits:
            return self.solve(Ridge((block,), y.values, 1e-3 * scale), ctx)
        first = _FIRST_POWERS_IF_COSTLY if min(x.shape) >= _COSTLY_FROM else _FIRST_POWERS
        best = self._searched(splits, scale, first, ctx)
        if y.held_out is not None:
            return best[0]
        return self.solve(Ridge((block,), y.values, max(found.point.penalty for found in best)), ctx)

    def solve(
        self, problem: Ridge, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        solution = self.solver.solve(problem, ctx, start)
        warn_if_raised(problem.penalty, solution.point)
        return solution

    def _searched(
        self, splits: "list[_Split]", scale: float, first: range, ctx: Context
    ) -> list[Solution[Coefficients]]:
        """Each split's solution at the best penalty: by accuracy, and among equals by squared error."""
        marks: dict[int, tuple[float, float]] = {}
        best: list[Solution[Coefficients]] = []
        waiting = list(reversed(first))
        while waiting:
            power = waiting.pop(0)
            solutions = [
                self.solver.solve(
                    Ridge((split.block,), split.targets, scale * 10.0**power), ctx, best[at] if best else None
                )
                for at, split in enumerate(splits)
            ]
            by_split = [split.marks(found.point, ctx) for split, found in zip(splits, solutions, strict=True)]
            accuracy, closeness = np.average(by_split, axis=0, weights=[s.y.weight.sum() for s in splits])
            # Rounded, so that equal counts of right rows tie however they fell among the folds.
            marks[power] = round(accuracy, 12), closeness
            leader = max(marks, key=marks.__getitem__)
            best = solutions if leader == power else best
            del solutions
            waiting = waiting or [at for at in (leader - 1, leader + 1) if at in _POWERS and at not in marks]
        return best


@dataclass(frozen=True)
class _Split:
    block: Block
    targets: Floats
    unseen: Any
    y: Target
    """Of the unseen rows."""

    def marks(self, point: Coefficients, ctx: Context) -> tuple[float, float]:
        backend = ctx.backend
        weights = backend.xp.astype(backend.asarray(point.weights), self.unseen.dtype)
        scores = backend.to_numpy(self.unseen @ weights) + point.bias
        accuracy = 0.0 if self.y.labels is None else merit(decoded(scores, self.y, backend), self.y)
        return accuracy, -squared_error(scores, self.y)


def _folded(x: Views, y: Target, ctx: Context) -> list[_Split]:
    if x.shape[0] * x.shape[1] <= _MOST_KEPT_VALUES:
        x = Views({name: DenseTable(x[name].dense()) for name in x.forms})
    return [
        _Split(
            block_of(x.take(training), y.weight[training]),
            y.values[training],
            x.take(unseen).table(ctx.backend).dense(),
            y.take(unseen),
        )
        for training, unseen in folds(y, _FOLDS, ctx.child("folds"))
    ]
