"""A linear head's weights, under the names of the user's columns."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.encoder import Map
from spanfuse.contracts.head import LinearForm
from spanfuse.core.arrays import Floats, Ints
from spanfuse.core.notes import unheard
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable
from spanfuse.data.views import Views
from spanfuse.errors import DataError, SpecError
from spanfuse.estimators.effects import EffectTable
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.specs.separate_fits import SeparateFits
from spanfuse.tasks.base import Target

_SIZES = np.logspace(-6, 9, 16)
_ROUNDING, _PROBED_VALUES, _MOST_EFFECTS = 1e-6, 2**23, 200


def flattened(fitted: FittedSpec) -> FittedSpec:
    """A spec whose head is a spec, as one."""
    if not isinstance(fitted.scorer, FittedSpec):
        return fitted
    inner = flattened(fitted.scorer)
    if fitted.code and inner.code:
        return fitted
    return FittedSpec((*fitted.maps, *inner.maps), inner.scorer, inner.code or fitted.code, fitted.outer)


def coefficients(model: Model) -> pd.DataFrame:
    if not isinstance(scorer := model.fitted.scorer, SeparateFits):
        weights = _traced_weights(model, fitted := flattened(model.fitted))
        values, names = by_output(model, fitted, weights.to_numpy())
        return pd.DataFrame(values + 0.0, weights.index, names)
    frames = []
    for fit, mixer in zip(scorer.fits, scorer.mixers, strict=True):
        flat, mixer = flattened(fit), mixer / fit.temperature
        frames.append(
            _traced_weights(model, flat) @ (flat.decoder.matrix.T @ mixer if flat.decoder else mixer)
        )
    # A column that a part's encoders have dropped has no weight there.
    total = pd.concat(frames).groupby(level=["view", "column"], sort=False).sum()
    return total.set_axis(list(model.study.causes or model.study.targets or total.columns), axis=1)


def name_factors(count: int) -> list[str]:
    return [f"factor_{at + 1}" for at in range(count)]


def find_loadings(model: Model) -> pd.DataFrame | None:
    """Return the loadings of the encoder that turns the user's columns into factors, if it has any."""
    labels, _, x, maps = _trace_columns(model, flattened(model.fitted))
    if not maps or not (by_view := maps[0].loadings()):
        return None
    origins = np.concatenate([x[name].facts["name"] for name in by_view]).astype(np.intp)
    values, order = np.vstack(list(by_view.values())), np.argsort(origins, kind="stable")
    index = pd.MultiIndex.from_tuples([labels[at] for at in origins[order]], names=["view", "column"])
    return pd.DataFrame(values[order] + 0.0, index, name_factors(values.shape[1]))


def _traced_weights(model: Model, fitted: FittedSpec) -> pd.DataFrame:
    """Return the head's weights by view and column, with a column for each raw score."""
    advice = "`importance` works for any model."
    if (form := fitted.scorer.linear_form()) is None:
        raise SpecError(f"This model's head is not linear, and so has no coefficients. {advice}")
    labels, origins, x, maps = _trace_columns(model, fitted)
    weights = None if origins is None else _pull_back(x, maps, form.weights) if maps else form.weights
    if origins is None or weights is None or len(origins) != len(weights):
        raise SpecError(
            f"This model is linear in features that its encoders made, and not in your columns. A "
            f"`standardize` after `pca` or `pls` is linear only with `robust: false`. {advice}"
        )
    order = np.argsort(origins, kind="stable")
    index = pd.MultiIndex.from_tuples([labels[at] for at in origins[order]], names=["view", "column"])
    return pd.DataFrame(weights[order], index)


def tabulate_effects(model: Model, x: Views, y: Target, values: Any) -> EffectTable | None:
    """Return the effects of an unpenalised fit to these rows, if they are independent and count alike.

    A column that the encoders only shift and scale is taken in its own unit.
    """
    fitted, backend = flattened(model.fitted), load_backend("numpy")
    is_classical = fitted.scorer.report().get("unpenalised_loss") == y.task.default_loss
    has_one_score = y.values.shape[1] == 1 + y.task.has_classes == len(y.encoding)
    if not (is_classical and has_one_score and y.groups is None and np.ptp(y.weight) == 0):
        return None
    names, origins = traced_columns(model, fitted)
    if origins is None or len(origins) >= min(len(y), _MOST_EFFECTS):
        return None
    given, encoded = x.table(backend).dense()[:, origins], fitted.encode(x, backend).table(backend).dense()
    references = _find_references(model)
    labels, columns = list[Any](), []
    for origin, own, changed in zip(origins.tolist(), given.T, encoded.T, strict=True):
        if references.get(origin) == origin:
            continue
        is_plain = origin in references or not np.ptp(changed) or np.corrcoef(own, changed)[0, 1] > 1 - 1e-9
        unit = f"against {names[references[origin]][1]}" if origin in references else "unit"
        labels.append((*names[origin], unit if is_plain else "unit after the encoders"))
        columns.append(own if is_plain else changed)
    assessor = y.task.assessor(values, model.study)
    found = assessor.regress(y.positions(), np.column_stack(columns)) if columns else None
    freedom = None if found is None or np.isinf(found.freedom) else int(found.freedom)
    return found and EffectTable(tuple(labels), found.values, found.errors, freedom, assessor.ratio)


