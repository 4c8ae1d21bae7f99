"""Columns as their ranks, which outliers and skew cannot distort."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from spanfuse.api import Backend, Context, DenseTable, Encoder, Floats, Map, Target, Views
from spanfuse_plugins.encoders.tables import EachView, spaced_rows

_MOST_ROWS = 10_000


@dataclass(frozen=True)
class Ranks(Map):
    """For each column, a broken line that is flat beyond its ends."""

    knots: Floats
    """A row for each."""
    slopes: Floats
    """From each knot to the next."""
    lowest: Floats

    def transform(self, x: Views, backend: Backend) -> Views:
        (name,), xp = x.forms, backend.xp
        values, knots = xp.astype(x[name].dense(), xp.float64, copy=False), backend.asarray(self.knots)
        ranks = backend.asarray(self.lowest)
        for at, slope in enumerate(backend.asarray(self.slopes)):
            ranks = ranks + (xp.minimum(xp.maximum(values, knots[at]), knots[at + 1]) - knots[at]) * slope
        return Views({name: DenseTable(ranks, x[name].facts)})


class Quantiles(Encoder):
    """Replace each value by its rank among the training rows, from -0.5 to 0.5. Ties share their mean."""

    name: ClassVar[str] = "quantiles"
    only_rescales: ClassVar[bool] = True

    knots: int = Field(default=21, ge=2)
    """The ranks are exact at this many quantiles, and interpolated between them."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        sample = x.take(spaced_rows(len(x), _MOST_ROWS))
        fitted = EachView({name: self._ranks(ctx.backend.to_numpy(sample[name].dense())) for name in x.forms})
        return fitted, fitted.transform(x, ctx.backend)

    def _ranks(self, values: Floats) -> Ranks:
        ordered = np.sort(values.astype(np.float64), axis=0)
        knots = ordered[np.linspace(0, len(values) - 1, min(self.knots, len(values))).round().astype(int)]
        counts = np.array([np.sum(ordered < knot, axis=0) - np.sum(ordered > knot, axis=0) for knot in knots])
        levels, widths = counts / (2 * len(values)), np.diff(knots, axis=0)
        slopes = np.diff(levels, axis=0) / np.where(widths > 1e-300, widths, np.inf)
        return Ranks(knots, slopes, levels[0])
