"""Classification with any spec."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.notes import warn
from spanfuse.core.progress import Progress
from spanfuse.data.streams import whole_target
from spanfuse.data.targets import (
    as_labels,
    as_weights,
    check_length,
    warn_if_reordered,
)
from spanfuse.errors import DataError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.blame import blames_file
from spanfuse.estimators.model import Model
from spanfuse.estimators.runner import SpecSource
from spanfuse.specs.separate_fits import SeparateFits
from spanfuse.tasks.base import Task
from spanfuse.tasks.multilabel import MULTILABEL
from spanfuse.tasks.registry import CLASSIFICATION
from spanfuse.tasks.softmax import log_probabilities


class Classifier(ClassifierMixin, SpecEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that runs a spec.

    `y` has a label for each row, or a column of 0 and 1 for each of several labels, with NaN where one is
    unknown. `predict`, `predict_proba` and `decision_function` then have a column for each label.

    Parameters
    ----------
    spec : str, path or dict
        The name of a shipped spec, a YAML file, or the spec itself.
    overrides : dict, optional
        Settings by dotted path, such as `{"head.C": 10}`.
    class_weight : "balanced" or dict, optional
        A factor on the sample weights of each class.
    positive : label, optional
        Of two classes, the one that is to be detected: `coefficients` and the report speak of it. By default
        it is the later in their order, unless that is a word such as "control".
    random_state : int or NumPy generator, optional
        The same integer gives the same model.
    backend : str or dict
        `"numpy"`, `"torch"`, `"cuda"`, `"auto"`, or one from a plugin.
    verbose : bool, optional
        Whether to show progress on stderr. By default a terminal or a notebook gets it after five seconds.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the columns of `predict_proba`. With several labels, their positions.
    threshold_ : float or None
        The probability from which the positive class is predicted, if the spec has a `threshold`.
    report_ : dict
        The resolved spec, the seconds by stage, and what the components report.
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : array
        Their names, if `X` was a DataFrame.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from spanfuse import Classifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = Classifier("askf", random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _task: ClassVar[Task] = CLASSIFICATION

    def __init__(
        self,
        spec: SpecSource = "askf",
        overrides: Mapping[str, Any] | None = None,
        *,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        random_state: Any = None,
        backend: str | Mapping[str, Any] = "numpy",
        verbose: bool | Progress | None = None,
    ) -> None:
        super().__init__(spec, overrides, random_state=random_state, backend=backend, verbose=verbose)
        self.class_weight = class_weight
        self.positive = positive

    @blames_file
    def decision_function(self, X: Any) -> Floats:
        """A score for each class. With two classes, one score, which is positive for `classes_[1]`."""
        check_is_fitted(self)
        if (threshold := (model := self._model).threshold) is not None:
            logs = self.predict_log_proba(X)[:, model.learned]
            margins = (
                logs[:, (at := model.positive_position)]
                - logs[:, 1 - at]
                - np.log(threshold / (1 - threshold))
            )
            return np.asarray(margins if self.classes_[-1] == model.study.positive else -margins)
        scores = self._decoded(X)
        is_binary = scores.shape[1] == 2 and not self._is_multilabel
        return (scores[:, 1] - scores[:, 0]) / 2 if is_binary else scores

    @blames_file
    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each row: the likeliest or, under a `threshold`, the positive one from there up."""
        check_is_fitted(self)
        if (threshold := (model := self._model).threshold) is not None:
            at = model.positive_position
            is_called = self.predict_proba(X)[:, model.learned][:, at] >= threshold
            return np.asarray(np.asarray(model.learned_classes)[np.where(is_called, at, 1 - at)])
        scores = self._decoded(X)
        return np.asarray((scores > 0) * 1 if self._is_multilabel else self.classes_[scores.argmax(axis=1)])

    @blames_file
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        scores = self._decoded(X, damped=True)
        if not self._model.is_calibrated and self._settings["calibrate"]:
            warn(
                "These probabilities are not calibrated: no training row could be set aside without losing "
                "a class or splitting a group.",
                UserWarning,
            )
        if self._is_multilabel:
            return np.asarray(-np.logaddexp(0, -scores))
        return log_probabilities(scores, self._model.fitted.temperature)

    def predict_proba(self, X: Any) -> Floats:
        """A softmax of the class scores at the fitted temperature, or at 1 with `calibrate: false`."""
        return np.exp(self.predict_log_proba(X))

    @blames_file
    def predict_set(self, X: Any, confidence_level: float = 0.9, *, by_class: bool = False) -> Bools:
        """The classes that each row may belong to, by conformal prediction.

        Parameters
        ----------
        X
            Rows like the training rows.
        confidence_level : float
            The share of the rows whose set is to have their class.
        by_class : bool
            Whether that is to hold within every class, and not only over all rows.

        Returns
        -------
        array of bool
            A row for each sample, and a column for each of `classes_`. A set may be empty.
        """
        check_is_fitted(self)
        if (learned := self._model.learned) is None:
            raise DataError("Prediction sets are for one label a row. For several labels, use predict_proba.")
        limits = self._limits(X, confidence_level, range(len(learned)) if by_class else [None])
        logs = self.predict_log_proba(X)
        sets = np.zeros(logs.shape, bool)
        sets[:, learned] = -logs[:, learned] <= limits + 1e-9
        return sets

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Unlike `accuracy_score`, it takes every type of label that `fit` takes.

        With several labels, it is the share of rows whose known labels are all right.
        """
        check_is_fitted(self)
        warn_if_reordered(y, X)
        if self._is_multilabel:
            predicted = self.predict(X)
            truth = self._model.test_values(y, predicted)
            weight = as_weights(sample_weight, len(truth)) * ~np.isnan(truth).all(axis=1)
            return float(np.average((truth != 1 - predicted).all(axis=1), weights=weight))
        predicted, truth = self.predict(X), as_labels(whole_target(X, y))
        check_length(truth, len(predicted), "y")
        is_text = [isinstance(labels[0], str) for labels in (predicted, truth)]
        if is_text[0] != is_text[1] and not np.isin(truth.astype(object), self.classes_.astype(object)).any():
            raise DataError(
                f"y has labels such as {truth.tolist()[0]!r}, but the classes are {self.classes_.tolist()}."
            )
        return float(np.average(predicted == truth, weights=as_weights(sample_weight, len(truth))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def _is_multilabel(self) -> bool:
        return self._model.task == MULTILABEL

    def _target_attributes(self, model: Model) -> dict[str, Any]:
        scorer = model.fitted.scorer
        return {
            "classes_": np.arange(len(scorer.bias)) if isinstance(scorer, SeparateFits) else model.classes,
            "threshold_": model.threshold,
        }

    def _decoded(self, X: Any, damped: bool = False) -> Floats:
        learned = super()._decoded(X, damped)
        if self._is_multilabel:
            return learned
        # A class without weight keeps its column, with a finite score so low that its probability is 0.
        never = learned.min(axis=1, keepdims=True) - 1000 * self._model.fitted.temperature
        scores: Floats = np.repeat(never, len(self.classes_), axis=1)
        scores[:, self._model.learned] = learned
        return scores
