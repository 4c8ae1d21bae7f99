"""Plots with a colour for each class: the rows in the model's directions, and curves of its probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot

# The markers tell classes apart in black and white too.
_COLOURS = f"{Canvas.BLUE} {Canvas.ORANGE} #1b9e77 #e6ab02 #7b3294 #56b4e9 #8c510a #e377c2 #222 #999".split()
_MARKERS = "os^DvPX"
_MOST_NAMED, _ROWS_PER_BIN, _MOST_BINS = 12, 20, 10


def sample_map(points: Floats, labels: NDArray[Any], is_faint: Bools, names: Sequence[str]) -> Plot:
    """Points of one dimension get a line for each label. The `names` are those of the axes."""
    canvas, (classes, codes) = Canvas(), np.unique(labels.astype(str), return_inverse=True)
    is_line = points.shape[1] == 1
    (axes,) = canvas.panels(1, min(8, 1 + 0.7 * len(classes)) if is_line else 4.2)
    heights = codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(codes)) if is_line else points[:, 1]
    for at, label in enumerate(classes):
        style = style_of(at, label)
        faint, plain = ((codes == at) & side for side in (is_faint, ~is_faint))
        axes.plot(points[faint, 0], heights[faint], fillstyle="none", alpha=0.4, **style | {"label": None})
        axes.plot(points[plain, 0], heights[plain], alpha=0.8, mew=0, **style)
    axes.set(**dict(zip(("xlabel", "ylabel"), names, strict=False)))
    if is_line:
        axes.set_yticks(range(len(classes)), map(Canvas.literal, classes))
    elif len(classes) <= _MOST_NAMED:
        canvas.figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return canvas.figure


def style_of(at: int, label: object) -> dict[str, Any]:
    """Return how the points of one class are drawn, and their entry in a legend."""
    return {
        "color": _colour(at),
        "marker": _MARKERS[at % len(_MARKERS)],
        "ms": 4.5,
        "ls": "",
        "label": _entry(label),
    }


def curves(series: Mapping[int, tuple[Any, Bools, Floats]], with_calibration: bool) -> Plot:
    """Draw the ROC, precision-recall and calibration of some classes or labels.

    Each is given under the number of its colour: its name, the rows that have it, and their probabilities.
    """
    canvas = Canvas()
    roc, precision, *calibration = canvas.panels(2 + with_calibration, 3.3)
    for at, (name, is_it, score) in series.items():
        style = {"color": _colour(at), "lw": 1.4}
        areas = f"AUC {roc_auc_score(is_it, score):.2f}, AP {average_precision_score(is_it, score):.2f}"
        roc.plot(*roc_curve(is_it, score)[:2], label=f"{_entry(name)}: {areas}", **style)
        found = precision_recall_curve(is_it, score, drop_intermediate=True)
        precision.plot(found[1], found[0], drawstyle="steps-post", **style)
        precision.axhline(is_it.mean(), ls=":", lw=0.8, color=style["color"])
        for axes in calibration:
            axes.plot(*_reliability(is_it, score), marker="o", ms=3.5, **style)
    words = [
        ("ROC", "false positive rate", "true positive rate"),
        ("Precision and recall", "recall", "precision"),
        ("Calibration", "predicted probability", "observed share"),
    ]
    for axes, (title, across, up) in zip((roc, precision, *calibration), words, strict=False):
        axes.set(xlabel=across, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        canvas.entitle(axes, title)
        if axes is not precision:
            axes.axline((0, 0), slope=1, color=Canvas.GREY, ls=":", lw=0.8)
    if len(series) <= _MOST_NAMED:
        n_abreast = 3 if max(len(str(name)) for name, _, _ in series.values()) < 12 else 2
        canvas.figure.legend(loc="outside lower center", ncols=n_abreast, frameon=False, fontsize=9)
        canvas.figure.set_figheight(2.9 + 0.22 * -(-len(series) // n_abreast))
    return canvas.figure


def _reliability(is_it: Bools, score: Floats) -> Floats:
    """Return the mean probability and the observed share in bins of equal size. Ties stay together."""
    n_bins = int(np.clip(len(score) // _ROWS_PER_BIN, 3, _MOST_BINS))
    bins = np.searchsorted(np.quantile(score, np.linspace(0, 1, n_bins + 1)[1:-1]), score)
    return np.transpose([(score[bins == at].mean(), is_it[bins == at].mean()) for at in np.unique(bins)])


def _colour(at: int) -> str:
    return _COLOURS[at % len(_COLOURS)]


def _entry(label: object) -> str:
    """A legend leaves out a label that starts with an underscore."""
    text = Canvas.literal(label)
    return f" {text}" if text.startswith("_") else text
