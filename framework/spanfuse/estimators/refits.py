"""The training rows that a model keeps, to fit its spec again without the views that new rows lack."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.target import Target
from spanfuse.core.arrays import Bools
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import DenseTable, Proximity
from spanfuse.data.intake import on_backend
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.specs.build import load_spec
from spanfuse.specs.fitted_spec import FittedSpec

_MOST_VALUES, _MOST_REMEMBERED = 5e7, 8


@dataclass(frozen=True)
class TrainingRows(Fitted):
    views: Mapping[str, Mapping[str, Any]]
    """The fields of each `DenseTable` or `Proximity`."""
    absent: Mapping[str, Bools]
    target: Mapping[str, Any]
    seed: int
    _refits: dict[tuple[str, ...], FittedSpec | None] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, x: Views, y: Target, seed: int) -> Self | None:
        """None if no refit could be called for, or the rows are sparse, objects or too many."""
        are_arrays = all(isinstance(view, DenseTable | Proximity) for _, view in x.items())
        if not are_arrays or len(x.forms) in (1, len(x.absent)) or np.prod(x.shape) > _MOST_VALUES:
            return None
        # Copies, since the rows may still be the user's own arrays.
        views = {name: _fields(view) | {"values": np.array(x[name].values)} for name, view in x.items()}
        return cls(views, dict(x.absent), _fields(y) | {"values": y.values.copy()}, seed)

    def without(
        self, names: tuple[str, ...], settings: Mapping[str, Any], backend: Backend
    ) -> FittedSpec | None:
        """None if the spec cannot do without those views."""
        # Read once, since threads may share a model.
        known = dict(self._refits)
        fitted = known[names] if names in known else self._refitted(names, settings, backend)
        if len(known) < _MOST_REMEMBERED:
            self._refits[names] = fitted
        return fitted

    def _refitted(
        self, names: tuple[str, ...], settings: Mapping[str, Any], backend: Backend
    ) -> FittedSpec | None:
        views = {
            name: (DenseTable if "facts" in own else Proximity)(**own) for name, own in self.views.items()
        }
        kept, spec, y = (
            [name for name in views if name not in names],
            load_spec(settings),
            Target(**self.target),
        )
        if not kept:
            return None
        x = Views(views).lacking(self.absent).only(kept)
        if len(x.absent) == len(kept):
            rows = np.flatnonzero(~np.logical_and.reduce(list(x.absent.values())))
            x, y = x.take(rows), y.take(rows)
            if y.labels is not None and len(np.unique(y.labels)) < y.values.shape[1]:
                return None
            if y.follow_up and not y.follow_up.event.any():
                return None
        try:
            spec.check_views(x.forms)
            return spec.fit(on_backend(x, backend), y, Context(backend, self.seed))
        except SpecError:
            return None


def _fields(record: Any) -> dict[str, Any]:
    return {one.name: getattr(record, one.name) for one in fields(record)}
