"""The solver of every neural head. torch and Lightning are imported on first use."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from spanfuse.api import Context, OneOrMore, Solution, Solver, SolverError, SpecError
from spanfuse.problems import ModuleTraining, Trained, Training
from spanfuse_plugins.solvers.neural.guard import contained

_FEWEST_EPOCHS, _FEWEST_STEPS, _MOST_EPOCHS = 30, 1000, 200
_BASES = {"callbacks": "Callback", "loggers": "Logger"}

# The callbacks that a spec may name, with their arguments. None of them touches a file.
_CALLBACKS = {
    "DeviceStatsMonitor": "cpu_stats",
    "EMAWeightAveraging": "use_buffers decay update_every_n_steps update_starting_at_step "
    "update_starting_at_epoch",
    "EarlyStopping": "monitor min_delta patience verbose mode strict check_finite stopping_threshold "
    "divergence_threshold check_on_train_epoch_end log_rank_zero_only",
    "GradientAccumulationScheduler": "scheduling",
    "LearningRateMonitor": "logging_interval log_momentum log_weight_decay",
    "ModelSummary": "max_depth",
    "RichModelSummary": "max_depth",
    "RichProgressBar": "refresh_rate leave",
    "StochasticWeightAveraging": "swa_lrs swa_epoch_start annealing_epochs annealing_strategy device",
    "TQDMProgressBar": "refresh_rate process_position leave",
    "Timer": "duration interval verbose",
}
_ADVICE = "A spec writes no file, so give loggers, checkpoints and other callbacks as objects, in Python"


class Lightning(Solver):
    """PyTorch Lightning in single precision, by default with AdamW, a warm-up and then a cosine decay.

    It prints nothing and writes nothing, unless a logger or callback does.
    """

    name: ClassVar[str] = "lightning"
    solves: ClassVar[tuple[type, ...]] = (Training, ModuleTraining)
    sizing: ClassVar[tuple[str, ...]] = ("batch",)
    search_space: ClassVar = {"rate": {"low": 0.001, "high": 0.03, "log": True}}

    epochs: PositiveInt | Literal["auto"] = "auto"
    """The passes over the rows. `auto` is enough for 1,000 steps, from 30 to 200."""
    batch: PositiveInt = 128
    """The most rows in a step."""
    optimizer: Literal["adamw", "sgd", "rmsprop"] = "adamw"
    """torch's optimiser of that name. `sgd` has a momentum of 0.9."""
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    """How the rate falls to zero after the warm-up, if it does."""
    rate: PositiveFloat = 0.01
    """The learning rate at its peak."""
    warmup: float = Field(default=0.1, ge=0, le=1)
    """The share of the steps over which the rate rises."""
    decay: NonNegativeFloat | Literal["auto"] = "auto"
    """The weight decay. Under AdamW, `auto` is 0.01 with many rows, and rises to 4 with few for each column.
    The other optimisers add the decay to the gradient, and there `auto` is 0."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without a lower held-out loss, and keep the best epoch's weights."""
    validation: bool = False
    """Whether to hold rows out and log their `val_loss` each epoch, even if nothing else asks for it."""
    callbacks: OneOrMore[Any] | None = None
    """Those that write no file, as {use: class name, argument: value}, or in Python any callback objects."""
    loggers: OneOrMore[Any] | None = None
    """In Python only, logger objects. They get `train_loss` and `val_loss` each epoch."""

    @field_validator("callbacks", "loggers")
    @classmethod
    def _can_be_made(cls, wanted: list[Any] | None, info: ValidationInfo) -> list[Any] | None:
        if wanted:
            with contained():
                _made(info.field_name or "", wanted)
        return wanted

    def needs_held_out(self) -> bool:
        monitored = [
            one.get("monitor") if isinstance(one, Mapping) else getattr(one, "monitor", None)
            for one in self.callbacks or ()
        ]
        return self.validation or self.patience is not None or "val_loss" in monitored

    def settings(self) -> dict[str, Any]:
        """Python objects are left out, since neither a report nor a model file can hold them."""
        settings = super().settings()
        return settings | {key: list(filter(_is_data, settings[key] or ())) or None for key in _BASES}

    def solve(self, problem: Training, ctx: Context, start: Solution[Any] | None = None) -> Solution[Trained]:
        if self.needs_held_out() and problem.held_out is None:
            raise SpecError(
                "`patience`, `validation` and callbacks that monitor `val_loss` need validation rows, and "
                "the head gave the solver 'lightning' none. Set `hold_out_from: 0`, or remove them."
            )
        n_batches = math.ceil(len(problem.rows.inputs) / self.batch)
        usual = int(np.clip(math.ceil(_FEWEST_STEPS / n_batches), _FEWEST_EPOCHS, _MOST_EPOCHS))
        epochs = usual if self.epochs == "auto" else self.epochs
        usual_decay = _usual_decay(*problem.rows.inputs.shape) * (self.optimizer == "adamw")
        decay = usual_decay if self.decay == "auto" else self.decay
        problem = replace(problem, start=start.point.parameters) if start else problem
        with contained(), ctx.progress.task("epochs", epochs) as advance:
            from spanfuse_plugins.solvers.neural.loop import Learner, train

            settings = self.model_copy(update={"epochs": epochs, "decay": decay})
            learner = partial(Learner, problem, settings, ctx, advance)
            extras = {key: _made(key, getattr(self, key) or []) for key in _BASES}
            try:
                trained, module = train(learner, ctx.backend.accelerator, **extras)
            except Exception as error:
                # Whoever passes objects writes Python, and is best served by their own error.
                given = [*(self.callbacks or ()), *(self.loggers or ())]
                is_ours = isinstance(error, SolverError) or isinstance(error.__context__, KeyboardInterrupt)
                if is_ours or not (given and all(map(_is_data, given))):
                    raise
                raise SolverError(f"The training failed under its callbacks and loggers: {error}") from error
        return Solution(trained, len(trained.curve["training"]) * n_batches, module)


