"""Columns as their ranks, which outliers and skew cannot distort."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from spanfuse.api import Array, Backend, Context, Floats, Table
from spanfuse_plugins.encoders.base import Rescaler, ViewMap
from spanfuse_plugins.encoders.entries import ByColumn, compacted, mapped, on_host
from spanfuse_plugins.encoders.limits import ColumnSpread, Limits
from spanfuse_plugins.encoders.statistics import SortedColumns
from spanfuse_plugins.encoders.tables import spaced_sample

USUAL_KNOTS = 21
_MOST_ROWS = 10_000
# Fewer values are not worth the start of numba.
_COMPILED_FROM = 20_000


@dataclass(frozen=True)
class Ranks(ViewMap):
    """For each column, a broken line that is flat beyond its ends."""

    knots: Floats
    """The values at which the lines bend, with a row for each knot."""
    slopes: Floats
    """From each knot to the next."""
    lowest: Floats
    limits: Limits | None

    @classmethod
    def learn(cls, table: Table, n_knots: int, limits: Limits | None, backend: Backend) -> Self:
        sample = compacted(spaced_sample(table, _MOST_ROWS))
        sample = mapped(sample, limits, backend) if limits else sample
        knots, levels = SortedColumns.read(sample, partial(_knots, n_knots=n_knots))
        knots, levels = np.ascontiguousarray(knots), np.ascontiguousarray(levels)
        widths = np.diff(knots, axis=0)
        slopes = np.diff(levels, axis=0) / np.where(widths > 1e-300, widths, np.inf)
        return cls(knots, slopes, levels[0], limits)

    def check_saved(self) -> None:
        if self.knots.shape != (len(self.slopes) + 1, len(self.lowest)):
            raise ValueError("its knots do not fit its columns")

    def __call__(self, values: Array, own: ByColumn, xp: Any) -> Array:
        values = self.limits(values, own, xp) if self.limits else values
        if isinstance(values, np.ndarray) and values.ndim == 2 and values.size >= _COMPILED_FROM:
            from spanfuse_plugins.encoders.rank_loop import broken_lines

            lines = map(own, (self.knots, self.slopes, self.lowest))
            return broken_lines(*map(np.ascontiguousarray, (values.T, *lines))).T
        ranks, start = own(self.lowest), own(self.knots[0])
        for knot, slope in zip(self.knots[1:], self.slopes, strict=True):
            end = own(knot)
            ranks = ranks + (xp.minimum(xp.maximum(values, start), end) - start) * own(slope)
            start = end
        return ranks

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        return mapped(compacted(table), self, backend, in_panels=True)


def _knots(columns: SortedColumns, n_knots: int) -> tuple[Floats, Floats]:
    """Return the values and the ranks of the knots."""
    last = columns.n_rows - 1
    positions = np.linspace(0, last, min(n_knots, last + 1)).round().astype(np.intp)[:, None]
    runs = columns.runs_at(positions)
    first, final = columns.span(runs)
    # The rank jumps at a tie, so knots near its ends go to the values next to it.
    margin = (final - first) // 4
    runs += (positions > final - margin) & (final < last)
    runs -= (positions < first + margin) & (first > 0)
    runs.sort(axis=0)
    return columns.values[runs], (np.add(*columns.span(runs)) - last) / (2 * columns.n_rows)


class Quantiles(Rescaler):
    """Replace each value by its rank among the training rows, from -0.5 to 0.5. Ties share their mean."""

    name: ClassVar[str] = "quantiles"
    in_prose: ClassVar[str] = "conversion to ranks"

    knots: int = Field(default=USUAL_KNOTS, ge=2)
    """The ranks are exact at this many quantiles, and interpolated between them."""
    robust: bool = False
    """Whether values are limited first, as by `standardize`, so that rounding noise and values far outside
    the training range count for nothing."""

    def learn(self, name: str, table: Table, ctx: Context) -> Ranks:
        table = compacted(on_host(table, ctx.backend))
        limits = ColumnSpread.measure(table).limits() if self.robust else None
        return Ranks.learn(table, self.knots, limits, ctx.backend)
