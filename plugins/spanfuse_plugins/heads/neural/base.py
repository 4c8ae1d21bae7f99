"""What the neural heads share: scaled inputs, targets as a loss, and the training problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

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
    Task,
    Views,
    in_batches,
    require_memory,
    slot,
    with_held_out,
)
from spanfuse.problems import Examples, Network, Trained, Training
from spanfuse_plugins.encoders.tables import centred
from spanfuse_plugins.heads.linear import Exponential, Shifted
from spanfuse_plugins.heads.neural.network import Arrays, layer
from spanfuse_plugins.objectives.losses import Squared
from spanfuse_plugins.objectives.stated import choose_loss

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
        return cls(centre, unit * input_unit(x.shape[1]), constant, *y.task.value_scale(y))

    def inputs(self, x: Views, backend: Backend) -> Array:
        xp = backend.xp
        rows = (x.table(backend).dense() - backend.asarray(self.centre)) / self.unit
        return xp.concat([rows, xp.ones_like(rows[:, :1])], axis=1) if self.constant else rows

    def targets(self, y: Target) -> Floats:
        return (y.values - self.target_centre) / np.where(self.target_unit > 0, self.target_unit, np.inf)

    def scores(self, outputs: Array, backend: Backend) -> Array:
        return outputs * backend.asarray(self.target_unit) + backend.asarray(self.target_centre)


class NeuralHead(Head):
    """A head that hands its solver a network to train."""

    tasks: ClassVar[frozenset[str]] = Head.tasks | {"survival"}
    handles_late_entry: ClassVar[bool] = True
    search_space: ClassVar = {"smoothing": {"low": 0, "high": 0.2}}
    acts_only: ClassVar[dict[str, Any]] = {
        "smoothing": ("on classes, without a `loss`", lambda own, use: own._smooths(use.task)),
    }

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
            raise ValueError(f"for a network, {loss.name!r} needs a method value(outputs, targets, xp)")
        return loss

    def formula(self) -> str:
        loss = self.loss.formula() if self.loss else "the cross-entropy or, in regression, the squared error"
        return (
            "Minimise over the network's weights, with its outputs f:\n"
            f"    the weighted mean over the rows of {loss}"
        )

    def linked(self, scorer: Scorer, x: Views, y: Target, backend: Backend) -> Scorer:
        """Wrap a scorer as its loss requires: risks get the mean 0, and counts the log link."""
        if choose_loss(self.loss, y.task).compares_rows:
            return Shifted(scorer, -float(in_batches(scorer.scores, x, backend).mean()))
        return Exponential(scorer) if self.loss and self.loss.link == "log" else scorer

    def target_scale(self, y: Target) -> tuple[Floats, Floats]:
        """Return the centre and the unit that take a network's outputs to the scores."""
        if not (self.loss and self.loss.link == "log"):
            return y.task.value_scale(y)
        centre = np.log(self.loss.targets(y).mean(axis=0).clip(min=1e-12))
        return centre, np.ones(len(centre))

    def validated(self, x: Views, y: Target, ctx: Context) -> tuple[Views, Target]:
        """Hold rows out if the solver wants some, even where the spec thought the rows too few."""
        if y.held_out is not None or not self.solver.needs_held_out():
            return x, y
        return with_held_out(x, y, 0.1, ctx.child("held-out"))

    def criterion(self, scaling: Scaling, y: Target) -> "Criterion":
        if self._smooths(y.task):
            return smoothed_criterion(self.smoothing, y)
        return loss_criterion(choose_loss(self.loss, y.task), scaling, y)

    def _smooths(self, task: Task) -> bool:
        return self.loss is None and choose_loss(None, task).takes_signs

    def examples(
        self, criterion: "Criterion", scaling: Scaling, x: Views, y: Target, backend: Backend
    ) -> tuple[Examples, Examples | None]:
        """Return the training rows, and the held-out ones if the solver wants some."""

        def examples(x: Views, y: Target) -> Examples:
            inputs = backend.to_numpy(scaling.inputs(x, backend))
            return Examples(inputs, criterion.targets(y), y.weight / y.weight.mean())

        unseen = examples(y.held_out.x, y.held_out.y) if y.held_out and self.solver.needs_held_out() else None
        return examples(x, y), unseen


