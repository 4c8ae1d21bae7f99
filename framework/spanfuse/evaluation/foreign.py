"""Another library's estimator beside specs: its views are cleaned and put side by side inside each fold."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import drop_fields
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags

from spanfuse.core.arrays import Ints
from spanfuse.core.progress import Progress
from spanfuse.data.forms import Objects, Proximity, SparseTable
from spanfuse.data.intake import learn_schema, users_names
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.estimators.survival import Survival
from spanfuse.evaluation.contender import Contender
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import CLUSTERING
from spanfuse.tasks.softmax import log_probabilities


class Foreign(Contender):
    """An estimator with scikit-learn's interface."""

    @property
    def own_task(self) -> Task | None:
        last = getattr(self.source, "steps", [("", self.source)])[-1][1]
        # Mixture models cluster too, though they are not tagged so.
        is_unlabelled = hasattr(last, "fit_predict") and not get_tags(last).target_tags.required
        return CLUSTERING if is_unlabelled else None

    def check(self, data: Dataset) -> None:
        kind, wanted = get_tags(self.source).estimator_type, data.task.assessor.estimator_type
        # scikit-survival's estimators are of no kind, but for a few that inherit from a regressor.
        is_plain = type(self.source).__module__.startswith("sklearn.") and not hasattr(self.source, "steps")
        if not data.task.has_target and not self.own_task:
            raise SpecError(f"it does not do {data.task}.")
        if kind != wanted and (kind == "classifier" or (kind == "regressor" and (wanted or is_plain))):
            raise SpecError(f"it does not do {data.task}.")
        fields, last = (
            {*(data.y.dtype.names or ())},
            getattr(self.source, "steps", [("", self.source)])[-1][1],
        )
        if "cause" in fields or ("entry" in fields and not isinstance(last, Survival)):
            raise SpecError("it does not handle competing risks or late entry.")
        if data.y.ndim == 2 and np.isnan(data.y).any() and not get_tags(last).target_tags.single_output:
            raise SpecError("it takes no gaps in y. An estimator of one target would be fitted to each.")
        if len(views := data.views.items()) > 1 and any(isinstance(view, Objects) for _, view in views):
            raise SpecError("a view of texts or sequences cannot be put beside the others as numbers.")

    def fit(self, data: Dataset, rows: Ints, seed: int, progress: Progress, calibrate: bool) -> Any:
        unseeded = [key for key, value in self.source.get_params().items() if value is None]
        seeds = {key: seed for key in unseeded if key.endswith("random_state")}
        model = clone(self.source).set_params(**seeds)
        y, tags = data.y[rows], get_tags(model)
        if not data.task.has_target:
            return SideBySide(model, self.select(data.rows(rows)), None)
        takes_several = tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)
        is_apart = y.ndim == 2 and (np.isnan(y).any() or not takes_several)
        return (EachTarget if is_apart else SideBySide)(model, self.select(data.rows(rows)), y)


class SideBySide:
    """Another library's estimator, fitted on views.

    Gaps are filled and categories coded as in a spec. A matrix gives its columns for the training rows.
    """

    def __init__(self, model: Any, X: Views, y: Any) -> None:
        self._model, steps = model, [step for _, step in getattr(model, "steps", ())]
        self._last_step, (view, *others) = steps[-1] if steps else model, dict(X.items()).values()
        # A pipeline that picks columns by name, or takes texts, does its own cleaning.
        picks_columns = view.form == "table" and steps and hasattr(steps[0], "transformers")
        reads_as_given = not others and (isinstance(view, Objects) or picks_columns)
        self._schema = None if reads_as_given else learn_schema(X, np.ones(len(X), bool))[0]
        parts = [model, *model.get_params().values()]
        self._ignores_names = all(_is_blind_to_names(one) for one in parts if hasattr(one, "fit"))
        takes_no_strata = y is not None and y.dtype.names and not isinstance(self._last_step, Survival)
        model.fit(self._table(X), drop_fields(y, "stratum") if takes_no_strata else y)
        self._is_multilabel = np.ndim(y) == 2
        self.classes_ = getattr(model, "classes_", None)
        gives_curves = hasattr(self._last_step, "predict_survival_function")
        self.has_probabilities = gives_curves or hasattr(model, "predict_proba")

    def predict(self, X: Views) -> Any:
        # Spectral and hierarchical clustering cannot assign rows, and so cluster those that are scored.
        assign = getattr(self._model, "predict", None) or self._model.fit_predict
        found = np.ravel(assign(self._table(X)))
        # Some of scikit-survival's estimators predict a time, where the others predict a risk.
        return found if getattr(self._last_step, "_predict_risk_score", True) else -found

    def predict_proba(self, X: Views) -> Any:
        """A model without probabilities gets a softmax of its scores, which ranks rows as those do."""
        if self.has_probabilities:
            found = self._model.predict_proba(self._table(X))
            # For several labels, some estimators give a matrix for each.
            return _chances_of_1(found, self.classes_) if isinstance(found, list) else found
        scores = self._model.decision_function(self._table(X))
        if self._is_multilabel:
            return expit(scores / 10)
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

    def _table(self, X: Views) -> Any:
        if self._schema is None:
            view = X[X.keys()[0]]
            return view.items if isinstance(view, Objects) else view.data
        views = dict(self._schema.read(X).items())
        blocks = [_values(view) for view in views.values()]
        if any(isinstance(view, SparseTable) for view in views.values()):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        # scikit-learn checks a frame column by column, which on a wide table takes longer than the fit.
        names = () if self._ignores_names else users_names(Views(views))
        return pd.DataFrame(np.hstack(blocks), columns=names) if names and all(names) else np.hstack(blocks)


class EachTarget:
    """Another library's estimator, fitted apart to each target on the rows for which that is known."""

    def __init__(self, model: Any, X: Views, y: Any) -> None:
        self._fits = []
        for column in y.T:
            rows = np.flatnonzero(~np.isnan(column))
            # A fold may lack a rare label, and most classifiers refuse a single class.
            is_constant = is_classifier(model) and not np.ptp(column[rows])
            own = DummyClassifier() if is_constant else clone(model)
            self._fits.append(SideBySide(own, X.take(rows), column[rows]))
        self.has_probabilities = all(fit.has_probabilities for fit in self._fits)

    def predict(self, X: Views) -> Any:
        return np.column_stack([fit.predict(X) for fit in self._fits])

    def predict_proba(self, X: Views) -> Any:
        return _chances_of_1(
            [fit.predict_proba(X) for fit in self._fits], [fit.classes_ for fit in self._fits]
        )


def _chances_of_1(by_label: list[Any], classes: Any) -> Any:
    return np.column_stack([shares @ (own == 1) for shares, own in zip(by_label, classes, strict=True)])


def _values(view: Any) -> Any:
    return np.sqrt(view.values) if isinstance(view, Proximity) and not view.is_similarity else view.values


def _is_blind_to_names(estimator: Any) -> bool:
    """Tell whether it is from a part of scikit-learn in which nothing depends on the columns' names."""
    module = type(estimator).__module__
    return module.startswith(
        ("sklearn.pipeline", "sklearn.linear_model", "sklearn.svm", "sklearn.preprocessing._data")
    )
