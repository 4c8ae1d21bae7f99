"""An evaluation as text for a terminal."""

from collections import Counter

from spanfuse.cli.evaluating.comparison import Comparison, Entry
from spanfuse.cli.evaluating.intervals import Estimate
from spanfuse.cli.output import aligned
from spanfuse.cli.runs import written


def as_text(comparison: Comparison) -> str:
    by_view = [_by_view(comparison, entry) for entry in comparison.entries if entry.by_view]
    recall = [] if comparison.contest.classes is None else [_recall(comparison)]
    return "\n\n".join([_scores(comparison), *recall, *by_view])


def _scores(comparison: Comparison) -> str:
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
            contest.metric.name,
            "std",
            "95% interval",
            "less the first (95%)",
            "fit seconds",
        ]
    ]
    for names, outcome in named:
        score = contest.estimate(outcome)
        rows.append(
            [
                *names,
                f"{score.mean:z.3f}",
                f"{outcome.scores.by_fold.std():z.3f}",
                f"{score.low:z.3f} to {score.high:z.3f}",
                "" if outcome is first.outcome else signed(contest.difference(outcome, first.outcome)),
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


def _by_view(comparison: Comparison, entry: Entry) -> str:
    rows = [
        [
            f"{entry.run.title} by {'view' if len(comparison.contest.data.X.forms) > 1 else 'column'}",
            "alone",
            "without",
            "gain (95%)",
            "",
        ]
    ]
    for name, found in entry.by_view.items():
        scores = [f"{one.mean:z.3f}" if one else "-" for one in (found.alone, found.without)]
        gain = found.gain
        verdict = (
            "" if gain is None else "helps" if gain.low > 0 else "harms" if gain.high < 0 else "no clear gain"
        )
        rows.append([name, *scores, signed(gain) if gain else "-", verdict])
    return aligned(rows, 1)


def signed(difference: Estimate) -> str:
    return f"{difference.mean:+z.3f} ({difference.low:+z.3f} to {difference.high:+z.3f})"
