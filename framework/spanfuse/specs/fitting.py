"""Fit a spec: its encoders, the choice among its head's candidates, the head, and the calibration."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from spanfuse.contracts.code import Code
from spanfuse.contracts.component import Component, plain
from spanfuse.contracts.conformity import Conformity
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Map, Routed
from spanfuse.contracts.hazard import Hazard
from spanfuse.contracts.head import Fold, Head, Pilot
from spanfuse.contracts.target import HeldOut, Target
from spanfuse.core.arrays import Floats
from spanfuse.core.progress import Progress
from spanfuse.data.batches import in_batches
from spanfuse.data.intake import users_names
from spanfuse.data.views import Views
from spanfuse.runtime.cluster import cluster_threads
from spanfuse.runtime.folds import over_folds
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.informative_gaps import InformativeGaps
from spanfuse.specs.stages import Stages
from spanfuse.validation.calibration import cross_entropy, fit_offsets, fit_temperature, log_probabilities
from spanfuse.validation.splits import Split, folds

_CALIBRATION_FOLDS = 3
_MOST_RESCORED_ROWS = 2000


@contextmanager
def stage(name: str, ctx: Context, seconds: dict[str, float]) -> Iterator[Context]:
    started = time.perf_counter()
    with ctx.progress.task(name):
        yield ctx.child(name)
    seconds[name] = time.perf_counter() - started


@dataclass(frozen=True)
class UnseenScores:
    """Class scores or predictions of rows that the fit which gave them had not seen."""

    scores: Floats
    truth: Target

    @property
    def pilot(self) -> Pilot:
        assert self.truth.labels is not None
        return Pilot(self.scores, self.truth.labels, self.truth.weight)

    def loss(self, head: Head) -> float:
        """Cross-entropy, Cox's loss or the relative error, with the head's `selection_price`.

        Scores count at their best temperature, which may only sharpen those of a head that has a price.
        """
        price = head.selection_price()
        price, hottest = (0.0, np.inf) if price is None else (price, 1.0)
        if self.truth.task.has_classes:
            temperature = min(fit_temperature(self.pilot), hottest)
            return cross_entropy(self.pilot, temperature) + price / len(self.truth)
        if known := self.truth.follow_up:
            hazard = Hazard.of(self.scores[:, 0], self.truth)
            hazard = replace(hazard, temperature=min(hazard.temperature, hottest))
            return hazard.loss(self.scores[:, 0], self.truth) + price / max(int(known.event.sum()), 1)
        # Under normal errors, the log-likelihood is minus half their number times the logarithm of this.
        return self._error(head) * float(np.exp(2 * price / self.scores.size))

    def _error(self, head: Head) -> float:
        if (own := head.selection_loss(self.scores, self.truth)) is not None:
            return own
        spans = np.ptp(self.truth.values, axis=0)
        errors = (self.scores - self.truth.values) / np.where(spans > 0, spans, np.inf)
        return float(np.average(np.sum(errors**2, axis=1), weights=self.truth.weight))

    def error_rate(self, label: int | None = None) -> float:
        """Among all the rows, or those of one class."""
        labels = self.pilot.labels
        are_wrong = (self.scores.argmax(axis=1) != labels)[slice(None) if label is None else labels == label]
        return float(are_wrong.sum() / max(len(are_wrong), 1))


@dataclass(frozen=True)
class SpecFit:
    spec: Stages
    code: Code | None
    seconds: dict[str, float] = field(default_factory=dict)

    def run(self, x: Views, y: Target, ctx: Context, is_outermost: bool) -> FittedSpec:
        maps, encoded, encoded_y = self._encoded(x, y, ctx, slice(1))
        # A scaling that was chosen on all the rows is shared by the folds, as in any search.
        first = self._pinned(maps).encoders[:1]
        is_shared = first != self.spec.encoders[:1] and first[0].only_rescales
        folded = (encoded, encoded_y) if is_shared else (x, y)
        later, encoded, encoded_y = self._encoded(encoded, encoded_y, ctx, slice(1, None))
        settled, unseen = self._pinned(maps + later), None
        trials = SpecFit(settled.model_copy(update={"encoders": settled.encoders[is_shared:]}), self.code)
        if len(heads := self.spec.head.candidates()) > 1:
            with stage("search", ctx, self.seconds) as inner:
                found = trials.unseen_scores(heads, *folded, replace(inner, rough=True))
            # Rounded, so that the first of equals wins on every machine.
            losses = [round(one.loss(head), 9) for one, head in zip(found, heads, strict=False)]
            best = int(np.argmin(losses)) if found else len(heads) // 2
            settled, unseen = settled.model_copy(update={"head": heads[best]}), found[best] if found else None
        fitted = replace(self, spec=settled)._with_head(maps + later, encoded, encoded_y, ctx)
        fitted = replace(fitted, names=users_names(encoded)) if is_outermost else fitted
        del encoded, encoded_y
        may_shift = is_outermost and y.weighs_classes
        # An encoder that read the target has made the rows' risks surer than those of new ones.
        is_plain_cox = y.task.has_events and all(one.only_rescales for one in settled.encoders)
        if (y.code is not None or is_plain_cox) and fitted.scorer.is_calibrated():
            fitted = replace(fitted, temperature=1.0)
        elif is_outermost and self.spec.calibrate and (hazard := fitted.scorer.calibrated_hazard()):
            fitted = replace(fitted, hazard=hazard, temperature=hazard.temperature)
        elif (self.spec.calibrate or may_shift) if y.code else self._wants_errors(fitted, is_outermost):
            with stage("calibration", ctx, self.seconds) as inner:
                if unseen is None and y.held_out is not None:
                    unseen = UnseenScores(in_batches(fitted.decoded, y.held_out.x, ctx.backend), y.held_out.y)
                if unseen := unseen or next(iter(trials.unseen_scores([settled.head], *folded, inner)), None):
                    shifts = may_shift and _ignores_weights(fitted, x, y, unseen, ctx)
                    fitted = self._calibrated(fitted, unseen, shifts)
        if y.follow_up and is_outermost and fitted.hazard is None:
            risk = in_batches(fitted.decoded, x, ctx.backend)[:, 0]
            fitted = replace(fitted, hazard=Hazard.of(risk, y, 1.0, is_stepwise=not self.spec.calibrate))
        return replace(fitted, seconds=self.seconds, chosen=self._choices(settled))

    def unseen_scores(self, heads: Sequence[Head], x: Views, y: Target, ctx: Context) -> list[UnseenScores]:
        """For each head, on the held-out rows or else on folds. Empty if no row can be spared.

        The encoders are refitted with the head. They encode their own training rows too well for those
        to stand in for new ones.
        """
        ctx = replace(ctx, keeps_sums=False)
        if y.held_out is not None:
            return [UnseenScores(one, y.held_out.y) for one in self._scores(heads, x, y, y.held_out.x, ctx)]
        # Then they are the same under any seed, so that a model with no other draws is the same too.
        moves_predictions = len(heads) > 1 or y.weighs_classes or y.task.has_events
        splits = folds(
            y, _CALIBRATION_FOLDS, replace(ctx, seed=0) if moves_predictions else ctx.child("folds")
        )
        if not (splits := splits[-1:] if len(y) >= y.task.one_fold_from else splits):
            return []
        inner = replace(ctx, progress=Progress()) if cluster_threads() else ctx
        with ctx.progress.task("folds", len(splits)) as advance:
            ((_, by_fold),) = over_folds(partial(self._fold_scores, x, y, inner), [heads], splits, advance)
        truth = y.take(np.concatenate([unseen for _, unseen in splits]))
        return [UnseenScores(np.concatenate(own), truth) for own in zip(*by_fold, strict=True)]

    def _fold_scores(
        self, x: Views, y: Target, ctx: Context, heads: Sequence[Head], split: Split
    ) -> list[Floats]:
        training, unseen = split
        return self._scores(heads, x.take(training), y.take(training), x.take(unseen), ctx)

    def _scores(self, heads: Sequence[Head], x: Views, y: Target, new: Views, ctx: Context) -> list[Floats]:
        apart, backend = replace(self, seconds={}), ctx.backend
        maps, x, y = apart._encoded(x, y, ctx)
        if len(heads) == 1:
            apart = replace(apart, spec=self.spec.model_copy(update={"head": heads[0]}))
            return [in_batches(apart._with_head(maps, x, y, ctx).decoded, new, backend)]
        for fitted in maps:
            new = fitted.transform(new, backend)
        fold = Fold(x, y if self.code is None else y.recoded(self.code), new)
        found, code = (
            [own[0] for own in heads[0].sweep(heads, [fold], ctx.child("head"))],
            self.code or y.code,
        )
        return [
            backend.to_numpy(code.decode(backend.asarray(one), backend)) if code else one for one in found
        ]

    def _encoded(
        self, x: Views, y: Target, ctx: Context, steps: slice = slice(None)
    ) -> tuple[list[Map], Views, Target]:
        maps = []
        for name, encoder in list(self.spec.named_encoders())[steps]:
            with stage(name, ctx, self.seconds) as inner:
                fitted, x = encoder.apply(x, y, inner)
                if y.held_out is not None:
                    y = replace(
                        y, held_out=HeldOut(fitted.transform(y.held_out.x, ctx.backend), y.held_out.y)
                    )
            maps.append(fitted)
        return maps, x, y

    def _with_head(self, maps: Sequence[Map], x: Views, y: Target, ctx: Context) -> FittedSpec:
        with stage("head", ctx, self.seconds) as inner:
            scorer = self.spec.head.fit(x, y if self.code is None else y.recoded(self.code), inner)
        widths = {name: view.shape[1] for name, view in x.items()}
        return FittedSpec(tuple(maps), scorer, self.code, y.code, widths=widths)

    def _pinned(self, maps: Sequence[Map]) -> Stages:
        encoders = [
            encoder.pinned(fitted.inner) if isinstance(fitted, Routed) and fitted.inner else encoder
            for encoder, fitted in zip(self.spec.encoders, maps, strict=False)
        ]
        return self.spec.model_copy(update={"encoders": encoders})

    def _choices(self, settled: Stages) -> dict[str, Any]:
        """The overrides that make this spec the `settled` one."""

        def parts(spec: Stages) -> dict[str, Component]:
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

    def _wants_errors(self, fitted: FittedSpec, is_outermost: bool) -> bool:
        return is_outermost and self.spec.calibrate and fitted.conformity() is None

    def _calibrated(self, fitted: FittedSpec, unseen: UnseenScores, shifts: bool) -> FittedSpec:
        if known := unseen.truth.follow_up:
            hazard = Hazard.of(unseen.scores[:, 0], unseen.truth)
            return (
                replace(fitted, hazard=hazard, temperature=hazard.temperature)
                if known.event.any()
                else fitted
            )
        if not unseen.truth.task.has_classes:
            return replace(fitted, errors=Conformity.of(unseen.scores, unseen.truth))
        temperature, offsets = fit_offsets(unseen.pilot) if shifts else (fit_temperature(unseen.pilot), None)
        if not self.spec.calibrate:
            return replace(fitted, offsets=offsets)
        logs = log_probabilities(unseen.scores + (0 if offsets is None else offsets), temperature)
        return replace(
            fitted, temperature=temperature, offsets=offsets, errors=Conformity.of(logs, unseen.truth)
        )


def _ignores_weights(fitted: FittedSpec, x: Views, y: Target, unseen: UnseenScores, ctx: Context) -> bool:
    """Weights act through the training errors. They have had little say in a fit that makes hardly any, or
    that learns the heaviest class by heart and still misses it more often than the others."""
    rows = np.arange(0, len(y), -(-len(y) // _MOST_RESCORED_ROWS))
    seen = UnseenScores(in_batches(fitted.decoded, x.take(rows), ctx.backend), y.take(rows))
    assert y.labels is not None
    heaviest = int(np.argmax(np.bincount(y.labels, y.weight) / np.bincount(y.labels).clip(min=1)))
    if seen.error_rate() < unseen.error_rate() / 5:
        return True
    return unseen.error_rate(heaviest) > max(2 * seen.error_rate(heaviest), unseen.error_rate())
