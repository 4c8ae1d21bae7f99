"""How a model does on given rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import spanfuse.robustness as trials
from spanfuse.core.canvas import Canvas
from spanfuse.core.figure import Plot
from spanfuse.data.intake import as_views
from spanfuse.data.targets import as_labels, check_length
from spanfuse.errors import DataError, NothingToPlotError, SpecError
from spanfuse.estimators.provenance import named_as_in
from spanfuse.robustness.trial import Trial, checked_model

_MOST_NAMED_CLASSES, _MOST_COUNTED_CLASSES, _MOST_POINTS, _MOST_DISTURBED_ROWS = 40, 20, 2000, 500
MOST_TARGETS = 24


def confusion(model: Any, X: Any, y: Any) -> Plot:
    """The confusion matrix or, in regression, the predictions against the truth.

    Parameters
    ----------
    model : estimator
        Fitted.
    X, y
        Rows and their targets, as for `score`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    state = checked_model(model)._model
    if state.task.has_events:
        raise NothingToPlotError("Censored times have no confusion matrix. `report` draws survival by risk.")
    predicted = model.predict(X)
    if not is_classifier(model):
        return scatter_against_truth(
            state.test_target(y, len(predicted)).values, predicted, state.study.targets
        )
    if predicted.ndim > 1:
        raise NothingToPlotError("Several labels have no one confusion matrix. `report` draws their curves.")
    return confusion_matrix(y, predicted, model.classes_)


def confusion_matrix(y: Any, predicted: Any, known: Any) -> Plot:
    """Draw how often each class is predicted as each. The `known` classes come first."""
    truth = as_labels(y)
    check_length(truth, len(predicted), "y")
    codes, classes = pd.factorize(np.concatenate([part.astype(object) for part in (known, truth, predicted)]))
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(codes[len(known) :].reshape(2, -1)), 1)
    canvas = Canvas()
    figure, (axes,) = canvas.figure, canvas.panels(1, min(8, 2.2 + 0.3 * len(classes)))
    figure.set_layout_engine("compressed")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    figure.colorbar(image, label="share of the true class")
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


def scatter_against_truth(y: Any, outputs: Any, names: Sequence[str] = ()) -> Plot:
    """Draw predicted values against the known true ones, in a panel for each of the first targets."""
    truth, predicted = (np.asarray(one, np.float64).reshape(len(outputs), -1) for one in (y, outputs))
    if (count := truth.shape[1]) != predicted.shape[1]:
        raise DataError(f"y has {count} columns, and the model predicts {predicted.shape[1]}.")
    canvas = Canvas()
    for at, axes in enumerate(canvas.panels(min(count, MOST_TARGETS), 4 if count == 1 else 2.6)):
        rows = np.flatnonzero(~np.isnan(truth[:, at]))
        wanted, found = (one[rows[:: 1 + len(rows) // _MOST_POINTS], at] for one in (truth, predicted))
        axes.plot(wanted, found, ".", ms=4, alpha=0.5, color=Canvas.BLUE)
        axes.axline((wanted.mean() if len(rows) else 0,) * 2, slope=1, color=Canvas.GREY)
        axes.set(xlabel="true", ylabel="predicted")
        if count > 1:
            canvas.entitle(axes, names[at] if names else f"target {at}")
    return canvas.figure


def robustness(model: Any, X: Any, y: Any, random_state: Any = 0) -> Plot:
    """The score under noise on the inputs, masked inputs and noise on the weights, on up to 500 rows.

    Parameters
    ----------
    model : estimator
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    random_state : int or NumPy generator
        Seeds the noise.

    Returns
    -------
    matplotlib.figure.Figure
    """
    state = checked_model(model)._model
    if (n_rows := len(y)) > _MOST_DISTURBED_ROWS:
        rows = np.sort(
            np.random.default_rng(random_state).choice(n_rows, _MOST_DISTURBED_ROWS, replace=False)
        )
        X, y = named_as_in(state, as_views(X)).take(rows), state.task.read(state.study.in_order(y))[rows]
    trial, levels, curves = (
        Trial(model, as_views(X) if len(state.schema.views) > 1 else X, y),
        np.linspace(0, 1, 6),
        {},
    )

    def add(label: str, disturb: Any, levels: Any, **options: Any) -> None:
        curves[label] = (
            levels,
            disturb(model, trial.X, y, levels, repeats=2, random_state=random_state, **options),
        )

    if "table" in trial.x.forms.values():
        means = np.concatenate([values.mean(axis=0) for values in trial.tables.values()])
        add("input noise, in deviations", trials.input_noise, levels, relative=True)
        add("share of inputs masked", trials.masked_features, levels * 0.8, fill=means)
    with suppress(SpecError):
        add("relative weight noise", trials.weight_noise, levels / 2, relative=True)
    if not curves:
        raise NothingToPlotError("This model has neither tables nor weights to disturb.")
    all_axes = (canvas := Canvas()).panels(len(curves))
    lowest = max(-0.5, min(0, *(scores.min() for _, scores in curves.values())))
    for axes, (label, curve) in zip(all_axes, curves.items(), strict=True):
        axes.plot(*curve, "o-", color=Canvas.BLUE)
        axes.set(xlabel=label, ylim=(lowest - 0.03, 1.03))
    all_axes[0].set_ylabel(Canvas.literal(state.task.assessor.name_score(state.study)))
    return canvas.figure
