"""An experiment's results laid out as tables of text. The first row of each is the header."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from spanfuse.evaluation.intervals import Estimate
from spanfuse.evaluation.tables import Table, entitle, signed, target_table
from spanfuse.tasks.metrics.metric import Metric

_SECONDS = "fit seconds"


class Best(str):
    """A cell with the best score on its data set."""


def list_tables(found: Any) -> Iterator[Table]:
    """Yield an `Experiment`'s tables for each metric, and then those of its curves."""
    for name, frame in found.to_frame().groupby("metric", sort=False):
        metrics = {one: found.evaluations[one]._comparison.scorings[name].metric for one in frame["data"]}
        cells = _score_cells(frame, metrics)
        if "published" in frame and frame["published"].notna().any():
            yield _beside_published(found, name, frame, cells)
        else:
            yield _scores(found, name, frame, cells, metrics)
            yield from _differences(found, name, frame, metrics)
        for data, metric in metrics.items():
            if rows := target_table(found.evaluations[data]._every, metric):
                rows[0][0] = f"{data}: {rows[0][0]}"
                yield rows
    for (data, sweep, name), frame in (
        found.curves.groupby(["data", "sweep", "metric"], sort=False) if found._points else ()
    ):
        written = frame["mean"].map(found.evaluations[data]._comparison.scorings[name].metric.written)
        grid = frame.assign(text=written).pivot_table("text", "model", "value", "first", "-", sort=False)
        yield [[f"{data}: {name} by {sweep}", *(f"{one:g}" for one in grid)], *map(list, grid.itertuples())]


def _score_cells(frame: pd.DataFrame, metrics: Mapping[str, Metric]) -> dict[tuple[str, str], str]:
    """Return by model and data set the score with its deviation, and any published figure."""
    cells, best = {}, frame.groupby("data")["rank"].min()
    for row in frame.itertuples():
        write, published = metrics[row.data].written, getattr(row, "published", None)
        text = write(row.mean) + (f" ± {write(row.std)}" if round(row.std, 12) else "")
        text += f" ({published:g})" if pd.notna(published) else ""
        cells[row.model, row.data] = Best(text) if row.rank == best[row.data] else text
    return cells


def _seconds(frame: pd.DataFrame) -> Mapping[str, str]:
    """Return each model's mean time of a fit over the data sets."""
    return dict(frame.groupby("model")["fit_seconds"].mean().map("{:.3f}".format))


def _scores(
    found: Any, name: str, frame: pd.DataFrame, cells: Mapping[Any, str], metrics: Mapping[str, Metric]
) -> Table:
    last, ranks = {_SECONDS: _seconds(frame)}, found.mean_ranks
    if len(metrics) > 1 and name in ranks:
        test = f" (Friedman's p = {found.friedman['p_value'][name]:.2g})" * (len(ranks) > 1)
        last = {f"mean rank{test}": dict(ranks[name].map("{:.2f}".format)), **last}
    rows = [
        [
            model,
            *(cells.get((model, data), "-") for data in metrics),
            *(own.get(model, "") for own in last.values()),
        ]
        for model in dict.fromkeys([*found._against, *frame["model"]])
    ]
    return [[name, *map(entitle, metrics, metrics.values()), *last], *rows]


def _differences(
    found: Any, name: str, frame: pd.DataFrame, metrics: Mapping[str, Metric]
) -> Iterator[Table]:
    gaps = {
        (row.model, row.data): signed(
            Estimate(row.difference, row.difference_low, row.difference_high), metrics[row.data]
        )
        for row in frame.dropna(subset="difference").itertuples()
    }
    pairs, rows = {}, []
    for one in found.comparisons.query("metric == @name").itertuples() if len(metrics) > 1 else ():
        pairs[one.other, one.model] = [f"{one.losses}, {one.ties}, {one.wins}", f"{one.p_value:.2g}"]
    for model, other in list(found._against.items())[1:]:
        rows.append(
            [
                f"{model} less {other}",
                *(gaps.get((model, data), "-") for data in metrics),
                *pairs.get((model, other), ()),
            ]
        )
    tests = ["wins, ties, losses", "Wilcoxon's p (Holm)"] * bool(pairs)
    if rows:
        yield [[f"{name}: difference (95%)", *map(entitle, metrics, metrics.values()), *tests], *rows]


def _beside_published(found: Any, name: str, frame: pd.DataFrame, cells: Mapping[Any, str]) -> Table:
    """A paper has many data sets and few models, so here each data set is a row."""
    models, seconds = [one for one in found._against if one in set(frame["model"])], _seconds(frame)
    rows = [[data, *(cells.get((model, data), "-") for model in models)] for data in frame["data"].unique()]
    return [[f"{name} (published)", *models], *rows, [_SECONDS, *map(seconds.__getitem__, models)]]
