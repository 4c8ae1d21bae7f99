"""What a head gets from its schedule and its reweighter, checked, since plugins may write those."""

from typing import Any

import numpy as np

from spanfuse.api import Floats, Plan, PluginError, Rehearsal, Reweighter, Schedule, Target


def planned(
    schedule: Schedule, n_columns: int, n_rounds: int, importance: Floats | None, rehearse: Rehearsal | None
) -> Plan:
    plan = schedule.plan(n_columns, n_rounds, importance, rehearse)
    if not isinstance(plan, Plan):
        raise PluginError(f"The schedule {schedule.name!r} must return a Plan, not a {type(plan).__name__}.")
    widths = np.asarray(plan.widths)
    is_list = widths.ndim == 1 and widths.dtype.kind in "iu" and 1 <= len(widths) <= n_rounds
    if not (is_list and widths.min() >= 1 and widths.max() <= n_columns):
        raise PluginError(
            f"The schedule {schedule.name!r} planned {plan.widths}. It must give 1 to {n_rounds} widths, "
            f"each an integer from 1 to {n_columns}."
        )
    return Plan(widths.tolist(), plan.findings)


def reweighted(reweighter: Reweighter, scores: Floats, y: Target, state: Any) -> tuple[Floats, Any]:
    """The rows' new weights, with the same total as their own, and the next state."""
    update = reweighter.update(scores, y, state)
    weight = np.asarray(update[0] if isinstance(update, tuple) and len(update) == 2 else (), dtype=np.float64)
    if weight.shape != y.weight.shape or not (np.isfinite(weight) & (weight > 0)).all():
        raise PluginError(
            f"The reweighter {reweighter.name!r} must return a pair: a finite weight above 0 for each of the "
            f"{len(y)} rows, and its next state."
        )
    return weight * (y.weight.sum() / weight.sum()), update[1]
