"""The scalings that `standardize` can give a view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np

from spanfuse.api import Array, Backend, Bound, DenseTable, Floats, Map, Table, Views
from spanfuse_plugins.encoders.entries import (
    compacted,
    extremes,
    mapped,
    placed_like,
    rows_scaled,
    squared_lengths,
    with_values,
)
from spanfuse_plugins.encoders.limits import Bulk, Limits
from spanfuse_plugins.encoders.quantiles import USUAL_KNOTS, Ranks
from spanfuse_plugins.encoders.statistics import moments, table_moments
from spanfuse_plugins.encoders.tables import spaced_rows
from spanfuse_plugins.threads import in_bands

Scale = Literal["columns", "shared", "image", "ranks", "unit-ranks"]

FEWEST_SHARING_COLUMNS = 32
_FEWEST_PIXELS = 256
_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 10_000_000
# As shares of the typical row's deviation. They keep a blank image, or a row of means, from being blown up.
_IMAGE_FLOOR, _LENGTH_FLOOR = 0.01, 0.2


@dataclass(frozen=True)
class Standardized(Map):
    """A view goes through its limits or ranks, its rows' standardisation, its columns', and unit rows."""

    means: Mapping[str, Floats]
    factors: Mapping[str, Floats]
    row_floors: Mapping[str, float] = field(default_factory=dict)
    """For the views whose rows are standardised first."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """What `scale: auto` or `tuned` took for each view."""
    bends: Mapping[str, Limits | Ranks] = field(default_factory=dict)
    length_floors: Mapping[str, float] = field(default_factory=dict)
    """For the views whose rows are brought to one length last."""

    @classmethod
    def of(
        cls, name: str, table: Table, scale: Scale, bulk: Bulk | None, backend: Backend
    ) -> tuple[Self, Table]:
        """For one view on the host, with its rows encoded. Without `bulk`, outliers are left as they are."""
        limits = bulk.limits(has_one_unit=scale in ("shared", "image")) if bulk else None
        bend = Ranks.of(table, USUAL_KNOTS, limits, backend) if scale.endswith("ranks") else limits
        table, floors = mapped(table, bend, backend) if bend else table, {}
        if scale == "image":
            values = np.array(table.dense(), np.float64, order="C", copy=None if bend else True)
            typical = moments(values[spaced_rows(len(values), _SAMPLE_ROWS)].T)[1].mean()
            floors[name] = _IMAGE_FLOOR * float(typical) or 1.0
            in_bands(
                lambda rows: np.copyto(values[rows], _by_row(values[rows], floors[name], np)), *values.shape
            )
            table = with_values(table, values)
        mean, deviation = table_moments(table)
        if scale != "columns" and deviation.any():
            shared = deviation.max() * np.sqrt(np.mean((deviation / deviation.max()) ** 2))
            deviation = np.where(deviation > 0, shared, 0)
        elif bulk:
            deviation = np.where(deviation > 0, np.maximum(deviation, bulk.least_deviation()), 0)
        factors = 1 / np.where(deviation > np.finfo(np.float64).tiny, deviation, np.inf)
        fitted = cls({name: mean}, {name: factors}, floors, bends={name: bend} if bend else {})
        table = fitted._by_column(name, table, backend)
        return fitted.with_unit_rows(table, backend) if scale == "unit-ranks" else (fitted, table)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [one.name for one in fields(cls)]
        return cls(
            **{key: dict(item for part in parts for item in getattr(part, key).items()) for key in names}
        )

    def with_unit_rows(self, encoded: Table, backend: Backend) -> tuple[Self, Table]:
        """From the map of one view, and what it gave."""
        (name,) = self.means
        return replace(self, length_floors={name: _LENGTH_FLOOR}), _unit_rows(encoded, _LENGTH_FLOOR, backend)

    def transform(self, x: Views, backend: Backend) -> Views:
        scaled = {}
        for name in self.means:
            table = self._bent(name, x[name], backend)
            if name in self.row_floors:
                table = DenseTable(_by_row(table.dense(), self.row_floors[name], backend.xp), table.facts)
            table = self._by_column(name, table, backend)
            if name in self.length_floors:
                table = _unit_rows(table, self.length_floors[name], backend)
            scaled[name] = placed_like(table, x[name], backend)
        return Views(scaled)

    def bound(self, x: Views, backend: Backend) -> Bound:
        gains = np.zeros(len(x))
        for name, factors in self.factors.items():
            # Limits have a slope of at most 1.
            bend = self.bends.get(name)
            gain = (factors * (bend.slopes.max(axis=0) if isinstance(bend, Ranks) else 1)).max()
            if name in self.row_floors:
                # Two vectors' directions are at most twice their distance over either's length apart.
                values = backend.to_numpy(self._bent(name, x[name], backend).dense())
                offsets = values - values.mean(axis=1, keepdims=True)
                gain = 2 * gain / _row_deviations(offsets, self.row_floors[name], np)[:, 0]
            gains = np.maximum(gains, gain / self.length_floors.get(name, 1))
        return lambda shift, noise: gains * shift

    def report(self) -> Mapping[str, Any]:
        return {"scale": dict(self.chosen)} if self.chosen else {}

    def _bent(self, name: str, table: Table, backend: Backend) -> Table:
        bend = self.bends.get(name)
        return (
            mapped(compacted(table) if isinstance(bend, Ranks) else table, bend, backend) if bend else table
        )

    def _by_column(self, name: str, table: Table, backend: Backend) -> Table:
        mean, factors = self.means[name], self.factors[name]
        return mapped(table, lambda values, own, xp: (values - own(mean)) * own(factors), backend)


def natural_scale(table: Table) -> Scale:
    """`shared` if most columns span the whole table's range, and `image` if neighbours also go together."""
    low, high = (end / 2 for end in extremes(table))
    spans, width = (high - low)[high > low], table.shape[1]
    if len(spans) < FEWEST_SHARING_COLUMNS or np.median(spans) < 0.9 * (high.max() - low.min()):
        return "columns"
    rows = spaced_rows(len(table), min(_SAMPLE_ROWS, 2 + _SAMPLE_VALUES // width))
    sample = table.take(rows).dense() / spans.max()
    sample -= sample.mean(axis=0)
    # Less each row's level, which would make any two columns of a questionnaire go together.
    sample -= sample.mean(axis=1, keepdims=True)
    is_smooth = np.sum(sample[:, 1:] * sample[:, :-1]) > 0.5 * np.sum(sample**2)
    return "image" if is_smooth and width >= _FEWEST_PIXELS else "shared"


def _row_deviations(offsets: Array, floor: float, xp: Any) -> Array:
    return xp.sqrt(xp.vecdot(offsets, offsets)[:, None] / offsets.shape[1] + floor**2)


def _by_row(values: Array, floor: float, xp: Any) -> Array:
    offsets = values - xp.mean(values, axis=1, keepdims=True)
    return offsets / _row_deviations(offsets, floor, xp)


def _unit_rows(table: Table, floor: float, backend: Backend) -> Table:
    """To a mean square of about 1, which the columns had."""
    return rows_scaled(table, (squared_lengths(table) / table.shape[1] + floor**2) ** -0.5, backend)
