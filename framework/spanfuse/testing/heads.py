"""The checks of heads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.head import Fold, Head, Scorer, SummingHead
from spanfuse.contracts.solver import Solver
from spanfuse.contracts.sums import Sums
from spanfuse.core.arrays import Floats
from spanfuse.data.batches import in_batches
from spanfuse.data.views import Views
from spanfuse.selection.splits import folds
from spanfuse.tasks.base import HeldOut, Target
from spanfuse.tasks.code import Code
from spanfuse.testing.cases import Given, cases, contradicted, placed, reference_backend
from spanfuse.testing.stages import StageTrial
from spanfuse.testing.trial import context, reloaded
from spanfuse.testing.verdicts import (
    REPEATED,
    Snapshot,
    difference,
    from_backend,
    require,
    require_array,
    require_same,
    require_type,
)

_SCORES = "the array of scores"
# On a scale from a constant's 0 to a perfect 1. Least squares reaches 0.9 on the kit's rows.
_LEAST_SKILL = 0.3
# Scores magnify what an iterative solver leaves of its objective, and another start or device leaves another.
_SOLVER_SLACK = 30


@dataclass(frozen=True)
class HeadTrial(StageTrial[Head]):
    @classmethod
    def all_of(cls, component: Head, given: Given) -> Sequence[Self]:
        return [
            cls(component, given, case) for case in cases(component, given, component.accepts.__contains__)
        ]

    @classmethod
    def checks_of(cls, component: Head, given: Given) -> tuple[str, ...]:
        applies = {
            "learning": given.x is None,
            "weights": given.x is None,
            "sweep": any("sweep" in vars(base) for base in type(component).__mro__ if base is not Head),
            "sums": isinstance(component, SummingHead) and component.can_sum(),
        }
        return (*cls.checks, *(check for check, does in applies.items() if does))

    def outputs(self, fitted: Scorer, x: Views, backend: Backend) -> Snapshot:
        return {_SCORES: np.array(from_backend(fitted.scores(x, backend), backend, _SCORES))}

    def verify(self, result: Any, ctx: Context) -> None:
        self.verify_state(result, Scorer)
        backend, shape = ctx.backend, self.case.truth.values.shape
        meaning = "a row for each sample, and a column for each column of y.values"
        require_array(self.on_new_rows(result, backend)[_SCORES], shape, _SCORES, meaning, "f")
        for name, term in result.terms(placed(self.case.new, backend), backend).items():
            require_array(backend.to_numpy(term), shape, f"the term {name!r}", meaning)

    def require_alike(self, expected: Snapshot, found: Snapshot, backend: Backend) -> None:
        has_solver = any(isinstance(part, Solver) for _, part in self.component.walk())
        given = replace(self.given, tolerance=self.given.tolerance * (_SOLVER_SLACK if has_solver else 1))
        StageTrial.require_alike(replace(self, given=given), expected, found, backend)

    def check_learning(self) -> None:
        case = self.case
        if case.y.code is not None:
            # So that a head which reads y.labels, and not the code, shows.
            code, held_out = Code(np.roll(case.y.code.matrix, 1, axis=0)), case.held_out
            held_out = HeldOut(held_out.x, held_out.y.recoded(code))
            case = replace(case, y=case.y.recoded(code), held_out=held_out, truth=case.truth.recoded(code))
        skill = _skill(replace(self, case=case).outcome()[_SCORES], case.truth)
        require(
            skill >= _LEAST_SKILL,
            f"on easy new rows its skill is {skill:.2f}, where a constant has 0 and a perfect head 1",
            "Make the scores approach y.values, column for column",
        )

    def check_weights(self) -> None:
        """Each row comes twice, with two targets, since weights cannot move a head that fits every row."""
        case, twice = self.case, np.tile(np.arange(len(self.case.y)), 2)
        is_first = np.arange(len(twice)) < len(case.y)
        y, lie = case.y.take(twice), contradicted(case.y).take(twice)
        labels = None if y.labels is None else np.where(is_first, y.labels, np.asarray(lie.labels))
        y = replace(y, values=np.where(is_first[:, None], y.values, lie.values), labels=labels)
        one, other = (
            replace(self, case=replace(case, x=case.x.take(twice), y=replace(y, weight=weight))).outcome()
            for weight in (np.where(is_first, 1, 0.1), np.where(is_first, 0.1, 1))
        )
        require(
            difference(one, other, REPEATED),
            "its scores stay the same when the weight moves to rows with other targets",
            "Weigh each row by y.weight, which holds the sample and class weights",
        )

    def require_only_validation(self) -> None:
        """Held-out rows may pick and weigh candidates, but none of those has learned what only they say."""
        case, rows = self.case, np.tile(np.arange(len(self.case.y)), 4)
        lie = contradicted(case.y)
        on_training_rows = replace(self, case=replace(case, new=case.x))
        honest = _skill(on_training_rows.holding_out(case.held_out).outcome()[_SCORES], case.y)
        misled = on_training_rows.holding_out(HeldOut(case.x.take(rows), lie.take(rows)))
        leaked = _skill(misled.outcome()[_SCORES], lie)
        require(
            leaked <= max(0.7 * honest, _LEAST_SKILL),
            f"it learns held-out targets that contradict the training rows, to a skill of {leaked:.2f}",
            "Use y.held_out only to choose, weigh or stop what was fitted without it",
        )

    def check_sweep(self) -> None:
        ctx = context()
        x, y = replace(self.case, holds_out=False).training(ctx.backend)
        variants = _variants(self.component)
        apart = [Fold(x.take(seen), y.take(seen), x.take(new)) for seen, new in folds(y, 2, ctx)]
        for given in (apart, _cut_from_twins(x, y)):
            expected = [
                [in_batches(head.fit(fold.x, fold.y, ctx).scores, fold.unseen, ctx.backend) for fold in given]
                for head in variants
            ]
            require_same(
                _by_fold(expected),
                _by_fold(self.component.sweep(variants, given, ctx)),
                _SOLVER_SLACK * self.given.tolerance,
                f"from sweep instead of fit, on folds {'with' if given[0].cut else 'without'} a `cut`",
                "Give each variant the scores of its own fit to each fold's training rows",
            )

    def check_sums(self) -> None:
        head, ctx = self.component, replace(context(), keeps_sums=True)
        assert isinstance(head, SummingHead)
        x, y = replace(self.case, holds_out=False).training(ctx.backend)
        earlier = head.fit(x, y, ctx)
        require_type(earlier.sums(), Sums, "with ctx.keeps_sums, what Scorer.sums() gives")

        def solved(sums: Any) -> Snapshot:
            return self.on_new_rows(head.solved(sums, earlier, ctx), ctx.backend)

        def require_equal(expected: Snapshot, sums: Any, when: str, remedy: str) -> None:
            require_same(expected, solved(sums), self.given.tolerance, f"solved from {when}", remedy)

        whole, expected = head.summed(x, y, ctx), self.on_new_rows(earlier, ctx.backend)
        require_equal(
            expected, whole, "the sums of the same rows", "Make summed() and solved() agree with fit"
        )
        require_equal(expected, reloaded(earlier).sums(), "the saved sums", "Keep the fit's own in a field")
        parts = np.split(np.arange(len(y)), [1, len(y) // 3])
        first, second, third = (head.summed(x.take(rows), y.take(rows), ctx) for rows in parts)
        merged = third.merged(first.merged(second, ctx), ctx)
        require_equal(expected, merged, "merged sums", "Make merged() count each row once, by its weight")
        matrix = np.triu(np.full((y.values.shape[1],) * 2, -2.0))
        recoded = solved(head.summed(x, replace(y, values=y.values @ matrix), ctx))
        require_equal(
            recoded, whole.recoded(matrix), "recoded sums", "Multiply the targets' sums by the matrix"
        )
        held_out = self.case.held_out
        require_equal(
            solved(whole.merged(head.summed(held_out.x, held_out.y, ctx), ctx)),
            head.fit(x, replace(y, held_out=held_out), ctx).sums(),
            "the sums of a fit with held-out rows",
            "Add those rows to Scorer.sums(), or partial_fit loses them",
        )


def _skill(scores: Floats, y: Target) -> float:
    """Balanced accuracy or the share of the variance explained, from a constant's 0 to a perfect 1."""
    if y.code is None or y.labels is None:
        spread = np.sum((y.values - y.values.mean(axis=0)) ** 2)
        return float(1 - np.sum((scores - y.values) ** 2) / spread) if spread else 0.0
    right = y.code.decode(scores, reference_backend()).argmax(axis=1) == y.labels
    recalls = [right[y.labels == label].mean() for label in np.unique(y.labels)]
    return float((np.sum(recalls) - 1) / max(len(recalls) - 1, 1))


