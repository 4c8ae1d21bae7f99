"""How a model does on given rows."""

from typing import Any

import numpy as np
import pandas as pd

import spanfuse.robustness as trials
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.data.intake import as_views
from spanfuse.data.targets import as_labels, check_length
from spanfuse.errors import NothingToPlotError, SpecError
from spanfuse.robustness.trial import Trial, checked_model

_MOST_NAMED_CLASSES, _MOST_COUNTED_CLASSES, _MOST_POINTS, _MOST_DISTURBED_ROWS = 40, 20, 2000, 500


def confusion(model: Any, X: Any, y: Any) -> Plot:
    """The confusion matrix or, in regression, the predictions against the truth.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if checked_model(model)._model.task.has_events:
        raise NothingToPlotError("Censored times have no confusion matrix. `report` draws survival by risk.")
    return against_truth(y, model.predict(X), model._model.classes)


def against_truth(y: Any, predicted: Any, known: Any) -> Plot:
    """The `known` classes come first. There are none in regression."""
    if known is None:
        return _scatter(
            np.asarray(y, dtype=np.float64).reshape(len(predicted), -1), predicted.reshape(len(predicted), -1)
        )
    truth = as_labels(y)
    check_length(truth, len(predicted), "y")
    codes, classes = pd.factorize(np.concatenate([part.astype(object) for part in (known, truth, predicted)]))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(codes[len(known) :].reshape(2, -1)), 1)
    canvas = Canvas()
    figure, (axes,) = canvas.figure, canvas.panels(1, min(8, 2.2 + 0.3 * len(classes)))
    figure.set_layout_engine("compressed")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none"),
        label="share of the true class",
    )
    if len(classes) <= _MOST_NAMED_CLASSES:
        names = [Canvas.literal(label) for label in classes]
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
        axes.set_xticks(range(len(names)), names, **slant)
        axes.set_yticks(range(len(names)), names)
    for row, column in np.argwhere(counts) if len(classes) <= _MOST_COUNTED_CLASSES else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)
    axes.set(xlabel="predicted", ylabel="true")
    return figure


def _scatter(truth: Any, predicted: Any) -> Plot:
    canvas = Canvas()
    figure, all_axes = canvas.figure, canvas.panels(truth.shape[1], 4)
    step = 1 + len(truth) // _MOST_POINTS
    for axes, wanted, found in zip(all_axes, truth[::step].T, predicted[::step].T, strict=True):
        axes.plot(wanted, found, ".", ms=4, alpha=0.5, color=Canvas.BLUE)
        axes.axline((wanted.mean(), wanted.mean()), slope=1, color=Canvas.GREY)
        axes.set(xlabel="true", ylabel="predicted")
    return figure


def robustness(model: Any, X: Any, y: Any, random_state: Any = 0) -> Plot:
    """The score under noise on the inputs, masked inputs and noise on the weights, on up to 500 rows.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    random_state : int or NumPy generator
        Seeds the noise.

    Returns
    -------
    matplotlib.figure.Figure
    """
    X = as_views(X) if len(checked_model(model)._model.schema.views) > 1 else X
    if (n_rows := len(y)) > _MOST_DISTURBED_ROWS:
        rows = np.sort(
            np.random.default_rng(random_state).choice(n_rows, _MOST_DISTURBED_ROWS, replace=False)
        )
        X, y = (
            X.iloc[rows] if hasattr(X, "iloc") else (np.array(X, object) if isinstance(X, list) else X)[rows],
            np.asarray(y)[rows],
        )
    levels, curves, common = np.linspace(0, 1, 6), {}, {"repeats": 2, "random_state": random_state}
    trial = Trial.of(model, X, y)
    if "table" in trial.x.forms.values():
        means = np.concatenate([values.mean(axis=0) for values in trial.tables.values()])
        curves["input noise, in deviations"] = (
            levels,
            trials.input_noise(model, X, y, levels, relative=True, **common),
        )
        curves["share of inputs masked"] = (
            levels * 0.8,
            trials.masked_features(model, X, y, levels * 0.8, fill=means, **common),
        )
    try:
        curves["relative weight noise"] = (
            levels / 2,
            trials.weight_noise(model, X, y, levels / 2, relative=True, **common),
        )
    except SpecError as error:
        if not curves:
            raise NothingToPlotError(str(error)) from None
    canvas = Canvas()
    figure, all_axes = canvas.figure, canvas.panels(len(curves))
    lowest = max(-0.5, min(0, *(scores.min() for _, scores in curves.values())))
    for axes, (label, curve) in zip(all_axes, curves.items(), strict=True):
        axes.plot(*curve, "o-", color=Canvas.BLUE)
        axes.set(xlabel=label, ylim=(lowest - 0.03, 1.03))
    all_axes[0].set_ylabel("accuracy" if hasattr(model, "classes_") else "R²")
    return figure
