"""The rows that components are tried on: the kit's own, or those that the caller gives."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.component import Component
from spanfuse.contracts.context import Context
from spanfuse.contracts.solver import Problem
from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.intake import as_views, learn_schema, on_backend
from spanfuse.data.pairwise import Dissimilarity, Similarity
from spanfuse.data.targets import as_labels, as_quantities, check_length, encode_labels
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.selection.splits import folds
from spanfuse.specs.build import load_backend
from spanfuse.tasks.base import HeldOut, Target
from spanfuse.tasks.code import Code
from spanfuse.tasks.registry import CLASSIFICATION, REGRESSION
from spanfuse.testing.verdicts import require

N_TELLING = 4
"""The leading columns of the kit's first table, which carry the targets. The others are noise."""

_N_ROWS, _N_FOLDS = 96, 4


@dataclass(frozen=True)
class Given:
    """What the caller gave besides the component."""

    x: Any = None
    y: Any = None
    problems: Sequence[Problem[Any]] = ()
    files: Sequence[str | Path] = ()
    tolerance: float = 1e-3


@dataclass(frozen=True)
class Case:
    """Rows as a spec would hand them over, in NumPy."""

    label: str
    x: Views
    y: Target
    held_out: HeldOut
    new: Views
    truth: Target
    """Of the new rows."""
    holds_out: bool
    """Whether the component gets `held_out`."""

    def training(self, backend: Backend) -> tuple[Views, Target]:
        """Copies, so that one fit cannot spoil the next."""
        held_out = HeldOut(placed(self.held_out.x, backend), copy.deepcopy(self.held_out.y))
        y = replace(copy.deepcopy(self.y), held_out=held_out if self.holds_out else None)
        return placed(self.x, backend), y

    def columns(self) -> Floats:
        """The training rows' tables, side by side."""
        columns: Floats = np.array(self.x.table(reference_backend()).dense())
        return columns


def reference_backend() -> Backend:
    return load_backend("numpy")


def placed(x: Views, backend: Backend) -> Views:
    return on_backend(copy.deepcopy(x), backend)


def contradicted(y: Target) -> Target:
    """The same rows, with each class taken for the next or the quantities mirrored about their mean."""
    if y.labels is None or y.code is None:
        return replace(y, values=2 * y.values.mean(axis=0) - y.values)
    labels = (y.labels + 1) % len(y.code.matrix)
    return replace(y, values=y.code.matrix[labels], labels=labels)


def cases(
    component: Component,
    given: Given,
    takes: Callable[[str], bool] = lambda form: form == "table",
    names: Sequence[str] | None = None,
) -> list[Case]:
    """One for each task that it does. The kit's views are of the forms that it `takes`, under its `names`."""
    validates = component.needs_held_out()
    if given.x is not None:
        x = as_views(given.x)
        y = _given_target(given.y, len(x), component)
        case = _split("on the rows given", x, y, validates)
        without = replace(case, label="on the rows given, with none held out", holds_out=False)
        return [case, without] if validates else [case]
    rng = np.random.default_rng(0)
    labels = rng.permutation(_N_ROWS) % 3
    telling = 1.5 * np.eye(3, N_TELLING)[labels] + 0.4 * rng.standard_normal((_N_ROWS, N_TELLING))
    telling[:, -1] += labels - 1
    x, weight = _views(telling, takes, names, rng), rng.uniform(0.5, 1.5, _N_ROWS)
    found = []
    if "classification" in component.tasks:
        three = _classes(labels, Code(np.eye(3)), weight)
        two = _classes(labels.clip(max=1), Code(np.array([[-1.0], [1.0]])), weight)
        found.append(_split("in classification", x, three, validates))
        found.append(_split("with two classes, a code of one column and no rows held out", x, two, False))
    if "regression" in component.tasks:
        values = telling @ np.array([[1, 0.5], [-1, 1], [0.5, -1], [1, 1]])
        y = Target(values + 0.1 * rng.standard_normal(values.shape), None, None, weight, task=REGRESSION)
        found.append(_split("in regression", x, y, validates))
    return found


def _views(
    telling: Floats, takes: Callable[[str], bool], names: Sequence[str] | None, rng: np.random.Generator
) -> Views:
    table = np.hstack([telling, 0.5 * rng.standard_normal((len(telling), 12))])
    # Real tables have constant columns, which must not be divided by their spread.
    table[:, -1] = 1
    distances = np.linalg.norm(telling[:, None] - telling, axis=2)
    offered = Views(
        first=table,
        second=telling @ rng.standard_normal((N_TELLING, 9)) / 2 + rng.standard_normal((len(table), 9)) / 2,
        similarity=Similarity(np.exp(-(distances**2) / 4)),
        dissimilarity=Dissimilarity(distances),
    )
    taken = {name: view for name, view in offered.items() if takes(view.form)}
    require(taken, "it takes neither tables nor pairwise views", "Pass rows that it can read, as x= and y=")
    return Views(dict.fromkeys(names, next(iter(taken.values()))) if names else taken)


def _classes(labels: Ints, code: Code, weight: Floats) -> Target:
    return Target(code.matrix[labels], labels, code, weight, task=CLASSIFICATION)


def _given_target(y: Any, n_rows: int, component: Component) -> Target:
    """Floats are quantities, and anything else is classes, unless the component does only one task."""
    y = np.arange(n_rows) % 2 if y is None else y
    is_quantity = np.asarray(y).dtype.kind == "f" and "regression" in component.tasks
    if is_quantity or "classification" not in component.tasks:
        values = as_quantities(y)
        check_length(values[:, 0], n_rows, "y")
        return Target(values, None, None, np.ones(n_rows), task=REGRESSION)
    classes, labels = encode_labels(as_labels(y))
    check_length(labels, n_rows, "y")
    return _classes(labels, Code(np.eye(len(classes))), np.ones(n_rows))


def _split(label: str, x: Views, y: Target, holds_out: bool) -> Case:
    splits = folds(y, _N_FOLDS, Context(reference_backend()))
    if len(splits) < 2 or len(splits[0][1]) < 2:
        raise DataError(f"{len(y)} rows are too few to set some aside. Give at least four of each class.")
    (seen, new), (_, held) = splits[:2]
    schema, known = learn_schema(x.take(seen), np.ones(len(seen), dtype=bool))
    is_held = np.isin(seen, held)
    return Case(
        label,
        known.take(np.flatnonzero(~is_held)),
        y.take(seen[~is_held]),
        HeldOut(known.take(np.flatnonzero(is_held)), y.take(seen[is_held])),
        schema.read(x.take(new)),
        y.take(new),
        holds_out,
    )
