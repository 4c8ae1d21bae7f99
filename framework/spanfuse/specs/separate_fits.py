"""A model of a target that its task divides into parts, with one fit of the spec for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Head, Scorer
from spanfuse.core.arrays import Array, Floats, Ints
from spanfuse.data.views import Views, in_batches
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.tasks.base import Part, Target


@dataclass(frozen=True)
class SeparateFits(Scorer):
    """The parts' scores side by side, each at its own temperature."""

    fits: tuple[FittedSpec, ...]
    mixers: tuple[Floats, ...]
    """For each fit, the matrix from its calibrated scores to the columns of the whole."""
    bias: Floats
    columns: tuple[Ints, ...]
    """For each fit, the positions of the columns that it was fitted to."""

    def scores(self, x: Views, backend: Backend) -> Array:
        return backend.asarray(self.bias) + sum(
            fit.decoded(x, backend) @ backend.asarray(mixer / fit.temperature)
            for fit, mixer in zip(self.fits, self.mixers, strict=True)
        )

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        terms: dict[str, Array] = {}
        for fit, mixer in zip(self.fits, self.mixers, strict=True):
            for name, term in fit.decoded_terms(x, backend).items():
                terms[name] = terms.get(name, 0) + term @ backend.asarray(mixer / fit.temperature)
        return terms

    def anchors(self) -> Mapping[str, Ints]:
        found = [fit.scorer.anchors() for fit in self.fits]
        names = dict.fromkeys(name for own in found for name in own)
        return {
            name: np.unique(np.concatenate([own[name] for own in found if name in own])) for name in names
        }

    def report(self) -> Mapping[str, Any]:
        parts = [
            {"columns": columns.tolist(), **fit.report()}
            for columns, fit in zip(self.columns, self.fits, strict=True)
        ]
        warnings = (
            f"For column {own['columns'][0]} of the predictions (counting from 0): {own['warning']}"
            for own in parts
            if "warning" in own
        )
        return {"parts": parts} | ({"warning": text} if (text := next(warnings, None)) else {})


def fit_separately(spec: Head, x: Views, y: Target, parts: list[Part], ctx: Context) -> FittedSpec:
    """Fit the spec to each part, on the rows for which that is known."""
    fits = []
    with ctx.progress.task("a fit for each target or cause", len(parts)) as advance:
        for rows, target, _ in parts:
            # All parts have the same seed, so each is the model that its rows and outcome would give alone.
            fitted = spec.fit(
                x if len(rows) == len(x) else x.take(rows), target, replace(ctx, keeps_sums=False)
            )
            assert isinstance(fitted, FittedSpec)
            fits.append(fitted)
            advance()
    mixing, bias = y.task.combine(y, parts, partial(_score_unseen, fits, parts, x, y, ctx))
    mixers = tuple(part.mixer @ mixing for part in parts)
    columns = tuple(np.flatnonzero(part.mixer.any(axis=0)) for part in parts)
    widths = {name: view.shape[1] for name, view in x.items()}
    return FittedSpec((), SeparateFits(tuple(fits), mixers, bias, columns), widths=widths)


def _score_unseen(fits: list[FittedSpec], parts: list[Part], x: Views, y: Target, ctx: Context) -> Floats:
    """A part has not seen the rows on which it was calibrated, nor those for which it is unknown."""
    scores, order = np.zeros(y.values.shape), np.argsort(y.positions())
    for fit, (rows, _, mixer) in zip(fits, parts, strict=True):
        own = np.full((len(y), len(mixer)), np.nan)
        if len(unknown := np.setdiff1d(np.arange(len(y)), rows)):
            own[unknown] = in_batches(fit.decoded, x.take(unknown), ctx.backend) / fit.temperature
        if unseen := fit.calibration.unseen:
            own[order[y.positions()[order].searchsorted(unseen[0])]] = unseen[1]
        scores += own @ mixer
    return scores


def fits_by_columns(fitted: FittedSpec) -> list[tuple[Ints | slice, FittedSpec]]:
    """Return the fit of each part with its columns or, if the target is undivided, the one fit."""
    if isinstance(scorer := fitted.scorer, SeparateFits):
        return list(zip(scorer.columns, scorer.fits, strict=True))
    return [(slice(None), fitted)]
