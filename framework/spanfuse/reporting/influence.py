"""How far each view and each column moves one row's prediction, for a model of any kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanfuse.core.arrays import Floats, Ints
from spanfuse.data.batches import in_batches
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable, View
from spanfuse.data.views import Views
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend

_MOST_OTHERS, _MOST_TESTS, _STACKED_VALUES = 50, 1000, 2e6


@dataclass(frozen=True)
class Influence:
    """Each figure is the prediction, less what it would be with that part of the row made average."""

    rivals: Ints | None
    """The predicted class and the runner-up, among those learned. The prediction is their log odds."""
    views: dict[str, float]
    columns: dict[tuple[str, Any], float]
    """By view and name. In a very wide table, only those of the blocks that matter most."""


def influence(model: Model, x: Views, at: int) -> Influence:
    """`x` is as the schema read it. Its other rows stand in where the model knows no training mean."""
    others = np.random.default_rng(0).permutation(np.delete(np.arange(len(x)), at))[:_MOST_OTHERS]
    probe = _Probe(model, x[at : at + 1])
    views, columns = {}, {}
    for name, known in model.schema.views.items():
        if not isinstance(known, TableColumns):
            if len(others):
                views[name] = float(probe.falls(name, x[name].take(others)).mean())
            continue
        sources = known.sources()
        usual = np.asarray(x[name].take(others if len(others) else np.array([at])).dense()).mean(axis=0)
        if known.means is not None:
            usual = np.where(np.isin(sources, list(known.categories)), usual, known.means[sources])
        views[name] = float(probe.falls_without(name, sources, usual, [np.arange(known.width)])[0])
        for column, fall in _by_column(probe, name, sources, usual):
            columns[name, known.names[column] if known.names else column] = fall
    return Influence(probe.rivals, views, columns)


def _by_column(probe: "_Probe", name: str, sources: Ints, usual: Floats) -> Iterator[tuple[int, float]]:
    tested = np.unique(sources[probe.row[name].dense()[0] != usual])
    while len(tested) > _MOST_TESTS:
        blocks = np.array_split(tested, _MOST_TESTS // 2)
        order = np.argsort(-np.abs(probe.falls_without(name, sources, usual, blocks)), kind="stable")
        tested = np.concatenate([blocks[at] for at in order[: len(blocks) // 10]])
    if len(tested):
        falls = probe.falls_without(name, sources, usual, list(tested[:, None]))
        yield from zip(tested.tolist(), falls.tolist(), strict=True)


class _Probe:
    def __init__(self, model: Model, row: Views) -> None:
        self._fitted, self._backend, self.row = model.fitted, load_backend("numpy"), row
        scores = in_batches(self._fitted.decoded, row, self._backend)[0]
        self.rivals = np.argsort(-scores, kind="stable")[:2] if model.task.has_classes else None
        units = np.eye(len(scores))
        if self.rivals is None:
            self._direction = units[0]
        else:
            self._direction = (units[self.rivals[0]] - units[self.rivals[1]]) / (
                self._fitted.temperature or 1
            )
        self._prediction = scores @ self._direction

    def falls(self, name: str, versions: View) -> Floats:
        """With each version in the place of the row's view."""
        x = Views({**dict(self.row.take(np.zeros(len(versions), np.intp)).items()), name: versions})
        falls = self._prediction - in_batches(self._fitted.decoded, x, self._backend) @ self._direction
        return np.where(np.abs(falls) < 1e-9 * abs(self._prediction), 0.0, falls)

    def falls_without(self, name: str, sources: Ints, usual: Floats, sets: Sequence[Ints]) -> Floats:
        """With each set of a table's columns at their usual values."""
        view, step, found = self.row[name], max(1, int(_STACKED_VALUES / self.row.shape[1])), []
        view = view if isinstance(view, DenseTable) else DenseTable(view.dense(), view.facts)
        for start in range(0, len(sets), step):
            is_usual = np.array([np.isin(sources, one) for one in sets[start : start + step]])
            copies = view.take(np.zeros(len(is_usual), np.intp))
            found.append(self.falls(name, replace(copies, values=np.where(is_usual, usual, view.values))))
        return np.concatenate(found)
