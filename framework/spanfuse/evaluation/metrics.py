"""From the user's `metrics` argument to the metrics of a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names

from spanfuse.errors import DataError, choices, option
from spanfuse.inputs.dataset import Dataset
from spanfuse.tasks.base import Task
from spanfuse.tasks.metrics.assessor import Assessor
from spanfuse.tasks.metrics.metric import Metric
from spanfuse.tasks.registry import EVERY_TASK


def assessor_for(data: Dataset, metrics: Sequence[Metric] = ()) -> Assessor:
    """Return what scores predictions of this data's target."""
    return data.task.assessor(data.y, data.study, data.is_test, metrics)


def metrics_for(given: Any, data: Dataset) -> list[Metric]:
    """Make metrics of names, scikit-learn's scorers, or functions of truth and prediction, or of a dict."""
    if isinstance(given, Mapping):
        return [replace(_make_metric(one, data), name=str(name)) for name, one in given.items()]
    given = given or next(iter(data.task.assessor.names))
    listed = given if isinstance(given, list | tuple) else [given]
    each = [part for one in listed for part in (one.split(",") if isinstance(one, str) else [one])]
    found: dict[str, Metric] = {}
    for one in each:
        metric = _make_metric(one, data)
        # A name that is given twice is one metric, but two functions may well have one name.
        titles = (metric.name + f" ({at})" * (at > 1) for at in count(1))
        name = next(title for title in titles if title not in found or isinstance(one, str))
        found[name] = replace(metric, name=name)
    return list(found.values())


def ranking_metrics(given: Any, data: Dataset) -> list[Metric]:
    """Do as `metrics_for`, but refuse a metric that is not better in one direction."""
    metrics = metrics_for(given, data)
    for one in (one for one in metrics if one.ideal is not None):
        raise DataError(
            f"{one.name} is best at {one.ideal:g}, so it cannot rank models. A plain `evaluate` takes it."
        )
    return metrics


def is_for_another_task(name: str, task: Task) -> bool:
    """Whether only other tasks have a metric of this name. A scorer of scikit-learn's serves a family."""
    owners = [one for one in EVERY_TASK.values() if name in one.assessor.names]
    is_shared = name in get_scorer_names() and task.family in [one.family for one in owners]
    return bool(owners) and name not in task.assessor.names and not is_shared


def _make_metric(given: Any, data: Dataset) -> Metric:
    assessor = assessor_for(data)
    if callable(given):
        function = getattr(given, "_score_func", getattr(given, "func", given))
        return assessor.wrap(given, getattr(function, "__name__", "score"))
    if not isinstance(given, str):
        raise DataError(f"{option('metrics')} takes names, scorers or functions, not {given!r}.")
    if (name := given.strip().lower().replace("-", "_")) in assessor.names:
        return assessor.metric(name)
    if assessor.estimator_type and name in get_scorer_names() and not is_for_another_task(name, data.task):
        return assessor.wrap(get_scorer(name), name)
    others = " Or a scorer of scikit-learn's." if assessor.estimator_type else ""
    raise DataError(
        f"{option('metrics')}: {data.task} has no metric {name!r}. {choices(name, assessor.names)}{others}"
    )
