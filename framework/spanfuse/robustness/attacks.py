"""A model's score under gradient attacks on its inputs (AHSE, A.18)."""

from numbers import Real
from typing import Any, Literal

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.data.forms import DenseTable
from spanfuse.data.intake import on_backend
from spanfuse.data.targets import as_labels, as_quantities
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.estimators.base import SpecEstimator
from spanfuse.robustness.trial import Levels, Trial, check_count, checked_levels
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
    trial, sizes = Trial.of(model, X, y), checked_levels(levels, "levels")
    check_count(steps, "steps")
    if step_size is not None and not (isinstance(step_size, Real) and 0 < step_size < np.inf):
        raise DataError(f"step_size must be a number above 0; got {step_size!r}.")
    if norm not in ("max", "euclidean"):
        raise DataError(f"norm must be 'max' or 'euclidean', not {norm!r}.")
    if clip is not None:
        _check_clip(clip, trial)
    # Checks y before any work.
    trial.score()
    return np.array(
        [
            trial.score(
                attacked(
                    trial, radius, steps, 2.5 * radius / steps if step_size is None else step_size, norm, clip
                )
            )
            for radius in sizes
        ]
    )


def attacked(
    trial: Trial, radius: float, steps: int, step_size: float, norm: Norm, clip: tuple[float, float] | None
) -> dict[str, Floats]:
    """The tables after the attack: for each row, the step at which its loss was highest."""
    tables, aims = trial.tables, _aims(trial)
    edges = np.cumsum([values.shape[1] for values in tables.values()])[:-1]
    found = np.concatenate(list(tables.values()), axis=1)
    record = np.full(len(found), -np.inf)

    def tried(rows: slice, moved: Floats, wants_slope: bool = False) -> Any:
        parts = dict(zip(tables, np.split(moved, edges, axis=1), strict=True))
        harm, slope = _harm_and_slope(trial.model, trial.x[rows], parts, aims[rows], wants_slope)
        is_worst = harm > record[rows]
        found[rows][is_worst], record[rows][is_worst] = moved[is_worst], harm[is_worst]
        return slope

    def stepped(clean: Floats, moved: Floats, slope: Floats, length: float) -> Floats:
        if norm == "max":
            change = (moved - clean + length * np.sign(slope)).clip(-radius, radius)
        else:
            change = moved - clean + length * slope / _lengths(slope)
            change *= np.minimum(1, radius / _lengths(change))
        reached: Floats = clean + change
        return reached if clip is None else reached.clip(*clip)

    for start in range(0, len(found), _BATCH_ROWS):
        rows = slice(start, start + _BATCH_ROWS)
        clean = moved = found[rows].copy()
        for step in range(steps):
            slope = tried(rows, moved, wants_slope=True)
            if step == 0 and steps > 1:
                # Small steps can end at a lower peak than FGSM's one leap.
                tried(rows, stepped(clean, clean, slope, radius))
            moved = stepped(clean, moved, slope, step_size)
        tried(rows, moved)
    return dict(zip(tables, np.split(found, edges, axis=1), strict=True))


def _check_clip(clip: Any, trial: Trial) -> None:
    is_pair = isinstance(clip, tuple | list) and len(clip) == 2 and all(isinstance(end, Real) for end in clip)
    if not (is_pair and clip[0] < clip[1]):
        raise DataError(
            f"clip must be two numbers, low then high, of which one may be infinite; got {clip!r}."
        )
    if any(values.min() < clip[0] or values.max() > clip[1] for values in trial.tables.values()):
        raise DataError(
            f"X has values outside clip={clip}, so clipping would move them further than the radius."
        )


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(lengths > 0, lengths, 1.0)


def _aims(trial: Trial) -> Floats:
    """The regression targets, or 1 in the column of each row's class if the model scores it."""
    known = trial.model._model
    if known.classes is None:
        return as_quantities(trial.y)
    is_own = as_labels(trial.y).astype(object)[:, None] == known.classes[known.learned].astype(object)
    return np.asarray(is_own, dtype=np.float64)


def _harm_and_slope(
    model: SpecEstimator, x: Views, tables: dict[str, Floats], aims: Floats, wants_slope: bool
) -> tuple[Floats, Floats | None]:
    """How wrong each row is, and the gradient of its loss in the tables side by side."""
    import torch

    backend, fitted = load_backend("torch"), model._model.fitted
    leaves = {name: torch.tensor(values, requires_grad=wants_slope) for name, values in tables.items()}
    views = dict(on_backend(x, backend).items())
    views |= {name: DenseTable(leaf, x[name].facts, x[name].gaps) for name, leaf in leaves.items()}
    with torch.set_grad_enabled(wants_slope):
        scores, truth = fitted.decoded(Views(views).lacking(x.absent), backend), backend.asarray(aims)
        if not model._model.task.has_classes:
            harm = loss = ((scores - truth) ** 2).sum(dim=1)
        else:
            own, rivals = (scores * truth).sum(dim=1), scores.masked_fill(truth > 0, -torch.inf)
            unit = fitted.temperature or 1.0
            # The cross-entropy is softplus of this, so it rises the same way, but this cannot saturate.
            loss = torch.logsumexp(rivals / unit, dim=1) - own / unit
            harm = rivals.amax(dim=1) - own
        if not wants_slope:
            return backend.to_numpy(harm), None
        slopes = torch.autograd.grad(loss.sum(), list(leaves.values()), materialize_grads=True)
    return backend.to_numpy(harm), backend.to_numpy(torch.nan_to_num(torch.cat(slopes, dim=1)))
