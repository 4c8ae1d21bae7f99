"""How a model's scores change when some of the features are swapped for those of other rows.

Permutation importance and the effects in one row are both made of such swaps, for any model and for very
wide tables. A unit is what is swapped as one: a column of the user's, or a whole view.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.contracts.encoder import Routed
from spanfuse.core.arrays import Bools, Floats, Ints
from spanfuse.core.progress import Progress
from spanfuse.data.absence import patterns
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import DenseTable, Table, View
from spanfuse.data.intake import Schema
from spanfuse.data.views import Views, in_batches
from spanfuse.estimators.linear_parts import flattened, traced_columns
from spanfuse.estimators.model import Model
from spanfuse.specs.build import load_backend
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.tasks.base import Target

# A test swaps some units. As many are made as pass this many values through the model, within limits.
_VALUES, _FEWEST_TESTS, _MOST_TESTS = 5e8, 80, 2000
_STACKED_VALUES, _MOST_OTHERS, _TESTS_IN_A_ROW, _TESTS_IN_A_WIDE_ROW = 2e6, 50, 1000, 300
# At the row itself the score may be saturated, so that no one column moves it.
_SHARES_OF_THE_WAY = np.array([[1 / 6], [1 / 2], [5 / 6]])
# In the pool of one row, the row itself and the average row follow the points on the way between them.
_OWN, _USUAL = 3, 4
_NOISY_ROWS, _TRIED_ROWS = 100, 20


class Swapper:
    """Scores the first rows of a pool, with some units taken from other rows of it."""

    def __init__(self, model: Model, pool: Views, by_view: bool = False) -> None:
        self._model, self._backend = model, load_backend("numpy")
        self.labels: list[tuple[str, Any]] = []
        """Each unit's view and column."""
        self.units: dict[str, Ints] = {}
        """By view, the unit of each of its cleaned columns."""
        for name, known in model.schema.views.items():
            columns: Sequence[Any] = [None]
            self.units[name] = np.full(pool[name].shape[1], len(self.labels))
            if isinstance(known, TableColumns) and not by_view:
                self.units[name], columns = (
                    len(self.labels) + known.sources(),
                    list(map(known.label, range(known.width))),
                )
            self.labels += [(name, column) for column in columns]
        self.advance: Callable[[], None] = lambda: None
        """Is called for each case that has been scored."""
        self._pool = _dense(pool)
        self._moved_whole = [
            name for name, form in pool.forms.items() if form != "table" or name in pool.absent
        ]
        self._fitted = flattened(model.fitted) if model.fitted.calibration.offsets is None else model.fitted
        self._has_columns = len(self.labels) > len(self.units)
        if self._has_columns:
            self._skip_columnwise_encoders()
        else:
            self._skip_viewwise_encoders()
        self._head_scores = in_batches(self._fitted.head_scores, self._pool, self._backend)
        self.scores: Floats = self._fitted.decode(self._head_scores, self._backend)
        self._quick_way = cache(self._find_quick_way)

    def measure(
        self, sets: Sequence[Ints], donors: Sequence[Ints], summary: Callable[[Floats], Any]
    ) -> Floats:
        """Summarise the scores for each set of units (rows) and each list of donors (columns).

        Row i takes the set's units from the pool's row `donors[i]`. The `summary` makes a number of each
        case, from scores by case, row and output.
        """
        n_rows, found = len(donors[0]), []
        quick = self._quick_way(n_rows)
        step = max(1, int(_STACKED_VALUES / n_rows / self._pool.shape[1]))
        masks = (np.bincount(units, minlength=len(self.labels)) > 0 for units in sets)
        cases = [(mask, rows) for mask in masks for rows in donors]
        for start in range(0, len(cases), step):
            batch = cases[start : start + step]
            if quick and not any(self._takes_a_view(mask) for mask, _ in batch):
                scores = np.concatenate([quick(*case) for case in batch])
            else:
                scores = self._score(self._swap(self._pool, batch))
            for _ in batch:
                self.advance()
            found.append(summary(scores.reshape(-1, n_rows, scores.shape[1])))
        return np.concatenate(found).reshape(len(sets), -1)

    def guess_importance(self, *outcomes: Floats) -> Floats:
        """Return each unit's weight in a linear head, or else how it correlates with scores and outcomes."""
        guesses, form = np.zeros(len(self.labels)), self._fitted.scorer.linear_form()
        origins = traced_columns(self._model, flattened(self._model.fitted))[1] if form else None
        if form is not None and origins is not None:
            np.maximum.at(
                guesses, np.hstack([*self.units.values()])[origins], np.abs(form.weights).max(axis=1)
            )
            return guesses
        targets = _standardise(np.hstack([self.scores, *outcomes]))
        for name, view in self._pool.items():
            if isinstance(view, Table):
                correlations = _standardise(view.dense()).T @ targets
                np.maximum.at(guesses, self.units[name], np.sum(correlations**2, axis=1))
            else:
                guesses[self.units[name]] = np.inf
        return guesses

    def _score(self, x: Views) -> Floats:
        return in_batches(self._fitted.decoded, x, self._backend)

    def _takes_a_view(self, is_swapped: Bools) -> bool:
        """Tell whether a swap moves a matrix, or which rows have a view."""
        return any(is_swapped[self.units[name]].all() for name in self._moved_whole)

    def _find_quick_way(self, n_rows: int) -> Callable[[Bools, Ints], Floats] | None:
        """Return the last encoder's own way to a swap's scores under a linear head, if it proves right."""
        fitted, backend, form = self._fitted, self._backend, self._fitted.scorer.linear_form()
        if form is None or len(fitted.maps) != 1 or not self._has_columns:
            return None
        if not (change := fitted.maps[0].swapping(self._pool, n_rows, form.weights, backend)):
            return None
        usual = self._head_scores[:n_rows]

        def scores(is_swapped: Bools, donors: Ints) -> Floats:
            columns = {name: is_swapped[units] for name, units in self.units.items()}
            return np.asarray(fitted.decode(usual + change(columns, donors), backend))

        mask = np.arange(len(self.labels)) % 2 == 0
        mask[[self.units[name][0] for name in self._moved_whole]] = False
        donors = np.arange(len(self._pool))[::-1][:n_rows]
        wanted = self._score(self._swap(self._pool, [(mask, donors[:_TRIED_ROWS])]))
        errors = scores(mask, donors)[:_TRIED_ROWS] - wanted
        return scores if np.abs(errors).max() <= 1e-8 * np.ptp(wanted) else None

    def _keeps_columns(self, fitted: FittedSpec) -> bool:
        """Tell whether the last encoder says that it keeps its columns, or they can be traced through."""
        # Only an encoder that says so has stand-ins for their gaps.
        if isinstance(last := fitted.maps[-1], Routed) and last.stand_ins.keys() == set(last.names):
            return True
        labels, origins = traced_columns(self._model, fitted)
        return np.array_equal(np.asarray(origins), np.arange(len(labels)))

    def _skip_viewwise_encoders(self) -> None:
        """Apply once each encoder that treats the views apart, where whole views are swapped."""
        while self._fitted.maps and (first := self._fitted.maps[0]).keeps_views_apart():
            encoded = _dense(first.transform(self._pool, self._backend))
            self._pool, self._fitted = encoded, replace(self._fitted, maps=self._fitted.maps[1:])
            self.units = {name: np.full(encoded[name].shape[1], own[0]) for name, own in self.units.items()}

    def _skip_columnwise_encoders(self) -> None:
        """Apply once each encoder that keeps every column in its place, and commutes with a swap of half."""
        case = [(np.arange(len(self.labels)) % 2 == 0, np.roll(np.arange(len(self._pool)), 1))]
        whole, shapes = self._fitted, [(name, one.shape) for name, one in self._pool.items()]
        for done, fitted in enumerate(whole.maps, 1):
            if not self._keeps_columns(replace(whole, maps=whole.maps[:done])):
                return
            encoded = _dense(fitted.transform(self._pool, self._backend))
            if [(name, one.shape) for name, one in encoded.items()] != shapes:
                return
            ways = fitted.transform(self._swap(self._pool, case), self._backend), self._swap(encoded, case)
            for name in (name for name, form in encoded.forms.items() if form == "table"):
                # A donor that lacks the view gives its mean, before or after the encoder.
                rows = np.isin(case[0][1], encoded.having(name))
                if not np.array_equal(*(one[name].values[rows] for one in ways)):
                    return
            self._pool, self._fitted = encoded, replace(whole, maps=whole.maps[done:])

    def _swap(self, pool: Views, cases: Sequence[tuple[Bools, Ints]]) -> Views:
        """Stack a copy of the first rows for each case: which units are swapped, and from which rows."""
        views: dict[str, View] = {}
        absent, own = dict[str, Bools](), np.arange(len(cases[0][1]))
        for name, view in pool.items():
            chosen = [(is_swapped[self.units[name]], donors) for is_swapped, donors in cases]
            # Whether a row has a view moves with the view's columns, once all of them do.
            rows = np.concatenate([donors if columns.all() else own for columns, donors in chosen])
            absent |= {name: pool.absent[name][rows]} if name in pool.absent else {}
            if isinstance(view, DenseTable):
                lacks = pool.lacks(name)[own]
                parts = [
                    view.swapped(one, rows if one.all() else np.where(lacks, own, rows))
                    for one, rows in chosen
                ]
                gaps = None if view.gaps is None else np.concatenate([one.gaps for one in parts])
                views[name] = DenseTable(np.concatenate([one.values for one in parts]), view.facts, gaps)
            else:
                views[name] = view.take(rows)
        return Views(views).lacking(absent)


