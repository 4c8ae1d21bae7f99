"""All in the report that depends on the task: a class for each, in the table at the end."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spanfuse.core.arrays import Floats
from spanfuse.data.views import Views
from spanfuse.estimators.inspection import contrasts
from spanfuse.evaluation.comparison import Result
from spanfuse.evaluation.foreign import Foreign
from spanfuse.evaluation.tables import Table, recall_table
from spanfuse.inputs.dataset import Dataset
from spanfuse.plots.bars import Bars
from spanfuse.plots.classes import curves
from spanfuse.plots.prediction import leading_classes
from spanfuse.plots.tested import confusion_matrix, scatter_against_truth
from spanfuse.reporting import samples, survival
from spanfuse.reporting.block import Block
from spanfuse.reporting.rows import Rows

_MOST_CLASSES = 100


class RowSummary(NamedTuple):
    """What the page says of one row's prediction, and which number it takes apart."""

    sentence: str
    """It follows the row's name."""
    quantity: str
    direction: Floats
    """The weights that take the model's calibrated scores to that quantity."""


class RegressionSections:
    """The words and sections for a quantity. The other tasks override what differs."""

    constant: ClassVar[str] = "always predicting the mean"
    loss: ClassVar[str] = "fall in R²"
    """What `importance` measures."""
    curve_metric: ClassVar[str | None] = None
    """A metric that needs the probabilities which `on_predictions` draws."""
    idle_settings: ClassVar[tuple[str, ...]] = ("calibrate", "codebook")
    """The settings of a spec in which an evaluation may differ from the model and still be its own."""

    def metrics(self, data: Dataset) -> list[str]:
        """Name the metrics by which the report scores a model itself."""
        return list(data.task.assessor.names)

    def rivals(self) -> list[Foreign]:
        """Return the plain models to cross-validate beside it."""
        return [Foreign("ridge regression", make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 17))))]

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        """Describe the prediction for one row, and its `truth` unless that is None."""
        predicted = np.ravel(model.predict(row))
        known = "" if truth is None else f" Its true value is {np.ravel(truth)[0]:.6g}."
        quantity = "the first target's prediction" if predicted[1:].size else "the prediction"
        return RowSummary(f"is predicted at {predicted[0]:.6g}.{known}", quantity, np.eye(len(predicted))[0])

    def read_coefficients(self, bars: Bars) -> tuple[str, Table]:
        """Return a remark and a table that help to read a linear model's coefficients."""
        return "", []

    def describe_methods(self, model: Any, horizon: float | None) -> list[str]:
        """Return further sentences for the paragraph on methods."""
        return []

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        """Show where the model places the rows. `held_out` has the folds' predictions of the same rows."""
        yield samples.on_samples(model, rows, samples.by_thirds)

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        """Show the held-out predictions, of which `origin` says where they come from."""
        rows, found = result.join_folds()
        figure = scatter_against_truth(result.comparison.data.y[rows], found.predictions)
        yield Block("Predictions against the truth", origin, figure)


