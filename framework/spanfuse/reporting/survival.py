"""What the report says of a survival model's held-out predictions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.estimators.survival import RISK_GROUPS
from spanfuse.evaluation.comparison import Result
from spanfuse.plots.survival import calibration_points, group_curves
from spanfuse.reporting.block import Block
from spanfuse.reporting.risk_groups import log_rank, observed_survival, ranked_groups
from spanfuse.tasks.metrics.survival import find_cases
from spanfuse.tasks.risk_sets import FollowUp

_FEWEST_TO_RANK, _EVENTS_IN_A_GROUP, _MOST_GROUPS = 9, 10, 5
_SHARED_ROWS = " The folds share training rows, so this p-value is too small. A permutation test is exact."


def on_survival(result: Result, origin: str, cuts: Floats | None) -> Iterator[Block]:
    """Show the outcomes by held-out risk, parted at the `cuts` or in thirds, and any curves' calibration.

    Under competing risks, both are of the scored cause's incidence.
    """
    comparison, (rows, (risk, curves, _)) = result.comparison, result.join_folds()
    truth, cause = comparison.data.y[rows], comparison.subject.get("cause")
    known, is_case = FollowUp.of(truth), find_cases(truth, cause)
    sizes = [len(fold.test) for fold in comparison.folds]
    # Each fold's model has its own scale of risk.
    parts = np.split(risk, np.cumsum(sizes)[:-1]) if min(sizes) >= _FEWEST_TO_RANK else [risk]
    thirds = np.concatenate([ranked_groups(own, len(RISK_GROUPS)) for own in parts])
    how = "The groups are the thirds of the predicted risk."
    if cuts is not None:
        thirds, how = (
            np.searchsorted(cuts, risk),
            f"The groups' limits, {cuts[0]:.3g} and {cuts[1]:.3g}, were fixed in training.",
        )
    block = _on_groups(known, is_case, cause, thirds, f"{origin} {how}")
    yield replace(block, caption=block.caption + _SHARED_ROWS * (len(sizes) > 1))
    if curves is not None and comparison.horizon is not None:
        yield from _on_calibration(known, is_case, cause, curves[:, -1], comparison.horizon, origin)


def _on_groups(known: FollowUp, is_case: Bools, cause: Any, thirds: Ints, origin: str) -> Block:
    groups = {RISK_GROUPS[at]: (known.take(thirds == at), is_case[thirds == at]) for at in np.unique(thirds)}
    start = 0 if known.entry is None else max(known.entry.min(), 0)
    ticks = np.asarray(MaxNLocator(6).tick_values(start, known.time.max()))
    ticks = ticks[(ticks >= start) & (ticks <= known.time.max())]
    table = [["At risk at", *(f"{tick:g}" for tick in ticks), "Events"]] + [
        [f"{name} risk", *(f"{n:.0f}" for n in (*own.at_risk(ticks), cases.sum()))]
        for name, (own, cases) in groups.items()
    ]
    statistic, p_value = log_rank(replace(known, event=is_case), thirds)
    lead = f"The log-rank test of the {len(groups)} groups gives χ² = {statistic:.1f} and p = {p_value:.2g}."
    title = "Survival by predicted risk"
    caption = f"{origin} Ticks mark censored rows."
    if cause is not None:
        title = f"Incidence of the cause {cause} by predicted risk"
        caption += (
            " The risk is the predicted incidence at the horizon, and the curves are Aalen and Johansen's. "
            "The events and the test are of this cause. The test compares its hazards, not its incidences."
        )
    if known.entry is not None:
        caption += " A row is at risk only after its entry. Where few have entered, a curve is unsteady."
    lead = lead if len(groups) > 1 else "All rows have the same risk."
    return Block(title, caption, group_curves(groups, ticks, cause), [table], lead)


def _on_calibration(
    known: FollowUp, is_case: Bools, cause: Any, free: Floats, horizon: float, origin: str
) -> Iterator[Block]:
    """`free` is each row's predicted chance of not having had a case's event by the horizon."""

    def observe(rows: Bools) -> Floats:
        share, low, high = observed_survival(known.take(rows), horizon, is_case[rows])
        return np.array([share, low, high]) if cause is None else 1 - np.array([share, high, low])

    predicted, n_events = free if cause is None else 1 - free, np.sum(is_case & (known.time <= horizon))
    groups = ranked_groups(predicted, int(np.clip(n_events // _EVENTS_IN_A_GROUP, 2, _MOST_GROUPS)))
    members = [groups == at for at in np.unique(groups)]
    found = np.array([[at.sum(), predicted[at].mean(), *observe(at)] for at in members])
    if not len(found := found[~np.isnan(found[:, 2])]):
        return
    table = [[int(n), f"{a:.3f}", f"{b:.3f}", f"{low:.3f} to {high:.3f}"] for n, a, b, low, high in found]
    noun, authors, lead = "survival", "Kaplan and Meier's", ""
    if cause is not None:
        noun, authors = "incidence", "Aalen and Johansen's"
        whole, expected = observe(np.ones(len(free), bool)), predicted.mean()
        if expected > 0 and not np.isnan(whole[0]):
            ratio, low, high = whole / expected
            lead = (
                f"The observed incidence of the cause {cause} is {whole[0]:.3f}, and the expected one "
                f"{expected:.3f}. Observed over expected is {ratio:.2f} "
                f"(95% interval {low:.2f} to {high:.2f})."
            )
    yield Block(
        f"Calibration at time {horizon:g}",
        f"{origin} Rows are grouped by their predicted {noun}. The observed one is {authors} estimate, with "
        "its 95% interval. The dotted line is perfect calibration.",
        calibration_points(found[:, 1], found[:, 2:], f"predicted {noun} at {horizon:g}"),
        [[["Rows", "Predicted", "Observed", "95% interval"], *table]],
        lead,
    )
