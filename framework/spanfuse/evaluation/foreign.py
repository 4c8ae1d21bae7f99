"""Another library's estimator beside specs: its views are cleaned and put side by side inside each fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor

from spanfuse.core.progress import Progress
from spanfuse.data.follow_up import records
from spanfuse.data.forms import Forms, Proximity, SparseTable
from spanfuse.data.intake import learn_schema, users_names
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.estimators.survival import Survival
from spanfuse.tasks.base import Task
from spanfuse.tasks.softmax import log_probabilities


@dataclass(frozen=True)
class Foreign:
    name: str
    template: Any
    varied: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.name

    def check(self, task: Task, forms: Forms) -> None:
        # scikit-survival's estimators are neither, but for a few that inherit from a regressor.
        is_other = (is_regressor if task.has_classes else is_classifier)(self.template)
        if is_other or (
            task.has_events
            and type(self.template).__module__.startswith("sklearn.")
            and is_regressor(self.template)
            and not hasattr(self.template, "steps")
        ):
            raise SpecError(f"it does not do {task}.")
        if len(forms) > 1 and "sequence" in forms.values():
            raise SpecError("a view of texts or sequences cannot be put beside the others as numbers.")

    def settings(self) -> dict[str, Any]:
        return {"estimator": repr(self.template)}

    def estimator(self, task: Task, seed: int, progress: Progress, calibrate: bool = True) -> "SideBySide":
        model = clone(self.template)
        unseeded = [
            key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
        ]
        return SideBySide(model.set_params(**dict.fromkeys(unseeded, seed)))


class SideBySide:
    """Gaps are filled and categories coded as in a spec. A matrix gives its columns for the training rows."""

    def __init__(self, model: Any) -> None:
        self._model = model

    @property
    def classes_(self) -> Any:
        return self._model.classes_

    @property
    def _last_step(self) -> Any:
        return self._model[-1] if hasattr(self._model, "steps") else self._model

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self._model, "predict_proba") or hasattr(self._last_step, "predict_survival_function")

    def fit(self, X: Views, y: Any) -> None:
        self._schema = None if self._reads_as_given(X) else learn_schema(X, np.ones(len(X), bool))[0]
        takes_no_strata = y.dtype.names and not isinstance(self._last_step, Survival)
        self._model.fit(self._table(X), records(y["time"], y["event"]) if takes_no_strata else y)

    def predict(self, X: Views) -> Any:
        found = np.ravel(self._model.predict(self._table(X)))
        # Some of scikit-survival's estimators predict a time, where the others predict a risk.
        return found if getattr(self._last_step, "_predict_risk_score", True) else -found

    def predict_proba(self, X: Views) -> Any:
        """Without probabilities of its own, a softmax of its scores, which ranks rows as those do."""
        if self.has_probabilities:
            return self._model.predict_proba(self._table(X))
        scores = self._model.decision_function(self._table(X))
        both = scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])
        return np.exp(log_probabilities(both, 10.0))

    def predict_survival_function(self, X: Views, times: Any, strata: object = None) -> Any:
        rows, last = self._table(X), self._last_step
        rows = self._model[:-1].transform(rows) if len(getattr(self._model, "steps", ())) > 1 else rows
        if isinstance(last, Survival):
            return last.predict_survival_function(rows, times, strata=strata)
        # scikit-survival gives step functions.
        curves = last.predict_survival_function(rows)
        return np.array([np.r_[1, one(one.x)][np.searchsorted(one.x, times, "right")] for one in curves])

    def _reads_as_given(self, X: Views) -> bool:
        """A pipeline that picks columns by name, or takes texts, does its own cleaning."""
        first = self._model.steps[0][1] if hasattr(self._model, "steps") else None
        (_, view), *others = X.items()
        return not others and (
            view.form == "sequence" or (view.form == "table" and hasattr(first, "transformers"))
        )

    def _table(self, X: Views) -> Any:
        if self._schema is None:
            view = X[X.keys()[0]]
            return view.items if view.form == "sequence" else view.data
        views = dict(self._schema.read(X).items())
        blocks = [_values(view) for view in views.values()]
        if any(isinstance(view, SparseTable) for view in views.values()):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        names = users_names(Views(views))
        return pd.DataFrame(np.hstack(blocks), columns=names) if names and all(names) else np.hstack(blocks)


def _values(view: Any) -> Any:
    return np.sqrt(view.values) if isinstance(view, Proximity) and not view.is_similarity else view.values
