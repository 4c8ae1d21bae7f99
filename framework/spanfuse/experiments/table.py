"""An experiment's results, as frames and as a paper's table."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from spanfuse.core.canvas import Canvas
from spanfuse.core.notes import Message
from spanfuse.core.text import aligned, as_csv, as_html
from spanfuse.errors import DataError, choices, printable
from spanfuse.evaluation.chart import draw_intervals
from spanfuse.evaluation.result import Evaluation
from spanfuse.evaluation.tables import Table
from spanfuse.experiments import layout
from spanfuse.experiments.curves import Point, curve_frame, draw_curves
from spanfuse.experiments.ranks import compare_pairs, draw_ranks, friedman
from spanfuse.persistence.atomic import write_atomically

_FORMATS = (".csv", ".md", ".tex")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {one: f"\\{one}" for one in "&%$#_{}"}
# At the start of a row, these would be read as options of the line break before it.
_LATEX |= {one: f"{{{one}}}" for one in "[]*"}
_MARKDOWN = {one: f"\\{one}" for one in "\\`*_[]<>|&~$"}
_DIFFERENCES = {"other": "against", "mean": "difference", "low": "difference_low", "high": "difference_high"}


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
    _against: Mapping[str, str]
    """For each model's title, that of the model that it is compared with."""
    notes: list[Message]
    _points: Mapping[Point, Evaluation] = field(default_factory=dict)
    """The points of the curves."""
    _published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By data set and model."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each `data` set, model and metric, as in `Evaluation.to_frame`.

        `difference` is the paired one from the model named in `against`: an ablation's own spec, and
        otherwise the first. `difference_low` and `difference_high` are its 95% interval. `rank` is 1 for
        the best model. Any `published` figure stands beside the first metric's score.
        """
        frames = []
        for name, found in self.evaluations.items():
            frame, first = found.to_frame(), next(iter(self._against))
            frame["against"] = [self._against.get(one, first) for one in frame["model"]]
            frame = frame.merge(found.differences.rename(columns=_DIFFERENCES), how="left")
            signs = {one.name: 1 if one.is_loss else -1 for one in found._comparison.metrics}
            models = frame[frame["model"].isin(self._against)]
            losses = (models["metric"].map(signs) * models["mean"]).round(12)
            if published := self._published.get(name):
                frame["published"] = frame["model"].map(published).where(frame["metric"] == next(iter(signs)))
            frames.append(frame.assign(rank=losses.groupby(models["metric"]).rank(), data=name))
        # As objects, or the gaps of the data sets without causes would make 1.0 of the cause 1.
        frames = [one.astype(dict.fromkeys(one.filter(["cause"]), object)) for one in frames]
        whole = pd.concat(frames, ignore_index=True)
        return whole[["data", *whole.columns.drop("data")]]

    @property
    def by_target(self) -> pd.DataFrame:
        """`Evaluation.by_target` of each `data` set that has several targets."""
        frames = {
            name: found.by_target
            for name, found in self.evaluations.items()
            if any(metric.by_target for metric in found._comparison.metrics)
        }
        if not frames:
            raise DataError("No data set has scores by target. See `to_frame()`.")
        return pd.concat(frames, names=["data"]).reset_index("data").reset_index(drop=True)

    @property
    def mean_ranks(self) -> pd.DataFrame:
        """For each model and metric, its mean rank over the data sets on which all models were fitted."""
        frame = self.to_frame().dropna(subset="rank")
        is_complete = frame.groupby(["data", "metric"])["rank"].transform("size") == len(self._against)
        return frame[is_complete].pivot_table("rank", "model", "metric", sort=False)

    @property
    def comparisons(self) -> pd.DataFrame:
        """For each `metric`, a row for each pair of a `model` and an `other`, on the data sets of both.

        It has the model's `wins`, `ties` and `losses`, and the `p_value` of Wilcoxon's signed-rank test on
        the mean scores, under Holm's correction for that metric's pairs. `uncorrected_p_value` is without it.
        """
        frames = {name: compare_pairs(merits) for name, merits in self._merits().items()}
        return pd.concat(frames, names=["metric"]).reset_index("metric").reset_index(drop=True)

    @property
    def friedman(self) -> pd.DataFrame:
        """For each metric, Friedman's `statistic` and `p_value`, on the `data_sets` that all models have."""
        found = {name: friedman(merits) for name, merits in self._merits().items()}
        return pd.DataFrame.from_dict(found, "index").rename_axis("metric")

    def plot_ranks(self, metric: str | None = None) -> Any:
        """A critical-difference diagram. A bar joins models of which no two differ at 0.05 in `comparisons`.

        Parameters
        ----------
        metric : str, optional
            By default the first.

        Returns
        -------
        matplotlib.figure.Figure
        """
        ranks, pairs = self.mean_ranks, self.comparisons
        if len(ranks) < 2:
            raise DataError("Ranks need two models, and a data set to which all the models were fitted.")
        if (metric := metric or ranks.columns[0]) not in ranks:
            raise DataError(
                f"No data set has all the models' scores by {metric!r}. {choices(metric, ranks.columns)}"
            )
        return draw_ranks(ranks[metric], pairs[pairs["metric"] == metric], metric)

    @property
    def curves(self) -> pd.DataFrame:
        """For each `data` set, `sweep` over it and `value`, the rows of `Evaluation.to_frame`.

        `training_rows` is the mean number that the folds train on.
        """
        return curve_frame(self._points)

    def plot_curves(self, metric: str | None = None) -> Any:
        """The scores along each sweep over the data, in bands of one standard deviation over the folds.

        Parameters
        ----------
        metric : str, optional
            By default each data set's first.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return draw_curves(self.curves, metric)

    def save_plots(self, folder: str | os.PathLike[str]) -> None:
        """Write `scores.pdf` into the folder and, where there are any, `ranks.pdf` and `curves.pdf`."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        has_ranks = len(self.evaluations) > 1 and len(self.mean_ranks) > 1
        plots = {
            "scores": self.plot,
            "ranks": has_ranks and self.plot_ranks,
            "curves": self._points and self.plot_curves,
        }
        for name, plot in plots.items():
            if callable(plot):
                plot().savefig(content := io.BytesIO(), format="pdf")
                write_atomically(Path(folder, f"{name}.pdf"), content.getvalue())

    def _merits(self) -> dict[str, pd.DataFrame]:
        """Return for each metric the mean scores by data set and model, signed so that higher is better."""
        found: dict[str, dict[str, dict[str, float]]] = {}
        for data, evaluation in self.evaluations.items():
            for result in evaluation._results:
                for name, scores in result.scores.items():
                    merit = round(scores.estimate.mean, 12) * (-1 if scores.scoring.metric.is_loss else 1)
                    found.setdefault(name, {}).setdefault(data, {})[result.title] = merit
        return {name: pd.DataFrame(own).T.reindex(columns=list(self._against)) for name, own in found.items()}

    def plot(self) -> Any:
        """A Matplotlib figure with a panel for each data set, of the models' scores by its first metric."""
        canvas = Canvas()
        panels = canvas.panels(len(self.evaluations), 1.2 + 0.3 * len(self._against), 2)
        for axes, (name, found) in zip(panels, self.evaluations.items(), strict=True):
            label, panel = next(iter(found._panels().items()))
            draw_intervals(axes, *panel, label)
            canvas.entitle(axes, name)
        return canvas.figure

    def to_markdown(self) -> str:
        """The tables, with the best score of each data set in bold."""
        tables = ([rows[0], ["---"] * len(rows[0]), *rows[1:]] for rows in self._tables(_MARKDOWN, "**{}**"))
        return "\n".join("".join(f"| {' | '.join(row)} |\n" for row in rows) for rows in tables)

    def to_latex(self) -> str:
        """The same as `tabular` environments, which need the package booktabs."""
        lines = []
        for rows in self._tables(_LATEX, r"\textbf{{{}}}"):
            header, *body = (" & ".join(row) + r" \\" for row in rows)
            lines += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", header, r"\midrule"]
            lines += [*body, r"\bottomrule", r"\end{tabular}", ""]
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame` and then any `curves` as `.csv`, or the tables as `.md` or `.tex`."""
        if (suffix := check_format(Path(path)).suffix.lower()) == ".csv":
            frame = pd.concat([self.to_frame(), *([self.curves] if self._points else [])]).astype(object)
            text = as_csv([list(frame), *frame.where(frame.notna(), "").itertuples(index=False)])
        else:
            text = self.to_markdown() if suffix == ".md" else self.to_latex()
        write_atomically(Path(path), text.encode())

    def __repr__(self) -> str:
        return "\n\n".join(aligned(rows, 1) for rows in self._tables({}, "{}"))

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, self._tables({}, "{}")))

    def _tables(self, escapes: dict[str, str], bold: str) -> Iterator[Table]:
        """Yield all the tables, with the text escaped and each data set's best score in the `bold` form."""

        def write(cell: str) -> str:
            text = printable(cell).translate(str.maketrans(escapes))
            return bold.format(text) if isinstance(cell, layout.Best) else text

        return ([list(map(write, row)) for row in rows] for rows in layout.list_tables(self))


def check_format(path: Path) -> Path:
    """Refuse a file whose ending is none that an experiment can be saved as."""
    if path.suffix.lower() not in _FORMATS:
        raise DataError(f"Cannot write {path}: an experiment's table is saved as {', '.join(_FORMATS)}.")
    return path
