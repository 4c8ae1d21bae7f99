"""`read`: the command line's way with files, for Python."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from spanfuse.core.notes import collected
from spanfuse.errors import DataError
from spanfuse.inputs.dataset import Dataset
from spanfuse.io.pipeline import read_dataset, read_new_rows
from spanfuse.io.plan import DIALECT, JOINING, ROLES, ReadingPlan

Source = str | os.PathLike[str]
Columns = str | int | Iterable[str | int]


def read(
    data: Source | Any = None,
    *,
    target: Source | int | Iterable[Source | int] | None = None,
    id: str | int | None = None,
    views: Mapping[str, Source | Columns | Any] | None = None,
    similarity: Mapping[str, Source] | None = None,
    dissimilarity: Mapping[str, Source] | None = None,
    common_rows: bool = False,
    allow_absent: bool = False,
    match_ids: str | int | None = None,
    task: str | None = None,
    event: Source | int | None = None,
    cause: Source | int | None = None,
    entry: Source | int | None = None,
    strata: Source | int | None = None,
    horizon: float | None = None,
    order: Columns | None = None,
    positive: Any = None,
    drop: Columns | None = None,
    drop_rest: bool = False,
    categorical: Columns | None = None,
    text: Columns | None = None,
    gaps: str | Mapping[str, str] | None = None,
    relabel: Mapping[Any, Any] | None = None,
    groups: Source | int | None = None,
    sites: Source | int | None = None,
    time: Source | int | None = None,
    in_order: bool = False,
    split: Source | int | None = None,
    test: Source | None = None,
    test_target: Source | Iterable[Source] | None = None,
    test_views: Mapping[str, Source] | None = None,
    fill_columns: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_lines: Columns | None = None,
    missing: Columns | None = None,
    reader: str | None = None,
    like: Any = None,
) -> Dataset:
    """Read a study from its files, joined by id, as the command line does.

    Parameters
    ----------
    data : path, AnnData or MuData, optional
        The main table, as `FILE` or `FILE:KEY`, or the name of a bundled set such as "wine". `FILE:T` is a
        table with its features in rows.
    target : columns or path, optional
        What to learn: a column's name or number from 1, or `FILE:COLUMN`. By default, the last column.
        Several columns are labels if all hold 0 and 1, true and false or yes and no, and otherwise
        quantities. Beside `event` or `cause` they make one time: that of the event and that of the last
        follow-up, or the dates of the start, of the end, and perhaps of the end where that is blank.
    id : column, optional
        The column that names the rows.
    views : dict, optional
        By name, a further table's file, an AnnData, or some of the main table's columns.
    similarity, dissimilarity : dict, optional
        By name, the file of a matrix.
    common_rows : bool
        Whether to keep only the ids that all files have, where otherwise that is an error.
    allow_absent : bool
        Whether to keep the ids that some files lack. Such a row is all NaN in that view. With `like`, a view
        that is not given is left out.
    match_ids : int or str, optional
        Join by each id's first so many characters, or by what a regular expression captures in it.
    task : "classification", "regression", "factoring" or "clustering", optional
        By default it follows from the target's values. Under the last two, no column is the target unless
        `target` names it.
    event : column or path, optional
        For survival: whether the event was seen at the time in `target`. "status=2" names the value that
        means so, where the spelling is not a usual one.
    cause : column or path, optional
        For competing risks, in place of `event`: the kind of event. 0 or a word such as "alive" is censored.
        "status=2,3" names the values that are causes.
    entry : column or path, optional
        In survival, the time from which each row was at risk. It is a date if `target` has dates.
    strata : column or path, optional
        In survival, each stratum has its own baseline hazard.
    horizon : float, optional
        In survival, the time up to which `evaluate` scores.
    order : list, optional
        The classes from the lowest, if they have an order.
    positive : label, optional
        Of two classes, the one that is to be detected. By default it is the later in their order, unless that
        is a word such as "control". Of several causes, the one that is scored: by default the first.
    drop_rest : bool
        Whether to leave out the main table's columns that are in none of the `views`.
    drop, categorical, text : columns, optional
        Columns to leave out, to take as categories, or to keep as raw text. Ranges such as "3-9" and
        patterns such as "gene_*" work too.
    gaps : str or dict, optional
        What a gap means, in all tables or by view: "unknown", "zero" or "below-detection". By default it is
        zero in a sparse format such as BIOM, and otherwise unknown. A model remembers it.
    relabel : dict, optional
        New labels for old ones. None drops a label's rows.
    groups, sites, time, split : column or path, optional
        Each row's group, such as its patient; its site, such as its hospital; its time; or its side of a
        fixed split.
    in_order : bool
        Whether the rows are in order of time.
    test, test_target : path, optional
        The main table of the test rows, and their target if it is in no column of that.
    test_views : dict, optional
        By the view's name, the test rows' own file.
    fill_columns : bool
        Whether the columns that test rows, or rows read `like` a model, lack are read as all NaN.
    separator, decimal, encoding, header, skip_lines, missing, reader : optional
        How the files are written, where they do not show it. `missing` are further words for a gap.
    like : estimator, optional
        A fitted model. The rows are then read for its `predict`: columns are picked by name, and the target
        may be absent.

    Returns
    -------
    Dataset
        With `X`, `y`, `groups`, `times`, and `notes` on what was assumed. Doubts are also raised as a
        `DataWarning`.

    Examples
    --------
    >>> from spanfuse import read
    >>> data = read("wine", views={"colour": "10-13"})
    >>> data.X.keys(), data.X.shape
    (['X', 'colour'], (178, 13))
    """
    plan = ReadingPlan(**{name: value for name, value in locals().items() if name != "like"})
    with collected() as notes:
        if like is None:
            return replace(read_dataset(plan), notes=notes)
        if gaps:
            raise DataError("The model remembers what its gaps mean, so `like` takes no `gaps`.")
        plan = plan.only([*DIALECT, *JOINING, *ROLES, "fill_columns"])
        return replace(
            read_new_rows(plan, like, ["target", "strata", "groups", "sites", "time"], True), notes=notes
        )
