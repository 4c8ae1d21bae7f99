"""What `evaluate` returns."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.core.notes import Message
from spanfuse.core.text import aligned, as_csv, as_html
from spanfuse.errors import DataError
from spanfuse.evaluation import records
from spanfuse.evaluation.comparer import Comparer, Outcome, outputs_for
from spanfuse.evaluation.metrics import Metric
from spanfuse.evaluation.text import Entry, Table, tables
from spanfuse.inputs.dataset import Dataset
from spanfuse.persistence.atomic import write_atomically


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Models' scores on the same folds. It prints as tables, and shows itself in a notebook.

    Attributes
    ----------
    failures : list of str
        Why each model that is left out could not be fitted.
    notes : list of str
        How the scores were made, and any warnings.
    """

    _comparer: Comparer
    _entries: list[Entry]
    _baseline: Outcome
    failures: list[str]
    notes: list[Message]

    def to_frame(self) -> pd.DataFrame:
        """A row for each model and metric, the baseline last.

        `mean` is the score, and `low` and `high` its 95% interval. There follow `std`, whether the folds were
        `pooled`, the `fit_seconds` of a fold and, after a permutation test, the `p_value`. A metric that is
        for one of two classes names it as `positive`.
        """
        comparer, p_values = self._comparer, {one.outcome.title: one.p_values for one in self._entries}
        frame = pd.DataFrame(
            {"model": outcome.title, "metric": metric.name}
            | vars(comparer.estimate(outcome, metric))
            | {"std": outcome.scores[metric.name].values.std(), "pooled": self._is_pooled(metric)}
            | {
                "fit_seconds": outcome.fit_seconds,
                "p_value": p_values.get(outcome.title, {}).get(metric.name),
            }
            for outcome in self._outcomes
            for metric in comparer.metrics
        )
        if comparer.positive is not None:
            frame["positive"] = [metric.positive for _ in self._outcomes for metric in comparer.metrics]
        return frame if self._entries[0].p_values else frame.drop(columns="p_value")

    @property
    def differences(self) -> pd.DataFrame:
        """For each `metric`, a `model`'s score less an `other`'s, paired: `mean`, `low` and `high`."""
        return pd.DataFrame(
            {"model": one.title, "other": other.title, "metric": metric.name}
            | vars(self._comparer.difference(one, other, metric))
            for one in self._outcomes[:-1]
            for other in self._outcomes
            for metric in self._comparer.metrics
            if one is not other
        )

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions: the row's id, `model`, `seed`, `fold`, `truth` and `prediction`.

        If a metric needs probabilities, there is a column `probability_LABEL` for each class. In survival,
        `event` and `time` stand for `truth`, and `survival_TIME` is the probability at the horizon.
        """
        comparer, frames = self._comparer, []
        data, classes = comparer.data, comparer.classes
        for entry in self._entries:
            parts = []
            for fold, tested in zip(comparer.folds, entry.outcome.tested, strict=True):
                known = {data.id_name: data.ids[fold.test], "model": entry.outcome.title, "seed": fold.seed}
                guesses = tested.predictions if classes is None else classes[tested.predictions]
                truth = data.y[fold.test]
                fields = {name: truth[name] for name in truth.dtype.names or ()} or {"truth": truth}
                known |= {"fold": fold.number, **fields, "prediction": guesses}
                if comparer.window and tested.probabilities is not None:
                    known[f"survival_{comparer.window.horizon:g}"] = tested.probabilities[:, -1]
                if classes is not None and tested.probabilities is not None:
                    known |= {
                        f"probability_{one}": tested.probabilities[:, at] for at, one in enumerate(classes)
                    }
                parts.append(pd.DataFrame(known, fold.test))
            frames.append(pd.concat(parts).sort_index(kind="stable").sort_values("seed", kind="stable"))
        return pd.concat(frames, ignore_index=True)

    @property
    def by_view(self) -> pd.DataFrame:
        """After `by_view=True`: each `view`'s score `alone`, the score `without` it, and the `gain` from it.

        `low` and `high` are the gain's 95% interval.
        """
        rows = [
            {"model": entry.outcome.title, "metric": metric, "view": view}
            | {key: figure and figure.mean for key, figure in vars(found).items()}
            | {"low": found.gain and found.gain.low, "high": found.gain and found.gain.high}
            for entry in self._entries
            for metric, views in entry.by_view.items()
            for view, found in views.items()
        ]
        if not rows:
            raise DataError("What each view adds was not measured. Evaluate with by_view=True.")
        return pd.DataFrame(rows)

    def by_group(self, groups: Any = None) -> pd.DataFrame:
        """The held-out `score` of each `group`, with its number of `rows`.

        Parameters
        ----------
        groups : array or str, optional
            A value for each row, such as its site or sex, or the name of a column that has them. With an
            external cohort, a value for each of its rows. By default, the groups of the evaluation.
        """
        comparer, names = self._comparer, _by_row(self._comparer.data, groups)
        tested, found = np.concatenate([fold.test for fold in comparer.folds]), []
        for entry in self._entries:
            for metric in comparer.metrics:
                outputs = np.concatenate(outputs_for(metric, entry.outcome.tested))
                for group, own in pd.Series(tested).groupby(names[tested], sort=False).indices.items():
                    truth = comparer.truth[tested[own]]
                    is_defined = not (metric.needs_every_class or metric.name == "r2") or np.ptp(truth) > 0
                    score = metric.score(truth, outputs[own]) if is_defined else np.nan
                    found.append((entry.outcome.title, metric.name, group, len(set(tested[own])), score))
        return pd.DataFrame(found, columns=["model", "metric", "group", "rows", "score"])

    def plot(self) -> Any:
        """A Matplotlib figure of each model's score and interval, with the baseline as a line."""
        canvas, metrics = Canvas(), self._comparer.metrics
        for axes, metric in zip(
            canvas.panels(len(metrics), 1.1 + 0.35 * len(self._entries), 2), metrics, strict=True
        ):
            self._draw(canvas, axes, metric.name)
        return canvas.figure

    def save(self, path: str | os.PathLike[str], data_name: str | None = None) -> None:
        """Write the figures with the library versions, the seeds and a hash of the data.

        As JSON with every resolved spec if the name ends in `.json`, and otherwise as CSV.
        """
        if Path(path).suffix.lower() in (".xlsx", ".html", ".md", ".tex"):
            raise DataError(f"Cannot write {path}: an evaluation is saved as .csv or .json.")
        models = [entry.model for entry in self._entries] * len(self._comparer.metrics)
        method, results = records.method(self._comparer, models[0], data_name), self._records()
        if Path(path).suffix.lower() == ".json":
            whole = [
                record | {"settings": one.settings()} for record, one in zip(results, models, strict=True)
            ]
            text = json.dumps({**method, "results": whole}, indent=2) + "\n"
        else:
            method["versions"] = "; ".join(f"{name} {number}" for name, number in method["versions"].items())
            rows = [records.flat(record, one) | method for record, one in zip(results, models, strict=True)]
            text = as_csv([list(rows[0]), *([row.get(key, "") for key in rows[0]] for row in rows)])
        write_atomically(Path(path), text.encode())

    def __repr__(self) -> str:
        pooled = [one.method for one in self._comparer.scorings.values() if one.pooled_because]
        return "\n\n".join([self._text(), *pooled])

    def _text(self) -> str:
        return "\n\n".join([*(aligned(*table) for table in self._tables()), *self._remarks()])

    def _remarks(self) -> list[str]:
        positive = self._comparer.positive
        return [] if positive is None else [f"The positive class is {positive!r}."]

    def _repr_html_(self) -> str:
        remarks = (f"<p>{escape(one)}</p>" for one in self._remarks())
        return "\n".join([*(as_html(rows) for rows, _ in self._tables()), *remarks])

    @property
    def _outcomes(self) -> list[Outcome]:
        return [*(entry.outcome for entry in self._entries), self._baseline]

    def _is_pooled(self, metric: Metric) -> bool:
        return bool(self._comparer.scorings[metric.name].pooled_because)

    def _records(self) -> list[dict[str, Any]]:
        """One for each metric and model, in JSON's types."""
        return [self._record(entry, metric) for metric in self._comparer.metrics for entry in self._entries]

    def _record(self, entry: Entry, metric: Metric) -> dict[str, Any]:
        comparer, outcome = self._comparer, entry.outcome

        def figures(one: Outcome) -> dict[str, Any]:
            scores = one.scores[metric.name].values
            return {
                **comparer.estimate(one, metric).record(),
                "std": float(scores.std()),
                "scores": scores.tolist(),
            }

        by_view = {
            name: {key: figure and figure.record() for key, figure in vars(found).items()}
            for name, found in entry.by_view.get(metric.name, {}).items()
        }
        optional = {"vary": entry.model.varied, "recall": comparer.recall(outcome), "by_view": by_view}
        others = [other for other in self._outcomes if other is not outcome]
        return {
            "spec": entry.model.name,
            "metric": metric.name,
            **({} if metric.positive is None else {"positive": str(metric.positive)}),
            "pooled": self._is_pooled(metric),
            **figures(outcome),
            "fit_seconds": outcome.fit_seconds,
            "baseline": {"spec": self._baseline.title, **figures(self._baseline)},
            "differences": {one.title: comparer.difference(outcome, one, metric).record() for one in others},
            **{
                key: value
                for key, value in (optional | {"p_value": entry.p_values.get(metric.name)}).items()
                if value
            },
        }

    def _tables(self) -> Iterator[Table]:
        return tables(self._comparer, self._entries, self._baseline)

    def _draw(self, canvas: Canvas, axes: Any, metric: str) -> None:
        frame = self.to_frame()
        *_, baseline = frame.loc[frame["metric"] == metric, "mean"]
        own, places = frame[frame["metric"] == metric][:-1], np.arange(len(self._entries))
        axes.hlines(places, own["low"], own["high"], color=canvas.BLUE)
        axes.plot(own["mean"], places, "o", color=canvas.BLUE)
        axes.axvline(baseline, color=canvas.GREY, linestyle="--")
        axes.set_yticks(places, map(canvas.literal, own["model"]))
        axes.set(xlabel=f"{canvas.literal(metric)} (dashed: baseline)", ylim=(len(own) - 0.5, -0.5))


def _by_row(data: Dataset, groups: Any) -> Any:
    """A group for each row. One that is missing becomes a group of its own."""
    views = data.views if data.cohort is None else data.cohort
    if isinstance(groups, str):
        given = [getattr(view, "data", {}) for _, view in views.items()]
        frames = [one for one in given if groups in getattr(one, "columns", ())]
        groups = frames[0][groups].to_numpy() if frames else None
    elif (
        isinstance(groups, pd.Series)
        and groups.index.is_unique
        and {*data.ids[-len(views) :]} <= {*map(str, groups.index)}
    ):
        groups = groups.rename(str)[data.ids[-len(views) :]]
    elif groups is None:
        groups = data.groups
    if np.ndim(groups) != 1 or len(groups) not in (len(data.y), len(views)):
        raise DataError(
            f"Scores by group need a column's name, or a group for each of the {len(views)} rows."
        )
    names = np.concatenate([np.full(len(data.y) - len(groups), None), np.asarray(groups, object)])
    return np.where(pd.isna(names), "(missing)", names)
