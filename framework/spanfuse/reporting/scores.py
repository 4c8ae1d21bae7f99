"""What the report says of held-out predictions."""

from collections.abc import Iterator

import numpy as np

from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.foreign import Foreign
from spanfuse.evaluation.intervals import Estimate
from spanfuse.evaluation.metrics import Metric, recalls
from spanfuse.evaluation.text import interval, signed
from spanfuse.plots.bars import interval_panels
from spanfuse.plots.classes import curves
from spanfuse.plots.tested import against_truth
from spanfuse.reporting.block import Block
from spanfuse.reporting.evidence import Evidence
from spanfuse.reporting.survival import on_survival

_METRICS = {"r2": "R²", "roc_auc": "ROC AUC", "f1_macro": "macro F1"}
_METRICS |= {"harrell_c": "Harrell's C", "uno_c": "Uno's C", "time_auc": "time-dependent AUC"}
_METRICS |= {"integrated_brier": "integrated Brier score", "mae_steps": "mean error in steps"}
_METRICS |= {name: name.upper() for name in ("mcc", "rmse", "mae")}
_MOST_CLASSES = 100


def metric_name(metric: Metric) -> str:
    return _METRICS.get(metric.name, metric.name.replace("_", " "))


def design(evidence: Evidence) -> str:
    """How the rows were held out, to follow "in"."""
    data, folds = evidence.comparer.data, evidence.comparer.folds
    n_folds, n_seeds = folds[-1].number, len({fold.seed for fold in folds})
    if n_folds == 1:
        return f"a test on {len(folds[0].test):,} rows after training on {len(folds[0].training):,} others"
    how = {"grouped": " with each group kept in one fold", "chronological": " in order of time"}
    repeats = f", repeated {n_seeds} times" * (n_seeds > 1)
    return f"{n_folds}-fold cross-validation of {len(data.y):,} rows{how.get(kind_of(data), '')}{repeats}"


def on_scores(title: str, evidence: Evidence, opening: str, cautions: list[str]) -> Block:
    comparer, chief, result = evidence.comparer, evidence.entry.outcome, evidence.evaluation
    constant = "always predicting the " + ("commonest class" if comparer.data.task.has_classes else "mean")
    constant = "one Kaplan-Meier curve for all rows" if comparer.data.task.has_events else constant
    outcomes = {one.outcome.title: one.outcome for one in result._entries}
    outcomes[f"{result._baseline.title} (baseline)"] = result._baseline
    first = comparer.metrics[0]
    score = comparer.estimate(chief, first)
    article = "" if "'s " in metric_name(first) else "the "
    lead = (
        f"{opening}, {article}{metric_name(first)} of {chief.title} is {first.written(score.mean)} "
        f"(95% interval {interval(score, first)})."
    )
    others = [one for one in result._outcomes[:-1] if one is not chief]
    sign = -1 if first.is_loss else 1
    rival = max(others, key=lambda one: sign * comparer.estimate(one, first).mean, default=None)
    comparisons = [
        f"{_verdict(comparer.difference(chief, one, first), first)} {name} "
        f"({first.written(comparer.estimate(one, first).mean)})"
        for one, name in ((result._baseline, constant), (rival, rival and rival.title))
        if one is not None
    ]
    p_values = {one.outcome.title: one.p_values for one in result._entries if one.p_values}
    table = [["Metric", "Model", "Score", "95% interval", "Difference", *["p"] * bool(p_values)]]
    panels: dict[str, dict[str, Estimate]] = {}
    for metric in comparer.metrics:
        for at, (name, one) in enumerate(outcomes.items()):
            found = panels.setdefault(metric_name(metric), {})[name] = comparer.estimate(one, metric)
            gap = "" if one is chief else signed(comparer.difference(one, chief, metric), metric)
            test = [f"{p_values[name][metric.name]:.3g}" if name in p_values else ""] * bool(p_values)
            figures = [metric.written(found.mean), interval(found, metric), gap, *test]
            table.append(["" if at else metric_name(metric), name, *figures])
    if not evidence.is_own:
        cautions = [
            f"The evaluation has no entry with exactly this model's settings and views. Held-out figures on "
            f"this page that name {chief.title} are that entry's.",
            *cautions,
        ]
    doubts = [one.text for one in result.notes if one.level == "warning"]
    marks = [comparer.estimate(result._baseline, metric).mean for metric in comparer.metrics]
    return Block(
        title,
        "Every row was predicted by a model that had not been trained on it. Lines are 95% intervals. A "
        f"difference is a model's score less that of {chief.title}.",
        interval_panels(panels, marks, chief.title),
        [table],
        f"{lead} That is {', and '.join(comparisons)}.",
        [*cautions, *(one[0].upper() + one[1:] for one in doubts)],
    )


