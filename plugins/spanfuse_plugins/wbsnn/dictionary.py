"""What phases 1 and 2 leave: the terms J_k W^L x, held as small tables and never for all rows at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.api import Array, Fitted, Floats, Ints


@dataclass(frozen=True)
class Dictionary(Fitted):
    """The terms J_k W^L x, for every subset k and depth L."""

    sources: Ints
    gains: Floats
    """By depth and coordinate: (W^L x)[i] = gains[L, i] * x[sources[L, i]]."""
    maps: Floats
    """J, by subset, coordinate and output."""
    scales: Floats
    """A factor on each term, by subset and depth. 0 leaves it out."""

    def arrays(self) -> dict[str, Any]:
        return {
            "sources": self.sources.ravel(),
            "gains": self.gains,
            "maps": self.maps.reshape(-1, self.maps.shape[2]),
            "scales": self.scales,
        }

    def filters(self, depth: int) -> Floats:
        """Return what takes a row to its unscaled terms at one depth, by coordinate, subset and output."""
        maps = self.maps.transpose(1, 0, 2)
        filters = np.zeros_like(maps)
        np.add.at(filters, self.sources[depth], self.gains[depth, :, None, None] * maps)
        return filters

    def sizes(self, rows: Floats) -> Floats:
        """Return each unscaled term's root mean square over the rows and outputs, by subset and depth."""
        # Any matrix with the rows' Gram matrix gives the same sums of squares.
        if len(rows) > rows.shape[1]:
            values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
            root = (vectors * np.sqrt(values.clip(min=0))).T
        else:
            root = rows / np.sqrt(len(rows))
        n_subsets, width, n_outputs = self.maps.shape
        maps = self.maps.transpose(1, 0, 2).reshape(width, -1)
        terms = ((root[:, at] * gains) @ maps for at, gains in zip(self.sources, self.gains, strict=True))
        squares = [np.sum(one**2, axis=0).reshape(n_subsets, n_outputs).mean(axis=1) for one in terms]
        return np.asarray(np.sqrt(np.array(squares).T))


def sum_gated_terms(arrays: Mapping[str, Array], gates: Array, rows: Array, xp: Any) -> Array:
    """Eq. 5. The gates, by row, subset and depth, mix the orbit first, so the terms are never formed."""
    gains, sources = arrays["gains"], arrays["sources"]
    # torch's general indexing is several times slower.
    shifted = rows.index_select(1, sources) if hasattr(rows, "index_select") else rows[:, sources]
    orbits = xp.reshape(shifted, (len(rows), *gains.shape)) * gains
    return xp.reshape((gates * arrays["scales"]) @ orbits, (len(rows), -1)) @ arrays["maps"]
