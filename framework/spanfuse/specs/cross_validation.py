"""Score many specs on the same folds, doing once what they have in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import takewhile

from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Floats
from spanfuse.core.progress import Progress
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.data.views import Views, in_batches
from spanfuse.selection.encoding import Encoded
from spanfuse.selection.head_trials import HeadTrials
from spanfuse.selection.search import Trials, draw_folds
from spanfuse.selection.splits import Split
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.informative_gaps import with_gap_steps
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import Target


class CrossValidation(Trials[Spec]):
    """Scores many specs on the same folds, for `select`. The scores are decoded.

    Specs that begin with the same encoders share their fits. Heads share work through `Head.sweep`.

    Parameters
    ----------
    x, y, ctx
        As the head's `fit` got them. Held-out rows are left to the specs that ask for them.
    splits : int or sequence of pairs
        The number of folds, or the positions of each one's training and validation rows.
    enough_rows : int, optional
        With a number of folds, no further one is scored once they hold this many validation rows.
    """

    def __init__(
        self, x: Views, y: Target, splits: int | Sequence[Split], ctx: Context, enough_rows: int | None = None
    ) -> None:
        splits = draw_folds(y, splits, ctx.child("folds"), enough_rows) if isinstance(splits, int) else splits
        super().__init__(y, splits, replace(ctx, progress=Progress(), earlier={}, keeps_sums=False))
        self._rows = Encoded(x, replace(y, held_out=None))

    def sharing(self) -> AbstractContextManager[None]:
        """Return a block within which several calls of `scores` and `refit` share their work too."""
        return reusing(self._rows.x.shape, 2 * FIT_COPIES)

    def scores(self, specs: Sequence[Spec]) -> list[Floats]:
        """For each spec, return the class scores or predictions of every fold's unseen rows."""
        found: dict[int, Floats] = {}
        specs = [with_gap_steps(spec, self._rows.x) for spec in specs]
        with self.sharing():
            for group in _group_alike(specs):
                alike = [specs[at] for at in group]
                scores = super().scores(alike) if self._validates(alike[0]) else self._sweep(alike)
                found |= zip(group, scores, strict=True)
        return [found[at] for at in range(len(specs))]

    def score_fold(self, candidates: Sequence[Spec], at: int) -> list[Floats]:
        fold = self.fold(self._rows.x, at)
        fits = (self._fit(spec, fold.x, fold.y) for spec in candidates)
        return [in_batches(fitted.decoded, fold.unseen, self.ctx.backend) for fitted in fits]

    def refit(self, spec: Spec) -> FittedSpec:
        """Fit a spec to all the rows, without calibrating it."""
        if self._validates(spec):
            return self._fit(spec, self._rows.x, self.y)
        spec = with_gap_steps(spec, self._rows.x)
        rows = self._rows.through(spec.named_encoders(), replace(self.ctx, inside_spec=True))
        return replace(self._fit(spec.model_copy(update={"encoders": []}), rows.x, rows.y), maps=rows.maps)

    def _validates(self, spec: Spec) -> bool:
        """Tell whether it has validation rows or folds of its own, which its encoders must not see."""
        if len(spec.head.candidates()) > 1:
            return True
        return spec.needs_held_out() if self.y.held_out else spec.holds_out(len(self.y))

    def _fit(self, spec: Spec, x: Views, y: Target) -> FittedSpec:
        return spec.uncalibrated().fit(x, y, replace(self.ctx, inside_spec=y.held_out is not None))

    def _sweep(self, specs: Sequence[Spec]) -> list[Floats]:
        ctx, steps = replace(self.ctx, inside_spec=True), list(specs[0].named_encoders())
        code = specs[0].design_code(self._rows.x, self._rows.y, ctx)
        rows = self._rows.through(takewhile(lambda step: step[1].only_rescales, steps), ctx)
        trials = HeadTrials(rows, self.splits, ctx, steps, code)
        return [trials.decode(scores) for scores in trials.scores([spec.head for spec in specs])]


def _group_alike(specs: Sequence[Spec]) -> list[list[int]]:
    """Return the positions of the specs that differ only in their head's settings."""
    keys = [
        (type(one.head), one.needs_held_out(), len(one.head.candidates()), dict(one) | {"head": None})
        for one in specs
    ]
    groups: dict[int, list[int]] = {}
    for at, key in enumerate(keys):
        groups.setdefault(keys.index(key), []).append(at)
    return list(groups.values())