def _cut_from_twins(x: Views, y: Target) -> list[Fold]:
    """A sweep may take a kernel's width from all the rows in `cut`. Here each side has the same ones."""
    twin, rows = np.divmod(np.random.default_rng(0).permutation(2 * len(y)), len(y))
    x, y, sides = x.take(rows), y.take(rows), (np.flatnonzero(twin), np.flatnonzero(1 - twin))
    return [
        Fold(x.take(seen), y.take(seen), x.take(new), (x, seen, new)) for seen, new in (sides, sides[::-1])
    ]


def _by_fold(scores: Sequence[Sequence[Floats]]) -> Snapshot:
    return {
        f"fold {fold} of variant {variant}": np.asarray(values, dtype=np.float64)
        for variant, own in enumerate(scores)
        for fold, values in enumerate(own)
    }


def _variants(head: Head) -> list[Head]:
    """The head, and others from its search space that differ in one setting."""
    variants = [head]
    for setting, space in head.search_space.items():
        values = space if isinstance(space, list) else []
        if isinstance(space, Mapping) and {"low", "high"} <= space.keys():
            values = (np.geomspace if space.get("log") else np.linspace)(space["low"], space["high"], 4)[
                1:3
            ].tolist()
            values = (
                [round(value) for value in values]
                if isinstance(getattr(head, setting, None), int)
                else values
            )
        for value in values[:2] if setting in type(head).model_fields else ():
            # The value may not go with this head's other settings.
            with suppress(ValidationError):
                variants.append(type(head)(**{**dict(head), setting: value}))
    return variants
