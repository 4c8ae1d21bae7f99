"""A linear head's weights, under the names of the user's columns."""

from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.head import LinearForm
from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import SeparateFits


def flattened(fitted: FittedSpec) -> FittedSpec:
    """A spec whose head is a spec, as one."""
    if not isinstance(fitted.scorer, FittedSpec):
        return fitted
    inner = flattened(fitted.scorer)
    if fitted.code and inner.code:
        return fitted
    return FittedSpec((*fitted.maps, *inner.maps), inner.scorer, inner.code or fitted.code, fitted.outer)


def coefficients(model: Model) -> pd.DataFrame:
    if not isinstance(scorer := model.fitted.scorer, SeparateFits):
        weights = _traced_weights(model, fitted := flattened(model.fitted))
        values, names = by_output(model, fitted, weights.to_numpy())
        return pd.DataFrame(values + 0.0, weights.index, names)
    frames = []
    for fit, mixer in zip(scorer.fits, scorer.mixers, strict=True):
        flat, mixer = flattened(fit), mixer / fit.temperature
        frames.append(
            _traced_weights(model, flat) @ (flat.decoder.matrix.T @ mixer if flat.decoder else mixer)
        )
    # A column that a part's encoders have dropped has no weight there.
    total = pd.concat(frames).groupby(level=["view", "column"], sort=False).sum()
    return total.set_axis(list(model.study.causes or model.study.targets or total.columns), axis=1)


def _traced_weights(model: Model, fitted: FittedSpec) -> pd.DataFrame:
    """Return the head's weights by view and column, with a column for each raw score."""
    advice = "`importance` works for any model."
    if (form := fitted.scorer.linear_form()) is None:
        raise SpecError(f"This model's head is not linear, and so has no coefficients. {advice}")
    labels, origins = traced_columns(model, fitted)
    if origins is None or len(origins) != len(form.weights):
        raise SpecError(
            f"This model is linear in features that its encoders made, and not in your columns. {advice}"
        )
    order = np.argsort(origins, kind="stable")
    index = pd.MultiIndex.from_tuples([labels[at] for at in origins[order]], names=["view", "column"])
    return pd.DataFrame(form.weights[order], index)


def traced_columns(model: Model, fitted: FittedSpec) -> tuple[list[tuple[str, Any]], Ints | None]:
    """The cleaned tables' columns by view and name, and which of them each of the head's columns still is."""
    labels: list[tuple[str, Any]] = []
    row = {}
    for view, known in model.schema.views.items():
        if not isinstance(known, TableColumns):
            return [], None
        names = known.column_names()
        marks = np.arange(len(labels), len(labels) + len(names)).astype(str)
        row[view] = DenseTable(np.ones((1, len(names))), {"name": marks})
        labels += [(view, name) for name in names]
    backend = load_backend("numpy")
    marks = fitted.encode(Views(row), backend).table(backend).facts.get("name", np.array([""]))
    return labels, marks.astype(np.intp) if np.char.isdecimal(marks).all() else None


def by_output(model: Model, fitted: FittedSpec, values: Floats) -> tuple[Floats, list[Any]]:
    """From a column for each raw score to one for each class or target, with their names."""
    if not (code := fitted.decoder):
        width, names = values.shape[1], model.study.targets
        numbered = ["coefficient"] if width == 1 else list(range(width))
        return values / model.risk_scale, list(names) if len(names) == width > 1 else numbered
    classes = np.asarray(model.learned_classes).tolist()
    if len(classes) == 2:
        at = int(classes[0] != model.study.positive)
        return values @ (code.matrix[at] - code.matrix[1 - at])[:, None], [classes[at]]
    if code.decoder != "dot":
        return values, [f"code {at}" for at in range(values.shape[1])]
    return values @ code.matrix.T, classes


def kernel_form(model: Model) -> tuple[FittedSpec, LinearForm]:
    fitted = flattened(model.fitted)
    if isinstance(fitted.scorer, SeparateFits):
        raise SpecError(
            "This model has a fit of its own for each label, cause or quantity, and so no one kernel. "
            "Fit one of them alone."
        )
    form = fitted.scorer.linear_form()
    if form is None or form.duals is None:
        raise SpecError(
            "This model has learned no kernel. The heads minimax-svm and joint-svm do, and convex with the "
            "penalty spectral on all views. A file that holds no training rows has no duals either."
        )
    return fitted, form