def on_gains(evidence: Evidence) -> Block:
    metric, outcome = evidence.comparer.metrics[0], evidence.entry.outcome
    found = evidence.entry.by_view[metric.name]
    noun = "view" if len(evidence.comparer.data.views.keys()) > 1 else "column"
    gains = {name: one.gain for name, one in found.items() if one.gain}
    unmeasured = Estimate(np.nan, np.nan, np.nan)
    table = [
        [name, *(metric.written(own.mean) if own else "-" for own in (one.alone, one.without))]
        + ([signed(one.gain, metric)] if one.gain else ["-"])
        for name, one in found.items()
    ]
    helpful = [name for name, gain in gains.items() if gain.low > 0]
    harmful = [name for name, gain in gains.items() if gain.high < 0]
    lead = f"No one {noun} clearly adds to the others."
    lead = f"The score is clearly worse without {' or '.join(helpful)}." if helpful else lead
    lead += f" It is clearly better without {' or '.join(harmful)}." * bool(harmful)
    panels = {
        f"{metric_name(metric)} alone": {name: one.alone or unmeasured for name, one in found.items()},
        "gain over the others": {name: one.gain or unmeasured for name, one in found.items()},
    }
    marks = [evidence.comparer.estimate(outcome, metric).mean, 0]
    return Block(
        f"What each {noun} adds",
        f"On the same folds, {outcome.title} was refitted with each {noun} alone and without it. The dashed "
        f"line on the left is its score with all of them. A {noun} gains nothing if the others hold the same "
        "information.",
        interval_panels(panels, marks) if gains else None,
        [[[noun.title(), "Alone", "Without it", "Gain (95% interval)"], *table]],
        lead,
    )


def on_predictions(evidence: Evidence, source: str) -> Iterator[Block]:
    (truth, predicted, probabilities), classes = evidence.predictions(), evidence.comparer.classes
    origin = f"From the held-out predictions of {evidence.entry.outcome.title} {source}."
    if evidence.comparer.data.task.has_events:
        yield from on_survival(evidence, origin)
        return
    if classes is None:
        yield Block("Predictions against the truth", origin, against_truth(truth, predicted, None))
        return
    if probabilities is not None and np.ptp(truth):
        # Another library's model may have given only scores, which rank rows but are no probabilities.
        model = evidence.entry.model
        is_calibrated = not isinstance(model, Foreign) or hasattr(model.template, "predict_proba")
        positive = evidence.study.positive
        subject = (
            "Each class is set against the rest."
            if positive is None
            else f"The positive class is {positive}."
        )
        yield Block(
            "ROC, precision-recall and calibration" if is_calibrated else "ROC and precision-recall",
            f"{origin} {subject} Dotted lines are chance, or perfect calibration. AUC and AP (average "
            "precision) take all rows as one set.",
            curves(truth, probabilities, classes, positive, is_calibrated),
        )
    shares = list(recalls(truth, predicted).items())[:_MOST_CLASSES]
    table = [(classes[at], np.sum(truth == at), f"{share:.3f}") for at, share in shares]
    figure = against_truth(classes[truth], classes[predicted], classes)
    yield Block("The confusion matrix", origin, figure, [[("Class", "Rows", "Recall"), *table]])


def _verdict(difference: Estimate, metric: Metric) -> str:
    gain = -difference if metric.is_loss else difference
    return "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "not clearly different from"
