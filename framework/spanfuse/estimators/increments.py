"""Add rows to a model whose head needs only sums. Its encoders stay as they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Map
from spanfuse.contracts.head import SummingHead, Sums
from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.intake import Schema, on_backend
from spanfuse.data.targets import as_weights
from spanfuse.errors import DataError
from spanfuse.estimators.model import Model
from spanfuse.specs.spec import Spec
from spanfuse.tasks.base import ParsedTarget, Task
from spanfuse.tasks.code import Code
from spanfuse.tasks.registry import CLASSIFICATION, REGRESSION


def summing_head(spec: Spec, task: Task) -> SummingHead | None:
    """A code is designed for the classes of one fit, so a spec with a codebook takes no further rows.
    Cox's loss is no sum over rows."""
    is_plain = not (spec.codebook and task.has_classes) and task in (CLASSIFICATION, REGRESSION)
    return spec.head if isinstance(spec.head, SummingHead) and spec.head.can_sum() and is_plain else None


@dataclass(frozen=True)
class ClassSums:
    sums: Sums
    learned: Ints | None
    """The positions of the classes that the sums have columns for."""

    def merged(self, other: "ClassSums", ctx: Context) -> "ClassSums":
        if self.learned is None or other.learned is None:
            return ClassSums(self.sums.merged(other.sums, ctx), None)
        both = np.union1d(self.learned, other.learned)
        first = self.sums.recoded(np.equal.outer(self.learned, both) * 1.0)
        second = other.sums.recoded(np.equal.outer(other.learned, both) * 1.0)
        return ClassSums(first.merged(second, ctx), both)


def merged(first: ClassSums | None, second: ClassSums | None, ctx: Context) -> ClassSums | None:
    return first.merged(second, ctx) if first and second else first or second


@dataclass(frozen=True)
class SumCollector:
    """What it takes to sum further rows, which is all that a worker is sent."""

    schema: Schema
    maps: tuple[Map, ...]
    head: SummingHead
    parse: Callable[[Any, Floats], ParsedTarget]
    ctx: Context

    def collect(self, X: Any, y: Any, sample_weight: Any) -> ClassSums | None:
        """None if no row has weight."""
        x, backend = self.schema.read(X), self.ctx.backend
        if sample_weight is not None and not np.any(sample_weight):
            return None
        target, _, _, learned = self.parse(y, as_weights(sample_weight, len(x)))
        if target.task.divide(target):
            raise DataError("y has gaps, which only `fit` on rows in memory can take.")
        kept = np.flatnonzero(target.weight)
        if not len(kept):
            return None
        x = on_backend(x if len(kept) == len(x) else x.take(kept), backend)
        for fitted in self.maps:
            x = fitted.transform(x, backend)
        return ClassSums(self.head.summed(x, target.take(kept), self.ctx), learned)


def sums_of_model(model: Model, classes: NDArray[Any] | None) -> ClassSums:
    """The model's own, among `classes`, which include its own."""
    sums = model.fitted.scorer.sums()
    if sums is None:
        raise DataError(
            "This model kept no sums to go on from. That takes `head.resumable: true`, and y without gaps."
        )
    learned = model.learned_classes
    return ClassSums(sums, None if learned is None else pd.Index(classes).get_indexer(learned))


def solved(
    model: Model, total: ClassSums, classes: NDArray[Any] | None, head: SummingHead, ctx: Context
) -> Model:
    scorer = head.solved(total.sums, model.fitted.scorer, ctx)
    outer = None if total.learned is None else Code(np.eye(len(total.learned)))
    # Offsets were fitted to the scores of the first rows' model, and to its classes.
    calibration = replace(model.fitted.calibration, offsets=None)
    if total.learned is not None and model.learned is not None and len(total.learned) != len(model.learned):
        calibration = replace(calibration, errors=None)
    fitted = replace(model.fitted, scorer=scorer, outer=outer, calibration=calibration)
    return replace(model, fitted=fitted, classes=classes, learned=total.learned)
