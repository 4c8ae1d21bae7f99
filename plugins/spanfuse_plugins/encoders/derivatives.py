"""Recognise spectra, and bring out their faint bands by derivatives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from spanfuse.api import Backend, Context, DenseTable, Floats, Table
from spanfuse_plugins.encoders.base import PerView, ViewMap, has_categories
from spanfuse_plugins.encoders.entries import on_host
from spanfuse_plugins.encoders.savgol import LocalPolynomials, Savgol
from spanfuse_plugins.encoders.statistics import invert_deviations, moments
from spanfuse_plugins.encoders.tables import spaced_rows, spaced_sample

FEWEST_COLUMNS = 32
"""Of a table whose columns are taken to be of one kind, such as wavelengths, pixels or counts."""
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 256
_LEAST_CONCORDANCE = 0.9


def is_spectrum(table: Table, backend: Backend) -> bool:
    """Tell whether most columns vary like their neighbours, both in direction and in size."""
    if table.shape[1] < FEWEST_COLUMNS or has_categories(table):
        return False
    sample = spaced_sample(table, _SAMPLE_ROWS)
    left = spaced_rows(table.shape[1] - 1, _SAMPLE_COLUMNS)
    first, second = (backend.to_numpy(sample.columns(own)).astype(np.float64) / 2 for own in (left, left + 1))
    apart, size = moments(first - second)[1], np.hypot(moments(first)[1], moments(second)[1])
    return bool(np.mean(apart < np.sqrt(1 - _LEAST_CONCORDANCE) * size) > 0.5)


@dataclass(frozen=True)
class WithDerivatives(ViewMap):
    """A table, and beside it each filter's result times its factor."""

    filters: tuple[LocalPolynomials, ...]
    factors: Floats

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        if not self.filters:
            return table
        pairs, xp = zip(self.filters, self.factors, strict=True), backend.xp
        blocks = [one.encode(name, table, backend).dense() * float(factor) for one, factor in pairs]
        return DenseTable(xp.concat([xp.astype(table.dense(), xp.float64), *blocks], axis=1))

    def gain(self) -> float:
        return float(np.linalg.norm([1, *(self.factors * [one.gain() for one in self.filters])]))


class Derivatives(PerView):
    """Put a spectrum's first and second derivatives beside it, each with as much variance as the spectrum.

    A table is a spectrum if it has 32 or more columns, and most correlate above 0.9 with the next one.
    Other tables pass through unchanged.
    """

    name: ClassVar[str] = "derivatives"
    only_rescales: ClassVar[bool] = True
    is_precaution: ClassVar[bool] = True

    window: int = Field(default=15, ge=3)
    """The columns that each derivative is taken over, as in `savgol`. An even number is raised by 1."""

    def learn(self, name: str, table: Table, ctx: Context) -> WithDerivatives:
        if not is_spectrum(table, ctx.backend):
            return WithDerivatives((), np.zeros(0))
        filters = tuple(
            Savgol(window=self.window | 1, derivative=at).learn(name, table, ctx) for at in (1, 2)
        )
        blocks = (
            on_host(one, ctx.backend)
            for one in (table, *(one.encode(name, table, ctx.backend) for one in filters))
        )
        own, *spreads = (np.hypot.reduce(moments(block.dense())[1]) for block in blocks)
        # A derivative that varies only by rounding stays out.
        return WithDerivatives(filters, own * invert_deviations(np.array(spreads) * (spreads > 1e-7 * own)))
