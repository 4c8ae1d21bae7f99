"""An evaluation's figures and how they were made, for the files that keep them."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.data.forms import Objects
from spanfuse.data.frames import is_sparse
from spanfuse.data.pairwise import Pairwise, fingerprint
from spanfuse.data.sequences import graph_fields, is_graph
from spanfuse.data.views import Views
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.intervals import Scores
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.registry import installed
from spanfuse.specs.writing import written
from spanfuse.tasks.metrics.metric import Metric


def describe_method(comparison: Comparison, model: Contender, data_name: str | None) -> dict[str, Any]:
    """Record the data, the folds, the estimators' arguments and the software."""
    kind = "by site" if comparison.leaves_sites_out else kind_of(comparison.data)
    folds = {"cv": comparison.folds[-1].number, "folds": kind}
    found: dict[str, Any] = {"horizon": comparison.horizon} | as_texts(comparison.subject)
    found |= {"seeds": list(dict.fromkeys(fold.seed for fold in comparison.folds)), **model.arguments}
    whole = {"data": data_name, "data_sha256": digest(comparison.data)} | folds | _without_none(found)
    return whole | {"versions": software_versions("cvxpy", "torch")}


def software_versions(*further: str) -> dict[str, str]:
    """Return the versions of the plugins, of Python, and of the libraries that figures depend on."""
    plugins = {entry.plugin.name: entry.plugin.version for entry in installed().entries.values()}
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn", *further)}
    return plugins | {"python": platform.python_version()} | libraries


def record(result: Result, every: Sequence[Result], metric: Metric) -> dict[str, Any]:
    """Record one model's figures by one metric in JSON's types. `every` result ends with the baseline."""
    name, scores = metric.name, result.scores[metric.name]
    recall = {label: share for label, (_, share) in result.recall().items()}
    gains, others = result.gains(name).items(), [one for one in every if one is not result]
    by_view = {view: {key: one and one.record() for key, one in found.items()} for view, found in gains}
    found: dict[str, Any] = {"spec": result.model.name, "metric": name} | as_texts(metric.subject)
    found |= {"pooled": bool(scores.scoring.pooled_because), **_figures(scores)}
    found["fit_seconds"] = result.fit_seconds
    found["baseline"] = {"spec": every[-1].title, **_figures(every[-1].scores[name])}
    found["differences"] = {one.title: scores.less(one.scores[name]).record() for one in others}
    optional = {"vary": result.model.varied, "recall": recall, "by_view": by_view}
    found |= {key: value for key, value in optional.items() if value}
    return _without_none(found | {"p_value": result.p_values.get(name)})


def record_scores(scores: Scores) -> dict[str, Any]:
    """Record a score with its interval and, if it is a mean over several targets, each one's `by_target`."""
    each = {name: one.record() for name, one in scores.by_target.items()}
    sites = {str(name): one.estimate.record() for name, one in scores.by_site.items()}
    return scores.estimate.record() | {
        key: own for key, own in (("by_target", each), ("by_site", sites)) if own
    }


def as_texts(labels: Mapping[str, Any]) -> dict[str, str]:
    """Write the user's labels as text, which any file can hold."""
    return {key: str(label) for key, label in labels.items()}


def flatten(record: dict[str, Any], run: Contender) -> dict[str, Any]:
    """Turn a record into a row of a CSV file."""
    fixed = [f"{path}={written(value)}" for path, value in run.overrides.items() if path not in run.varied]
    nested = ("differences", "recall", "by_target", "by_site", "by_view", "p_value")
    return {
        "spec": run.name,
        **{path: written(value) for path, value in run.varied.items()},
        **{key: record[key] for key in ("metric", "mean", "std", "scores", "fit_seconds")},
        **dict(zip(("low", "high"), record["interval"], strict=True)),
        "baseline": record["baseline"]["mean"],
        **{key: written(record[key]) for key in nested if key in record},
        "set": "; ".join(fixed),
        "pooled": record["pooled"],
    }


def digest(data: Dataset) -> str:
    """Hash the values as they were read, so that saving the file another way does not change the hash."""
    by_row = (data.y, data.times, data.group_codes, data.is_test)
    columns = [None if one is None else np.asarray(one).tolist() for one in by_row]
    columns += [[one] for one in (data.order, data.horizon) if one is not None]
    columns += [["positive", data.positive]] * (data.positive is not None)
    columns += [] if data.sites is None else [pd.factorize(data.sites)[0].tolist()]
    cohort = [] if data.cohort is None else [_contents(data.cohort)]
    text = json.dumps([_contents(data.views), *columns, *cohort], default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def _contents(views: Views) -> dict[str, Any]:
    return {name: [view.form, *_fingerprints(view)] for name, view in views.items()}


def _fingerprints(view: Any) -> list[Any]:
    if isinstance(view, Pairwise):
        return [fingerprint(view.matrix.values), view.positions.tolist()]
    if isinstance(view, Objects):
        items = (graph_fields(item) if is_graph(item) else item for item in view.items)
        return [[getattr(item, "tolist", item.__str__)() for item in items]]
    if is_sparse(view.data):
        return [fingerprint(one[None]) for one in (view.data.data, view.data.indices, view.data.indptr)]
    frame = pd.DataFrame(view.data)
    texts = frame.select_dtypes(exclude="number").to_csv(index=False, header=False, lineterminator="\n")
    numbers = frame.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    return [fingerprint(numbers.reshape(1, -1)), texts]


def _figures(scores: Scores) -> dict[str, Any]:
    std, *values = (None if np.isnan(one) else float(one) for one in (scores.values.std(), *scores.values))
    return record_scores(scores) | {"std": std, "scores": values}


def _without_none(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
