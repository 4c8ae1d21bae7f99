"""An evaluation as text for a terminal."""

from collections import Counter

from spanfuse.cli.evaluating.comparison import Comparison, Entry
from spanfuse.cli.evaluating.intervals import Estimate
from spanfuse.cli.evaluating.metrics import Metric
from spanfuse.cli.output import aligned
from spanfuse.cli.runs import written


def as_text(comparison: Comparison) -> str:
    metrics = comparison.contest.metrics
    by_view = [
        _by_view(comparison, entry, metric)
        for metric in metrics
        for entry in comparison.entries
        if entry.by_view[metric.name]
    ]
    recall = [] if comparison.contest.classes is None else [_recall(comparison)]
    return "\n\n".join([*(_scores(comparison, metric) for metric in metrics), *recall, *by_view])


def _scores(comparison: Comparison, metric: Metric) -> str:
    contest, first = comparison.contest, comparison.entries[0]
    named = [
        ([one.run.spec, *map(written, one.run.varied.values())], one.outcome) for one in comparison.entries
    ]
    named.append(
        ([f"{comparison.baseline.title} (baseline)", *[""] * len(first.run.varied)], comparison.baseline)
    )
    rows = [
        [
            "spec",
            *first.run.varied,
            metric.name,
            "std",
            "95% interval",
            "less the first (95%)",
            "fit seconds",
        ]
    ]
    for names, outcome in named:
        score, values = contest.estimate(outcome, metric), outcome.scores[metric.name].values
        rows.append(
            [
                *names,
                metric.written(score.mean),
                metric.written(values.std()) if len(values) > 1 else "-",
                interval(score, metric),
                ""
                if outcome is first.outcome
                else signed(contest.difference(outcome, first.outcome, metric), metric),
                f"{outcome.fit_seconds:z.3f}",
            ]
        )
    return aligned(rows, 1 + len(first.run.varied))


def _recall(comparison: Comparison) -> str:
    contest = comparison.contest
    recalls = [contest.recall(entry.outcome) for entry in comparison.entries]
    tested = {row for fold in contest.folds for row in fold.test.tolist()}
    sizes = Counter(str(contest.data.y[row]) for row in tested)
    rows = [
        [label, str(sizes[label]), *(f"{recall[label]:z.3f}" for recall in recalls)] for label in recalls[0]
    ]
    return aligned(
        [["recall by class", "rows", *(entry.run.title for entry in comparison.entries)], *rows], 1
    )


def _by_view(comparison: Comparison, entry: Entry, metric: Metric) -> str:
    rows = [
        [
            f"{entry.run.title} by {'view' if len(comparison.contest.data.X.forms) > 1 else 'column'}",
            "alone" if len(comparison.contest.metrics) == 1 else f"{metric.name} alone",
            "without",
            "gain (95%)",
            "",
        ]
    ]
    for name, found in entry.by_view[metric.name].items():
        scores = [metric.written(one.mean) if one else "-" for one in (found.alone, found.without)]
        gain = found.gain
        verdict = (
            "" if gain is None else "helps" if gain.low > 0 else "harms" if gain.high < 0 else "no clear gain"
        )
        rows.append([name, *scores, signed(gain, metric) if gain else "-", verdict])
    return aligned(rows, 1)


def interval(estimate: Estimate, metric: Metric, sign: str = "") -> str:
    return " to ".join(metric.written(end, sign) for end in (estimate.low, estimate.high))


def signed(difference: Estimate, metric: Metric) -> str:
    return f"{metric.written(difference.mean, '+')} ({interval(difference, metric, '+')})"
