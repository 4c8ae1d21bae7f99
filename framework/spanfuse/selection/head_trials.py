"""Out-of-fold scores of heads, behind encoders that are refitted in each fold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Fold, Head, Scorer
from spanfuse.core.arrays import Floats
from spanfuse.core.progress import Progress
from spanfuse.data.views import in_batches
from spanfuse.runtime.cluster import cluster_threads, spread
from spanfuse.selection.encoding import Encoded, Step, encode_fold
from spanfuse.selection.search import Trials
from spanfuse.selection.splits import Split
from spanfuse.tasks.code import Code


class HeadTrials(Trials[Head]):
    """Scores heads that differ only in their settings, through `Head.sweep`. The scores are not decoded.

    Parameters
    ----------
    rows : Encoded
        The training rows, after any encoders that all the folds may share.
    splits, ctx
        As for `Trials`.
    steps : sequence of pairs, optional
        All the encoders, with their names. Those that `rows` have yet to go through are fitted in each fold,
        since they encode their own training rows too well for those to stand in for new ones.
    code : Code, optional
        The code that the heads learn, in place of the target's own.
    """

    def __init__(
        self,
        rows: Encoded,
        splits: int | Sequence[Split],
        ctx: Context,
        steps: Sequence[Step] = (),
        code: Code | None = None,
    ) -> None:
        super().__init__(rows.y, splits, ctx)
        self._rows, self._steps, self._code = rows, steps, code

    def scores(self, candidates: Sequence[Head]) -> list[Floats]:
        is_cut = len(self._steps) <= len(self._rows.maps)
        if is_cut and not cluster_threads():
            # All at once, so that a head can slice one kernel for every fold.
            found = self._sweep(candidates, range(self.n_folds))
        else:
            progress, jobs = self.ctx.progress, [(candidates, at) for at in range(self.n_folds)]
            self.ctx = replace(self.ctx, progress=Progress()) if cluster_threads() else self.ctx
            with progress.task("folds", self.n_folds) as advance:
                found = list(map(list, zip(*spread(self.score_fold, jobs, advance), strict=True)))
        return [np.concatenate(own) for own in found]

    def score_fold(self, candidates: Sequence[Head], at: int) -> list[Floats]:
        return [own[0] for own in self._sweep(candidates, [at])]

    def score_fitted(self, head: Head, fitted: Scorer) -> Floats:
        """Return the scores of a head that is fitted already, which held-out rows need not fit again."""
        if self.held_out:
            return in_batches(fitted.scores, self.held_out.x, self.ctx.backend)
        return self.scores([head])[0]

    def decode(self, scores: Floats) -> Floats:
        """Turn a head's scores into class scores. Other predictions stay as they are."""
        return replace(self.y, code=self._code or self.y.code).decode(scores, self.ctx.backend)

    def _sweep(self, heads: Sequence[Head], positions: Sequence[int]) -> list[list[Floats]]:
        return heads[0].sweep(heads, [self._encode_fold(at) for at in positions], self.ctx.child("head"))

    def _encode_fold(self, at: int) -> Fold:
        if steps := self._steps[len(self._rows.maps) :]:
            # As in the fit to all the rows, whose work the encoders can then reuse.
            ctx = replace(self.ctx, rough=False)
            fold = encode_fold(self._rows.x, self.y, self.splits[at], steps, ctx)
        else:
            fold = self.fold(self._rows.x, at)
        return replace(fold, y=fold.y.recoded(self._code))