def describe_missing_columns(model: Model, x: Views) -> str:
    """Say what share of the columns' influence belongs to those that these cleaned rows lack, if any do.

    Noise of each column's usual size goes into the missing columns, and then into the others. For a linear
    model, the result is their share of the squared standardised weights. Sparse views stay as they are.
    """
    x, rng, is_any_missing = x.take(np.arange(_NOISY_ROWS) % len(x)), np.random.default_rng(0), False
    cases: tuple[dict[str, View], ...] = ({}, {}, {})
    for name, known in model.schema.tables.items():
        if (
            known.ranges
            and isinstance(table := x[name], DenseTable)
            and not np.all(x.absent.get(name, False))
        ):
            sources = known.sources()
            sizes = 0.3 * np.isin(sources, list(known.categories))
            sizes[known.ranges.columns] = (known.ranges.high - known.ranges.low) / 5
            # A column of categories is missing if no row has any of them.
            is_missing = (
                np.bincount(sources, (table.values != known.means[sources]).any(axis=0))[sources] == 0
            )
            noise, is_any_missing = (
                sizes * rng.standard_normal(table.shape),
                is_any_missing or is_missing.any(),
            )
            # Without the gaps, which the encoders would put back at their means.
            facts = {key: fact for key, fact in table.facts.items() if key != "is_lacking"}
            for views, is_noisy in zip(cases, (False, is_missing, ~is_missing), strict=True):
                views[name] = DenseTable(table.values + noise * is_noisy, facts)
    if not is_any_missing:
        return ""
    plain, *noisy = (
        in_batches(model.fitted.decoded, x.with_views(one), load_backend("numpy")) for one in cases
    )
    own, others = (np.var(scores - plain, axis=0).sum() for scores in noisy)
    share = own / (own + others or 1)
    return f"The missing columns have about {share:.0%} of the columns' influence on this model."


