"""Random Fourier features."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from spanfuse.api import Array, Backend, Context, Floats, LazyTable, Table, require_memory, spectral_norm
from spanfuse_plugins.encoders.base import PerView, ViewMap
from spanfuse_plugins.encoders.tables import centred, drawn_rows

_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Waves(ViewMap):
    """The cosines and sines of one view at random frequencies."""

    centre: Floats
    frequencies: Floats
    bandwidth: float

    def encode(self, name: str, table: Table, backend: Backend) -> Table:
        return LazyTable(table, partial(self._waves, backend=backend), 2 * self.frequencies.shape[1])

    def gain(self) -> float:
        return spectral_norm(self.frequencies) / math.sqrt(self.frequencies.shape[1])

    def report(self) -> Mapping[str, Any]:
        return {"bandwidth": self.bandwidth}

    def _waves(self, rows: Table, backend: Backend) -> Array:
        xp, offsets = backend.xp, rows.dense() - backend.asarray(self.centre)
        angles = offsets @ backend.asarray(self.frequencies)
        return xp.concat([xp.cos(angles), xp.sin(angles)], axis=1) / math.sqrt(angles.shape[1])


class RandomFourier(PerView):
    """Cosines and sines of random mixtures of each view, whose inner products approach an RBF kernel."""

    name: ClassVar[str] = "random-fourier"

    width: int = Field(default=500, ge=2, multiple_of=2)
    """The features of a view: a cosine and a sine for each frequency."""
    bandwidth: PositiveFloat | Literal["auto"] = "auto"
    """Sigma in exp(-|a - b|^2 / 2 sigma^2). `auto` is the root of half the view's total variance."""

    def learn(self, name: str, table: Table, ctx: Context) -> Waves:
        n_columns = table.shape[1]
        require_memory(
            n_columns * self.width, f"{self.width:,} waves on {n_columns:,} columns", "Lower `width`."
        )
        sample = table.take(drawn_rows(len(table), _SAMPLE_ROWS, ctx.child("rows").rng()))
        _, centre, deviation = centred(sample.dense(), ctx.backend)
        bandwidth = deviation * math.sqrt(n_columns / 2) if self.bandwidth == "auto" else self.bandwidth
        frequencies: Floats = ctx.rng().standard_normal((n_columns, self.width // 2)) / np.float64(bandwidth)
        return Waves(centre, frequencies, bandwidth)
