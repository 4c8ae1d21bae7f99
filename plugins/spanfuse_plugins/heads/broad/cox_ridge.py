"""What `ridge` becomes in survival: Cox's loss under the same penalty."""

from typing import Literal

import numpy as np

from spanfuse.api import Context, Fold, Hazard, Scorer, Target, Views, folds
from spanfuse_plugins.heads.convex import Convex
from spanfuse_plugins.objectives.penalties import L2

_FOLDS, _PATH = 3, 9


def cox_ridge(ridge: float | Literal["auto"], x: Views, y: Target, ctx: Context) -> Scorer:
    heads = Convex(penalties=[L2(strength=ridge)], path=_PATH).candidates()
    trials = [] if len(heads) == 1 else _trials(x, y, ctx)
    if not trials:
        return heads[len(heads) // 2].fit(x, y, ctx)
    rough, losses = Context(ctx.backend, ctx.seed, rough=True), np.zeros(len(heads))
    for fold, truth in trials:
        risks = [own[0][:, 0] for own in Convex.sweep(heads, [fold], rough)]
        losses += [Hazard.of(risk, truth, temperature=1.0).loss(risk, truth) for risk in risks]
    return heads[int(np.argmin(losses.round(9)))].fit(x, y, ctx)


def _trials(x: Views, y: Target, ctx: Context) -> list[tuple[Fold, Target]]:
    if y.held_out is not None:
        return [(Fold(x, y, y.held_out.x), y.held_out.y)]
    splits = folds(y, _FOLDS, ctx.child("folds"))
    return [(Fold(x.take(seen), y.take(seen), x.take(new)), y.take(new)) for seen, new in splits]
