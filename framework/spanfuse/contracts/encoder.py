"""Encoders turn views into views, and kernels turn one view into matrices."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import field_validator

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.bound import Bound, Bounded, scaled_bound
from spanfuse.contracts.component import Component, OneOrMore, slot
from spanfuse.contracts.context import Context
from spanfuse.core.arrays import Array, Bools, Floats, Ints
from spanfuse.core.fitted import Fitted
from spanfuse.core.reuse import reusable
from spanfuse.data.forms import DenseTable, Forms, Table, View, is_accepted
from spanfuse.data.gaps import find_floors
from spanfuse.data.views import Views
from spanfuse.errors import SpecError, choices, option
from spanfuse.tasks.base import Target

KernelSwap = Callable[[Bools, Ints], Iterator[Array]]
"""From a mask of columns and a donor for each row, the kernels once the rows have their donors' values."""
OutputSwap = Callable[[Mapping[str, Bools], Ints], Array]
"""From such a mask for each view and the donors, the change in a linear model's outputs."""


class ViewReader(Component):
    """A component that acts on some of the views."""

    accepts: ClassVar[frozenset[str]] = frozenset({"table"})
    """The values of `View.form` that it can read. "sequence" includes "series", "string" and "graph"."""
    needs_view: ClassVar[bool] = False
    """Whether data in which it finds nothing to act on is refused, and not just passed through."""

    views: OneOrMore[str] | None = None
    """The views to act on; by default, all that it accepts."""

    def select(self, forms: Forms) -> list[str]:
        """The names of the views that this component acts on."""
        for name in self.views or ():
            if name not in forms:
                raise SpecError(
                    f"The {self.kind} {self.name!r} names the view {name!r}, which the data lacks. "
                    f"{choices(name, forms)}{self._how_to_give(name)}"
                )
            if not self.takes(forms[name]):
                raise SpecError(
                    f"The {self.kind} {self.name!r} cannot take the view {name!r}, which is a {forms[name]}."
                    + self._how_to_give(name)
                )
        names = [name for name, form in forms.items() if name in (self.views or forms) and self.takes(form)]
        if self.needs_view and not names:
            raise SpecError(
                f"The {self.kind} {self.name!r} finds no view to act on. It takes: "
                f"{', '.join(sorted(self.accepts))}.{self._how_to_give('NAME')}"
            )
        return names

    def _how_to_give(self, name: str) -> str:
        if self.takes("table") or not self.takes("sequence"):
            return ""
        return (
            " One column of texts or paths (a Series, not a DataFrame) becomes a view with "
            f"Views({name}=frame[{name!r}]), or with {option('text')} {name}."
        )

    def takes(self, form: str) -> bool:
        """Whether it can read a view of this form."""
        return is_accepted(form, self.accepts)


class Map(Bounded, ABC):
    """A fitted encoder."""

    @abstractmethod
    def transform(self, x: Views, backend: Backend) -> Views:
        """Encode each row on its own, using only `backend.xp`."""

    def work(self, n_rows: int) -> float:
        """The operations of `transform` that a GPU would speed up, if they are far more than one product."""
        return 0.0

    def keeps_views_apart(self) -> bool:
        """Whether each view comes out under its name and from its own values. `importance` by view then
        encodes the rows only once."""
        return False

    def swapping(self, x: Views, n_rows: int, weights: Floats, backend: Backend) -> OutputSwap | None:
        """A quick way, if it has one, to the change in its columns times `weights` when the first `n_rows`
        of `x` take some values from other rows. `importance` tries it against `transform` before using it."""
        return None

    def loadings(self) -> Mapping[str, Floats]:
        """If it gives factors, each view's loadings: a row for each column, and a column for each factor."""
        return {}


