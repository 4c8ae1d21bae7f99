"""WBSNN's phase 3: a network gates each term of the dictionary, and the terms add up to the score."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Array, Backend, Floats, Ints, Scorer, Section, Term, Views, require_memory
from spanfuse_plugins.figures import sections_for
from spanfuse_plugins.heads.neural.base import Scaling, on_device
from spanfuse_plugins.heads.neural.network import layer, trunk
from spanfuse_plugins.wbsnn.dictionary import Dictionary, sum_gated_terms
from spanfuse_plugins.wbsnn.figures import ANCHORS

# Few enough rows at once that their gates and orbits stay in the processor's cache.
_CHUNK_VALUES = 250_000


def gates(arrays: Mapping[str, Array], rows: Array, xp: Any, bounded: bool) -> Array:
    """Alpha, by row, subset and depth. A gate for whole subsets has one depth, which stands for all."""
    raw = layer("gate", arrays, trunk(arrays, rows, xp), xp)
    return xp.reshape(xp.tanh(raw) if bounded else raw, (len(rows), len(arrays["scales"]), -1))


def orbit_network(arrays: Mapping[str, Array], rows: Array, xp: Any, bounded: bool) -> Array:
    return sum_gated_terms(arrays, gates(arrays, rows, xp, bounded), rows, xp) + arrays["bias"]


@dataclass(frozen=True)
class GatedOrbits(Scorer):
    """A fitted WBSNN: its dictionary of terms, and the network that gates them."""

    weight_fields: ClassVar[tuple[str, ...]] = ("parameters",)

    scaling: Scaling
    dictionary: Dictionary
    parameters: Mapping[str, Floats]
    bounded: bool
    subsets: tuple[Ints, ...]
    """Each one's anchors, as positions among the rows given to `fit`."""
    findings: Mapping[str, Any]

    def scores(self, x: Views, backend: Backend) -> Array:
        xp, rows, arrays = backend.xp, self.scaling.inputs(x, backend), self._arrays(backend)
        n_subsets, width, _ = self.dictionary.maps.shape
        step = max(16, _CHUNK_VALUES // (len(self.dictionary.gains) * max(n_subsets, width)))
        chunks = (rows[start : start + step] for start in range(0, len(rows), step))
        if self.bounded:
            outputs = [orbit_network(arrays, chunk, xp, bounded=True) for chunk in chunks]
        else:
            outputs = [self._by_folding(arrays, chunk, backend) for chunk in chunks]
        return self.scaling.scores(xp.concat(outputs), backend)

    def terms(self, x: Views, backend: Backend) -> Mapping[str, Array]:
        xp, rows, arrays = backend.xp, self.scaling.inputs(x, backend), self._arrays(backend)
        n_subsets, width, n_outputs = self.dictionary.maps.shape
        require_memory(
            2 * len(rows) * self.dictionary.scales.size * n_outputs,
            f"The {self.dictionary.scales.size:,} terms of each of {len(rows):,} rows",
            "Explain fewer rows at a time.",
        )
        alphas, by_depth = gates(arrays, rows, xp, self.bounded) * arrays["scales"], []
        for depth in range(len(self.dictionary.gains)):
            filters = (self.dictionary.filters(depth) * self.scaling.target_unit).reshape(width, -1)
            terms = xp.reshape(rows @ backend.asarray(filters), (-1, n_subsets, n_outputs))
            by_depth.append(terms * alphas[:, :, depth, None])
        return {name: by_depth[depth][:, subset] for name, (subset, depth) in self._places().items()}

    def anchors(self) -> Mapping[str, Ints]:
        return {name: self.subsets[subset] for name, (subset, _) in self._places().items()}

    def sections(self) -> list[Section]:
        return [ANCHORS, *sections_for(self.findings)]

    def report(self) -> Mapping[str, Any]:
        return self.findings

    def _places(self) -> dict[str, list[int]]:
        return {Term(subset=at[0], depth=at[1]): at for at in np.argwhere(self.dictionary.scales).tolist()}

    def _arrays(self, backend: Backend) -> dict[str, Array]:
        return on_device({**self.dictionary.arrays(), **self.parameters}, backend)

    def _by_folding(self, arrays: Mapping[str, Array], rows: Array, backend: Backend) -> Array:
        xp = backend.xp
        hidden = xp.concat([trunk(arrays, rows, xp), xp.ones_like(rows[:, :1])], axis=1)
        slopes = xp.reshape(hidden @ backend.asarray(self._folded), (*rows.shape, -1))
        return (rows[:, None, :] @ slopes)[:, 0] + arrays["bias"]

    @cached_property
    def _folded(self) -> Floats:
        """Unbounded gates are linear in the trunk's output, so they and the dictionary are one matrix."""
        last = np.vstack([self.parameters["gate matrix"], self.parameters["gate bias"]])
        alphas = last.reshape(len(last), len(self.dictionary.maps), -1) * self.dictionary.scales
        shares = (
            np.tensordot(alphas[:, :, depth], self.dictionary.filters(depth), (1, 1))
            for depth in range(alphas.shape[2])
        )
        return np.asarray(sum(shares, np.zeros(1)).reshape(len(last), -1))
