"""`run_experiment`: from an experiment's file to its table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.core.notes import collected, note, warn
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.progress import Progress, progress_for
from spanfuse.errors import DataError, SpanfuseError, SpecError, choices
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.evaluating import check_contender, plan_comparison
from spanfuse.evaluation.folds import folds_of, seeds_of
from spanfuse.evaluation.learning_curves import with_training_rows
from spanfuse.evaluation.models import Run, with_task_of
from spanfuse.evaluation.result import Evaluation
from spanfuse.experiments.curves import Point
from spanfuse.experiments.plan import DataPlan, Plan
from spanfuse.experiments.table import Experiment
from spanfuse.experiments.variations import VARIATIONS, single_splits
from spanfuse.inputs.dataset import Dataset
from spanfuse.runtime.registry import installed
from spanfuse.specs.idle import refuse_idle
from spanfuse.tasks.metrics.assessor import Predictions
from spanfuse.tuning.code import code_digest, plugin_code
from spanfuse.tuning.searched import SearchedRun
from spanfuse.tuning.store import Trial, TrialStore, describe_setup, hash_json


def run_experiment(
    experiment: str | os.PathLike[str] | Mapping[str, Any],
    *,
    results: str | os.PathLike[str] | None = None,
    folder: str | os.PathLike[str] | None = None,
    only: str | Sequence[str] = (),
    backend: str | Mapping[str, Any] = "numpy",
    verbose: bool | Progress | None = None,
) -> Experiment:
    """Run every spec, ablation and sweep of an experiment on every data set.

    With a Dask client active, each data set's fits are spread over its cluster.

    Parameters
    ----------
    experiment : path, name or dict
        A YAML file, a shipped experiment such as "askf-paper", or a dict. It has the keys `data` and `specs`,
        and optionally `ablations`, `sweep`, `curves`, `metrics`, `seeds`, `cv` and `trials`. In a dict, a
        data set may also be `(X, y)`, `(X, y, groups)` or what `read` returned, a spec any estimator with
        scikit-learn's interface, and a metric a function.
    results : path, optional
        The folder that keeps finished fits, so that the same call goes on from them. For the file `NAME.yaml`
        it is by default `NAME.results` beside it, and for a shipped experiment in the working folder. For a
        dict, nothing is kept by default.
    folder : path, optional
        Where the paths of the data start. By default the file's folder, or else the working folder.
    only : str or list of str, optional
        Run just the data sets whose names hold these words, such as "Table 4".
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
    home = file.parent if file else Path()
    kept = Path(results) if results else file and file.with_suffix(".results")
    with collected() as notes:
        plan, data_folder = Plan.of(_find(file) if file else experiment), Path(folder or home)
        sets = plan.at_hand([only] if isinstance(only, str) else only, data_folder)
        # Data sets with the same specs have the same models, which are built once.
        variants = {repr((one.specs, one.overrides)): one for one in sets.values()}
        built = {key: list(plan.runs(one, home, backend)) for key, one in variants.items()}
        pairs = {name: built[repr((one.specs, one.overrides))] for name, one in sets.items()}
        # Every file is read before the first fit, so that a slip shows at once.
        comparisons: dict[Point, Comparison] = {}
        for name, one in sets.items():
            note(f"{name}:")
            data = with_task_of([run for run, _ in pairs[name]], plan.read(one, data_folder))
            comparisons |= _plan_points(name, plan, one, data, progress_for(verbose))
            _check_published(name, one, [run.title for run, _ in pairs[name]])
        for own in built.values():
            read = (comparisons[Point(name)].data for name in sets if pairs[name] is own)
            cases = [(data.task.family, data.views.forms) for data in read]
            for spec in (run for run, whole in own if whole is None and isinstance(run, Run)):
                refuse_idle(spec.source, spec.overrides, cases)
        if kept is not None:
            kept.mkdir(parents=True, exist_ok=True)
        found = {
            point: _evaluate(str(point), one, [run for run, _ in pairs[point.data]], plan, kept)
            for point, one in comparisons.items()
        }
        wholes = {run.title: whole for own in built.values() for run, whole in own}
        for title, whole in wholes.items():
            if whole is not None and _predict_alike(title, whole, found.values()):
                warn(f"the ablation {title!r} changed nothing: it predicts just as {whole!r} does.")
    evaluations = {name: found.pop(Point(name)) for name in sets}
    against = {title: whole or next(iter(wholes)) for title, whole in wholes.items()}
    return Experiment(evaluations, against, notes, found, {name: one.published for name, one in sets.items()})


