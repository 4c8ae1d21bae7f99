"""Random Fourier features."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from spanfuse.api import (
    Array,
    Backend,
    Bound,
    Context,
    Encoder,
    Floats,
    LazyTable,
    Map,
    Table,
    Target,
    Views,
    require_memory,
    scaled_bound,
    spectral_norm,
)
from spanfuse_plugins.encoders.tables import EachView, centred, drawn_rows

_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Waves(Map):
    """For one view."""

    name: str
    centre: Floats
    frequencies: Floats
    bandwidth: float

    def transform(self, x: Views, backend: Backend) -> Views:
        width = 2 * self.frequencies.shape[1]
        return Views({self.name: LazyTable(x[self.name], partial(self._waves, backend=backend), width)})

    def bound(self, x: Views, backend: Backend) -> Bound:
        return scaled_bound(spectral_norm(self.frequencies) / math.sqrt(self.frequencies.shape[1]))

    def report(self) -> Mapping[str, Any]:
        return {"bandwidth": self.bandwidth}

    def _waves(self, rows: Table, backend: Backend) -> Array:
        xp, angles = (
            backend.xp,
            (rows.dense() - backend.asarray(self.centre)) @ backend.asarray(self.frequencies),
        )
        return xp.concat([xp.cos(angles), xp.sin(angles)], axis=1) / math.sqrt(angles.shape[1])


class RandomFourier(Encoder):
    """Cosines and sines of random mixtures of each view, whose inner products approach an RBF kernel."""

    name: ClassVar[str] = "random-fourier"

    width: int = Field(default=500, ge=2, multiple_of=2)
    """The features of a view: a cosine and a sine for each frequency."""
    bandwidth: PositiveFloat | Literal["auto"] = "auto"
    """Sigma in exp(-|a - b|^2 / 2 sigma^2). `auto` is the root of half the view's total variance."""

    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        fitted = EachView({name: self._fitted(name, x[name], ctx.child(name)) for name in x.forms})
        return fitted, fitted.transform(x, ctx.backend)

    def _fitted(self, name: str, view: Table, ctx: Context) -> Waves:
        n_columns = view.shape[1]
        require_memory(
            n_columns * self.width, f"{self.width:,} waves on {n_columns:,} columns", "Lower `width`."
        )
        sample = view.take(drawn_rows(len(view), _SAMPLE_ROWS, ctx.child("rows").rng()))
        _, centre, deviation = centred(sample.dense(), ctx.backend)
        bandwidth = deviation * math.sqrt(n_columns / 2) if self.bandwidth == "auto" else self.bandwidth
        frequencies: Floats = ctx.rng().standard_normal((n_columns, self.width // 2)) / np.float64(bandwidth)
        return Waves(name, centre, frequencies, bandwidth)
