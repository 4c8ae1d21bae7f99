"""`stable_features`: the columns that a sparse model picks more often than it picks decoys."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.context import Context
from spanfuse.contracts.objective import Design
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import collected, note, warn
from spanfuse.core.progress import Progress, progress_for
from spanfuse.data.intake import learn_schema
from spanfuse.errors import DataError, listed, option
from spanfuse.inputs.dataset import Dataset
from spanfuse.problems import LinearFit
from spanfuse.runtime.cluster import spread
from spanfuse.selection.splits import folds
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.tasks.base import Target
from spanfuse.tasks.registry import REGRESSION

_FEWEST_UNITS = 12
# A little ridge lets correlated columns enter together, where the lasso would take any one of them.
_MODEL = {
    "encoders": ["standardize"],
    "head": {
        "use": "convex",
        "loss": "squared",
        "penalties": [{"use": "group", "by": "row"}, {"use": "l2", "strength": 0.05}],
    },
}
_PATH = np.geomspace(0.6, 0.18, 4)


def stable_features(
    X: Any,
    y: Any = None,
    *,
    fdr: float = 0.2,
    groups: Any = None,
    times: Any = None,
    subsamples: int = 100,
    task: str | None = None,
    positive: Any = None,
    random_state: int = 0,
    verbose: bool | Progress = False,
) -> pd.DataFrame:
    """Select columns by how often a sparse linear model uses them, at an estimated false discovery rate.

    The model is fitted on many random halves of the rows, with a shuffled copy of every column as a decoy.
    The threshold is the lowest frequency at which (1 + decoys above) / (columns above) is within `fdr`.

    Parameters
    ----------
    X, y, task, positive, random_state, verbose
        As in `evaluate`. Every view must be a table.
    fdr : float
        The share of the selected columns that may be expected to be unrelated to the target. Fewer than
        1 / `fdr` columns are never selected.
    groups, times : array, optional
        A half takes whole groups. The decoys keep the likeness of a group's rows, or of neighbours in time.
    subsamples : int
        How many halves.

    Returns
    -------
    DataFrame
        A row for each column, from the most frequent: its `view`, `column`, `frequency` and `sign`, whether
        it is `selected`, and the least `fdr` at which it would be. For classes, the sign says whether the
        column is higher or lower in its `class`. In survival, +1 goes with an earlier event.

    Examples
    --------
    >>> from spanfuse import read, stable_features
    >>> found = stable_features(read("wine"), fdr=0.2)
    >>> "proline" in found.loc[found["selected"], "column"].tolist()
    True
    """
    with collected():
        if not 0 < fdr < 1 or subsamples < 2:
            raise DataError(
                f"{option('fdr')} must lie between 0 and 1, and {option('subsamples')} be 2 or more; got "
                f"{fdr} and {subsamples}."
            )
        data = Dataset.of(X, y, groups, times, None, task, positive)
        if others := [name for name, form in data.views.forms.items() if form != "table"]:
            raise DataError(
                f"Only tables have columns to select, and {listed(others)} is none. Leave it out."
            )
        if (
            task is None
            and not isinstance(X, Dataset)
            and data.task.has_classes
            and _look_like_amounts(data.y)
        ):
            warn(
                f"y's {len(set(data.y))} numbers are taken for classes. Say which they are with "
                f"{option('task')}."
            )
        ctx = Context(load_backend("numpy"), int(random_state or 0), rough=True)
        spec = load_spec(_MODEL)
        labels, columns, target, classes = _prepared(data, spec, ctx)
        both = np.hstack([columns, _decoys(columns, target, ctx.child("decoys").rng())])
        halves = [
            split[0]
            for at in range(-(-subsamples // 2))
            for split in folds(replace(target, times=None), 2, ctx.child(f"halves {at}"))
        ][:subsamples]
        with progress_for(verbose).task("halves", len(halves)) as advance:
            fits = spread(partial(_path, spec.head, both, target, ctx), [(rows,) for rows in halves], advance)
        counts, sums = (
            np.zeros((len(_PATH), both.shape[1])),
            np.zeros((both.shape[1], fits[0][0][1].shape[1])),
        )
        for path in fits:
            for count, (used, weights) in zip(counts, path, strict=True):
                count[used] += 1
                sums[used] += weights
        frequency, decoy = np.split(counts.max(axis=0) / len(halves), 2)
        frame = pd.DataFrame(labels, columns=["view", "column"]).assign(frequency=frequency)
        sums, rates = sums[: len(frame)], _rates(frequency, decoy)
        leading = np.abs(sums).argmax(axis=1)
        frame = frame.assign(
            sign=np.sign(sums[np.arange(len(sums)), leading]).astype(int), selected=rates <= fdr, fdr=rates
        )
        if classes is not None:
            frame["class"] = np.where(frequency > 0, classes[leading].astype(object), None)
        note(
            f"{frame['selected'].sum()} of {len(frame)} columns are selected at a false discovery rate of "
            f"{fdr:g}"
        )
    # Among equally frequent columns, the one with the larger weights goes first.
    return frame.iloc[np.lexsort((-np.abs(sums).max(axis=1), -frequency))].reset_index(drop=True)


def _look_like_amounts(y: Any) -> bool:
    """Any numbers but two of them, or the codes from 0 or 1 up to a few."""
    if y.dtype.kind not in "iuf" or len(values := np.unique(y)) <= 2:
        return False
    return bool(len(values) > 7 or values[0] not in (0, 1) or np.any(np.diff(values) != 1))


def _prepared(data: Dataset, spec: Any, ctx: Context) -> tuple[list[tuple[str, Any]], Floats, Target, Any]:
    """The training rows' standardised columns with their names, and the standardised targets."""
    rows = np.arange(len(data.y)) if data.is_test is None else np.flatnonzero(~data.is_test)
    extras, classes, labels = data.extras(rows), None, None
    if data.task.has_classes:
        classes, labels = np.unique(data.y[rows], return_inverse=True)
        shown = classes == data.positive if len(classes) == 2 else np.ones(len(classes), bool)
        shown[-1] |= not shown.any()
        classes, values = classes[shown], np.eye(len(classes))[labels][:, shown]
    elif data.task.has_events:
        values = data.task.target(data.y[rows]).values
    else:
        values = data.y[rows, None]
    task = data.task if labels is not None else REGRESSION
    target = Target(
        values, labels, None, np.ones(len(rows)), None, extras.get("groups"), extras.get("times"), task=task
    )
    n_units = len(rows) if target.groups is None else len(set(target.groups))
    if n_units < _FEWEST_UNITS:
        unit = "rows" if target.groups is None else "groups"
        raise DataError(f"Selecting columns needs {_FEWEST_UNITS} {unit}. There are {n_units}.")
    if not np.ptp(values, axis=0).all():
        raise DataError("The target is the same in every row, so no column can go with it.")
    schema, x = learn_schema(data.rows(rows), np.ones(len(rows), bool))
    require_memory(
        6 * x.shape[0] * x.shape[1],
        f"A table of {x.shape[0]:,} x {x.shape[1]:,} with its decoys",
        "Use fewer columns.",
    )
    names = [(view, name) for view, known in schema.views.items() for name in known.column_names()]  # type: ignore[union-attr]
    columns = spec.encoders[0].apply(x, target, ctx)[1].table(ctx.backend).dense()
    # One scale for all classes. Each on its own, a class of two rows would count as much as the others.
    return names, columns, replace(target, values=values / np.sqrt(values.var(axis=0).mean())), classes


