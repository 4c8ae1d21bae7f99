"""The winner of a search beside the untouched spec, on rows that the search never saw."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.core.notes import Message
from spanfuse.core.text import aligned
from spanfuse.errors import counted, option, printable
from spanfuse.evaluation.intervals import Scores
from spanfuse.evaluation.records import as_texts, record_scores
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.tables import entitle, interval, signed, target_table
from spanfuse.persistence.atomic import write_atomically
from spanfuse.specs.writing import as_yaml, written
from spanfuse.tuning.search import Searcher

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
    _evaluation: Evaluation
    """On the held-out rows: of `tuned` and, unless it cannot be fitted, of `untouched`."""
    notes: list[Message]

    @property
    def spec(self) -> dict[str, Any]:
        """The winner with every setting filled in, ready for `Classifier`, `Regressor` or `evaluate`."""
        return self._searcher.space.spec_at(self.best_params).settings()

    @property
    def best_params(self) -> dict[str, Any]:
        """The winner's value for each path that was searched."""
        return dict(self._searcher.best.params)

    @property
    def held_out(self) -> pd.DataFrame:
        """The tuned spec, the untouched one and the baseline on held-out rows: `mean`, `low`, `high`."""
        return self._evaluation.to_frame().filter(["model", "metric", "mean", "low", "high", "cause"])

    @property
    def by_target(self) -> pd.DataFrame:
        """With several targets, the same for each `target`."""
        return self._evaluation.by_target

    def to_frame(self) -> pd.DataFrame:
        """A row for each `trial`, with its `score` in the search, its settings, and any `error`."""
        return pd.DataFrame(
            {"trial": one.number, "score": one.score, **one.params, "error": one.error}
            for one in self._searcher.store.trials
        )

    def plot(self) -> Any:
        """A Matplotlib figure of each trial's score in the search, and the best so far."""
        canvas, trials, metric = Canvas(), self.to_frame().dropna(subset="score"), self._searcher.metric
        (axes,), scores = canvas.panels(1), trials["score"]
        axes.plot(trials["trial"], scores, "o", color=canvas.GREY)
        best = scores.cummin() if metric.is_loss else scores.cummax()
        axes.step(trials["trial"], best, where="post", color=canvas.BLUE)
        axes.set(xlabel="trial", ylabel=canvas.literal(entitle(metric.name, metric)))
        canvas.whole_ticks(axes.xaxis)
        return canvas.figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the winner as a YAML spec."""
        save_winner(Path(path), self._searcher)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def __repr__(self) -> str:
        searcher, fold = self._searcher, self._evaluation._comparison.folds[0]
        metric, best, trials = searcher.metric, searcher.best, searcher.store.trials
        n_failed = sum(trial.error is not None for trial in trials)
        among = f"{len(trials)}, of which {n_failed} failed" if n_failed else len(trials)
        search = (
            f"Trial {best.number} is the best of {among}. It was picked for its {metric.name} of "
            f"{metric.written(best.score)} on the search's {len(fold.training)} rows, so that is optimistic."
        )
        corner = f"on {counted(len(fold.test), 'held-out row')}"
        rows = [[corner, metric.name, "95% interval", "tuned less this (95%)"]]
        for name, scores in self._scores.items():
            gap = "" if name == "tuned" else signed(self._scores["tuned"].less(scores), metric)
            title = f"{self._evaluation._baseline.title} (baseline)" if name == "baseline" else name
            rows.append([title, metric.written(scores.estimate.mean), interval(scores.estimate, metric), gap])
        remarks = [*self._conclusion(), search, *self._evaluation._remarks()]
        tables = [aligned(one, 1) for one in (rows, target_table(self._evaluation._every, metric)) if one]
        return "\n\n".join([self._settings(), *tables, "\n".join(remarks)])

    @property
    def _scores(self) -> dict[str, Scores]:
        """The held-out scores under `tuned`, `untouched` and `baseline`."""
        *models, baseline = (one.scores[self._searcher.metric.name] for one in self._evaluation._every)
        return dict(zip(("tuned", "untouched"), models, strict=False), baseline=baseline)

    def _record(self) -> dict[str, Any]:
        """Return the outcome in JSON's types."""
        searcher, scores, fold = self._searcher, self._scores, self._evaluation._comparison.folds[0]
        metric, best, trials = searcher.metric, searcher.best, searcher.store.trials
        held_out: dict[str, Any] = {"n_rows": len(fold.test), "untouched": None, "difference": None}
        held_out |= {name: record_scores(one) for name, one in scores.items()}
        if "untouched" in scores:
            held_out["difference"] = scores["tuned"].less(scores["untouched"]).record()
        winner = {"best_trial": best.number, "optimistic_score": best.score}
        return {
            "spec": searcher.run.name,
            "metric": metric.name,
            **as_texts(metric.subject),
            "best_params": best.params,
            "held_out": held_out,
            "search": {"n_rows": len(fold.training), "space": searcher.space.written(), **winner},
            "trials": [one.model_dump(exclude={"predictions"}) | {"score": one.score} for one in trials],
        }

    def _settings(self) -> str:
        space, rows = self._searcher.space, [["setting", "tuned", "untouched"]]
        for path, value in self.best_params.items():
            own = (space.untouched or {}).get(path, space.own_value(path))
            own = own.get("use", own) if isinstance(own, dict) else own
            rows.append([path, written(value), written(own)])
        return aligned(rows, 1)

    def _conclusion(self) -> list[str]:
        tuned, untouched = self._scores["tuned"], self._scores.get("untouched")
        if untouched is None:
            return []
        if untouched is tuned:
            return ["No trial beat the untouched spec."]
        if self._searcher.comparison.data.groups is not None and tuned.scoring.n_units < _FEWEST_GROUPS:
            return [
                f"With {counted(tuned.scoring.n_units, 'held-out group')}, the tuned spec cannot be told "
                f"from the untouched one. That takes {_FEWEST_GROUPS}, so raise {option('hold_out')}."
            ]
        verdict = tuned.gain_over(untouched).verdict("better", "worse", "")
        unclear = "The held-out rows do not tell the tuned spec from the untouched one."
        return [f"On the held-out rows, the tuned spec is {verdict}." if verdict else unclear]


def save_winner(path: Path, searcher: Searcher) -> None:
    """Write the best spec of a search as YAML."""
    trials = counted(len(searcher.store.trials), "trial")
    aim = entitle(searcher.metric.name, searcher.metric)
    title = printable(f"# {searcher.run.name}, tuned for {aim} in {trials}.")
    write_atomically(path, f"{title}\n{as_yaml(searcher.space.spec_at(searcher.best.params))}".encode())
