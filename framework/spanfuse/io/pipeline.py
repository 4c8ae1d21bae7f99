"""From a plan to a `Dataset`: assign the roles, read the outcome, and convert the cells."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from spanfuse.core.notes import note
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.frames import column_names
from spanfuse.data.intake import AsGiven
from spanfuse.data.study import Study
from spanfuse.data.views import GivenTable
from spanfuse.data.words import are_dates
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.implied_groups import in_one_spelling
from spanfuse.io import design, doubts
from spanfuse.io.features import build_views, note_gaps, refuse_stray_words
from spanfuse.io.known_views import Known
from spanfuse.io.outcomes import Outcome, check_relabelling, name_target
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import VIEW_OPTIONS, names_columns, open_files
from spanfuse.io.repeats import check_unambiguous
from spanfuse.io.roles import assign_roles, record_reading
from spanfuse.io.rows import Rows
from spanfuse.io.sources.bundled import is_bundled
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named


def read_dataset(plan: ReadingPlan) -> Dataset:
    """Read the rows that `fit` and `evaluate` learn from, with any test rows."""
    if plan.is_unlabelled:
        return _read_unlabelled(replace(plan, target=plan.target or ("last",) * is_bundled(str(plan.data))))
    if plan.test_views:
        training = read_dataset(replace(plan, test=None, test_target=(), test_views={}))
        return training.with_cohort(_read_cohort(plan, training))
    rows = assign_roles(open_files(plan), plan)
    check_relabelling(rows, plan.relabel)
    outcome = Outcome.read(rows, plan)
    check_unambiguous(outcome.rows.sheets)
    rows = (outcome := outcome.parse(task := outcome.choose_task())).rows
    if not (rows.tables or rows.texts or rows.matrices):
        title = rows.column("target").title
        raise DataError(f"{title} has no column but the target {name_target(rows)}, and no view is given.")
    data = _convert(rows, plan, task, outcome.y, is_training=True)
    n_values = counted(len(set(outcome.labels.ravel())), outcome.unit)
    _describe(
        rows,
        f"{task} of {name_target(rows)}"
        + f", {n_values}" * (len(rows.columns["target"]) == 1)
        + ("" if outcome.declared_task else f" ({option('task')})"),
    )
    note_gaps(rows, {name: data.views[name].gap_meaning for name in rows.tables}, plan.allow_absent)
    if "groups" in rows.columns and rows.ids is not None and data.times is None and data.is_test is None:
        design.check_ids_are_nested(rows.ids, np.asarray(data.groups))
    columns = [*rows.columns["target"], *rows.status]
    names = tuple(one.names[0] for one in columns if all(own.has_header for own in columns))
    study = replace(data.study, targets=names, order=outcome.order, horizon=plan.horizon)
    dates = {
        name: np.argsort(design.moments_of(sheet.only([name])).rank().to_numpy(), kind="stable")
        for sheet in rows.tables.values()
        for name in sorted(sheet.nominal)
        if are_dates(sheet.column(name))
    }
    data = replace(data, study=study, dates=dates, reading=record_reading(rows, plan, "NA" in outcome.labels))
    return data.with_implied_groups().settled(plan.positive)


def _read_unlabelled(plan: ReadingPlan) -> Dataset:
    """Read every row. A lone target becomes `y` as it stands, with its gaps."""
    for name in ("test", "test_views", "relabel", "order", "positive", "event", "cause"):
        if getattr(plan, name):
            raise DataError(f"{option(name)} is for a target to be learned, and {plan.task} has none.")
    rows = assign_roles(open_files(plan), plan)
    check_unambiguous(rows.sheets)
    if not (rows.tables or rows.texts or rows.matrices):
        raise DataError("The files have no column but those with a role, and no view is given.")
    columns, y = rows.columns.get("target", []), None
    if len(columns) == 1:
        cells = columns[0].cells
        y = (
            np.where(cells.gaps[:, 0], np.array(None), cells.column(0))
            if cells.words.any()
            else cells.numbers[:, 0]
        )
    data = _convert(rows, plan, task_named(str(plan.task)), y, is_training=True)
    _describe(rows, f"no target to learn, and {name_target(rows)} is no feature" if columns else "no target")
    note_gaps(rows, {name: data.views[name].gap_meaning for name in rows.tables}, plan.allow_absent)
    study = replace(data.study, targets=tuple(one.names[0] for one in columns if one.has_header))
    return replace(data, study=study, reading=record_reading(rows, plan))


def read_new_rows(plan: ReadingPlan, like: Any, recall: Collection[str], only_test: bool = False) -> Dataset:
    """Read rows as the training rows were read. `like` is a fitted estimator, or what is `Known` of them.

    `recall` has the roles that are read if the files have their columns.
    With `only_test`, the training rows of a fixed split are left out.
    """
    record = (known := like if isinstance(like, Known) else Known.of(like)).record
    status = {} if plan.event or plan.cause else record.roles
    plan = replace(
        plan,
        match_ids=plan.match_ids or record.match_ids,
        event=plan.event or tuple(status.get("event", ())),
        cause=plan.cause or tuple(status.get("cause", ())),
        entry=plan.entry or tuple(record.roles.get("entry", ())),
        missing=(*record.missing, *plan.missing),
        relabel=record.relabel,
    )
    files, y = open_files(plan), None
    files.patients = record.patients
    rows = assign_roles(files, plan, known, recall)
    if only_test and "split" in rows.columns:
        columns = {role: own for role, own in rows.columns.items() if role != "split"}
        rows = replace(rows, columns=columns).take(np.flatnonzero(design.as_test_rows(rows.column("split"))))
    if (
        known.task.has_target
        and "target" in rows.columns
        and (outcome := Outcome.read(rows, plan, known)).rows
    ):
        outcome = outcome.parse(known.task)
        rows, y = outcome.rows, outcome.y
    check_unambiguous(rows.sheets)
    data = _convert(rows, plan, known.task, y, is_training=False)
    meanings = {
        name: getattr(known.views.get(name), "gap_meaning", None) for name in (*known.views, *known.unread)
    }
    note_gaps(rows, meanings, plan.allow_absent)
    return replace(
        data,
        strata=design.as_groups(rows.column("strata"), "stratum") if "strata" in rows.columns else None,
        absent_views=tuple(name for name in known.views if name not in data.views),
        has_filled_columns=bool(rows.filled),
    )


def _read_cohort(plan: ReadingPlan, training: Dataset) -> Dataset:
    """Read test rows that have a file of their own for each view, as new rows."""
    given = {argument: getattr(plan, argument) for argument in VIEW_OPTIONS.values()}
    needed = [name for own in given.values() for name, one in own.items() if not names_columns(one)]
    if plan.test_views.keys() - needed or (needed - plan.test_views.keys() and not plan.allow_absent):
        raise DataError(
            f"{option('test_views')} must give a file for each of the views {listed(needed)}, and no other. "
            f"If the test rows lack one, give {option('allow_absent')}."
        )
    files: dict[str, Any] = {
        argument: {name: plan.test_views[name] for name in own if name in plan.test_views}
        for argument, own in given.items()
    }
    own = replace(
        plan, data=plan.test, target=plan.test_target, test=None, test_target=(), test_views={}, **files
    )
    views = {name: _describe_view(view) for name, view in training.views.items()}
    known = Known(training.reading, views, training.task, training.study.targets)
    cohort = read_new_rows(own, known, ["target"])
    if cohort.y is None:
        raise DataError(f"The test rows have no target. Give theirs as {option('test_target')}.")
    return cohort.with_implied_groups()


def _describe_view(view: Any) -> TableColumns | AsGiven:
    """Return as much of a view's schema as reading needs, without the cost of cleaning it."""
    if not isinstance(view, GivenTable):
        return AsGiven(view.form)
    width, kinds = view.shape[1], enumerate(view.data.dtypes)
    categories = {at: tuple(kind.categories) for at, kind in kinds if kind == "category"}
    return TableColumns(width, column_names(view.data), None, view.gap_meaning, np.zeros(width), categories)


