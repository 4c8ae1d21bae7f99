"""A multilayer perceptron."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Array, Backend, Context, Floats, Scorer, Section, Target, Views
from spanfuse_plugins.figures import sections_for
from spanfuse_plugins.heads.neural.base import Scaling, TrunkHead, on_device
from spanfuse_plugins.heads.neural.network import drawn_layer, drawn_trunk, layer, trunk


def perceptron(arrays: Mapping[str, Array], inputs: Array, xp: Any) -> Array:
    return layer("output", arrays, trunk(arrays, inputs, xp), xp)


@dataclass(frozen=True)
class Perceptron(Scorer):
    weight_fields: ClassVar[tuple[str, ...]] = ("parameters",)

    scaling: Scaling
    parameters: Mapping[str, Floats]
    curve: Mapping[str, list[float]]

    def scores(self, x: Views, backend: Backend) -> Array:
        outputs = perceptron(on_device(self.parameters, backend), self.scaling.inputs(x, backend), backend.xp)
        return self.scaling.scores(outputs, backend)

    def sections(self) -> list[Section]:
        return sections_for(self.report())

    def report(self) -> Mapping[str, Any]:
        return {"curve": self.curve}


class Mlp(TrunkHead):
    """A multilayer perceptron: the trunk of `orbit`, with a linear output."""

    name: ClassVar[str] = "mlp"
    in_prose: ClassVar[str] = "a multilayer perceptron"

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        self.check_memory(x, y.values.shape[1], "Lower `hidden`, or put `pca` before the head.")
        x, y = self.validated(x, y, ctx)
        scaling, rng = self.scaling(x, y, ctx.backend), ctx.child("start").rng()
        start = drawn_trunk([x.shape[1], *self.hidden], rng)
        start |= _draw_output(self.hidden[-1], y, rng)
        problem = self.state_training(perceptron, scaling, x, y, ctx)
        trained = self.train(problem, start, {}, ctx.child("solver"))
        return self.linked(Perceptron(scaling, trained.parameters, trained.curve), x, y, ctx.backend)


def _draw_output(width: int, y: Target, rng: np.random.Generator) -> dict[str, Floats]:
    """Draw weights for the classes as they appear, so that their names do not change the start."""
    if y.code is None or y.labels is None:
        return drawn_layer("output", width, y.values.shape[1], rng)
    words = y.code.matrix[list(dict.fromkeys(y.labels.tolist()))]
    words = words / np.linalg.norm(words, axis=0).clip(min=1e-12)
    return {name: drawn @ words for name, drawn in drawn_layer("output", width, len(words), rng).items()}
