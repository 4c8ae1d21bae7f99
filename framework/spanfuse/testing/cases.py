"""The rows that components are tried on: the kit's own, or those that the caller gives."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.api import (
    Backend,
    Code,
    Component,
    Context,
    DataError,
    Floats,
    HeldOut,
    Ints,
    Problem,
    Target,
    Views,
)
from spanfuse.data.intake import as_views, learn_schema, on_backend
from spanfuse.data.pairwise import Dissimilarity, Similarity
from spanfuse.selection.splits import folds
from spanfuse.specs.build import load_backend
from spanfuse.tasks.registry import CLUSTERING, FACTORING, TASKS
from spanfuse.testing.assertions import require

_N_ROWS, _N_FOLDS, _SEED = 96, 4, 7
_N_TELLING = 4
"""The leading columns of the kit's first table, which carry the targets. The others are noise."""


@dataclass(frozen=True)
class Given:
    """The arguments that the caller gave to `check_component` besides the component."""

    x: Any = None
    """The caller's own rows, if any."""
    y: Any = None
    """Their targets."""
    problems: Sequence[Problem[Any]] = ()
    """For a solver, the caller's own problems."""
    files: Sequence[str | Path] = ()
    """For a reader, files that it should read."""
    tolerance: float = 1e-3
    """As in `check_component`."""


@dataclass(frozen=True)
class Case:
    """Training, validation and new rows, in NumPy, as a spec would hand them over."""

    x: Views
    y: Target
    held_out: HeldOut
    new: Views
    truth: Target
    """The targets of the new rows."""
    holds_out: bool
    """Whether the component gets `held_out`."""
    twice: Target
    """The targets of the training rows, and then wrong ones for the same rows, as easy to learn."""
    clusters: Ints | None = None
    """Those that were planted in the new rows, if the task is to find them."""

    @property
    def lie(self) -> Target:
        """The wrong targets of the training rows."""
        return self.twice.take(len(self.y) + np.arange(len(self.y)))

    def copy_training(self, backend: Backend) -> tuple[Views, Target]:
        """Return copies of the arguments of a fit, on the backend."""
        held_out = HeldOut(copy_onto(self.held_out.x, backend), copy.deepcopy(self.held_out.y))
        y = replace(copy.deepcopy(self.y), held_out=held_out if self.holds_out else None)
        return copy_onto(self.x, backend), y


def make_context() -> Context:
    """Return the context of the reference results, which come from NumPy."""
    return Context(load_backend("numpy"), _SEED, inside_spec=True)


def copy_onto(x: Views, backend: Backend) -> Views:
    return on_backend(copy.deepcopy(x), backend)


def make_cases(
    component: Component,
    given: Given,
    takes: Callable[[str], bool] = lambda form: form == "table",
    names: Sequence[str] | None = None,
) -> dict[str, Case]:
    """Return a case for each task that the component does, by the words that name it in a failure.

    The kit's own views are of the forms that the component `takes`, under the `names` that it asks for.
    """
    validates = component.needs_held_out()
    if given.x is not None:
        x = as_views(given.x)
        y = np.arange(len(x)) % 2 if given.y is None else given.y
        # Floats are quantities and anything else is classes, if the component does that task.
        usual = "regression" if np.asarray(y).dtype.kind == "f" else "classification"
        task = usual if usual in component.tasks else min(component.tasks)
        case = _split(x, _parse_twice(task, y, np.ones(len(x))), validates)
        without = {"on the rows given, with none held out": replace(case, holds_out=False)}
        return {"on the rows given": case, **(without if validates else {})}
    rng = np.random.default_rng(0)
    labels = rng.permutation(_N_ROWS) % 3
    telling = 1.5 * np.eye(3, _N_TELLING)[labels] + 0.4 * rng.standard_normal((_N_ROWS, _N_TELLING))
    telling[:, -1] += labels - 1
    x, weight = _make_views(telling, takes, names, rng), rng.uniform(0.5, 1.5, _N_ROWS)
    values = telling @ np.array([[1, 0.5], [-1, 1], [0.5, -1], [1, 1]])
    values += 0.1 * rng.standard_normal(values.shape)
    follow_up = pd.DataFrame({"time": np.exp(-values[:, 1]), "event": rng.random(_N_ROWS) < 0.8})
    found = {}
    if "classification" in component.tasks:
        found["in classification"] = _split(x, _parse_twice("classification", labels, weight), validates)
        two = _parse_twice("classification", labels.clip(max=1), weight).recoded(Code(np.c_[[-1.0, 1.0]]))
        found["with two classes, a code of one column and no rows held out"] = _split(x, two, False)
    for name, y in (("regression", values), ("survival", follow_up)):
        if name in component.tasks:
            found[f"in {name}"] = _split(x, _parse_twice(name, y, weight), validates)
    for task in (FACTORING, CLUSTERING):
        if task in component.tasks or (task is FACTORING and getattr(component, "ignores_targets", False)):
            case = _split(x, _parse_twice(task, None, np.ones(_N_ROWS)), False)
            found[f"in {task}"] = replace(case, clusters=labels[case.truth.positions()])
    return found


