"""A model's score under random disturbances (AHSE, section 4.4 and A.19)."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.core.fitted import Fitted, fields_of
from spanfuse.core.progress import waiting
from spanfuse.errors import SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.robustness.trial import Levels, Trial, check_count, checked_levels, checked_model, require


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
    model : Classifier, Regressor or Survival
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
    trial = Trial(checked_model(model), X, y)

    def score(level: float, rng: np.random.Generator) -> float:
        touched = []

        def noisy(weights: NDArray[Any]) -> NDArray[Any]:
            touched.append(weights)
            unit = np.sqrt(np.mean(weights**2)) if relative and weights.size else 1
            return rng.normal(weights, level * unit)

        fitted = with_weights(model._model.fitted, noisy)
        if not touched:
            raise SpecError("No part of this model declares `weight_fields`, so there is nothing to disturb.")
        return trial.score_fit(fitted)

    return _average_draws(score, checked_levels(levels), repeats, random_state)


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
    model : Classifier, Regressor or Survival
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
    trial = Trial(checked_model(model), X, y)
    units = {name: values.std(axis=0) if relative else 1 for name, values in trial.tables.items()}

    def score(level: float, rng: np.random.Generator) -> float:
        return trial.score_tables(
            {name: rng.normal(own, level * units[name]) for name, own in trial.tables.items()}
        )

    return _average_draws(score, checked_levels(levels), repeats, random_state)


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
    model : Classifier, Regressor or Survival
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
    trial, given = Trial(checked_model(model), X, y), np.asarray(fill)
    *edges, width = np.cumsum([values.shape[1] for values in trial.tables.values()])
    is_valid = given.dtype.kind in "iuf" and given.shape in ((), (width,)) and np.isfinite(given).all()
    require(is_valid, "fill", f"a finite number, or one for each of the {width} columns", fill)
    fills = dict(zip(trial.tables, np.split(np.broadcast_to(given, width), edges), strict=True))

    def score(rate: float, rng: np.random.Generator) -> float:
        masks = {name: rng.random(values.shape) < rate for name, values in trial.tables.items()}
        tables = {name: np.where(masks[name], fills[name], values) for name, values in trial.tables.items()}
        return trial.score_tables(tables, masks)

    return _average_draws(score, checked_levels(levels, most=1), repeats, random_state)


def with_weights(value: Any, change: Callable[[NDArray[Any]], NDArray[Any]], is_weight: bool = False) -> Any:
    """Copy a fitted part, and pass every array in any inner part's `weight_fields` through `change`."""
    if isinstance(value, np.ndarray) and is_weight:
        return change(value).astype(value.dtype)
    if isinstance(value, Mapping):
        return {key: with_weights(item, change, is_weight) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_weights(item, change, is_weight) for item in value)
    if isinstance(value, Fitted) and is_dataclass(value):
        own, weighted = fields_of(value).items(), value.weight_fields
        return replace(value, **{key: with_weights(one, change, key in weighted) for key, one in own})
    return value


def _average_draws(score: Callable[..., float], levels: Floats, repeats: int, random_state: Any) -> Floats:
    """Return the mean score at each level. All levels share their draws, so that the curve is smooth."""
    check_count(repeats, "repeats")
    seeds = np.random.default_rng(random_state).integers(2**63, size=repeats)
    scores = np.empty((len(levels), repeats))
    with waiting("draws", scores.size) as advance:
        for at, draw in np.ndindex(scores.shape):
            scores[at, draw] = score(levels[at], np.random.default_rng(seeds[draw]))
            advance()
    return np.asarray(scores.mean(axis=1))
