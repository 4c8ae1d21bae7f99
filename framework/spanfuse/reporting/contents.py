"""What goes into the report, and in which order."""

import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.core.notes import warn
from spanfuse.core.silencing import silence_warnings
from spanfuse.errors import DataError, SpanfuseError, UnfamiliarRowsWarning, option
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.provenance import LACKS_DESIGN, Provenance, lacks_design, places_of, with_study_of
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.survival_scores import harrell_c
from spanfuse.reporting import features, methods, parts, samples, scores
from spanfuse.reporting.block import Block
from spanfuse.reporting.evidence import FOLDS, Evidence, is_quick_to_refit
from spanfuse.reporting.rows import Rows, chosen_row, dataset_of
from spanfuse.specs.build import load_spec
from spanfuse.specs.writing import as_yaml
from spanfuse.tasks.metrics.concordance import NO_PAIR

_HEADLINE, _FEWEST_TESTED = "Held-out scores", 3

# Warning filters are the process's, so one report must not silence what another is listening for.
_LISTENING = threading.Lock()


def contents(
    model: SpecEstimator,
    X: Any,
    y: Any,
    groups: Any,
    times: Any,
    evaluation: Evaluation | None,
    row: Any,
    cv: Any,
    unseen: bool,
) -> dict[str, Any]:
    """What the page's template is filled with."""
    rows = None if X is None else Rows.of(model, X, y, groups, times)
    if rows is not None and evaluation is not None:
        rows = rows.beside(model, evaluation._comparer.data)
    doubts, may_refit = _doubts(model, rows), str(cv) not in ("0", "False")
    if rows is not None and unseen:
        if rows.provenance is Provenance.OVERLAPPING:
            doubts.append(
                "These rows were declared new, but some equal training rows, which flatters the scores."
            )
            warn(doubts[-1])
        rows = rows.declared_new()
    if rows is not None and rows.are_new and rows.origin.doubt:
        doubts.append(
            f"These rows are new, but {rows.origin.doubt}. If those are the same subjects, that flatters the "
            "scores."
        )
        warn(doubts[-1])
    chosen = rows and chosen_row(model, X, rows, row)
    # Each prediction below would repeat what `_doubts` has said.
    with (
        _LISTENING,
        silence_warnings(category=UnfamiliarRowsWarning),
        silence_warnings("These probabilities are not calibrated"),
    ):
        refitted, tested, excuse = None, None, _why_unscored(rows)
        if evaluation is not None:
            _check_folds(model, evaluation)
            refitted = Evidence.given(model, evaluation)
        if rows is not None and not excuse and rows.are_new:
            tested = Evidence.on_new(model, rows, refitted)
        elif rows is not None and not excuse and refitted is None:
            refitted, excuse = _cross_validated(model, X, rows, cv, may_refit)
        if refitted is not None and may_refit:
            refitted = refitted.with_views()
            refitted = refitted if tested else refitted.with_curves(cv is not None)
        cautions = [] if evaluation or not refitted or not rows else _on_folds(model, rows)
        first, *others = _headlines(rows, refitted, tested, excuse, cautions, doubts)
        blocks = [
            _with_leaks(first, model, refitted),
            *others,
            *_findings(model, rows, refitted, tested),
        ]
        if chosen:
            blocks += [features.on_row(model, *chosen), *parts.on_anchors(model, *chosen)]
        if rows is not None and rows.are_new and rows.y is not None and not model._model.task.has_events:
            blocks += parts.on_robustness(model, rows)
    return {
        "blocks": [*blocks, *parts.on_parts(model)],
        "facts": list(parts.facts_of(model)),
        "settings": as_yaml(load_spec(model._settings)),
        "methods": methods.methods(model, rows, refitted, tested),
        "versions": methods.versions(model),
    }


def _headlines(
    rows: Rows | None,
    refitted: Evidence | None,
    tested: Evidence | None,
    excuse: str,
    cautions: list[str],
    doubts: list[str],
) -> Iterator[Block]:
    if refitted is not None:
        opening = f"In {scores.design(refitted)}"
        yield scores.on_scores(_HEADLINE, refitted, opening, cautions if tested else cautions + doubts)
    if tested is not None and rows is not None:
        opening = f"On {len(rows.views):,} rows that the model was not trained on"
        yield scores.on_scores("Scores on new rows" if refitted else _HEADLINE, tested, opening, doubts)
    if refitted is None and tested is None:
        yield Block(_HEADLINE, excuse, lead="This page has no held-out scores.", cautions=doubts)


