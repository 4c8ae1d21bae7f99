"""How a study's views follow its factors and each other, whichever encoder found the factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Bools, Floats, Ints, find_axes
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import Table
from spanfuse.data.intake import Schema
from spanfuse.data.views import Views, in_batches
from spanfuse.specs.fitted_spec import FittedSpec

# Of the largest factor's variance. It keeps a factor that was switched off from explaining anything.
_LEAST_PENALTY = 1e-4
_PENALTIES, _MOST_AXES, _PASSES_FOR_GAPS = np.logspace(-3, 3, 13), 25, 4
_MOST_COVARIATES, _SAMPLE_COLUMNS = 50, 100


@dataclass(frozen=True)
class Affine(Fitted):
    """Some columns as linear functions of others."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def regress(cls, inputs: Floats, values: Floats, deviations: Floats) -> Self:
        """Fit a ridge regression, with the penalty of least generalised cross-validation error."""
        centre, means = inputs.mean(axis=0), values.mean(axis=0)
        basis, sizes, axes = np.linalg.svd(inputs - centre, full_matrices=False)
        projected = basis.T @ values - np.outer(basis.sum(axis=0), means)
        held = np.sum((projected / np.where(deviations > 0, deviations, np.inf)) ** 2, axis=1)
        penalties = _PENALTIES * (sizes[0] ** 2 or 1)
        kept = sizes**2 / (sizes**2 + penalties[:, None])
        errors = (len(values) * np.count_nonzero(deviations) - (2 * kept - kept**2) @ held).clip(0)
        best = np.argmin(errors / (len(values) - 1 - kept.sum(axis=1)).clip(1e-9) ** 2)
        slopes = (axes.T * sizes / (sizes**2 + penalties[best])) @ projected
        return cls(slopes, means - centre @ slopes)

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.slopes + self.intercepts


@dataclass(frozen=True)
class ViewTable(Fitted):
    """What predicts one table: its values or, if the spec takes those, their logarithms."""

    by_factors: Affine
    """From the factors, and then the `covariates`."""
    by_others: Affine
    """From the other views' principal components. The factors would flatter this regression, since they have
    seen the table itself in the training rows."""
    covariates: Ints
    """The few columns that the encoders dropped. The factors know nothing of them, as of a batch."""
    log_offset: float | None
    deviations: Floats
    ranges: Floats
    """A row for the columns' least values, and one for their greatest."""

    @classmethod
    def learn(cls, x: Views, encoded: Views, name: str, factors: Floats, others: Floats) -> Self:
        values, gaps, rows = _read_present(x, name)
        ranges, width = np.array([values.min(axis=0), values.max(axis=0)]), values.shape[1]
        after = encoded[name] if name in encoded and isinstance(encoded[name], Table) else x[name]
        is_kept = np.ones(width, bool)
        if (
            "name" in x[name].facts
            and "name" in after.facts
            and 0 < width - after.shape[1] <= _MOST_COVARIATES
        ):
            is_kept = np.isin(x[name].facts["name"], after.facts["name"])
        covariates, offset = np.flatnonzero(~is_kept), None
        inputs = _with_covariates(factors[rows], values, covariates, ranges)
        if after.shape[1] == is_kept.sum() and ranges[0].min() >= 0 and ranges[1].max() > 0:
            offset = _find_log_offset(values, is_kept, after, rows)
            values = values if offset is None else np.log(values + offset)
        deviations = values.std(axis=0) * (ranges[1] > ranges[0])
        by_factors = Affine.regress(inputs, values, deviations)
        # Left at the means, the gaps would shrink the slopes.
        for _ in range(0 if gaps is None else _PASSES_FOR_GAPS):
            values = np.where(gaps, by_factors(inputs), values)  # type: ignore[arg-type]
            deviations = values.std(axis=0) * (deviations > 0)
            by_factors = Affine.regress(inputs, values, deviations)
        return cls(
            by_factors,
            Affine.regress(others[rows], values, deviations),
            covariates,
            offset,
            deviations,
            ranges,
        )

    def fill(self, x: Views, name: str, factors: Floats, others: Floats) -> Floats:
        """Return the table's values, with its unknown cells and its absent rows predicted."""
        values = np.asarray(x[name].dense(), np.float64)
        guesses = self.by_factors(_with_covariates(factors, values, self.covariates, self.ranges))
        guesses[x.lacks(name)] = self.by_others(others[x.lacks(name)])
        if self.log_offset is not None:
            guesses = np.exp(np.minimum(guesses, np.log(self.ranges[1] + self.log_offset))) - self.log_offset
        return np.where(x.unknown(name), guesses.clip(*self.ranges), values)


