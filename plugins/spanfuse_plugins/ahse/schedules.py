"""The ways in which a subspace narrows (AHSE, section 4.3)."""

import math
from abc import abstractmethod
from typing import ClassVar

from pydantic import Field, PositiveFloat

from spanfuse.api import Floats
from spanfuse_plugins.ahse.kinds import Plan, Rehearsal, Schedule


class Decay(Schedule):
    """A formula for the share of the columns in each round. The rounds end when no column is left."""

    @abstractmethod
    def share(self, step: int) -> float: ...

    def widths(self, n_columns: int, n_rounds: int) -> list[int]:
        widths: list[int] = []
        # The small addition keeps 0.7 x 10 from being floored to 6.
        while (
            len(widths) < n_rounds and (width := math.floor(n_columns * self.share(len(widths)) + 1e-9)) > 0
        ):
            widths.append(width)
        return widths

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
