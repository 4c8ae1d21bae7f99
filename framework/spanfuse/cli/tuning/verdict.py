"""The winner of a search beside the untouched spec, on rows that the search never saw."""

from dataclasses import dataclass
from typing import Any

from spanfuse.cli import note
from spanfuse.cli.evaluating.scoring import Contest, Outcome
from spanfuse.cli.evaluating.tables import interval, signed
from spanfuse.cli.output import aligned
from spanfuse.cli.runs import written
from spanfuse.cli.tuning.search import Searcher
from spanfuse.cli.tuning.study import Trial
from spanfuse.errors import SpanfuseError, counted

_FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Verdict:
    searcher: Searcher
    trials: list[Trial]
    best: Trial
    contest: Contest
    """Trains on the rows of the search, and tests on the others."""
    tuned: Outcome
    untouched: Outcome | None
    """None if it cannot be fitted."""
    baseline: Outcome

    @classmethod
    def of(
        cls, searcher: Searcher, trials: list[Trial], best: Trial, contest: Contest, baseline: Outcome
    ) -> "Verdict":
        attempts = [searcher.attempt(best.params, contest.data.X, "tuned")]
        if best.params != searcher.space.untouched:
            attempts.append(searcher.attempt({}, contest.data.X, "untouched"))
        outcomes = contest.outcomes(attempts)
        tuned, untouched = outcomes[0], outcomes[-1]
        if isinstance(tuned, SpanfuseError):
            raise tuned
        if isinstance(untouched, SpanfuseError):
            note(f"warning: {untouched}")
        compared = untouched if isinstance(untouched, Outcome) else None
        return cls(searcher, trials, best, contest, tuned, compared, baseline)

    def record(self) -> dict[str, Any]:
        """In JSON's types."""
        contest, untouched, metric = self.contest, self.untouched, self.searcher.metric
        return {
            "spec": self.searcher.run.spec,
            "metric": metric.name,
            "best_params": self.best.params,
            "held_out": {
                "n_rows": len(contest.folds[0].test),
                "tuned": contest.estimate(self.tuned, metric).record(),
                "untouched": untouched and contest.estimate(untouched, metric).record(),
                "difference": untouched and contest.difference(self.tuned, untouched, metric).record(),
                "baseline": contest.estimate(self.baseline, metric).record(),
            },
            "search": {
                "n_rows": len(contest.folds[0].training),
                "space": self.searcher.space.written(),
                "best_trial": self.best.number,
                "optimistic_score": self.best.score,
            },
            "trials": [
                trial.model_dump() | {"score": None if trial.error else trial.score} for trial in self.trials
            ],
        }

    def as_text(self) -> str:
        fold, n_failed = self.contest.folds[0], sum(trial.error is not None for trial in self.trials)
        metric = self.searcher.metric
        search = (
            f"Trial {self.best.number} is the best of {len(self.trials)}"
            f"{f', of which {n_failed} failed' if n_failed else ''}. It was picked for its "
            f"{metric.name} of {metric.written(self.best.score)} on the search's {len(fold.training)} "
            "rows, so that figure is optimistic."
        )
        return "\n\n".join([self._settings(), self._scores(), "\n".join([*self._conclusion(), search])])

    def _settings(self) -> str:
        space = self.searcher.space

        def own(path: str) -> str:
            value = (space.untouched or {}).get(path, space.own_value(path))
            return written(value.get("use", value) if isinstance(value, dict) else value)

        rows = [[path, written(value), own(path)] for path, value in self.best.params.items()]
        return aligned([["setting", "tuned", "untouched"], *rows], 1)

    def _scores(self) -> str:
        contest, metric = self.contest, self.searcher.metric
        title = f"on {counted(len(contest.folds[0].test), 'held-out row')}"
        rows = [[title, metric.name, "95% interval", "tuned less this (95%)"]]
        named = {
            "tuned": self.tuned,
            "untouched": self.untouched,
            f"{self.baseline.title} (baseline)": self.baseline,
        }
        for name, outcome in named.items():
            if outcome is not None:
                score = contest.estimate(outcome, metric)
                gap = (
                    "" if name == "tuned" else signed(contest.difference(self.tuned, outcome, metric), metric)
                )
                rows.append([name, metric.written(score.mean), interval(score, metric), gap])
        return aligned(rows, 1)

    def _conclusion(self) -> list[str]:
        if self.untouched is None:
            return []
        if self.untouched is self.tuned:
            return ["No trial beat the untouched spec."]
        gain = self.contest.difference(self.tuned, self.untouched, self.searcher.metric)
        gain = -gain if self.searcher.metric.is_loss else gain
        n_groups = self.contest.scorings[self.searcher.metric.name].n_units
        if self.contest.data.groups is not None and n_groups < _FEWEST_GROUPS:
            return [
                f"With {counted(n_groups, 'held-out group')}, the tuned spec cannot be told from the "
                f"untouched one. That takes {_FEWEST_GROUPS} or more, so raise --hold-out if you can."
            ]
        if gain.low <= 0 <= gain.high:
            return ["The held-out rows do not tell the tuned spec from the untouched one."]
        return [f"On the held-out rows, the tuned spec is {'better' if gain.low > 0 else 'worse'}."]
