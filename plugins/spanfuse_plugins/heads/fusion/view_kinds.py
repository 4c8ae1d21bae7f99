"""Tell what a table holds from its values, so that `select` tries a member only where it could pay."""

from typing import Literal

import numpy as np

from spanfuse.api import Backend, Floats, Table, Views
from spanfuse_plugins.encoders.base import has_categories
from spanfuse_plugins.encoders.entries import on_host
from spanfuse_plugins.encoders.statistics import moments
from spanfuse_plugins.encoders.tables import present, spaced_rows

ViewKind = Literal["amounts", "spectra"]

_FEWEST_COLUMNS, _SAMPLE_ROWS, _SAMPLE_VALUES = 32, 200, 2_000_000
_LEAST_CORRELATION = 0.9


def views_of_kind(x: Views, kind: ViewKind, backend: Backend) -> list[str]:
    tables = {name: present(x, name) for name, view in x.items() if isinstance(view, Table)}
    return [
        name
        for name, table in tables.items()
        if table.shape[1] >= _FEWEST_COLUMNS
        and not has_categories(table)
        and _kind(on_host(table, backend)) == kind
    ]


def _kind(table: Table) -> ViewKind | None:
    rows = spaced_rows(len(table), min(_SAMPLE_ROWS, 10 + _SAMPLE_VALUES // table.shape[1]))
    if _neighbours_correlation(table.take(rows).dense()) > _LEAST_CORRELATION:
        return "spectra"
    return "amounts" if table.extremes()[0].min() >= 0 else None


def _neighbours_correlation(values: Floats) -> float:
    mean, deviation = moments(values)
    scores = (values - mean) / np.where(deviation > 0, deviation, np.inf)
    return float(np.median(np.mean(scores[:, 1:] * scores[:, :-1], axis=0)))
