"""`tune`: from the data to the winner and its score."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.contracts.objective import Loss
from spanfuse.core.arrays import Floats
from spanfuse.core.notes import collected, note
from spanfuse.core.progress import Progress, progress_for
from spanfuse.errors import DataError, SpanfuseError, SpecError, counted, option
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.folds import folds_of, kind_of
from spanfuse.evaluation.metrics import metrics_for
from spanfuse.evaluation.models import Run, contenders, declared_task, study_for
from spanfuse.evaluation.records import digest
from spanfuse.evaluation.split_warnings import warn_of_leaks
from spanfuse.inputs.dataset import Dataset
from spanfuse.persistence.outputs import check_outputs
from spanfuse.specs.writing import written
from spanfuse.tuning.result import Tuning, save_winner
from spanfuse.tuning.rows import divided
from spanfuse.tuning.search import Searcher
from spanfuse.tuning.study import TrialLog, claimed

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
    verbose: bool | Progress = False,
) -> Tuning:
    """Search a spec's settings by cross-validation, and score the winner on rows that were set aside.

    It needs the extra `tune`.

    Parameters
    ----------
    spec : str, path, dict, Classifier or Regressor
        Its `search` says what to try. Without one, its components' own ranges are searched.
    X, y, cv, groups, times, task, positive, horizon, class_weight, backend, random_state, verbose
        As in `evaluate`.
    trials : int, optional
        How many in all. By default 30, unless there is a time limit.
    time_limit : float, optional
        In seconds. The search ends with the trial that passes it.
    metric : name, scorer or function, optional
        What the search aims at. By default accuracy or R².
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
    if (
        (trials is not None and trials < 1)
        or not 0 <= (time_limit or 0) < math.inf
        or not 0 < (hold_out or 0.2) <= 0.5
    ):
        raise DataError(
            "A search takes at least 1 trial, a finite time limit, and holds out at most half the rows."
        )
    file, winner = (None if one is None else Path(one) for one in (study, output))
    with collected() as notes:
        run, *others = contenders(spec, class_weight=class_weight, backend=backend)
        if others or not isinstance(run, Run):
            raise SpecError(
                "`tune` takes one spec. To search a scikit-learn estimator, make it a spec's head."
            )
        if overrides:
            run = Run.of(run.source, {**run.overrides, **overrides}, None, run.name, **run.arguments)
        data = Dataset.of(X, y, groups, times, test, task or declared_task(spec))
        data = study_for(spec, data, positive, makes_folds=True, horizon=horizon)
        run.check(data)
        space, seed = run.space().for_views(data.views.forms), int(random_state or 0)
        check_outputs([file, winner], space.files())
        aim, *further = metrics_for(metric or _own_loss(run, data), data)
        if further:
            raise DataError(
                f"A search aims at one {option('metrics')}. Score its winner by others with `evaluate`."
            )
        searched, whole = divided(data, hold_out, seed)
        final = Comparison(whole, folds_of(whole, 2, [seed]), [aim], progress_for(verbose))
        inner = Comparison(searched, folds_of(searched, cv, [seed]), [aim], survives_any_error=True)
        for comparer in (final, inner):
            warn_of_leaks(comparer.data, comparer.folds, isinstance(cv, int | str))
        # Rows that the metric cannot score show here, and not after the search.
        _, baseline = inner.baseline(), final.baseline()
        searcher = Searcher(run, space, inner, seed)
        with nullcontext() if file is None else claimed(file):
            record = TrialLog.opened(file, _setup(data, searcher, final))
            _search(
                searcher, record, file, trials or (_USUAL_TRIALS if time_limit is None else None), time_limit
            )
        best = record.ranked(aim.is_loss)[0]
        if winner is not None:
            save_winner(winner, searcher, best, len(record.trials))
            note(f"Saved {winner}")
        return replace(Tuning._of(searcher, record.trials, best, final, baseline), notes=notes)


def _own_loss(run: Run, data: Dataset) -> dict[str, Any] | None:
    """By R², a search would turn a model of a quantile into one of the mean."""
    loss = getattr(run.built.head, "loss", None)
    if data.task != "regression" or not isinstance(loss, Loss) or loss.name == "squared":
        return None

    def mean_loss(truth: Floats, predicted: Floats) -> float:
        outputs = np.log(predicted.clip(min=1e-300)) if loss.link == "log" else predicted
        scaled = loss.scaled_to(truth[:, None], np.ones(len(truth)))
        return float(np.mean(scaled.evaluated(outputs[:, None], truth[:, None])))

    return {f"{loss.name}_loss": mean_loss}


def _search(
    searcher: Searcher, study: TrialLog, file: Path | None, n_trials: int | None, time_limit: float | None
) -> None:
    comparer = searcher.comparer
    note(f"The search sees the training rows only, in {len(comparer.folds)} {kind_of(comparer.data)} folds")
    note(f"In the search, {comparer.scorings[searcher.metric.name].method.partition(';')[0]}")
    for path, values in searcher.space.written().items():
        note(f"  {path}: {written(values)}")
    if study.trials:
        note(f"Resuming {file}, which has {counted(len(study.trials), 'finished trial')}")
    try:
        searcher.fill(study, file, n_trials, time_limit)
    except KeyboardInterrupt:
        note(f"Interrupted after {counted(len(study.trials), 'finished trial')}. The same command goes on.")
        raise
    if all(trial.error is not None for trial in study.trials):
        cause, times = Counter(trial.error for trial in study.trials).most_common(1)[0]
        kept = f"\nThey are kept in {file}. Delete it to try them again." if file else ""
        raise SpanfuseError(f"Every trial failed, {times} of the {len(study.trials)} with: {cause}{kept}")


def _setup(data: Dataset, searcher: Searcher, final: Comparison) -> dict[str, Any]:
    weights, (scoring,) = searcher.run.arguments.get("class_weight"), searcher.comparer.scorings.values()
    return {
        "data": {"sha256": digest(data)},
        "spec": searcher.run.settings(),
        "search space": searcher.space.written(),
        "metric": scoring.metric.name,
        "class weights": list(weights.values()) if isinstance(weights, dict) else weights,
        "folds": len(searcher.comparer.folds),
        **({"pooled scores": True} if scoring.pooled_because else {}),
        "seed": searcher.seed,
        "held-out rows": len(final.folds[0].test),
    }
