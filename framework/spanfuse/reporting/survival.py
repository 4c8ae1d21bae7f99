"""What the report says of a survival model's held-out predictions."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from spanfuse.core.arrays import Floats, Ints
from spanfuse.evaluation.comparison import Result
from spanfuse.plots.survival import calibration_points, kaplan_meier_curves
from spanfuse.reporting.block import Block
from spanfuse.reporting.risk_groups import log_rank, observed_survival, ranked_groups
from spanfuse.tasks.risk_sets import FollowUp

_THIRDS, _FEWEST_TO_RANK, _EVENTS_IN_A_GROUP, _MOST_GROUPS = ("low", "middle", "high"), 9, 10, 5


def on_survival(result: Result, origin: str) -> Iterator[Block]:
    """Show survival by thirds of the held-out risk, and the calibration of the curves if there are any."""
    comparison, (rows, (risk, curves, _)) = result.comparison, result.join_folds()
    known, sizes = FollowUp.of(comparison.data.y[rows]), [len(fold.test) for fold in comparison.folds]
    # Each fold's model has its own scale of risk.
    parts = np.split(risk, np.cumsum(sizes)[:-1]) if min(sizes) >= _FEWEST_TO_RANK else [risk]
    thirds = np.concatenate([ranked_groups(own, len(_THIRDS)) for own in parts])
    yield _on_groups(known, thirds, origin, len(sizes) > 1)
    if curves is not None and comparison.horizon is not None:
        yield from _on_calibration(known, curves[:, -1], comparison.horizon, origin)


def _on_groups(known: FollowUp, thirds: Ints, origin: str, is_refitted: bool) -> Block:
    groups = {_THIRDS[at]: known.take(thirds == at) for at in np.unique(thirds)}
    ticks = np.asarray(MaxNLocator(6).tick_values(0, known.time.max()))
    ticks = ticks[(ticks >= 0) & (ticks <= known.time.max())]
    table = [
        [f"{name} risk", *(int(np.sum(own.time >= tick)) for tick in ticks), int(own.event.sum())]
        for name, own in groups.items()
    ]
    statistic, p_value = log_rank(known, thirds)
    lead = f"The log-rank test of the {len(groups)} groups gives χ² = {statistic:.1f} and p = {p_value:.2g}."
    caption = f"{origin} The groups are the thirds of the predicted risk. Ticks mark censored rows."
    if is_refitted:
        caption += (
            " The folds share training rows, so this p-value is too small. A permutation test is exact."
        )
    return Block(
        "Survival by predicted risk",
        caption,
        kaplan_meier_curves(groups, ticks),
        [[["At risk at", *(f"{tick:g}" for tick in ticks), "Events"], *table]],
        lead if len(groups) > 1 else "All rows have the same risk.",
    )


def _on_calibration(known: FollowUp, predicted: Floats, horizon: float, origin: str) -> Iterator[Block]:
    n_events = np.sum(known.event & (known.time <= horizon))
    groups = ranked_groups(predicted, int(np.clip(n_events // _EVENTS_IN_A_GROUP, 2, _MOST_GROUPS)))
    members = [groups == at for at in np.unique(groups)]
    found = np.array(
        [[at.sum(), predicted[at].mean(), *observed_survival(known.take(at), horizon)] for at in members]
    )
    if len(found := found[~np.isnan(found[:, 2])]):
        table = [[int(n), f"{a:.3f}", f"{b:.3f}", f"{low:.3f} to {high:.3f}"] for n, a, b, low, high in found]
        yield Block(
            f"Calibration at time {horizon:g}",
            f"{origin} Rows are grouped by their predicted survival. The observed one is Kaplan and Meier's "
            "estimate, with its 95% interval. The dotted line is perfect calibration.",
            calibration_points(found[:, 1], found[:, 2:], horizon),
            [[["Rows", "Predicted", "Observed", "95% interval"], *table]],
        )
