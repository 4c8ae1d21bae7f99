"""What held-out predictions are worth in a clinic: their net benefit, and what they add to known factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.canvas import Canvas
from spanfuse.data.intake import learn_schema
from spanfuse.data.views import SomeViews
from spanfuse.errors import DataError
from spanfuse.evaluation.by_view import clinical_view
from spanfuse.evaluation.comparison import Result
from spanfuse.inputs.dataset import Dataset

TREAT_ALL, TREAT_NONE = "treat all", "treat none"
_MOST_ADJUSTED_FOR = 100


def measure_net_benefit(results: Sequence[Result], thresholds: Any) -> pd.DataFrame:
    """Return Vickers and Elkin's decision curves. Repeats of the folds are averaged."""
    cuts = (
        np.arange(1, 100) / 100
        if thresholds is None
        else np.asarray(pd.to_numeric(np.ravel(thresholds), "coerce"))
    )
    if not (len(cuts) and np.all((cuts > 0) & (cuts < 1))):
        raise DataError("The thresholds of a decision curve are probabilities between 0 and 1.")
    assessor = results[0].comparison.assessor

    def curve(rows: Ints, chances: Floats) -> list[float]:
        treated = (rows[chances >= cut] for cut in cuts)
        return [
            len(own) and len(own) / len(rows) * (assessor.share_of_cases(own) - cut) / (1 - cut)
            for own, cut in zip(treated, cuts, strict=True)
        ]

    curves = {}
    for one in results:
        rows, found = one.join_folds()
        curves[one.title] = curve(rows, assessor.chances(found))
    curves |= {TREAT_ALL: curve(rows, np.ones(len(rows))), TREAT_NONE: [0.0] * len(cuts)}
    frame = pd.DataFrame(curves, pd.Index(cuts, name="threshold"), dtype=float).reset_index()
    return frame.melt("threshold", var_name="model", value_name="net_benefit")[
        ["model", "threshold", "net_benefit"]
    ]


def draw_net_benefit(frame: pd.DataFrame) -> Any:
    """Return a figure of decision curves."""
    (axes,) = (canvas := Canvas()).panels(1, 3.6)
    styles: dict[Any, Any] = {TREAT_ALL: {"color": Canvas.GREY}, TREAT_NONE: {"color": "black", "lw": 1}}
    for name, own in frame.groupby("model", sort=False):
        axes.plot(own["threshold"], own["net_benefit"], label=Canvas.literal(name), **styles.get(name, {}))
    top = max(frame["net_benefit"].max(), 0.01)
    axes.set(xlabel="threshold probability", ylabel="net benefit", ylim=(-0.2 * top, 1.1 * top))
    axes.legend(frameon=False)
    return canvas.figure


def adjust_for_clinical(results: Sequence[Result]) -> pd.DataFrame:
    """Regress the outcome on each model's held-out score: alone, and beside the clinical columns."""
    comparison, frames = results[0].comparison, []
    data, assessor = comparison.data, comparison.assessor
    if data.y.ndim > 1:
        raise DataError("Associations are for one target at a time.")
    for one in (one for one in results if one.model.views is None):
        rows, found = one.join_folds()
        tested, at, counts = np.unique(rows, return_inverse=True, return_counts=True)
        if data.groups is not None and len(set(data.groups[tested])) < len(tested):
            raise DataError("These intervals need independent rows, and the test rows have groups.")
        score = np.bincount(at, assessor.linear_score(found)) / counts
        sites = pd.get_dummies(np.zeros(len(tested)) if data.sites is None else data.sites[tested])
        columns = np.column_stack([score / (score.std() or 1), sites.to_numpy(float)[:, 1:]])
        designs = {"none": columns}
        if (view := clinical_view(data)) is not None:
            designs[view] = np.hstack([columns, _read_clinical(data, view, tested)])
        for name, design in designs.items():
            effects = assessor.regress(tested, design).to_frame(assessor.ratio)[:1]
            frames.append(pd.DataFrame({"model": [one.title], "adjusted_for": name}).join(effects))
    return pd.concat(frames, ignore_index=True)


def _read_clinical(data: Dataset, view: str, rows: Ints) -> Floats:
    table = learn_schema(SomeViews({view: data.rows(rows)[view]}), np.ones(len(rows), bool))[1][view]
    if table.shape[1] > min(_MOST_ADJUSTED_FOR, len(rows) / 2):
        raise DataError(f"The view {view!r} has {table.shape[1]} columns, which are too many to adjust for.")
    return np.asarray(table.dense())
