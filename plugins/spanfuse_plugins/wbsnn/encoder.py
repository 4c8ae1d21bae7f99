"""WBSNN's orbits as features for any head."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from spanfuse.api import Backend, Context, DenseTable, Floats, Map, Target, Views, require_memory
from spanfuse_plugins.encoders.base import PoolingEncoder
from spanfuse_plugins.heads.neural.base import Scaling
from spanfuse_plugins.wbsnn.dictionary import Dictionary
from spanfuse_plugins.wbsnn.phases import ADVICE, OrbitPhases


@dataclass(frozen=True)
class OrbitFeatures(Map):
    name: str
    scaling: Scaling
    matrix: Floats
    findings: Mapping[str, Any]

    def transform(self, x: Views, backend: Backend) -> Views:
        rows = backend.xp.astype(self.scaling.inputs(x, backend), backend.xp.float64)
        return Views({self.name: DenseTable(rows @ backend.asarray(self.matrix))})

    def report(self) -> Mapping[str, Any]:
        return self.findings


class Orbits(OrbitPhases, PoolingEncoder):
    """Pool the views, and run WBSNN's phases 1 and 2 on them. The features are linear in the row."""

    name: ClassVar[str] = "orbits"

    emit: Literal["terms", "points"] = "terms"
    """The terms J_k W^L x, by depth, subset and output; or the points W^L x, by depth and coordinate."""

    def learn(self, name: str, x: Views, y: Target, ctx: Context) -> OrbitFeatures:
        intercept, powers = self.shift.intercept, self.powers(x, y)
        scaling = Scaling.of(x, y, ctx.backend, centring=intercept, constant=intercept)
        rows = ctx.backend.to_numpy(scaling.inputs(x, ctx.backend))
        found = self.discover(powers, rows, scaling.targets(y), y, ctx)
        own, (n_rows, width) = found.dictionary, rows.shape
        n_features = len(own.gains) * (width if self.emit == "points" else own.maps.size // width)
        require_memory(2 * n_features * (n_rows + width), f"{n_features:,} features of an orbit", ADVICE)
        matrix = np.hstack([self._features_at(own, depth) for depth in range(len(own.gains))])
        if self.rescale:
            matrix /= np.sqrt(np.mean((rows @ matrix) ** 2)) or 1.0
        findings = {key: value for key, value in found.findings.items() if key != "phase_seconds"}
        return OrbitFeatures(name, scaling, matrix, findings)

    def _features_at(self, dictionary: Dictionary, depth: int) -> Floats:
        """Return the matrix that takes a row to its features at one depth."""
        width = dictionary.gains.shape[1]
        if self.emit == "points":
            return np.asarray(np.eye(width)[:, dictionary.sources[depth]] * dictionary.gains[depth])
        return (dictionary.filters(depth) * dictionary.scales[:, depth, None]).reshape(width, -1)