def permutation_importance(
    model: Model,
    x: Views,
    y: Target,
    by_view: bool,
    repeats: int,
    rng: np.random.Generator,
    progress: Progress,
) -> pd.DataFrame:
    """Measure how the loss rises when each unit is shuffled among the rows."""
    swapper, orders = Swapper(model, x, by_view), [rng.permutation(len(y)) for _ in range(repeats)]

    def losses(copies: Floats) -> Floats:
        return np.array([y.task.loss(scores / model.fitted.temperature, y) for scores in copies])

    def measure(sets: Sequence[Ints]) -> Floats:
        rises = swapper.measure(sets, orders, losses) - losses(swapper.scores[None])
        return np.where(np.abs(rises) < 1e-12, 0.0, rises)

    n_tests = int(np.clip(_VALUES / (repeats * x.shape[0] * x.shape[1]), _FEWEST_TESTS, _MOST_TESTS))
    rises, sizes = np.empty((len(swapper.labels), repeats)), np.empty(len(swapper.labels), np.intp)
    with progress.task("importance", min(n_tests, len(sizes)) * repeats) as swapper.advance:
        tested = _search(measure, swapper.guess_importance(y.values), n_tests, np.mean)
    for units, found in tested:
        rises[units], sizes[units] = found / len(units), len(units)
    frame = pd.DataFrame(swapper.labels, columns=["view", "column"], dtype=object).astype({"view": str})
    frame = frame.assign(importance=rises.mean(axis=1), std=rises.std(axis=1, ddof=1), block=sizes)
    frame = frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return frame.drop(columns=["column", "block"]) if by_view else frame


