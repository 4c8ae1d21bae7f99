"""The checks of the smaller kinds in heads that grow round by round."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder
from spanfuse.contracts.evolution import Aligner, Plan, Pruner, Ranker, Reweighter, Schedule, Stopper
from spanfuse.core.arrays import Floats
from spanfuse.tasks.base import Target
from spanfuse.tasks.code import Code
from spanfuse.tasks.registry import CLASSIFICATION
from spanfuse.testing.cases import N_TELLING, Given, reference_backend
from spanfuse.testing.trial import RowTrial, Trial, context
from spanfuse.testing.verdicts import require, require_array, require_json, require_type


@dataclass(frozen=True)
class RankerTrial(RowTrial[Ranker]):
    method = "importance"

    @classmethod
    def checks_of(cls, component: Ranker, given: Given) -> tuple[str, ...]:
        return (*cls.checks, "backends", *(["learning"] if given.x is None else []))

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return {"columns": self.case.columns(), "y": self.case.training(ctx.backend)[1], "ctx": ctx}

    def verify(self, result: Any, ctx: Context) -> None:
        require_array(result, self.case.columns().shape[1:], "the importance", "a number for each column")
        require(result.min() >= 0, f"an importance is {result.min():.3g}", "Return none below 0")

    def check_learning(self) -> None:
        importance = self.run(context())[: self.case.x["first"].shape[1]]
        require(
            importance[:N_TELLING].mean() > importance[N_TELLING:].mean(),
            "it ranks columns of noise as high as those that carry the target",
            "Give the more telling column the larger number",
        )


@dataclass(frozen=True)
class ScheduleTrial(Trial[Schedule]):
    n_columns: int
    n_rounds: int
    is_informed: bool
    """Whether it gets an importance and a rehearsal."""

    method = "plan"

    @classmethod
    def all_of(cls, component: Schedule, given: Given) -> Sequence[Self]:
        sizes = ((100, 5), (3, 12), (1, 3), (40, 1))
        return [cls(component, given, *size, is_informed) for size in sizes for is_informed in (True, False)]

    @property
    def label(self) -> str:
        unaided = "" if self.is_informed else ", with neither importance nor rehearsal"
        return f"for {self.n_columns} columns and {self.n_rounds} rounds{unaided}"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        importance = 0.9 ** np.arange(self.n_columns)
        return {
            "n_columns": self.n_columns,
            "n_rounds": self.n_rounds,
            "importance": importance / importance.sum() if self.is_informed else None,
            "rehearse": self._rehearse if self.is_informed else None,
        }

    def verify(self, result: Any, ctx: Context) -> None:
        require_type(result, Plan, "what plan returns")
        self._require_widths(result.widths, "plans")
        require_json(result.findings, "Plan.findings")

    def _rehearse(self, candidates: Sequence[list[int]], n_rows: int, nodes: Encoder) -> list[float]:
        for widths in candidates:
            self._require_widths(widths, "rehearses")
        return [1 - abs(sum(widths) / (2 * self.n_columns) - 1) / self.n_rounds for widths in candidates]

    def _require_widths(self, widths: Sequence[int], verb: str) -> None:
        require(
            1 <= len(widths) <= self.n_rounds
            and all(isinstance(width, int | np.integer) and 1 <= width <= self.n_columns for width in widths),
            f"it {verb} the widths {widths}",
            f"Give 1 to {self.n_rounds} widths, each an integer from 1 to {self.n_columns}",
        )


@dataclass(frozen=True)
class AlignerTrial(Trial[Aligner]):
    n_columns: int
    n_previous: int

    method = "align"
    checks = (*Trial.checks, "backends")

    @classmethod
    def all_of(cls, component: Aligner, given: Given) -> Sequence[Self]:
        return [cls(component, given, *widths) for widths in ((9, 4), (3, 7))]

    @property
    def label(self) -> str:
        return f"from {self.n_columns} columns to {self.n_previous}"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        columns = rng.standard_normal((60, self.n_columns))
        previous = np.tanh(columns @ rng.standard_normal((self.n_columns, self.n_previous)))
        columns, previous = (ctx.backend.asarray(part - part.mean(axis=0)) for part in (columns, previous))
        return {"columns": columns, "previous": previous, "ctx": ctx}

    def verify(self, result: Any, ctx: Context) -> None:
        meaning = "a NumPy matrix with a row for each of `columns` and a column for each of `previous`"
        require_array(result, (self.n_columns, self.n_previous), "the alignment", meaning)


@dataclass(frozen=True)
class ReweighterTrial(RowTrial[Reweighter]):
    """Three rounds, each with the state of the one before. The last makes no mistake."""

    method = "update"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        y = self.case.training(ctx.backend)[1]
        return {"scores": [_guesses(y, noise) for noise in (1.0, 0.4, 0.0)], "y": y}

    def call(self, arguments: dict[str, Any]) -> Any:
        weights, state = [], None
        for scores in arguments["scores"]:
            update = self.component.update(scores, arguments["y"], state)
            require(
                isinstance(update, tuple) and len(update) == 2,
                f"update returns a {type(update).__name__}, not a pair",
                "Return the weights and the next state",
            )
            weights.append(copy.copy(update[0]))
            state = update[1]
        return weights

    def verify(self, result: Any, ctx: Context) -> None:
        for weights in result:
            require_array(weights, self.case.y.weight.shape, "the array of weights", "a weight for each row")
            require(weights.min() > 0, f"a weight is {weights.min():.3g}", "Keep every weight above 0")


@dataclass(frozen=True)
class StopperTrial(RowTrial[Stopper]):
    """Three rounds, each better than the one before."""

    method = "loss"
    checks = (*Trial.checks, "learning")

    def arguments(self, ctx: Context) -> dict[str, Any]:
        y = self.case.training(ctx.backend)[1]
        held_out = y.held_out.y if y.held_out else None
        rounds = [(_guesses(y, noise), held_out and _guesses(held_out, noise)) for noise in (3.0, 0.7, 0.3)]
        return {"y": y, "scores": rounds}

    def call(self, arguments: dict[str, Any]) -> Any:
        losses = [self._loss(arguments["y"], *scores) for scores in arguments["scores"]]
        judged = [loss for loss in losses if loss is not None]
        return losses, [self.component.is_done(judged[:at]) for at in range(1, len(judged) + 1)]

    def verify(self, result: Any, ctx: Context) -> None:
        losses, answers = result
        for loss in losses:
            is_number = isinstance(loss, Real) and math.isfinite(loss)
            require(loss is None or is_number, f"the loss is {loss!r:.60}", "Return a finite float, or None")
        for answer in answers:
            require(isinstance(answer, bool | np.bool_), f"is_done gives {answer!r:.60}", "Return a bool")

    def check_learning(self) -> None:
        worst, _, best = self.run(context())[0]
        require(
            worst is None or best is None or best < worst,
            f"its loss is {best} for good scores and {worst} for noise",
            "Make it lower for better scores: the round of least loss is kept",
        )

    def _loss(self, y: Target, training: Floats, held_out: Floats | None) -> float | None:
        def of_held_out() -> Floats:
            remedy = "Return None if y.held_out is None, and ask for those rows in needs_held_out()"
            require(held_out is not None, "it scores held-out rows that are not there", remedy)
            return np.asarray(held_out)

        return self.component.loss(y, lambda: training, of_held_out)


@dataclass(frozen=True)
class PrunerTrial(Trial[Pruner]):
    n_harmful: int

    method = "keep"
    _CODE = np.array([[1.0, 1, 1, 0, -1], [-1, 1, -1, 1, 0], [0, -1, 1, 1, 1], [1, -1, -1, -1, 1]])

    @classmethod
    def all_of(cls, component: Pruner, given: Given) -> Sequence[Self]:
        return [cls(component, given, n_harmful) for n_harmful in (0, 1, cls._CODE.shape[1])]

    @property
    def label(self) -> str:
        return f"with {self.n_harmful} of {self._CODE.shape[1]} columns reversed"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        labels, code = np.arange(60) % len(self._CODE), Code(np.eye(len(self._CODE)))
        y = Target(code.matrix[labels], labels, code, np.ones(len(labels)), task=CLASSIFICATION)
        outputs = (
            self._CODE[labels] + np.random.default_rng(1).standard_normal((len(y), self._CODE.shape[1])) / 2
        )
        outputs[:, : self.n_harmful] *= -3
        return {"code": self._CODE.copy(), "outputs": outputs, "earlier": _guesses(y, 1.0), "y": y}

    def verify(self, result: Any, ctx: Context) -> None:
        require_array(result, self._CODE.shape[1:], "the mask", "a bool for each column of the code", "b")
        require(result.any(), "it drops every column", "Keep at least one")


def _guesses(y: Target, noise: float) -> Floats:
    """Class scores or predictions, as from a round that is this far off."""
    truth = y.values if y.code is None else y.code.decode(y.values, reference_backend())
    guesses: Floats = truth + noise * truth.std() * np.random.default_rng(1).standard_normal(truth.shape)
    return guesses
