"""What each view adds: the score with it alone, and what is lost without it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from spanfuse.contracts.encoder import ViewReader
from spanfuse.core.notes import warn
from spanfuse.data.forms import Forms
from spanfuse.data.views import SomeViews, Views
from spanfuse.errors import DataError, SpanfuseError, option
from spanfuse.evaluation.comparer import Attempt, Comparer, Outcome
from spanfuse.evaluation.intervals import Estimate
from spanfuse.evaluation.models import Contender, Run
from spanfuse.inputs.dataset import Dataset

MOST_COLUMNS = 200

Parts = dict[str, Callable[[bool, Views], Views]]
"""By name, what takes a part alone (True) or all the others (False) from some rows."""


@dataclass(frozen=True)
class Contribution:
    """None where the spec could not be fitted."""

    alone: Estimate | None
    without: Estimate | None
    gain: Estimate | None
    """By how much the whole is better than the rest."""


def parts_of(data: Dataset) -> Parts:
    """The views or, of a single table, the columns."""
    X = data.views
    first, *others = X.keys()
    if others:
        return {name: partial(_views, name) for name in X.forms}
    table = getattr(X[first], "data", None)
    own = getattr(table, "columns", range(X.shape[1] if table is not None else 0))
    names = data.reading.views.get(first) or list(map(str, own))
    if not 1 < len(names) <= MOST_COLUMNS:
        raise DataError(
            f"{option('by_view')} needs several views, or one table of 2 to {MOST_COLUMNS} columns. Group a "
            f"wider table's columns with {option('views', {'NAME': 'COLS'})}."
        )
    return {name: partial(_columns, at) for at, name in enumerate(names)}


def contributions(
    comparer: Comparer, run: Contender, whole: Outcome, parts: Parts
) -> dict[str, dict[str, Contribution]]:
    """By metric, and then by part."""
    attempts = [
        Attempt(_narrowed(run, comparer.data.views.forms, name, is_alone), title, partial(part, is_alone))
        for name, part in parts.items()
        for is_alone, title in (
            (True, f"{run.title}, {name!r} alone"),
            (False, f"{run.title} without {name!r}"),
        )
    ]
    tried: list[Outcome | None] = []
    for outcome in comparer.outcomes(attempts) if attempts else ():
        if isinstance(outcome, SpanfuseError):
            warn(str(outcome))
        tried.append(outcome if isinstance(outcome, Outcome) else None)
    found: dict[str, dict[str, Contribution]] = {metric.name: {} for metric in comparer.metrics}
    for metric in comparer.metrics:
        for name, alone, without in zip(parts, tried[::2], tried[1::2], strict=True):
            gain = comparer.difference(whole, without, metric) if without else None
            found[metric.name][name] = Contribution(
                comparer.estimate(alone, metric) if alone else None,
                comparer.estimate(without, metric) if without else None,
                -gain if gain and metric.is_loss else gain,
            )
    return found


def _narrowed(run: Contender, forms: Forms, name: str, alone: bool) -> Contender:
    """An encoder or kernel whose views are all left out is left out with them."""
    if len(forms) == 1 or not isinstance(run, Run):
        return run
    gone = {other for other in forms if (other == name) != alone}
    changes: dict[str, list[str] | None] = {}
    for path, part in run.built.walk():
        if not isinstance(part, ViewReader) or any(path.startswith(f"{other}.") for other in changes):
            continue
        wanted = part.views or [view for view, form in forms.items() if part.needs_view and part.takes(form)]
        kept = [view for view in wanted if view not in gone]
        if kept and part.views:
            changes[f"{path}.views"] = kept
        elif wanted and not kept and path.rpartition(".")[2].isdecimal():
            changes[path] = None
    return replace(run, built=run.built.variants([changes])[0]) if changes else run


def _views(name: str, alone: bool, X: Views) -> Views:
    return SomeViews({other: view for other, view in X.items() if (other == name) == alone})


def _columns(at: int, alone: bool, X: Views) -> Views:
    (name,), kept = X.keys(), [other for other in range(X.shape[1]) if (other == at) == alone]
    return Views({name: getattr(X[name].data, "iloc", X[name].data)[:, kept]})