class Encoder(ViewReader):
    """Turns views into views. `fit` and `transform` see only the selected views; the rest pass through.

    Examples
    --------
    >>> @dataclass(frozen=True)
    ... class Centred(Map):
    ...     mean: Floats
    ...
    ...     def transform(self, x, backend):
    ...         return Views(centred=DenseTable(x.table(backend).dense() - backend.asarray(self.mean)))
    >>> class Centre(Encoder):
    ...     name = "centre"
    ...
    ...     def gives(self, forms):
    ...         return {"centred": "table"}
    ...
    ...     def fit(self, x, y, ctx):
    ...         fitted = Centred(ctx.backend.to_numpy(x.table(ctx.backend).dense()).mean(axis=0))
    ...         return fitted, fitted.transform(x, ctx.backend)
    """

    kind: ClassVar[str] = "encoder"
    only_rescales: ClassVar[bool] = False
    """Whether it ignores the targets and encodes training rows just like new ones. A search among specs
    then fits it once for all its folds."""
    ignores_targets: ClassVar[bool] = False
    """Whether it reads no target, and so can serve `Factors` and `Clusterer`. `only_rescales` implies it."""
    cuts_kernels: ClassVar[bool] = False
    """Whether its `encode_for_fold` cuts kernels from those among all the rows. A spec's own folds then
    share the rescaling before it. Elsewhere they rescale anew, or a sparse model would favour the
    columns that happen to vary less in the validation rows."""
    ignores_row_scale: ClassVar[bool] = False
    """Whether a row and its multiples come out alike. `predict` then does not watch its views' ranges."""
    keeps_columns: ClassVar[bool] = False
    """Whether each column that comes out is one that went in. Its tables then say where their `gaps` are, and
    whatever it makes of a gap is replaced by the column's new mean. One that drops columns passes their
    `gaps` on itself. Any other encoder gets its gaps filled in for good."""

    @abstractmethod
    def fit(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        """The fitted map, and the training rows encoded."""

    def gives(self, forms: Forms) -> Forms:
        """The views that come out, given the selected ones. An encoder that pools views says so here."""
        return dict.fromkeys(forms, "table")

    def pinned(self, fitted: Map) -> Self:
        """This encoder with the settings that `fit` chose written out, for `report_["chosen"]`."""
        return self

    def encode_for_fold(self, x: Views, y: Target, seen: Ints, ctx: Context) -> Views | None:
        """All the rows encoded for a fold that trains on the `seen` ones, if it can share work among folds.

        It must read no other row's target. After None, the fold fits this encoder and the later ones anew.
        """
        return None

    def apply(self, x: Views, y: Target, ctx: Context) -> tuple[Map, Views]:
        """Fit on the selected views of `x`, and put the result in their place."""
        names = self.select(x.forms)
        if not names:
            return Routed((), None), x
        fitted, encoded = self.fit(x.only(names), y, ctx)
        dense = [name for name, view in encoded.items() if name in names and isinstance(view, DenseTable)]
        stand_ins = {}
        for name in dense if self.keeps_columns else ():
            table = _with_gaps(encoded[name], x[name])
            table = table.take(x.having(name)) if name in x.absent else table
            stand_ins[name] = _learn_stand_ins(table, ctx.backend)
        encoded = x.replacing(names, _refilled(encoded, x, stand_ins, ctx.backend))
        fills = {
            name: ctx.backend.to_numpy(ctx.backend.xp.mean(encoded[name].take(x.having(name)).values, axis=0))
            for name in dense
            if name in x.absent
        }
        return Routed(tuple(names), fitted, fills, stand_ins), _filled(encoded, fills, ctx.backend)


def _with_gaps(table: DenseTable, given: Table) -> DenseTable:
    is_marked = table.gaps is not None or given.gaps is None or given.shape != table.shape
    return table if is_marked else replace(table, gaps=given.gaps)


def _learn_stand_ins(table: DenseTable, backend: Backend) -> Floats:
    if "is_floored" in table.facts:
        return find_floors(backend.to_numpy(table.values), table.measured())
    if table.gaps is None:
        return backend.to_numpy(backend.xp.mean(table.values, axis=0))
    return np.asarray(backend.to_numpy(table.values).mean(axis=0, where=table.measured()))


def _refilled(encoded: Views, given: Views, stand_ins: Mapping[str, Floats], backend: Backend) -> Views:
    """Return the encoded views, with their gaps marked again and at the columns' new stand-ins."""
    tables = {}
    for name, own in stand_ins.items():
        if (table := _with_gaps(encoded[name], given[name])).gaps is not None:
            values = backend.xp.where(backend.asarray(table.gaps), backend.asarray(own), table.values)
            tables[name] = replace(table, values=values)
    return encoded.with_views(tables)


def _filled(x: Views, fills: Mapping[str, Floats], backend: Backend) -> Views:
    """Put the rows that lack a view at its encoded mean, since an encoder may take the mean row anywhere."""
    tables = {}
    for name in x.absent.keys() & fills.keys():
        is_absent, table = backend.asarray(x.absent[name])[:, None], x[name]
        values = backend.xp.where(is_absent, backend.asarray(fills[name]), table.dense())
        tables[name] = DenseTable(values, table.facts, table.gaps)
    return x.with_views(tables)


@dataclass(frozen=True)
class Routed(Map):
    names: tuple[str, ...]
    inner: Map | None
    fills: Mapping[str, Floats] = field(default_factory=dict)
    """For each view that training rows lacked, the mean of the other rows as they were encoded."""
    stand_ins: Mapping[str, Floats] = field(default_factory=dict)
    """For each view that keeps its columns, what its gaps become."""

    def transform(self, x: Views, backend: Backend) -> Views:
        if self.inner is None:
            return x
        encoded = _refilled(self.inner.transform(x.only(self.names), backend), x, self.stand_ins, backend)
        return _filled(x.replacing(self.names, encoded), self.fills, backend)

    def work(self, n_rows: int) -> float:
        return len(self.names) * self.inner.work(n_rows) if self.inner else 0.0

    def keeps_views_apart(self) -> bool:
        return self.inner is None or self.inner.keeps_views_apart()

    def swapping(self, x: Views, n_rows: int, weights: Floats, backend: Backend) -> OutputSwap | None:
        is_all = len(self.names) == len(x.forms)
        return self.inner.swapping(x, n_rows, weights, backend) if self.inner and is_all else None

    def loadings(self) -> Mapping[str, Floats]:
        return self.inner.loadings() if self.inner else {}

    def bound(self, x: Views, backend: Backend) -> Bound:
        if self.inner is None:
            return scaled_bound(1)
        inner = self.inner.bound(x.only(self.names), backend)
        if len(self.names) == len(x.forms):
            return inner
        return lambda shift, noise: np.hypot(inner(shift, noise), shift)

    def report(self) -> Mapping[str, Any]:
        return self.inner.report() if self.inner else {}


class KernelMap(Fitted, ABC):
    """One or more kernels on a view, tied to its training rows."""

    @abstractmethod
    def labels(self) -> list[str]:
        """A short name for each kernel."""

    @abstractmethod
    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        """For each kernel, the rows of `view` against the training rows. Callers never write to them."""

    @abstractmethod
    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        """For each kernel, every row of `view` against itself."""

    def own_matrices(self, backend: Backend) -> Iterator[Array] | None:
        """`matrices` among the rows that it is tied to, if it has a quicker way to those."""
        return None

    def swapping(self, view: View, n_rows: int, backend: Backend) -> KernelSwap | None:
        """A way to `matrices` of the first `n_rows` that reads only the swapped columns, if it has one."""
        return None

    def is_supervised(self) -> bool:
        """Whether it was learned from the targets, and so fits the training rows better than new ones."""
        return False


@dataclass(frozen=True)
class EncodedKernel(KernelMap):
    """Kernels on a view that first goes through the kernel's own encoders."""

    name: str
    maps: tuple[Map, ...]
    inner: KernelMap
    reads_targets: bool

    def is_supervised(self) -> bool:
        return self.reads_targets

    def labels(self) -> list[str]:
        return self.inner.labels()

    def matrices(self, view: View, backend: Backend) -> Iterator[Array]:
        return self.inner.matrices(_encode_view(view, self.name, self.maps, backend), backend)

    def own_matrices(self, backend: Backend) -> Iterator[Array] | None:
        return self.inner.own_matrices(backend)

    def swapping(self, view: View, n_rows: int, backend: Backend) -> KernelSwap | None:
        encoded = _encode_view(view, self.name, self.maps, backend)
        return self.inner.swapping(encoded, n_rows, backend) if encoded.shape == view.shape else None

    def diagonals(self, view: View, backend: Backend) -> Iterator[Array]:
        return self.inner.diagonals(_encode_view(view, self.name, self.maps, backend), backend)


@reusable
def _encode_view(view: View, name: str, maps: Sequence[Map], backend: Backend) -> View:
    x = Views({name: view})
    for fitted in maps:
        x = fitted.transform(x, backend)
    encoded: View = x[x.keys()[0]]
    return encoded


@reusable
def _rescale(encoders: Sequence[Encoder], x: Views, y: Target, ctx: Context) -> tuple[tuple[Map, ...], Views]:
    maps = []
    for at, encoder in enumerate(encoders):
        fitted, x = encoder.apply(x, y, ctx.child(f"{encoder.name} {at}"))
        maps.append(fitted)
    return tuple(maps), x


class Kernel(ViewReader):
    """A view to symmetric matrices, definite or not."""

    kind: ClassVar[str] = "kernel"

    encoders: list[Encoder] = slot([])
    """Each view goes through these for this kernel alone, such as `quantiles` for ranks and `screen` for
    relevance weights. Those that do more than rescale are fitted anew in each fold."""

    @field_validator("encoders")
    @classmethod
    def _name_no_views(cls, encoders: list[Encoder]) -> list[Encoder]:
        if any(one.views for one in encoders):
            raise ValueError("a kernel's encoders get each of its views. Give `views` to the kernel itself")
        return encoders

    @abstractmethod
    def fit(self, view: View, ctx: Context) -> KernelMap:
        """The kernels between new rows and the rows of `view`."""

    def fit_landmarks(self, view: View, landmarks: View, ctx: Context) -> KernelMap:
        """Tied to the landmarks. A kernel that learns a scale does better to learn it from `view`."""
        return self.fit(landmarks, ctx)

    def apply(
        self, x: Views, y: Target, ctx: Context, landmarks: View | None = None, seen: Ints | None = None
    ) -> KernelMap:
        """Fit the kernel's encoders to the one view of `x`, and then the kernel to the rows that have it.

        For a fold, the encoders that do more than rescale learn from its `seen` rows alone.
        """
        (name,) = x.forms
        rows = x.having(name) if name in x.absent else None
        n_shared = len(list(takewhile(lambda encoder: encoder.only_rescales, self.encoders)))
        maps, x = _rescale(self.encoders[:n_shared], x, y.blank(), ctx) if n_shared else ((), x)
        reads_targets = False
        for at, encoder in enumerate(self.encoders[n_shared:], n_shared):
            reads_targets |= bool(encoder.select(x.forms)) and not encoder.only_rescales
            own, y = ctx.child(f"{encoder.name} {at}"), replace(y, held_out=None)
            if seen is None:
                fitted, x = encoder.apply(x, y, own)
            else:
                fitted = encoder.apply(x.take(seen), y.take(seen), own)[0]
                x = fitted.transform(x, ctx.backend)
            maps += (fitted,)
        (_, view), *others = x.items()
        if others or not self.takes(view.form):
            raise SpecError(f"The encoders of the kernel {self.name!r} must give it one view that it takes.")
        view = view if rows is None else view.take(rows)
        if landmarks is None:
            inner = self.fit(view, replace(ctx, rough=seen is not None))
        else:
            inner = self.fit_landmarks(view, _encode_view(landmarks, name, maps, ctx.backend), ctx)
        return EncodedKernel(name, maps, inner, reads_targets) if maps else inner

    def n_matrices(self) -> int:
        """How many kernels `fit` will give, so that their memory can be checked first."""
        return 1
