"""An experiment's results, as frames and as a paper's table."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.core.notes import Message
from spanfuse.core.text import aligned, as_csv, as_html
from spanfuse.errors import DataError, printable
from spanfuse.evaluation.chart import draw_intervals
from spanfuse.evaluation.result import Evaluation
from spanfuse.persistence.atomic import write_atomically

_FORMATS = (".csv", ".md", ".tex")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{one: f"\\{one}" for one in "&%$#_{}"},
    # At the start of a row, these would be read as options of the line break before it.
    **{one: f"{{{one}}}" for one in "[]*"},
}
Rows = list[list[str]]


@dataclass(frozen=True, repr=False)
class Experiment:
    """Every model's score on every data set. It prints as tables, and shows itself in a notebook.

    Attributes
    ----------
    evaluations : dict of Evaluation
        By data set.
    notes : list of str
        What was assumed, and any warnings.
    """

    evaluations: Mapping[str, Evaluation]
    _titles: list[str]
    _ablation_of: Mapping[str, str]
    notes: list[Message]

    def to_frame(self) -> pd.DataFrame:
        """A row for each `data` set, model and metric, as in `Evaluation.to_frame`.

        `difference` is the paired one from the model named in `against`: an ablation's own spec, and
        otherwise the first. `difference_low` and `difference_high` are its 95% interval. `rank` is 1 for
        the best model.
        """
        frames = []
        for name, found in self.evaluations.items():
            frame = found.to_frame()
            frame["against"] = [self._ablation_of.get(one, self._titles[0]) for one in frame["model"]]
            names = {
                "other": "against",
                "mean": "difference",
                "low": "difference_low",
                "high": "difference_high",
            }
            frame = frame.merge(found.differences.rename(columns=names), how="left")
            signs = frame["metric"].map(
                {one.name: 1 if one.is_loss else -1 for one in found._comparison.metrics}
            )
            losses = (signs * frame["mean"]).round(12).where(frame["model"].isin(self._titles))
            frames.append(frame.assign(rank=losses.groupby(frame["metric"]).rank(), data=name))
        whole = pd.concat(frames, ignore_index=True)
        return whole[["data", *whole.columns.drop("data")]]

    @property
    def mean_ranks(self) -> pd.DataFrame:
        """For each model and metric, its mean rank over the data sets on which all models were fitted."""
        frame = self.to_frame().dropna(subset="rank")
        is_complete = frame.groupby(["data", "metric"])["rank"].transform("size") == len(self._titles)
        return frame[is_complete].pivot_table("rank", "model", "metric", sort=False)

    def plot(self) -> Any:
        """A Matplotlib figure with a panel for each data set, of the models' scores by its first metric."""
        canvas = Canvas()
        panels = canvas.panels(len(self.evaluations), 1.2 + 0.3 * len(self._titles), 2)
        for axes, (name, found) in zip(panels, self.evaluations.items(), strict=True):
            label, panel = next(iter(found._panels().items()))
            draw_intervals(axes, *panel, label)
            canvas.entitle(axes, name)
        return canvas.figure

    def to_markdown(self) -> str:
        """The tables, with the best score of each data set in bold."""

        def line(cells: list[str]) -> str:
            return f"| {' | '.join(cells)} |"

        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))

        tables = self._tables(escaped, "**{}**".format)
        return (
            "\n\n".join("\n".join(map(line, [rows[0], ["---"] * len(rows[0]), *rows[1:]])) for rows in tables)
            + "\n"
        )

    def to_latex(self) -> str:
        """The same as `tabular` environments, which need the package booktabs."""

        def tabular(rows: Rows) -> str:
            header, *body = (" & ".join(row) + r" \\" for row in rows)
            start = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
            return "\n".join(
                [start, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
            )

        tables = self._tables(
            lambda text: "".join(_LATEX.get(one, one) for one in printable(text)), r"\textbf{{{}}}".format
        )
        return "\n\n".join(map(tabular, tables)) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame` as `.csv`, or the tables as `.md` or `.tex`."""
        if (suffix := check_format(Path(path)).suffix.lower()) == ".csv":
            frame = self.to_frame().astype(object)
            text = as_csv([list(frame), *frame.where(frame.notna(), "").itertuples(index=False)])
        else:
            text = self.to_markdown() if suffix == ".md" else self.to_latex()
        write_atomically(Path(path), text.encode())

    def __repr__(self) -> str:
        return "\n\n".join(aligned(rows, 1) for rows in self._tables(str, str))

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, self._tables(str, str)))

    def _entitle(self, data: str, metric: str) -> str:
        """Name a data set, with its positive class if the metric depends on that."""
        positive = next(
            one.positive for one in self.evaluations[data]._comparison.metrics if one.name == metric
        )
        return data if positive is None else f"{data} (positive: {positive})"

    def _tables(self, escaped: Any, bold: Any) -> Iterator[Rows]:
        """For each metric, the scores with their deviation over the folds, then the differences."""
        whole, ranks = self.to_frame(), self.mean_ranks
        metrics = {one.name: one for found in self.evaluations.values() for one in found._comparison.metrics}
        for name, frame in whole.groupby("metric", sort=False):
            write, sets = metrics[name].written, list(dict.fromkeys(frame["data"]))
            cells = {(row.model, row.data): row for row in frame.itertuples()}
            ranked = ["mean rank"] if len(sets) > 1 and name in ranks else []
            headers = [self._entitle(one, name) for one in sets]
            scores, gaps = (
                [[escaped(one) for one in (name, *headers, *ranked)]],
                [[escaped(one) for one in (f"{name}: difference (95%)", *headers)]],
            )
            for model in dict.fromkeys([*self._titles, *frame["model"]]):
                found, line = [cells.get((model, one)) for one in sets], [escaped(model)]
                for row, data in zip(found, sets, strict=True):
                    text = (
                        escaped(write(row.mean) + (f" ± {write(row.std)}" if row.std else "")) if row else "-"
                    )
                    line.append(
                        bold(text)
                        if row and row.rank == frame.loc[frame["data"] == data, "rank"].min()
                        else text
                    )
                scores.append(
                    line + [f"{ranks[name][model]:.2f}" if model in ranks.index else "" for _ in ranked]
                )
                if model in self._titles[1:]:
                    against = self._ablation_of.get(model, self._titles[0])
                    gaps.append(
                        [
                            escaped(f"{model} less {against}"),
                            *(_difference(row, write) for row in found),
                        ]
                    )
            yield scores
            yield from [gaps] * (len(gaps) > 1)


def _difference(row: Any, write: Any) -> str:
    if row is None or pd.isna(row.difference):
        return "-"
    ends = (write(one, "+") for one in (row.difference, row.difference_low, row.difference_high))
    return "{} ({} to {})".format(*ends)


def check_format(path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise DataError(f"Cannot write {path}: an experiment's table is saved as {', '.join(_FORMATS)}.")
    return path