def _find_references(model: Model) -> dict[int, int]:
    """Return for each category, by its place among all cleaned columns, that of its column's commonest."""
    found, start = dict[int, int](), 0
    for known in model.schema.tables.values():
        sources = known.sources()
        for at, shares in known.shares.items():
            own = start + np.flatnonzero(sources == at)
            found |= dict.fromkeys(own.tolist(), int(own[shares.argmax()]))
        start += len(sources)
    return found


def traced_columns(model: Model, fitted: FittedSpec) -> tuple[list[tuple[str, Any]], Ints | None]:
    """The cleaned tables' columns by view and name, and which of them each of the head's columns still is."""
    labels, origins, _, maps = _trace_columns(model, fitted)
    return labels, None if maps else origins


def _trace_columns(
    model: Model, fitted: FittedSpec
) -> tuple[list[tuple[str, Any]], Ints | None, Any, Sequence[Map]]:
    """Follow a row through the maps for as long as its columns are the user's.

    Return the columns' labels, the origin of each column at that point, the row there, and the later maps.
    """
    labels: list[tuple[str, Any]] = []
    row = {}
    for view, known in model.schema.views.items():
        if not isinstance(known, TableColumns):
            return [], None, None, ()
        names = known.column_names()
        marks = np.arange(len(labels), len(labels) + len(names)).astype(str)
        row[view] = DenseTable(np.ones((1, len(names))), {"name": marks})
        labels += [(view, name) for name in names]
    x, origins, backend = Views(row), np.arange(len(labels)), load_backend("numpy")
    for at, step in enumerate(fitted.maps):
        after = step.transform(x, backend)
        marks = (
            after.table(backend).facts.get("name", np.array([""]))
            if {*after.forms.values()} == {"table"}
            else np.array([""])
        )
        if not np.char.isdecimal(marks).all():
            return labels, origins, x, fitted.maps[at:]
        x, origins = after, marks.astype(np.intp)
    return labels, origins, x, ()


def _pull_back(like: Views, maps: Sequence[Map], weights: Floats) -> Floats | None:
    """Return the weights on the columns before some maps, or None unless those maps are affine.

    Nothing declares that. It is tried on random rows from the smallest to the largest sizes.
    """
    backend, width = load_backend("numpy"), like.shape[1]
    edges = np.cumsum([0, *(view.shape[1] for _, view in like.items())])

    def encode(rows: Floats) -> Floats:
        x = Views(
            {
                name: DenseTable(rows[:, slice(*ends)], like[name].facts)
                for name, ends in zip(like.forms, pairwise(edges), strict=True)
            }
        )
        for step in maps:
            x = step.transform(x, backend)
        return np.asarray(x.table(backend).dense(), np.float64)

    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((2, len(_SIZES), width)) * _SIZES[:, None]
    try:
        with np.errstate(all="ignore"), unheard():
            corners = np.array([encode(rows) for rows in (first, second, first + second, 0 * first)])
    except DataError:  # A logarithm, for one, refuses such rows.
        return None
    bends = np.abs(corners[0] + corners[1] - corners[2] - corners[3]).max(axis=1)
    if corners.shape[2] != len(weights) or not np.all(bends <= _ROUNDING * np.abs(corners).max(axis=(0, 2))):
        return None
    # Long steps, so that the maps' offsets cost no digits.
    step, origin, size = _SIZES[-1], corners[3, 0], max(1, _PROBED_VALUES // width)
    probes = (step * np.eye(min(size, width - start), width, start) for start in range(0, width, size))
    return np.vstack([(encode(rows) - origin) @ weights / step for rows in probes])


def by_output(model: Model, fitted: FittedSpec, values: Floats) -> tuple[Floats, list[Any]]:
    """From a column for each raw score to one for each class or target, with their names."""
    if not (code := fitted.decoder):
        return values / model.risk_scale, name_outputs(model, values.shape[1], "coefficient")
    classes = np.asarray(model.learned_classes).tolist()
    if len(classes) == 2:
        at = model.positive_position
        return values @ (code.matrix[at] - code.matrix[1 - at])[:, None], [classes[at]]
    if code.decoder != "dot":
        return values, [f"code {at}" for at in range(values.shape[1])]
    return values @ code.matrix.T, classes


def name_outputs(model: Model, width: int, lone: str) -> list[Any]:
    """Name the scores of a model without classes: by its causes or targets, or else by number."""
    names = model.study.causes or model.study.targets
    return [lone] if width == 1 else list(names if len(names) == width else range(width))


def kernel_form(model: Model) -> tuple[FittedSpec, LinearForm]:
    fitted = flattened(model.fitted)
    if isinstance(fitted.scorer, SeparateFits):
        raise SpecError(
            "This model has a fit of its own for each label, cause or quantity, and so no one kernel. "
            "Fit one of them alone."
        )
    form = fitted.scorer.linear_form()
    if form is None or form.duals is None:
        raise SpecError(
            "This model has learned no kernel. The heads minimax-svm and joint-svm do, and convex with the "
            "penalty spectral on all views. A file that holds no training rows has no duals either."
        )
    return fitted, form
