"""SEED: one ridge regression that grows by a block a round, on ever fewer of the leading columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import (
    Context,
    Encoded,
    Encoder,
    FittedSpec,
    Floats,
    HeldOut,
    Map,
    Scorer,
    Solution,
    Target,
    Views,
    in_batches,
    slot,
)
from spanfuse.problems import Block, Coefficients, Ridge
from spanfuse_plugins.ahse.kinds import Aligner, Plan, Reweighter, Schedule, Stopper
from spanfuse_plugins.encoders.projection import Projection
from spanfuse_plugins.encoders.tables import Columns, centred, drawn_rows, spaced_rows
from spanfuse_plugins.heads.blend import Blend
from spanfuse_plugins.heads.broad.readout import RidgeReadout, block_of
from spanfuse_plugins.heads.linear import LinearScorer

_MOST_ALIGNMENT_ROWS = 5000


@dataclass(frozen=True)
class Growth:
    """The regression after some rounds."""

    widths: tuple[int, ...] = ()
    rounds: tuple[Encoded, ...] = ()
    feature_nodes: Views | None = None
    """Those of the training rows in the last round."""
    blocks: tuple[Block, ...] = ()
    solution: Solution[Coefficients] | None = None

    def readouts(self, ctx: Context) -> list[LinearScorer]:
        assert self.solution is not None
        point = self.solution.point
        shares = np.split(point.weights, np.cumsum([block.width for block in self.blocks])[:-1])
        return [
            LinearScorer.over(layers.x, weights, point.bias * (at == 0), ctx.backend)
            for at, (layers, weights) in enumerate(zip(self.rounds, shares, strict=True))
        ]

    def class_scores(self, y: Target, ctx: Context, held_out: bool) -> Floats:
        """Return the class scores or predictions of the training rows, or of the held-out ones."""
        inputs = [one.y.held_out.x if held_out and one.y.held_out else one.x for one in self.rounds]
        pairs = zip(self.readouts(ctx), inputs, strict=True)
        parts = [in_batches(readout.scores, x, ctx.backend) for readout, x in pairs]
        return y.decode(np.sum(parts, axis=0), ctx.backend)


class Series(RidgeReadout):
    """SEED: each round adds the nodes of fewer leading columns to one ridge regression.

    Put `feature-priority` before it, so that the leading columns are the best.
    """

    name: ClassVar[str] = "series"
    search_space: ClassVar = {"rounds": {"low": 1, "high": 5}}
    acts_only: ClassVar[dict[str, Any]] = {
        "refit": ("with a `reweight`", lambda self, _: self.reweight),
    }

    rounds: PositiveInt = 3
    """The most rounds."""
    schedule: Schedule = slot("auto")
    """How many columns each round sees."""
    start: Encoder | None = slot("sparse-map")
    """The first round's feature nodes (ES), and those of any round that is not aligned."""
    align: Aligner | None = slot("lasso")
    """Derives a narrower round's feature nodes from those of the round before (SA)."""
    nodes: Encoder | None = slot({"use": "enhance", "share": 0.35})
    """Each round's enhancement nodes (EP)."""
    reweight: Reweighter | None = None
    """Changes the rows' weights after each round (SWE)."""
    refit: bool = True
    """Whether new weights refit all the blocks or, as in the paper, apply to the new block only."""
    stop: Stopper | None = slot("plateau")
    """Ends the rounds early, and keeps the best."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        table = Encoded(x, y)
        plan = self.plan_rounds(table, ctx)
        growth = best = Growth()
        weight, state = y.weight, None
        losses: list[float] = []
        with ctx.progress.task("rounds", len(plan.widths)) as advance:
            for at, width in enumerate(plan.widths, 1):
                growth = self._grow(growth, table, width, weight, ctx)
                training = cache(partial(growth.class_scores, y, ctx, held_out=False))
                held_out = partial(growth.class_scores, y, ctx, held_out=True)
                loss = self.stop.loss(y, training, held_out) if self.stop else None
                losses += [] if loss is None else [loss]
                if loss is None or loss == min(losses):
                    best = growth
                advance()
                if at == len(plan.widths) or (self.stop and losses and self.stop.is_done(losses)):
                    break
                if self.reweight is not None:
                    weight, state = self.reweight.call_checked(training(), y, state)
        return self._blend(best, {**plan.findings, "losses": losses}, ctx)

    def plan_rounds(self, table: Encoded, ctx: Context) -> Plan:
        """Ask the schedule for the widths. It may rehearse with this head if there are held-out rows."""
        importance = table.x[:1].table(ctx.backend).facts.get("importance")
        rehearse = partial(self._rehearse, table, ctx.child("rehearsal")) if table.y.held_out else None
        return self.schedule.call_checked(table.x.shape[1], self.rounds, importance, rehearse)

    def _grow(self, growth: Growth, table: Encoded, width: int, weight: Floats, ctx: Context) -> Growth:
        """Add one round on the `width` leading columns."""
        ctx, is_narrower = ctx.child(f"round {len(growth.rounds) + 1}"), width < table.x.shape[1]
        layers = table.mapped(Columns("X", np.arange(width)), ctx.backend) if is_narrower else table
        if self.align and growth.feature_nodes is not None and width < growth.widths[0]:
            alignment = _fit_alignment(self.align, layers.x, growth.feature_nodes, ctx.child("align"))
            layers = layers.mapped(alignment, ctx.backend)
        else:
            layers = layers.encoded(self.start, ctx.child("start"))
        feature_nodes, layers = layers.x, layers.encoded(self.nodes, ctx.child("nodes"))
        block, earlier = block_of(layers.x, weight), growth.blocks
        if self.refit and earlier and not np.array_equal(block.weight, earlier[0].weight):
            earlier = tuple(replace(one, weight=block.weight) for one in earlier)
        if growth.solution is None:
            solution = self.regress(layers.x, block, layers.y, ctx)
        else:
            # The first round's penalty stays, since the factor can be extended only under it.
            problem = Ridge((*earlier, block), layers.y.values, growth.solution.point.penalty)
            solution = self.solve(problem, ctx, growth.solution)
        widths, rounds = (*growth.widths, width), (*growth.rounds, layers)
        return Growth(widths, rounds, feature_nodes, (*earlier, block), solution)

    def _rehearse(
        self, table: Encoded, ctx: Context, candidates: Sequence[list[int]], n_rows: int, nodes: Encoder
    ) -> list[float]:
        """Return each list of widths' held-out score, from a fit to few rows with the narrow `nodes`."""
        y, held_out = table.y, table.y.held_out
        assert held_out is not None
        rows, unseen = drawn_rows(len(y), n_rows, ctx.rng()), spaced_rows(len(held_out.y), n_rows)
        few = HeldOut(held_out.x.take(unseen), held_out.y.take(unseen))
        small = Encoded(table.x.take(rows), replace(y.take(rows), held_out=few))
        # A penalty that was fixed for wide blocks on all the rows says little about these.
        narrow = self.model_copy(update={"nodes": nodes if self.nodes else None, "ridge": "auto"})
        first = cache(lambda width: narrow._grow(Growth(), small, width, small.y.weight, ctx))

        @cache
        def score(widths: tuple[int, ...]) -> float:
            growth = first(widths[0])
            for width in widths[1:]:
                growth = narrow._grow(growth, small, width, small.y.weight, ctx)
            return y.task.score(growth.class_scores(y, ctx, held_out=True), few.y)

        with ctx.progress.task("schedule search"):
            return [score(tuple(widths)) for widths in candidates]

    def _blend(self, growth: Growth, findings: dict[str, Any], ctx: Context) -> Scorer:
        assert growth.solution is not None
        parts = {
            f"round {at}": FittedSpec(layers.maps, readout)
            for at, (layers, readout) in enumerate(zip(growth.rounds, growth.readouts(ctx), strict=True), 1)
        }
        grown = {
            "widths": list(growth.widths),
            "features": [block.width for block in growth.blocks],
            "ridge": growth.solution.point.penalty,
        }
        return Blend(parts, {}, findings | grown, growth.widths[-1])


def _fit_alignment(aligner: Aligner, columns: Views, previous: Views, ctx: Context) -> Map:
    backend, rows = ctx.backend, drawn_rows(len(columns), _MOST_ALIGNMENT_ROWS, ctx.rng())
    sample, centre, unit = centred(columns.take(rows).table(backend).dense(), backend)
    matrix = aligner.align(sample, centred(previous.take(rows).table(backend).dense(), backend)[0], ctx)
    fitted = Projection.normalised("X", sample, centre, unit, backend.asarray(matrix), backend)
    return fitted.as_precise_as(columns, backend)
