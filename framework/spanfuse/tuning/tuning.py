"""`tune`: from the data to the winner and its score."""

import math
import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.contracts.objective import Loss
from spanfuse.core.arrays import Floats
from spanfuse.core.notes import collected, note
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.progress import Progress, progress_for
from spanfuse.core.reuse import FIT_COPIES, reusing
from spanfuse.errors import DataError, SpanfuseError, SpecError
from spanfuse.evaluation.comparison import Comparison, Result
from spanfuse.evaluation.folds import folds_of
from spanfuse.evaluation.metrics import metrics_for, ranking_metrics
from spanfuse.evaluation.models import Run, contenders, declared_task, study_for
from spanfuse.evaluation.records import digest
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.split_warnings import warn_of_leaks
from spanfuse.inputs.dataset import Dataset
from spanfuse.persistence.outputs import check_outputs
from spanfuse.specs.space import Space
from spanfuse.tuning.code import plugin_code
from spanfuse.tuning.result import Tuning, save_winner
from spanfuse.tuning.rows import divide_rows
from spanfuse.tuning.search import Searcher
from spanfuse.tuning.store import TrialStore, claimed, describe_setup

_USUAL_TRIALS = 30


def tune(
    spec: Any,
    X: Any,
    y: Any = None,
    *,
    trials: int | None = None,
    time_limit: float | None = None,
    metric: Any = None,
    cv: Any = 5,
    hold_out: float | None = None,
    groups: Any = None,
    times: Any = None,
    test: Any = None,
    overrides: Mapping[str, Any] | None = None,
    study: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    task: str | None = None,
    positive: Any = None,
    horizon: float | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    backend: str | Mapping[str, Any] = "numpy",
    random_state: int = 0,
    verbose: bool | Progress | None = None,
) -> Tuning:
    """Search a spec's settings by cross-validation, and score the winner on rows that were set aside.

    It needs the extra `tune`.

    Parameters
    ----------
    spec : str, path, dict, Classifier, Regressor or Survival
        Its `search` says what to try. Without one, its components' own ranges are searched.
    X, y, cv, groups, times, task, positive, horizon, class_weight, backend, random_state, verbose
        As in `evaluate`.
    trials : int, optional
        How many in all. By default 30, unless there is a time limit.
    time_limit : float, optional
        In seconds. The search ends with the trial that passes it.
    metric : name, scorer or function, optional
        What the search aims at. The default is that of `evaluate`, or a regression head's own loss.
    hold_out : float, optional
        The share of the rows that is set aside, by default 0.2.
    test : (X, y) or Dataset, optional
        An external cohort to score the winner on, so that no row is set aside.
    overrides : dict, optional
        Settings to fix, by path. They are not searched.
    study : path, optional
        A file that keeps each finished trial. The same call then goes on from there.
    output : path, optional
        Where to write the winner as a YAML spec.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from spanfuse import Classifier, read, tune
    >>> data = read("wine")
    >>> best = tune("svc", data, trials=5)
    >>> model = Classifier(best.spec).fit(data.X, data.y)
    """
    is_time_valid = 0 <= (time_limit or 0) < math.inf
    if (trials is not None and trials < 1) or not is_time_valid or not 0 < (hold_out or 0.2) <= 0.5:
        raise DataError("A search needs at least 1 trial, a finite time limit and at least half the rows.")
    file, winner = (None if one is None else Path(one) for one in (study, output))
    with collected() as notes, sharing_pairs():
        run, *others = contenders(spec, class_weight=class_weight, backend=backend)
        if others or not isinstance(run, Run):
            raise SpecError("`tune` takes one spec. A scikit-learn estimator can be a spec's head.")
        if overrides:
            run = Run.of(run.source, {**run.overrides, **overrides}, None, run.name, **run.arguments)
        data = Dataset.of(X, y, groups, times, test, task or declared_task(spec))
        data = study_for(spec, data, positive, makes_folds=True, horizon=horizon)
        run.check(data)
        space, seed = run.space().for_views(data.views.forms), int(random_state or 0)
        check_outputs([file, winner], space.files())
        aim, *further = ranking_metrics(metric := metric or _own_loss(run, data), data)
        if further:
            raise DataError("A search aims at one metric. Score its winner by others with `evaluate`.")
        searched, whole = divide_rows(data, hold_out, seed)
        final = Comparison(whole, folds_of(whole, 2, [seed]), [aim], progress_for(verbose))
        if data.is_test is not None:
            # The test rows' censoring and entries say nothing of how to weigh the search's rows.
            own = replace(searched, study=replace(searched.study, horizon=aim.horizon))
            (aim,) = metrics_for(metric, own)
        inner = Comparison(searched, folds_of(searched, cv, [seed]), [aim], survives_any_error=True)
        for comparison in (final, inner):
            warn_of_leaks(comparison.data, comparison.folds, isinstance(cv, int | str))
        # Rows that the metric cannot score show here, and not after the search.
        _, baseline = inner.baseline(), final.baseline()
        store = TrialStore(path=file, setup=describe_setup(inner, _settings(run, space, data, inner, final)))
        searcher = Searcher(run, space, inner, store)
        room = reusing(data.views.shape, FIT_COPIES * len(inner.folds))
        with nullcontext() if file is None else claimed(file), room:
            store.resume()
            limits = (trials or _USUAL_TRIALS, math.inf) if time_limit is None else (trials, time_limit)
            searcher.fill(*limits)
        if winner is not None:
            save_winner(winner, searcher)
            note(f"Saved {winner}")
        return Tuning(searcher, _judge_winner(searcher, baseline), notes)


def _judge_winner(searcher: Searcher, baseline: Result) -> Evaluation:
    """Score the winner and the untouched spec on the held-out rows, on which the baseline was scored."""
    tuned, untouched = searcher.model_at(searcher.best.params, "tuned"), searcher.model_at({}, "untouched")
    is_untouched = searcher.best.params == searcher.space.untouched
    results, failures = baseline.comparison.run([tuned] if is_untouched else [tuned, untouched])
    if "tuned" not in results:
        raise SpanfuseError(failures[0])
    if is_untouched:
        results["untouched"] = replace(results["tuned"], model=untouched)
    return Evaluation._of(results, failures, baseline)


def _own_loss(run: Run, data: Dataset) -> dict[str, Any] | None:
    """Return a regression head's loss as a metric. By R², a search would turn a quantile into the mean."""
    loss = getattr(run.built.head, "loss", None)
    if data.task != "regression" or not isinstance(loss, Loss) or loss.name == "squared":
        return None

    def mean_loss(truth: Floats, predicted: Floats) -> float:
        predictions, targets = (one.reshape(len(truth), -1) for one in (predicted, truth))
        return loss.mean_over(predictions, targets, np.ones(len(truth)))

    return {f"{loss.name}_loss": mean_loss}


def _settings(run: Run, space: Space, data: Dataset, inner: Comparison, final: Comparison) -> dict[str, Any]:
    """Name what a user may have changed since a study was begun."""
    weights = run.arguments.get("class_weight")
    return {
        "data": {"sha256": digest(data)},
        "spec": run.settings(),
        **plugin_code(run.built),
        "search space": space.written(),
        "metric": inner.metrics[0].name,
        "class weights": list(weights.values()) if isinstance(weights, dict) else weights,
        "folds": len(inner.folds),
        "seed": inner.folds[0].seed,
        "held-out rows": len(final.folds[0].test),
    }