def _decoys(columns: Floats, y: Target, rng: np.random.Generator) -> Floats:
    """Each column shuffled on its own. What its rows share through a group or through time is kept, or real
    columns would fit the target by chance more easily than their decoys."""
    n_rows, width = columns.shape
    if y.times is not None:
        order, decoys = np.argsort(y.times, kind="stable"), np.empty(columns.shape)
        shifted = (
            np.arange(n_rows)[:, None] + rng.integers(n_rows // 10, n_rows - n_rows // 10, width)
        ) % n_rows
        decoys[order] = np.take_along_axis(columns[order], shifted, axis=0)
        return decoys
    if y.groups is None:
        return rng.permuted(columns, axis=0)
    groups = pd.factorize(y.groups)[0]
    means, decoys = pd.DataFrame(columns).groupby(groups).mean().to_numpy(), np.empty(columns.shape)
    for group, other in enumerate(rng.permuted(means, axis=0)):
        decoys[groups == group] = rng.permuted(columns[groups == group], axis=0) - means[group] + other
    return decoys


def _path(head: Any, columns: Floats, y: Target, ctx: Context, rows: Ints) -> list[tuple[Ints, Floats]]:
    """At each strength, the columns in use and their weights."""
    design = Design(np.asfortranarray(columns[rows]), np.full(len(rows), 1 / len(rows)), {})
    problem, solution, found = LinearFit(design, y.values[rows], head.loss, tuple(head.penalties)), None, []
    for fraction in _PATH:
        solution = head.solver.solve(problem.along(fraction), ctx, solution)
        used = np.flatnonzero(solution.point.weights.any(axis=1))
        found.append((used, solution.point.weights[used]))
    return found


def _rates(frequency: Floats, decoy: Floats) -> Floats:
    """For each column, the least estimated false discovery rate of any threshold that it passes."""
    levels, at = np.unique(frequency, return_inverse=True)
    real, false = (len(own) - np.searchsorted(np.sort(own), levels) for own in (frequency, decoy))
    return np.where(frequency > 0, np.minimum.accumulate((1 + false) / real).clip(max=1)[at], 1.0)
