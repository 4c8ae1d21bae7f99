"""Whether a model was trained on some rows, judged by what it remembers in order to read new ones.

A mistake in one direction would pass training scores off as held-out, so any doubt gives `UNKNOWN`.
"""

from enum import Enum, auto

import numpy as np

from spanfuse.data.cleaning import TableColumns
from spanfuse.data.forms import Table
from spanfuse.data.matching import TrainingColumns
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.ranges import some_columns
from spanfuse.data.views import Views
from spanfuse.estimators.base import SpecEstimator
from spanfuse.estimators.increments import summing_head
from spanfuse.reporting.kept_rows import are_any_kept
from spanfuse.specs.build import load_spec

# Rounded values meet an end of their range by chance, but far more rarely than they pass it.
_MOST_TIES, _OUTSIDE_PER_TIE = 2, 3


class Provenance(Enum):
    TRAINING = auto()
    """The training rows, and no others."""
    OVERLAPPING = auto()
    NEW = auto()
    UNKNOWN = auto()


def provenance(model: SpecEstimator, views: Views) -> Provenance:
    schema = model._model.schema
    for name, known in schema.views.items():
        if isinstance(known, TrainingColumns) and name in views and isinstance(views[name], Pairwise):
            found = _by_matrix(known, views[name])
            if found is not Provenance.UNKNOWN:
                return found
    x = schema.read(views)
    found = _by_tables(
        [
            (one, x[name])
            for name, one in schema.views.items()
            if isinstance(one, TableColumns) and name in views
        ]
    )
    if found is not Provenance.TRAINING and (is_kept := are_any_kept(model._model, x)) is not None:
        found = Provenance.OVERLAPPING if is_kept else Provenance.NEW
    # Such a head may have gone on to learn from rows that the ranges do not cover.
    may_know_more = summing_head(load_spec(model._settings), model._model.task) is not None
    return Provenance.UNKNOWN if may_know_more and found is Provenance.NEW else found


def _by_matrix(known: TrainingColumns, view: Pairwise) -> Provenance:
    """Its columns stand for the training rows, so a row is one of them if it has a column of its own."""
    labels, matrix = view.row_labels(), view.matrix
    if known.labels is not None and labels is not None and matrix.columns is not None:
        is_seen = np.isin(labels, known.labels)
    elif matrix.is_known_as(known.matrix_fingerprint) and matrix.leads_symmetric:
        is_seen = np.isin(view.positions, known.positions)
    elif matrix.is_known_as(known.block_fingerprint):
        is_seen = np.ones(len(view), bool)
    else:
        return Provenance.UNKNOWN
    if known.are_landmarks:
        return Provenance.OVERLAPPING if is_seen.any() else Provenance.UNKNOWN
    if is_seen.all() and len(set(view.positions)) == len(known.positions):
        return Provenance.TRAINING
    return Provenance.OVERLAPPING if is_seen.any() else Provenance.NEW


def _by_tables(tables: list[tuple[TableColumns, Table]]) -> Provenance:
    """A row outside a column's training range is new. One right on its end is likely to have set it."""
    if not tables:
        return Provenance.UNKNOWN
    is_outside, is_tied, is_tied_finely = np.zeros((3, len(tables[0][1])), bool)
    for known, table in tables:
        if known.ranges is None:
            continue
        values, ends = some_columns(table, known.ranges.columns), (known.ranges.low, known.ranges.high)
        is_outside |= ((values < ends[0]) | (values > ends[1])).any(axis=1)
        has_no_repeats = (np.diff(np.sort(values, axis=0), axis=0) != 0).all(axis=0)
        for end in ends:
            meets = values == end
            # Zeros, and values that pile up at a limit, say nothing.
            meets &= (end != 0) & (meets.sum(axis=0) == 1)
            is_tied |= meets.any(axis=1)
            is_tied_finely |= meets[
                :, has_no_repeats & (np.abs(end.round(3) - end) > 1e-6 * np.abs(end))
            ].any(axis=1)
    if not is_outside.any() and _have_the_training_means(tables):
        return Provenance.TRAINING
    n_outside, n_ties = is_outside.sum(), np.sum(is_tied & ~is_outside)
    if (is_tied_finely & ~is_outside).any():
        return Provenance.OVERLAPPING
    is_new = n_outside > 0 and n_ties <= min(_MOST_TIES, n_outside / _OUTSIDE_PER_TIE)
    return Provenance.NEW if is_new else Provenance.UNKNOWN


def _have_the_training_means(tables: list[tuple[TableColumns, Table]]) -> bool:
    agreements: list[bool] = []
    for known, table in tables:
        sources = known.sources()
        numbers = np.flatnonzero(~np.isin(sources, list(known.categories)))[:2000]
        if known.means is not None and len(numbers):
            values = some_columns(table, numbers)
            gaps = np.abs(np.mean(values - known.means[sources[numbers]], axis=0))
            agreements += (gaps <= 1e-6 * values.std(axis=0) + 1e-12 * np.abs(values[0])).tolist()
    return bool(agreements) and all(agreements)
