"""WBSNN: a network that gates linear maps of a row's orbit under a weighted shift."""

import time
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from spanfuse.api import Context, Floats, Scorer, Target, Views
from spanfuse_plugins.heads.neural.base import Scaling, TrunkHead
from spanfuse_plugins.heads.neural.network import drawn_layer, drawn_trunk
from spanfuse_plugins.wbsnn.dictionary import Dictionary
from spanfuse_plugins.wbsnn.gated import GatedOrbits, orbit_network
from spanfuse_plugins.wbsnn.phases import ADVICE, OrbitPhases


class Orbit(OrbitPhases, TrunkHead):
    """WBSNN: a sum of terms alpha(x) J_k W^L x, over subsets k of anchor rows and depths L of a shift W.

    Phase 1 learns the shift and splits the anchors into subsets, phase 2 fits each subset's map J_k, and
    phase 3 trains the network alpha on all rows.
    """

    name: ClassVar[str] = "orbit"
    acts_only: ClassVar[dict[str, Any]] = TrunkHead.acts_only | OrbitPhases.acts_only

    gate: Literal["alpha_km", "alpha_kL", "alpha_k_shared", "alpha_k_separate"] = "alpha_km"
    """A gate for every subset and depth; for the depths of each subset's anchors only; or one for each
    subset, on a trunk that was first trained for `alpha_km`, or on a fresh one."""
    bounded: bool = True
    """Whether the gates pass through tanh. If not, they fold into the maps, and prediction is faster."""

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        x, y = self.validated(x, y, ctx)
        intercept, powers = self.shift.intercept, self.powers(x, y)
        self.check_memory(x, self.most_subsets(y) * len(powers.sources), ADVICE)
        scaling = self.scaling(x, y, ctx.backend, centring=intercept, constant=intercept)
        rows = ctx.backend.to_numpy(scaling.inputs(x, ctx.backend))
        found = self.discover(powers, rows, scaling.targets(y), y, ctx, own_depths=self.gate == "alpha_kL")
        started = time.perf_counter()
        parameters, curves = self._train_gates(found.dictionary, scaling, x, y, ctx)
        seconds = {"phase_seconds": [*found.findings["phase_seconds"], time.perf_counter() - started]}
        findings = found.findings | seconds | curves
        fitted = GatedOrbits(scaling, found.dictionary, parameters, self.bounded, found.anchors, findings)
        return self.linked(fitted, x, y, ctx.backend)

    def _train_gates(
        self, dictionary: Dictionary, scaling: Scaling, x: Views, y: Target, ctx: Context
    ) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Return the network's parameters, and its training curves."""
        (n_subsets, width, n_outputs), rng = dictionary.maps.shape, ctx.child("start").rng()
        stages = {"curve": n_subsets if self.gate.startswith("alpha_k_") else dictionary.scales.size}
        if self.gate == "alpha_k_shared":
            stages = {"priming_curve": dictionary.scales.size} | stages
        parameters = drawn_trunk([width, *self.hidden], rng) | {"bias": np.zeros(n_outputs)}
        network, curves = partial(orbit_network, bounded=self.bounded), {}
        problem = self.state_training(network, scaling, x, y, ctx)
        for stage, n_gates in stages.items():
            start = parameters | drawn_layer("gate", self.hidden[-1], n_gates, rng)
            trained = self.train(problem, start, dictionary.arrays(), ctx.child(stage))
            parameters, curves[stage] = dict(trained.parameters), trained.curve
        return parameters, curves
