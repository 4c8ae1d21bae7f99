"""Fit a spec: its encoders, the choice among its head's candidates, the head, and the calibration."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from spanfuse.contracts.component import Component, plain
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Routed
from spanfuse.contracts.head import Head
from spanfuse.core.arrays import Floats
from spanfuse.data.intake import users_names
from spanfuse.data.views import Views, in_batches
from spanfuse.errors import PluginError
from spanfuse.selection.encoding import Encoded
from spanfuse.selection.head_trials import HeadTrials
from spanfuse.selection.search import draw_folds, select
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.informative_gaps import InformativeGaps
from spanfuse.specs.settings import SpecSettings
from spanfuse.tasks.base import Target
from spanfuse.tasks.calibration import Calibration
from spanfuse.tasks.classification import CLASSIFICATION
from spanfuse.tasks.code import Code
from spanfuse.tasks.softmax import Pilot

_N_FOLDS = 3
_MOST_RESCORED_ROWS = 2000


@dataclass(frozen=True)
class SpecFitter:
    """One fit of a spec to some rows."""

    spec: SpecSettings
    x: Views
    y: Target
    ctx: Context
    seconds: dict[str, float] = field(default_factory=dict)
    """The time that each step has taken."""

    def fit(self, is_outermost: bool) -> FittedSpec:
        """Run every step. Only the outermost spec gets what predicting needs beyond a temperature."""
        code, y = self.design_code(), self.y
        settled, rows, shared = self._fit_encoders()
        make_trials = partial(self._make_trials, shared, code)
        del shared
        unseen, heads = None, settled.head.candidates()
        if len(heads) > 1:
            with self._timed("search") as ctx:
                head, trials = heads[len(heads) // 2], make_trials(replace(ctx, rough=True))
                if trials:
                    found = select(heads, trials, lambda one, raw, y: judge_head(one, trials.decode(raw), y))
                    head, unseen = found.winner, (trials.decode(found.scores), trials.truth)
            settled = settled.model_copy(update={"head": head})
        with self._timed("head") as ctx:
            scorer = settled.head.fit(rows.x, rows.y.recoded(code), ctx)
        widths = {name: view.shape[1] for name, view in rows.x.items()}
        names, chosen = users_names(rows.x) if is_outermost else (), self._list_choices(settled)
        fitted = FittedSpec(rows.maps, scorer, code, y.code, widths=widths, chosen=chosen, names=names)
        del rows
        # An encoder that learned from the rows has made the head's own validation too kind.
        calibration = (
            scorer.own_calibration() if all(one.only_rescales for one in self.spec.encoders) else None
        )
        may_shift = is_outermost and y.task.weighs_classes(y)
        if not calibration and (may_shift or (self.spec.calibrate and (is_outermost or y.task.has_classes))):
            with self._timed("calibration") as ctx:
                if not unseen and (trials := make_trials(ctx)):
                    unseen = trials.decode(trials.score_fitted(settled.head, scorer)), trials.truth
                calibration = self._calibrate(fitted, *unseen, may_shift) if unseen else None
        calibration = calibration or Calibration()
        if is_outermost:
            training_scores = partial(in_batches, fitted.decoded, self.x, self.ctx.backend)
            calibration = y.task.complete(calibration, training_scores, y, not self.spec.calibrate)
        return replace(fitted, calibration=calibration, seconds=self.seconds)

    def design_code(self) -> Code | None:
        """Return the spec's own code, if it has a codebook and the target has classes."""
        if self.y.code is None or (codebook := self.spec.codebook) is None:
            return None
        with self._timed("codebook") as ctx:
            code = codebook.design_for(self.y, ctx, cache(partial(self._fit_pilot, ctx.child("pilot"))))
        if len(code.matrix) != (n_classes := len(self.y.code.matrix)):
            raise PluginError(
                f"The codebook {codebook.name!r} gave {len(code.matrix)} rows for {n_classes} classes."
            )
        return code

    def _fit_pilot(self, ctx: Context) -> Pilot | None:
        trials = self._make_trials(Encoded(self.x, self.y), self.y.one_hot().code, ctx)
        heads = self.spec.head.candidates()
        return (
            CLASSIFICATION.pilot(trials.scores([heads[len(heads) // 2]])[0], trials.truth) if trials else None
        )

    def _fit_encoders(self) -> tuple[SpecSettings, Encoded, Encoded]:
        """Return the spec with its encoders' choices written out, and the rows after every encoder.

        Last come the rows that a search starts from. The encoders never saw held-out rows, but folds must fit
        them anew, or their scores would be flattered. Only the rescaling before kernels is shared.
        """
        rows = shared = Encoded(self.x, self.y)
        pinned, may_share = [], self.spec.cuts_kernels()
        for name, encoder in self.spec.named_encoders():
            with self._timed(name) as ctx:
                is_shared = self.y.held_out or (shared is rows and may_share and encoder.only_rescales)
                rows = rows.encoded(encoder, ctx)
                shared = rows if is_shared else shared
            last = rows.maps[-1]
            pinned.append(encoder.pinned(last.inner) if isinstance(last, Routed) and last.inner else encoder)
        return self.spec.model_copy(update={"encoders": pinned}), rows, shared

    def _make_trials(self, rows: Encoded, code: Code | None, ctx: Context) -> HeadTrials:
        y, enough_rows = self.y, 1 if len(self.y) >= self.y.task.one_fold_from else None
        # The folds have a fixed seed, so that a model with no other draws ignores `random_state`.
        splits = _N_FOLDS if y.held_out else draw_folds(y, _N_FOLDS, replace(ctx, seed=0), enough_rows)
        steps = list(self.spec.named_encoders())
        ctx = replace(ctx, seed=self.ctx.seed, keeps_sums=False)
        return HeadTrials(rows, splits, ctx, steps=steps, code=code)

    def _calibrate(self, fitted: FittedSpec, scores: Floats, truth: Target, may_shift: bool) -> Calibration:
        if may_shift:
            rows = np.arange(0, len(self.y), -(-len(self.y) // _MOST_RESCORED_ROWS))
            seen_scores = in_batches(fitted.decoded, self.x.take(rows), self.ctx.backend)
            may_shift = CLASSIFICATION.ignores_weights(seen_scores, self.y.take(rows), scores, truth)
        calibration = truth.task.calibrate(scores, truth, "fitted" if may_shift else "none")
        return calibration if self.spec.calibrate else Calibration(offsets=calibration.offsets)

    def _list_choices(self, settled: SpecSettings) -> dict[str, Any]:
        """Return the overrides that make this spec the `settled` one."""

        def parts(spec: SpecSettings) -> dict[str, Component]:
            written = [one for one in spec.encoders if not isinstance(one, InformativeGaps)]
            return {**{f"encoders.{at}": one for at, one in enumerate(written)}, "head": spec.head}

        given = parts(self.spec)
        return {
            f"{path}.{setting}": plain(value)
            for path, part in parts(settled).items()
            if part is not given[path]
            for setting, value in part
            if value != getattr(given[path], setting)
        }

    @contextmanager
    def _timed(self, name: str) -> Iterator[Context]:
        started = time.perf_counter()
        with self.ctx.progress.task(name):
            yield self.ctx.child(name)
        self.seconds[name] = time.perf_counter() - started


def judge_head(head: Head, scores: Floats, y: Target) -> float:
    """Return the task's validation loss of decoded scores, unless the head has a loss of its own."""
    price, own = head.selection_price(), head.selection_loss(scores, y) if y.task == "regression" else None
    return y.task.validation_loss(scores, y, price) if own is None else y.task.add_price(own, price or 0, y)
