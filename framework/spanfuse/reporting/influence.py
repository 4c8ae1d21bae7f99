"""How far each view and each column moves one row's prediction, for a model of any kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.absence import patterns
from spanfuse.data.batches import in_batches
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable, View
from spanfuse.data.intake import Schema
from spanfuse.data.views import Views
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend

_MOST_OTHERS, _MOST_TESTS, _STACKED_VALUES = 50, 1000, 2e6
# At the row itself the score may be saturated, so that no one column moves it.
_SHARES_OF_THE_WAY = (1 / 6, 1 / 2, 5 / 6)


@dataclass(frozen=True)
class Influence:
    """Each figure is the prediction with that part as in the row, less that with the part average.

    Meanwhile the tables' other columns are part of the way from their averages to the row.
    """

    rivals: Ints | None
    """The predicted class and the runner-up, among those learned. The prediction is their log odds."""
    views: dict[str, float]
    columns: dict[tuple[str, Any], float]
    """By view and name. In a very wide table, only those of the blocks that matter most."""


def influence(estimator: SpecEstimator, given: Views, at: int) -> Influence:
    """The other rows stand in where the model knows no training mean."""
    model = estimator._model
    x = model.schema.read(given)
    lacked = patterns(x[at : at + 1], model.schema.complete)[0][0]
    fitted, x = model.fit_for(
        x, lacked, lacked == model.left_out(given), estimator._settings, load_backend("numpy")
    )
    model = replace(model, fitted=fitted, schema=Schema({name: model.schema.views[name] for name in x.forms}))
    others = np.random.default_rng(0).permutation(np.delete(np.arange(len(x)), at))[:_MOST_OTHERS]
    probe = _Probe(model, x[at : at + 1], x.take(others if len(others) else np.array([at])))
    views, columns = {}, {}
    for name, known in model.schema.views.items():
        if isinstance(known, TableColumns):
            views[name] = float(probe.of_columns(name, known.sources(), [np.arange(known.width)])[0])
            for column, effect in probe.by_column(name, known.sources()):
                columns[name, known.names[column] if known.names else column] = effect
        elif len(others):
            found = probe.predictions(name, x[name].take(np.r_[at, others]))
            views[name] = float(found[0] - found[1:].mean())
    return Influence(probe.rivals, views, columns)


class _Probe:
    def __init__(self, model: Model, row: Views, others: Views) -> None:
        self._fitted, self._backend, self._absent = model.fitted, load_backend("numpy"), row.absent
        scores = in_batches(self._fitted.decoded, row, self._backend)[0]
        self.rivals = np.argsort(-scores, kind="stable")[:2] if model.task.has_classes else None
        units, temperature = np.eye(len(scores)), self._fitted.temperature or 1
        self._direction = (
            units[0] if self.rivals is None else units[self.rivals[0]] - units[self.rivals[1]]
        ) / temperature
        self._row: dict[str, Any] = dict(row.items())
        self._usual = {}
        for name, known in model.schema.views.items():
            if isinstance(known, TableColumns):
                view, usual, sources = row[name], others[name].dense().mean(axis=0), known.sources()
                if known.means is not None:
                    usual = np.where(np.isin(sources, list(known.categories)), usual, known.means[sources])
                self._row[name] = (
                    view if isinstance(view, DenseTable) else DenseTable(view.dense(), view.facts)
                )
                self._usual[name] = usual

    def by_column(self, name: str, sources: Ints) -> Iterator[tuple[int, float]]:
        gaps = self._row[name].gaps
        tested = np.unique(sources[(self._own(name) != self._usual[name]) | (gaps is not None and gaps[0])])
        while len(tested) > _MOST_TESTS:
            blocks = np.array_split(tested, _MOST_TESTS // 4)
            order = np.argsort(-np.abs(self.of_columns(name, sources, blocks)), kind="stable")
            tested = np.concatenate([blocks[at] for at in order[: len(blocks) // 10]])
        if len(tested):
            effects = self.of_columns(name, sources, list(tested[:, None]))
            yield from zip(tested.tolist(), effects.tolist(), strict=True)

    def of_columns(self, name: str, sources: Ints, sets: Sequence[Ints]) -> Floats:
        """The effect of each set of a table's columns."""
        step, ends = max(1, int(_STACKED_VALUES / Views(self._row).shape[1])), []
        for start in range(0, len(sets), step):
            is_set = np.array([np.isin(sources, one) for one in sets[start : start + step]])
            ends.append([self._with(name, is_set, is_usual) for is_usual in (False, True)])
        own, usual = np.hstack(ends)
        return np.where(np.isclose(own, usual, rtol=1e-9, atol=0), 0.0, own - usual)

    def predictions(self, name: str, versions: View) -> Floats:
        """With each version in the place of the row's view."""
        return np.asarray(np.mean([self._at(share, name, versions) for share in _SHARES_OF_THE_WAY], axis=0))

    def _with(self, name: str, is_set: Any, is_usual: bool) -> Floats:
        values, found = self._usual[name] if is_usual else self._own(name), []
        for share in _SHARES_OF_THE_WAY:
            table = self._table(name, np.where(is_set, values, self._between(name, share)))
            # A usual value is a measured one.
            table = (
                replace(table, gaps=table.gaps & ~is_set) if is_usual and table.gaps is not None else table
            )
            found.append(self._at(share, name, table))
        return np.asarray(np.mean(found, axis=0))

    def _at(self, share: float, name: str, versions: View) -> Floats:
        tables = {one: self._table(one, self._between(one, share)[None]) for one in self._usual}
        copies = Views(self._row | tables).lacking(self._absent).take(np.zeros(len(versions), np.intp))
        x = Views({**dict(copies.items()), name: versions}).lacking(copies.absent)
        return np.asarray(in_batches(self._fitted.decoded, x, self._backend) @ self._direction)

    def _own(self, name: str) -> Floats:
        return np.asarray(self._row[name].values[0])

    def _between(self, name: str, share: float) -> Floats:
        return np.asarray(self._usual[name] + share * (self._own(name) - self._usual[name]))

    def _table(self, name: str, values: Floats) -> DenseTable:
        copies: DenseTable = self._row[name].take(np.zeros(len(values), np.intp))
        return replace(copies, values=values)
