"""The table that `predict` writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.errors import DataError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.regressor import Regressor
from spanfuse.estimators.survival import Survival
from spanfuse.tasks.metrics.survival import POOLED


@dataclass(frozen=True)
class Uncertainty:
    """What is written beside each prediction."""

    probabilities: bool = False
    confidence_level: float | None = None
    by_class: bool = False
    times: str = ""
    """In survival, with commas between them."""
    strata: Any = None
    """The rows' strata, for those times."""

    def columns(self, model: Classifier | Regressor | Survival, X: Any) -> dict[str, Any]:
        if self.by_class and self.confidence_level is None:
            raise DataError("--by-class needs --confidence-level, such as 0.9.")
        if isinstance(model, Survival):
            return self._curves(model, X)
        if self.times:
            raise DataError(f"--at is for survival, and this model does {model._task}.")
        if isinstance(model, Regressor):
            if self.probabilities or self.by_class:
                flag = "--probabilities" if self.probabilities else "--by-class"
                raise DataError(f"{flag} needs classes, and this model does regression.")
            if self.confidence_level is None:
                return {}
            lower, upper = np.moveaxis(model.predict_interval(X, self.confidence_level), 1, 0)
            return _by_target(model, "lower", lower) | _by_target(model, "upper", upper)
        tables: dict[str, Any] = {"probability": model.predict_proba(X)} if self.probabilities else {}
        if self.confidence_level is not None:
            tables["in_set"] = model.predict_set(X, self.confidence_level, by_class=self.by_class).astype(int)
        return {
            f"{title}_{label}": values
            for title, table in tables.items()
            for label, values in zip(model.classes_, table.T.tolist(), strict=True)
        }

    def _curves(self, model: Survival, X: Any) -> dict[str, Any]:
        if self.probabilities or self.confidence_level is not None:
            raise DataError("A survival model has no classes or intervals. For its probabilities, give --at.")
        if not self.times:
            return {}
        if model._model.study.strata and self.strata is None:
            column = model._model.reading.roles.get("strata", [""])[0]
            raise DataError(
                f"This model has a baseline hazard for each stratum{f' of {column!r}' if column else ''}, "
                f"which the rows do not give. Name theirs with --strata, or give --strata {POOLED} for the "
                "baseline of all strata together."
            )
        times = [one.strip() for one in self.times.split(",")]
        curves = model.predict_survival_function(X, times, strata=self.strata)
        return {f"survival_{time}": own for time, own in zip(times, curves.T, strict=True)}


def prediction_table(
    model: Classifier | Regressor | Survival, X: Any, ids: Any, id_name: str, uncertainty: Uncertainty
) -> list[tuple[Any, ...]]:
    """A header, and then the rows in the order given."""
    extras = uncertainty.columns(model, X)
    named = [*_by_target(model, "prediction", model.predict(X)).items(), *extras.items()]
    columns = named if ids is None else [(id_name, ids), *named]
    return list(zip(*([name, *values] for name, values in columns), strict=True))


def _by_target(model: Classifier | Regressor | Survival, title: str, values: Any) -> dict[str, Any]:
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1:
        return {title: columns[0]}
    names = model._model.study.targets or range(len(columns))
    return {f"{title}_{name}": own for name, own in zip(names, columns, strict=True)}
