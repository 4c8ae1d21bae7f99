"""What `evaluate` returns."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.core.notes import Message, warn
from spanfuse.core.text import aligned, as_csv, as_html
from spanfuse.data.frames import is_pandas
from spanfuse.data.views import given_data
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.evaluation import records
from spanfuse.evaluation.chart import Panel, interval_panels
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.tables import Table, recall_table, score_table, target_table, view_table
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

    _results: list[Result]
    _baseline: Result
    failures: list[str]
    notes: list[Message] = field(default_factory=list)

    @classmethod
    def _of(cls, results: Mapping[str, Result], failures: list[str], baseline: Result) -> Self:
        """Gather what `Comparison.run` returned. Warn of the failures, or raise them if nothing is left."""
        if not results:
            raise SpanfuseError("\n".join(failures))
        for failure in failures:
            warn(failure)
        return cls(list(results.values()), baseline, failures)

    def to_frame(self) -> pd.DataFrame:
        """A row for each model and metric, the baseline last.

        `mean` is the score, and `low` and `high` its 95% interval. There follow `std`, whether the folds were
        `pooled`, the `fit_seconds` of a fold and, after a permutation test, the `p_value`. A metric that is
        for one of two classes names it as `positive`, and one for a cause as `cause`.
        """
        frame = pd.DataFrame(
            {"model": one.title, "metric": name, **scores.estimate._asdict(), "std": scores.values.std()}
            | {"pooled": bool(scores.scoring.pooled_because), "fit_seconds": one.fit_seconds}
            | {"p_value": one.p_values.get(name), "positive": scores.scoring.metric.positive}
            for one in self._every
            for name, scores in one.scores.items()
        )
        unused = [name for name in ("p_value", "positive") if frame[name].isna().all()]
        return self._with_cause(frame.drop(columns=unused))

    @property
    def differences(self) -> pd.DataFrame:
        """For each `metric`, a `model`'s score less an `other`'s, paired: `mean`, `low` and `high`."""
        frame = pd.DataFrame(
            {"model": one.title, "other": other.title, "metric": name}
            | own.less(other.scores[name])._asdict()
            for one in self._results
            for other in self._every
            for name, own in one.scores.items()
            if one is not other
        )
        return self._with_cause(frame)

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions: the row's id, `model`, `seed`, `fold`, `truth` and `prediction`.

        If a metric needs probabilities, there is a column `probability_LABEL` for each class. In survival,
        `event` and `time` stand for `truth`, and `survival_TIME` is the probability at the horizon. Under
        competing risks, the prediction is `incidence_CAUSE_TIME`. Several targets each have `truth_NAME`,
        `prediction_NAME` and, for labels, `probability_NAME`.
        """
        data, frames = self._comparison.data, []
        for one in self._results:
            rows, found = one.join_folds()
            folds = [(fold.seed, fold.number) for fold in one.comparison.folds for _ in fold.test]
            seeds, numbers = np.transpose(folds)
            known = {data.id_name: data.ids[rows], "model": one.title, "seed": seeds, "fold": numbers}
            frame = pd.DataFrame(known | self._comparison.assessor.columns(rows, found))
            frames.append(frame.iloc[np.lexsort((rows, seeds))])
        return pd.concat(frames, ignore_index=True)

    @property
    def by_view(self) -> pd.DataFrame:
        """After `by_view=True`: each `view`'s score `alone`, the score `without` it, and the `gain` from it.

        `low` and `high` are the gain's 95% interval.
        """
        rows = [
            {"model": one.title, "metric": metric, "view": view}
            | {key: figure and figure.mean for key, figure in found.items()}
            | {end: getattr(found["gain"], end, None) for end in ("low", "high")}
            for one in self._results
            for metric in one.scores
            for view, found in one.gains(metric).items()
        ]
        if not rows:
            raise DataError("What each view adds was not measured. Evaluate with by_view=True.")
        return self._with_cause(pd.DataFrame(rows))

    @property
    def by_target(self) -> pd.DataFrame:
        """With several targets, each `target`'s score by each `metric`: `mean`, `low` and `high`."""
        rows = [
            {"model": one.title, "metric": name, "target": target} | estimate._asdict()
            for one in self._every
            for name, scores in one.scores.items()
            for target, estimate in scores.by_target.items()
        ]
        if not rows:
            raise DataError("There is only one target, or no metric scores each. See `to_frame()`.")
        return pd.DataFrame(rows)

    def by_group(self, groups: Any = None) -> pd.DataFrame:
        """The held-out `score` of each `group`, with its number of `rows`.

        Parameters
        ----------
        groups : array or str, optional
            A value for each row, such as its site or sex, or the name of a column that has them. With an
            external cohort, a value for each of its rows. By default, the groups of the evaluation.
        """
        comparison, names, found = self._comparison, _by_row(self._comparison.data, groups), []
        for one, metric in product(self._results, comparison.metrics):
            rows, predictions = one.join_folds()
            for group, own in pd.Series(rows).groupby(names[rows], sort=False).indices.items():
                truth = comparison.assessor.truth[rows[own]]
                needs_spread = (metric.needs_every_class or metric.name == "r2") and not metric.by_target
                is_defined = not needs_spread or np.ptp(truth) > 0
                score = metric.score(truth, predictions.read_by(metric)[own]) if is_defined else np.nan
                found.append((one.title, metric.name, group, len(set(rows[own])), score))
        return self._with_cause(pd.DataFrame(found, columns=["model", "metric", "group", "rows", "score"]))

    def plot(self) -> Any:
        """A Matplotlib figure of each model's score and interval, with the baseline as a line."""
        return interval_panels(self._panels())

    def save(self, path: str | os.PathLike[str], data_name: str | None = None) -> None:
        """Write the figures with the library versions, the seeds and a hash of the data.

        As JSON with every resolved spec if the name ends in `.json`, and otherwise as CSV.
        """
        if Path(path).suffix.lower() in (".xlsx", ".html", ".md", ".tex"):
            raise DataError(f"Cannot write {path}: an evaluation is saved as .csv or .json.")
        models = [one.model for one in self._results] * len(self._comparison.metrics)
        method = records.describe_method(self._comparison, models[0], data_name)
        pairs = zip(self._records(), models, strict=True)
        if Path(path).suffix.lower() == ".json":
            whole = [record | {"settings": model.settings()} for record, model in pairs]
            text = json.dumps({**method, "results": whole}, indent=2) + "\n"
        else:
            method["versions"] = "; ".join(f"{name} {number}" for name, number in method["versions"].items())
            rows = [records.flatten(*pair) | method for pair in pairs]
            header = list(dict.fromkeys(key for row in rows for key in row))
            text = as_csv([header, *([row.get(key, "") for key in header] for row in rows)])
        write_atomically(Path(path), text.encode())

    def __repr__(self) -> str:
        unusual = [one for one in self._comparison.scorings.values() if one.pooled_because or one.left_out]
        return "\n\n".join([self._text(), *(one.method for one in unusual)])

    def _text(self) -> str:
        return "\n\n".join([*(aligned(*table) for table in self._tables()), *self._remarks()])

    def _repr_html_(self) -> str:
        remarks = (f"<p>{escape(one)}</p>" for one in self._remarks())
        return "\n".join([*(as_html(rows) for rows, _ in self._tables()), *remarks])

    def _remarks(self) -> list[str]:
        return [f"{one[0].upper()}{one[1:]}." for one in self._comparison.describe_subject()]

    def _with_cause(self, frame: pd.DataFrame) -> pd.DataFrame:
        cause = self._comparison.metrics[0].cause
        return frame if cause is None else frame.assign(cause=cause)

    @property
    def _comparison(self) -> Comparison:
        return self._baseline.comparison

    @property
    def _every(self) -> list[Result]:
        return [*self._results, self._baseline]

    def _records(self) -> list[dict[str, Any]]:
        """Return a record for each metric and model, in JSON's types."""
        pairs = product(self._comparison.metrics, self._results)
        return [records.record(one, self._every, metric) for metric, one in pairs]

    def _tables(self) -> list[tuple[Table, int]]:
        """Return each table, with the number of its columns that hold names."""
        results, metrics = self._results, self._comparison.metrics
        scores = [(score_table(self._every, one), 1 + len(results[0].model.varied)) for one in metrics]
        views = [view_table(result, one) for one in metrics for result in results]
        targets = [target_table(self._every, one) for one in metrics]
        return scores + [(table, 1) for table in (*targets, recall_table(results), *views) if table]

    def _panels(self) -> dict[str, Panel]:
        """Return what `plot` draws for each metric, by the label of its axis."""
        panels: dict[str, Panel] = {}
        for name, baseline in self._baseline.scores.items():
            estimates = {one.title: one.scores[name].estimate for one in self._results}
            estimates[f"{self._baseline.title} (baseline)"] = baseline.estimate
            panels[self._comparison.label(name)] = estimates, baseline.estimate.mean
        return panels


def _by_row(data: Dataset, groups: Any) -> Any:
    """Return a group for each row. Rows whose group is missing become a group of their own."""
    views = data.views if data.cohort is None else data.cohort
    ids = data.ids[-len(views) :]
    if isinstance(groups, str):
        tables = (given_data(view) for _, view in views.items())
        groups = next((one[groups].to_numpy() for one in tables if is_pandas(one) and groups in one), None)
    elif isinstance(groups, pd.Series) and groups.index.is_unique and {*ids} <= {*map(str, groups.index)}:
        groups = groups.rename(str)[ids]
    elif groups is None:
        groups = data.groups
    if np.ndim(groups) != 1 or len(groups) not in (len(data.y), len(views)):
        raise DataError(f"Scores by group need a column's name, or a group for each of {len(views)} rows.")
    names = np.concatenate([np.full(len(data.y) - len(groups), None), np.asarray(groups, object)])
    return np.where(pd.isna(names), "(missing)", names)
