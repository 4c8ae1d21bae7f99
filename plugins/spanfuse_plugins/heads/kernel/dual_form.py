"""A linear model on a spectrum's features, as the kernel machine that it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Floats, Map, Scorer, Views
from spanfuse_plugins.encoders.kernel_spectrum import Spectrum


@dataclass(frozen=True)
class DualScorer(Scorer):
    """Scores rows from their kernels, without the features, which cost rows^2 each. It is never saved."""

    spectrum: Spectrum
    duals: Sequence[Floats]
    bias: Floats
    fills: Mapping[str, Floats]
    """For each view that training rows lacked, what it adds to the scores of a row that lacks it."""

    @classmethod
    def of(cls, last: Map, weights: Mapping[str, Floats], bias: Floats) -> Self | None:
        """Return None unless the map is a spectrum, and the weights are of just its features."""
        spectrum, fills = getattr(last, "inner", None), getattr(last, "fills", {})
        if type(spectrum) is not Spectrum or set(weights) != set(spectrum.bank.views):
            return None
        stacked = np.concatenate(
            [weights[name] for name in dict.fromkeys(spectrum.bank.views)], dtype=np.float64
        )
        return cls(
            spectrum, spectrum.duals(stacked), bias, {name: fills[name] @ weights[name] for name in fills}
        )

    def scores(self, x: Views, backend: Backend) -> Array:
        total, matrices = backend.asarray(self.bias), self.spectrum.matrices(x, backend)
        filled = {name: x.absent[name][:, None] for name in self.fills if name in x.absent}
        for name, matrix, duals in zip(self.spectrum.bank.views, matrices, self.duals, strict=True):
            term = matrix @ backend.asarray(duals)
            total = total + (term * backend.asarray(~filled[name]) if name in filled else term)
        return total + sum(backend.asarray(rows * self.fills[name]) for name, rows in filled.items())
