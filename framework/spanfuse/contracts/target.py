"""What is to be learned, and everything else that is known row by row."""

from dataclasses import dataclass, replace

import numpy as np

from spanfuse.contracts.code import Code
from spanfuse.contracts.follow_up import FollowUp, RiskSets
from spanfuse.contracts.task import CLASSIFICATION, REGRESSION, SURVIVAL, Task
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.data.views import Views


@dataclass(frozen=True)
class Target:
    """What is to be learned, with everything else that is known of each training row."""

    values: Floats
    """One row a sample: its class's code word, or its regression targets, neither centred nor scaled.
    In survival, its martingale residual under a model without features."""
    labels: Ints | None
    """Classes as 0, 1, ..., or None in regression."""
    code: Code | None
    """The code that `values` are written in, or None in regression."""
    weight: Floats
    """Sample times class weight, always positive."""
    held_out: "HeldOut | None" = None
    """Validation rows, if some part asked for them and enough rows were given."""
    groups: Ints | None = None
    """A number for each row's group, if the rows have groups."""
    times: Ints | None = None
    """The rank of each row's time."""
    taken_from: Ints | None = None
    """What `positions` gives, once rows have been left out."""
    follow_up: FollowUp | None = None
    """The times and events, in survival."""

    @classmethod
    def of_survival(cls, follow_up: FollowUp, weight: Floats) -> "Target":
        """With the residuals as its values."""
        return cls(_residuals(follow_up, weight), None, None, weight, follow_up=follow_up)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def task(self) -> Task:
        """It equals "classification", "regression" or "survival"."""
        return SURVIVAL if self.follow_up else REGRESSION if self.labels is None else CLASSIFICATION

    @property
    def followed(self) -> FollowUp:
        """`follow_up`, for code that runs only in survival."""
        assert self.follow_up is not None
        return self.follow_up

    @property
    def weighs_classes(self) -> bool:
        """Whether one class weighs a tenth more than another, and more so than chance would make it."""
        if self.labels is None:
            return False
        labels, logs = np.unique(self.labels, return_inverse=True)[1], np.log(self.weight)
        means = np.bincount(labels, logs) / np.bincount(labels)
        between, within = (
            np.var(means[labels]) / max(len(means) - 1, 1),
            np.var(logs - means[labels]) / len(self),
        )
        return bool(np.ptp(means) > np.log(1.1) and between > 10 * within)

    def positions(self) -> Ints:
        """Where each row stood among those that the user gave to `fit`."""
        return np.arange(len(self)) if self.taken_from is None else self.taken_from

    def take(self, rows: Ints) -> "Target":
        """The targets of the rows at these positions."""

        def taken(values: Ints | None) -> Ints | None:
            return None if values is None else values[rows]

        follow_up = self.follow_up and self.follow_up.take(rows)
        return replace(
            self,
            # A residual depends on the other rows, which must leave no trace.
            values=_residuals(follow_up, self.weight[rows]) if follow_up else self.values[rows],
            follow_up=follow_up,
            labels=taken(self.labels),
            weight=self.weight[rows],
            groups=taken(self.groups),
            times=taken(self.times),
            taken_from=self.positions()[rows],
        )

    def recoded(self, code: Code) -> "Target":
        """The same classes under another code."""
        assert self.labels is not None
        width = code.matrix.shape[1]
        # Heads hold about a dozen arrays of the targets' shape.
        require_memory(
            12 * len(self) * width,
            f"A code of {width:,} columns on {len(self):,} rows",
            "Use a shorter code.",
        )
        held_out = self.held_out and HeldOut(self.held_out.x, self.held_out.y.recoded(code))
        return replace(self, values=code.matrix[self.labels], code=code, held_out=held_out)


@dataclass(frozen=True)
class HeldOut:
    """Validation rows that nothing is fitted on. `x` has been through the same encoders as the rest."""

    x: Views
    """The rows."""
    y: Target
    """Their targets."""


def _residuals(follow_up: FollowUp, weight: Floats) -> Floats:
    residuals, rows = np.zeros((len(weight), 1)), weight > 0
    if rows.any():
        sets = RiskSets(follow_up.take(rows), weight[rows], efron=False)
        residuals[rows, 0] = follow_up.event[rows] - sets.expected(np.zeros(rows.sum()))
    return residuals
