"""A model's score under random disturbances (AHSE, section 4.4 and A.19)."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import DenseTable
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.robustness.trial import Levels, Trial, checked_levels

Part = TypeVar("Part", bound=Fitted)


def weight_noise(
    model: SpecEstimator,
    X: Any,
    y: Any,
    levels: Levels,
    *,
    relative: bool = False,
    repeats: int = 3,
    random_state: Any = 0,
) -> Floats:
    """The score with normal noise on every weight and bias.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    levels : number or list
        The noise's standard deviations.
    relative : bool
        Whether a level is a share of each array's root mean square, so that no model gains just by having
        larger weights.
    repeats : int
        How many draws of the noise to average.
    random_state : int or NumPy generator
        Seeds the noise.

    Returns
    -------
    array
        The model's `score` at each level.
    """
    trial = Trial.of(model, X, y)

    def score(level: float, rng: np.random.Generator) -> float:
        touched = []

        def noisy(weights: NDArray[Any]) -> NDArray[Any]:
            touched.append(weights)
            unit = np.sqrt(np.mean(weights**2)) if relative and weights.size else 1
            return rng.normal(weights, level * unit)

        fitted = with_weights(model._model.fitted, noisy)
        if not touched:
            raise SpecError("No part of this model declares `weight_fields`, so there is nothing to disturb.")
        return trial.score(fitted=fitted)

    return trial.curve(checked_levels(levels, "levels"), repeats, random_state, score)


def input_noise(
    model: SpecEstimator,
    X: Any,
    y: Any,
    levels: Levels,
    *,
    relative: bool = False,
    repeats: int = 3,
    random_state: Any = 0,
) -> Floats:
    """The score with normal noise on every value of every table.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    levels : number or list
        The noise's standard deviations, in X's units.
    relative : bool
        Whether a level is a share of each column's own deviation in X.
    repeats : int
        How many draws of the noise to average.
    random_state : int or NumPy generator
        Seeds the noise.

    Returns
    -------
    array
        The model's `score` at each level.
    """
    trial = Trial.of(model, X, y)
    units = {name: values.std(axis=0) if relative else 1 for name, values in trial.tables.items()}

    def score(level: float, rng: np.random.Generator) -> float:
        return trial.score(
            {name: rng.normal(values, level * units[name]) for name, values in trial.tables.items()}
        )

    return trial.curve(checked_levels(levels, "levels"), repeats, random_state, score)


def masked_features(
    model: SpecEstimator,
    X: Any,
    y: Any,
    levels: Levels,
    *,
    fill: float | Floats = 0.0,
    repeats: int = 3,
    random_state: Any = 0,
) -> Floats:
    """The score with values of the tables replaced at random.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    levels : number or list
        The chances that a value is replaced.
    fill : number or array
        The replacement: one for all, or one for each column of the tables, such as the training means.
    repeats : int
        How many draws of the noise to average.
    random_state : int or NumPy generator
        Seeds the noise.

    Returns
    -------
    array
        The model's `score` at each level.
    """
    trial, given = Trial.of(model, X, y), np.asarray(fill)
    *edges, width = np.cumsum([values.shape[1] for values in trial.tables.values()])
    if given.dtype.kind not in "iuf" or given.shape not in ((), (width,)) or not np.isfinite(given).all():
        raise DataError(
            f"fill must be a finite number, or one for each of the {width} columns; got {fill!r}."
        )
    fills = np.split(np.broadcast_to(given, width), edges)

    def score(rate: float, rng: np.random.Generator) -> float:
        tables, views = {}, {}
        for (name, values), own in zip(trial.tables.items(), fills, strict=True):
            is_masked, gaps = rng.random(values.shape) < rate, trial.x[name].gaps
            tables[name] = np.where(is_masked, own, values)
            # A mask also hides that a cell was a gap.
            views[name] = DenseTable(values, gaps=None if gaps is None else gaps & ~is_masked)
        return dataclasses.replace(trial, x=trial.x.with_views(views)).score(tables)

    return trial.curve(checked_levels(levels, "levels", most=1), repeats, random_state, score)


def with_weights(fitted: Part, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Part:
    """A copy in which every array in any part's `weight_fields` has been through `change`."""

    def changed(value: Any, is_weight: bool) -> Any:
        if isinstance(value, np.ndarray):
            return change(value).astype(value.dtype) if is_weight else value
        if isinstance(value, Mapping):
            return {key: changed(item, is_weight) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(changed(item, is_weight) for item in value)
        if isinstance(value, Fitted) and dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            return dataclasses.replace(
                value, **{name: changed(getattr(value, name), name in value.weight_fields) for name in names}
            )
        return value

    result: Part = changed(fitted, False)
    return result
