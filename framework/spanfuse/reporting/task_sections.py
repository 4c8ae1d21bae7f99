"""All in the report that depends on the task: a class for each, in the table at the end."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spanfuse.core.arrays import Floats
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.estimators.inspection import contrasts
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.foreign import Foreign
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.tables import Table, recall_table
from spanfuse.inputs.dataset import Dataset
from spanfuse.plots.classes import curves
from spanfuse.plots.learned import name_output
from spanfuse.plots.prediction import leading_classes
from spanfuse.plots.tested import MOST_TARGETS, confusion_matrix, scatter_against_truth
from spanfuse.reporting import samples, survival
from spanfuse.reporting.block import Block
from spanfuse.reporting.rows import Rows
from spanfuse.specs.separate_fits import SeparateFits
from spanfuse.tasks.risk_sets import FollowUp

_MOST_CLASSES, _MOST_NAMED_LABELS = 100, 5
_HAZARD_RATIOS = " A hazard ratio is the exponential of a coefficient. Any penalty pulls it towards 1."


class RowSummary(NamedTuple):
    """What the page says of one row's prediction, and which number it takes apart."""

    sentence: str
    """It follows the row's name."""
    quantity: str
    direction: Floats
    """The weights that take the model's calibrated scores to that quantity."""


class RegressionSections:
    """The words and sections for one or several quantities. The other tasks override what differs."""

    constant: ClassVar[str] = "always predicting the mean"
    loss: ClassVar[str] = "fall in R²"
    """What `importance` measures."""
    curve_metric: ClassVar[str | None] = None
    """A metric that needs the probabilities which `on_predictions` draws."""
    idle_settings: ClassVar[tuple[str, ...]] = ("calibrate", "codebook")
    """The settings of a spec in which an evaluation may differ from the model and still be its own."""
    scores: ClassVar[tuple[str, ...]] = ("r2", "rmse", "mae", "spearman")
    """The metrics by which the report scores a model itself."""
    decision_scores: ClassVar[tuple[str, ...]] = ("calibration_slope", "calibration_intercept")
    """The metrics of the section on calibration and decisions, as far as the target allows them."""
    output: ClassVar[str] = "{}"
    """How the name of a column of coefficients is written."""

    def metrics(self, data: Dataset) -> list[str]:
        """Name the first of `scores`, and those of the others that the rows to be tested allow."""
        found, tested = [self.scores[0]], data.y if data.is_test is None else data.y[data.is_test]
        for name in self.scores[1:]:
            with suppress(DataError):
                found += [name] * bool(metrics_for(name, data)[0].is_defined(tested))
        return found

    def classes(self, model: Any) -> Sequence[Any]:
        """Return the classes of which a row has one, if the model has such."""
        return ()

    def rivals(self) -> list[Foreign]:
        """Return the plain models to cross-validate beside it."""
        return [Foreign("ridge regression", make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 17))))]

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        """Describe the prediction for one row, and its `truth` unless that is None."""
        predicted, value = np.ravel(model.predict(row)), np.nan if truth is None else np.ravel(truth)[0]
        known = "" if np.isnan(value) else f" Its true value is {value:.6g}."
        which = f" for {name_output(model._model.study, 0)}" * (len(predicted) > 1)
        sentence = f"is predicted at {predicted[0]:.6g}{which}.{known}"
        return RowSummary(sentence, f"the prediction{which}", np.eye(len(predicted))[0])

    def read_coefficients(self, largest: pd.DataFrame) -> tuple[str, Table]:
        """Return a remark and a table that help to read a linear model's coefficients, by feature."""
        return "", []

    def describe_methods(self, model: Any, scored: Comparison | None) -> list[str]:
        """Return further sentences for the paragraph on methods. `scored` made the page's first scores."""
        found = []
        if isinstance(model._model.fitted.scorer, SeparateFits):
            found.append("Targets that were known for different rows were learned apart, each on its own.")
        return found + _describe_means(scored)

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        """Show where the model places the rows. `held_out` has the folds' predictions of the same rows."""
        yield samples.on_samples(model, rows, samples.by_thirds)

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        """Show the held-out predictions, of which `origin` says where they come from."""
        rows, found = result.join_folds()
        data = result.comparison.data
        figure = scatter_against_truth(data.y[rows], found.predictions, data.study.targets)
        cut = f" Only the first {MOST_TARGETS} targets are drawn." * (np.size(data.y[0]) > MOST_TARGETS)
        yield Block("Predictions against the truth", origin + cut, figure)


