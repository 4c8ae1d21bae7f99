"""The ways in which a subspace narrows (AHSE, section 4.3), and the analyser that picks one (A.15)."""

import math
from abc import abstractmethod
from itertools import takewhile
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spanfuse.api import Encoder, Floats, slot
from spanfuse_plugins.ahse.kinds import Plan, Rehearsal, Schedule

_FAMILIES = {"dense": "exponential", "periodic": "cosine", "uniform": "linear"}


class Decay(Schedule):
    """A formula for the share of the columns in each round. The rounds end when no column is left."""

    @abstractmethod
    def share(self, step: int) -> float: ...

    def widths(self, n_columns: int, n_rounds: int) -> list[int]:
        # The small addition keeps 0.7 x 10 from being floored to 6.
        widths = (math.floor(n_columns * self.share(step) + 1e-9) for step in range(n_rounds))
        return list(takewhile(lambda width: width > 0, widths))

    def plan(
        self, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
    ) -> Plan:
        return Plan(self.widths(n_columns, n_rounds), {"schedule": self.settings()})


class Exponential(Decay):
    """Round t keeps rate^t of the columns."""

    name: ClassVar[str] = "exponential"

    rate: float = Field(default=0.5, gt=0, le=1)
    """The paper's gamma."""

    def share(self, step: int) -> float:
        return self.rate**step


class Cosine(Decay):
    """Round t keeps (1 + cos(pi t / period)) / 2 of the columns."""

    name: ClassVar[str] = "cosine"

    period: PositiveFloat = 4.6
    """The paper's T: the round at which no column is left."""

    def share(self, step: int) -> float:
        return (1 + math.cos(math.pi * min(step / self.period, 1))) / 2


class LinearDecay(Decay):
    """Round t keeps 1 - slope t of the columns."""

    name: ClassVar[str] = "linear"

    slope: float = Field(default=0.2, ge=0, le=1)
    """The paper's alpha."""

    def share(self, step: int) -> float:
        return 1 - self.slope * step


class Fixed(Decay):
    """Every round keeps all the columns."""

    name: ClassVar[str] = "fixed"

    def share(self, step: int) -> float:
        return 1.0


def hierarchy_measures(importance: Floats | None) -> dict[str, float] | None:
    """Eq. 23 to 25. None if all columns are equally important, where they are 0/0."""
    if importance is None or np.ptp(importance) == 0:
        return None
    offsets, shares = np.sort(importance) - importance.mean(), importance[importance > 0] / importance.sum()
    return {
        "kurtosis": float(np.mean(offsets**4) / np.mean(offsets**2) ** 2),
        "autocorrelation": float(offsets[:-1] @ offsets[1:] / (offsets @ offsets)),
        "entropy": float(-shares @ np.log(shares)),
    }


def hierarchy_type(measures: dict[str, float] | None) -> str:
    if measures and measures["kurtosis"] > 8 and measures["entropy"] < 2.5:
        return "dense"
    if measures and measures["autocorrelation"] > 0.6 and 2 < measures["kurtosis"] < 6:
        return "periodic"
    return "uniform"


def _grids() -> dict[str, list[Decay]]:
    return {
        "exponential": [Exponential(rate=tenths / 10) for tenths in range(2, 8)],
        "cosine": [Cosine(period=tenths / 10) for tenths in range(30, 61, 4)],
        "linear": [LinearDecay(slope=percent / 100) for percent in range(12, 31, 4)],
    }


class Analyser(Schedule):
    """Choose a schedule and its parameter by short rehearsals on held-out rows (HSA).

    Without held-out rows it takes the middle of the grid that the importances point to.
    """

    name: ClassVar[str] = "auto"
    search_space: ClassVar = {"nodes": None}
    acts_only: ClassVar[dict[str, Any]] = {
        "steps, rows, nodes": (
            "with validation rows, which `hold_out_from: 0` always sets aside",
            lambda _, use: use.holds_out,
        ),
    }

    family: Literal["search", "rules", "exponential", "cosine", "linear"] = "search"
    """Rehearse all three families, the one that the paper's thresholds point to, or the one named."""
    steps: PositiveInt = 3
    """The rounds after the first that a rehearsal runs, if the head has as many."""
    rows: int = Field(default=3000, ge=2)
    """The most training rows in a rehearsal."""
    nodes: Encoder = slot({"use": "enhance", "width": 200})
    """The narrow nodes that stand in for the head's."""

    def needs_held_out(self) -> bool:
        return True

    def plan(
        self, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
    ) -> Plan:
        measures, grids = hierarchy_measures(importance), _grids()
        kind = hierarchy_type(measures)
        grid = grids.get(self.family) or grids[_FAMILIES[kind]]
        chosen, searched = grid[len(grid) // 2], []
        if rehearse is not None and n_rounds > 1:
            candidates = [one for some in grids.values() for one in some] if self.family == "search" else grid
            rehearsed = [one.widths(n_columns, min(self.steps + 1, n_rounds)) for one in candidates]
            scores = rehearse(rehearsed, self.rows, self.nodes)
            chosen = candidates[int(np.argmax(scores))]
            searched = [one.settings() | {"score": own} for one, own in zip(candidates, scores, strict=True)]
        hierarchy = {"type": kind, **(measures or {}), "rehearsals": searched}
        findings = {"schedule": chosen.settings(), "hierarchy": hierarchy}
        return Plan(chosen.widths(n_columns, n_rounds), findings)
