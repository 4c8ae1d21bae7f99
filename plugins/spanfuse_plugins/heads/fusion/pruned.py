"""Flame, or any pruner, on the code of any spec."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from spanfuse.api import (
    Code,
    Context,
    Encoded,
    FittedSpec,
    Floats,
    Head,
    HeadTrials,
    Scorer,
    Spec,
    Target,
    Views,
    slot,
)
from spanfuse_plugins.ahse import Pruner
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
        member = self.member.uncalibrated().model_copy(update={"codebook": None})
        if not (code := self.member.design_code(x, y, ctx) or y.code):
            return member.fit(x, y, ctx)
        coded, everything = y.recoded(code), np.ones(code.matrix.shape[1], bool)
        fitted, kept = member.fit(x, coded, ctx), everything
        if trials := HeadTrials(Encoded(x, coded), _FOLDS, replace(ctx, rough=True)):
            outputs, truth = trials.score_fitted(member.variants([fitted.chosen])[0], fitted), trials.truth
            # A pruner decodes by inner products. Margins beyond 1 count for nothing under the hinge decoder.
            outputs = outputs.clip(-1, 1) if code.decoder == "hinge" else outputs
            kept = self.prune.keep(code.matrix, outputs, np.zeros((len(truth), len(code.matrix))), truth)
        kept = kept if _tells_classes_apart(code.matrix[:, kept]) else everything
        findings = {**fitted.report(), "burnt_columns": np.flatnonzero(~kept).tolist()}
        scorer = Blend({"score": fitted}, {"score": np.eye(len(kept))[:, kept]}, findings)
        return FittedSpec((), scorer, Code(code.matrix[:, kept], code.decoder), y.code)


def _tells_classes_apart(matrix: Floats) -> bool:
    return bool(matrix.any(axis=1).all()) and len(np.unique(matrix, axis=0)) == len(matrix)
