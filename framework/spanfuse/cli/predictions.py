"""The table that `predict` writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanfuse.errors import DataError
from spanfuse.estimators.classifier import Classifier
from spanfuse.estimators.regressor import Regressor


@dataclass(frozen=True)
class Uncertainty:
    """What is written beside each prediction."""

    probabilities: bool = False
    confidence_level: float | None = None
    by_class: bool = False

    def columns(self, model: Classifier | Regressor, X: Any) -> dict[str, Any]:
        if self.by_class and self.confidence_level is None:
            raise DataError("--by-class needs --confidence-level, such as 0.9.")
        if isinstance(model, Regressor):
            if self.probabilities or self.by_class:
                flag = "--probabilities" if self.probabilities else "--by-class"
                raise DataError(f"{flag} needs classes, and this model does regression.")
            if self.confidence_level is None:
                return {}
            lower, upper = np.moveaxis(model.predict_interval(X, self.confidence_level), 1, 0)
            return _by_target("lower", lower) | _by_target("upper", upper)
        tables: dict[str, Any] = {"probability": model.predict_proba(X)} if self.probabilities else {}
        if self.confidence_level is not None:
            tables["in_set"] = model.predict_set(X, self.confidence_level, by_class=self.by_class).astype(int)
        return {
            f"{title}_{label}": values
            for title, table in tables.items()
            for label, values in zip(model.classes_, table.T.tolist(), strict=True)
        }


def prediction_table(
    model: Classifier | Regressor, X: Any, ids: Any, id_name: str, uncertainty: Uncertainty
) -> list[tuple[Any, ...]]:
    """A header, and then the rows in the order given."""
    extras = uncertainty.columns(model, X)
    named = [*_by_target("prediction", model.predict(X)).items(), *extras.items()]
    columns = named if ids is None else [(id_name, ids), *named]
    return list(zip(*([name, *values] for name, values in columns), strict=True))


def _by_target(title: str, values: Any) -> dict[str, Any]:
    columns = values.reshape(len(values), -1).T
    return {title if len(columns) == 1 else f"{title}_{at}": own for at, own in enumerate(columns)}
