"""`stable_features`: the columns that a sparse model picks more often than it picks decoys."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from spanfuse.contracts.context import Context
from spanfuse.contracts.objective import Design
from spanfuse.contracts.solver import Solution
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import collected, note, warn
from spanfuse.core.progress import Progress, progress_for
from spanfuse.data.intake import learn_schema
from spanfuse.data.views import Views
from spanfuse.errors import DataError, listed, option
from spanfuse.inputs.dataset import Dataset
from spanfuse.problems import Coefficients, LinearFit
from spanfuse.runtime.cluster import spread
from spanfuse.selection.encoding import Encoded
from spanfuse.selection.splits import folds
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.tasks.base import Target

_FEWEST_UNITS = 12
# A little ridge lets correlated columns enter together, where the lasso would take any one of them.
_MODEL = {
    "encoders": ["quantiles", "standardize"],
    "head": {
        "use": "convex",
        "loss": "squared",
        "penalties": [{"use": "group", "by": "row"}, {"use": "l2", "strength": 0.05}],
    },
}
_PATH = np.geomspace(0.6, 0.18, 4)
_CANDIDATES = 800


def stable_features(
    X: Any,
    y: Any = None,
    *,
    fdr: float = 0.2,
    groups: Any = None,
    sites: Any = None,
    times: Any = None,
    subsamples: int = 100,
    task: str | None = None,
    positive: Any = None,
    random_state: int = 0,
    verbose: bool | Progress | None = None,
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
    sites : array, optional
        Rows are compared within their sites only, so a column that merely marks one is not selected.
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
        data = Dataset.of(X, y, groups, times, None, task, positive, sites)
        if data.y.ndim > 1 or data.study.causes:
            raise DataError(
                "Columns are selected for one target at a time. Give one quantity or label with the rows "
                "that have it or, under competing risks, one cause as the event."
            )
        if others := [name for name, form in data.views.forms.items() if form != "table"]:
            raise DataError(f"Only tables have columns to select, and {listed(others)} is none. Drop it.")
        ctx = Context(load_backend("numpy"), int(random_state or 0), rough=True)
        rows = data.training_rows
        classes = data.task.find_classes(data.y[rows])
        # Of two classes, only the positive one has a column.
        shown = slice(None) if data.positive is None else classes == data.positive
        design: dict[str, Any] = data.extras(rows)
        design |= {"sites": pd.factorize(design["sites"])[0]} if "sites" in design else {}
        target = replace(data.task.target(data.y[rows]), **design)
        labels, columns, target = _prepare(data.rows(rows), target, shown, ctx)
        # Standardised columns lose nothing that matters as singles, and every half reads them several times.
        both = np.empty((len(columns), 2 * columns.shape[1]), np.float32, "F")
        np.concatenate([columns, _decoys(columns, target, ctx.child("decoys").rng())], axis=1, out=both)
        timeless = replace(target, times=None)
        pairs = (folds(timeless, 2, ctx.child(f"halves {at}")) for at in range(-(-subsamples // 2)))
        halves = [half for pair in pairs for half, _ in pair][:subsamples]
        with progress_for(verbose).task("halves", len(halves)) as advance:
            fits = spread(
                partial(_path, cast(Floats, both), target, ctx), [(rows,) for rows in halves], advance
            )
        counts = np.zeros((len(_PATH), both.shape[1]))
        sums = np.zeros((both.shape[1], target.values.shape[1]))
        for path in fits:
            for count, (used, weights) in zip(counts, path, strict=True):
                count[used] += 1
                sums[used] += weights
        frequency, decoy = np.split(counts.max(axis=0) / len(halves), 2)
        sums, rates = sums[: len(labels)], _rates(frequency, decoy)
        leading = np.abs(sums).argmax(axis=1)
        sign = np.sign(sums[np.arange(len(sums)), leading]).astype(int)
        frame = pd.DataFrame(labels, columns=["view", "column"])
        frame = frame.assign(frequency=frequency, sign=sign, selected=rates <= fdr, fdr=rates)
        if classes is not None:
            frame["class"] = np.where(frequency > 0, classes[shown][leading].astype(object), None)
            if not (task or isinstance(X, Dataset)) and _look_like_amounts(data.y):
                warn(f"y's {len(classes)} numbers are taken for classes. If not, give {option('task')}.")
        n_selected = frame["selected"].sum()
        note(f"{n_selected} of {len(frame)} columns are selected at a false discovery rate of {fdr:g}")
    # Among equally frequent columns, the one with the larger weights goes first.
    return frame.iloc[np.lexsort((-np.abs(sums).max(axis=1), -frequency))].reset_index(drop=True)


def _look_like_amounts(y: Any) -> bool:
    """Whether these are any numbers but two of them, or the codes from 0 or 1 up to a few."""
    if y.dtype.kind not in "iuf" or len(values := np.unique(y)) <= 2:
        return False
    return bool(len(values) > 7 or values[0] not in (0, 1) or np.any(np.diff(values) != 1))


def _prepare(views: Views, y: Target, shown: Any, ctx: Context) -> tuple[list[Any], Floats, Target]:
    """Return the columns' names, their standardised ranks, and the standardised targets."""
    y = replace(y, values=y.values[:, shown])
    n_units, unit = (len(y), "rows") if y.groups is None else (len(set(y.groups)), "groups")
    if n_units < _FEWEST_UNITS:
        raise DataError(f"Selecting columns needs {_FEWEST_UNITS} {unit}. There are {n_units}.")
    if not (y.values.size and np.ptp(y.values, axis=0).all()):
        raise DataError("The target is the same in every row, so no column can go with it.")
    schema, x = learn_schema(views, np.ones(len(y), bool))
    table = f"A table of {x.shape[0]:,} x {x.shape[1]:,} with its decoys"
    require_memory(4 * x.shape[0] * x.shape[1], table, "Use fewer columns.")
    names = [(view, name) for view, known in schema.views.items() for name in known.column_names()]  # type: ignore[union-attr]
    columns = Encoded(x, y).through(load_spec(_MODEL).named_encoders(), ctx).x.table(ctx.backend).dense()
    if y.sites is not None:
        tolerance = 1e-9 * y.values.std()
        columns, y = y.centre_within_sites(columns), replace(y, values=y.centre_within_sites(y.values))
        if np.allclose(y.values, 0, atol=tolerance):
            raise DataError("The target is the same within each site, so it cannot be told from the sites.")
    # One scale for all classes. Each on its own, a class of two rows would count as much as the others.
    return names, columns, replace(y, values=y.values / np.sqrt(y.values.var(axis=0).mean()))


