"""The report's sections for a clinical paper: the cohort, the formula, the sites and the decisions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.clinical_use import adjust_for_clinical, draw_net_benefit, measure_net_benefit
from spanfuse.evaluation.cohort import tabulate_cohort
from spanfuse.evaluation.comparison import Result
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.tables import Table, interval, site_table
from spanfuse.inputs.dataset import Dataset
from spanfuse.reporting.block import Block
from spanfuse.reporting.task_sections import SECTIONS

COHORT, FORMULA, SITES, DECISIONS = (
    "The cohort",
    "The signature",
    "Scores by site",
    "Calibration and decisions",
)
_HEADERS = {
    name: name.replace("_", " ") for name in ("adjusted_for", "odds_ratio", "hazard_ratio", "p_value")
}


def on_cohorts(cohorts: dict[str, Dataset]) -> Block:
    """Describe one or two sets of rows, each in a table of its own."""
    tables = [
        _as_table(tabulate_cohort(data).rename_axis(name).reset_index()) for name, data in cohorts.items()
    ]
    caption = "A median with its quartiles, or a count with its share of the rows where it is known."
    return Block(COHORT, caption, tables=tables)


def on_formula(model: SpecEstimator) -> Iterator[Block]:
    """Print a signature whole."""
    with suppress(SpecError):
        formula = model.formula()
        caption = '"Selected" is the share of random halves of the training rows that choose the column.'
        yield Block(FORMULA, caption, tables=formula._tables(), lead=formula.instructions)


def on_effects(model: SpecEstimator) -> Iterator[Block]:
    """Tabulate an unpenalised fit."""
    with suppress(SpecError):
        caption = "Each is adjusted for the other columns, and has Wald's 95% interval."
        yield Block("The columns' effects", caption, tables=[_as_table(model.effects())])


def on_sites(evaluation: Evaluation) -> Iterator[Block]:
    """Show the score at each site that was left out."""
    first, metrics = evaluation._results[0], evaluation._comparison.metrics
    if (scores := first.scores[metrics[0].name]).by_site and evaluation._comparison.data.sites is not None:
        new = interval(scores.around_summary(scores.summary.reach), metrics[0])
        yield Block(
            SITES,
            "Each site was predicted by a model of the others. I² is the share of the variation among the "
            "sites that is not chance. The last row of a table is the 95% prediction interval for a "
            "further site.",
            replace(evaluation, _results=[first]).plot_sites(),
            [site_table(evaluation._results, one) for one in metrics],
            f"I² is {scores.summary.i_squared:.0%}. A further site may have a true score of {new}.",
        )


def on_decisions(
    model: SpecEstimator, result: Result, others: Sequence[Result], origin: str
) -> Iterator[Block]:
    """Score the held-out predictions as a test, and draw their net benefit beside the other models'."""
    comparison, figure, table = result.comparison, None, [["measure", "estimate", "95% interval"]]
    has_chances = result.predictions[0].probabilities is not None
    for name in SECTIONS[comparison.data.task].decision_scores:
        with suppress(DataError):
            (metric,) = metrics_for(name, comparison.data)
            if has_chances or not metric.needs_probabilities:
                found = (
                    replace(comparison, metrics=[metric]).score(result.model, result.predictions).scores[name]
                )
                table.append(
                    [
                        comparison.label(name),
                        metric.written(found.estimate.mean),
                        interval(found.estimate, metric),
                    ]
                )
    caption, tables = f"{origin} A calibration slope under 1 means predictions that are too extreme.", [table]
    with suppress(DataError):
        alike = [
            one
            for one in others
            if one.predictions[0].probabilities is not None
            and len(one.predictions) == len(result.predictions)
        ]
        figure = draw_net_benefit(measure_net_benefit([result, *alike], None))
        caption += " A model is of use where its net benefit is above that of treating all or none."
    with suppress(DataError):
        tables.append(_as_table(adjust_for_clinical([result])))
        caption += " The last table has the effect of one standard deviation of the score."
    threshold, positive = model._model.threshold, model._model.study.positive
    if table[1:]:
        lead = f"The model predicts {positive} from a probability of {threshold:.3g}." if threshold else ""
        yield Block(DECISIONS, caption, figure, tables, lead)


def on_learning(evaluation: Evaluation) -> Block:
    """Show the first model's learning curve."""
    return Block(
        "The learning curve",
        "The model was refitted on a part of each fold's training rows, and scored on the same test rows. "
        "The band is the 95% interval. A curve that still rises says that more rows would help.",
        replace(evaluation, _results=evaluation._results[:1]).plot_learning(),
    )


def _as_table(frame: pd.DataFrame) -> Table:
    cells = [
        [f"{one:.3g}" if isinstance(one, float) else str(one) for one in row]
        for row in frame.to_numpy(object)
    ]
    return [[_HEADERS.get(name, name) for name in map(str, frame)], *cells]