def _make_views(
    telling: Floats, takes: Callable[[str], bool], names: Sequence[str] | None, rng: np.random.Generator
) -> Views:
    table = np.hstack([telling, 0.5 * rng.standard_normal((len(telling), 12))])
    # Real tables have constant columns, which must not be divided by their spread.
    table[:, -1] = 1
    distances = np.linalg.norm(telling[:, None] - telling, axis=2)
    offered = Views(
        first=table,
        second=telling @ rng.standard_normal((_N_TELLING, 9)) / 2 + rng.standard_normal((len(table), 9)) / 2,
        similarity=Similarity(np.exp(-(distances**2) / 4)),
        dissimilarity=Dissimilarity(distances),
    )
    taken = {name: view for name, view in offered.items() if takes(view.form)}
    require(taken, "it takes neither tables nor pairwise views", "Pass rows that it can read, as x= and y=")
    return Views(dict.fromkeys(names, next(iter(taken.values()))) if names else taken)


def _take_next_class(labels: Any) -> Any:
    classes, numbers = np.unique(labels, return_inverse=True)
    return np.roll(classes, -1)[numbers]


def _reverse_times(follow_up: Any) -> Any:
    times, reversed_ = follow_up["time"], follow_up.copy()
    reversed_["time"] = times.max() + times.min() - times
    return reversed_


_CONTRADICTIONS: dict[str, Callable[[Any], Any]] = {
    "classification": _take_next_class,
    "regression": lambda values: 2 * values.mean(axis=0) - values,
    "survival": _reverse_times,
}


def _parse_twice(task: str, y: Any, weight: Floats) -> Target:
    """Return the targets of the rows, and then targets for the same rows that contradict them."""
    values = TASKS[task].parse(y, weight).values
    twice = TASKS[task].target(np.concatenate([values, _CONTRADICTIONS.get(task, np.copy)(values)]))
    return replace(twice, weight=np.tile(weight, 2))


def _split(x: Views, twice: Target, holds_out: bool) -> Case:
    y = twice.take(np.arange(len(x)))
    splits = folds(y, _N_FOLDS, replace(make_context(), seed=0))
    if len(splits) < 2 or len(splits[0][1]) < 2:
        raise DataError(f"{len(y)} rows are too few to set some aside. Give at least four of each class.")
    (seen, new), (_, held) = splits[:2]
    schema, known = learn_schema(x.take(seen), np.ones(len(seen), dtype=bool))
    is_held = np.isin(seen, held)
    held_out = HeldOut(known.take(np.flatnonzero(is_held)), y.take(seen[is_held]))
    training, rows = known.take(np.flatnonzero(~is_held)), seen[~is_held]
    both = twice.take(np.r_[rows, len(x) + rows])
    return Case(training, y.take(rows), held_out, schema.read(x.take(new)), y.take(new), holds_out, both)
