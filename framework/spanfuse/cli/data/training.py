"""The rows that `fit` and `evaluate` learn from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.arrays import Bools, Ints, Texts
from spanfuse.cli import note
from spanfuse.cli.data import doubts, targets
from spanfuse.cli.data.features import as_frame, as_texts, note_gaps
from spanfuse.cli.data.flags import paths_by_view, relabelling
from spanfuse.cli.data.roles import find
from spanfuse.cli.options import Joining, Roles
from spanfuse.data.repeats import copy_groups
from spanfuse.data.views import Views
from spanfuse.data.words import are_dates, loose
from spanfuse.errors import DataError, counted, listed
from spanfuse.sources.library import Library
from spanfuse.sources.sheet import Sheet
from spanfuse.sources.spellings import is_numbering


@dataclass(frozen=True)
class Dataset:
    X: Views
    y: NDArray[Any]
    task: str
    ids: Texts
    """The rows' own, or else their numbers."""
    id_name: str
    times: Ints | None
    """The rank of each row's time."""
    groups: Ints | None
    is_test: Bools | None
    """Under a fixed split."""
    dates: Mapping[str, Ints]
    """The order of the rows by each feature that holds dates."""
    reading: Mapping[str, Any]
    """What a saved model needs in order to read new files alike."""

    def extras(self, rows: Ints) -> dict[str, Ints]:
        """The further arguments of a fit on these rows."""
        return {
            name: values[rows]
            for name, values in (("groups", self.groups), ("times", self.times))
            if values is not None
        }


def read_dataset(
    library: Library,
    data: str | None,
    joining: Joining,
    roles: Roles,
    test: str | None = None,
    test_target: str | None = None,
) -> Dataset:
    found = find(library, data, joining, roles, test, test_target)
    gathered, relabel = found.gathered, relabelling(roles.relabel or ())
    column = gathered.columns["target"]
    targets.check_relabelling(column, relabel)
    labels = targets.labels_of(column, relabel, library.dialect.missing)
    kept = np.flatnonzero(labels != "")
    if not len(kept):
        raise DataError(f"{column.title}: no row has a value for the target {column.names[0]!r}.")
    if len(kept) < len(labels):
        note(
            f"{len(labels) - len(kept)} of {len(labels)} rows have no "
            f"target{' after --relabel' * ('' in relabel.values())} "
            f"and are dropped, the first being {column.where(int(np.argmax(labels == '')))}"
        )
    gathered, labels = gathered.take(kept), labels[kept]
    column, tables = (
        gathered.columns["target"],
        {name: sheet.take(kept) for name, sheet in found.tables.items()},
    )
    if len(set(labels)) == 1:
        raise DataError(
            f"{column.title}: the target {column.names[0]!r} is {labels[0]!r} in every row. "
            "Name another with --target."
        )
    task = str(roles.task or targets.inferred_task(column, labels))
    y = targets.as_target(column, labels, task)
    if not (tables or found.texts or gathered.matrices):
        raise DataError(
            f"{column.title} has no column but the target {column.names[0]!r}, and no view is given."
        )
    frames = {name: as_frame(sheet, set(found.categorical[name])) for name, sheet in tables.items()}
    X = gathered.views(
        {
            name: frame.set_axis(tables[name].names, axis=1) if tables[name].has_header else frame
            for name, frame in frames.items()
        }
        | {name: as_texts(sheet.take(kept)) for name, sheet in found.texts.items()}
    )
    _describe(X, column, labels, task, bool(roles.task), tables, found.categorical)
    special = gathered.columns
    is_test = targets.as_test_rows(special["split"]) if "split" in special else None
    reading = {
        "columns": found.all_names,
        "has_header": gathered.main is not None and gathered.main.has_header,
        "views": {name: list(sheet.names) for name, sheet in {**tables, **found.texts}.items()},
        "id": gathered.id_name,
        "target": column.names[0]
        if gathered.main is not None and column.title == gathered.main.title
        else None,
        "relabel": relabel | ({"NA": "NA"} if "NA" in labels else {}),
        "missing": list(library.dialect.missing),
        "notations": {
            name: library.notations[path]
            for name, path in paths_by_view(data, joining).items()
            if path in library.notations
        },
    }
    is_test = is_test if found.n_training is None else gathered.rows >= found.n_training
    if "groups" in special:
        groups: Ints | None = targets.as_groups(special["groups"])
        if gathered.ids is not None and not (roles.in_order or roles.time or is_test is not None):
            _check_ids_are_nested(gathered.ids, groups)
    elif found.groups_by_id and gathered.ids is not None:
        groups = targets.grouped(gathered.ids, "--groups")
    else:
        groups = None if roles.in_order or roles.time else _implied_groups(X, gathered.ids, is_test)
    return Dataset(
        X,
        y,
        task,
        (gathered.rows + 1).astype(object) if gathered.ids is None else gathered.ids,
        gathered.id_name or ("row" if gathered.ids is None else "id"),
        np.arange(len(y))
        if roles.in_order
        else targets.as_times(special["time"])
        if "time" in special
        else None,
        groups,
        is_test,
        {
            name: np.argsort(targets.moments_of(sheet.only([name])).rank().to_numpy(), kind="stable")
            for view, sheet in tables.items()
            for name in found.categorical[view]
            if are_dates(sheet.column(name))
        },
        reading,
    )