def _usual_decay(n_rows: int, n_columns: int) -> float:
    """A small table gets many epochs, in which a network would otherwise learn its noise by heart."""
    return float(np.clip(100 * n_columns / n_rows * min(1, 500 / n_rows), 0.01, 4))


def _is_data(wanted: object) -> bool:
    return isinstance(wanted, str | Mapping)


def _made(kind: str, wanted: list[Any]) -> list[Any]:
    """Only the allowed classes can be named, so that a spec stays data."""
    module, made = import_module(f"pytorch_lightning.{kind}"), []
    for one in wanted:
        if _is_data(one):
            arguments = {"use": one} if isinstance(one, str) else dict(one)
            name = arguments.pop("use", None)
            _check_named(kind, name, arguments)
            try:
                one = getattr(module, name)(**arguments)
            except Exception as error:  # they refuse arguments, or lack a package, with errors of many types
                raise ValueError(f"cannot make a {name}: {error}") from None
        if not isinstance(one, getattr(module, _BASES[kind])):
            raise ValueError(f"should hold instances of pytorch_lightning.{kind}.{_BASES[kind]}")
        made.append(one)
    return made


def _check_named(kind: str, name: object, arguments: Iterable[str]) -> None:
    """Refuse one of the `callbacks` or `loggers` that is written as data, unless it is known to be safe."""
    if kind == "loggers":
        raise ValueError(f"cannot name a logger. {_ADVICE}")
    if not isinstance(name, str) or name not in _CALLBACKS:
        raise ValueError(f"should name one of these callbacks: {', '.join(_CALLBACKS)}. {_ADVICE}")
    if others := sorted(set(arguments) - set(_CALLBACKS[name].split())):
        raise ValueError(f"cannot make a {name} with {others[0]!r}. A spec may set: {_CALLBACKS[name]}")
