"""What each column adds to the scores of many rows."""

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.forms import DenseTable
from spanfuse.data.views import Views
from spanfuse.errors import SpecError
from spanfuse.estimators.linear_parts import name_outputs
from spanfuse.estimators.model import Model
from spanfuse.estimators.perturbation import Swapper

_MOST_COLUMNS = 200


def measure_contributions(model: Model, x: Views, index: pd.Index) -> pd.DataFrame:
    """Put each column in turn at its average, and return how far the cleaned rows' scores fall."""
    if not model.schema.tables:
        raise SpecError("Contributions are those of tables' columns. `explain` has each view's term.")
    swapper, n_rows = Swapper(model, _with_average_row(model, x)), len(x)
    labels, sets = _choose_units(swapper, model)
    swapped = swapper.measure(sets, [np.full(n_rows, n_rows)], lambda scores: scores).reshape(
        len(sets), n_rows, -1
    )
    falls = (swapper.scores[:n_rows] - swapped).swapaxes(0, 1).reshape(n_rows * len(sets), -1)
    values, names = _by_output(model, falls / model.fitted.temperature)
    views, columns = (np.tile(np.array(own, object), n_rows) for own in zip(*labels, strict=True))
    rows = pd.MultiIndex.from_arrays(
        [index.repeat(len(sets)), views, columns], names=["row", "view", "column"]
    )
    return pd.DataFrame(values, rows, names)


def _with_average_row(model: Model, x: Views) -> Views:
    """Append a row of the training means."""
    pool, tables = x.take(np.r_[np.arange(len(x)), 0]), {}
    is_given = np.arange(len(pool)) < len(x)
    for name, known in model.schema.tables.items():
        values, gaps = np.array(pool[name].dense(), float), pool[name].gaps
        values[-1] = known.average_row(values[:-1])
        tables[name] = DenseTable(
            values, pool[name].facts, None if gaps is None else gaps & is_given[:, None]
        )
    return pool.with_views(tables).lacking(
        {name: own & (is_given | (name not in tables)) for name, own in pool.absent.items()}
    )


def _choose_units(swapper: Swapper, model: Model) -> tuple[list[tuple[str, object]], list[Ints]]:
    leading = np.argsort(-swapper.guess_importance(), kind="stable")[: _MOST_COLUMNS + len(swapper.units)]
    labels, sets = list[tuple[str, object]](), list[Ints]()
    for name in model.schema.tables:
        units = np.unique(swapper.units[name])
        for unit in np.intersect1d(units, leading).tolist():
            labels.append(swapper.labels[unit])
            sets.append(np.array([unit]))
        if len(others := np.setdiff1d(units, leading)):
            labels.append((name, "(others)"))
            sets.append(others)
    return labels, sets


def _by_output(model: Model, scores: Floats) -> tuple[Floats, list[object]]:
    if model.learned_classes is None:
        return scores, name_outputs(model, scores.shape[1], "contribution")
    if len(classes := model.learned_classes.tolist()) > 2:
        return scores - scores.mean(axis=1, keepdims=True), classes
    at = model.positive_position
    return scores[:, [at]] - scores[:, [1 - at]], [classes[at]]