class TrunkHead(NeuralHead):
    """A head whose network is a function of named arrays, so that it predicts without torch."""

    sizing: ClassVar[tuple[str, ...]] = ("hidden",)
    search_space: ClassVar = {"hidden": [[64], [128, 64], [256, 128]], **NeuralHead.search_space}

    hidden: OneOrMore[PositiveInt] = Field(default=[128, 64])
    """The widths of the trunk's layers."""

    def problems(self) -> Mapping[str, type]:
        return {"solver": Training}

    def scaling(
        self, x: Views, y: Target, backend: Backend, centring: bool = True, constant: bool = False
    ) -> Scaling:
        centre, unit = self.target_scale(y)
        return replace(Scaling.of(x, y, backend, centring, constant), target_centre=centre, target_unit=unit)

    def work(self, n_rows: int, n_columns: int) -> float:
        return training_work(n_rows, [n_columns, *self.hidden])

    def check_memory(self, x: Views, n_last: int, advice: str) -> None:
        n_weights = count_weights([x.shape[1], *self.hidden, n_last])
        require_memory(
            4 * x.shape[0] * x.shape[1] + 5 * n_weights,
            f"A network of {n_weights:,} weights on {x.shape[0]:,} rows of {x.shape[1]:,} columns",
            advice,
        )

    def state_training(
        self, network: Network, scaling: Scaling, x: Views, y: Target, ctx: Context
    ) -> Training:
        """State the problem of a network, less the arrays that `train` adds."""
        criterion = self.criterion(scaling, y)
        network = partial(_mapped, network) if criterion.mapping else network
        rows = self.examples(criterion, scaling, x, y, ctx.backend)
        return Training(network, {}, criterion.mapping, criterion.loss, *rows)

    def train(self, problem: Training, start: Arrays, constants: Arrays, ctx: Context) -> Trained:
        """Train the network from the parameters `start`."""
        problem = replace(problem, start=start, constants={**problem.constants, **constants})
        point: Trained = self.solver.solve(problem, ctx).point
        return point


class Criterion(NamedTuple):
    """What a network's outputs are judged by."""

    loss: Any
    """As in `Training`."""
    targets: Callable[[Target], Floats]
    mapping: Arrays
    """The `loss matrix` and the `loss bias` of a fixed last layer, if the loss needs one."""


def smoothed_criterion(smoothing: float, y: Target) -> Criterion:
    """Judge classes by the cross-entropy of their scores, or by a logistic loss for each code column."""
    if y.code and y.code.decoder != "dot":
        return Criterion("logistic", lambda y: (1 - smoothing) * y.task.loss_targets(y), {})
    code = y.task.unit_targets(y).to_scores
    decoding = {
        "loss matrix": code.T / np.sqrt(np.sum(code**2) / len(code)),
        "loss bias": np.zeros(len(code)),
    }
    return Criterion(
        "cross-entropy",
        lambda y: (1 - smoothing) * y.task.unit_targets(y).values + smoothing / len(code),
        {} if np.array_equal(code, np.eye(len(code))) else decoding,
    )


def loss_criterion(loss: Loss, scaling: Scaling, y: Target) -> Criterion:
    """Judge by a loss, in the user's units if it has any, divided by what a constant would lose."""
    if type(loss) is Squared:
        return Criterion("squared", scaling.targets, {})
    units = {"loss matrix": np.diag(scaling.target_unit), "loss bias": scaling.target_centre}
    targets, mapping = (scaling.targets, {}) if loss.is_unit_free else (loss.targets, units)
    scaled = loss.scaled_to(targets(y), y.weight / y.weight.mean())
    constant = np.tile(scaling.target_centre * (not loss.is_unit_free), (len(y), 1))
    size = abs(float(np.mean(scaled.evaluated(constant, targets(y))))) or 1.0

    def row_losses(outputs: Array, targets: Array, xp: Any) -> Array:
        losses = scaled.value(outputs, targets, xp) / size
        if losses.ndim == 1:
            return losses
        return xp.mean(losses * (targets != 0) if loss.takes_signs else losses, axis=1)

    return Criterion(row_losses, targets, mapping)


def input_unit(n_columns: int) -> float:
    """Return what so many standardised columns are divided by before a first layer."""
    return float(max(1, n_columns / _MOST_SQUARED_LENGTH) ** 0.5)


def count_weights(widths: Sequence[int]) -> int:
    return sum(n_in * n_out for n_in, n_out in pairwise(widths))


def training_work(n_rows: int, widths: Sequence[int]) -> float:
    """Count thirty epochs. A step of a small network is all overhead, which a GPU only raises."""
    n_weights = count_weights(widths)
    return 200 * n_rows * n_weights if n_weights >= _FEWEST_WEIGHTS_FOR_A_GPU else 0


def _mapped(network: Network, arrays: Arrays, inputs: Array, xp: Any) -> Array:
    return layer("loss", arrays, network(arrays, inputs, xp), xp)


def on_device(arrays: Mapping[str, Any], backend: Backend) -> dict[str, Array]:
    return {name: backend.asarray(array) for name, array in arrays.items()}
