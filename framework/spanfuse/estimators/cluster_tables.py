"""How a study's clusters differ, whichever head found them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.core.arrays import Bools, Floats
from spanfuse.core.fitted import Fitted
from spanfuse.data.forms import Table
from spanfuse.data.intake import Schema
from spanfuse.data.views import Views, in_batches
from spanfuse.specs.fitted_spec import FittedSpec
from spanfuse.tasks.metrics.clustering import adjusted_rand

_MOST_ROWS, _CHUNK_VALUES = 1000, 2**22


@dataclass(frozen=True)
class ClusterTables(Fitted):
    """What `Clusterer` remembers of its training rows."""

    memberships: Floats
    """A row for each of them, and a column for each cluster."""
    agreement: Mapping[str, float]
    """By view, the adjusted Rand index between the clusters and those that it alone would assign."""
    contrasts: Mapping[str, Floats]
    """By table: the means inside each cluster, those outside it, and Cohen's d between the two."""

    @classmethod
    def measure(cls, schema: Schema, fitted: FittedSpec, x: Views, backend: Backend) -> Self:
        memberships = in_batches(fitted.decoded, x, backend)
        labels, agreement, contrasts = memberships.argmax(axis=1), {}, {}
        for name in schema.views:
            rows = x.having(name)
            if name in schema.tables:
                contrasts[name] = _contrast(
                    x[name].take(rows), x.unknown(name)[rows], np.eye(memberships.shape[1])[labels[rows]]
                )
            alone = x.take(rows := rows[:: -(-len(rows) // _MOST_ROWS)])
            blanks = {
                view: known.blank(len(rows), view) for view, known in schema.views.items() if view != name
            }
            alone = alone.with_views(blanks).lacking(dict.fromkeys(blanks, np.ones(len(rows), bool)))
            own = in_batches(fitted.decoded, alone, backend).argmax(axis=1)
            agreement[name] = adjusted_rand(labels[rows], own)
        return cls(memberships, agreement, contrasts)


def _contrast(table: Table, unknown: Bools, members: Floats) -> Floats:
    """Compare each cluster with the other rows, in the measured cells. Too few of those give NaN."""
    first, sums = (
        np.asarray(table[:1].dense()[0], np.float64),
        np.zeros((3, members.shape[1], table.shape[1])),
    )
    for start in range(0, len(table), step := max(1, _CHUNK_VALUES // table.shape[1])):
        chunk, own = table[start : start + step], members[start : start + step].T
        is_measured = np.broadcast_to(1.0 - unknown[start : start + step], chunk.shape)
        offsets = (chunk.dense() - first) * is_measured
        sums += [own @ is_measured, own @ offsets, own @ offsets**2]
    counts, totals, squares = np.stack([sums, sums.sum(axis=1, keepdims=True) - sums], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.where(counts > 0, totals / counts, np.nan)
        variance = (squares - totals * means).sum(axis=0).clip(0) / (counts.sum(axis=0) - 2)
        return np.array([*(means + first), (means[0] - means[1]) / np.sqrt(variance)])
