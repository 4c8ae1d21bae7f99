"""The stopping rule (AHSE, Eq. 12)."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeFloat

from spanfuse.api import Floats, Target, only_in
from spanfuse_plugins.ahse.kinds import Stopper


class Plateau(Stopper):
    """Stop once a round lowers the cross-entropy, or in regression the squared error, by too little."""

    name: ClassVar[str] = "plateau"
    acts_only: ClassVar[dict[str, Any]] = {
        "tol, calibrated": (
            "with `rows: training` or validation rows, which `hold_out_from: 0` always sets aside",
            lambda self, use: use.holds_out or self.rows == "training",
        ),
        "calibrated": only_in("classification"),
    }

    tol: NonNegativeFloat = 0.005
    """The share of the loss that a round must remove: the paper's epsilon."""
    rows: Literal["held-out", "training"] = "held-out"
    """Where the loss is measured. Without held-out rows, `held-out` runs every round."""
    calibrated: bool = True
    """Whether a softmax temperature is fitted first. Otherwise the loss mostly measures the scores' scale."""

    def needs_held_out(self) -> bool:
        return self.rows == "held-out"

    def loss(self, y: Target, training: Callable[[], Floats], held_out: Callable[[], Floats]) -> float | None:
        if self.rows == "training":
            return self._judge(training(), y)
        return None if y.held_out is None else self._judge(held_out(), y.held_out.y)

    def _judge(self, scores: Floats, y: Target) -> float:
        return (y.task.validation_loss if self.calibrated else y.task.loss)(scores, y)

    def is_done(self, losses: Sequence[float]) -> bool:
        return len(losses) > 1 and losses[-2] - losses[-1] <= self.tol * losses[-2]
