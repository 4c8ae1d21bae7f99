"""The results of sweeps over the data, as a frame and as curves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.errors import DataError, choices
from spanfuse.evaluation.result import Evaluation

_AXES = {
    "training_rows": "training rows",
    "absent": "chance that a view is absent",
    "noise": "noise, in deviations",
}


class Point(NamedTuple):
    """A data set at one value of a sweep or, without one, as it is."""

    data: str
    sweep: str = ""
    value: float = 0.0

    def __str__(self) -> str:
        return f"{self.data}, {self.sweep} {self.value:g}" if self.sweep else self.data


def curve_frame(points: Mapping[Point, Evaluation]) -> pd.DataFrame:
    """Return each point's scores, with the mean number of rows that its folds train on."""
    if not points:
        raise DataError("The experiment has no `curves`.")
    frames = []
    for point, found in points.items():
        own = point._asdict() | {
            "training_rows": np.mean([len(one.training) for one in found._comparison.folds])
        }
        frames.append(found.to_frame().assign(**own)[[*own, *found.to_frame()]])
    return pd.concat(frames, ignore_index=True)


def draw_curves(frame: pd.DataFrame, metric: str | None) -> Any:
    """Return a figure with a panel for each data set and sweep, and a line and a band for each model."""
    wanted = metric or frame.groupby("data")["metric"].transform("first")
    if not (
        panels := list(frame[frame["metric"] == wanted].groupby(["data", "sweep", "metric"], sort=False))
    ):
        raise DataError(f"No curve is scored by {metric!r}. {choices(metric, frame['metric'].unique())}")
    canvas, models, lines = Canvas(), frame["model"].unique().tolist(), {}
    for axes, ((data, sweep, scored), own) in zip(canvas.panels(len(panels)), panels, strict=True):
        across = "training_rows" if sweep == "training_rows" else "value"
        for model, curve in own.sort_values(across).groupby("model", sort=False):
            at = models.index(model)
            (lines[model],) = axes.plot(
                curve[across], curve["mean"], color=f"C{at}", marker="os^Dv"[at // 10 % 5], ms=3
            )
            band = curve["mean"] - curve["std"], curve["mean"] + curve["std"]
            axes.fill_between(curve[across], *band, color=f"C{at}", alpha=0.12, lw=0)
        axes.set(xlabel=_AXES[sweep], ylabel=canvas.literal(scored))
        canvas.entitle(axes, data)
    names = [canvas.literal(name) for name in lines]
    canvas.figure.legend(lines.values(), names, loc="outside lower center", ncols=4, frameon=False)
    return canvas.figure
