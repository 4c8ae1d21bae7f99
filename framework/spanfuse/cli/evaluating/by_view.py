"""What each view adds: the score with it alone, and what is lost without it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from spanfuse.cli import note
from spanfuse.cli.evaluating.intervals import Estimate
from spanfuse.cli.evaluating.scoring import Attempt, Contest, Outcome
from spanfuse.cli.runs import Run
from spanfuse.contracts.encoder import ViewReader
from spanfuse.data.forms import Forms
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpanfuseError

MOST_COLUMNS = 200

Parts = dict[str, Callable[[bool], Views]]
"""By name, what gives a part alone (True) or all the others (False)."""


@dataclass(frozen=True)
class Contribution:
    """None where the spec could not be fitted."""

    alone: Estimate | None
    without: Estimate | None
    gain: Estimate | None
    """By how much the whole is better than the rest."""


def parts_of(X: Views, names: list[str] | None) -> Parts:
    """The views or, of a single table, the columns, which have these `names`."""
    first, *others = X.keys()
    if others:
        return {name: partial(_views, X, name) for name in X.forms}
    if names is None or not 1 < len(names) <= MOST_COLUMNS:
        raise DataError(
            f"--by-view needs several views, or one table of 2 to {MOST_COLUMNS} columns. "
            "Group a wider table's columns with --view NAME=COLS."
        )
    return {name: partial(_columns, X, first, at) for at, name in enumerate(names)}


def contributions(
    contest: Contest, run: Run, whole: Outcome, parts: Parts
) -> dict[str, dict[str, Contribution]]:
    """By metric, and then by part."""
    attempts = [
        Attempt(_narrowed(run, contest.data.X.forms, name, is_alone), partial(part, is_alone), title)
        for name, part in parts.items()
        for is_alone, title in (
            (True, f"{run.title}, {name!r} alone"),
            (False, f"{run.title} without {name!r}"),
        )
    ]
    tried: list[Outcome | None] = []
    for outcome in contest.outcomes(attempts) if attempts else ():
        if isinstance(outcome, SpanfuseError):
            note(f"warning: {outcome}")
        tried.append(outcome if isinstance(outcome, Outcome) else None)
    found: dict[str, dict[str, Contribution]] = {metric.name: {} for metric in contest.metrics}
    for metric in contest.metrics:
        for name, alone, without in zip(parts, tried[::2], tried[1::2], strict=True):
            gain = contest.difference(whole, without, metric) if without else None
            found[metric.name][name] = Contribution(
                contest.estimate(alone, metric) if alone else None,
                contest.estimate(without, metric) if without else None,
                -gain if gain and metric.is_loss else gain,
            )
    return found


def _narrowed(run: Run, forms: Forms, name: str, alone: bool) -> Run:
    """An encoder or kernel whose views are all left out is left out with them."""
    if len(forms) == 1:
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


def _views(X: Views, name: str, alone: bool) -> Views:
    return X.only([other for other in X.forms if (other == name) == alone])


def _columns(X: Views, view: str, at: int, alone: bool) -> Views:
    return Views(
        {view: X[view].data.iloc[:, [other for other in range(X.shape[1]) if (other == at) == alone]]}
    )
