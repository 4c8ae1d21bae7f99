"""The conformance trials of WBSNN's kinds. Each kind's `call_checked` refuses a result of the wrong form."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spanfuse.api import Floats, Ints, Target, Views
from spanfuse.testing import Given, RowTrial, Trial, require
from spanfuse_plugins.wbsnn.kinds import Interpolator, Sampler, Shift

# Of the targets' norm. A penalty may keep the map near the targets instead of at them.
_LARGEST_MISS = 0.5


class ShiftTrial(Trial[Shift]):
    @classmethod
    def examples(cls, component: Shift, given: Given) -> Iterator[tuple[str, Any]]:
        return ((f"with {size} coordinates", {"size": size}) for size in (1, 2, 7, 30))

    def call(self, size: int) -> Ints:
        return self.component.call_checked(size)


class SamplerTrial(RowTrial[Sampler]):
    """It asks for one row, for a third of them, and for all."""

    def call(self, x: Views, y: Target) -> list[Ints]:
        rows, sizes = x.table(self.ctx.backend).dense(), (1, len(y) // 3 + 1, len(y))
        return [self.component.call_checked(rows, y, size, self.ctx) for size in sizes]


class InterpolatorTrial(Trial[Interpolator]):
    @classmethod
    def examples(cls, component: Interpolator, given: Given) -> Iterator[tuple[str, Any]]:
        for size in (1, 4, 6):
            rng = np.random.default_rng(0)
            points = 3 * np.eye(size, 6) + rng.standard_normal((size, 6)) / 2
            yield f"with {size} points", {"points": points, "targets": rng.standard_normal((size, 3))}

    def call(self, points: Floats, targets: Floats) -> Floats:
        return self.component.call_checked(points, targets)

    def verify(self, result: Floats) -> None:
        points, targets = self.example.values()
        miss = np.linalg.norm(points @ result - targets) / np.linalg.norm(targets)
        remedy = "Bring `points @ matrix` to or near them"
        require(miss <= _LARGEST_MISS, f"it misses the targets by {miss:.0%} of their norm", remedy)