def _decoys(columns: Floats, y: Target, rng: np.random.Generator) -> Floats:
    """Shuffle each column on its own.

    What its rows share through a site, a group or time is kept, or real columns would fit the target by
    chance more easily than their decoys.
    """
    n_rows, width = columns.shape
    if y.sites is not None:
        decoys = np.empty(columns.shape)
        for rows in (np.flatnonzero(y.sites == site) for site in np.unique(y.sites)):
            decoys[rows] = _decoys(columns[rows], replace(y.take(rows), sites=None), rng)
        return decoys
    if y.times is not None:
        order, decoys = np.argsort(y.times, kind="stable"), np.empty(columns.shape)
        shifts = rng.integers(n_rows // 10, n_rows - n_rows // 10, width)
        shifted = (np.arange(n_rows)[:, None] + shifts) % n_rows
        decoys[order] = np.take_along_axis(columns[order], shifted, axis=0)
        return decoys
    if y.groups is None:
        return rng.permuted(columns, axis=0)
    groups = pd.factorize(y.groups)[0]
    means, decoys = pd.DataFrame(columns).groupby(groups).mean().to_numpy(), np.empty(columns.shape)
    for group, other in enumerate(rng.permuted(means, axis=0)):
        decoys[groups == group] = rng.permuted(columns[groups == group], axis=0) - means[group] + other
    return decoys


def _path(columns: Floats, y: Target, ctx: Context, rows: Ints) -> list[tuple[Ints, Floats]]:
    """Return for each strength of the penalty the columns in use and their weights.

    The solver sees the columns that pull hardest on the residuals. It runs again while another would enter.
    """
    head: Any = load_spec(_MODEL).head
    targets, share = y.values[rows], np.full(len(rows), 1 / len(rows))
    weights = np.zeros((columns.shape[1], targets.shape[1]))
    residuals = np.zeros(y.values.shape, columns.dtype)

    def measure_pulls(outputs: Floats) -> Floats:
        residuals[rows] = targets - outputs
        return np.asarray(np.linalg.norm(columns.T @ residuals, axis=1))

    pulls, found = measure_pulls(bias := targets.mean(axis=0)), []
    strongest, first, n_others = pulls.max(), pulls.argmax(), _CANDIDATES
    for fraction in _PATH:
        while True:
            is_seen = np.asarray(weights.any(axis=1))
            # The strength is a fraction of the first column's pull, so that one is always there.
            is_seen[[first, *np.argpartition(-pulls, min(n_others, len(pulls) - 1))[: n_others + 1]]] = True
            seen = np.flatnonzero(is_seen)
            design = Design(columns.T[seen][:, rows].T.astype(np.float64, "F"), share, {})
            problem = LinearFit(design, targets, head.loss, tuple(head.penalties)).along(fraction)
            point = head.solver.solve(problem, ctx, Solution(Coefficients(weights[seen], bias), 0)).point
            weights[seen], bias = point.weights, point.bias
            pulls = measure_pulls(design.rows @ point.weights + bias)
            if pulls[~is_seen].max(initial=0) <= fraction * strongest:
                break
            n_others += n_others // 4
        used = np.flatnonzero(weights.any(axis=1))
        found.append((used, weights[used]))
    return found


def _rates(frequency: Floats, decoy: Floats) -> Floats:
    """Return for each column the least estimated false discovery rate of any threshold that it passes."""
    levels, at = np.unique(frequency, return_inverse=True)
    real, false = (len(own) - np.searchsorted(np.sort(own), levels) for own in (frequency, decoy))
    return np.where(frequency > 0, np.minimum.accumulate((1 + false) / real).clip(max=1)[at], 1.0)
