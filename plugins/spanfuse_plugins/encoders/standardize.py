"""Standardisation: by column, with one scale for columns that share their unit, or by rank."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    Encoder,
    Floats,
    Map,
    SpecError,
    Table,
    Target,
    Views,
    reusable,
)
from spanfuse_plugins.encoders.base import EachView, ViewMap
from spanfuse_plugins.encoders.derivatives import FEWEST_COLUMNS, Span, bridged, find_spectrum
from spanfuse_plugins.encoders.entries import (
    columns_centred,
    compacted,
    mapped,
    on_host,
    placed_like,
    rows_scaled,
    squared_lengths,
    with_values,
)
from spanfuse_plugins.encoders.limits import ColumnSpread, Limits
from spanfuse_plugins.encoders.quantiles import USUAL_KNOTS, Ranks
from spanfuse_plugins.encoders.statistics import invert_deviations, moments, table_moments
from spanfuse_plugins.encoders.tables import present, spaced_rows
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend
from spanfuse_plugins.kernels.kernel_selection import KernelTrials, usual_rbf
from spanfuse_plugins.threads import in_bands

Scale = Literal["columns", "shared", "image", "ranks", "unit-ranks"]

_FEWEST_PIXELS = 256
_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 10_000_000
# As shares of the typical row's deviation. They keep a blank image, or a row of means, from being blown up.
_IMAGE_FLOOR, _LENGTH_FLOOR = 0.01, 0.2
# The standard errors by which another scale must beat `columns`.
_MARGIN = 1.0


@dataclass(frozen=True)
class ViewScaling(ViewMap):
    """One view's limits or ranks, then its rows' standardisation, its columns', and its rows' unit length."""

    means: Floats
    factors: Floats
    bend: Limits | Ranks | None
    row_floor: float | None
    """The least deviation of a row, if the rows are standardised."""
    length_floor: float | None
    """The least root mean square of a row, if the rows are brought to one length."""
    chosen: str | None
    """The scale that `auto` or `tuned` took."""
    spectrum: Span | None = None
    """The columns of a spectrum, whose gaps are bridged."""

    @classmethod
    def learn(
        cls,
        table: Table,
        scale: Scale,
        spread: ColumnSpread | None,
        backend: Backend,
        spectrum: Span | None = None,
    ) -> tuple[Self, Table]:
        """Return the scaling of a table on the host, and the table scaled. `spread` limits its outliers.

        The columns beside a `spectrum` have deviations of their own.
        """
        start, stop = spectrum or (0, 0 if scale == "columns" else table.shape[1])
        sharing = np.arange(start, stop)
        has_one_unit = scale in ("shared", "image") and len(sharing) == table.shape[1]
        limits = spread.limits(has_one_unit) if spread else None
        bend = Ranks.learn(table, USUAL_KNOTS, limits, backend) if scale.endswith("ranks") else limits
        table, floor = mapped(table, bend, backend) if bend else table, 0.0
        if scale == "image":
            values = np.array(table.dense(), np.float64, order="C", copy=None if bend else True)
            typical = moments(values[spaced_rows(len(values), _SAMPLE_ROWS)].T)[1].mean()
            floor = _IMAGE_FLOOR * float(typical) or 1.0
            in_bands(lambda rows: np.copyto(values[rows], _by_row(values[rows], floor, np)), *values.shape)
            table = with_values(table, values)
        mean, deviation = table_moments(table)
        divisors = np.maximum(deviation, spread.least_deviation() if spread else 0)
        if largest := deviation[sharing].max(initial=0):
            divisors[sharing] = largest * np.sqrt(np.mean((deviation[sharing] / largest) ** 2))
        factors = invert_deviations(np.where(deviation > 0, divisors, 0))
        fitted = cls(mean, factors, bend, floor or None, None, None, spectrum)
        table = columns_centred(table, mean, factors, backend)
        return fitted.with_unit_rows(table, backend) if scale == "unit-ranks" else (fitted, table)

    def with_unit_rows(self, scaled: Table, backend: Backend) -> tuple[Self, Table]:
        """Return this scaling and a table that it has scaled, both with the rows brought to one length."""
        return replace(self, length_floor=_LENGTH_FLOOR), _unit_rows(scaled, _LENGTH_FLOOR, backend)

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        table = self.bend.encode(name, table, backend) if self.bend else table
        if self.row_floor:
            table = with_values(table, _by_row(table.dense(), self.row_floor, backend.xp))
        table = columns_centred(table, self.means, self.factors, backend)
        table = bridged(table, self.spectrum, backend) if self.spectrum else table
        return _unit_rows(table, self.length_floor, backend) if self.length_floor else table

    def bound(self, x: Views, backend: Backend) -> Bound:
        # Limits have a slope of at most 1.
        gain = (self.factors * (self.bend.slopes.max(axis=0) if isinstance(self.bend, Ranks) else 1)).max()
        if self.row_floor:
            # Two vectors' directions are at most twice their distance over either's length apart.
            bent = self.bend.transform(x, backend) if self.bend else x
            deviations = backend.to_numpy(bent.table(backend).dense()).std(axis=1)
            gain = 2 * gain / np.hypot(deviations, self.row_floor)
        return lambda shift, noise: gain / (self.length_floor or 1) * shift

    def report(self) -> Mapping[str, Any]:
        return {"scale": self.chosen} if self.chosen else {}


@reusable
def _scale_table(
    table: Table, scale: Scale, is_robust: bool, spectrum: Span | None, backend: Backend
) -> tuple[ViewScaling, Table]:
    spread = ColumnSpread.measure(table) if is_robust else None
    fitted, table = ViewScaling.learn(table, scale, spread, backend, spectrum)
    return fitted, bridged(table, spectrum, NumpyBackend()) if spectrum else table


def natural_scale(table: Table) -> Scale:
    """Return `shared` if most columns span the table's range, and `image` if neighbours also go together."""
    low, high = (end / 2 for end in table.extremes())
    spans, width = (high - low)[high > low], table.shape[1]
    if len(spans) < FEWEST_COLUMNS or np.median(spans) < 0.9 * (high.max() - low.min()):
        return "columns"
    rows = spaced_rows(len(table), min(_SAMPLE_ROWS, 2 + _SAMPLE_VALUES // width))
    sample = table.take(rows).dense() / spans.max()
    sample -= sample.mean(axis=0)
    # Less each row's level, which would make any two columns of a questionnaire go together.
    sample -= sample.mean(axis=1, keepdims=True)
    is_smooth = np.sum(sample[:, 1:] * sample[:, :-1]) > 0.5 * np.sum(sample**2)
    return "image" if is_smooth and width >= _FEWEST_PIXELS else "shared"


def _by_row(values: Array, floor: float, xp: Any) -> Array:
    offsets = values - xp.mean(values, axis=1, keepdims=True)
    return offsets / xp.sqrt(xp.vecdot(offsets, offsets)[:, None] / offsets.shape[1] + floor**2)


def _unit_rows(table: Table, floor: float, backend: Backend) -> Table:
    """Scale each row to a mean square of about 1, which the columns had."""
    return rows_scaled(table, (squared_lengths(table) / table.shape[1] + floor**2) ** -0.5, backend)


class Standardize(Encoder):
    """Give the columns mean 0 and deviation 1. A constant column becomes 0, in new rows too."""

    name: ClassVar[str] = "standardize"
    in_prose: ClassVar[str] = "centring and scaling"
    keeps_columns: ClassVar[bool] = True
    is_precaution: ClassVar[bool] = True

    scale: Literal[Scale, "auto", "tuned"] | dict[str, Scale] = "columns"
    """`columns` has a deviation for each column, and `shared` one for them all. `image` is `shared` after
    standardising each row, and `ranks` after taking each column's ranks. `unit-ranks` then gives the rows one
    length. A mapping has one of these for each view, and `columns` for those that it leaves out.

    `auto` takes `shared` for a spectrum, and for 32 or more columns of which most span the view's whole
    range. In classification it takes `image` for 256 or more such columns whose neighbours are alike.
    `tuned` takes, for each view, the one on which a kernel ridge regression predicts left-out training rows
    best. Where the rows are too few to tell, it takes `columns`."""
    robust: bool = True
    """Whether to limit outliers, give rare columns less weight, and ignore rounding noise and values far
    outside the training range. Columns with none of these come out the same either way."""

    @property
    def only_rescales(self) -> bool:  # type: ignore[override]
        return self.scale != "tuned"

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        if isinstance(self.scale, dict) and (unknown := self.scale.keys() - x.forms.keys()):
            raise SpecError(
                f"The encoder 'standardize' has a scale for {min(unknown)!r}, which is not among its views: "
                f"{', '.join(x.forms)}."
            )
        maps, scaled = {}, {}
        for name in x.forms:
            table, own = on_host(present(x, name), ctx.backend), y.take(x.having(name)) if x.absent else y
            maps[name], table = self._learn(name, compacted(table) if self.robust else table, own, ctx)
            scaled[name] = placed_like(table, x[name], ctx.backend)
        fitted = EachView(maps)
        return fitted, fitted.transform(x, ctx.backend) if x.absent else Views(scaled)

    def pinned(self, fitted: Map) -> Self:
        return self.model_copy(update=dict(fitted.report())) if self.scale == "tuned" else self

    def _learn(self, name: str, table: Table, y: Target, ctx: Context) -> tuple[ViewScaling, Table]:
        if self.scale == "tuned" and (trials := KernelTrials(y, ctx)):
            return self._tuned(table, ColumnSpread.measure(table) if self.robust else None, trials, ctx)
        spectrum = find_spectrum(table, NumpyBackend()) if self.scale == "auto" else None
        scale = "shared" if spectrum else self._scale(name, table, y)
        fitted, table = _scale_table(table, scale, self.robust, spectrum, ctx.backend)
        return replace(fitted, chosen=scale if self.scale in ("auto", "tuned") else None), table

    def _scale(self, name: str, table: Table, y: Target) -> Scale:
        if isinstance(self.scale, dict):
            return self.scale.get(name, "columns")
        if self.scale != "auto" and self.scale != "tuned":
            return self.scale
        scale = natural_scale(table) if self.scale == "auto" else "columns"
        # A quantity to predict may well depend on the rows' level.
        return "shared" if (scale, y.task) == ("image", "regression") else scale

    def _tuned(
        self, table: Table, spread: ColumnSpread | None, trials: KernelTrials, ctx: Context
    ) -> tuple[ViewScaling, Table]:
        backend, is_whole = ctx.backend, len(trials.rows) == len(table)
        sample = table if is_whole else table.take(trials.rows)
        scales: list[Scale] = ["columns", "ranks"]
        # A few columns seldom share a unit, and unit rows would cost them one of their dimensions.
        is_wide = table.shape[1] >= FEWEST_COLUMNS
        if is_wide:
            scales += ["shared", "image"] if natural_scale(table) == "image" else ["shared"]
        tried = {scale: ViewScaling.learn(sample, scale, spread, backend) for scale in scales}
        if is_wide:
            tried["unit-ranks"] = tried["ranks"][0].with_unit_rows(tried["ranks"][1], backend)
        best = trials.best({scale: usual_rbf(rows) for scale, (_, rows) in tried.items()}, _MARGIN)
        fitted, encoded = tried[best] if is_whole else ViewScaling.learn(table, best, spread, backend)
        return replace(fitted, chosen=best), encoded
