"""The conformance trials of AHSE's kinds. A kind's `call_checked` refuses a result of the wrong form."""

import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from spanfuse.api import CLASSIFICATION, Encoder, Floats, Target, Views
from spanfuse.testing import Given, RowTrial, Trial, require, require_array, require_json
from spanfuse_plugins.ahse.kinds import Aligner, Plan, Pruner, Ranker, Reweighter, Schedule, Stopper

_CODE = np.array([[1.0, 1, 1, 0, -1], [-1, 1, -1, 1, 0], [0, -1, 1, 1, 1], [1, -1, -1, -1, 1]])


class RankerTrial(RowTrial[Ranker]):
    @classmethod
    def checks_of(cls, component: Ranker, given: Given) -> tuple[str, ...]:
        return (*cls.checks, "backends", *(["learning"] if given.x is None else []))

    def call(self, x: Views, y: Target) -> Floats:
        columns = self.ctx.backend.to_numpy(x.table(self.ctx.backend).dense())
        return self.component.call_checked(columns, y, self.ctx)

    def check_learning(self) -> None:
        """In the kit's first table, four columns carry the targets and the twelve after them are noise."""
        telling, noise, _ = np.split(self.run(), [4, 16])
        remedy = "Give the more telling column the larger number"
        require(telling.mean() > noise.mean(), "it ranks noise as high as what carries the target", remedy)


class ScheduleTrial(Trial[Schedule]):
    @classmethod
    def examples(cls, component: Schedule, given: Given) -> Iterator[tuple[str, Any]]:
        for n_columns, n_rounds in ((100, 5), (3, 12), (1, 3), (40, 1)):
            label, shares = f"for {n_columns} columns and {n_rounds} rounds", 0.9 ** np.arange(n_columns)
            sizes = {"n_columns": n_columns, "n_rounds": n_rounds}
            yield label, sizes | {"importance": shares / shares.sum()}
            yield f"{label}, with neither importance nor rehearsal", sizes | {"importance": None}

    def call(self, n_columns: int, n_rounds: int, importance: Floats | None) -> Plan:
        def rehearse(candidates: Sequence[list[int]], n_rows: int, nodes: Encoder) -> list[float]:
            checked = [self.component.check_widths(widths, n_columns, n_rounds) for widths in candidates]
            return [1 - abs(sum(widths) / (2 * n_columns) - 1) / n_rounds for widths in checked]

        offered = None if importance is None else rehearse
        return self.component.call_checked(n_columns, n_rounds, importance, offered)

    def verify(self, result: Plan) -> None:
        require_json(result.findings, "Plan.findings")


class AlignerTrial(Trial[Aligner]):
    checks = (*Trial.checks, "backends")

    @classmethod
    def examples(cls, component: Aligner, given: Given) -> Iterator[tuple[str, Any]]:
        for n_columns, n_previous in ((9, 4), (3, 7)):
            rng = np.random.default_rng(0)
            columns = rng.standard_normal((60, n_columns))
            previous = np.tanh(columns @ rng.standard_normal((n_columns, n_previous)))
            centred = {"columns": columns - columns.mean(0), "previous": previous - previous.mean(0)}
            yield f"from {n_columns} columns to {n_previous}", centred

    def call(self, columns: Floats, previous: Floats) -> Floats:
        backend = self.ctx.backend
        return self.component.align(backend.asarray(columns), backend.asarray(previous), self.ctx)

    def verify(self, result: Any) -> None:
        meaning = "a NumPy matrix with a row for each of `columns` and a column for each of `previous`"
        require_array(result, tuple(one.shape[1] for one in self.example.values()), "the alignment", meaning)


class ReweighterTrial(RowTrial[Reweighter]):
    """It runs three rounds, each with the state of the one before. The last makes no mistake."""

    def arguments(self) -> dict[str, Any]:
        y = super().arguments()["y"]
        return {"y": y, "rounds": [_blur(y, noise) for noise in (1.0, 0.4, 0.0)]}

    def call(self, y: Target, rounds: list[Floats]) -> list[Floats]:
        weights, state = [], None
        for scores in rounds:
            weight, state = self.component.call_checked(scores, y, state)
            weights.append(weight)
        return weights


class StopperTrial(RowTrial[Stopper]):
    """It runs three rounds, each better than the one before."""

    checks = (*Trial.checks, "learning")

    def arguments(self) -> dict[str, Any]:
        y = super().arguments()["y"]
        sets = [y, y.held_out.y] if y.held_out else [y]
        return {"y": y, "rounds": [[_blur(one, noise) for one in sets] for noise in (3.0, 0.7, 0.3)]}

    def call(self, y: Target, rounds: list[list[Floats]]) -> Any:
        def judge(training: Floats, *held_out: Floats) -> float | None:
            def score_held_out() -> Floats:
                remedy = "Return None if y.held_out is None, and ask for those rows in needs_held_out()"
                require(held_out, "it scores held-out rows that are not there", remedy)
                return held_out[0]

            return self.component.loss(y, lambda: training, score_held_out)

        losses = [judge(*scores) for scores in rounds]
        judged = [loss for loss in losses if loss is not None]
        return losses, [self.component.is_done(judged[: at + 1]) for at in range(len(judged))]

    def verify(self, result: Any) -> None:
        losses, answers = result
        for loss in losses:
            is_number = isinstance(loss, Real) and math.isfinite(loss)
            require(loss is None or is_number, f"the loss is {loss!r:.60}", "Return a finite float, or None")
        for answer in answers:
            require(isinstance(answer, bool | np.bool_), f"is_done gives {answer!r:.60}", "Return a bool")

    def check_learning(self) -> None:
        (worst, _, best), remedy = self.run()[0], "Make it lower for better scores: the least loss is kept"
        is_ordered = worst is None or best is None or best < worst
        require(is_ordered, f"its loss is {best} for good scores and {worst} for noise", remedy)


class PrunerTrial(Trial[Pruner]):
    @classmethod
    def examples(cls, component: Pruner, given: Given) -> Iterator[tuple[str, Any]]:
        labels, length = np.arange(60) % len(_CODE), _CODE.shape[1]
        y = CLASSIFICATION.of_labels(labels, len(_CODE), np.ones(len(labels)))
        for n_harmful in (0, 1, length):
            outputs = _CODE[labels] + np.random.default_rng(1).standard_normal((len(y), length)) / 2
            outputs[:, :n_harmful] *= -3
            arguments = {"code": _CODE, "outputs": outputs, "earlier": _blur(y, 1.0), "y": y}
            yield f"with {n_harmful} of {length} columns reversed", arguments

    def call(self, code: Floats, outputs: Floats, earlier: Floats, y: Target) -> Any:
        return self.component.keep(code, outputs, earlier, y)

    def verify(self, result: Any) -> None:
        require_array(result, _CODE.shape[1:], "the mask", "a bool for each column of the code", "b")
        require(result.any(), "it drops every column", "Keep at least one")


def _blur(y: Target, noise: float) -> Floats:
    """Return class scores or predictions, as from a round that is this far from the truth."""
    truth = y.one_hot().values
    return np.asarray(truth + noise * truth.std() * np.random.default_rng(1).standard_normal(truth.shape))