def _check_ids_are_nested(ids: Texts, groups: Ints | None) -> None:
    spans = pd.Series(groups).groupby(ids).nunique()
    if len(crossing := spans.index[spans > 1]):
        message = (
            f"the id {crossing[0]!r} is in several groups, so one sample may be both trained and tested on. "
            "Give the ids to --groups or, if that is meant, --drop them."
        )
        # Each group may have numbered its own samples.
        if not all(map(str.isdigit, crossing)):
            raise DataError(message[0].upper() + message[1:])
        note(f"warning: {message}")


def _implied_groups(X: Views, ids: Texts | None, is_test: Bools | None) -> Ints | None:
    """Rows that share an id, or else copies of a row. Parting them would test a model on what it has seen."""
    sides = [] if ids is None else [ids] if is_test is None else [ids[is_test], ids[~is_test]]
    if ids is not None and not all(map(is_numbering, sides)) and len(set(map(loose, ids))) < len(ids):
        groups = targets.grouped(ids, "the ids")
        note(
            f"warning: ids repeat, such as {ids[pd.Series(groups).duplicated().argmax()]!r}, so the rows of "
            f"each of the {groups.max() + 1} ids are kept in one fold, as with --groups."
        )
        return groups
    copies = copy_groups(X) if is_test is None else None
    if copies is not None:
        note(
            f"warning: {len(X) - copies.max() - 1} of the {len(X)} rows duplicate another, so the copies of "
            "a row are kept in one fold, as with --groups."
        )
    return copies


def _describe(
    X: Views,
    column: Sheet,
    labels: Texts,
    task: str,
    is_told: bool,
    tables: Mapping[str, Sheet],
    categorical: Mapping[str, list[str]],
) -> None:
    values = counted(len(set(labels)), "class" if task == "classification" else "distinct value")
    n_columns, n_texts = (
        sum(len(sheet.names) for sheet in tables.values()),
        [*X.forms.values()].count("sequence"),
    )
    n_matrices = len(X.forms) - len(tables) - n_texts
    content = [counted(len(X), "row"), *([counted(n_columns, "column")] if tables else [])]
    content += [counted(n, noun) for n, noun in ((n_texts, "text view"), (n_matrices, "pairwise view")) if n]
    note(
        f"{', '.join(content)}; {task} of "
        f"{targets.title_of(column)}, {values}{'' if is_told else ' (--task)'}"
    )
    for name, sheet in tables.items():
        if categorical[name]:
            note(f"{sheet.title}: the columns of categories are {listed(categorical[name])}")
        note_gaps(sheet)
        _warn(doubts.about_columns(sheet, categorical[name]))
    if task == "classification":
        _warn(doubts.about_labels(column.title, labels))


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        note(f"warning: {message}")
