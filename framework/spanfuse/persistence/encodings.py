"""Keep a model's training rows in its file once, and encode them again for its kernels when it is opened."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np

from spanfuse.contracts.encoder import EncodedKernel, KernelMap, Map
from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.fitted import Fitted, fields_of, held
from spanfuse.core.reuse import reusable
from spanfuse.data.forms import DenseTable, Proximity
from spanfuse.data.sequences import Sequences
from spanfuse.data.views import Views
from spanfuse.errors import SpanfuseError
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec

ViewFields = Mapping[str, Mapping[str, Any]]
"""By view, the fields of a `DenseTable`, a `Proximity` or `Sequences`."""

# A smaller table is not worth the time to encode it.
_LEAST_VALUES = 2**17
_TRIED_ROWS = 2


def views_from(fields: ViewFields, absent: Mapping[str, Bools]) -> Views:
    """Return the views that have these fields."""
    views = {
        name: (DenseTable if "facts" in own else Sequences if "items" in own else Proximity)(**own)
        for name, own in fields.items()
    }
    return Views(views).lacking(absent)


@dataclass(frozen=True)
class Encoding(Fitted):
    """One view of some rows after some maps, on the rows that have it."""

    views: ViewFields
    absent: Mapping[str, Bools]
    maps: tuple[Map, ...]
    view: str
    own_maps: tuple[Map, ...] = ()
    """Those of a kernel, which the view then goes through alone."""

    def values(self, n_rows: int | None = None) -> Floats:
        """Encode the rows, or only the first few."""
        x = views_from(self.views, self.absent)
        rows = x.having(self.view)[:n_rows]
        x = x if n_rows is None else x.take(rows)
        for fitted in self.maps:
            x = _transform(fitted, x)
        x = x.only([self.view])
        for fitted in self.own_maps:
            x = _transform(fitted, x)
        values = x[self.view].dense()
        return np.require(values if len(values) == len(rows) else values[rows], np.float64, ["C", "O"])

    def gives(self, table: Floats) -> bool:
        """Tell whether it gives this very table. Most that do not are found out by their first rows."""
        try:
            with np.errstate(all="ignore"):
                return all(np.array_equal(self.values(n), table[:n]) for n in (_TRIED_ROWS, None))
        except (SpanfuseError, LookupError, ValueError):  # The maps were made for other views.
            return False


@reusable
def _transform(fitted: Map, x: Views) -> Views:
    return fitted.transform(x, load_backend("numpy"))


def find_encodings(fitted: FittedSpec, views: ViewFields, absent: Mapping[str, Bools]) -> dict[int, Encoding]:
    """Return, by its id, how each large table of the kernels follows from the rows or from another table."""
    kernels = list(held(fitted, KernelMap))
    tables = {
        id(one): one for one in held(kernels, np.ndarray) if one.ndim == 2 and one.size >= _LEAST_VALUES
    }
    if not tables:
        return {}
    # The columns' names would be written out again for each table.
    plain = {name: _without_texts(own) for name, own in views.items()}
    starts = [maps for spec in _specs_in(fitted) for maps in _starts(spec.maps)]
    found: dict[int, Encoding] = {}
    settled: list[Floats] = []
    for key, table in tables.items():
        own = next(one for one in kernels if any(array is table for array in held(one, np.ndarray)))
        names, steps = (
            ([own.name], list(_starts(own.maps))) if isinstance(own, EncodedKernel) else (views, [])
        )
        # Only from earlier tables, so that none follows from itself.
        from_tables = (
            Encoding({name: fields_of(DenseTable(source))}, {}, (), name, maps)
            for name, maps, source in product(names, steps, settled)
            if source.shape == table.shape
        )
        from_rows = (
            Encoding(plain, absent, maps, name, last)
            for maps, name, last in product(starts, views.keys() & names, steps or [()])
        )
        if encoding := next((one for one in chain(from_tables, from_rows) if one.gives(table)), None):
            found[key] = encoding
        settled.append(table)
    return found


def _without_texts(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    if "facts" not in fields:
        return fields
    return {**fields, "facts": {key: one for key, one in fields["facts"].items() if one.dtype.kind != "U"}}


def _specs_in(fitted: FittedSpec) -> Iterator[FittedSpec]:
    yield fitted
    for member in held(fitted.scorer, FittedSpec):
        yield from _specs_in(member)


def _starts(maps: Sequence[Map]) -> Iterator[tuple[Map, ...]]:
    """Yield the first map, the first two, and so on, up to one that has kernels."""
    for at, fitted in enumerate(maps, 1):
        if any(True for _ in held(fitted, KernelMap)):
            return
        yield tuple(maps[:at])
