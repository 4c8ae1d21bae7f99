"""The six kinds that fill slots inside AHSE's heads, and inside `feature-priority`.

Plugins may write components of these kinds, so the heads use `call_checked`, which refuses a wrong result.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spanfuse.api import Array, Component, Context, Encoder, Floats, PluginError, Target


class Ranker(Component):
    """A measure of how much each column tells about the target."""

    kind: ClassVar[str] = "ranker"

    @abstractmethod
    def importance(self, columns: Floats, y: Target, ctx: Context) -> Floats:
        """Return one number for each column, none of them negative."""

    def call_checked(self, columns: Floats, y: Target, ctx: Context) -> Floats:
        """Call `importance`, and refuse a result that breaks its contract."""
        found = np.asarray(self.importance(columns, y, ctx), dtype=np.float64)
        if found.shape != columns.shape[1:] or not (np.isfinite(found) & (found >= 0)).all():
            raise PluginError(f"The ranker {self.name!r} must give each column one number, and none below 0.")
        return found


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
    """A rule for how the subspace narrows from round to round."""

    kind: ClassVar[str] = "schedule"

    @abstractmethod
    def plan(
        self, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
    ) -> Plan:
        """Choose at most `n_rounds` widths. Without held-out rows there is no `rehearse`."""

    def call_checked(
        self, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
    ) -> Plan:
        """Call `plan`, and refuse a result that breaks its contract."""
        plan = self.plan(n_columns, n_rounds, importance, rehearse)
        if not isinstance(plan, Plan):
            raise PluginError(f"The schedule {self.name!r} must return a Plan, not a {type(plan).__name__}.")
        return Plan(self.check_widths(plan.widths, n_columns, n_rounds), plan.findings)

    def check_widths(self, widths: Sequence[int], n_columns: int, n_rounds: int) -> list[int]:
        """Return the widths as plain integers, and refuse those that no head could run."""
        found = np.asarray(widths)
        is_list = found.ndim == 1 and found.dtype.kind in "iu" and 1 <= len(found) <= n_rounds
        if not (is_list and found.min() >= 1 and found.max() <= n_columns):
            raise PluginError(
                f"The schedule {self.name!r} plans or rehearses the widths {widths}. It must give 1 to "
                f"{n_rounds} widths, each an integer from 1 to {n_columns}."
            )
        return [int(width) for width in found]


class Aligner(Component):
    """A map from a round's columns to features that line up with those of the round before."""

    kind: ClassVar[str] = "aligner"

    @abstractmethod
    def align(self, columns: Array, previous: Array, ctx: Context) -> Floats:
        """Return a matrix that takes the centred `columns` to the width of `previous`."""

    def check_task(self, task: str, path: str = "") -> None:
        """Hold the aligner and its loss to regression, since it rebuilds columns under any task."""
        super().check_task("regression", path)


class Reweighter(Component):
    """A rule that moves the rows' weights towards those that a round got wrong."""

    kind: ClassVar[str] = "reweighter"

    @abstractmethod
    def update(self, scores: Floats, y: Target, state: Any) -> tuple[Floats, Any]:
        """Return positive weights, from class scores or predictions, and the next `state` (first None)."""

    def call_checked(self, scores: Floats, y: Target, state: Any) -> tuple[Floats, Any]:
        """Call `update`, refuse a result that breaks its contract, and keep the weights' total."""
        update = self.update(scores, y, state)
        weight = np.asarray(update[0] if isinstance(update, tuple) and len(update) == 2 else (), np.float64)
        if weight.shape != y.weight.shape or not (np.isfinite(weight) & (weight > 0)).all():
            raise PluginError(
                f"The reweighter {self.name!r} must return a pair: a finite weight above 0 for each of the "
                f"{len(y)} rows, and its next state."
            )
        return weight * (y.weight.sum() / weight.sum()), update[1]


class Stopper(Component):
    """A rule that says when more rounds are not worth it. The round of least loss is kept."""

    kind: ClassVar[str] = "stopper"

    @abstractmethod
    def loss(self, y: Target, training: Callable[[], Floats], held_out: Callable[[], Floats]) -> float | None:
        """Judge a round by the class scores or predictions of either set of rows, or else return None."""

    @abstractmethod
    def is_done(self, losses: Sequence[float]) -> bool:
        """Say whether to stop, given the loss after each round so far."""


class Pruner(Component):
    """A rule that drops the columns of a code that do harm."""

    kind: ClassVar[str] = "pruner"

    def needs_held_out(self) -> bool:
        """Ask for validation rows, by which the columns are judged."""
        return True

    @abstractmethod
    def keep(self, code: Floats, outputs: Floats, earlier: Floats, y: Target) -> NDArray[np.bool_]:
        """Mark the columns that stay. The held-out rows `y` score `earlier + outputs @ code.T`."""
