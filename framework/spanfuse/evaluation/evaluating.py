"""`evaluate`: models compared on the same folds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from spanfuse.core.notes import collected, note
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.progress import Progress, progress_for
from spanfuse.data.absence import absences
from spanfuse.data.sequences import Sequences
from spanfuse.errors import DataError, SpecError, option
from spanfuse.evaluation.by_view import clinical_baseline, parts_of, run_by_view
from spanfuse.evaluation.comparison import Comparison
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.folds import folds_of, seeds_of
from spanfuse.evaluation.intervals import Fold
from spanfuse.evaluation.metrics import metrics_for, ranking_metrics
from spanfuse.evaluation.models import contenders, declared_task, study_for, with_task_of
from spanfuse.evaluation.permutations import with_p_values
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.split_warnings import warn_of_confounding, warn_of_leaks
from spanfuse.inputs.dataset import Dataset


def evaluate(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    metrics: Any = None,
    cv: Any = None,
    repeats: int | Sequence[int] = 1,
    groups: Any = None,
    sites: Any = None,
    times: Any = None,
    test: Any = None,
    by_view: bool = False,
    permutations: int = 0,
    task: str | None = None,
    positive: Any = None,
    horizon: float | None = None,
    clinical: str | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    backend: str | Mapping[str, Any] = "numpy",
    random_state: int = 0,
    verbose: bool | Progress | None = None,
) -> Evaluation:
    """Compare models with each other and with a baseline, on the same folds and with 95% intervals.

    Parameters
    ----------
    models : spec, estimator, list, or dict by name
        A spec is a name, a YAML path or a dict. Another library's estimator gets the views side by side,
        with gaps filled and categories coded inside each fold.
    X : array, DataFrame, Views, or Dataset
        The features. What `read` returned brings its own target, groups, times and fixed split.
    y : array
        Labels or numbers, with a column for each of several targets, or a follow-up as for `Survival`.
    metrics : name, scorer, function, list, or dict by name, optional
        By default accuracy, the Hamming loss, R² or Harrell's C. Any of scikit-learn's scorers works, by name
        too. A function takes the truth and the predictions. It is a loss if it is lower for right ones.
    cv : int, "loo", "logo", splitter, or pairs of positions
        The folds. A number gives shuffled ones, stratified by class or event, or with `times` blocks.
        By default there are five or, with `sites`, one for each site. Models that cluster are by default
        fitted to all rows without `y`, and scored against it.
    repeats : int or list of int
        How many seeds to repeat it all with, or the seeds.
    groups : array, optional
        No fold parts a group's rows, and intervals count groups.
    sites : array, optional
        Each row's hospital or study. Each is left out in turn, and the score is their random-effects summary.
    times : array, optional
        No fold trains on rows that are later than its test rows.
    test : (X, y) or Dataset, optional
        An external cohort to test on, in place of folds.
    by_view : bool
        Whether to refit with each view alone and with each left out.
    permutations : int
        How many shuffles of the target to make for a p-value. Each costs a whole cross-validation.
    task : "classification", "regression" or "survival", optional
        By default that of an estimator among the models, or else it follows from `y`.
    positive : label, optional
        Of two classes, the one that metrics such as precision and recall are for. By default it is the later
        in their order, unless that is a word such as "control". Of several causes, the one that is scored:
        by default the first.
    horizon : float, optional
        In survival, the time up to which all metrics but Harrell's C score. By default, about when a fifth of
        the rows are still followed.
    clinical : str, optional
        The view on which a linear model is a second baseline. By default, one named "clinical".
    class_weight, backend
        For the specs among the models, as in `Classifier`.
    random_state : int
        Seeds the folds, and each model that has no seed of its own.
    verbose : bool, optional
        Whether to show progress. By default a terminal or a notebook gets it after five seconds.

    Returns
    -------
    Evaluation
        A model that cannot be fitted is left out with a warning, unless none can.

    Examples
    --------
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from spanfuse import evaluate, read
    >>> models = {"svc": "svc", "mine": RidgeClassifier()}
    >>> result = evaluate(models, read("wine"), metrics=["accuracy", "mcc"])
    >>> result.to_frame().shape[0]
    6
    """
    with collected() as notes, sharing_pairs():
        entrants = contenders(models, class_weight=class_weight, backend=backend)
        data = Dataset.of(X, y, groups, times, test, task or declared_task(models), sites=sites)
        data = with_task_of(entrants, data)
        makes_folds = isinstance(cv, int | str | None)
        data = study_for(models, data, positive, makes_folds, horizon=horizon, clinical=clinical)
        seeds = seeds_of(repeats, int(random_state or 0))
        if permutations < 0 or permutations is True:
            raise DataError(f"{option('permutations')} takes a number of shuffles, not {permutations}.")
        splits = partial(folds_of, data, cv, seeds)
        comparison = plan_comparison(
            data, metrics, splits, makes_folds, progress_for(verbose), bool(by_view or permutations)
        )
        for model in entrants:
            check_contender(model, data)
        # What can be refused is refused before the first fit.
        references, parts = clinical_baseline(data), by_view and parts_of(data)
        baseline = comparison.baseline()
        scored = run_by_view(comparison, entrants, parts) if parts else comparison.run(entrants)
        found = Evaluation._of(*scored, baseline)
        results = [*found._results, *comparison.run_or_warn(references).values()]
        if permutations:
            folds = partial(folds_of, cv=cv, seeds=seeds) if makes_folds else lambda _: comparison.folds
            results = with_p_values(results, permutations, folds)
    return replace(found, _results=results, notes=notes)


def plan_comparison(
    data: Dataset,
    metrics: Any,
    folds: Callable[[], Iterable[Fold]],
    may_shuffle: bool,
    progress: Progress,
    ranks: bool = True,
) -> Comparison:
    """Make the metrics and the folds, say how they will be scored, and warn of what would flatter them.

    A comparison that `ranks` models takes only metrics that are better in one direction.
    """
    scored_by = (ranking_metrics if ranks else metrics_for)(metrics, data)
    comparison = Comparison(data, list(folds()), scored_by, progress)
    if data.task.has_target:
        warn_of_leaks(data, comparison.folds, may_shuffle and not comparison.leaves_sites_out)
        warn_of_confounding(data)
    # Here a row without any view can be named by its place among all the rows.
    absences(data.views, data.views, [])
    for scoring in comparison.scorings.values():
        if scoring.pooled_because and not scoring.metric.can_pool:
            raise DataError(
                f"Clusters are scored fold by fold, and here {scoring.pooled_because}. Lower {option('cv')}, "
                "or leave it out to cluster all the rows."
            )
        note(scoring.method)
    if any(isinstance(view, Sequences) for _, view in data.views.items()):
        note("all fits share their comparisons of series, strings or graphs, so their times leave most out")
    for clause in comparison.describe_subject():
        note(f"{clause} ({option('positive')})")
    if comparison.horizon is not None:
        note(f"the horizon is {comparison.horizon:g} ({option('horizon')})")
    return comparison


def check_contender(model: Contender, data: Dataset) -> None:
    """Refuse a model that cannot learn this data, under its title."""
    try:
        model.check(data)
    except SpecError as error:
        raise SpecError(f"{model.title}: {error}") from None
