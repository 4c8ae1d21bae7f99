"""Standardisation: by column, or with one scale for columns that share their unit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from spanfuse.api import Array, Backend, Bound, Context, DenseTable, Encoder, Floats, Map, Target, Views
from spanfuse_plugins.encoders.tables import spaced_rows

# Few enough values that a block stays in a core's cache from one operation to the next.
_BLOCK_VALUES, _FEWEST_BLOCK_ROWS = 32_768, 16
_SAMPLE_ROWS = 1000
_FEWEST_SHARING_COLUMNS, _FEWEST_PIXELS = 32, 256
# As a share of the typical row's deviation. It keeps a blank image from being blown up.
_ROW_FLOOR = 0.01


def _row_blocks(values: Floats) -> list[slice]:
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_VALUES // values.shape[1])
    return [slice(start, start + step) for start in range(0, len(values), step)]


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation. A column that varies only by rounding has deviation 0."""
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    unit = np.ldexp(0.5, np.frexp(np.maximum(values.max(axis=0), -values.min(axis=0)))[1])
    # Offsets from one row are exact even where the column's own offset is huge.
    first, mean, squares = values[0] / unit, np.zeros(len(unit)), np.zeros(len(unit))
    for rows in _row_blocks(values):
        offsets = values[rows] / unit
        offsets -= first
        own_mean = offsets.mean(axis=0)
        offsets -= own_mean
        # The squares within this block, and those between it and the rows before.
        step, share = own_mean - mean, len(offsets) / (rows.start + len(offsets))
        squares += np.einsum("ij,ij->j", offsets, offsets) + rows.start * share * step**2
        mean += share * step
    deviation = np.sqrt(squares / len(values))
    deviation[deviation <= 4 * np.finfo(np.float64).eps] = 0
    return (first + mean) * unit, deviation * unit


def natural_scale(values: Floats) -> str:
    """`shared` if most columns span the whole table's range, and `image` if neighbours also go together."""
    low, high = values.min(axis=0) / 2, values.max(axis=0) / 2
    spans = (high - low)[high > low]
    if len(spans) < _FEWEST_SHARING_COLUMNS or np.median(spans) < 0.9 * (high.max() - low.min()):
        return "columns"
    sample = values[spaced_rows(len(values), _SAMPLE_ROWS)] / spans.max()
    sample -= sample.mean(axis=0)
    # Less each row's level, which would make any two columns of a questionnaire go together.
    sample -= sample.mean(axis=1, keepdims=True)
    is_smooth = np.sum(sample[:, 1:] * sample[:, :-1]) > 0.5 * np.sum(sample**2)
    return "image" if is_smooth and values.shape[1] >= _FEWEST_PIXELS else "shared"


def _row_deviations(offsets: Array, floor: float, xp: Any) -> Array:
    return xp.sqrt(xp.vecdot(offsets, offsets)[:, None] / offsets.shape[1] + floor**2)


def _by_row(values: Array, floor: float, xp: Any) -> Array:
    offsets = values - xp.mean(values, axis=1, keepdims=True)
    return offsets / _row_deviations(offsets, floor, xp)


@dataclass(frozen=True)
class Standardized(Map):
    means: Mapping[str, Floats]
    factors: Mapping[str, Floats]
    row_floors: Mapping[str, float] = field(default_factory=dict)
    """For the views whose rows are standardised first."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """What `scale: auto` took for each view."""

    def transform(self, x: Views, backend: Backend) -> Views:
        scaled = {}
        for name, mean in self.means.items():
            values = x[name].dense()
            if name in self.row_floors:
                values = _by_row(values, self.row_floors[name], backend.xp)
            values = values - backend.asarray(mean)
            values *= backend.asarray(self.factors[name])
            scaled[name] = DenseTable(values, x[name].facts)
        return Views(scaled)

    def bound(self, x: Views, backend: Backend) -> Bound:
        gains = np.zeros(len(x))
        for name, factors in self.factors.items():
            gain = factors.max()
            if name in self.row_floors:
                # Two vectors' directions are at most twice their distance over either's length apart.
                values = backend.to_numpy(x[name].dense())
                offsets = values - values.mean(axis=1, keepdims=True)
                gain = 2 * gain / _row_deviations(offsets, self.row_floors[name], np)[:, 0]
            gains = np.maximum(gains, gain)
        return lambda shift, noise: gains * shift

    def report(self) -> Mapping[str, Any]:
        return {"scale": dict(self.chosen)} if self.chosen else {}


class Standardize(Encoder):
    """Give every column mean 0 and deviation 1. A constant column becomes 0, in new rows too."""

    name: ClassVar[str] = "standardize"
    only_rescales: ClassVar[bool] = True

    scale: Literal["columns", "shared", "image", "auto"] = "columns"
    """A deviation for each column; one for them all; or that after standardising each row.

    `auto` takes `shared` for 32 or more columns of which most span the view's whole range, and in
    classification `image` for 256 or more such columns whose neighbours are alike."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        means, factors, floors, scales, scaled = {}, {}, {}, {}, {}
        for name in x.forms:
            values = ctx.backend.to_numpy(x[name].dense())
            scale = natural_scale(values) if self.scale == "auto" else self.scale
            # A quantity to predict may well depend on the rows' level.
            scales[name] = (
                "shared" if (self.scale, scale, y.task) == ("auto", "image", "regression") else scale
            )
            if scales[name] == "image":
                typical = moments(values[spaced_rows(len(values), _SAMPLE_ROWS)].T)[1].mean()
                floors[name] = _ROW_FLOOR * float(typical) or 1.0
                values = np.array(values, np.float64, order="C")
                for rows in _row_blocks(values):
                    values[rows] = _by_row(values[rows], floors[name], np)
            means[name], deviation = moments(values)
            if scales[name] != "columns" and deviation.any():
                shared = deviation.max() * np.sqrt(np.mean((deviation / deviation.max()) ** 2))
                deviation = np.where(deviation > 0, shared, 0)
            factors[name] = 1 / np.where(deviation > np.finfo(np.float64).tiny, deviation, np.inf)
            # What `transform` gives, without standardising the rows again. Only then are the values a copy.
            values = np.subtract(values, means[name], out=values if name in floors else None)
            values *= factors[name]
            scaled[name] = DenseTable(ctx.backend.asarray(values), x[name].facts)
        return Standardized(means, factors, floors, scales if self.scale == "auto" else {}), Views(scaled)
