"""Models on some of the views: what each view adds, and what the clinical columns achieve alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spanfuse.contracts.encoder import ViewReader
from spanfuse.contracts.head import Head
from spanfuse.core.notes import warn
from spanfuse.data.views import Views, given_data
from spanfuse.errors import DataError, SpanfuseError, choices, option
from spanfuse.evaluation.comparison import Comparison, Result, predict_together
from spanfuse.evaluation.contender import Contender
from spanfuse.evaluation.models import Run
from spanfuse.inputs.dataset import Dataset

_MOST_COLUMNS = 200
# Just enough of a ridge for rare categories and redundant columns.
_CLINICAL = {
    "encoders": ["standardize"],
    "head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]},
}


def clinical_baseline(data: Dataset) -> list[Run]:
    """Return a linear model on the table that the study names or that is called "clinical", if any."""
    if (name := clinical_view(data)) is None or not data.task.has_target:
        return []
    return [replace(Run.of(_CLINICAL, name=f"clinical {data.task.assessor.linear_model}"), views=[name])]


def clinical_view(data: Dataset) -> str | None:
    """Return the name of that table."""
    name = data.study.clinical
    tables = [view for view, form in data.views.forms.items() if form == "table"]
    if name is not None and name not in tables:
        raise DataError(f"{option('clinical')}: no table is the view {name!r}. {choices(name, tables)}")
    return name or next((view for view in tables if view.lower() == "clinical"), None)


def parts_of(data: Dataset) -> list[str]:
    """Name the views or, of a single table, the columns."""
    first, *others = data.views.keys()
    if others:
        return [first, *others]
    table = given_data(data.views[first])
    own = getattr(table, "columns", range(data.views.shape[1] if table is not None else 0))
    names = list(map(str, data.reading.views.get(first) or own))
    if not 1 < len(names) <= _MOST_COLUMNS:
        raise DataError(
            f"{option('by_view')} needs several views, or one table of 2 to {_MOST_COLUMNS} columns. Group a "
            f"wider table's columns with {option('views', {'NAME': 'COLS'})}."
        )
    return names


def run_by_view(
    comparison: Comparison, models: Sequence[Contender], parts: list[str]
) -> tuple[dict[str, Result], list[str]]:
    """Do as `Comparison.run`, and also fit each model with each part alone and without it."""
    results, failures = {}, []
    for model in models:
        variants = _variants(model, comparison.data, parts)
        cases = [(comparison, one) for one in (model, *variants)]
        whole, *predicted = predict_together(cases, model.title, comparison.progress)
        if isinstance(whole, SpanfuseError):
            failures.append(str(whole))
        else:
            results[model.title] = _add_gains(comparison.score(model, whole), parts, variants, predicted)
    return results, failures


def with_gains(whole: Result, parts: list[str]) -> Result:
    """Refit a model with each part alone and without it, and add those scores to its result."""
    comparison = whole.comparison
    variants = _variants(whole.model, comparison.data, parts)
    predicted = predict_together([(comparison, one) for one in variants], "views", comparison.progress)
    return _add_gains(whole, parts, variants, predicted)


def _variants(model: Contender, data: Dataset, parts: list[str]) -> list[Contender]:
    """Return the model with each part alone, and then without each."""
    every = set(range(len(parts)))
    alone = [_restrict(model, f", {part!r} alone", data, {at}) for at, part in enumerate(parts)]
    return alone + [_restrict(model, f" without {one!r}", data, every - {at}) for at, one in enumerate(parts)]


def _add_gains(whole: Result, parts: list[str], variants: list[Contender], predicted: list[Any]) -> Result:
    found, failures = whole.comparison.sort_out(variants, predicted)
    for failure in failures:
        warn(failure)
    results = [found.get(one.title) for one in variants]
    return replace(whole, by_view={part: results[at :: len(parts)] for at, part in enumerate(parts)})


def _restrict(model: Contender, suffix: str, data: Dataset, kept: set[int]) -> Contender:
    """Give a model only some parts, and take the others out of the settings that name them."""
    model, forms = replace(model, name=model.title + suffix, varied={}), data.views.forms
    if len(forms) == 1:
        model = replace(model, columns=sorted(kept))
    else:
        model = replace(model, views=[list(forms)[at] for at in sorted(kept)])
    if not isinstance(model, Run):
        return model
    given, changes = model.select(data.views[:1]), dict[str, list[str] | None]()
    for path, part in model.built.walk():
        if any(path.startswith(f"{other}.") for other in changes):
            continue
        if isinstance(part, Head) and (included := getattr(part, "include", None)):
            names = _list_names(given, has_positions=model.columns is None)
            changes[f"{path}.include"] = [one for one in included if one in names] or None
        elif isinstance(part, ViewReader) and len(forms) > 1:
            wanted = part.views or [view for view in forms if part.needs_view and part.takes(forms[view])]
            left = [view for view in wanted if view in given or view not in forms]
            if left and part.views:
                changes[f"{path}.views"] = left
            elif wanted and not left and path.rpartition(".")[2].isdecimal():
                # An encoder or a kernel goes with the last of its views.
                changes[path] = None
    return replace(model, built=model.built.variants([changes])[0]) if changes else model


def _list_names(x: Views, has_positions: bool) -> set[str]:
    """Return all that may name one of these views or their columns."""
    names = set(x.forms)
    for name, view in x.items():
        columns = getattr(given_data(view), "columns", range(view.shape[1] * has_positions))
        names |= {f"{prefix}{one}" for one in columns for prefix in ("", f"{name}:")}
    return names
