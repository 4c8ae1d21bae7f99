"""A network to train: arrays and one function of them, or a PyTorch module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from spanfuse.contracts.solver import Problem
from spanfuse.core.arrays import Array, Floats
from spanfuse.errors import SpecError, choices
from spanfuse.tasks.softmax import log_probabilities

Network: TypeAlias = Callable[[Mapping[str, Array], Array, Any], Array]
"""`network(arrays, inputs, xp)`: the outputs, from the parameters and constants by name, in any namespace."""

Loss: TypeAlias = Literal["cross-entropy", "logistic", "squared"]
"""The targets are class probabilities; for each output 2p - 1, or 0 to leave it out; or values."""

_BATCH_ROWS = 512


@dataclass(frozen=True)
class Examples:
    """Rows for a network: their `inputs` and `targets`, and a weight for each."""

    inputs: Floats
    targets: Floats
    weight: Floats
    """Of mean 1."""


@dataclass(frozen=True)
class Trained:
    """A point of `Training`: the network's `parameters` by name, and how they were reached."""

    parameters: Mapping[str, Floats]
    curve: Mapping[str, list[float]]
    """The loss by epoch, under `training` and, if it was measured, `held_out`."""


@dataclass(frozen=True)
class Training(Problem[Trained]):
    """Minimise the weighted mean of the rows' losses over the parameters, from their values in `start`."""

    network: Network
    """Computes the outputs from the arrays."""
    start: Mapping[str, Floats]
    constants: Mapping[str, Any]
    """Arrays of the network that are not trained."""
    loss: Loss | Callable[[Array, Array, Any], Array]
    """A name, or a function `loss(outputs, targets, xp)` that gives each row's loss in any namespace."""
    rows: Examples
    """The training rows."""
    held_out: Examples | None = None
    """Validation rows, for early stopping."""

    def __post_init__(self) -> None:
        # A subclass with an objective of its own may name any loss, and needs a solver of its own.
        is_known = callable(self.loss) or self.loss in get_args(Loss)
        if not is_known and type(self).objective is Training.objective:
            raise SpecError(f"Training has no loss {self.loss!r}. {choices(self.loss, get_args(Loss))}")

    def row_losses(self, outputs: Array, targets: Array, xp: Any) -> Array:
        """Return each row's loss, computed in the array namespace `xp`."""
        if callable(self.loss):
            return self.loss(outputs, targets, xp)
        if self.loss == "squared":
            return ((outputs - targets) ** 2).mean(1)
        # torch's fused kernels save a good share of a training step.
        if self.loss == "logistic":
            softplus = np.logaddexp(0, outputs) if xp is np else xp.nn.functional.softplus(outputs)
            return ((softplus - (1 + targets) / 2 * outputs) * (targets != 0)).mean(1)
        logs = log_probabilities(outputs, 1.0) if xp is np else xp.log_softmax(outputs, 1)
        return -(targets * logs).sum(1)

    def objective(self, point: Trained) -> float:
        arrays, rows = {**self.constants, **point.parameters}, self.rows
        batches = np.array_split(rows.inputs, 1 + len(rows.inputs) // _BATCH_ROWS)
        outputs = np.concatenate([self.network(arrays, inputs, np) for inputs in batches])
        return float(np.mean(rows.weight * self.row_losses(outputs, rows.targets, np)))


@dataclass(frozen=True)
class ModuleTraining(Training):
    """The same for a `torch.nn.Module`, which takes the inputs and returns the outputs and an added loss.

    `start` and the trained parameters are its `state_dict`. An empty `start` leaves it as it was built.
    """

    network: Callable[[], Any]  # type: ignore[assignment]
    """Builds the module."""

    def row_losses(self, outputs: Array, targets: Array, xp: Any) -> Array:
        """For a stack of outputs, each row's loss is the mean over them."""
        stack, each = outputs if outputs.ndim == 3 else [outputs], super().row_losses
        return sum(each(one, targets, xp) for one in stack) / len(stack)

    def objective(self, point: Trained) -> float:
        import torch

        with torch.no_grad(), torch.random.fork_rng([]):
            module, rows = self.network().double().eval(), self.rows
            module.load_state_dict({name: torch.tensor(one) for name, one in point.parameters.items()})
            outputs, added = module(torch.tensor(rows.inputs))
        return float(np.mean(rows.weight * self.row_losses(outputs.numpy(), rows.targets, np)) + added)
