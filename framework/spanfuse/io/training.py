"""The rows that `fit` and `evaluate` learn from."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.study import Study
from spanfuse.data.views import GivenTable, Views
from spanfuse.data.words import are_dates
from spanfuse.errors import DataError, counted, listed
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.implied_groups import in_one_spelling
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io import checks, events, repeats, targets
from spanfuse.io.absence import note_absences, with_columns
from spanfuse.io.arguments import paths_by_view, relabelling, view_flags
from spanfuse.io.features import as_frame, as_texts, note_gaps
from spanfuse.io.gaps import with_meanings
from spanfuse.io.locating import annotations_of
from spanfuse.io.options import Joining, Roles, Testing
from spanfuse.io.roles import Found, find
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named


def read_dataset(
    files: SourceFiles, data: str | None, joining: Joining, roles: Roles, testing: Testing | None = None
) -> Dataset:
    testing = testing or Testing()
    if not testing.test_view:
        if {ZERO, f"{ONLY_VIEW}={ZERO}"} & set(roles.gaps or ()):
            testing = replace(testing, fill_columns=True)
        return _read(files, data, joining, roles, testing).settled(roles.positive)
    if roles.split:
        raise DataError("--test-view cannot go with --split.")
    training = _read(files, data, joining, roles, Testing()).settled(roles.positive)
    target = testing.test_target or training.reading.roles.get("target", [None])[0]
    own_roles = replace(roles, target=target, task=training.task, drop=None, categorical=None, relabel=None)
    own_files = _with_test_files(joining, testing.test_view)
    cohort = _read(
        files, testing.test, own_files, own_roles, Testing(fill_columns=testing.fill_columns), training
    )
    return training.with_cohort(cohort)


def _with_test_files(joining: Joining, values: list[str]) -> Joining:
    """The same views, each file replaced by the test rows' own."""
    given = {flag.name: flag.text for flag in view_flags(Joining(view=values))}
    needed = [flag.name for flag in view_flags(joining) if flag.source]
    if given.keys() - needed or (needed - given.keys() and not joining.allow_absent):
        raise DataError(
            f"--test-view must give a file for each of the views {listed(needed)}, and no other. If the test "
            "rows lack one, give --allow-absent."
        )

    def swapped(values: list[str] | None) -> list[str]:
        pairs = (value.partition("=") for value in values or ())
        return [
            f"{name}={given.get(name, text)}"
            for name, _, text in pairs
            if name in given or name not in needed
        ]

    views, similar, distant = map(swapped, (joining.view, joining.similarity, joining.dissimilarity))
    return replace(joining, view=views, similarity=similar, dissimilarity=distant)


def _read(
    files: SourceFiles,
    data: str | None,
    joining: Joining,
    roles: Roles,
    testing: Testing,
    like: Dataset | None = None,
) -> Dataset:
    """A test cohort is read `like` its training rows: with their columns, categories and labels."""
    known = like.reading if like else ReadingRecord()
    found = find(files, data, joining, roles, testing, known.views, known.layouts)
    gathered, relabel = found.gathered, relabelling(roles.relabel or ())
    column = gathered.columns["target"]
    repeats.check_unambiguous([column])
    targets.check_relabelling(column, relabel)
    if like is not None:
        found, relabel = _as_in(like, found, testing.fill_columns), dict(like.reading.relabel)
    labels = events.with_known_events(
        targets.labels_of(column, relabel, files.dialect.missing), gathered.columns
    )
    kept = np.flatnonzero(labels != "")
    if not len(kept):
        raise DataError(f"{column.title}: no row has a value for the target {column.names[0]!r}.")
    if len(kept) < len(labels):
        note(
            f"{len(labels) - len(kept)} of {len(labels)} rows have no "
            f"target{' or event' * bool(roles.event)}{' after --relabel' * ('' in relabel.values())} "
            f"and are dropped, the first being {column.where(int(np.argmax(labels == '')))}"
        )
    gathered, labels = gathered.take(kept), labels[kept]
    column, tables = (
        gathered.columns["target"],
        {name: sheet.take(kept) for name, sheet in found.tables.items()},
    )
    texts = {name: sheet.take(kept) for name, sheet in found.texts.items()}
    repeats.check_unambiguous([*gathered.columns.values(), *tables.values(), *texts.values()])
    if len(set(labels)) == 1 and like is None:
        raise DataError(
            f"{column.title}: the target {column.names[0]!r} is {labels[0]!r} in every row. "
            "Name another with --target."
        )
    task = task_named(declared_task(roles, column) or targets.inferred_task(column, labels))
    y = targets.as_target(column, labels, task)
    if roles.event:
        y = events.as_survival(y, gathered.columns, roles.event)
    if roles.order and not task.has_classes:
        raise DataError(f"--order needs classes, and the task is {task}.")
    order = targets.as_order(roles.order, y) if roles.order else None
    if order is None and task.has_classes and like is None:
        order = _order_in_file(column, dict.fromkeys(files.dialect.missing, "") | relabel, y)
    _warn(
        events.about_follow_up(gathered.columns, (name for sheet in tables.values() for name in sheet.names))
    )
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
        | {name: as_texts(sheet) for name, sheet in texts.items()}
    )
    X = with_meanings(X, tables, roles.gaps)
    _describe(X, column, labels, task, bool(declared_task(roles, column)), tables, found.categorical)
    if joining.allow_absent:
        note_absences(tables, gathered.matrices)
    special = gathered.columns
    is_test = targets.as_test_rows(special["split"]) if "split" in special else None
    is_own = (gathered.main is not None and column.title == gathered.main.title) or any(
        column.title.startswith(f"{sheet.title}:") for sheet in annotations_of(files, data)
    )
    named = {"target": is_own and column.names[0], "event": roles.event, "strata": roles.strata}
    named |= {role: special[role].names[0] for role in ("groups", "time") if role in special}
    reading = ReadingRecord(
        found.all_names,
        gathered.main is not None and gathered.main.has_header,
        {name: list(sheet.names) for name, sheet in {**tables, **found.texts}.items()},
        gathered.id_name,
        {role: [str(name)] for role, name in named.items() if name},
        relabel | ({"NA": "NA"} if "NA" in labels else {}),
        list(files.dialect.missing),
        {
            name: files.notations[path]
            for name, path in paths_by_view(data, joining).items()
            if path in files.notations
        },
        sorted({sheet.layout for sheet in tables.values()} - {""}),
        joining.match_ids,
        files.patients,
    )
    is_test = is_test if found.n_training is None else gathered.rows >= found.n_training
    if "groups" in special:
        groups: Texts | None = targets.as_groups(special["groups"])
        if gathered.ids is not None and not (roles.in_order or roles.time or is_test is not None):
            _check_ids_are_nested(gathered.ids, groups)
    elif found.groups_by_id and gathered.ids is not None:
        groups = in_one_spelling(gathered.ids, "--groups")
    else:
        groups = None
    study = Study(
        grouped_by="ids" if groups is not None and "groups" not in special else None,
        targets=tuple(
            special[role].names[0]
            for role in ("target", "event")
            if role in special and special[role].has_header
        ),
        order=order,
        horizon=roles.horizon,
    )
    return Dataset(
        X,
        y,
        task,
        *gathered.names_of_rows(),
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
        study=study,
    ).with_implied_groups()


