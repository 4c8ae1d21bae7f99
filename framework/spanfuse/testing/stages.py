"""What encoders, kernels and heads share: `fit` gives a fitted part, which new rows pass through."""

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.core.fitted import Fitted
from spanfuse.data.views import Views
from spanfuse.testing.cases import contradicted, placed
from spanfuse.testing.trial import C, RowTrial, Trial, context, other_backends, reloaded, running_on
from spanfuse.testing.verdicts import (
    REORDERED,
    REPEATED,
    Snapshot,
    require,
    require_json,
    require_same,
    require_type,
    snapshot,
)


@dataclass(frozen=True)
class StageTrial(RowTrial[C]):
    method = "fit"
    checks = (*Trial.checks, "row-by-row", "separate-fits", "save-and-load", "held-out", "backends")

    @abstractmethod
    def outputs(self, fitted: Any, x: Views, backend: Backend) -> Snapshot:
        """What the fitted part makes of the rows: arrays, each with a row for each of them."""

    def fitted(self, result: Any) -> Any:
        return result

    def arguments(self, ctx: Context) -> dict[str, Any]:
        x, y = self.case.training(ctx.backend)
        return {"x": x, "y": y, "ctx": ctx}

    def on_new_rows(self, fitted: Any, backend: Backend) -> Snapshot:
        return self.outputs(fitted, placed(self.case.new, backend), backend)

    def observe(self, result: Any, backend: Backend) -> Snapshot:
        return self.on_new_rows(self.fitted(result), backend)

    def verify_state(self, fitted: Any, base: type[Fitted]) -> None:
        require_type(fitted, base, "what fit returns")
        require(
            dataclasses.is_dataclass(fitted) and fitted.__dataclass_params__.frozen,  # type: ignore[union-attr]
            f"{type(fitted).__name__} is not a frozen dataclass",
            "Decorate it with @dataclass(frozen=True)",
        )
        require_json(fitted.report(), "report()")

    def check_inputs_unchanged(self) -> None:
        super().check_inputs_unchanged()
        ctx = context()
        fitted, x = self.fitted(self.run(ctx)), placed(self.case.new, ctx.backend)
        before = snapshot(x, ctx.backend, "x")
        self.outputs(fitted, x, ctx.backend)
        after = snapshot(x, ctx.backend, "x")
        require_same(before, after, 0, "once new rows have passed through", "Work on a copy of them")

    def check_row_by_row(self) -> None:
        ctx = context()
        fitted, x = self.fitted(self.run(ctx)), self.case.new
        together = self.on_new_rows(fitted, ctx.backend)
        remedy = "Learn all statistics in fit, and draw nothing afterwards"
        every = np.arange(len(x))
        for when, batches in (
            ("with the new rows in reverse order", [every[::-1]]),
            ("with the new rows in smaller batches", np.split(every, [1, 1 + len(x) // 3][: len(x) - 1])),
        ):
            parts = [self.outputs(fitted, placed(x.take(rows), ctx.backend), ctx.backend) for rows in batches]
            for rows, part in zip(batches, parts, strict=True):
                shapes = {path: values[rows].shape for path, values in together.items()}
                found = {path: values.shape for path, values in part.items()}
                require(found == shapes, f"{when}, the shapes are {found} instead of {shapes}", remedy)
            order = np.argsort(np.concatenate(batches))
            joined = {path: np.concatenate([part[path] for part in parts])[order] for path in together}
            require_same(together, joined, REORDERED, when, remedy)

    def check_separate_fits(self) -> None:
        ctx, case = context(), self.case
        first = self.fitted(self.run(ctx))
        before, rows = self.on_new_rows(first, ctx.backend), np.arange(len(case.y))[:0:-1]
        other = replace(self, case=replace(case, x=case.x.take(rows), y=contradicted(case.y.take(rows))))
        second = self.fitted(other.run(ctx.child("other")))
        require_same(
            before,
            self.on_new_rows(first, ctx.backend),
            REPEATED,
            "from the first fit, after a second one to other rows",
            "Keep what is learned in the fitted part, not in the component, a class or a module",
        )
        require(
            type(first) is type(second) or type(first).__qualname__ != type(second).__qualname__,
            f"each fit defines the class {type(first).__name__} anew, so no other process could load it",
            "Define it at the top of the module",
        )

    def check_save_and_load(self) -> None:
        self.require_saved(context())

    def require_saved(self, ctx: Context, result: Any = None) -> None:
        fitted = self.fitted(self.run(ctx) if result is None else result)
        require_same(
            self.on_new_rows(fitted, ctx.backend),
            self.on_new_rows(reloaded(fitted), ctx.backend),
            REORDERED,
            "after saving and loading",
            "Keep all state in the dataclass's fields: nothing else is saved",
        )
        cloudpickle.dumps(fitted)

    def check_backends(self) -> None:
        reference = context()
        fitted = self.fitted(self.run(reference))
        expected = self.on_new_rows(fitted, reference.backend)
        for backend in other_backends():
            with running_on(backend) as ctx:
                # A model may predict on another backend than it was fitted on.
                super().require_alike(expected, self.on_new_rows(fitted, backend), backend)
                result = self.run(ctx)
                self.verify(result, ctx)
                self.require_alike(expected, self.observe(result, backend), backend)
                self.require_saved(ctx, result)
