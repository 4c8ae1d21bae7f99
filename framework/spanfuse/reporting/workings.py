"""What the report says of the model's own workings."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import spanfuse.plots as plots
from spanfuse.errors import NothingToPlotError, counted, listed
from spanfuse.estimators.base import SpecEstimator
from spanfuse.plots.learned import named_fits, offered_sections
from spanfuse.plots.prediction import breakdown
from spanfuse.reporting.block import Block
from spanfuse.reporting.leaderboard import CAPTION, leaderboard
from spanfuse.reporting.rows import Rows
from spanfuse.reporting.task_sections import SECTIONS

_MOST_ANCHORED_TERMS = 5


def describe_view(known: Any) -> str:
    """Say what form a view of the model's schema has."""
    return f"a {known.form}" + (f" of {counted(known.width, 'column')}" if hasattr(known, "width") else "")


def facts_of(model: SpecEstimator) -> Iterator[tuple[str, object]]:
    """Yield the rows of the table on the model."""
    state, report, classes = model._model, model.report_, SECTIONS[model._model.task].classes(model)
    head = f"with the head {report['spec']['head'].get('use', 'of another spec')}"
    yield "Spec", state.title or (model.spec if isinstance(model.spec, str) else head)
    yield "Task", state.task + (f" into {listed(map(str, classes), 12)}" if len(classes) else "")
    if state.study.causes:
        yield "Causes", f"{listed(state.study.causes, 12)}, of which {state.study.positive!r} is scored"
    sketch = state.study.sketch
    n_rows = state.n_rows or (sketch and sketch.is_whole and sketch.n_rows)
    target = ", ".join(state.study.targets or state.reading.roles.get("target", ()))
    yield from ((title, fact) for title, fact in (("Target", target), ("Training rows", n_rows)) if fact)
    for view, known in state.schema.views.items():
        names, cleaning = getattr(known, "names", None), report.get("cleaning", {}).get(view, {})
        yield f"View {view}", describe_view(known) + (f": {listed(names)}" if names else "")
        for title, key in (("Categories in", "categories"), ("Gaps filled in", "gaps")):
            if key in cleaning:
                yield title, listed(cleaning[key])


def on_robustness(model: SpecEstimator, rows: Rows) -> Iterator[Block]:
    """Show the score on new rows under noise, if the model can be disturbed."""
    caption = f"The score on {rows.title} as the inputs, or the model's weights, are disturbed."
    with suppress(NothingToPlotError):
        figure = plots.robustness(model, rows.views, rows.y)
        yield Block("Robustness", f"{caption} A masked input is its mean.", figure)


def on_anchors(model: SpecEstimator, rows: Rows, at: int) -> Iterator[Block]:
    """Show the training rows behind one prediction, if the model has such anchors."""
    if not model._model.fitted.scorer.anchors():
        return
    found = breakdown(model, rows.views, at)
    largest = [part for part in found.parts if part in found.anchors][:_MOST_ANCHORED_TERMS]
    table = [(part, listed(found.anchors[part].tolist(), 20)) for part in largest]
    yield Block(
        "The training rows behind that prediction",
        f"{rows.name(at)}, as a sum of terms. Blue raises it, and red lowers it.",
        plots.terms(model, rows.views, at),
        [[("Largest terms", "The training rows behind them, from 0"), *table]],
    )


def on_parts(model: SpecEstimator) -> Iterator[Block]:
    """Show the sections that the model's parts offer, and its leaderboard."""
    for one in offered_sections(model):
        section, (first, *others) = one.section, one.reports
        whose = f" The table is that of {first}." * bool(others and first and section.table)
        yield Block(section.title, section.caption + whose, section.draw and one.drawn(), [section.table])
    boards = []
    for name, fit in named_fits(model._model).items():
        if board := leaderboard(fit.report() if name else model.report_, model._task):
            board[0][0] += f" for {name}" * bool(name)
            boards.append(board)
    if boards:
        yield Block("Leaderboard", CAPTION, None, boards)
