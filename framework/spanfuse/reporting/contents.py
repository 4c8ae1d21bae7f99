"""What goes into the report, and in which order."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from spanfuse.core.notes import warn
from spanfuse.errors import SpanfuseError, UnfamiliarRowsWarning, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.folds import kind_of
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.survival_scores import harrell_c
from spanfuse.io.dataset import Dataset
from spanfuse.io.events import event_column
from spanfuse.reporting import features, methods, parts, samples, scores
from spanfuse.reporting.block import Block
from spanfuse.reporting.evidence import FOLDS, Evidence, is_quick_to_refit
from spanfuse.reporting.provenance import Provenance
from spanfuse.reporting.rows import Rows, chosen_row, dataset_of
from spanfuse.specs.build import load_spec
from spanfuse.specs.writing import as_yaml
from spanfuse.validation.concordance import NO_PAIR

_HEADLINE, _FEWEST_TESTED = "Held-out scores", 3
_DOUBT = "It is not known whether the model was trained on these rows."
_REMEDY = "If it was not, the option `unseen` scores it on them."


def contents(
    model: SpecEstimator, X: Any, y: Any, evaluation: Evaluation | None, row: Any, cv: Any, unseen: bool
) -> dict[str, Any]:
    """What the page's template is filled with."""
    rows = None if X is None else Rows.of(model, X, y)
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
    chosen = rows and chosen_row(model, X, rows, row)
    with warnings.catch_warnings():
        # Each prediction below would repeat what `_doubts` has said.
        warnings.filterwarnings("ignore", category=UnfamiliarRowsWarning)
        warnings.filterwarnings("ignore", "These probabilities are not calibrated")
        refitted, tested, excuse = None, None, _why_unscored(rows)
        if evaluation is not None:
            refitted = Evidence.given(model, evaluation)
        if rows is not None and not excuse and rows.are_new:
            tested = Evidence.on_new(model, rows, _test_groups(X))
        elif rows is not None and not excuse and refitted is None:
            refitted, excuse = _cross_validated(model, X, rows, cv, may_refit)
        if refitted is not None and may_refit:
            refitted = refitted.with_views()
            refitted = refitted if tested else refitted.with_curves(cv is not None)
        cautions = [] if evaluation or not refitted or not rows else _on_folds(model, rows, refitted)
        blocks = [
            *_headlines(rows, refitted, tested, excuse, cautions, doubts),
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
        unfair = f"{_DOUBT} {_REMEDY}"
    if not may_refit:
        return None, f"{unfair} Cross-validation was switched off."
    if cv is None and not is_quick_to_refit(model):
        warn(f"the report has no scores, since refitting would take minutes. For them, set --cv to {FOLDS}.")
        return None, f"{unfair} Cross-validation would have taken minutes, and was not asked for."
    try:
        return Evidence.by_refitting(model, dataset_of(model, X, rows), FOLDS if cv is None else cv), ""
    except SpanfuseError as error:
        if cv is not None:
            raise
        return None, f"{unfair} Cross-validation failed: {error}"


def _on_folds(model: SpecEstimator, rows: Rows, refitted: Evidence) -> list[str]:
    """What the reader must know of folds that the report chose itself."""
    found, reading = [], model._model.reading
    if rows.provenance is Provenance.UNKNOWN:
        found.append(f"{_DOUBT} {_REMEDY} Here, its spec was refitted on them.")
    used = {
        reading.get("id"),
        reading.get("target"),
        event_column(reading.get("event")),
        reading.get("strata"),
    }.union(*reading.get("views", {}).values())
    aside = [name for name in reading.get("columns") or () if name not in used]
    if aside and kind_of(refitted.comparer.data) == "shuffled":
        found.append(
            f"The fit did not use {listed(aside)} as features. If that is because they hold groups or times, "
            "these scores are too high, since the folds ignore them. `evaluate` takes both."
        )
    return found


def _test_groups(X: Any) -> Any:
    if not isinstance(X, Dataset) or X.groups is None:
        return None
    return X.groups if X.is_test is None else X.groups[X.is_test]


def _doubts(model: SpecEstimator, rows: Rows | None) -> list[str]:
    """What the model warns of in these rows. The page's reader must hear it too."""
    if rows is None:
        return []
    with warnings.catch_warnings(record=True, action="always") as caught:
        (model.predict_proba if model._model.task.has_classes else model.predict)(rows.views)
    for one in caught:
        warnings.warn(one.message, stacklevel=4)
    return [str(one.message) for one in caught]
