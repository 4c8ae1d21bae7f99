"""A model with rows to test it on, checked once for all the ways of disturbing them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Floats
from spanfuse.core.silencing import silence_warnings
from spanfuse.data.forms import DenseTable, Table
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError, UnfamiliarRowsWarning
from spanfuse.estimators.base import SpecEstimator
from spanfuse.specs.fitted_spec import FittedSpec

Levels: TypeAlias = float | Sequence[float] | Floats


def checked_model(model: object) -> SpecEstimator:
    if not isinstance(model, SpecEstimator):
        raise SpecError(
            f"Expected a spanfuse Classifier, Regressor or Survival, not a {type(model).__name__}. Of a "
            "search or a pipeline, pass the estimator inside."
        )
    check_is_fitted(model)
    return model


def checked_levels(levels: Levels, what: str, most: float = np.inf) -> Floats:
    try:
        values = np.atleast_1d(np.asarray(levels, dtype=np.float64))
    except (TypeError, ValueError):
        values = np.full(1, np.nan)
    if values.ndim != 1 or not (np.isfinite(values) & (values >= 0) & (values <= most)).all():
        limit = "at least 0" if most == np.inf else f"from 0 to {most:g}"
        raise DataError(f"{what} must be a number or a list of numbers, {limit}; got {levels!r}.")
    return values


def check_count(count: int, what: str) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise DataError(f"{what} must be a whole number, at least 1; got {count!r}.")


@dataclass(frozen=True)
class Trial:
    model: SpecEstimator
    x: Views
    y: Any
    X: Any
    """As it was given."""

    @classmethod
    def of(cls, model: object, X: Any, y: Any) -> "Trial":
        checked = checked_model(model)
        if checked._model.task.has_events:
            raise SpecError(
                "The robustness tools are for classification and regression, and not for survival."
            )
        return cls(checked, checked._model.schema.read(X), y, X)

    @property
    def tables(self) -> dict[str, Floats]:
        tables = {name: view.dense() for name, view in self.x.items() if isinstance(view, Table)}
        if not tables:
            raise DataError("Only tables can be disturbed, and none of this model's views is one.")
        return tables

    def score(self, tables: dict[str, Floats] | None = None, fitted: FittedSpec | None = None) -> float:
        """With some views or the fitted state replaced. The model itself is left as it is."""
        model = copy.copy(self.model)
        model._model = replace(model._model, fitted=fitted or model._model.fitted)
        if tables is None:
            return float(model.score(self.X, self.y))
        others = dict(self.X.items()) if isinstance(self.X, Views) else {}
        # A gap has no value to disturb, and stays a gap.
        own = {name: DenseTable(values, gaps=self.x[name].gaps) for name, values in tables.items()}
        disturbed = Views(others | own)
        with silence_warnings(category=UnfamiliarRowsWarning):
            return float(model.score(disturbed.lacking(self.x.absent), self.y))

    def curve(
        self,
        levels: Floats,
        repeats: int,
        random_state: Any,
        score: Callable[[float, np.random.Generator], float],
    ) -> Floats:
        """The mean score at each level. All levels share their draws, so that the curve is smooth."""
        check_count(repeats, "repeats")
        seeds = np.random.default_rng(random_state).integers(2**63, size=repeats)
        return np.array(
            [
                np.mean([score(float(level), np.random.default_rng(seed)) for seed in seeds])
                for level in levels
            ]
        )
