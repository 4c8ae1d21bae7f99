"""A model with rows to test it on, checked once for all the ways of disturbing them."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.silencing import silence_warnings
from spanfuse.data.forms import DenseTable, Table
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError, UnfamiliarRowsWarning
from spanfuse.estimators.base import SpecEstimator
from spanfuse.specs.fitted_spec import FittedSpec

Levels: TypeAlias = float | Sequence[float] | Floats


def checked_model(model: object) -> SpecEstimator:
    """Return the model, if it is a fitted estimator of this library."""
    if not isinstance(model, SpecEstimator):
        raise SpecError(
            f"Expected a spanfuse Classifier, Regressor or Survival, not a {type(model).__name__}. Of a "
            "search or a pipeline, pass the estimator inside."
        )
    check_is_fitted(model)
    return model


def require(is_valid: Any, name: str, rule: str, value: Any) -> None:
    """Refuse an argument that is not valid."""
    if not is_valid:
        raise DataError(f"{name} must be {rule}; got {value!r}.")


def check_count(count: int, name: str) -> None:
    """Refuse an argument that is no whole number from 1."""
    require(isinstance(count, int | np.integer) and count >= 1, name, "a whole number, at least 1", count)


def checked_levels(levels: Levels, most: float = np.inf) -> Floats:
    """Return one level or several as an array."""
    values, limit = np.atleast_1d(levels), "at least 0" if most == np.inf else f"from 0 to {most:g}"
    are_numbers = values.ndim == 1 and values.dtype.kind in "iuf" and np.isfinite(values).all()
    is_valid = are_numbers and ((values >= 0) & (values <= most)).all()
    require(is_valid, "levels", f"a number or a list of numbers, {limit}", levels)
    return values.astype(np.float64)


@dataclass(frozen=True)
class Trial:
    """A fitted model with rows and their targets."""

    model: SpecEstimator
    X: Any
    """The rows as they were given."""
    y: Any

    @cached_property
    def x(self) -> Views:
        """The rows as the model has cleaned them."""
        return self.model._model.schema.read(self.X)

    @cached_property
    def tables(self) -> dict[str, Floats]:
        """The values of the views that are tables."""
        if not (tables := {name: view.dense() for name, view in self.x.items() if isinstance(view, Table)}):
            raise DataError("Only tables can be disturbed, and none of this model's views is one.")
        return tables

    def score_tables(self, tables: dict[str, Floats], masked: Mapping[str, Bools] | None = None) -> float:
        """Score the model with these values in its tables.

        A gap has no value to disturb, and stays a gap unless it is `masked`.
        """
        views = dict(self.X.items()) if isinstance(self.X, Views) else {}
        for name, values in tables.items():
            gaps = self.x[name].gaps
            views[name] = DenseTable(
                values, gaps=gaps & ~masked[name] if masked and gaps is not None else gaps
            )
        with silence_warnings(category=UnfamiliarRowsWarning):
            return float(self.model.score(Views(views).lacking(self.x.absent), self.y))

    def score_fit(self, fitted: FittedSpec) -> float:
        """Score a copy of the model that has this fitted state."""
        model = copy.copy(self.model)
        model._model = replace(model._model, fitted=fitted)
        return float(model.score(self.X, self.y))
