"""The page that `explain` writes: one file, with no script and nothing to fetch."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np

import spanfuse
from spanfuse import plots
from spanfuse.cli.data.new_rows import NewRows
from spanfuse.cli.leaderboard import CAPTION, leaderboard
from spanfuse.cli.showing import as_yaml
from spanfuse.errors import DataError, NothingToPlotError, choices, listed, printable
from spanfuse.estimators.base import SpecEstimator
from spanfuse.plots.canvas import Plot
from spanfuse.plots.prediction import breakdown
from spanfuse.specs.build import load_spec

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 50rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.5rem 0 0; font-size: 1.25rem }
p { margin: .4rem 0 .8rem; color: #444 }
svg { width: 100%; height: auto }
table { border-collapse: collapse; margin: .8rem 0 }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.5rem .25rem 0;
  border-bottom: 1px solid #ddd }
th { overflow-wrap: normal }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto; font-size: .85rem }
footer { margin: 3rem 0; color: #666; font-size: .85rem }
"""
_LEARNED = [
    (
        plots.spectrum,
        "The spectrum, before and after",
        "ASKF rescales each view's eigenvalues. Dots above the grey line gained weight, and those at "
        "the bottom were dropped. A view's weight does not say how much it helps, since pure noise can get "
        "a large one: spanfuse evaluate --by-view measures that.",
    ),
    (
        plots.priorities,
        "Feature priorities",
        "AHSE takes the columns in this order: by the ranker's measure, held back where a column "
        "repeats those before it. It is an order of work, and says nothing of causes.",
    ),
    (
        plots.rounds,
        "The schedule and the loss by round",
        "Each round sees fewer of the leading columns. Where rows were held out, the loss on them decides "
        "how many rounds are kept.",
    ),
    (
        plots.burnt_columns,
        "Burnt code columns",
        "Each parallel member has an output code of its own. Flame burns the columns that harm on "
        "held-out rows.",
    ),
    (
        plots.anchors,
        "Anchors",
        "Each subset's linear map was fitted to these training rows. An anchor is where a term came "
        "from, and no evidence for a prediction.",
    ),
    (plots.training_curve, "Training", "The network's loss by epoch."),
]
_MOST_ANCHORED_TERMS, _MOST_CLASSES = 5, 100


def page(model: SpecEstimator, name: str, new: NewRows | None, row: str | None) -> str:
    sections = [f"<h1>{_text(name)}</h1>", _table(_facts(model), has_header=False)]
    if board := leaderboard(model.report_, model._model.classes is None):
        sections += [f"<h2>Leaderboard</h2><p>{CAPTION}</p>", _table(board, has_header=True)]
    if new is not None:
        sections += _on_rows(model, new, _position(new, row))
    for draw, title, caption in _LEARNED:
        sections.append(_section(title, caption, partial(draw, model)))
    if new is None or new.y is None:
        sections.append("<p>Give DATA with its target to see the errors and the robustness too.</p>")
    settings = escape(as_yaml(load_spec(model.report_["spec"])))
    body = "\n".join(sections)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_text(name)}</title>
<style>{_STYLE}</style>
</head>
<body>
{body}
<h2>The spec</h2>
<details><summary>Every setting</summary><pre>{settings}</pre></details>
<footer>Written by spanfuse {spanfuse.__version__}.</footer>
</body>
</html>
"""


def _facts(model: SpecEstimator) -> Iterator[tuple[str, object]]:
    state, report = model._model, model.report_
    yield (
        "Spec",
        state.reading.get("spec") or f"with the head {report['spec']['head'].get('use', 'of another spec')}",
    )
    yield (
        "Task",
        "regression"
        if state.classes is None
        else f"classification into {listed(map(str, state.classes), 12)}",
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


def _position(new: NewRows, row: str | None) -> int:
    ids = [] if new.ids is None else list(new.ids)
    if row is None or row in ids:
        return 0 if row is None else ids.index(row)
    if not (row.isdecimal() and 1 <= int(row) <= len(new.X)):
        hint = f" {choices(row, ids)}" if ids else ""
        raise DataError(f"--row takes an id, or a number from 1 to {len(new.X)}; not {row!r}.{hint}")
    return int(row) - 1


def _on_rows(model: SpecEstimator, new: NewRows, row: int) -> Iterator[str]:
    if new.y is not None:
        known, score = model._model.classes, model.score(new.X, new.y)
        classifies = known is not None
        caption = (
            f"{'Accuracy' if classifies else 'R²'} is {score:.3f} on these {len(new.y)} rows. If the "
            "model was trained on them, that flatters it: spanfuse evaluate gives a fair figure."
        )
        title = "The confusion matrix" if classifies else "Predictions against the truth"
        yield _section(title, caption, partial(plots.confusion, model, new.X, new.y))
        if known is not None:
            is_right, present = model.predict(new.X) == new.y, set(new.y)
            in_order = dict.fromkeys([*known.tolist(), *new.y])
            classes = [one for one in in_order if one in present][:_MOST_CLASSES]
            recalls = [(one, np.sum(new.y == one), f"{is_right[new.y == one].mean():.3f}") for one in classes]
            yield _table([("Class", "Rows", "Recall"), *recalls])
    name = f"Row {row + 1}" if new.ids is None else f"The row {new.ids[row]}"
    truth = "" if new.y is None else f" Its true value is {new.y[row]}."
    caption = f"{name}, as a sum of terms. Blue raises it, and red lowers it.{truth} --row picks another."
    yield _section("One prediction, taken apart", caption, partial(plots.terms, model, new.X, row))
    found = breakdown(model, new.X, row)
    largest = [part for part in found.parts if part in found.anchors][:_MOST_ANCHORED_TERMS]
    if largest:
        rows = [(part, listed(found.anchors[part].tolist(), 20)) for part in largest]
        yield _table([("Largest subsets", "Their anchors, as training rows from 0"), *rows])
    if new.y is not None:
        caption = (
            "The score as the inputs, or the model's own weights, are disturbed. A masked input is its "
            "column's mean."
        )
        yield _section("Robustness", caption, partial(plots.robustness, model, new.X, new.y))


def _section(title: str, caption: str, draw: Callable[[], Plot]) -> str:
    try:
        figure = draw()
    except NothingToPlotError:
        return ""
    return f"<section>\n<h2>{title}</h2>\n<p>{_text(caption)}</p>\n{_inline(figure, title)}\n</section>"


def _inline(figure: Plot, title: str) -> str:
    import matplotlib

    drawing = io.StringIO()
    # The browser draws the text in its own fonts, so it is no matter if Matplotlib's lack a glyph.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": title, "svg.image_inline": True}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = drawing.getvalue()
    # Inside HTML, SVG needs no namespaces, and the groups' ids would repeat from plot to plot.
    opening, _, rest = svg[svg.index("<svg") :].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    return f'{opening} role="img" aria-label="{title}">' + re.sub(r'<g id="[^"]*"', "<g", rest)


def _table(rows: Iterable[Sequence[Any]], has_header: bool = True) -> str:
    def cell(row: int, column: int, value: object) -> str:
        tag = "th" if (row if has_header else column) == 0 else "td"
        return f"<{tag}>{_text(value)}</{tag}>"

    lines = ["".join(cell(row, *pair) for pair in enumerate(cells)) for row, cells in enumerate(rows)]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _text(value: object) -> str:
    return escape(printable(value))
