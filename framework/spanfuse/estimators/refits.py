"""Further fits of a spec, for new rows that lack views which every training row had."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Bools
from spanfuse.core.fitted import Fitted, fields_of, held
from spanfuse.core.progress import LateProgress, Progress
from spanfuse.data.forms import DenseTable, Proximity
from spanfuse.data.intake import on_backend
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.persistence.encodings import views_from
from spanfuse.specs.build import load_spec
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.tasks.base import Target
from spanfuse.tasks.registry import task_named

Lacked = tuple[str, ...]
"""The names of the views that a refit does without."""
ANY_PATTERN: Lacked = ()
"""Stands for the one refit that has every view, and has learned to do without any of them."""

_MOST_VALUES, _MOST_REMEMBERED = 5e7, 8
# More rows can spare half their views. Doubling them would make a kernel model eight times as slow.
_MOST_DOUBLED_ROWS = 1000


@dataclass(frozen=True)
class SavedRefits(Fitted):
    """The refits that a model file holds in place of the training rows."""

    fits: Mapping[Lacked, FittedSpec | None]

    def refit(self, lacked: Lacked, settings: Mapping[str, Any], backend: Backend) -> FittedSpec | None:
        return self.fits.get(lacked)


@dataclass(frozen=True)
class TrainingRows(Fitted):
    """The cleaned training rows, from which refits are made when they are first needed."""

    views: Mapping[str, Mapping[str, Any]]
    """The fields of each `DenseTable`, `Proximity` or `Sequences`."""
    absent: Mapping[str, Bools]
    target: Mapping[str, Any]
    seed: int
    _refits: dict[Lacked, FittedSpec | None] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, x: Views, y: Target, seed: int) -> Self | None:
        """Return None if no refit could be called for, or the rows are sparse, plain objects or too many."""
        are_arrays = all(isinstance(view, DenseTable | Proximity | Sequences) for _, view in x.items())
        if not are_arrays or len(x.forms) in (1, len(x.absent)) or np.prod(x.shape) > _MOST_VALUES:
            return None
        # Copies, since the rows may still be the user's own arrays.
        views = {name: fields_of(_copied(view)) for name, view in x.items()}
        return cls(
            views, dict(x.absent), fields_of(y) | {"task": str(y.task), "values": y.values.copy()}, seed
        )

    def check_saved(self) -> None:
        """A fit hands these arrays to compiled loops, which check no bounds."""
        y, rows = self._target(), [view["values"] for view in self.views.values() if "items" not in view]
        # A target with gaps is divided into parts without them.
        values = np.where(np.isnan(y.values), 0, y.values) if y.task.divide(y) else y.values
        arrays = held([rows, self.absent, replace(y, values=values, code=None)], np.ndarray)
        if any(len(array) != len(y) or not np.isfinite(array).all() for array in arrays):
            raise ValueError("its training rows and their targets do not fit each other")

    def refit(self, lacked: Lacked, settings: Mapping[str, Any], backend: Backend) -> FittedSpec | None:
        """Fit the spec without these views. Return None if it cannot do without them."""
        # Read once, since threads may share a model.
        known = dict(self._refits)
        fitted = known[lacked] if lacked in known else self._fit(lacked, settings, backend)
        if len(known) < _MOST_REMEMBERED:
            self._refits[lacked] = fitted
        return fitted

    def _target(self) -> Target:
        return Target(**{**self.target, "task": task_named(self.target["task"])})

    def _fit(self, lacked: Lacked, settings: Mapping[str, Any], backend: Backend) -> FittedSpec | None:
        x, y = views_from(self.views, self.absent), self._target()
        ctx = Context(backend, self.seed, LateProgress.running or Progress())
        rows = _without(x, y, lacked) if lacked else _with_views_hidden(x, y, ctx.child("absences").rng())
        if rows is None:
            return None
        spec = load_spec(settings)
        try:
            spec.check_views(rows[0].forms)
            return spec.fit(on_backend(rows[0], backend), rows[1], ctx)
        except SpecError:
            return None


def _without(x: Views, y: Target, lacked: Sequence[str]) -> tuple[Views, Target] | None:
    """Drop these views, and the rows that then have none. Return None if nothing is left to learn."""
    if not (kept := [name for name in x.forms if name not in lacked]):
        return None
    x = x.only(kept)
    if len(x.absent) == len(kept):
        rows = np.flatnonzero(~np.logical_and.reduce(list(x.absent.values())))
        if len(np.setdiff1d(strata := y.task.strata(y), strata[rows])):
            return None
        x, y = x.take(rows), y.take(rows)
    return x, y


def _with_views_hidden(x: Views, y: Target, rng: np.random.Generator) -> tuple[Views, Target] | None:
    """Hide some of each row's views at random. A second copy of the row shows just those, so none is lost."""
    names = [name for name in x.forms if name not in x.absent]
    if len(names) < 2:
        return None
    hidden = rng.random((len(x), len(names))).argsort(axis=1) < rng.integers(1, len(names), (len(x), 1))
    if len(x) <= _MOST_DOUBLED_ROWS:
        twice, hidden = np.tile(np.arange(len(x)), 2), np.vstack([hidden, ~hidden])
        y = replace(y, groups=np.arange(len(y)) if y.groups is None else y.groups, weight=y.weight / 2)
        x, y = x.take(twice), y.take(twice)
    absent = dict(zip(names, hidden.T, strict=True))
    filled = {name: _hidden(x[name], rows) for name, rows in absent.items()}
    return x.replacing(names, Views(filled)).lacking({**x.absent, **absent}), y


def _copied(view: Any) -> Any:
    return (
        replace(view, rows=None)
        if isinstance(view, Sequences)
        else replace(view, values=np.array(view.values))
    )


def _hidden(view: Any, rows: Bools) -> Any:
    if isinstance(view, Sequences):
        return replace(view, items=np.where(rows, None, view.items))
    return replace(view, values=np.where(rows[:, None], view.values.mean(axis=0), view.values))
