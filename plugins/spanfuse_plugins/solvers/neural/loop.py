"""A training problem as a Lightning module, and the trainer that runs it."""

import math
import os
import signal
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from array_api_compat import torch as array_api
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.utilities.seed import isolate_rng

from spanfuse.api import Context, Floats, SolverError
from spanfuse.problems import Examples, ModuleTraining, Trained, Training
from spanfuse_plugins.solvers.neural.guard import restore_handler
from spanfuse_plugins.solvers.neural.seeding import DRAWING, seeded

_UNSEEN_ROWS = 512
# Training has diverged if it reaches this many times the loss that it began with, and ends above that loss.
_DIVERGED = 4.0
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
}
# The share of the peak rate, from the share of the steps after the warm-up that are still to come.
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "cosine": lambda left: math.sin(math.pi / 2 * left) ** 2,
    "linear": lambda left: left,
    "constant": lambda _: 1.0,
}


class _FunctionModule(torch.nn.ParameterDict):
    """A network that is a function of named arrays, as a module."""

    def __init__(self, problem: Training) -> None:
        super().__init__({name: _tensor(one, "cpu") for name, one in problem.start.items()})
        self.problem = problem

    @cached_property
    def arrays(self) -> dict[str, torch.Tensor]:
        """Read in the first step, when the parameters are on their device."""
        device = next(self.parameters()).device
        return {name: _tensor(one, device) for name, one in self.problem.constants.items()} | dict(
            self.items()
        )

    def __call__(self, inputs: torch.Tensor) -> tuple[torch.Tensor, float]:
        return self.problem.network(self.arrays, inputs, torch), 0.0


