"""Tests across data sets, and their critical-difference diagram.

They follow "Statistical Comparisons of Classifiers over Multiple Data Sets" and, for the pairs, "Should We
Really Use Post-Hoc Tests Based on Mean-Ranks?".
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats
from spanfuse.core.canvas import Canvas

_LEVEL = 0.05


def compare_pairs(merits: pd.DataFrame) -> pd.DataFrame:
    """Compare each pair of columns over the rows that both have. A higher merit is better."""
    from scipy.stats import wilcoxon

    rows = []
    for one, other in combinations(merits.columns, 2):
        gaps = (merits[one] - merits[other]).dropna().round(12).to_numpy()
        chance = wilcoxon(gaps[gaps != 0]).pvalue if gaps.any() else 1.0
        rows.append([one, other, np.sum(gaps > 0), np.sum(gaps == 0), np.sum(gaps < 0), chance])
    frame = pd.DataFrame(rows, columns=["model", "other", "wins", "ties", "losses", "uncorrected_p_value"])
    return frame.assign(p_value=holm(frame["uncorrected_p_value"].to_numpy(float)))


def holm(chances: Floats) -> Floats:
    """Return p-values under Holm's step-down correction."""
    order = np.argsort(chances, kind="stable")
    corrected = np.maximum.accumulate(chances[order] * np.arange(len(chances), 0, -1))
    return np.asarray(corrected.clip(max=1)[np.argsort(order)])


def friedman(merits: pd.DataFrame) -> dict[str, float]:
    """Test whether the columns differ in rank over the complete rows. SciPy's test takes no two columns."""
    from scipy.stats import chi2

    ranks = merits.dropna().rank(axis=1).to_numpy()
    n_rows, n_models = ranks.shape
    offsets = ranks - (n_models + 1) / 2
    statistic = (n_models - 1) * np.sum(offsets.sum(axis=0) ** 2) / (np.sum(offsets**2) or 1)
    return {"data_sets": n_rows, "statistic": statistic, "p_value": chi2.sf(statistic, max(n_models - 1, 1))}


def alike_runs(models: Sequence[str], pairs: pd.DataFrame) -> list[tuple[int, int]]:
    """Return the first and last place of each longest run of models in which no two differ significantly."""
    differing = {frozenset((one.model, one.other)) for one in pairs.itertuples() if one.p_value <= _LEVEL}
    runs: list[tuple[int, int]] = []
    for first in range(len(models)):
        last = first
        while last + 1 < len(models) and differing.isdisjoint(
            frozenset((one, models[last + 1])) for one in models[first : last + 1]
        ):
            last += 1
        if last > max(first, runs[-1][1] if runs else 0):
            runs.append((first, last))
    return runs


def draw_ranks(ranks: pd.Series, pairs: pd.DataFrame, title: str) -> Any:
    """Draw the models along their mean ranks, with a bar through each run that the tests cannot part."""
    ranks, canvas = ranks.sort_values(kind="stable"), Canvas()
    runs, n_left = alike_runs(list(ranks.index), pairs), -(-len(ranks) // 2)
    depth = 0.5 * len(runs) + n_left
    (axes,) = canvas.panels(1, 0.9 + 0.3 * depth)
    for at, (model, rank) in enumerate(ranks.items()):
        is_left = at < n_left
        end, level = 0.9 if is_left else len(ranks) + 0.1, 0.5 * len(runs) + 1 + min(at, len(ranks) - 1 - at)
        axes.plot([rank, rank, end], [0, level, level], color=canvas.GREY, linewidth=1, clip_on=False)
        axes.text(
            end,
            level,
            f" {canvas.literal(model)} ({rank:.2f}) ",
            ha="right" if is_left else "left",
            va="center",
        )
    for level, (first, last) in enumerate(runs, 1):
        axes.plot(
            ranks.iloc[[first, last]] + np.array([-0.02, 0.02]),
            [0.5 * level] * 2,
            color=canvas.BLUE,
            linewidth=4,
            clip_on=False,
        )
    axes.set(xlim=(1, len(ranks)), ylim=(depth + 0.5, 0), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    canvas.whole_ticks(axes.xaxis)
    canvas.entitle(axes, "mean rank", title)
    return canvas.figure
