"""`report`: one page on what a model learned and how it predicts."""

import os
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spanfuse.core.notes import collected
from spanfuse.data.intake import as_views
from spanfuse.errors import DataError, choices
from spanfuse.evaluation.result import Evaluation
from spanfuse.io.dataset import Dataset
from spanfuse.persistence.atomic import write_atomically
from spanfuse.robustness.trial import checked_model
from spanfuse.specs.build import load_spec
from spanfuse.specs.writing import as_yaml


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page, with no script and nothing to fetch. It shows itself in a notebook.

    Attributes
    ----------
    html : str
        The whole page.
    figures : dict
        Its Matplotlib figures, by the title of their section.
    """

    html: str
    figures: dict[str, Any]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        if Path(path).suffix.lower() in (".pdf", ".docx", ".png"):
            raise DataError(f"Cannot write {path}: the report is an HTML page. A browser can print it.")
        write_atomically(Path(path), self.html.encode())

    def __repr__(self) -> str:
        return f"Report({', '.join(map(repr, self.figures))})"

    def _repr_html_(self) -> str:
        # In a frame, so that its style leaves the notebook's alone.
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="{style}"></iframe>'


def report(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    evaluation: Evaluation | None = None,
    row: int | str | None = None,
    title: str = "Model report",
) -> Report:
    """Make one page on a fitted model. It needs the extra `plots`.

    Parameters
    ----------
    model : Classifier or Regressor
        Fitted.
    X : array, DataFrame, Views or Dataset, optional
        Rows to take one prediction from, and with a target to show the errors and the robustness on.
    y : array, optional
        Their target.
    evaluation : Evaluation, optional
        Held-out scores, with which the page then begins.
    row : int or str, optional
        The row to take apart, by its position from 0 or by its id. By default, the first.
    title : str
        Of the page.

    Returns
    -------
    Report

    Examples
    --------
    >>> from spanfuse import Classifier, evaluate, read, report
    >>> data = read("wine")
    >>> model = Classifier("svc").fit(data.X, data.y)
    >>> report(model, data, evaluation=evaluate(model, data)).save("report.html")
    """
    # Here, so that this function can be imported without its extra.
    from spanfuse.reporting import blocks
    from spanfuse.reporting.page import rendered

    if isinstance(y, Evaluation):
        raise DataError("Pass the evaluation by name, as in report(model, data, evaluation=result).")
    if evaluation is not None and evaluation._comparer.data.task != checked_model(model)._model.task:
        raise DataError(
            f"The evaluation is of {evaluation._comparer.data.task}, and so not of this model's data."
        )
    with collected():
        found = [blocks.on_evaluation(evaluation)] if evaluation is not None else []
        found += blocks.on_members(checked_model(model))
        ids = _ids(X)
        if isinstance(X, Dataset):
            X, y = X.views if X.views.keys() == list(model._model.schema.views) else X.X, X.y
        if X is not None:
            y, at = None if y is None else np.asarray(y), _position(ids, len(as_views(X)), row)
            found += [] if y is None else [blocks.on_errors(model, X, y)]
            name = f"The row {ids[at]}" if ids else f"Row {at + 1}"
            found.append(blocks.on_row(model, X, at, name, None if y is None else y[at]))
            found += () if y is None else blocks.on_robustness(model, X, y)
        found += blocks.on_parts(model)
        html = rendered(
            title=title,
            facts=blocks.facts_of(model),
            blocks=found,
            has_target=X is not None and y is not None,
            settings=as_yaml(load_spec(model.report_["spec"])),
            version=version("spanfuse"),
        )
    return Report(html, {block.title: block.figure for block in found if block.figure})


def _ids(X: Any) -> list[str]:
    if isinstance(X, Dataset):
        return [] if X.own_ids is None else list(X.own_ids)
    labels = () if X is None else (view.row_labels() for _, view in as_views(X).items())
    return next((own for own in labels if own and own[0] != "0"), [])


def _position(ids: list[str], n_rows: int, row: int | str | None) -> int:
    if isinstance(row, str) and row in ids:
        return ids.index(row)
    if not (isinstance(row, int | np.integer | None) and 0 <= (row or 0) < n_rows):
        raise DataError(
            f"--row takes an id, or a position below {n_rows}; not {row!r}. "
            f"{choices(row, ids) if ids else ''}"
        )
    return int(row or 0)
