"""The head for any PyTorch module. torch is imported on first use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from spanfuse.api import Array, Backend, Context, Fitted, Ints, Network, Scorer, Section, Target, Views, slot
from spanfuse.problems import ModuleTraining
from spanfuse_plugins.figures import sections_for
from spanfuse_plugins.heads.neural.base import NeuralHead, Scaling, on_device

_CHECKED_ROWS = 32


@dataclass(frozen=True)
class MaskedInputs(Scaling):
    """The views' columns as they are, and then a column for each view that marks the rows which lack it."""

    def inputs(self, x: Views, backend: Backend) -> Array:
        xp, lacks = backend.xp, np.column_stack([x.lacks(name) for name in x.forms])
        # Given only some of the views, a row may lack them all. It then counts as having their means.
        absent = backend.asarray(lacks & ~lacks.all(axis=1, keepdims=True))
        return xp.concat([xp.astype(one, xp.float32) for one in (x.table(backend).dense(), absent)], axis=1)


@dataclass(frozen=True)
class Blueprint(Fitted):
    """All that it takes to build the same untrained module again."""

    network: Network
    widths: Mapping[str, int]
    outputs: Ints
    """For each column of the scores, the module's output that gives it."""
    seed: int

    def build(self, mapping: Mapping[str, Any] | None = None) -> Any:
        from spanfuse_plugins.heads.neural.view_module import ViewModule

        return ViewModule(self.network, self.widths, self.outputs.tolist(), self.seed, mapping)


@dataclass(frozen=True)
class TrainedModule(Scorer):
    """A module as its blueprint and its `state_dict`, which is divided into `parameters` and `buffers`."""

    weight_fields: ClassVar[tuple[str, ...]] = ("parameters",)

    scaling: Scaling
    blueprint: Blueprint
    parameters: Mapping[str, Any]
    buffers: Mapping[str, Any]
    curve: Mapping[str, list[float]]
    _modules: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """By backend."""

    def scores(self, x: Views, backend: Backend) -> Array:
        if backend.name not in self._modules:
            state = on_device({**self.parameters, **self.buffers}, backend)
            self._modules[backend.name] = self.blueprint.build().restored(state)
        inputs = self.scaling.inputs(x.only(self.blueprint.widths), backend)
        return self.scaling.scores(self._modules[backend.name].predict(inputs), backend)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the modules out. One may be on a GPU, or of a class that only `build` knows."""
        return vars(self) | {"_modules": {}}

    def sections(self) -> list[Section]:
        return sections_for(self.report())

    def report(self) -> Mapping[str, Any]:
        return {"curve": self.curve, "n_parameters": sum(one.size for one in self.parameters.values())}


class Neural(NeuralHead):
    """Any PyTorch module, trained by Lightning and saved as its `state_dict`."""

    name: ClassVar[str] = "neural"

    network: Network = slot("towers")
    """Builds the module."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": ModuleTraining}

    def fit(self, x: Views, y: Target, ctx: Context) -> Scorer:
        x, y = self.validated(x, y, ctx)
        widths = {name: view.shape[1] for name, view in x.items()}
        blueprint = Blueprint(self.network, widths, _assign_outputs(y), ctx.child("start").seed)
        scaling = MaskedInputs(np.zeros(0), 1.0, False, *self.target_scale(y))
        criterion = self.criterion(scaling, y)
        rows = self.examples(criterion, scaling, x, y, ctx.backend)
        problem = ModuleTraining(partial(blueprint.build, criterion.mapping), {}, {}, criterion.loss, *rows)
        solution, rebuilt = self.solver.solve(problem, ctx.child("solver")), problem.network()
        parameters, buffers = rebuilt.split(solution.point.parameters)
        if isinstance(solution.memo, type(rebuilt)):
            rebuilt.restored(parameters | buffers).require_like(
                solution.memo, problem.rows.inputs[:_CHECKED_ROWS]
            )
        fitted = TrainedModule(scaling, blueprint, parameters, buffers, solution.point.curve)
        return self.linked(fitted, x, y, ctx.backend)


def _assign_outputs(y: Target) -> Ints:
    """Give a code's columns the outputs by their contents, so that the classes' names change nothing."""
    return np.argsort(np.lexsort(-y.values[::-1])) if y.code else np.arange(y.values.shape[1])
