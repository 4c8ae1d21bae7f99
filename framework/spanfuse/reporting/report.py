"""`report`: one page on what a model learned and how it predicts."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from spanfuse.core.notes import collected
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.progress import waiting
from spanfuse.errors import DataError
from spanfuse.estimators.unlabelled import UnlabelledEstimator
from spanfuse.evaluation.records import software_versions
from spanfuse.evaluation.result import Evaluation
from spanfuse.persistence.atomic import write_atomically
from spanfuse.reporting.rows import Rows, as_dataset
from spanfuse.robustness.trial import checked_model


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page, with no script and nothing to fetch. It shows itself in a notebook.

    Attributes
    ----------
    html : str
        The whole page.
    figures : dict
        Its Matplotlib figures, by the title of their section.
    tables : dict
        Likewise, a list of each section's tables, as DataFrames of the page's texts.
    methods : str
        The paragraph on methods.
    findings : list of str
        The sentences that the page sets apart as cautions.
    """

    html: str
    figures: dict[str, Any]
    tables: dict[str, list[pd.DataFrame]]
    methods: str
    findings: list[str]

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
    groups: Any = None,
    times: Any = None,
    evaluation: Evaluation | None = None,
    row: int | str | None = None,
    title: str = "Model report",
    cv: Any = None,
    unseen: bool = False,
    learning_curve: bool = False,
) -> Report:
    """Make one page on a fitted model, led by held-out scores. It needs the extra `plots`.

    Parameters
    ----------
    model : estimator
        Fitted. Of the other arguments, `Factors` and `Clusterer` take only `X` and `title`.
    X : array, DataFrame, Views or Dataset, optional
        The training rows, on which the spec is cross-validated, or new rows, on which the model is tested.
    y : array, optional
        Their target.
    groups, times : array, optional
        Each row's group and time, as in `fit`. The model remembers those of its training rows. If it was
        fitted with groups, other rows count as new only if their groups are.
    evaluation : Evaluation, optional
        Held-out scores. The page begins with them, unless the model is tested on new rows.
    row : int or str, optional
        The row to take apart, by its position from 0 or by its id. By default, the first.
    title : str
        Of the page.
    cv : int, "loo" or splitter, optional
        The folds, if there is no `evaluation`. By default as in `evaluate`, unless the data is large.
        With 0, nothing is refitted.
    unseen : bool
        Your word that the model was not trained on these rows, where the report cannot tell.
    learning_curve : bool
        Whether to add the score by the number of training rows, which takes five more cross-validations.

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
    from spanfuse.reporting.contents import Contents
    from spanfuse.reporting.held_out import adopt_evaluation, with_cause_of
    from spanfuse.reporting.unlabelled import describe_unlabelled

    if isinstance(model, UnlabelledEstimator):
        return make_page(title, describe_unlabelled(model, X))
    checked_model(model)
    if isinstance(y, Evaluation):
        raise DataError("Pass the evaluation by name, as in report(model, data, evaluation=result).")
    with collected(), waiting("report"), sharing_pairs():
        evaluation = evaluation and adopt_evaluation(model, evaluation)
        model = with_cause_of(evaluation, model)
        evaluated = evaluation._comparison.data if evaluation else None
        data = None if X is None else as_dataset(model, X, y, groups, times)
        rows = None if data is None else Rows.of(model, data, evaluated, unseen)
        found = Contents(model, rows, evaluation, 0 if cv == "0" else cv).gather(row, learning_curve)
        return make_page(title, found)


def make_page(title: str, found: dict[str, Any]) -> Report:
    """Fill the template with what was `found`: its `blocks` and `methods`, and what a model adds."""
    from spanfuse.reporting.page import rendered

    html = rendered(title=title, versions=software_versions("pandas", "matplotlib"), **found)
    blocks = list(filter(None, [*found["blocks"], *found.get("appendix", ()), found.get("checklist")]))
    tables = {
        one.title: [pd.DataFrame(own[1:], columns=own[0]) for own in one.tables if own] for one in blocks
    }
    findings = [text for one in blocks for text in one.cautions]
    figures = {one.title: one.figure for one in blocks if one.figure}
    return Report(
        html, figures, {title: own for title, own in tables.items() if own}, found["methods"], findings
    )