class ClassificationSections(RegressionSections):
    constant, loss = "always predicting the commonest class", "rise in log loss"
    curve_metric, idle_settings = "log_loss", ("calibrate",)
    decision_scores = (
        "sensitivity",
        "specificity",
        "ppv",
        "npv",
        "brier",
        *RegressionSections.decision_scores,
    )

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

    def classes(self, model: Any) -> Sequence[Any]:
        return list(model.classes_)

    def rivals(self) -> list[Foreign]:
        return [
            Foreign("logistic regression", make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)))
        ]

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        state, leading = model._model, leading_classes(model, row)
        if state.learned_classes[leading[1]] == model.predict(row)[0]:  # Under a threshold.
            leading = leading[::-1]
        best, second = state.learned_classes[leading]
        high, low = map(_write_probability, model.predict_proba(row)[0, state.learned[leading]])
        is_calibrated = bool(state.fitted.calibration.temperature)
        odds = f", with a probability of {high} against {low} for {second}" * is_calibrated
        known = "" if truth is None else f" Its true class is {truth}."
        direction = np.subtract(*np.eye(len(state.learned))[leading])
        sentence = f"is predicted to be of class {best}{odds}.{known}"
        return RowSummary(sentence, f"the log odds of {best} against {second}", direction)

    def describe_methods(self, model: Any, scored: Comparison | None) -> list[str]:
        positive, weights = model._model.study.positive, model.class_weight
        found = [
            f"It has {len(model.classes_)} classes.",
            *[f"Class weights were {weights}."] * bool(weights),
        ]
        found += [f"The positive class is {positive}."] * (positive is not None)
        if model._model.is_calibrated:
            found.append("Probabilities were calibrated on rows that were held out of the fit.")
        if isinstance(wanted := model._settings.get("threshold"), dict):
            ((name, rate),) = wanted.items()
            found.append(f"The threshold was set on those rows, for a {name} of {rate:g}.")
        return found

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
            positive = own if len(classes) == 2 and own in classes.tolist() else assessor.study.positive
            subject = (
                "Each class is set against the rest"
                if positive is None
                else f"The positive class is {positive}"
            )
            shown = np.unique(truth).tolist() if positive is None else [classes.tolist().index(positive)]
            series = {at: (classes[at], truth == at, found.probabilities[:, at]) for at in shown}
            yield _on_curves(result, series, f"{origin} {subject}.")
        figure = confusion_matrix(assessor.y[rows], classes[found.predictions], classes)
        yield Block("The confusion matrix", origin, figure, [recall_table([result])[: 1 + _MOST_CLASSES]])


class MultilabelSections(RegressionSections):
    constant, loss = "always predicting each label's commoner value", "rise in log loss"
    curve_metric, idle_settings, scores = "log_loss", (), ("hamming_loss", "f1_macro", "roc_auc")
    decision_scores = ()

    def rivals(self) -> list[Foreign]:
        return ClassificationSections().rivals()

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        """The label that is taken apart is the likeliest."""
        chances, name = model.predict_proba(row)[0], partial(name_output, model._model.study)
        likeliest = np.argsort(-chances, kind="stable")[:_MOST_NAMED_LABELS]
        words = ", ".join(f"{_write_probability(chances[at])} for {name(at)}" for at in likeliest)
        sentence = f"has the probabilities {words}."
        if truth is not None:
            sentence += (
                f" It is known to have {', '.join(map(name, np.flatnonzero(truth == 1))) or 'no label'}."
            )
        return RowSummary(
            sentence, f"the log odds of {name(likeliest[0])}", np.eye(len(chances))[likeliest[0]]
        )

    def describe_methods(self, model: Any, scored: Comparison | None) -> list[str]:
        found = [
            f"Each of the {len(model.classes_)} labels was learned apart, on the rows where it is known."
        ]
        if model._settings["calibrate"]:
            found.append(
                "Each, unless too rare, was calibrated by a logistic regression on its own out-of-fold log "
                "odds and, shrunk, on the other labels'."
            )
        found += [f"Class weights were {model.class_weight}."] * bool(model.class_weight)
        return found + _describe_means(scored)

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        yield from ()

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        (rows, (_, chances, _)), data, series = result.join_folds(), result.comparison.data, {}
        for at, truth in enumerate(data.y[rows].T):
            if chances is not None and len(set(truth[known := ~np.isnan(truth)])) == 2:
                series[at] = name_output(data.study, at), truth[known] == 1, chances[known, at]
        if series:
            caption = (
                f"{origin} Each label that has both a 0 and a 1 is drawn, on the rows where it is known."
            )
            yield _on_curves(result, series, caption)


