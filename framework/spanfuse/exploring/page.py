"""`explore`: one page about a study, before any model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.notes import collected
from spanfuse.core.pairs import sharing_pairs
from spanfuse.core.progress import waiting
from spanfuse.data.absence import absent_rows
from spanfuse.data.survival_records import looks_like_survival
from spanfuse.data.targets import check_length, warn_if_reordered
from spanfuse.errors import DataError, counted
from spanfuse.estimators.factors import Factors
from spanfuse.exploring.gaps import on_gaps
from spanfuse.exploring.samples import Samples
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.frame_attrs import carried_sites
from spanfuse.reporting.block import Block, as_table
from spanfuse.reporting.report import Report, make_page
from spanfuse.tasks.registry import FACTORING

_FEWEST_ROWS, _N_FACTORS = 5, 10
_METHODS = (
    "Each table was standardised, and each matrix or view of sequences was represented by its kernel's "
    "eigenvectors. Up to ten factors were found by group factor analysis, without the outcome or the sample "
    "sheet. Outliers and duplicates were judged by the distances to nearest neighbours within each view, and "
    "mismatched views by a leave-one-out likelihood ratio."
)


def explore(
    X: Any,
    y: Any = None,
    *,
    sites: Any = None,
    sheet: str | Sequence[str] | pd.DataFrame | None = None,
    title: str = "A first look at the study",
) -> Report:
    """Make one page on a study's factors, batches, odd samples and gaps. It needs the extra `plots`.

    Parameters
    ----------
    X : Dataset, Views, DataFrame or array
        What `read` returned brings its own target and sites.
    y : array, optional
        The outcome. It colours the plots and is compared with the batches, and no factor sees it. It
        may have gaps.
    sites : array, optional
        Each row's hospital, study or batch.
    sheet : view's name, list of names, or DataFrame, optional
        What describes the samples and is no assay. By default it is the view `clinical`, and a main table of
        under 100 columns beside wider ones. Columns of text, and those with names such as `batch` or
        `plate`, join it from any table.
    title : str
        Of the page.

    Returns
    -------
    Report
        Its `findings` are the sentences on what needs a look, and its `tables` list the samples concerned.

    Examples
    --------
    >>> from spanfuse import explore, read
    >>> page = explore(read("wine", views={"chemistry": "1-9", "colour": "10-13"}))
    >>> page.save("qc.html")
    """
    # Here, so that this function can be imported without its extra.
    from spanfuse.exploring.sections import Sections
    from spanfuse.reporting.unlabelled import on_variance

    with collected(), waiting("exploring"), sharing_pairs():
        samples = Samples.of(data := _as_dataset(X, y, sites), sheet)
        rows = np.flatnonzero(~np.all([absent_rows(view) for _, view in samples.assays.items()], axis=0))
        if len(rows) < _FEWEST_ROWS:
            raise DataError(f"Exploring takes at least {_FEWEST_ROWS} rows, and there are {len(rows)}.")
        has_tables_only = set(samples.assays.forms.values()) == {"table"}
        kernels = [{"use": "nystrom", "kernels": [], "sampling": "uniform"}] * (not has_tables_only)
        spec = {"encoders": ["standardize", *kernels, "group-factors"]}
        model = Factors(spec, n_components=min(_N_FACTORS, len(rows) // 3), random_state=0)
        sections = Sections(samples, model.fit(samples.assays.take(rows)), rows)
        blocks = [sections.on_samples(), on_variance(model), *sections.on_sheet(), *sections.on_confounding()]
        blocks += [*sections.on_oddities(), on_gaps(samples)]
        findings = [text for block in blocks for text in block.cautions]
        views = data.to_frame().assign(
            role=["assay" if name in samples.assays else "sheet" for name in data.views.forms]
        )
        lead = (
            f"{counted(len(findings), 'finding')} below may need a look."
            if findings
            else "Nothing stands out."
        )
        summary = Block(
            "The study",
            "The factors come from the assays alone."
            + " Samples are numbered from 1." * (data.own_ids is None),
            tables=[as_table(views)],
            lead=lead,
        )
        return make_page(title, {"blocks": [summary, *blocks], "methods": _METHODS})


def _as_dataset(X: Any, y: Any, sites: Any) -> Dataset:
    if isinstance(X, Dataset):
        if y is not None or sites is not None:
            raise DataError("A Dataset brings its own target and sites: give them to `read`.")
        return X
    if isinstance(y, str):
        raise DataError(f"y takes a value for each row, such as X[{y!r}], and not a column's name.")
    is_plain = np.ndim(y) == 1 and not looks_like_survival(y)
    warn_if_reordered(y if is_plain else None, X, sites=sites)
    data = Dataset.of_arrays(X, None if is_plain else y, None, None, None)
    if is_plain:
        # One outcome is taken as it stands, since a sample without it needs looking at too.
        check_length(values := pd.Series(y).to_numpy(), len(data.views), "y")
        data = replace(data, y=values, task=FACTORING)
    return replace(
        data.with_sites(carried_sites(X) if sites is None else sites), study=data.study.named_by(y)
    )
