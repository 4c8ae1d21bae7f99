"""The smaller kinds that nest inside heads which grow round by round, and inside `feature-priority`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Encoder
from spanfuse.core.arrays import Array, Floats
from spanfuse.tasks.base import Target


class Ranker(Component):
    """How much each column tells about the target."""

    kind: ClassVar[str] = "ranker"

    @abstractmethod
    def importance(self, columns: Floats, y: Target, ctx: Context) -> Floats:
        """One number for each column, none of them negative."""


@dataclass(frozen=True)
class Plan:
    """The widths that a `Schedule` chose."""

    widths: list[int]
    """How many of the leading columns each round sees."""
    findings: Mapping[str, Any] = field(default_factory=dict)
    """JSON values for the model's report."""


Rehearsal: TypeAlias = Callable[[Sequence[list[int]], int, Encoder], list[float]]
"""`rehearse(candidates, n_rows, nodes)`: the held-out score of each list of widths, higher being better,
after a fit on at most `n_rows` rows with `nodes` in place of the head's own."""


class Schedule(Component):
    """How the subspace narrows from round to round."""

    kind: ClassVar[str] = "schedule"

    @abstractmethod
    def plan(
        self, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
    ) -> Plan:
        """At most `n_rounds` widths. Without held-out rows there is no `rehearse`."""


class Aligner(Component):
    """Maps a round's columns to features that line up with those of the round before."""

    kind: ClassVar[str] = "aligner"

    @abstractmethod
    def align(self, columns: Array, previous: Array, ctx: Context) -> Floats:
        """A matrix that takes the centred `columns` to the width of `previous`."""


class Reweighter(Component):
    """Moves the rows' weights towards those that a round got wrong."""

    kind: ClassVar[str] = "reweighter"

    @abstractmethod
    def update(self, scores: Floats, y: Target, state: Any) -> tuple[Floats, Any]:
        """Positive weights, from the class scores or predictions, and the next `state` (first None)."""


class Stopper(Component):
    """Says when more rounds are not worth it. The round of least loss is kept."""

    kind: ClassVar[str] = "stopper"

    @abstractmethod
    def loss(self, y: Target, training: Callable[[], Floats], held_out: Callable[[], Floats]) -> float | None:
        """From the class scores or predictions of either set of rows. None if it cannot be judged."""

    @abstractmethod
    def is_done(self, losses: Sequence[float]) -> bool:
        """Whether to stop, given the loss after each round so far."""


class Pruner(Component):
    """Drops the columns of a code that do harm."""

    kind: ClassVar[str] = "pruner"

    def needs_held_out(self) -> bool:
        return True

    @abstractmethod
    def keep(self, code: Floats, outputs: Floats, earlier: Floats, y: Target) -> NDArray[np.bool_]:
        """Which columns stay. The held-out rows `y` have the class scores `earlier + outputs @ code.T`."""