class Learner(pl.LightningModule):
    """Trains a problem's network under the solver's `settings`, in which nothing is `auto` any more.

    It holds all rows on the device and slices them itself, since a DataLoader takes longer than a step.
    """

    def __init__(self, problem: Training, settings: Any, ctx: Context, advance: Callable[[], None]) -> None:
        super().__init__()
        self.problem, self.settings, self.rng, self.advance = problem, settings, ctx.rng(), advance
        self.n_batches = math.ceil(len(problem.rows.inputs) / settings.batch)
        self.seeds = count(ctx.child("draws").seed)
        with seeded(next(self.seeds)):
            self.network = (
                problem.network() if isinstance(problem, ModuleTraining) else _FunctionModule(problem)
            )
        if problem.start:
            self.network.load_state_dict({name: _tensor(one, "cpu") for name, one in problem.start.items()})
        self.curve: dict[str, list[float]] = {"training": []} | ({"held_out": []} if problem.held_out else {})
        self.best: dict[str, Floats] | None = None
        self.first_loss, self.starting = math.inf, ExitStack()
        self.on_termination = signal.getsignal(signal.SIGTERM)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        make = _OPTIMIZERS[self.settings.optimizer]
        self.optimizer = make(self.parameters(), self.settings.rate, weight_decay=self.settings.decay)
        return self.optimizer

    def on_train_start(self) -> None:
        self.starting.close()
        # Lightning's own handler would end a killed job with the status of success.
        restore_handler(signal.SIGTERM, self.on_termination)
        self.rows = _tensors(self.problem.rows, self.device)
        self.unseen = _tensors(self.problem.held_out, self.device) if self.problem.held_out else None
        self.first_loss = self.mean_loss([part[:: 1 + len(part) // _UNSEEN_ROWS] for part in self.rows])

    def on_train_epoch_start(self) -> None:
        order = _tensor(self.rng.permutation(len(self.rows[0])), self.device)
        split = (part[order].tensor_split(self.n_batches) for part in self.rows)
        self.batches = list(zip(*split, strict=True))
        self.losses: list[torch.Tensor] = []

    def training_step(self, batch: int) -> torch.Tensor | None:
        if self.automatic_optimization:
            return self.batch_loss(batch)
        # Lightning's hooks around a step take half as long as the step, so unwatched, a step is an epoch.
        for at in range(self.n_batches):
            self.optimizer.zero_grad()
            self.batch_loss(at).backward()  # type: ignore[no-untyped-call]
            self.optimizer.step()
        return None

    def batch_loss(self, batch: int) -> torch.Tensor:
        warmup, schedule = self.settings.warmup, _SCHEDULES[self.settings.schedule]
        done = (self.current_epoch * self.n_batches + batch + 0.5) / (self.settings.epochs * self.n_batches)
        share = done / warmup if done <= warmup else schedule((1 - done) / (1 - warmup))
        self.optimizer.param_groups[0]["lr"] = self.settings.rate * share
        loss = self.loss(*self.batches[batch])
        self.losses.append(loss.detach())
        return loss

    def on_train_epoch_end(self) -> None:
        self.record("training", "train_loss", float(torch.stack(self.losses).mean()))
        if self.unseen is not None:
            self.record("held_out", "val_loss", self.mean_loss(self.unseen))
        if self.unseen is not None and self.settings.patience is not None:
            since_best = len(self.curve["held_out"]) - 1 - int(np.argmin(self.curve["held_out"]))
            self.best = self.best if since_best else self.values()
            self.trainer.should_stop |= since_best >= self.settings.patience
        self.advance()

    def record(self, curve: str, metric: str, loss: float) -> None:
        if not math.isfinite(loss):
            raise _diverged(f"the {metric} is {loss} in epoch {self.current_epoch + 1}")
        self.curve[curve].append(loss)
        if self.automatic_optimization:
            self.log(metric, loss, batch_size=1)

    def loss(self, inputs: torch.Tensor, targets: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        with seeded(next(self.seeds), inputs.device):
            outputs, added = self.network(inputs)
        loss: torch.Tensor = torch.mean(weight * self.problem.row_losses(outputs, targets, array_api)) + added
        return loss

    def mean_loss(self, rows: list[torch.Tensor]) -> float:
        """Return the loss as in predicting: without dropout, and with the running statistics of batches."""
        with torch.no_grad():
            self.network.eval()
            chunks = zip(*(torch.split(part, _UNSEEN_ROWS) for part in rows), strict=True)
            total = sum(float(self.loss(*chunk)) * len(chunk[0]) for chunk in chunks)
        self.network.train()
        return total / len(rows[0])

    def values(self) -> dict[str, Floats]:
        state = {name: one.cpu().numpy() for name, one in self.network.state_dict().items()}
        return {
            name: one.astype(np.float64 if one.dtype.kind == "f" else one.dtype)
            for name, one in state.items()
        }


class _OneProcess(LightningEnvironment):
    """Given outright, so that SLURM's or MPI's variables are not taken as a request for several processes."""

    def teardown(self) -> None:
        """Lightning would delete WORLD_SIZE from the environment."""


def train(
    make: Callable[[], Learner], accelerator: str, callbacks: list[Any], loggers: list[Any]
) -> tuple[Trained, Any]:
    """Run Lightning's trainer on the learner that `make` gives, and refuse a result that has diverged.

    Return the result, and the trained module itself.
    """
    with ExitStack() as whole, torch.inference_mode(False), torch.enable_grad():
        # If the user has called `seed_everything`, Lightning seeds the global generators again in every fit.
        if "PL_GLOBAL_SEED" in os.environ:
            whole.enter_context(DRAWING)
            whole.enter_context(isolate_rng())
        # Made here, since tensors from a caller's inference mode cannot be trained.
        learner = make()
        # As it starts, Lightning saves and restores those generators, which another thread may have seeded.
        whole.enter_context(learner.starting).enter_context(DRAWING)
        # Callbacks and loggers want the losses, and a step of Lightning's for each batch.
        learner.automatic_optimization = bool(callbacks or loggers)
        for callback in callbacks:
            _rewind(callback)
        pl.Trainer(
            accelerator=accelerator,
            devices=1,
            max_epochs=learner.settings.epochs,
            plugins=[_OneProcess()],
            callbacks=callbacks,
            logger=loggers or False,
            log_every_n_steps=learner.n_batches,
            enable_checkpointing=any(isinstance(one, pl.callbacks.Checkpoint) for one in callbacks),
            enable_progress_bar=any(isinstance(one, pl.callbacks.ProgressBar) for one in callbacks),
            enable_model_summary=False,
            # A folder that does not exist, since under SLURM Lightning unpickles any checkpoint it finds.
            default_root_dir=f"spanfuse-training/{uuid.uuid4().hex}",
        ).fit(learner, range(learner.n_batches if learner.automatic_optimization else 1))
    parameters, losses = learner.best or learner.values(), learner.curve["training"]
    kept = losses[int(np.argmin(learner.curve["held_out"])) if learner.best else -1] if losses else 0.0
    if not all(np.isfinite(values).all() for values in parameters.values()):
        raise _diverged("the weights are no longer finite")
    if kept > (first := learner.first_loss) and max(losses) > _DIVERGED * max(first, 1):
        raise _diverged(f"the loss rose from {first:.3g} to {max(losses):.3g}, and ended at {kept:.3g}")
    return Trained(parameters, learner.curve), learner.network


def _rewind(callback: pl.Callback) -> None:
    """One fit trains several networks, and an EarlyStopping that remembers the last would stop the next.

    The first state is kept on the callback, so that scikit-learn's clones of it have it too.
    """
    first = vars(callback).setdefault("_state_before_spanfuse", deepcopy(callback.state_dict()))
    callback.load_state_dict(deepcopy(first))


def _diverged(sign: str) -> SolverError:
    return SolverError(f"The training diverged: {sign}. Lower the solver's `rate`.")


def _tensor(values: Any, device: torch.device | str) -> torch.Tensor:
    dtype = np.float32 if values.dtype.kind == "f" else None
    return torch.from_numpy(np.array(values, dtype, order="C")).to(device)


def _tensors(rows: Examples, device: torch.device) -> list[torch.Tensor]:
    return [_tensor(part, device) for part in (rows.inputs, rows.targets, rows.weight)]
