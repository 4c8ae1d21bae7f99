"""An evaluation as tables of text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from spanfuse.evaluation.by_view import Contribution
from spanfuse.evaluation.comparer import Comparer, Outcome
from spanfuse.evaluation.intervals import Estimate
from spanfuse.evaluation.metrics import Metric
from spanfuse.evaluation.models import Contender
from spanfuse.specs.writing import written

Table = tuple[list[list[str]], int]
"""Rows under a header, and how many of the columns are names."""


@dataclass(frozen=True)
class Entry:
    model: Contender
    outcome: Outcome
    by_view: Mapping[str, Mapping[str, Contribution]] = field(default_factory=dict)
    """By metric, and then by view."""
    p_values: Mapping[str, float] = field(default_factory=dict)
    """By metric."""


def tables(comparer: Comparer, entries: list[Entry], baseline: Outcome) -> Iterator[Table]:
    metrics = comparer.metrics
    yield from (_score_table(comparer, entries, baseline, metric) for metric in metrics)
    if comparer.classes is not None:
        yield _recall_table(comparer, entries)
    for metric in metrics:
        yield from (_view_table(comparer, one, metric) for one in entries if one.by_view.get(metric.name))


def _score_table(comparer: Comparer, entries: list[Entry], baseline: Outcome, metric: Metric) -> Table:
    first = entries[0]
    varied, tests = list(first.model.varied), ["p"] * bool(first.p_values)
    rows = [
        ["spec", *varied, metric.name, "std", "95% interval", "less the first (95%)", *tests, "fit seconds"]
    ]
    for entry, outcome in zip([*entries, None], [*(one.outcome for one in entries), baseline], strict=True):
        score, values = comparer.estimate(outcome, metric), outcome.scores[metric.name].values
        gap = comparer.difference(outcome, first.outcome, metric)
        rows.append(
            [
                entry.model.name if entry else f"{outcome.title} (baseline)",
                *(
                    written(entry.model.varied[path]) if entry and entry.model.varied else ""
                    for path in varied
                ),
                metric.written(score.mean),
                metric.written(values.std()) if len(values) > 1 else "-",
                interval(score, metric),
                "" if outcome is first.outcome else signed(gap, metric),
                *(f"{entry.p_values[metric.name]:.3g}" if entry else "" for _ in tests),
                f"{outcome.fit_seconds:z.3f}",
            ]
        )
    return rows, 1 + len(varied)


def _recall_table(comparer: Comparer, entries: list[Entry]) -> Table:
    recalls = [comparer.recall(entry.outcome) for entry in entries]
    sizes = Counter(
        map(str, comparer.data.y[np.unique(np.concatenate([one.test for one in comparer.folds]))])
    )
    rows = [[label, str(sizes[label]), *(f"{one[label]:z.3f}" for one in recalls)] for label in recalls[0]]
    return [["recall by class", "rows", *(entry.outcome.title for entry in entries)], *rows], 1


def _view_table(comparer: Comparer, entry: Entry, metric: Metric) -> Table:
    title = f"{entry.outcome.title} by {'view' if len(comparer.data.views.forms) > 1 else 'column'}"
    rows = [
        [
            title,
            "alone" if len(comparer.metrics) == 1 else f"{metric.name} alone",
            "without",
            "gain (95%)",
            "",
        ]
    ]
    for name, found in entry.by_view[metric.name].items():
        scores = [metric.written(one.mean) if one else "-" for one in (found.alone, found.without)]
        gain = found.gain
        words = (
            "" if gain is None else "helps" if gain.low > 0 else "harms" if gain.high < 0 else "no clear gain"
        )
        rows.append([name, *scores, signed(gain, metric) if gain else "-", words])
    return rows, 1


def interval(estimate: Estimate, metric: Metric, sign: str = "") -> str:
    return " to ".join(metric.written(end, sign) for end in (estimate.low, estimate.high))


def signed(difference: Estimate, metric: Metric) -> str:
    return f"{metric.written(difference.mean, '+')} ({interval(difference, metric, '+')})"
