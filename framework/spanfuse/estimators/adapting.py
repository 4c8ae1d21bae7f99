"""Carry a fitted model to another platform: convert its units, and calibrate it again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.notes import note, warn
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.ranges import measure_moments
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError, choices, listed
from spanfuse.estimators.model import Model
from spanfuse.estimators.thresholds import with_threshold
from spanfuse.specs.separate_fits import SeparateFits
from spanfuse.tasks.base import Target

FEWEST_ROWS = 10


def convert_units(model: Model, X: Any, views: Collection[str] | None) -> Model:
    """Return the model for a platform on which these rows are as the training rows were on theirs."""
    tables = model.schema.tables
    for name in {*(views or ())} - {*tables, *model.schema.unread}:
        raise DataError(f"The model has no table {name!r}. {choices(name, tables)}")
    wanted = {name for name in tables if name.lower() != "clinical"} if views is None else {*views}
    x = model.schema.unconverted(wanted).read(X)
    if len(x) < FEWEST_ROWS:
        raise DataError(f"Adapting takes a cohort of at least {FEWEST_ROWS} rows, and got {len(x)}.")
    converted = {name: _convert(known, x, name) for name, known in tables.items() if name in wanted}
    if not converted:
        warn("No view is converted. To convert the view 'clinical', name it in `views`.")
    # The effects were for one of the old units.
    return replace(
        model, schema=replace(model.schema, views={**model.schema.views, **converted}), effects=None
    )


def _convert(known: TableColumns, x: Views, name: str) -> TableColumns:
    if known.is_sparse or known.ranges is None or known.ranges.moments is None:
        raise SpecError(
            f"The view {name!r} cannot be adapted: it is sparse, or its rows are normalised one by one, or "
            "the model is from format 1. Leave it out of `views`, or fit the model again."
        )
    table, columns = x[name], known.ranges.columns
    is_measured = table.measured() & ~x.lacks(name)[:, None]
    values, is_measured = table.columns(columns).T, is_measured[:, columns].T
    (mean, spread), (new_mean, new_spread) = known.ranges.moments, measure_moments(values, is_measured)
    # An amount that is 0 on both platforms stays 0, since it means that nothing was found.
    is_amount = (known.ranges.low == 0) & (values.min(axis=1, where=is_measured, initial=np.inf) == 0)
    is_told = (is_measured.sum(axis=1) >= FEWEST_ROWS) & (new_spread > 1e-12 * np.abs(new_mean))
    with np.errstate(all="ignore"):
        factor = np.where(is_amount, mean / new_mean, spread / new_spread)
        found = np.array([factor, np.where(is_amount, 0, mean - factor * new_mean)])
        reach = np.abs(np.where(is_measured, values - new_mean[:, None], 0)).max(axis=1) / new_spread
        old_reach = np.maximum(known.ranges.high - mean, mean - known.ranges.low) / spread
    doubts = {
        "have too few different values, and stay as they are": ~is_told,
        "have an outlier, which distorts their conversion": is_told & ~is_amount & (reach > 3 * old_reach),
    }
    for words, which in doubts.items():
        if which.any():
            warn(
                f"In the new cohort, {listed(map(known.label, known.sources()[columns[which]].tolist()))} "
                f"of {name!r} {words}."
            )
    conversion = np.array([np.ones(known.width), np.zeros(known.width)])
    conversion[:, known.sources()[columns[is_told]]] = found[:, is_told]
    note(f"{is_told.sum()} of the {known.width} columns of {name!r} are converted")
    return replace(known, conversion=conversion)


def recalibrate(model: Model, decoded: Floats, truth: Target, settings: Mapping[str, Any]) -> Model:
    """Fit the calibration, and any threshold, to the model's scores of rows with known outcomes."""
    if isinstance(model.fitted.scorer, SeparateFits):
        raise SpecError(
            "Only a model of one label, one kind of event or quantities without gaps is recalibrated."
        )
    if not np.ptp(truth.values, axis=0).all():
        raise DataError(
            "Recalibrating takes outcomes that vary: rows of every class or, in survival, some events."
        )
    old = model.fitted.calibration
    scores = decoded * model.risk_scale - (0 if old.offsets is None else old.offsets)
    calibration = truth.task.recalibrate(scores, truth)
    # Refits for absent views would keep the old calibration, and the new rows are no longer unseen.
    study = replace(model.study, sketch=model.study.sketch and replace(model.study.sketch, is_whole=False))
    model = replace(
        model,
        fitted=replace(model.fitted, calibration=calibration),
        rows=None,
        is_recalibrated=True,
        study=study,
        risk_scale=(calibration.hazard and calibration.temperature) or 1.0,
    )
    return with_threshold(model, settings.get("threshold"), truth.labels)