class SurvivalSections(RegressionSections):
    constant, loss = "one Kaplan-Meier curve for all rows", "rise in Cox's loss"
    curve_metric, scores = "integrated_brier", ("harrell_c", "uno_c", "time_auc", "integrated_brier")
    decision_scores = ("horizon_brier", "calibration_slope", "observed_expected")
    model_words: ClassVar[str] = (
        "Survival curves assume proportional hazards, with Breslow's baseline on the {source} risks. There "
        "was one kind of event, and no allowance for competing ones."
    )
    score_words: ClassVar[str] = (
        "All scores but Harrell's C run up to time {horizon:g}, and weigh rows by {by}."
    )

    def rivals(self) -> list[Foreign]:
        return []

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        sentence = f"has the risk {model.predict(row)[0]:+.3g}, where an average row has about 0."
        return RowSummary(sentence + _describe_outcome(truth), "the risk", np.ones(1))

    def read_coefficients(self, largest: pd.DataFrame) -> tuple[str, Table]:
        return _HAZARD_RATIOS, [["Feature", "Hazard ratio"], *_write_ratios(largest)]

    def describe_methods(self, model: Any, scored: Comparison | None) -> list[str]:
        state = model._model
        source, causes = "out-of-fold" if state.is_calibrated else "training", map(str, state.study.causes)
        found = [
            self.model_words.format(source=source, causes=", ".join(causes)),
            "Censoring was taken to be independent of the event.",
            "A row with a late entry was at risk only after it, and entry too was taken to be independent."
            if state.study.has_late_entry
            else "No training row had a late entry: all were at risk from time 0.",
        ]
        if scored is not None and scored.horizon is not None:
            by = "the inverse of Kaplan and Meier's estimate of escaping censoring"
            if FollowUp.of(scored.data.y).entry is not None:
                by = "the inverse of their estimated chance of having entered and not been censored"
            found.append(self.score_words.format(horizon=scored.horizon, by=by, **scored.subject))
        return found

    def on_samples(self, model: Any, rows: Rows, held_out: Result | None) -> Iterator[Block]:
        yield from ()

    def on_predictions(self, model: Any, result: Result, origin: str) -> Iterator[Block]:
        # Another model's risks, and those of a fold among several, have a scale of their own.
        is_own = result.comparison.folds[-1].number == 1 and (
            result.model.source is model or result.model.settings() == model._settings
        )
        return survival.on_survival(result, origin, model.risk_cuts_ if is_own else None)


class CompetingRisksSections(SurvivalSections):
    constant, loss = "one Aalen-Johansen curve for all rows", "rise in Cox's loss of all causes"
    scores = ("harrell_c", "uno_c", "horizon_auc", "horizon_brier")
    idle_settings, output = ("codebook",), "cause {}"
    model_words = (
        "The hazard of each cause ({causes}) was learned with the others as censoring. They are taken to be "
        "proportional, with Breslow's baselines on the {source} risks, and together give each cause's "
        "cumulative incidence."
    )
    score_words = (
        "The scores are of the incidence of the cause {cause} up to time {horizon:g}. A row with another "
        "event counts as never having this one. All but the plain Wolbers' C weigh rows by {by}."
    )

    def summarise_row(self, model: Any, row: Views, truth: Any) -> RowSummary:
        study, risks = model._model.study, model.predict(row)[0]
        words = ", ".join(f"{risk:+.3g} for {name_output(study, at)}" for at, risk in enumerate(risks))
        sentence = f"has the log hazard ratios {words}, where an average row has about 0."
        direction = np.eye(len(risks))[study.causes.index(study.positive)]
        quantity = f"the log hazard ratio of the cause {study.positive}"
        return RowSummary(sentence + _describe_outcome(truth), quantity, direction)

    def read_coefficients(self, largest: pd.DataFrame) -> tuple[str, Table]:
        remark = (
            " It is cause-specific: a feature can also raise an incidence by lowering another cause's hazard."
        )
        header = ["Feature", *(f"Hazard ratio, cause {cause}" for cause in largest)]
        return _HAZARD_RATIOS + remark, [header, *_write_ratios(largest)]


def _on_curves(result: Result, series: dict[int, Any], caption: str) -> Block:
    # Another library's model may have given only scores, which rank rows but are no probabilities.
    is_calibrated = not isinstance(result.model, Foreign) or hasattr(result.model.source, "predict_proba")
    return Block(
        "ROC, precision-recall and calibration" if is_calibrated else "ROC and precision-recall",
        f"{caption} Dotted lines are chance, or perfect calibration. AUC and AP (average precision) take all "
        "rows as one set.",
        curves(series, is_calibrated),
    )


def _describe_means(scored: Comparison | None) -> list[str]:
    is_mean = scored is not None and any(metric.by_target for metric in scored.metrics)
    return [
        "Each target was scored on the rows for which it is known, and the scores were averaged."
    ] * is_mean


def _describe_outcome(truth: Any) -> str:
    if truth is None:
        return ""
    event = f"had an event of the cause {truth['cause']}" if "cause" in truth.dtype.names else "had the event"
    return f" It {event if truth['event'] else 'was censored'} at {truth['time']:g}."


def _write_ratios(coefficients: pd.DataFrame) -> Table:
    return [[str(name), *(f"{np.exp(one):.3g}" for one in own)] for name, own in coefficients.iterrows()]


def _write_probability(share: float) -> str:
    return "over 0.999" if share > 0.999 else "under 0.001" if share < 0.001 else f"{share:.3f}"


SECTIONS: dict[str, RegressionSections] = {
    "classification": ClassificationSections(),
    "competing-risks": CompetingRisksSections(),
    "multilabel": MultilabelSections(),
    "regression": RegressionSections(),
    "survival": SurvivalSections(),
}
