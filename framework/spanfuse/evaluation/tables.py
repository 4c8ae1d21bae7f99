"""Results as tables of text, for the terminal, a notebook and the report. The first row is the header."""

from collections.abc import Sequence

import numpy as np

from spanfuse.evaluation.comparison import Result
from spanfuse.evaluation.intervals import Estimate
from spanfuse.specs.writing import written
from spanfuse.tasks.metrics.metric import Metric

Table = list[list[str]]


def score_table(results: Sequence[Result], metric: Metric) -> Table:
    """Tabulate the models' scores by one metric, the baseline last. The last column is the time of a fit."""
    first, varied = results[0], list(results[0].model.varied)
    tests = ["p"] * bool(first.p_values)
    header = ["spec", *varied, metric.name, "std", "95% interval", "less the first (95%)", *tests]
    rows = [[*header, "fit seconds"]]
    for one in results:
        scores, name = one.scores[metric.name], one.model.name + " (baseline)" * (one is results[-1])
        settings = [written(one.model.varied[path]) if one.model.varied else "" for path in varied]
        spread = metric.written(scores.values.std()) if len(scores.values) > 1 else "-"
        figures = [metric.written(scores.estimate.mean), spread, interval(scores.estimate, metric)]
        gap = "" if one is first else signed(scores.less(first.scores[metric.name]), metric)
        p_value = [f"{one.p_values[metric.name]:.3g}" if one.p_values else "" for _ in tests]
        rows.append([name, *settings, *figures, gap, *p_value, f"{one.fit_seconds:z.3f}"])
    return rows


def recall_table(results: Sequence[Result]) -> Table:
    """Tabulate each model's recall of each class. Without classes the table is empty."""
    found = [one.recall() for one in results]
    rows = [[key, str(n), *(f"{one[key][1]:z.3f}" for one in found)] for key, (n, _) in found[0].items()]
    return rows and [["recall by class", "rows", *(one.title for one in results)], *rows]


def target_table(results: Sequence[Result], metric: Metric) -> Table:
    """Tabulate each model's score on each target, and their mean. For one target the table is empty."""
    found = [one.scores[metric.name] for one in results]
    rows = [
        [name, *(metric.written(one.by_target[name].mean) if name in one.by_target else "-" for one in found)]
        for name in metric.by_target
    ]
    header = [f"{metric.name} by target", *(one.title for one in results)]
    header[-1] += " (baseline)"
    return rows and [header, *rows, ["(mean)", *(metric.written(one.estimate.mean) for one in found)]]


def site_table(results: Sequence[Result], metric: Metric) -> Table:
    """Tabulate each model's score at each site that was left out. Without such sites the table is empty."""
    found = [one.scores[metric.name] for one in results]
    if not found[0].by_site or found[0].scoring.sites is None:
        return []
    rows = [[f"{metric.name} by site", *(one.title for one in results)]]
    for name in found[0].by_site:
        estimates = [one.by_site[name].estimate for one in found]
        rows.append(
            [str(name), *(f"{metric.written(one.mean)} ({interval(one, metric)})" for one in estimates)]
        )
    new = [interval(one.around_summary(one.summary.reach), metric) for one in found]
    return [*rows, ["(I²)", *(f"{one.summary.i_squared:.0%}" for one in found)], ["(at a new site)", *new]]


def view_table(result: Result, metric: Metric) -> Table:
    """Tabulate what each view adds to a model's score. If that was not measured, the table is empty."""
    title = f"{result.title} by {'view' if len(result.comparison.data.views.forms) > 1 else 'column'}"
    alone, rows = "alone" if len(result.comparison.metrics) == 1 else f"{metric.name} alone", []
    for name, found in result.gains(metric.name).items():
        *scores, gain = found.values()
        words = [signed(gain, metric), gain.verdict("helps", "harms", "no clear gain")] if gain else ["-", ""]
        rows.append([name, *(metric.written(one.mean) if one else "-" for one in scores), *words])
    return rows and [[title, alone, "without", "gain (95%)", ""], *rows]


def entitle(title: str, metric: Metric) -> str:
    """Add to a title the positive class or the cause that the metric is for."""
    return title + "".join(f" ({key}: {value})" for key, value in metric.subject.items())


def interval(estimate: Estimate, metric: Metric, sign: str = "") -> str:
    """Write the ends of an interval."""
    return (
        "-"
        if np.isnan(estimate.mean)
        else " to ".join(metric.written(end, sign) for end in (estimate.low, estimate.high))
    )


def signed(difference: Estimate, metric: Metric) -> str:
    """Write a difference and its interval, with their signs."""
    if np.isnan(difference.mean):
        return "-"
    return f"{metric.written(difference.mean, '+')} ({interval(difference, metric, '+')})"
