"""Column-wise standardisation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spanfuse.api import Backend, Context, DenseTable, Encoder, Floats, Map, Target, Views


def moments(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation. A column that varies only by rounding has deviation 0."""
    # Scaling by a power of two is exact, and keeps the squares from overflowing or vanishing.
    unit = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])
    scaled = values / unit
    # Offsets from one row are exact even where the column's own offset is huge.
    offsets = scaled - scaled[0]
    deviation = offsets.std(axis=0)
    deviation[deviation <= 4 * np.finfo(np.float64).eps] = 0
    return (scaled[0] + offsets.mean(axis=0)) * unit, deviation * unit


@dataclass(frozen=True)
class Standardized(Map):
    means: Mapping[str, Floats]
    factors: Mapping[str, Floats]

    def transform(self, x: Views, backend: Backend) -> Views:
        scaled = {}
        for name, mean in self.means.items():
            centred = x[name].dense() - backend.asarray(mean)
            scaled[name] = DenseTable(centred * backend.asarray(self.factors[name]), x[name].facts)
        return Views(scaled)


class Standardize(Encoder):
    """Give every column mean 0 and deviation 1. A constant column becomes 0, in new rows too."""

    name: ClassVar[str] = "standardize"

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        means, factors = {}, {}
        for name in x.forms:
            means[name], deviation = moments(ctx.backend.to_numpy(x[name].dense()))
            factors[name] = 1 / np.where(deviation > np.finfo(np.float64).tiny, deviation, np.inf)
        fitted = Standardized(means, factors)
        return fitted, fitted.transform(x, ctx.backend)
