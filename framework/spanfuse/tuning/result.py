"""The winner of a search beside the untouched spec, on rows that the search never saw."""

import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.core.notes import Message, warn
from spanfuse.core.text import aligned
from spanfuse.errors import SpanfuseError, counted, option, printable
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.tables import interval, signed
from spanfuse.persistence.atomic import write_atomically
from spanfuse.specs.writing import as_yaml, written
from spanfuse.tuning.search import Searcher
from spanfuse.tuning.study import Trial

_FEWEST_GROUPS = 5


@dataclass(frozen=True, repr=False)
class Tuning:
    """The best settings of a search, and their score on rows that the search never saw.

    It prints as tables, and shows itself in a notebook.

    Attributes
    ----------
    notes : list of str
        The space, each trial, and any warnings.
    """

    _searcher: Searcher
    _trials: list[Trial]
    _best: Trial
    _comparer: Comparison
    """Trains on the rows of the search, and tests on the others."""
    _tuned: Result
    _untouched: Result | None
    """None if it cannot be fitted."""
    _baseline: Result
    notes: list[Message] = field(default_factory=list)

    @property
    def spec(self) -> dict[str, Any]:
        """The winner with every setting filled in, ready for `Classifier`, `Regressor` or `evaluate`."""
        return self._searcher.space.spec_at(self._best.params).settings()

    @property
    def best_params(self) -> dict[str, Any]:
        """The winner's value for each path that was searched."""
        return dict(self._best.params)

    @property
    def held_out(self) -> pd.DataFrame:
        """The tuned spec, the untouched one and the baseline on held-out rows: `mean`, `low`, `high`."""
        metric = self._searcher.metric
        named = {"tuned": self._tuned, "untouched": self._untouched, self._baseline.title: self._baseline}
        return pd.DataFrame(
            {"model": name, "metric": metric.name} | outcome.scores[metric.name].estimate._asdict()
            for name, outcome in named.items()
            if outcome
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each `trial`, with its `score` in the search, its settings, and any `error`."""
        return pd.DataFrame(
            {"trial": one.number, "score": None if one.error else one.score, **one.params, "error": one.error}
            for one in self._trials
        )

    def plot(self) -> Any:
        """A Matplotlib figure of each trial's score in the search, and the best so far."""
        canvas, trials, metric = Canvas(), self.to_frame().dropna(subset="score"), self._searcher.metric
        (axes,), scores = canvas.panels(1), trials["score"]
        axes.plot(trials["trial"], scores, "o", color=canvas.GREY)
        axes.step(
            trials["trial"],
            scores.cummin() if metric.is_loss else scores.cummax(),
            where="post",
            color=canvas.BLUE,
        )
        axes.set(xlabel="trial", ylabel=canvas.literal(metric.name))
        canvas.whole_ticks(axes.xaxis)
        return canvas.figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the winner as a YAML spec."""
        save_winner(Path(path), self._searcher, self._best, len(self._trials))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    @classmethod
    def _of(
        cls, searcher: Searcher, trials: list[Trial], best: Trial, comparer: Comparison, baseline: Result
    ) -> "Tuning":
        attempts = [searcher.attempt(best.params, "tuned")]
        if best.params != searcher.space.untouched:
            attempts.append(searcher.attempt({}, "untouched"))
        results, failures = comparer.run(attempts)
        if "tuned" not in results:
            raise SpanfuseError(failures[0])
        for failure in failures:
            warn(failure)
        return cls(
            searcher, trials, best, comparer, results["tuned"], results.get(attempts[-1].title), baseline
        )

    def _record(self) -> dict[str, Any]:
        """In JSON's types."""
        comparer, untouched, metric = self._comparer, self._untouched, self._searcher.metric
        return {
            "spec": self._searcher.run.name,
            "metric": metric.name,
            **({} if metric.positive is None else {"positive": str(metric.positive)}),
            "best_params": self._best.params,
            "held_out": {
                "n_rows": len(comparer.folds[0].test),
                "tuned": self._tuned.scores[metric.name].estimate.record(),
                "untouched": untouched and untouched.scores[metric.name].estimate.record(),
                "difference": untouched
                and self._tuned.scores[metric.name].less(untouched.scores[metric.name]).record(),
                "baseline": self._baseline.scores[metric.name].estimate.record(),
            },
            "search": {
                "n_rows": len(comparer.folds[0].training),
                "space": self._searcher.space.written(),
                "best_trial": self._best.number,
                "optimistic_score": self._best.score,
            },
            "trials": [
                trial.model_dump() | {"score": None if trial.error else trial.score} for trial in self._trials
            ],
        }

    def __repr__(self) -> str:
        fold, n_failed = self._comparer.folds[0], sum(trial.error is not None for trial in self._trials)
        metric = self._searcher.metric
        search = (
            f"Trial {self._best.number} is the best of {len(self._trials)}"
            f"{f', of which {n_failed} failed' if n_failed else ''}. It was picked for its "
            f"{metric.name} of {metric.written(self._best.score)} on the search's {len(fold.training)} "
            "rows, so that figure is optimistic."
        )
        remarks = [*self._conclusion(), search]
        remarks += [] if metric.positive is None else [f"The positive class is {metric.positive!r}."]
        return "\n\n".join([self._settings(), self._scores(), "\n".join(remarks)])

    def _settings(self) -> str:
        space = self._searcher.space

        def own(path: str) -> str:
            value = (space.untouched or {}).get(path, space.own_value(path))
            return written(value.get("use", value) if isinstance(value, dict) else value)

        rows = [[path, written(value), own(path)] for path, value in self._best.params.items()]
        return aligned([["setting", "tuned", "untouched"], *rows], 1)

    def _scores(self) -> str:
        comparer, metric = self._comparer, self._searcher.metric
        title = f"on {counted(len(comparer.folds[0].test), 'held-out row')}"
        rows = [[title, metric.name, "95% interval", "tuned less this (95%)"]]
        named = {
            "tuned": self._tuned,
            "untouched": self._untouched,
            f"{self._baseline.title} (baseline)": self._baseline,
        }
        for name, outcome in named.items():
            if outcome is not None:
                score = outcome.scores[metric.name].estimate
                gap = (
                    ""
                    if name == "tuned"
                    else signed(self._tuned.scores[metric.name].less(outcome.scores[metric.name]), metric)
                )
                rows.append([name, metric.written(score.mean), interval(score, metric), gap])
        return aligned(rows, 1)

    def _conclusion(self) -> list[str]:
        if self._untouched is None:
            return []
        if self._untouched is self._tuned:
            return ["No trial beat the untouched spec."]
        name = self._searcher.metric.name
        gain = self._tuned.scores[name].gain_over(self._untouched.scores[name])
        n_groups = self._comparer.scorings[self._searcher.metric.name].n_units
        if self._comparer.data.groups is not None and n_groups < _FEWEST_GROUPS:
            return [
                f"With {counted(n_groups, 'held-out group')}, the tuned spec cannot be told from the "
                f"untouched one. That takes {_FEWEST_GROUPS} or more, so raise {option('hold_out')} if you "
                "can."
            ]
        if gain.low <= 0 <= gain.high:
            return ["The held-out rows do not tell the tuned spec from the untouched one."]
        return [f"On the held-out rows, the tuned spec is {'better' if gain.low > 0 else 'worse'}."]


def save_winner(path: Path, searcher: Searcher, best: Trial, n_trials: int) -> None:
    title = printable(
        f"# {searcher.run.name}, tuned for {searcher.metric.name} in {counted(n_trials, 'trial')}."
    )
    write_atomically(path, f"{title}\n{as_yaml(searcher.space.spec_at(best.params))}".encode())
