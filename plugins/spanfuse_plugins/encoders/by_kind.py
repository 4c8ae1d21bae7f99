"""The encoder `scale-by-kind`."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from spanfuse.api import Context, Floats, Map, Table
from spanfuse_plugins.encoders.base import InTurn, Rescaler, has_categories
from spanfuse_plugins.encoders.derivatives import FEWEST_COLUMNS
from spanfuse_plugins.encoders.entries import on_host
from spanfuse_plugins.encoders.limits import ColumnSpread
from spanfuse_plugins.encoders.normalization import Log, TfIdf
from spanfuse_plugins.encoders.standardize import ViewScaling
from spanfuse_plugins.encoders.statistics import table_moments
from spanfuse_plugins.encoders.tables import spaced_sample
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend

_LEAST_ZEROS, _SAMPLE_ROWS, _MOST_MEDIANS, _MOST_SKEWNESS = 0.75, 200, 2, 1


class ScaleByKind(Rescaler):
    """Scale each table for distances between rows, where there is no target to tell which columns matter.

    A table of 32 or more columns gets sublinear `tf-idf` if it is three quarters zeros and has no negative
    value. Any other table without one gets `log` if most columns have a skewness over 1. Wide tables then
    keep their columns' deviations, up to twice the median one, and narrow ones are standardised.
    """

    name: ClassVar[str] = "scale-by-kind"
    in_prose: ClassVar[str] = "scaling each view by its kind"
    is_precaution: ClassVar[bool] = True

    def learn(self, name: str, table: Table, ctx: Context) -> Map:
        table = on_host(table, ctx.backend)
        is_wide = table.shape[1] >= FEWEST_COLUMNS and not has_categories(table)
        sample, are_amounts = spaced_sample(table, _SAMPLE_ROWS), table.extremes()[0].min() >= 0
        values, measured = sample.dense(), sample.measured()
        if is_wide and are_amounts and np.mean(values == 0, where=measured) > _LEAST_ZEROS:
            return TfIdf(sublinear=True, negative="zero").learn(name, table, ctx)
        if are_amounts and not has_categories(table) and _measure_skewness(values) > _MOST_SKEWNESS:
            logarithms = Log(negative="zero").learn(name, table, ctx)
            table = logarithms.encode(name, table, NumpyBackend())
            return InTurn(logarithms, _learn_scaling(table, is_wide, ctx))
        return _learn_scaling(table, is_wide, ctx)


def _measure_skewness(values: Floats) -> float:
    """Return the median over the columns that have more than two values."""
    low, high = values.min(axis=0), values.max(axis=0)
    if not (kept := np.any((values > low) & (values < high), axis=0)).any():
        return 0.0
    offsets = (values[:, kept] - low[kept]) / (high - low)[kept]
    offsets -= offsets.mean(axis=0)
    return float(np.median(np.mean(offsets**2 * offsets, axis=0) / np.mean(offsets**2, axis=0) ** 1.5))


def _learn_scaling(table: Table, is_wide: bool, ctx: Context) -> ViewScaling:
    scaling = ViewScaling.learn(table, "columns", ColumnSpread.measure(table), ctx.backend)[0]
    if not is_wide or not (deviations := table_moments(table)[1]).any():
        return scaling
    sizes = np.minimum(deviations / np.median(deviations[deviations > 0]), _MOST_MEDIANS)
    return replace(scaling, factors=scaling.factors * sizes)
