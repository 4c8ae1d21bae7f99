"""The whole of an evaluation."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from spanfuse.cli import note
from spanfuse.cli.evaluating.by_view import Contribution, contributions, parts_of
from spanfuse.cli.evaluating.metrics import Metric
from spanfuse.cli.evaluating.scoring import Attempt, Contest, Outcome
from spanfuse.cli.runs import Run
from spanfuse.errors import SpanfuseError, SpecError


@dataclass(frozen=True)
class Entry:
    run: Run
    outcome: Outcome
    by_view: dict[str, dict[str, Contribution]]
    """By metric, and then by view."""


@dataclass(frozen=True)
class Comparison:
    contest: Contest
    entries: list[Entry]
    baseline: Outcome
    failures: list[str]
    """Of the specs that could not be fitted. They do not cost the others their results."""

    @classmethod
    def of(cls, contest: Contest, runs: list[Run], by_view: bool) -> "Comparison":
        data = contest.data
        for run in runs:
            try:
                run.built.check_task(data.task)
                run.built.check_views(data.X.forms)
            except SpecError as error:
                raise SpecError(f"{run.title}: {error}") from None
        parts = parts_of(data.X, next(iter(data.reading["views"].values()), None)) if by_view else {}
        for scoring in contest.scorings.values():
            note(scoring.method)
        baseline, entries, failures = contest.baseline(), [], []
        # A progress bar or a plugin that prints must not get among the results.
        with redirect_stdout(sys.stderr):
            outcomes = contest.outcomes([Attempt(run, lambda: data.X, run.title) for run in runs])
            for run, outcome in zip(runs, outcomes, strict=True):
                if isinstance(outcome, SpanfuseError):
                    failures.append(str(outcome))
                else:
                    entries.append(Entry(run, outcome, contributions(contest, run, outcome, parts)))
        comparison = cls(contest, entries, baseline, failures)
        if not entries:
            comparison.raise_failures()
        return comparison

    def raise_failures(self) -> None:
        if self.failures:
            raise SpanfuseError("\n".join(self.failures))

    def records(self) -> list[dict[str, Any]]:
        """One for each metric and spec, in JSON's types."""
        return [self._record(entry, metric) for metric in self.contest.metrics for entry in self.entries]

    def _record(self, entry: Entry, metric: Metric) -> dict[str, Any]:
        contest, outcome = self.contest, entry.outcome
        others = [*(other.outcome for other in self.entries if other is not entry), self.baseline]
        by_view = {
            name: {key: figure and figure.record() for key, figure in vars(found).items()}
            for name, found in entry.by_view[metric.name].items()
        }
        optional = {"vary": entry.run.varied, "recall": contest.recall(outcome), "by_view": by_view}
        return {
            "spec": entry.run.spec,
            "metric": metric.name,
            "pooled": bool(contest.scorings[metric.name].pooled_because),
            **self._figures(outcome, metric),
            "fit_seconds": outcome.fit_seconds,
            "baseline": {"spec": self.baseline.title, **self._figures(self.baseline, metric)},
            "differences": {
                other.title: contest.difference(outcome, other, metric).record() for other in others
            },
            **{key: value for key, value in optional.items() if value},
        }

    def _figures(self, outcome: Outcome, metric: Metric) -> dict[str, Any]:
        scores = outcome.scores[metric.name].values
        return {
            **self.contest.estimate(outcome, metric).record(),
            "std": float(scores.std()),
            "scores": scores.tolist(),
        }