def _findings(
    model: SpecEstimator, rows: Rows | None, refitted: Evidence | None, tested: Evidence | None
) -> Iterator[Block]:
    if refitted is not None and any(refitted.entry.by_view.values()):
        yield scores.on_gains(refitted)
    elif rows is not None:
        yield from features.on_shuffled_views(model, rows)
    yield from features.on_features(model, rows)
    if rows is not None and not model._model.task.has_events:
        yield samples.on_samples(model, rows, refitted)
    if tested is not None and rows is not None:
        yield from scores.on_predictions(tested, f"for {rows.title}")
    elif refitted is not None:
        is_repeated = len({fold.seed for fold in refitted.comparer.folds}) > 1
        source = f"in {scores.design(refitted)}{', under the first seed' * is_repeated}"
        yield from scores.on_predictions(refitted, source)
    yield from samples.on_absence(model, rows)


def _why_unscored(rows: Rows | None) -> str:
    if rows is None or rows.y is None:
        return "They need an evaluation, or rows with their target."
    if np.size(rows.y) > len(rows.y):
        return "The model has several targets, and scores are made for one at a time."
    if rows.y.dtype.names and np.isnan(harrell_c(rows.y, np.zeros(len(rows.y)))):
        return f"Among these rows, {NO_PAIR}."
    return "There are too few rows." if len(rows.y) < _FEWEST_TESTED else ""


def _cross_validated(
    model: SpecEstimator, X: Any, rows: Rows, cv: Any, may_refit: bool
) -> tuple[Evidence | None, str]:
    """Or else why not."""
    unfair = f"Scores on {rows.title} would flatter the model."
    if rows.provenance is Provenance.UNKNOWN:
        unfair = _doubt(rows)
    if not may_refit:
        return None, f"{unfair} Cross-validation was switched off."
    if cv is None and not is_quick_to_refit(model):
        warn(
            f"the report has no scores, since refitting would take minutes. For them, set {option('cv')} to "
            f"{FOLDS}."
        )
        return None, f"{unfair} Cross-validation would have taken minutes, and was not asked for."
    try:
        data = dataset_of(model, X, rows)
        if lacks_design(model._model, data):
            raise DataError(LACKS_DESIGN)
        return Evidence.by_refitting(model, data, FOLDS if cv is None else cv), ""
    except SpanfuseError as error:
        if cv is not None:
            raise
        warn(f"the report has no scores, since cross-validation failed. {error}")
        return None, f"{unfair} Cross-validation failed. {error}"


def _doubt(rows: Rows) -> str:
    return (
        f"It is not known whether the model was trained on these rows: {rows.origin.doubt}. If it was not, "
        "the option `unseen` scores it on them."
    )


def _on_folds(model: SpecEstimator, rows: Rows) -> list[str]:
    """What the reader must know of folds that the report chose itself."""
    found = ["The model was fitted with sample weights, and its refits here without."]
    found *= model._model.study.is_weighted
    if rows.provenance is Provenance.UNKNOWN:
        found.append(f"{_doubt(rows)} Here, its spec was refitted on them.")
    return found


def _check_folds(model: SpecEstimator, evaluation: Evaluation) -> None:
    """Refuse an evaluation of the training rows whose folds part their groups or train on their future."""
    state, comparer = model._model, evaluation._comparer
    if not lacks_design(state, comparer.data):
        return
    data = with_study_of(state, comparer.data, places_of(state, comparer.data.views))
    for fold in comparer.folds:
        parts_group = (
            data.groups is not None and np.isin(data.groups[fold.test], data.groups[fold.training]).any()
        )
        if parts_group or (
            data.times is not None and data.times[fold.training].max() > data.times[fold.test].min()
        ):
            raise DataError(
                "The model was fitted with groups or times, and the evaluation's folds ignore them, which "
                "flatters its scores. Give them to `evaluate` too."
            )


def _with_leaks(headline: Block, model: SpecEstimator, refitted: Evidence | None) -> Block:
    """Repeat the warnings of leaks in the page's first paragraph, where no reader can miss them."""
    leaks = model._model.study.leaks or (refitted and refitted.comparer.data.study.leaks) or ()
    sentences = [one[0].upper() + one[1:] for one in leaks]
    return replace(
        headline,
        lead=" Warning: ".join([headline.lead, *sentences]),
        cautions=[one for one in headline.cautions if one not in sentences],
    )


def _doubts(model: SpecEstimator, rows: Rows | None) -> list[str]:
    """What the model warns of in these rows. The page's reader must hear it too."""
    if rows is None:
        return []
    with _LISTENING, warnings.catch_warnings(record=True, action="always") as caught:
        (model.predict_proba if model._model.task.has_classes else model.predict)(rows.views)
    for one in caught:
        warnings.warn(one.message, stacklevel=4)
    return [str(one.message) for one in caught]
