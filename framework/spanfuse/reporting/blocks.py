"""What the report says."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

import spanfuse.plots as plots
from spanfuse.errors import NothingToPlotError, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.evaluation.result import Evaluation
from spanfuse.plots.learned import offered_sections
from spanfuse.plots.prediction import breakdown
from spanfuse.reporting.leaderboard import CAPTION, leaderboard

_MOST_ANCHORED_TERMS, _MOST_CLASSES = 5, 100


@dataclass(frozen=True)
class Block:
    title: str
    caption: str
    figure: Any = None
    tables: Sequence[Sequence[Sequence[object]]] = ()


def facts_of(model: SpecEstimator) -> Iterator[tuple[str, object]]:
    state, report = model._model, model.report_
    yield (
        "Spec",
        state.reading.get("spec")
        or (isinstance(model.spec, str) and model.spec)
        or f"with the head {report['spec']['head'].get('use', 'of another spec')}",
    )
    yield (
        "Task",
        state.task + ("" if state.classes is None else f" into {listed(map(str, state.classes), 12)}"),
    )
    for title, key in (("Target", "target"), ("Training rows", "n_rows")):
        if state.reading.get(key):
            yield title, state.reading[key]
    for view, known in state.schema.views.items():
        names, cleaning = getattr(known, "names", None), report.get("cleaning", {}).get(view, {})
        columns = f" of {known.width} columns" if hasattr(known, "width") else ""
        yield f"View {view}", f"a {known.form}{columns}{f': {listed(names)}' if names else ''}"
        for title, key in (("Categories in", "categories"), ("Gaps filled in", "gaps")):
            if key in cleaning:
                yield title, listed(cleaning[key])


def on_evaluation(evaluation: Evaluation) -> Block:
    caption = f"Each model was scored on rows that it had not been trained on. {'; '.join(evaluation.notes)}."
    return Block("Held-out scores", caption, evaluation.plot(), [rows for rows, _ in evaluation._tables()])


def on_members(model: SpecEstimator) -> Iterator[Block]:
    if board := leaderboard(model.report_, model._model.task):
        yield Block("Leaderboard", CAPTION, None, [board])


def on_errors(model: Any, X: Any, y: Any) -> Block:
    known, tables = model._model.classes, []
    caption = (
        f"{'R²' if known is None else 'Accuracy'} is {model.score(X, y):.3f} on these {len(y)} rows. If the "
        "model was trained on them, that flatters it: `evaluate` gives a fair figure."
    )
    if known is not None:
        is_right, present = model.predict(X) == y, set(y)
        classes = [one for one in dict.fromkeys([*known.tolist(), *y]) if one in present][:_MOST_CLASSES]
        recalls = [(one, np.sum(y == one), f"{is_right[y == one].mean():.3f}") for one in classes]
        tables = [[("Class", "Rows", "Recall"), *recalls]]
    title = "Predictions against the truth" if known is None else "The confusion matrix"
    return Block(title, caption, plots.confusion(model, X, y), tables)


def on_row(model: SpecEstimator, X: Any, row: int, name: str, truth: object) -> Block:
    found, known = breakdown(model, X, row), "" if truth is None else f" Its true value is {truth}."
    largest = [part for part in found.parts if part in found.anchors][:_MOST_ANCHORED_TERMS]
    rows = [(part, listed(found.anchors[part].tolist(), 20)) for part in largest]
    tables = [[("Largest terms", "The training rows behind them, from 0"), *rows]] if rows else []
    caption = f"{name}, as a sum of terms. Blue raises it, and red lowers it.{known}"
    return Block("One prediction, taken apart", caption, plots.terms(model, X, row), tables)


def on_robustness(model: SpecEstimator, X: Any, y: Any) -> Iterator[Block]:
    caption = "The score as the inputs, or the model's weights, are disturbed. A masked input is its mean."
    with suppress(NothingToPlotError):
        yield Block("Robustness", caption, plots.robustness(model, X, y))


def on_parts(model: SpecEstimator) -> Iterator[Block]:
    for one in offered_sections(model):
        section = one.section
        yield Block(section.title, section.caption, section.draw and one.drawn(), [section.table])
