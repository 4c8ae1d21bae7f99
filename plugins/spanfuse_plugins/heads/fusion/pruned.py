"""Flame, or any pruner, on the code of any spec."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from spanfuse.api import (
    Code,
    Context,
    FittedSpec,
    Floats,
    Head,
    Pruner,
    Scorer,
    Spec,
    Target,
    Views,
    folds,
    in_batches,
    slot,
)
from spanfuse_plugins.heads.blend import Blend

_FOLDS = 3


class Pruned(Head):
    """Fit a spec, and drop the columns of its code that harm its accuracy on validation rows.

    Without a validation set it takes three folds, on which the spec is fitted again.
    """

    name: ClassVar[str] = "pruned"

    member: Spec = slot({"codebook": "dense", "head": "ridge"})
    """The spec, with the codebook to prune. In regression it is fitted as it is."""
    prune: Pruner = slot("flame")
    """Says which columns stay."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        member = self.member.model_copy(update={"calibrate": False, "codebook": None})
        if (code := self.member.designed(x, y, ctx, {}) or y.code) is None:
            return member.fit(x, y, ctx)
        coded, everything = y.recoded(code), np.ones(code.matrix.shape[1], bool)
        fitted, kept = member.fit(x, coded, ctx), everything
        if found := self._unseen(member, fitted, x, coded, ctx):
            # A pruner decodes by inner products. Margins beyond 1 count for nothing under the hinge decoder.
            outputs, truth = found[0].clip(-1, 1) if code.decoder == "hinge" else found[0], found[1]
            kept = self.prune.keep(code.matrix, outputs, np.zeros((len(truth), len(code.matrix))), truth)
        kept = kept if _tells_classes_apart(code.matrix[:, kept]) else everything
        findings = {**fitted.report(), "burnt_columns": np.flatnonzero(~kept).tolist()}
        scorer = Blend({"score": fitted}, {"score": np.eye(len(kept))[:, kept]}, findings)
        return FittedSpec((), scorer, Code(code.matrix[:, kept], code.decoder), y.code)

    def _unseen(
        self, member: Spec, fitted: FittedSpec, x: Views, y: Target, ctx: Context
    ) -> tuple[Floats, Target] | None:
        if y.held_out is not None:
            return in_batches(fitted.scores, y.held_out.x, ctx.backend), y.held_out.y
        if not (splits := folds(y, _FOLDS, ctx.child("folds"))):
            return None
        settled = member.variants([fitted.chosen])[0]
        scores = [
            in_batches(
                settled.fit(x.take(seen), y.take(seen), replace(ctx, rough=True)).scores,
                x.take(new),
                ctx.backend,
            )
            for seen, new in splits
        ]
        return np.concatenate(scores), y.take(np.concatenate([new for _, new in splits]))


def _tells_classes_apart(matrix: Floats) -> bool:
    return bool(matrix.any(axis=1).all()) and len(np.unique(matrix, axis=0)) == len(matrix)
