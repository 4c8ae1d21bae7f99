"""The trials of heads and codebooks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from spanfuse.api import (
    Code,
    Codebook,
    Floats,
    Fold,
    Head,
    HeldOut,
    Pilot,
    Scorer,
    Solver,
    SummingHead,
    Sums,
    Target,
    Views,
    adjusted_rand,
)
from spanfuse.selection.splits import folds
from spanfuse.tasks.registry import CLUSTERING, FACTORING
from spanfuse.testing.assertions import (
    Snapshot,
    copy_to_host,
    find_difference,
    require,
    require_array,
    require_same,
    require_type,
)
from spanfuse.testing.cases import Case, Given, copy_onto, make_cases
from spanfuse.testing.fitting import FitTrial
from spanfuse.testing.trial import Trial, save_and_load

_SCORES = "the array of scores"
# On a scale from a constant's 0 to a perfect 1. Least squares reaches 0.9 on the kit's rows.
_LEAST_SKILL = 0.3
# Scores magnify what an iterative solver leaves of its objective, and another start or device leaves another.
_SOLVER_SLACK = 30


class HeadTrial(FitTrial[Head]):
    @classmethod
    def examples(cls, component: Head, given: Given) -> Iterable[tuple[str, Case]]:
        return make_cases(component, given, component.accepts.__contains__).items()

    @classmethod
    def checks_of(cls, component: Head, given: Given) -> tuple[str, ...]:
        applies = {
            "learning": given.x is None and component.tasks != {FACTORING},
            "weights": given.x is None and not component.tasks <= {FACTORING, CLUSTERING},
            "sweep": any("sweep" in vars(base) for base in type(component).__mro__ if base is not Head),
            "sums": isinstance(component, SummingHead) and component.can_sum(),
        }
        return (*cls.checks, *(check for check, does in applies.items() if does))

    def call(self, x: Views, y: Target) -> Any:
        return self.component.fit(x, y, self.ctx)

    def apply(self, fitted: Scorer, x: Views) -> Snapshot:
        return {_SCORES: copy_to_host(fitted.scores(x, self.ctx.backend), self.ctx.backend, _SCORES)}

    def verify(self, result: Any) -> None:
        self.verify_state(result, Scorer)
        backend, shape = self.ctx.backend, self.example.truth.values.shape
        meaning = "a row for each sample, and a column for each column of y.values"
        scores, task = self.observe(result)[_SCORES], self.example.y.task
        if not task.has_target:
            shape, meaning = (shape[0], scores.shape[-1]), "a row for each sample"
        require_array(scores, shape, _SCORES, meaning, "f")
        are_shares = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1)
        remedy = "Give each row its shares in the clusters, which add up to 1"
        require(are_shares or task is not CLUSTERING, "its scores are no memberships", remedy)
        for name, term in result.terms(copy_onto(self.example.new, backend), backend).items():
            require_array(backend.to_numpy(term), shape, f"the term {name!r}", meaning)

    def _require_alike(self, expected: Snapshot, found: Snapshot, tolerance: float) -> None:
        has_solver = any(isinstance(part, Solver) for _, part in self.component.walk())
        super()._require_alike(expected, found, tolerance * (_SOLVER_SLACK if has_solver else 1))

    def measure_skill(self) -> float:
        """Return the task's score on the new rows, on a scale from a constant's 0 to a perfect 1."""
        scores, y = self.outcome()[_SCORES], self.example.truth
        if self.example.clusters is not None:
            return adjusted_rand(self.example.clusters, scores.argmax(axis=1))
        constant = np.zeros_like(scores) + np.average(y.values, axis=0, weights=y.weight)
        found, least = (y.task.score(y.decode(one, self.ctx.backend), y) for one in (scores, constant))
        return (found - least) / (1 - least) if least < 1 else 0.0

    def check_learning(self) -> None:
        """Shuffle the code, so that a head which reads `y.labels` in its place shows."""
        case = self.example
        code = case.y.code and Code(np.roll(case.y.code.matrix, 1, axis=0))
        y, validation, truth = (one.recoded(code) for one in (case.y, case.held_out.y, case.truth))
        skill = self.vary(y=y, held_out=HeldOut(case.held_out.x, validation), truth=truth).measure_skill()
        cause = f"on easy new rows its skill is {skill:z.2f}, where a constant has 0 and a perfect head 1"
        require(skill >= _LEAST_SKILL, cause, "Make the scores approach y.values, column for column")

    def check_weights(self) -> None:
        """Give each row twice, with two targets, since weights cannot move a head that fits every row."""
        case, size = self.example, len(self.example.y)
        if not case.y.task.has_target:
            return
        x, weights = case.x.take(np.arange(2 * size) % size), np.repeat([[1, 0.1], [0.1, 1]], size, axis=1)
        one, other = (self.vary(x=x, y=replace(case.twice, weight=weight)).outcome() for weight in weights)
        cause = "its scores stay the same when the weight moves to rows with other targets"
        require(find_difference(one, other), cause, "Weigh each row by y.weight")

    def _require_only_validation(self) -> None:
        """Held-out rows may pick and weigh candidates, but none of those has learned what only they say."""
        x, y, rows = self.example.x, self.example.y, np.tile(np.arange(len(self.example.y)), 4)
        honest, lie = self.vary(new=x, truth=y).measure_skill(), self.example.lie
        leaked = self.vary(new=x, truth=lie, held_out=HeldOut(x.take(rows), lie.take(rows))).measure_skill()
        require(
            leaked <= max(0.7 * honest, _LEAST_SKILL),
            f"it learns held-out targets that contradict the training rows, to a skill of {leaked:.2f}",
            "Use y.held_out only to choose, weigh or stop what was fitted without it",
        )

    def check_sweep(self) -> None:
        x, y = self.vary(holds_out=False).arguments().values()
        variants, tolerance = _list_variants(self.component), _SOLVER_SLACK * self.given.tolerance
        apart = [Fold(x.take(seen), y.take(seen), x.take(new)) for seen, new in folds(y, 2, self.ctx)]
        for given in (apart, _cut_from_twins(x, y)):
            expected = _name_scores(Head.sweep(variants, given, self.ctx))
            found = _name_scores(self.component.sweep(variants, given, self.ctx))
            when = f"from sweep instead of fit, on folds {'with' if given[0].cut else 'without'} a `cut`"
            require_same(expected, found, tolerance, when, "Give each variant the scores of its own fit")

    def check_sums(self) -> None:
        head, ctx, held_out = self.component, replace(self.ctx, keeps_sums=True), self.example.held_out
        assert isinstance(head, SummingHead)
        x, y = self.vary(holds_out=False).arguments().values()
        if y.task.has_events:
            return  # Cox's loss is no sum over rows.
        earlier = head.fit(x, y, ctx)
        require_type(earlier.sums(), Sums, "with ctx.keeps_sums, what Scorer.sums() gives")

        def require_equal(expected: Scorer, sums: Any, source: str, remedy: str) -> None:
            found = self.observe(head.solved(sums, earlier, ctx))
            require_same(self.observe(expected), found, self.given.tolerance, f"solved from {source}", remedy)

        whole = head.summed(x, y, ctx)
        require_equal(earlier, whole, "the sums of the same rows", "Make solved() agree with fit")
        require_equal(earlier, save_and_load(earlier).sums(), "the saved sums", "Keep them in a field")
        parts = np.split(np.arange(len(y)), [1, len(y) // 3])
        first, second, third = (head.summed(x.take(rows), y.take(rows), ctx) for rows in parts)
        merged = third.merged(first.merged(second, ctx), ctx)
        require_equal(earlier, merged, "merged sums", "Make merged() count each row once, by its weight")
        matrix = np.triu(np.full((y.values.shape[1],) * 2, -2.0))
        recoded = head.solved(head.summed(x, replace(y, values=y.values @ matrix), ctx), earlier, ctx)
        require_equal(recoded, whole.recoded(matrix), "recoded sums", "Multiply the targets' by the matrix")
        every = head.solved(whole.merged(head.summed(held_out.x, held_out.y, ctx), ctx), earlier, ctx)
        kept = head.fit(x, replace(y, held_out=held_out), ctx).sums()
        require_equal(every, kept, "a fit with held-out rows", "Sum those too, or partial_fit loses them")


def _cut_from_twins(x: Views, y: Target) -> list[Fold]:
    """Make two folds of the same rows, since a sweep may take a kernel's width from all those in `cut`."""
    twin, rows = np.divmod(np.random.default_rng(0).permutation(2 * len(y)), len(y))
    x, y, sides = x.take(rows), y.take(rows), (np.flatnonzero(twin), np.flatnonzero(1 - twin))
    return [Fold(x.take(old), y.take(old), x.take(new), (x, old, new)) for old, new in (sides, sides[::-1])]