def declared_task(roles: Roles, target: Sheet) -> str | None:
    """Return the task that the options give, or that the file does by ordering the target's categories."""
    is_ordered = roles.order or target.names[0] in target.orders
    return "survival" if roles.event else roles.task or ("classification" if is_ordered else None)


def _order_in_file(target: Sheet, relabel: Mapping[str, str], y: NDArray[Any]) -> tuple[Any, ...] | None:
    """Return the classes from the lowest, unless the file has no order or relabelling has broken it."""
    levels = (relabel.get(level, level) for level in target.orders.get(target.names[0], ()))
    order = [level for level, _ in groupby(filter(None, levels))]
    if len(set(order)) < len(order) or not set(map(str, y)) <= set(order):
        return None
    note(f"{target.title}: the classes have the order {listed(order)} (--order)")
    return tuple(int(one) if y.dtype.kind == "i" and one.lstrip("-").isdecimal() else one for one in order)


def _check_ids_are_nested(ids: Texts, groups: Texts | None) -> None:
    spans = pd.Series(groups).groupby(ids).nunique()
    if len(crossing := spans.index[spans > 1]):
        message = (
            f"the id {crossing[0]!r} is in several groups, so one sample may be both trained and tested on. "
            "Give the ids to --groups or, if that is meant, --drop them."
        )
        # Each group may have numbered its own samples.
        if not all(map(str.isdigit, crossing)):
            raise DataError(message[0].upper() + message[1:])
        warn(message)


def _as_in(training: Dataset, found: Found, may_fill: bool) -> Found:
    tables, categorical = {}, {}
    for name, known in training.views.items():
        if name in found.tables and isinstance(known, GivenTable):
            sheet, names = found.tables[name], training.reading.views[name]
            sheet = sheet.with_zeros(names) if sheet.is_sparse or known.gap_meaning == ZERO else sheet
            own = set(sheet.names)
            missing = [column for column in names if column not in own]
            sheet = with_columns(sheet, missing, len(names), may_fill, " of the training rows")
            tables[name] = sheet.only(names)
            categorical[name] = [
                one for one, kind in zip(names, known.data.dtypes, strict=True) if kind == "category"
            ]
    return replace(found, tables=tables, categorical=categorical)


def _describe(
    X: Views,
    column: Sheet,
    labels: Texts,
    task: Task,
    is_told: bool,
    tables: Mapping[str, Sheet],
    categorical: Mapping[str, list[str]],
) -> None:
    values = counted(len(set(labels)), "class" if task.has_classes else "distinct value")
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
        note_gaps(sheet, X[name].gap_meaning)
        _warn(checks.about_columns(sheet.present(), categorical[name]))
    if task.has_classes:
        _warn(checks.about_labels(column.title, labels))


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warn(message)
