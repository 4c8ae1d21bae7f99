"""The checks that encoders, kernels and heads share: `fit` gives a fitted part, which new rows go through."""

import dataclasses
from abc import abstractmethod
from typing import Any

import cloudpickle
import numpy as np

from spanfuse.api import Fitted, Views
from spanfuse.testing.assertions import (
    REORDERED,
    REPEATED,
    Snapshot,
    forbid_changes,
    require,
    require_json,
    require_same,
    require_type,
)
from spanfuse.testing.cases import copy_onto
from spanfuse.testing.trial import C, RowTrial, Trial


class FitTrial(RowTrial[C]):
    """A trial whose `call` returns a fitted part. Two such parts are compared by their outputs."""

    checks = (*Trial.checks, "row-by-row", "separate-fits", "save-and-load", "held-out", "backends")

    @abstractmethod
    def apply(self, fitted: Any, x: Views) -> Snapshot:
        """Return what the fitted part makes of the rows: arrays, each with a row for each of them."""

    def apply_to_copy(self, fitted: Any, x: Views) -> Snapshot:
        return self.apply(fitted, copy_onto(x, self.ctx.backend))

    def observe(self, result: Any) -> Snapshot:
        return self.apply_to_copy(result, self.example.new)

    def verify_state(self, fitted: Any, base: type[Fitted]) -> None:
        require_type(fitted, base, "what fit returns")
        is_frozen = dataclasses.is_dataclass(fitted) and fitted.__dataclass_params__.frozen  # type: ignore[union-attr]
        remedy = "Decorate it with @dataclass(frozen=True)"
        require(is_frozen, f"{type(fitted).__name__} is not a frozen dataclass", remedy)
        require_json(fitted.report(), "report()")

    def check_inputs_unchanged(self) -> None:
        super().check_inputs_unchanged()
        x = copy_onto(self.example.new, self.ctx.backend)
        with forbid_changes({"x": x}, self.ctx.backend, "once new rows have passed through"):
            self.apply(self.run(), x)

    def check_row_by_row(self) -> None:
        fitted, x = self.run(), self.example.new
        together, every = self.observe(fitted), np.arange(len(x))
        remedy = "Learn all statistics in fit, and draw nothing afterwards"
        for when, batches in (
            ("with the new rows in reverse order", [every[::-1]]),
            ("with the new rows in smaller batches", np.split(every, [1, 1 + len(x) // 3][: len(x) - 1])),
        ):
            parts = [self.apply_to_copy(fitted, x.take(rows)) for rows in batches]
            for rows, part in zip(batches, parts, strict=True):
                shapes = {path: values[rows].shape for path, values in together.items()}
                found = {path: values.shape for path, values in part.items()}
                require(found == shapes, f"{when}, the shapes are {found} instead of {shapes}", remedy)
            order = np.argsort(np.concatenate(batches))
            joined = {path: np.concatenate([part[path] for part in parts])[order] for path in together}
            require_same(together, joined, REORDERED, when, remedy)

    def check_separate_fits(self) -> None:
        first, case, rows = self.run(), self.example, np.arange(len(self.example.y))[:0:-1]
        before, other = self.observe(first), self.vary(x=case.x.take(rows), y=case.lie.take(rows))
        second = dataclasses.replace(other, ctx=self.ctx.child("other")).run()
        remedy = "Keep what is learned in the fitted part, not in the component, a class or a module"
        require_same(before, self.observe(first), REPEATED, "in the first fit, after a second one", remedy)
        require(
            type(first) is type(second) or type(first).__qualname__ != type(second).__qualname__,
            f"each fit defines the class {type(first).__name__} anew, so no other process could load it",
            "Define it at the top of the module",
        )

    def check_save_and_load(self) -> None:
        super().check_save_and_load()
        cloudpickle.dumps(self.run())

    def _match_numpy(self, reference: Any, expected: Snapshot) -> None:
        # A model may predict on another backend than it was fitted on. No allowance for the fit applies then.
        Trial._require_alike(self, expected, self.observe(reference), self.given.tolerance)
        super()._match_numpy(reference, expected)
        self.check_save_and_load()
