"""The table that `predict` writes."""

from dataclasses import dataclass
from typing import Any

import spanfuse
from spanfuse.errors import DataError
from spanfuse.io.plan import flag


@dataclass(frozen=True)
class Uncertainty:
    """The options that add columns beside each prediction."""

    probabilities: bool = flag("", "Add a column for each class, label or cluster.", False)
    confidence_level: float | None = flag("LEVEL", "Add each row's set of classes, or its interval.")
    by_class: bool = flag("", "Make that level hold in every class.", False)
    at: list[str] | None = flag("TIMES", "Add the survival, and each cause's incidence, at each: 12,60.")
    median_time: bool = flag("", "Add the predicted median time to an event.", False)
    strata: str | None = flag(
        "COL|FILE", "For survival curves; by default that of the fit. Or one for all, or `pooled`."
    )
    risk_groups: bool = flag("", "In survival, add each row's group: low, middle or high.", False)

    @property
    def needs_curves(self) -> bool:
        return bool(self.at) or self.median_time

    def columns(self, model: Any, X: Any, strata: Any = None) -> dict[str, Any]:
        """Return these columns by their headers. `strata` are those of the rows."""
        if self.by_class and self.confidence_level is None:
            raise DataError("--by-class needs --confidence-level, such as 0.9.")
        if isinstance(model, spanfuse.Survival):
            groups = {"risk_group": model.predict_risk_group(X)} if self.risk_groups else {}
            return groups | self._curves(model, X, strata)
        if self.needs_curves or self.risk_groups:
            given = "--at" if self.at else "--median-time" if self.median_time else "--risk-groups"
            raise DataError(f"{given} is for survival, and this model does {model._task}.")
        if not model._task.has_target:
            if self.confidence_level is not None or (
                self.probabilities and isinstance(model, spanfuse.Factors)
            ):
                given = "--probabilities" if self.confidence_level is None else "--confidence-level"
                raise DataError(f"{given} does not go with a model for {model._task}.")
            shares = model.memberships(X).T if self.probabilities else ()
            return {f"membership_{at}": own for at, own in enumerate(shares)}
        if isinstance(model, spanfuse.Regressor):
            if self.probabilities or self.by_class:
                given = "--probabilities" if self.probabilities else "--by-class"
                raise DataError(f"{given} needs classes, and this model does regression.")
            if self.confidence_level is None:
                return {}
            lower, upper = model.predict_interval(X, self.confidence_level).swapaxes(0, 1)
            return _by_target(model, "lower", lower) | _by_target(model, "upper", upper)
        tables: dict[str, Any] = {"probability": model.predict_proba(X)} if self.probabilities else {}
        if self.confidence_level is not None:
            tables["in_set"] = model.predict_set(X, self.confidence_level, by_class=self.by_class).astype(int)
        targets = model._model.study.targets
        labels = targets if len(targets) > 1 else model.classes_
        return {
            f"{title}_{label}": values
            for title, table in tables.items()
            for label, values in zip(labels, table.T.tolist(), strict=True)
        }

    def _curves(self, model: Any, X: Any, strata: Any) -> dict[str, Any]:
        if self.probabilities or self.confidence_level is not None:
            raise DataError("A survival model has no classes or intervals. For its probabilities, give --at.")
        if not self.needs_curves:
            return {}
        if model._model.study.strata and strata is None:
            column = "".join(f" of {name!r}" for name in model._model.reading.roles.get("strata", ()))
            raise DataError(
                f"This model has a baseline hazard for each stratum{column}, which the rows do not give. "
                "Name theirs with --strata, or give --strata pooled for the baseline of all strata together."
            )
        times, found = [one.strip() for text in self.at or () for one in text.split(",")], dict[str, Any]()
        if times:
            curves = model.predict_survival_function(X, times, strata=strata)
            found |= {f"survival_{time}": own for time, own in zip(times, curves.T, strict=True)}
        if times and (causes := model._model.study.causes):
            for cause, curves in zip(causes, model.predict_incidence(X, times, strata=strata).T, strict=True):
                found |= {f"incidence_{cause}_{time}": own for time, own in zip(times, curves, strict=True)}
        if self.median_time:
            found["median_time"] = model.predict_time(X, strata=strata)
        return found


def prediction_table(
    model: Any, X: Any, ids: Any, id_name: str, extras: dict[str, Any]
) -> list[tuple[Any, ...]]:
    """Return a header, and then the rows in the order given."""
    if isinstance(model, spanfuse.Factors):
        found = dict(zip(model.get_feature_names_out(), model.transform(X).T, strict=True))
    else:
        found = _by_target(model, "prediction", model.predict(X))
    named = [*found.items(), *extras.items()]
    columns = named if ids is None else [(id_name, ids), *named]
    return list(zip(*([name, *values] for name, values in columns), strict=True))


def _by_target(model: Any, title: str, values: Any) -> dict[str, Any]:
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1:
        return {title: columns[0]}
    names = model._model.study.causes or model._model.study.targets or range(len(columns))
    return {f"{title}_{name}": own for name, own in zip(names, columns, strict=True)}