def row_effects(
    model: Model, settings: Mapping[str, Any], given: Views, at: int, direction: Floats
) -> tuple[dict[str, float], dict[tuple[str, Any], float]]:
    """Measure how far each view, and each column, moves one row's scores along a direction.

    An effect is the score with that part as in the row, less that with the part average. Meanwhile the
    tables' other columns are part of the way from their averages to the row. The other rows stand in where
    the model knows no training mean. In a very wide table, only the most promising columns are measured.
    """
    x = model.schema.read(given)
    lacked = patterns(x[at : at + 1], model.schema.complete)[0][0]
    fitted, x = model.fit_for(x, lacked, lacked == model.left_out(given), settings, load_backend("numpy"))
    model = replace(model, fitted=fitted, schema=Schema({name: model.schema.views[name] for name in x.forms}))
    others = np.random.default_rng(0).permutation(np.delete(np.arange(len(x)), at))[:_MOST_OTHERS]
    pool = x.take(np.r_[[at] * (_USUAL + 1), others if len(others) else at])
    tables = {name: _with_way_from_average(pool[name], one) for name, one in model.schema.tables.items()}
    swapper = Swapper(model, pool.with_views(tables))

    def measure(sets: Sequence[Ints], stand_ins: Sequence[int] = (_USUAL,)) -> Floats:
        donors = [np.full(_OWN, one) for one in (_OWN, *stand_ins)]
        found = swapper.measure(sets, donors, lambda scores: (scores @ direction).mean(axis=1))
        own, usual = found[:, 0], found[:, 1:].mean(axis=1)
        return np.where(np.isclose(own, usual, rtol=1e-9, atol=0), 0.0, (own - usual) / fitted.temperature)

    views = {
        name: float(measure([units], [_USUAL] if name in tables else range(_USUAL + 1, len(pool)))[0])
        for name, units in swapper.units.items()
    }
    guesses = swapper.guess_importance()
    for name, table in tables.items():
        own, usual = _standardise(table.values)[[_OWN, _USUAL]]
        guesses[swapper.units[name]] *= np.abs(own - usual)
    found = _search(
        measure, guesses, _TESTS_IN_A_ROW if len(guesses) <= _TESTS_IN_A_ROW else _TESTS_IN_A_WIDE_ROW, np.abs
    )
    effects = {swapper.labels[units[0]]: float(effect) for units, effect in found if len(units) == 1}
    return views, {label: effect for label, effect in effects.items() if label[0] in tables}


def _with_way_from_average(view: Any, known: TableColumns) -> DenseTable:
    """Turn the copies of a row that begin its pool into the points on the way, the row and the average."""
    values = np.array(view.dense(), float)
    usual = known.average_row(values[_USUAL + 1 :])
    values[:_OWN], values[_USUAL] = usual + _SHARES_OF_THE_WAY * (values[_OWN] - usual), usual
    # An average value is a measured one.
    gaps = None if view.gaps is None else view.gaps & (np.arange(len(values)) != _USUAL)[:, None]
    return DenseTable(values, view.facts, gaps)


def _search(
    measure: Callable[[Sequence[Ints]], Floats], guesses: Floats, n_tests: int, size: Callable[[Any], Any]
) -> list[tuple[Ints, Any]]:
    """Measure each unit alone if the tests suffice.

    Otherwise those with the highest guesses are measured alone and the others in blocks, of which the one
    whose figure has the largest `size` is halved again and again.
    """
    n_units = len(guesses)
    ranked = np.arange(n_units) if n_units <= n_tests else np.argsort(-guesses, kind="stable")
    ends, step = list(range(1, n_units if n_units <= n_tests else n_tests // 2)), 2
    while n_units > n_tests and ends[-1] + step < n_units:
        ends, step = [*ends, ends[-1] + step], 2 * step
    sets = np.split(ranked, ends)
    tested = list(zip(sets, measure(sets), strict=True))
    for _ in range(len(sets), n_tests, 2):
        merits = [size(found) / np.sqrt(len(units)) if len(units) > 1 else 0.0 for units, found in tested]
        if max(merits) <= 0:
            break
        halves = np.array_split(tested.pop(int(np.argmax(merits)))[0], 2)
        tested += zip(halves, measure(halves), strict=True)
    return tested


def _dense(x: Views) -> Views:
    tables = {name: view for name, view in x.items() if isinstance(view, Table)}
    return x.with_views({name: DenseTable(one.dense(), one.facts, one.gaps) for name, one in tables.items()})


def _standardise(values: Floats) -> Floats:
    """Give each column the mean 0 and the length 1. An unknown value counts as the mean."""
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nansum(values, axis=0) / known.sum(axis=0).clip(min=1), 0)
    return np.asarray(centred / np.linalg.norm(centred, axis=0).clip(min=1e-300))
