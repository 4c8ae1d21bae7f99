"""Look for rows among the training rows that a kernel model keeps, usually after one encoder."""

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.fitted import held
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable
from spanfuse.data.views import Views
from spanfuse.estimators.linear_parts import flattened
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec


def are_any_kept(model: Model, x: Views) -> bool | None:
    """Whether the model, or a member, holds one of these rows. False only if it holds every training row."""
    fitted, summary, found = flattened(model.fitted), _summary(model, x), None
    for spec in [fitted] if fitted.maps else held(fitted.scorer, FittedSpec):
        arrays = [one for one in held(spec, np.ndarray) if one.ndim == 2 and one.dtype.kind == "f"]
        tables = _encoded(spec, x)
        kept = {name: [one for one in arrays if one.shape[1] == own.shape[1]] for name, own in tables.items()}
        digests = {name: {_digest(row) for one in own for row in one} for name, own in kept.items() if own}
        matches = [[_digest(row) in known for row in tables[name]] for name, known in digests.items()]
        if matches and np.all(matches, axis=0).any():
            return True
        summaries = {} if summary is None else _encoded(spec, summary)
        if summaries and all(
            any(_are_all(one, own) for one in kept[name]) for name, own in summaries.items()
        ):
            found = False
    return found


def _summary(model: Model, x: Views) -> Views | None:
    """Three rows: the training mean, least and greatest. A column of unknown range has its mean in all."""
    views = {}
    for name, known in model.schema.views.items():
        if not isinstance(known, TableColumns) or known.categories or known.is_sparse:
            return None
        if known.means is None or known.ranges is None:
            return None
        rows = np.tile(known.means, (3, 1))
        rows[1:, known.ranges.columns] = known.ranges.low, known.ranges.high
        views[name] = DenseTable(rows, x[name].facts)
    return Views(views)


def _encoded(spec: FittedSpec, x: Views) -> dict[str, Floats]:
    try:
        encoded = spec.maps[0].transform(x, load_backend("numpy")) if spec.maps else x
    except (LookupError, ValueError):
        return {}  # a member that its head gives other columns
    return {name: view.values for name, view in encoded.items() if isinstance(view, DenseTable)}


def _are_all(kept: Floats, summary: Floats) -> bool:
    """Whether these are all the training rows, and as the first encoder left them."""
    has_range = summary[1] != summary[2]
    if not len(kept) or not has_range.any():
        return False
    found = np.array([kept.mean(axis=0), kept.min(axis=0), kept.max(axis=0)])
    return bool(np.all((np.abs(found - summary) <= 1e-9 * (summary[2] - summary[1]))[:, has_range]))


def _digest(row: Floats) -> int:
    """In single precision, which rounding in an encoder seldom reaches."""
    with np.errstate(over="ignore"):
        return hash(row.astype(np.float32).tobytes())
