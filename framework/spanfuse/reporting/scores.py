"""What the report says of held-out scores."""

import re

import numpy as np

from spanfuse.errors import counted
from spanfuse.evaluation.chart import interval_panels
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Estimate
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.tables import interval, score_table, target_table, view_table
from spanfuse.reporting.block import Block
from spanfuse.reporting.task_sections import SECTIONS

HEADLINE = "Held-out scores"
_VERDICTS = "better than", "worse than", "not clearly different from"


def describe_folds(comparison: Comparison) -> str:
    """Say how the rows were held out, in words that follow "in"."""
    data, folds = comparison.data, comparison.folds
    n_folds, n_seeds = folds[-1].number, len({fold.seed for fold in folds})
    if n_folds == 1:
        design = "a test" if data.cohort is None else "an external validation"
        return f"{design} on {len(folds[0].test):,} rows after training on {len(folds[0].training):,} others"
    how = {"grouped": " with each group kept in one fold", "chronological": " in order of time"}
    repeats = f", repeated {n_seeds} times" * (n_seeds > 1)
    if comparison.leaves_sites_out:
        return f"leave-one-site-out cross-validation of {len(data.y):,} rows at {n_folds} sites{repeats}"
    if n_folds == len(set(range(len(data.y)) if data.groups is None else data.groups)):
        unit = "" if data.groups is None else "group-"
        return f"leave-one-{unit}out cross-validation of {len(data.y):,} rows{repeats}"
    return f"{n_folds}-fold cross-validation of {len(data.y):,} rows{how.get(kind_of(data), '')}{repeats}"


def on_scores(title: str, evaluation: Evaluation, opening: str, cautions: list[str]) -> Block:
    """Set the first model's scores beside the baseline's and the other models'."""
    comparison, (first, *others), baseline = evaluation._comparison, evaluation._results, evaluation._baseline
    metric = comparison.metrics[0]
    own, label = first.scores[metric.name], comparison.label(metric.name)
    article = "" if re.match(r"\w+'s? ", label) else "the "
    mean = f", as a mean over {counted(len(own.by_target), 'target')}," * bool(own.by_target)
    rivals = {SECTIONS[comparison.data.task].constant: baseline.scores[metric.name]}
    for best in sorted(others, key=lambda one: own.gain_over(one.scores[metric.name]).mean)[:1]:
        rivals[best.title] = best.scores[metric.name]
    verdicts = [
        f"{own.gain_over(one).verdict(*_VERDICTS)} {name} ({metric.written(one.estimate.mean)})"
        for name, one in rivals.items()
    ]
    doubts = [one.text for one in evaluation.notes if one.level == "warning"]
    return Block(
        title,
        "Every row was predicted by a model that had not been trained on it. Lines are 95% intervals.",
        evaluation.plot(),
        # The times of the fits are left out, so that the page is the same on any machine.
        [[row[:-1] for row in score_table(evaluation._every, one)] for one in comparison.metrics]
        + [target_table(evaluation._every, one) for one in comparison.metrics],
        f"{opening}, {article}{label} of {first.title}{mean} is {metric.written(own.estimate.mean)} "
        f"(95% interval {interval(own.estimate, metric)}). That is {', and '.join(verdicts)}.",
        [*cautions, *(one[0].upper() + one[1:] for one in doubts)],
    )


def on_gains(result: Result) -> Block:
    """Show what each view, or each column of a lone table, adds to the first metric."""
    metric, unmeasured = result.comparison.metrics[0], Estimate(np.nan, np.nan, np.nan)
    noun = "view" if len(result.comparison.data.views.keys()) > 1 else "column"
    found = result.gains(metric.name).items()
    alone, gains = ({name: one[key] or unmeasured for name, one in found} for key in ("alone", "gain"))
    helpful = " or ".join(name for name, gain in gains.items() if gain.low > 0)
    harmful = " or ".join(name for name, gain in gains.items() if gain.high < 0)
    lead = f"No one {noun} clearly adds to the others."
    lead = f"The score is clearly worse without {helpful}." if helpful else lead
    label, whole = result.comparison.label(metric.name), result.scores[metric.name].estimate.mean
    return Block(
        f"What each {noun} adds",
        f"On the same folds, {result.title} was refitted with each {noun} alone and without it. The dashed "
        f"line on the left is its score with all of them. A {noun} gains nothing if the others hold the same "
        "information.",
        interval_panels({f"{label} alone": (alone, whole), "gain over the others": (gains, 0)}),
        [view_table(result, metric)],
        lead + f" It is clearly better without {harmful}." * bool(harmful),
    )
