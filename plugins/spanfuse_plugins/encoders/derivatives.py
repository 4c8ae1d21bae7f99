"""Recognise spectra, and bring out their faint bands by derivatives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from spanfuse.api import Backend, Context, DenseTable, Floats, Ints, Table
from spanfuse_plugins.encoders.base import PerView, ViewMap
from spanfuse_plugins.encoders.savgol import LocalPolynomials, Savgol, bridge_gaps
from spanfuse_plugins.encoders.statistics import invert_deviations, moments
from spanfuse_plugins.encoders.tables import spaced_rows, spaced_sample

Span = tuple[int, int]
"""The first of some adjacent columns, and the one after the last."""

FEWEST_COLUMNS = 32
"""Of a table whose columns are taken to be of one kind, such as wavelengths, pixels or counts."""
_SAMPLE_ROWS, _SAMPLE_COLUMNS, _MOST_COVARIATES = 200, 256, 16
# Most neighbours in a spectrum agree better than the first, and a covariate with its end less than the other.
_LEAST_CONCORDANCE, _BREAK = 0.9, 0.4


def find_spectrum(table: Table, backend: Backend) -> Span | None:
    """Return the columns of a spectrum, which may have a few covariates on either side."""
    if (width := table.shape[1]) < FEWEST_COLUMNS:
        return None
    sample = spaced_sample(table, _SAMPLE_ROWS)
    if (
        np.median(_concordances(sample, spaced_rows(width - 1, _SAMPLE_COLUMNS), backend))
        <= _LEAST_CONCORDANCE
    ):
        return None
    first, last = np.arange(_MOST_COVARIATES), np.arange(width - 1 - _MOST_COVARIATES, width - 1)
    start = (first[_concordances(sample, first, backend) < _BREAK] + 1).max(initial=0)
    stop = (last[_concordances(sample, last, backend) < _BREAK] + 1).min(initial=width)
    has_categories = table.facts.get("is_category", np.zeros(width))[start:stop].any()
    return None if stop - start < FEWEST_COLUMNS or has_categories else (int(start), int(stop))


def _concordances(table: Table, left: Ints, backend: Backend) -> Floats:
    """Return how well these columns agree with the next ones, in direction and in size: at best 1."""
    first, second = (backend.to_numpy(table.columns(own)).astype(np.float64) / 2 for own in (left, left + 1))
    apart, size = moments(first - second)[1], np.hypot(moments(first)[1], moments(second)[1])
    return np.asarray(np.where(size > 0, 1 - (apart * invert_deviations(size)) ** 2, 0))


def bridged(table: Table, span: Span, backend: Backend) -> Table:
    """Return the table with the gaps in its spectrum closed by straight lines, and no longer marked."""
    if table.gaps is None or "is_floored" in table.facts:
        return table
    values, gaps, own = table.dense(), table.gaps.copy(), slice(*span)
    parts = [
        values[:, : own.start],
        bridge_gaps(values[:, own], gaps[:, own], backend),
        values[:, own.stop :],
    ]
    gaps[:, own] = False
    return DenseTable(backend.xp.concat(parts, axis=1), table.facts, gaps)


@dataclass(frozen=True)
class WithDerivatives(ViewMap):
    """A table, and beside it each filter's result on the `span` times its factor."""

    span: Span
    filters: tuple[LocalPolynomials, ...]
    factors: Floats

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        if not self.filters:
            return table
        pairs, xp = zip(self.filters, self.factors, strict=True), backend.xp
        values = xp.astype(bridged(table, self.span, backend).dense(), xp.float64)
        spectrum = DenseTable(values[:, slice(*self.span)])
        blocks = [one.encode(name, spectrum, backend).dense() * float(factor) for one, factor in pairs]
        return DenseTable(xp.concat([values, *blocks], axis=1))

    def gain(self) -> float:
        return float(np.linalg.norm([1, *(self.factors * [one.gain() for one in self.filters])]))


class Derivatives(PerView):
    """Put a spectrum's first and second derivatives beside it, each with as much variance as the spectrum.

    A table is a spectrum if it has 32 or more columns, and most correlate above 0.9 with the next one. Up to
    16 other columns at either end are left as they are. Other tables pass through unchanged.
    """

    name: ClassVar[str] = "derivatives"
    only_rescales: ClassVar[bool] = True
    # The tables that pass through keep the marks of their gaps.
    keeps_columns: ClassVar[bool] = True
    is_precaution: ClassVar[bool] = True

    window: int = Field(default=15, ge=3)
    """The columns that each derivative is taken over, as in `savgol`. An even number is raised by 1."""

    def learn(self, name: str, table: Table, ctx: Context) -> WithDerivatives:
        if not (span := find_spectrum(table, backend := ctx.backend)):
            return WithDerivatives((0, 0), (), np.zeros(0))
        table = DenseTable(bridged(table, span, backend).dense()[:, slice(*span)])
        filters = [Savgol(window=self.window | 1, derivative=at).learn(name, table, ctx) for at in (1, 2)]
        blocks = (table, *(one.encode(name, table, backend) for one in filters))
        own, *spreads = (np.hypot.reduce(moments(backend.to_numpy(one.dense()))[1]) for one in blocks)
        # A derivative that varies only by rounding stays out.
        factors = own * invert_deviations(np.array(spreads) * (spreads > 1e-7 * own))
        return WithDerivatives(span, tuple(filters), factors)