def _with_covariates(factors: Floats, values: Floats, covariates: Ints, ranges: Floats) -> Floats:
    """Scale the covariates to spread about as the factors do, so that one penalty suits both."""
    spans = np.ptp(ranges[:, covariates], axis=0)
    return np.hstack([factors, 4 * values[:, covariates] / np.where(spans > 0, spans, np.inf)])


def _find_log_offset(values: Floats, is_kept: Bools, encoded: Table, rows: Ints) -> float | None:
    """Return what to add before a logarithm, if the encoded columns follow that better than the values."""
    columns = np.arange(0, encoded.shape[1], -(-encoded.shape[1] // _SAMPLE_COLUMNS))
    own, after = values[:, np.flatnonzero(is_kept)[columns]], encoded.columns(columns)[rows]
    if not own.any():
        return None
    offset = 1.0 if np.mean(own == own.round()) > 0.9 else float(own[own > 0].min()) / 2

    def standardise(one: Floats) -> Floats:
        return np.asarray(
            (one - one.mean(axis=0)) / np.where(np.ptp(one, axis=0) > 0, one.std(axis=0), np.inf)
        )

    plain, logged = (np.mean(standardise(one) * standardise(after)) for one in (own, np.log(own + offset)))
    return offset if logged > plain + 0.005 else None


@dataclass(frozen=True)
class FactorTables(Fitted):
    """What `Factors` remembers of its training rows."""

    shares: Mapping[str, Floats]
    """By view, the share of its variance that each factor adds to those before it."""
    axes: Mapping[str, Affine]
    """By view, what gives its leading principal components."""
    tables: Mapping[str, ViewTable]
    deviations: Floats
    """Those of the factors."""

    @classmethod
    def measure(cls, schema: Schema, fitted: FittedSpec, x: Views, backend: Backend) -> Self:
        encoded, shares, axes = before_factors(fitted, x, backend), {}, {}
        factors = in_batches(FittedSpec(fitted.maps[-1:], fitted.scorer).decoded, encoded, backend)
        for name in (name for name, view in encoded.items() if isinstance(view, Table)):
            values, gaps, rows = _read_present(encoded, name)
            values = values - (centre := values[0] + (values - values[0]).mean(axis=0))
            shares[name] = _measure_shares(factors[rows], values, gaps)
            if name in schema.views and len(schema.views) > 1 and values.any():
                squares, vectors = find_axes(values, _MOST_AXES)
                slopes = values.T @ (vectors / np.sqrt(squares * np.vdot(values, values)))
                axes[name] = Affine(slopes, -centre @ slopes)
        components = project(axes, encoded)
        tables = {
            name: ViewTable.learn(x, encoded, name, factors, join_others(components, name, len(x)))
            for name in schema.tables
        }
        return cls(shares, axes, tables, factors.std(axis=0))


def before_factors(fitted: FittedSpec, x: Views, backend: Backend) -> Views:
    """Return the views as the last encoder gets them."""
    return FittedSpec(fitted.maps[:-1], fitted.scorer).encode(x, backend)


def project(axes: Mapping[str, Affine], encoded: Views) -> dict[str, Floats]:
    """Return each view's principal components, which are 0 in the rows that lack it."""
    return {name: own(encoded[name].dense()) * ~encoded.lacks(name)[:, None] for name, own in axes.items()}


def join_others(components: Mapping[str, Floats], name: str, n_rows: int) -> Floats:
    """Return the components of all the other views side by side, or else one column of zeros."""
    return np.hstack([own for view, own in components.items() if view != name] or [np.zeros((n_rows, 1))])


def _read_present(x: Views, name: str) -> tuple[Floats, Bools | None, Ints]:
    """Return a table's values and unknown cells in the rows that have it, and those rows."""
    rows = x.having(name)
    table, gaps = x[name].take(rows) if name in x.absent else x[name], x.unknown(name)[rows]
    return np.asarray(table.dense(), np.float64), gaps if gaps.any() and not gaps.all() else None, rows


def _measure_shares(factors: Floats, values: Floats, gaps: Bools | None) -> Floats:
    factors = factors - factors.mean(axis=0)
    products = factors.T @ factors
    lower = np.linalg.cholesky(products + (_LEAST_PENALTY * products.max() or 1) * np.eye(len(products)))
    basis = np.linalg.solve(lower, factors.T)
    if gaps is None:
        return np.asarray(np.sum((basis @ values) ** 2, axis=1) / (np.vdot(values, values) or 1))
    for _ in range(_PASSES_FOR_GAPS):
        values = np.where(gaps, basis.T @ (basis @ values), values)
    # Only the measured cells count.
    shares, total = np.sum((basis @ values) ** 2, axis=1), np.sum(values**2, where=~gaps)
    error = np.sum((values - basis.T @ (basis @ values)) ** 2, where=~gaps)
    return np.asarray(shares * (total - error) / (shares.sum() * total or 1))