class ClassificationSections(RegressionSections):
    constant, loss = "always predicting the commonest class", "rise in log loss"
    curve_metric, idle_settings = "log_loss", ("calibrate",)

    def metrics(self, data: Dataset) -> list[str]:
        tested = data.y if data.is_test is None else data.y[data.is_test]
        # The jackknife of an area needs two classes left without any one row.
        has_area = np.sum(np.unique(tested.astype(str), return_counts=True)[1] > 1) > 1
        return [
            "accuracy",
            "balanced_accuracy",
            *["roc_auc"] * bool(has_area),
            *["mae_steps"] * bool(data.order),
        ]

    def rivals(self) -> list[Foreign]:
        return [
            Foreign("logistic regression", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)))
        ]

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        state, leading = model._model, leading_classes(model, row)
        best, second = state.learned_classes[leading]
        high, low = map(_write_probability, model.predict_proba(row)[0, state.learned[leading]])
        is_calibrated = bool(state.fitted.calibration.temperature)
        odds = f", with a probability of {high} against {low} for {second}" * is_calibrated
        known = "" if truth is None else f" Its true class is {truth}."
        direction = np.subtract(*np.eye(len(state.learned))[leading])
        sentence = f"is predicted to be of class {best}{odds}.{known}"
        return RowSummary(sentence, f"the log odds of {best} against {second}", direction)

    def describe_methods(self, model: Any, horizon: float | None) -> list[str]:
        positive, weights = model._model.study.positive, model.class_weight
        found = [
            f"It has {len(model.classes_)} classes.",
            *[f"Class weights were {weights}."] * bool(weights),
        ]
        return found + [f"The positive class is {positive}."] * (positive is not None)

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        layer, classes = None, model._model.learned_classes
        if held_out is not None and np.array_equal(np.unique(held_out.comparison.data.y), classes):
            # The logarithms of held-out probabilities are what `embed` would give for the folds' models.
            at, (_, shares, _) = held_out.join_folds()
            if shares is not None:
                layer = contrasts(np.log(shares.clip(min=1e-12))), held_out.comparison.data.y[at]
        yield samples.on_samples(model, rows, partial(samples.by_class, classes), layer)

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        assessor: Any = result.comparison.assessor
        (rows, found), classes, own = result.join_folds(), assessor.classes, model._model.study.positive
        if found.probabilities is not None and np.ptp(truth := assessor.truth[rows]):
            # Another library's model may have given only scores, which rank rows but are no probabilities.
            is_calibrated = not isinstance(result.model, Foreign) or hasattr(
                result.model.source, "predict_proba"
            )
            positive = own if len(classes) == 2 and own in classes.tolist() else assessor.study.positive
            subject = (
                "Each class is set against the rest"
                if positive is None
                else f"The positive class is {positive}"
            )
            yield Block(
                "ROC, precision-recall and calibration" if is_calibrated else "ROC and precision-recall",
                f"{origin} {subject}. Dotted lines are chance, or perfect calibration. AUC and AP (average "
                "precision) take all rows as one set.",
                curves(truth, found.probabilities, classes, positive, is_calibrated),
            )
        figure = confusion_matrix(assessor.y[rows], classes[found.predictions], classes)
        yield Block("The confusion matrix", origin, figure, [recall_table([result])[: 1 + _MOST_CLASSES]])


class SurvivalSections(RegressionSections):
    constant, loss = "one Kaplan-Meier curve for all rows", "rise in Cox's loss"
    curve_metric = "integrated_brier"

    def rivals(self) -> list[Foreign]:
        return []

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        sentence = f"has the risk {model.predict(row)[0]:+.3g}, where an average row has about 0."
        if truth is not None:
            sentence += f" It {'had the event' if truth['event'] else 'was censored'} at {truth['time']:g}."
        return RowSummary(sentence, "the risk", np.ones(1))

    def read_coefficients(self, bars: Bars) -> tuple[str, Table]:
        remark = " A hazard ratio is the exponential of a coefficient. Any penalty pulls it towards 1."
        return remark, [["Feature", "Hazard ratio"], *([name, f"{np.exp(one):.3g}"] for name, one in bars)]

    def describe_methods(self, model: Any, horizon: float | None) -> list[str]:
        source = "out-of-fold" if model._model.fitted.calibration.temperature else "training"
        found = [
            f"Survival curves assume proportional hazards, with Breslow's baseline on the {source} risks. "
            "Censoring was taken to be independent of the event.",
            "Competing risks and late entry were not handled.",
        ]
        if horizon is not None:
            found.append(
                f"All scores but Harrell's C run up to time {horizon:g}, and weigh rows by the inverse of "
                "Kaplan and Meier's estimate of escaping censoring."
            )
        return found

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        yield from ()

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        return survival.on_survival(result, origin)


def _write_probability(share: float) -> str:
    return "over 0.999" if share > 0.999 else "under 0.001" if share < 0.001 else f"{share:.3f}"


SECTIONS: dict[str, RegressionSections] = {
    "classification": ClassificationSections(),
    "regression": RegressionSections(),
    "survival": SurvivalSections(),
}
