"""Permutation importance, for any model and for very wide tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.batches import in_batches
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable, Table, View
from spanfuse.data.views import Views
from spanfuse.estimators.linear_parts import flattened, traced_columns
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.tasks.base import Target

# A test shuffles some columns. As many are made as pass this many values through the model, within limits.
_VALUES, _FEWEST_TESTS, _MOST_TESTS = 5e8, 80, 2000
_STACKED_VALUES = 2e6


class Shuffler:
    """Measures how the loss rises when some units are shuffled together. A unit is a column or a view."""

    def __init__(self, model: Model, x: Views, y: Target, orders: Sequence[Ints], by_view: bool) -> None:
        self._model, self._y, self._orders, self._backend = model, y, orders, load_backend("numpy")
        self.labels: list[tuple[str, Any]] = []
        self._units: dict[str, Ints] = {}
        """By view, the unit of each of its cleaned columns."""
        names: Sequence[Any]
        for name, known in model.schema.views.items():
            if by_view or not isinstance(known, TableColumns):
                self._units[name], names = np.full(x[name].shape[1], len(self.labels)), [None]
            else:
                self._units[name], names = (
                    len(self.labels) + known.sources(),
                    known.names or range(known.width),
                )
            self.labels += [(name, column) for column in names]
        self._x, self._fitted = (
            _dense(x),
            flattened(model.fitted) if model.fitted.calibration.offsets is None else model.fitted,
        )
        self._skip_columnwise_encoders()
        self._scores = in_batches(self._fitted.decoded, self._x, self._backend)
        self._loss = self._mean_losses(self._scores)[0]

    def rises(self, sets: Sequence[Ints]) -> Floats:
        """For each set of units, the rise in the loss under each order."""
        cases = [
            (np.isin(np.arange(len(self.labels)), units), order) for units in sets for order in self._orders
        ]
        step, losses = max(1, int(_STACKED_VALUES / len(self._x) / self._x.shape[1])), []
        for start in range(0, len(cases), step):
            x = self._stacked(self._x, cases[start : start + step])
            losses.append(self._mean_losses(in_batches(self._fitted.decoded, x, self._backend)))
        rises = np.concatenate(losses).reshape(len(sets), -1) - self._loss
        return np.where(np.abs(rises) < 1e-12, 0.0, rises)

    def promise(self) -> Floats:
        """A guess at each unit's importance: its weight in a linear head, or else its correlations."""
        promise, form = np.zeros(len(self.labels)), self._fitted.scorer.linear_form()
        origins = traced_columns(self._model, flattened(self._model.fitted))[1] if form else None
        if form is not None and origins is not None:
            np.maximum.at(
                promise, np.concatenate([*self._units.values()])[origins], np.abs(form.weights).max(axis=1)
            )
            return promise
        outcomes = _standardised(np.hstack([self._scores, self._y.values]))
        for name, view in self._x.items():
            own = (
                np.sum((_standardised(view.dense()).T @ outcomes) ** 2, axis=1)
                if isinstance(view, Table)
                else np.inf
            )
            np.maximum.at(promise, self._units[name], own)
        return promise

    def _skip_columnwise_encoders(self) -> None:
        """An encoder that keeps every column in its place, and commutes with a shuffle of half of them, need
        not be run again for each test."""
        case, whole = [(np.arange(len(self.labels)) % 2 == 0, self._orders[0])], self._fitted
        for done, fitted in enumerate(whole.maps if len(self.labels) > len(self._units) else (), 1):
            labels, origins = traced_columns(self._model, replace(whole, maps=whole.maps[:done]))
            encoded = _dense(fitted.transform(self._x, self._backend))
            if (
                not np.array_equal(np.asarray(origins), np.arange(len(labels)))
                or encoded.keys() != self._x.keys()
            ):
                return
            ways = fitted.transform(self._stacked(self._x, case), self._backend), self._stacked(encoded, case)
            if not np.array_equal(*(one.table(self._backend).dense() for one in ways)):
                return
            self._x, self._fitted = encoded, replace(whole, maps=whole.maps[done:])

    def _stacked(self, x: Views, cases: Sequence[tuple[Any, Ints]]) -> Views:
        views: dict[str, View] = {}
        # Whether a row has a view moves with the view's columns, once all of them do.
        absent = {
            name: np.concatenate(
                [own[order] if is_shuffled[self._units[name]].all() else own for is_shuffled, order in cases]
            )
            for name, own in x.absent.items()
        }
        for name, view in x.items():
            if isinstance(view, DenseTable):
                gaps = None if view.gaps is None else self._shuffled(name, view.gaps, cases)
                views[name] = DenseTable(self._shuffled(name, view.values, cases), view.facts, gaps)
            else:
                rows = [
                    order if is_shuffled[self._units[name][0]] else np.arange(len(x))
                    for is_shuffled, order in cases
                ]
                views[name] = view.take(np.concatenate(rows))
        return Views(views).lacking(absent)

    def _shuffled(self, name: str, cells: Any, cases: Sequence[tuple[Any, Ints]]) -> Any:
        copies = np.tile(cells, (len(cases), 1, 1))
        for own, (is_shuffled, order) in zip(copies, cases, strict=True):
            columns = np.flatnonzero(is_shuffled[self._units[name]])
            own[:, columns] = cells[np.ix_(order, columns)]
        return copies.reshape(-1, cells.shape[1])

    def _mean_losses(self, scores: Floats) -> Floats:
        """For each copy of the rows: the log loss, Cox's loss, or the unexplained share of the variance."""
        y, scores = self._y, scores / self._model.fitted.temperature
        return np.array([y.task.loss(copy, y) for copy in np.split(scores, len(scores) // len(y))])


def importance(
    model: Model, x: Views, y: Target, by_view: bool, repeats: int, rng: np.random.Generator
) -> pd.DataFrame:
    shuffler = Shuffler(model, x, y, [rng.permutation(len(y)) for _ in range(repeats)], by_view)
    n_tests = int(np.clip(_VALUES / (repeats * x.shape[0] * x.shape[1]), _FEWEST_TESTS, _MOST_TESTS))
    rises, sizes = np.empty((len(shuffler.labels), repeats)), np.empty(len(shuffler.labels), np.intp)
    for units, found in _tested(shuffler, n_tests):
        rises[units], sizes[units] = found / len(units), len(units)
    views, columns = zip(*shuffler.labels, strict=True)
    frame = pd.DataFrame(
        {"view": views, "column": pd.Series(columns, dtype=object), "importance": rises.mean(axis=1)}
    )
    frame = frame.assign(std=rises.std(axis=1, ddof=1), block=sizes).sort_values(
        "importance", ascending=False, kind="stable", ignore_index=True
    )
    return frame.drop(columns=["column", "block"]) if by_view else frame


def _tested(shuffler: Shuffler, n_tests: int) -> list[tuple[Ints, Floats]]:
    """Each unit alone if the tests suffice. Otherwise the most promising alone and the others in blocks, of
    which the one that matters most is halved again and again."""
    n_units = len(shuffler.labels)
    ranked = np.arange(n_units) if n_units <= n_tests else np.argsort(-shuffler.promise(), kind="stable")
    ends, step = list(range(1, n_units if n_units <= n_tests else n_tests // 2)), 2
    while ends and n_units > n_tests and ends[-1] + step < n_units:
        ends, step = [*ends, ends[-1] + step], 2 * step
    sets = np.split(ranked, ends)
    tested, spent = list(zip(sets, shuffler.rises(sets), strict=True)), len(sets)
    while spent < n_tests:
        merits = [found.mean() / np.sqrt(len(units)) if len(units) > 1 else 0.0 for units, found in tested]
        if max(merits) <= 0:
            break
        halves = np.array_split(tested.pop(int(np.argmax(merits)))[0], 2)
        tested, spent = [*tested, *zip(halves, shuffler.rises(halves), strict=True)], spent + 2
    return tested


def _dense(x: Views) -> Views:
    return Views(
        {
            name: DenseTable(view.dense(), view.facts, view.gaps) if isinstance(view, Table) else view
            for name, view in x.items()
        }
    ).lacking(x.absent)


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0).clip(min=1e-300))
