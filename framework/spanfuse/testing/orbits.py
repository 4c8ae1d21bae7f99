"""The checks of the smaller kinds in the `orbit` head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spanfuse.contracts.context import Context
from spanfuse.contracts.orbits import Interpolator, Sampler, Shift
from spanfuse.testing.cases import Given, cases
from spanfuse.testing.trial import RowTrial, Trial
from spanfuse.testing.verdicts import require, require_array

# Of the targets' norm. A penalty may keep the map near the targets instead of at them.
_LARGEST_MISS = 0.5


@dataclass(frozen=True)
class ShiftTrial(Trial[Shift]):
    n_coordinates: int

    method = "successors"

    @classmethod
    def all_of(cls, component: Shift, given: Given) -> Sequence[Self]:
        return [cls(component, given, n_coordinates) for n_coordinates in (1, 2, 7, 30)]

    @property
    def label(self) -> str:
        return f"with {self.n_coordinates} coordinates"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return {"n_coordinates": self.n_coordinates}

    def verify(self, result: Any, ctx: Context) -> None:
        size = self.n_coordinates
        meaning = f"{size} integers from -1 to {size - 1}"
        require_array(result, (size,), "the array of successors", meaning, "iu")
        require(
            result.min() >= -1 and result.max() < size, f"it gives {result.tolist()}", f"Return {meaning}"
        )


@dataclass(frozen=True)
class SamplerTrial(RowTrial[Sampler]):
    size: int

    method = "pick"

    @classmethod
    def all_of(cls, component: Sampler, given: Given) -> Sequence[Self]:
        return [
            cls(component, given, case, size)
            for case in cases(component, given)
            for size in (1, len(case.y) // 3 + 1, len(case.y))
        ]

    @property
    def label(self) -> str:
        return f"{self.case.label}, for {self.size} of {len(self.case.y)} rows"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        y = self.case.training(ctx.backend)[1]
        return {"rows": self.case.columns(), "y": y, "size": self.size, "ctx": ctx}

    def verify(self, result: Any, ctx: Context) -> None:
        meaning = f"the positions of {self.size} different rows"
        require_array(result, (self.size,), "the sample", meaning, "iu")
        is_inside = result.min() >= 0 and result.max() < len(self.case.y)
        require(is_inside, "it picks a row that is not there", f"Return {meaning}")
        require(len(np.unique(result)) == self.size, "it picks a row twice", f"Return {meaning}")


@dataclass(frozen=True)
class InterpolatorTrial(Trial[Interpolator]):
    n_points: int

    method = "interpolate"

    @classmethod
    def all_of(cls, component: Interpolator, given: Given) -> Sequence[Self]:
        return [cls(component, given, n_points) for n_points in (1, 4, 6)]

    @property
    def label(self) -> str:
        return f"with {self.n_points} points in 6 dimensions"

    def arguments(self, ctx: Context) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        points = 3 * np.eye(self.n_points, 6) + rng.standard_normal((self.n_points, 6)) / 2
        return {"points": points, "targets": rng.standard_normal((self.n_points, 3))}

    def verify(self, result: Any, ctx: Context) -> None:
        points, targets = self.arguments(ctx).values()
        meaning = "a matrix with a row for each coordinate and a column for each target"
        require_array(result, (points.shape[1], targets.shape[1]), "the map", meaning)
        miss = np.linalg.norm(points @ result - targets) / np.linalg.norm(targets)
        require(
            miss <= _LARGEST_MISS,
            f"it misses the targets by {miss:.0%} of their norm",
            "Bring `points @ matrix` to or near them",
        )
