"""What the neural heads share: scaled inputs, targets as a loss, and the training problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from spanfuse.api import (
    Array,
    Backend,
    Context,
    Fitted,
    Floats,
    Head,
    Loss,
    OneOrMore,
    Scorer,
    Solver,
    Target,
    Views,
    in_batches,
    require_memory,
    slot,
    with_held_out,
)
from spanfuse.problems import Examples, Network, Trained, Training
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.encoders.tables import centred
from spanfuse_plugins.heads.linear import Exponential, Shifted
from spanfuse_plugins.objectives.cox import Cox

# Adam moves every weight alike, so a layer's output would move in proportion to its inputs' squared length.
_MOST_SQUARED_LENGTH = 64
_FEWEST_WEIGHTS_FOR_A_GPU = 500_000


@dataclass(frozen=True)
class Scaling(Fitted):
    """From the views to a network's inputs, and from its outputs to the head's scores."""

    centre: Floats
    unit: float
    constant: bool
    """Whether a column of ones follows the inputs."""
    target_centre: Floats
    target_unit: Floats

    @classmethod
    def of(cls, x: Views, y: Target, backend: Backend, centring: bool = True, constant: bool = False) -> Self:
        _, centre, unit = centred(x.table(backend).dense(), backend)
        if not centring:
            centre, unit = 0 * centre, float(np.hypot(unit, np.sqrt(np.mean(centre**2))))
        unit *= max(1, x.shape[1] / _MOST_SQUARED_LENGTH) ** 0.5
        width = y.values.shape[1]
        return cls(
            centre,
            unit,
            constant,
            *(moments(y.values) if y.code is None else (np.zeros(width), np.ones(width))),
        )

    def inputs(self, x: Views, backend: Backend) -> Array:
        xp = backend.xp
        rows = (x.table(backend).dense() - backend.asarray(self.centre)) / self.unit
        return xp.concat([rows, xp.ones_like(rows[:, :1])], axis=1) if self.constant else rows

    def targets(self, y: Target) -> Floats:
        return (y.values - self.target_centre) / np.where(self.target_unit > 0, self.target_unit, np.inf)

    def scores(self, outputs: Array, backend: Backend) -> Array:
        return outputs * backend.asarray(self.target_unit) + backend.asarray(self.target_centre)


class NeuralHead(Head):
    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    sizing: ClassVar[tuple[str, ...]] = ("hidden",)
    search_space: ClassVar = {"hidden": [[64], [128, 64], [256, 128]], "smoothing": {"low": 0, "high": 0.2}}
    acts_only: ClassVar[dict[str, Any]] = {
        "smoothing": (
            "on classes, without a `loss`",
            lambda self, use: use.task.has_classes and not self.loss,
        ),
    }

    hidden: OneOrMore[PositiveInt] = Field(default=[128, 64])
    """The widths of the trunk's layers."""
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    """Label smoothing. It makes the raw scores too modest, which calibration undoes."""
    loss: Loss | None = None
    """Any loss with a `value` for arrays. By default, smoothed cross-entropy, squared error or `cox`."""
    solver: Solver = slot("lightning")
    """Trains the network, and has the settings for that."""

    @field_validator("loss")
    @classmethod
    def _runs_in_torch(cls, loss: Loss | None) -> Loss | None:
        if loss and not loss.offers("value"):
            raise ValueError(
                f"the loss {loss.name!r} needs a method value(outputs, targets, xp) to train a network"
            )
        return loss

    def formula(self) -> str:
        loss = self.loss.formula() if self.loss else "the cross-entropy or, in regression, the squared error"
        return (
            "Minimise over the network's weights, with its outputs f:\n"
            f"    the weighted mean over the rows of {loss}"
        )

    def linked(self, scorer: Scorer, x: Views, y: Target, backend: Backend) -> Scorer:
        if y.follow_up:
            return Shifted(scorer, -float(in_batches(scorer.scores, x, backend).mean()))
        return Exponential(scorer) if self.loss and self.loss.link == "log" else scorer

    def scaling(
        self, x: Views, y: Target, backend: Backend, centring: bool = True, constant: bool = False
    ) -> Scaling:
        scaling = Scaling.of(x, y, backend, centring, constant)
        if not (self.loss and self.loss.link == "log"):
            return scaling
        centre = np.log(self.loss.targets(y).mean(axis=0).clip(min=1e-12))
        return replace(scaling, target_centre=centre, target_unit=np.ones(len(centre)))

    def problems(self) -> Mapping[str, type]:
        return {"solver": Training}

    def work(self, n_rows: int, n_columns: int) -> float:
        """For some thirty epochs. A step of a small network is all overhead, which a GPU only raises."""
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise([n_columns, *self.hidden]))
        return 200 * n_rows * n_weights if n_weights >= _FEWEST_WEIGHTS_FOR_A_GPU else 0

    def validated(self, x: Views, y: Target, ctx: Context) -> tuple[Views, Target]:
        """With held-out rows if the solver wants them, even where the spec thought the rows too few."""
        if y.held_out is not None or not self.solver.needs_held_out():
            return x, y
        return with_held_out(x, y, 0.1, ctx.child("held-out"))

    def check_memory(self, x: Views, n_last: int, advice: str) -> None:
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise([x.shape[1], *self.hidden, n_last]))
        require_memory(
            4 * x.shape[0] * x.shape[1] + 5 * n_weights,
            f"A network of {n_weights:,} weights on {x.shape[0]:,} rows of {x.shape[1]:,} columns",
            advice,
        )

    def training(
        self,
        network: Network,
        start: Mapping[str, Floats],
        constants: Mapping[str, Any],
        scaling: Scaling,
        x: Views,
        y: Target,
        backend: Backend,
    ) -> Training:
        if self.loss is not None or y.follow_up:
            return self._under(self.loss or Cox(), network, start, constants, scaling, x, y, backend)
        loss: Literal["cross-entropy", "logistic", "squared"] = (
            "squared" if y.code is None else "cross-entropy" if y.code.decoder == "dot" else "logistic"
        )

        def examples(x: Views, y: Target) -> Examples:
            targets = scaling.targets(y)
            if y.code is not None and loss == "logistic":
                targets = (1 - self.smoothing) * y.code.signs[y.labels]
            elif y.code is not None:
                n_classes = len(y.code.matrix)
                targets = (1 - self.smoothing) * np.eye(n_classes)[y.labels] + self.smoothing / n_classes
            return Examples(backend.to_numpy(scaling.inputs(x, backend)), targets, y.weight / y.weight.mean())

        if y.code is not None and loss == "cross-entropy":
            code = y.code.matrix
            if not np.array_equal(code, np.eye(len(code))):
                network = partial(_decoding, network)
                constants = {**constants, "code": code.T / np.sqrt(np.sum(code**2) / len(code))}
        held_out = (
            examples(y.held_out.x, y.held_out.y) if y.held_out and self.solver.needs_held_out() else None
        )
        return Training(network, start, constants, loss, examples(x, y), held_out)

    def _under(
        self,
        loss: Loss,
        network: Network,
        start: Mapping[str, Floats],
        constants: Mapping[str, Any],
        scaling: Scaling,
        x: Views,
        y: Target,
        backend: Backend,
    ) -> Training:
        """The loss works in the user's units if it has any, and is divided by what a constant would lose."""

        def examples(x: Views, y: Target) -> Examples:
            targets = scaling.targets(y) if loss.is_unit_free else loss.targets(y)
            return Examples(backend.to_numpy(scaling.inputs(x, backend)), targets, y.weight / y.weight.mean())

        rows = examples(x, y)
        constant = np.tile(scaling.target_centre * (not loss.is_unit_free), (len(y), 1))
        scaled = loss.scaled_to(rows.targets, rows.weight)
        size = abs(float(np.mean(scaled.evaluated(constant, rows.targets)))) or 1.0
        held_out = (
            examples(y.held_out.x, y.held_out.y) if y.held_out and self.solver.needs_held_out() else None
        )
        constants = {**constants, "target_centre": scaling.target_centre, "target_unit": scaling.target_unit}
        network = network if loss.is_unit_free else partial(_in_units, network)
        return Training(network, start, constants, partial(_row_losses, scaled, size), rows, held_out)

    def trained(self, problem: Training, ctx: Context) -> Trained:
        point: Trained = self.solver.solve(problem, ctx).point
        return point


def _in_units(network: Network, arrays: Mapping[str, Array], inputs: Array, xp: Any) -> Array:
    return network(arrays, inputs, xp) * arrays["target_unit"] + arrays["target_centre"]


def _row_losses(loss: Loss, size: float, outputs: Array, targets: Array, xp: Any) -> Array:
    losses = loss.value(outputs, targets, xp) / size
    return (
        losses
        if losses.ndim == 1
        else xp.mean(losses * (targets != 0) if loss.takes_signs else losses, axis=1)
    )


def _decoding(network: Network, arrays: Mapping[str, Array], inputs: Array, xp: Any) -> Array:
    return network(arrays, inputs, xp) @ arrays["code"]


def on_device(arrays: Mapping[str, Any], backend: Backend) -> dict[str, Array]:
    return {name: backend.asarray(array) for name, array in arrays.items()}
