"""All that `evaluate`, `tune` and the report need to know of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.data.study import Study
from spanfuse.errors import DataError
from spanfuse.tasks.likelihood import Effects
from spanfuse.tasks.metrics.metric import Metric


class Predictions(NamedTuple):
    """What a model says of some rows, with a row for each. A class is its position among all the classes."""

    predictions: NDArray[Any]
    probabilities: NDArray[Any] | None = None
    """They are gathered only if a metric needs them. In survival they are the curves up to the horizon."""
    fit_seconds: float = 0.0

    def read_by(self, metric: Metric) -> Any:
        """Return the outputs that this metric scores."""
        return self.probabilities if metric.needs_probabilities else self.predictions


@dataclass(frozen=True)
class Assessor(ABC):
    """Makes a task's metrics for one target, and gathers the predictions that they score.

    A model is anything with the methods of the task's estimator, and `rows` are positions in `y`.
    """

    y: NDArray[Any]
    study: Study
    is_test: Bools | None = None
    """Under a fixed split, whether each row is a test row."""
    metrics: Sequence[Metric] = ()
    """The metrics for which predictions are gathered."""

    names: ClassVar[Mapping[str, str]]
    """The task's own metrics, the default first, each with its name in prose."""
    baseline: ClassVar[str]
    """The name of the prediction that ignores the features."""
    options: ClassVar[tuple[str, ...]] = ()
    """The arguments of `evaluate` that this task takes, of those that not every task does."""
    estimator_type: ClassVar[str | None] = None
    """What scikit-learn calls an estimator of this task. Without a name, its scorers do not apply."""
    stratifies: ClassVar[bool] = True
    """Whether shuffled folds share out the task's strata evenly."""
    calibrates_predictions: ClassVar[bool] = False
    """Whether calibration changes `predict`, so that a fold's fit can never skip it."""

    linear_model: ClassVar[str]
    """The name of the usual linear model of this outcome."""
    ratio: ClassVar[str] = ""
    """What the exponential of that model's coefficient is called, if it has a meaning."""

    @classmethod
    def name_score(cls, study: Study) -> str:
        """Return the name in prose of what the estimator's `score` gives."""
        return next(iter(cls.names.values()))

    @cached_property
    def truth(self) -> NDArray[Any]:
        """The target as the metrics take it."""
        return self.y

    @property
    def needs_probabilities(self) -> bool:
        return any(metric.needs_probabilities for metric in self.metrics)

    @property
    def split_by(self) -> NDArray[Any]:
        """What one of scikit-learn's splitters gets as its `y`."""
        return self.y

    @property
    def lack(self) -> str:
        """A clause that says why the default metric cannot score these rows, or else nothing."""
        metric = self.metric(next(iter(self.names)))
        return "" if metric.is_defined(self.truth) else metric.lack

    @abstractmethod
    def metric(self, name: str) -> Metric:
        """Return the metric of one of `names`."""

    @abstractmethod
    def wrap(self, function: Callable[..., Any], name: str) -> Metric:
        """Make a metric of a scikit-learn scorer, or of a function of the truth and the predictions."""

    @abstractmethod
    def predict(self, model: Any, X: Any, rows: Ints) -> Predictions:
        """Gather a fitted model's outputs for these rows, whose features are `X`."""

    @abstractmethod
    def predict_baseline(self, training: Ints, rows: Ints) -> Predictions:
        """Predict these rows from the targets of the training rows alone."""

    @abstractmethod
    def columns(self, rows: Ints, found: Predictions) -> dict[str, Any]:
        """Return these rows' truth and predictions as the columns of a table."""

    @abstractmethod
    def regress(self, rows: Ints, columns: Floats) -> Effects:
        """Fit the `linear_model` of these rows' outcomes to their columns, without a penalty."""

    def linear_score(self, found: Predictions) -> Floats:
        """Return predictions on the scale of the `linear_model`'s scores."""
        return found.predictions

    def chances(self, found: Predictions) -> Floats:
        """Return each row's predicted chance of being a case."""
        raise DataError("Decision curves are for two classes, and for survival.")

    def share_of_cases(self, rows: Ints) -> float:
        """Return the share of these rows that are cases, or NaN if their outcomes do not tell."""
        return float(np.mean(self.y[rows] == self.study.positive))

    def name_outcomes(self) -> NDArray[Any] | None:
        """Return each row's outcome as a word, if outcomes come in a few kinds."""
        return None

    def recall(self, rows: Ints, found: Predictions) -> dict[str, tuple[int, float]]:
        """Return each class's number of distinct rows, and the share of its predictions that are right."""
        return {}

    def persistence(self, order: Ints) -> float:
        """Return how alike the targets of neighbours in this order are, up to 1. Mere sorting gives 0."""
        return 0.0

    def check_split(self, training: Ints, test: Ints) -> None:  # noqa: B027
        """Refuse a fixed split whose test rows cannot be predicted from its training rows."""