def _name_scores(scores: Sequence[Sequence[Floats]]) -> Snapshot:
    return {
        f"fold {fold} of variant {variant}": np.asarray(values, dtype=np.float64)
        for variant, own in enumerate(scores)
        for fold, values in enumerate(own)
    }


def _list_variants(head: Head) -> list[Head]:
    """Return the head, and others from its search space that differ from it in one setting."""
    variants = [head]
    for setting in filter(type(head).model_fields.__contains__, head.search_space):
        space = head.search_space[setting]
        values = space if isinstance(space, list) else []
        if isinstance(space, Mapping) and {"low", "high"} <= space.keys():
            inner = (np.geomspace if space.get("log") else np.linspace)(space["low"], space["high"], 4)[1:3]
            values = (inner.round().astype(int) if type(getattr(head, setting)) is int else inner).tolist()
        for value in values[:2]:
            # The value may not go with this head's other settings.
            with suppress(ValidationError):
                variants.append(type(head)(**{**dict(head), setting: value}))
    return variants


class CodebookTrial(Trial[Codebook]):
    checks = (*Trial.checks, "save-and-load", "backends")

    @classmethod
    def examples(cls, component: Codebook, given: Given) -> Iterator[tuple[str, Any]]:
        for n_classes in (2, 3, 7):
            labels = np.arange(12 * n_classes) % n_classes
            noise = np.random.default_rng(0).standard_normal((len(labels), n_classes))
            pilot = Pilot(np.eye(n_classes)[labels] + noise / 2, labels, np.ones(len(labels)))
            yield f"with {n_classes} classes", {"n_classes": n_classes, "pilot": pilot}
        yield "with 4 classes and a pilot that gives None", {"n_classes": 4, "pilot": None}

    def call(self, n_classes: int, pilot: Pilot | None) -> Any:
        return self.component.design(n_classes, self.ctx, lambda: pilot)

    def verify(self, result: Any) -> None:
        require_type(result, Code, "what design returns")
        matrix, backend, n_classes = result.matrix, self.ctx.backend, self.example["n_classes"]
        require(len(matrix) == n_classes, f"the code has {len(matrix)} rows", "Give each class one")
        for label, scores in enumerate(backend.to_numpy(result.decode(backend.asarray(matrix), backend))):
            require(
                scores[label] > np.delete(scores, label).max(),
                f"under the decoder {result.decoder!r}, the word of class {label} does not decode to it",
                "Give the words equal lengths, or choose another decoder",
            )