def _convert(rows: Rows, plan: ReadingPlan, task: Task, y: Any, is_training: bool) -> Dataset:
    """Convert the features and the columns that govern splits, and refuse the cells that cannot be."""
    for sheet in rows.tables.values():
        refuse_stray_words(sheet, may_be_text=is_training)
    times = design.as_times(rows.column("time")) if "time" in rows.columns else None
    is_test = design.as_test_rows(rows.column("split")) if "split" in rows.columns else None
    groups, study = design.as_groups(rows.column("groups")) if "groups" in rows.columns else None, Study()
    if groups is None and plan.groups and rows.ids is not None:
        groups, study = in_one_spelling(rows.ids, option("groups")), Study(grouped_by="ids")
    return Dataset(
        build_views(rows, plan.gaps),
        y,
        task,
        (rows.positions + 1).astype(object) if rows.ids is None else rows.ids,
        "row" if rows.ids is None else rows.id_name or "id",
        np.arange(len(rows)) if plan.in_order else times,
        groups,
        is_test if rows.n_training is None else rows.positions >= rows.n_training,
        study=study,
        sites=design.as_groups(rows.column("sites"), "site") if "sites" in rows.columns else None,
    )


def _describe(rows: Rows, target: str) -> None:
    """Say what was read, and what is doubtful in it."""
    n_columns = sum(len(sheet.names) for sheet in rows.tables.values())
    sizes = {"row": len(rows), "column": n_columns}
    sizes |= {"text view": len(rows.texts), "pairwise view": len(rows.matrices)}
    note(f"{', '.join(counted(n, noun) for noun, n in sizes.items() if n)}; {target}")
    for sheet in rows.tables.values():
        if names := [name for name in sheet.names if name in sheet.nominal]:
            note(f"{sheet.title}: the columns of categories are {listed(names)}")
    doubts.warn_of_rows(rows)
