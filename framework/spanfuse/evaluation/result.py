"""What `evaluate` returns."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from spanfuse.core.notes import Message, warn
from spanfuse.core.text import aligned, as_csv, as_html
from spanfuse.errors import DataError, SpanfuseError
from spanfuse.evaluation import records
from spanfuse.evaluation.chart import Panel, interval_panels
from spanfuse.evaluation.clinical_use import adjust_for_clinical, draw_net_benefit, measure_net_benefit
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.learning_curves import USUAL_SHARES, draw_learning, trace_learning
from spanfuse.evaluation.subgroups import describe_heterogeneity, forest_panels, score_groups
from spanfuse.evaluation.tables import Table, recall_table, score_table, site_table, target_table, view_table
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
        """The held-out `score` of each `group`, with its number of `rows` and its interval, `low` to `high`.

        Parameters
        ----------
        groups : array or str, optional
            A value for each row, such as its site or sex, or the name of a column that has them. With an
            external cohort, a value for each of its rows. By default, the evaluation's sites or groups.
        """
        return self._with_cause(score_groups(self._results, groups))

    @property
    def by_site(self) -> pd.DataFrame:
        """With `sites`, each `site`'s number of test `rows`, and its `score` from `low` to `high`."""
        if self._comparison.data.sites is None:
            raise DataError(
                "These rows have no sites. Give `sites` to `evaluate` or `read`, or see `by_group`."
            )
        return self.by_group().rename(columns={"group": "site"})

    @property
    def heterogeneity(self) -> pd.DataFrame:
        """How much the scores of the sites that were left out differ beyond chance.

        `i_squared` is that share of their variation, and `tau` their true standard deviation, on the logit
        scale for a bounded metric and on the log scale for an error. A further site's true score lies between
        `new_site_low` and `new_site_high` with a chance of about 95%.
        """
        return self._with_cause(describe_heterogeneity(self._results))

    @property
    def associations(self) -> pd.DataFrame:
        """The `odds_ratio`, `hazard_ratio` or `coefficient` of one standard deviation of the held-out score.

        It is `adjusted_for` nothing, and then for the clinical view, and always for any sites. `low` and
        `high` are Wald's 95% interval. Classes need a metric that reads probabilities, such as "roc_auc".
        """
        return self._with_cause(adjust_for_clinical(self._results))

    def decision_curves(self, thresholds: Any = None) -> pd.DataFrame:
        """The `net_benefit` of treating the rows whose predicted risk reaches a `threshold`.

        It is the share of rows that are treated cases, less that of the other treated rows times the
        threshold's odds. In survival, a case has its event by the horizon. "treat all" and "treat none"
        follow the models. One of the metrics must read probabilities, as "brier" and "horizon_brier" do.

        Parameters
        ----------
        thresholds : number or array, optional
            By default 0.01, 0.02, ..., 0.99.
        """
        return self._with_cause(measure_net_benefit(self._results, thresholds))

    def learning_curves(self, sizes: Sequence[float] = USUAL_SHARES) -> pd.DataFrame:
        """Refit the models on fewer `training_rows` of each fold, and score them by the first metric.

        Parameters
        ----------
        sizes : list of numbers
            Each is a number of rows or, up to 1, a share of a fold's training rows.
        """
        return self._with_cause(trace_learning(self._results, sizes))

    def plot_learning(self, sizes: Sequence[float] = USUAL_SHARES) -> Any:
        """A Matplotlib figure of the `learning_curves`."""
        return draw_learning(
            self.learning_curves(sizes), self._comparison.label(self._comparison.metrics[0].name)
        )

    def plot_decisions(self, thresholds: Any = None) -> Any:
        """A Matplotlib figure of the `decision_curves`."""
        return draw_net_benefit(self.decision_curves(thresholds))

    def plot_sites(self) -> Any:
        """A forest plot of the first metric: each site's score and interval, and those over all sites."""
        return interval_panels(forest_panels(self._results, self.by_site))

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
        unusual = [
            one
            for one in self._comparison.scorings.values()
            if one.pooled_because or one.left_out or one.by_site
        ]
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
        return scores + [
            (table, 1)
            for table in (
                *targets,
                *(site_table(results, one) for one in metrics),
                recall_table(results),
                *views,
            )
            if table
        ]

    def _panels(self) -> dict[str, Panel]:
        """Return what `plot` draws for each metric, by the label of its axis."""
        panels: dict[str, Panel] = {}
        for name, baseline in self._baseline.scores.items():
            estimates = {one.title: one.scores[name].estimate for one in self._results}
            estimates[f"{self._baseline.title} (baseline)"] = baseline.estimate
            panels[self._comparison.label(name)] = estimates, baseline.estimate.mean
        return panels
