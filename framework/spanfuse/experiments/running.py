"""`run_experiment`: from an experiment's file to its table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.core.notes import collected, note, warn
from spanfuse.core.progress import Progress, progress_for
from spanfuse.errors import DataError, SpanfuseError, SpecError
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.evaluating import check_contender, plan_comparison
from spanfuse.evaluation.folds import seeds_of
from spanfuse.evaluation.metrics import is_for_another_task
from spanfuse.evaluation.models import Run
from spanfuse.evaluation.result import Evaluation
from spanfuse.experiments.plan import Plan
from spanfuse.experiments.store import Store
from spanfuse.experiments.table import Experiment
from spanfuse.io.reading import read
from spanfuse.specs.idle import refuse_idle


def run_experiment(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    *,
    results: str | os.PathLike[str] | None = None,
    backend: str | Mapping[str, Any] = "numpy",
    verbose: bool | Progress = False,
) -> Experiment:
    """Run every spec, ablation and sweep of an experiment on every data set.

    With a Dask client active, each data set's fits are spread over its cluster.

    Parameters
    ----------
    experiment : path or dict
        With the keys `data` and `specs`, and optionally `ablations`, `sweep`, `metrics`, `seeds` and `cv`.
    results : path, optional
        The folder that keeps finished fits, so that the same call goes on from them. For the file `NAME.yaml`
        it is by default `NAME.results` beside it. For a dict, nothing is kept by default.
    backend, verbose
        As in `evaluate`.

    Returns
    -------
    Experiment

    Examples
    --------
    >>> from spanfuse import run_experiment
    >>> found = run_experiment({"data": ["diabetes", "wine"], "specs": ["svc", "knn"]})
    >>> found.to_frame().shape[0]
    6
    """
    file = None if isinstance(experiment, Mapping) else Path(experiment)
    folder, store = (
        file.parent if file else Path(),
        Path(results) if results else file and file.with_suffix(".results"),
    )
    with collected() as notes:
        plan = Plan.of(experiment)
        pairs = list(plan.runs(folder, backend))
        runs, comparers = [replace(run, is_vetted=True) for run, _ in pairs], {}
        # Every file is read before the first fit, so that a slip shows at once.
        for name, arguments in plan.data_sets(folder).items():
            note(f"{name}:")
            data = read(**arguments)
            metrics = [one for one in plan.metrics if not is_for_another_task(one, data.task)]
            if plan.metrics and not metrics:
                raise DataError(f"{name}: none of the experiment's metrics is for {data.task}.")
            comparers[name] = plan_comparison(
                data, metrics, plan.cv, seeds_of(plan.seeds, 0), progress_for(verbose)
            )
        cases = [(one.data.task, one.data.views.forms) for one in comparers.values()]
        for run in (run for run, whole in pairs if whole is None):
            refuse_idle(run.source, run.overrides, cases)
        if store is not None:
            store.mkdir(parents=True, exist_ok=True)
        found = {name: _evaluated(name, one, runs, Store(store, one)) for name, one in comparers.items()}
        for run, whole in pairs:
            if whole is not None and _predict_alike(run.title, whole, list(found.values())):
                warn(f"the ablation {run.title!r} changed nothing: it predicts just as {whole!r} does.")
    return Experiment(
        found, [run.title for run in runs], {run.title: whole for run, whole in pairs if whole}, notes
    )


def _evaluated(name: str, comparer: Comparison, runs: Sequence[Run], store: Store) -> Evaluation:
    attempts: list[Run] = []
    failures = []
    for run in runs:
        try:
            check_contender(run, comparer.data)
            attempts.append(run)
        except SpecError as error:
            failures.append(str(error))
    tested = {one.title: store.read(one) for one in attempts}
    waiting = [one for one in attempts if tested[one.title] is None]
    note(f"{name}: {len(waiting)} of {len(attempts)} models are still to be fitted")
    for at, result in comparer.predict(waiting):
        if isinstance(result, SpanfuseError):
            failures.append(str(result))
        else:
            store.write(waiting[at], result)
            tested[waiting[at].title] = result
    for failure in failures:
        warn(f"{name}: {failure}")
    entries = [comparer.score(one, own) for one in attempts if (own := tested[one.title])]
    if not entries:
        raise SpanfuseError(f"{name}: no model could be fitted.")
    return Evaluation(entries, comparer.baseline(), failures)


def _predict_alike(one: str, other: str, evaluations: Sequence[Evaluation]) -> bool:
    by_title = [{one.title: one.predictions for one in found._results} for found in evaluations]
    folds = [
        pair
        for own in by_title
        if {one, other} <= own.keys()
        for pair in zip(own[one], own[other], strict=True)
    ]
    return bool(folds) and all(
        np.array_equal(left.predictions, right.predictions)
        and np.array_equal(np.asarray(left.probabilities), np.asarray(right.probabilities))
        for left, right in folds
    )
