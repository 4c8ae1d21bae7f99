"""A model's score under gradient attacks on its inputs (AHSE, A.18)."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.base import is_regressor

from spanfuse.core.arrays import Floats
from spanfuse.core.progress import waiting
from spanfuse.data.forms import DenseTable
from spanfuse.data.intake import on_backend
from spanfuse.data.targets import as_labels
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.robustness.trial import Levels, Trial, check_count, checked_levels, checked_model, require
from spanfuse.specs.build import load_backend

Norm = Literal["max", "euclidean"]

# Every layer's values are kept for the backward pass.
_BATCH_ROWS = 256


def fgsm(
    model: SpecEstimator,
    X: Any,
    y: Any,
    levels: Levels,
    *,
    norm: Norm = "max",
    clip: tuple[float, float] | None = None,
) -> Floats:
    """The score at each radius, after one step of that length up the loss's gradient.

    Parameters
    ----------
    model, X, y, levels, norm, clip
        As in `pgd`.

    Returns
    -------
    array
        The model's `score` at each radius.
    """
    return pgd(model, X, y, levels, steps=1, norm=norm, clip=clip)


def pgd(
    model: SpecEstimator,
    X: Any,
    y: Any,
    levels: Levels,
    *,
    steps: int = 20,
    step_size: float | None = None,
    norm: Norm = "max",
    clip: tuple[float, float] | None = None,
) -> Floats:
    """The score at each radius, after projected gradient ascent on the loss from each row of `X`.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X, y
        Rows and their targets, as for `score`.
    levels : number or list
        The radii: how far a row's tables may move, in X's units.
    steps, step_size
        By default the steps add up to 2.5 times the radius. FGSM's point is tried too.
    norm : "max" or "euclidean"
        The radius limits the change of each value, or of the row as a whole.
    clip : (low, high), optional
        The range of valid values, such as (0, 255) for pixels.

    Returns
    -------
    array
        The model's `score` at each radius.
    """
    trial, radii = Trial(checked_model(model), X, y), checked_levels(levels)
    check_count(steps, "steps")
    is_size = step_size is None or (isinstance(step_size, Real) and 0 < step_size < np.inf)
    require(is_size, "step_size", "a number above 0", step_size)
    require(norm in ("max", "euclidean"), "norm", "'max' or 'euclidean'", norm)
    if clip is not None:
        is_pair = isinstance(clip, tuple | list) and [isinstance(end, Real) for end in clip] == [True, True]
        require(is_pair and clip[0] < clip[1], "clip", "two numbers, low then high, or infinite", clip)
        if any(values.min() < clip[0] or values.max() > clip[1] for values in trial.tables.values()):
            raise DataError(f"X has values outside clip={clip}, which clipping would move beyond the radius.")
    # This checks y before any work.
    model.score(X, y)
    attacks = (attacked(trial, one, steps, step_size or 2.5 * one / steps, norm, clip) for one in radii)
    with waiting("attacks"):
        return np.array([trial.score_tables(tables) for tables in attacks])


def attacked(
    trial: Trial, radius: float, steps: int, step_size: float, norm: Norm, clip: tuple[float, float] | None
) -> dict[str, Floats]:
    """Return the tables after the attack: for each row, the step at which it was most wrong."""
    import torch

    backend, fitted = load_backend("torch"), trial.model._model.fitted
    tables, (aims, objective) = trial.tables, _choose_objective(trial)
    edges = np.cumsum([values.shape[1] for values in tables.values()])[:-1]
    found = np.concatenate(list(tables.values()), axis=1)
    record = np.full(len(found), -np.inf)

    def tried(rows: slice, moved: Floats, wants_slope: bool = False) -> Any:
        """Keep each row's worst point so far. Return the gradient of the loss, if it is wanted."""
        x, leaf = trial.x[rows], torch.tensor(moved, requires_grad=wants_slope)
        parts = zip(tables, leaf.tensor_split(edges.tolist(), dim=1), strict=True)
        views = on_backend(x, backend).with_views({n: DenseTable(v, x[n].facts, x[n].gaps) for n, v in parts})
        with torch.set_grad_enabled(wants_slope):
            harm, loss = objective(fitted.decoded(views, backend), backend.asarray(aims[rows]))
            slope = torch.autograd.grad(loss.sum(), leaf, materialize_grads=True)[0] if wants_slope else leaf
        harm = backend.to_numpy(harm)
        is_worst = harm > record[rows]
        found[rows][is_worst], record[rows][is_worst] = moved[is_worst], harm[is_worst]
        return backend.to_numpy(slope.nan_to_num())

    def stepped(clean: Floats, moved: Floats, slope: Floats, length: float) -> Floats:
        if norm == "max":
            change = (moved - clean + length * np.sign(slope)).clip(-radius, radius)
        else:
            change = moved - clean + length * slope / _lengths(slope)
            change *= np.minimum(1, radius / _lengths(change))
        return np.asarray(np.clip(clean + change, *clip or (-np.inf, np.inf)))

    def climb(rows: slice) -> None:
        clean = moved = found[rows].copy()
        for step in range(steps):
            slope = tried(rows, moved, wants_slope=True)
            if step == 0 and steps > 1:
                # Small steps can end at a lower peak than FGSM's one leap.
                tried(rows, stepped(clean, clean, slope, radius))
            moved = stepped(clean, moved, slope, step_size)
            advance()
        tried(rows, moved)

    starts = range(0, len(found), _BATCH_ROWS)
    with waiting(f"radius {radius:g}", len(starts) * steps) as advance:
        for start in starts:
            climb(slice(start, start + _BATCH_ROWS))
    return dict(zip(tables, np.split(found, edges, axis=1), strict=True))


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 0, lengths, 1.0)


def _choose_objective(trial: Trial) -> tuple[Floats, Callable[[Any, Any], tuple[Any, Any]]]:
    """Return the rows' targets, and a function of scores and targets: how wrong each row is, and its loss."""
    known = trial.model._model

    def margins(scores: Any, is_own: Any) -> tuple[Any, Any]:
        own, rivals = (scores * is_own).sum(dim=1), scores.masked_fill(is_own > 0, -np.inf)
        # The cross-entropy is softplus of this loss, so it rises the same way, but this cannot saturate.
        unit = known.fitted.temperature
        return rivals.amax(dim=1) - own, (rivals / unit).logsumexp(dim=1) - own / unit

    if known.learned is not None:
        return 1.0 * (as_labels(trial.y).astype(object)[:, None] == known.learned_classes), margins
    if not is_regressor(trial.model):
        raise SpecError(
            f"The attacks are for classification and regression, and not for a {known.task} model."
        )
    truth = known.test_target(trial.y, len(trial.x)).values
    return truth, lambda scores, truth: (((scores - truth).nan_to_num() ** 2).sum(dim=1),) * 2
