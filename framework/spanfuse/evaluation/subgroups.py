"""Held-out scores within sites and other groups of rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.frames import is_pandas
from spanfuse.data.views import given_data
from spanfuse.errors import DataError
from spanfuse.evaluation.chart import Panel
from spanfuse.evaluation.comparison import Result
from spanfuse.evaluation.intervals import Estimate, Scores
from spanfuse.inputs.dataset import Dataset

_UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def score_groups(results: Sequence[Result], groups: Any) -> pd.DataFrame:
    """Return each model's score with its interval, by each metric and within each group."""
    names, found = _name_rows(results[0].comparison.data, groups), []
    for one in results:
        for metric, scores in one.scores.items():
            tested = np.concatenate([fold.test for fold in scores.scoring.folds])
            for group in pd.unique(names[tested]):
                n_rows = len(set(tested[names[tested] == group]))
                found.append((one.title, metric, group, n_rows, *_score_within(scores, names == group)))
    return pd.DataFrame(found, columns=["model", "metric", "group", "rows", "score", "low", "high"])


def describe_heterogeneity(results: Sequence[Result]) -> pd.DataFrame:
    """Return how far each model's sites differ by each metric."""
    rows = [
        (
            one.title,
            name,
            len(own.by_site),
            own.summary.i_squared,
            own.summary.tau,
            *own.around_summary(own.summary.reach)[1:],
        )
        for one in results
        for name, own in one.scores.items()
        if own.by_site
    ]
    if not rows:
        raise DataError("No two sites were left out and scored. Evaluate with `sites`, and without `cv`.")
    return pd.DataFrame(
        rows, columns=["model", "metric", "sites", "i_squared", "tau", "new_site_low", "new_site_high"]
    )


def forest_panels(results: Sequence[Result], sites: pd.DataFrame) -> dict[str, Panel]:
    """Return for each model the first metric at each site, and over all of them."""
    metric, panels = (comparison := results[0].comparison).metrics[0].name, dict[str, Panel]()
    for one in results:
        own, whole = sites[(sites["model"] == one.title) & (sites["metric"] == metric)], one.scores[metric]
        lines = {
            f"{row.site} ({row.rows})": Estimate(row.score, row.low, row.high) for row in own.itertuples()
        }
        lines["random effects" if whole.by_site else "all sites"] = whole.estimate
        panels[f"{comparison.label(metric)} of {one.title}"] = lines, whole.estimate.mean
    return panels


def _score_within(scores: Scores, is_own: Any) -> Estimate:
    part, metric = scores.scoring.within(is_own), scores.scoring.metric
    needs_spread = (metric.needs_every_class or metric.name == "r2") and not metric.by_target
    if not needs_spread or all(np.ptp(part.scoring.truth[fold.test]) for fold in part.scoring.folds):
        with suppress(DataError):
            return part.score(scores.predictions).estimate
    return _UNDEFINED


def _name_rows(data: Dataset, groups: Any) -> Any:
    """Return a group for each row. Rows whose group is missing become a group of their own."""
    views = data.views if data.cohort is None else data.cohort
    ids = data.ids[-len(views) :]
    if isinstance(groups, str):
        tables = (given_data(view) for _, view in views.items())
        groups = next((one[groups].to_numpy() for one in tables if is_pandas(one) and groups in one), None)
    elif isinstance(groups, pd.Series) and groups.index.is_unique and {*ids} <= {*map(str, groups.index)}:
        groups = groups.rename(str)[ids]
    elif groups is None:
        groups = data.groups if data.sites is None else data.sites
    if np.ndim(groups) != 1 or len(groups) not in (len(data.y), len(views)):
        raise DataError(f"Scores by group need a column's name, or a group for each of {len(views)} rows.")
    names = np.concatenate([np.full(len(data.y) - len(groups), None), np.asarray(groups, object)])
    return np.where(pd.isna(names), "(missing)", names)