def _find(file: Path) -> Path:
    """Return the user's own file, or else the shipped experiment of that name."""
    shipped = installed().experiments
    if file.is_file():
        return file
    if str(file) not in shipped:
        raise SpecError(
            f"There is no file or shipped experiment {str(file)!r}. {choices(str(file), shipped)}"
        )
    return Path(shipped[str(file)].item)


def _plan_points(
    name: str, plan: Plan, own: DataPlan, data: Dataset, progress: Progress
) -> dict[Point, Comparison]:
    """Return the comparison on a data set as it is, and at each point of the curves."""
    seeds, metrics = seeds_of(plan.seeds, 0), plan.metrics_for(data)
    try:
        if plan.metrics and not metrics:
            raise DataError(f"none of the experiment's metrics is for {data.task}.")
        folds = (
            partial(single_splits, data, own.test_rows, seeds)
            if own.test_rows
            else partial(folds_of, data, plan.cv, seeds)
        )
        whole = plan_comparison(data, metrics, folds, True, progress)
        whole = with_training_rows(whole, own.training_rows) if own.training_rows else whole
        points = [Point(name, sweep, value) for sweep, values in plan.curves for value in values]
        return {Point(name): whole} | {one: VARIATIONS[one.sweep](whole, one.value) for one in points}
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def _check_published(name: str, own: DataPlan, titles: Sequence[str]) -> None:
    for title in own.published.keys() - titles:
        raise SpecError(
            f"{name}: a figure is published for {title!r}, which is no model. {choices(title, titles)}"
        )


@sharing_pairs()
def _evaluate(
    name: str, comparison: Comparison, runs: Sequence[Contender], plan: Plan, folder: Path | None
) -> Evaluation:
    """Score the models on one data set. Each has a store, which is named by all that it depends on."""
    setup = describe_setup(comparison, {"probabilities": comparison.assessor.needs_probabilities})
    found, waiting, failures = {}, [], []
    for run in runs:
        run = replace(run, is_vetted=True) if isinstance(run, Run) else run
        try:
            check_contender(run, comparison.data)
        except SpecError as error:
            failures.append(f"{name}: {error}")
            continue
        if isinstance(run, Run):
            aim = plan.metrics_for(comparison.data, 1)
            run = SearchedRun.if_declared(run, comparison.data, plan.trials, aim)
        if isinstance(run, SearchedRun):
            note(f"{name}: {run.title} tries up to {run.trials} settings of its search inside each fold")
        own = setup | (_describe(run) if folder else {})
        store = TrialStore(path=folder and folder / f"{hash_json(own)[:32]}.json", setup=own)
        with suppress(DataError):  # The model of a damaged file is fitted again.
            store.resume()
        if store.trials:
            found[run.title] = [_restore(*fold) for fold in store.trials[0].predictions]
        else:
            waiting.append((run, store))
    note(f"{name}: {len(waiting)} of {len(waiting) + len(found)} models are still to be fitted")
    for at, folds in comparison.predict([run for run, _ in waiting]):
        run, store = waiting[at]
        if isinstance(folds, SpanfuseError):
            failures.append(f"{name}: {folds}")
        else:
            store.add(Trial(predictions=[[np.asarray(part).tolist() for part in fold] for fold in folds]))
            found[run.title] = folds
    results = {run.title: comparison.score(run, found[run.title]) for run in runs if run.title in found}
    return Evaluation._of(results, failures, comparison.baseline())


def _describe(model: Contender) -> dict[str, Any]:
    """Return all that a model's predictions depend on, besides the rows."""
    if not isinstance(model, Run):
        return {"estimator": {"sha256": code_digest(model.source)}}
    arguments = {name: one for name, one in model.arguments.items() if name != "backend" and one is not None}
    found = {"spec": model.settings(), **plugin_code(model.built)}
    found |= {"arguments": code_digest(arguments)} if arguments else {}
    return found | ({"search": model.search_setup()} if isinstance(model, SearchedRun) else {})


def _restore(predictions: list[Any], probabilities: Any, seconds: float) -> Predictions:
    return Predictions(np.array(predictions), probabilities and np.array(probabilities), seconds)


def _predict_alike(title: str, other: str, evaluations: Iterable[Evaluation]) -> bool:
    """Tell whether two models have the same predictions on every data set to which both were fitted."""
    found = ([one for one in own._results if one.title in (title, other)] for own in evaluations)
    pairs = [[one.join_folds()[1] for one in pair] for pair in found if len(pair) == 2]
    return bool(pairs) and all(all(map(np.array_equal, *pair)) for pair in pairs)
