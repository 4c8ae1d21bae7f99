"""A network to train, held as arrays and one function of them."""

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
        if (
            not callable(self.loss)
            and self.loss not in get_args(Loss)
            and type(self).objective is Training.objective
        ):
            raise SpecError(f"Training has no loss {self.loss!r}. {choices(self.loss, get_args(Loss))}")

    def objective(self, point: Trained) -> float:
        arrays, (inputs, targets) = (
            {**self.constants, **point.parameters},
            (self.rows.inputs, self.rows.targets),
        )
        outputs = np.concatenate(
            [
                self.network(arrays, inputs[at : at + _BATCH_ROWS], np)
                for at in range(0, len(inputs), _BATCH_ROWS)
            ]
        )
        if callable(self.loss):
            losses = self.loss(outputs, targets, np)
        elif self.loss == "cross-entropy":
            losses = -np.sum(targets * log_probabilities(outputs, 1.0), axis=1)
        elif self.loss == "logistic":
            losses = np.mean(
                (targets != 0) * (np.logaddexp(0, outputs) - (1 + targets) / 2 * outputs), axis=1
            )
        else:
            losses = np.mean((outputs - targets) ** 2, axis=1)
        return float(np.mean(self.rows.weight * losses))
