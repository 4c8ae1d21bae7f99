"""Find in new rows the views and columns that the training rows had."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from spanfuse.core.notes import note, warn
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.gaps import ZERO
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.errors import DataError, counted, listed, option
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io.aligning import MAIN
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import VIEW_OPTIONS
from spanfuse.io.repeats import check_names
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.training_views import mark_categories, pick_columns
from spanfuse.tasks.base import Task


@dataclass(frozen=True)
class Known:
    """What is known of the training rows when new rows or a test cohort are read."""

    record: ReadingRecord
    views: Mapping[str, Any]
    """By view, as in a model's `Schema`."""
    task: Task
    targets: Sequence[str]
    classes: Sequence[Any] = ()
    unread: Sequence[str] = ()
    """The training rows' further views, which new rows need not have."""
    needs: Callable[[str, Sequence[str]], bool] = lambda view, columns: True
    """Whether the model uses any of these columns of a view."""
    wants_all: bool = False
    """Whether what a signature did not select is read too, so that it can be refitted."""

    @classmethod
    def of(cls, estimator: Any) -> "Known":
        """Return what a fitted estimator remembers. One fitted on frames has their columns' names."""
        if (model := getattr(estimator, "_model", None)) is None:
            raise DataError("`like` takes a fitted Classifier, Regressor, Survival, Factors or Clusterer.")
        names = {view: own.names for view, own in model.schema.views.items() if getattr(own, "names", None)}
        record = replace(model.reading, views={**names, **model.reading.views})
        classes = np.asarray(getattr(estimator, "classes_", ())).tolist()
        return cls(
            record,
            model.schema.views,
            model.task,
            model.study.targets,
            classes,
            model.schema.unread,
            estimator._uses_columns,
        )


def match_views(rows: Rows, plan: ReadingPlan, known: Known) -> Rows:
    """Pick each view's columns by name, so that the files may hold others."""
    may_lack, rest = plan.allow_absent and len(known.views) > 1, rows.tables.get(MAIN)
    given = {
        **rows.tables,
        **{view.name: pick_columns(rows, view) for view in rows.main.views if view.columns},
    }
    tables, texts, filled, absent = {}, {}, {}, []
    for name, view in known.views.items():
        if name in rows.matrices:
            continue
        sheet, names = given.get(name), known.record.views.get(name, ())
        is_text = view.form == "sequence" and name not in rows.tables
        if rest and not sheet and is_text and (column := rest.find(name)):
            sheet = rest.only([column])
        elif rest and not sheet and isinstance(view, TableColumns):
            is_whole = len(known.views) == 1 or (name == ONLY_VIEW and (rest.names or not may_lack))
            sheet = rest if is_whole or (rest.has_header and set(names) & set(rest.names)) else None
        if sheet and is_text:
            texts[name] = sheet
        elif sheet and isinstance(view, TableColumns):
            tables[name], filled[name] = _match_columns(
                sheet, view, names, plan.fill_columns, partial(known.needs, name)
            )
        elif sheet:
            tables[name] = replace(sheet, has_header=False, nominal=frozenset())
        elif may_lack:
            absent.append(name)
            note(f"all {len(rows)} rows lack the view {name!r}, since it is not given")
        else:
            how = option(VIEW_OPTIONS.get(view.form, "views"), {name: "COL" if is_text else "FILE"})
            how = option("data") if name == ONLY_VIEW and view.form == "table" else how
            advice = f" If these rows lack it, give {option('allow_absent')}." * (len(known.views) > 1)
            raise DataError(f"The model needs the view {name!r}: give {how}.{advice}")
    # A misspelt name must not pass for an absent view.
    if unknown := ({*given, *rows.matrices} if absent else set(rows.tables)) - {
        MAIN,
        *known.views,
        *known.unread,
    }:
        raise DataError(
            f"The model has no view {listed(sorted(unknown))}. Its views are {listed(known.views)}."
        )
    if known.wants_all:
        tables |= _find_unselected(given, known, tables)
    if len(absent) == len(known.views):
        raise DataError(f"The files hold none of the model's views, which are {listed(known.views)}.")
    return replace(
        rows, tables=tables, texts=texts, filled={name: own for name, own in filled.items() if own}
    )


def _find_unselected(
    given: Mapping[str, Sheet], known: Known, matched: Mapping[str, Sheet]
) -> dict[str, Sheet]:
    """Return the whole tables that the given ones were, as far as their widths confirm it."""
    taken = [
        name
        for view, sheet in given.items()
        if view != MAIN and sheet.title == getattr(given.get(MAIN), "title", None)
        for name in sheet.names
    ]
    whole = {
        **given,
        **({ONLY_VIEW: given[MAIN].without(taken)} if MAIN in given and ONLY_VIEW not in given else {}),
    }
    found = {name: mark_categories(whole[name]) for name in known.unread if name in whole}
    for name, sheet in matched.items():
        picked, own = getattr(known.views[name], "picked", ()), whole.get(name)
        if picked and own and len(own.names) == picked[-1] and set(sheet.names) <= set(own.names):
            found[name] = mark_categories(replace(own, nominal=sheet.nominal))
    return found


def match_targets(given: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return the position of each of the training rows' targets among those given. Either may lack names."""
    if not known or (len(given) == len(known) and (len(known) == 1 or list(given) == list(known))):
        return list(range(len(given)))
    if sorted(given) == sorted(known):
        return list(map(given.index, known))
    if len(given) != len(known) or set(given) & set(known):
        raise DataError(
            f"These rows' targets are {listed(given)}, and the training rows' are {listed(known)}."
        )
    note(f"the targets {listed(given)} are taken for {listed(known)}, in that order")
    return list(range(len(given)))


def name_as_at_fit(sheet: Sheet, record: ReadingRecord) -> Sheet:
    """Where either file has no header, tell by the number of columns whether the target is among them."""
    if not record.columns or sheet.is_sparse or (sheet.has_header and record.has_header):
        return sheet
    features = {name for names in record.views.values() for name in names}
    for wanted in ({*record.columns}, {*record.columns} - {*record.roles.get("target", ())}, features):
        if len(names := [name for name in record.columns if name in wanted]) == len(sheet.names):
            if record.has_header:
                warn(f"{sheet.title} has no header, so its columns are taken to be {listed(names)}.")
            return replace(sheet, names=names, has_header=True)
    raise DataError(
        f"{sheet.title} has {len(sheet.names)} columns, and the training file had {len(record.columns)}. One "
        "of them has no header, so they cannot be matched by name."
    )


def add_gaps(sheet: Sheet, missing: Sequence[str], n_needed: int, may_fill: bool) -> Sheet:
    """Add a column of gaps for each of the training rows' that is `missing`, if the user allows it."""
    if not missing:
        return sheet
    if not may_fill or len(missing) == n_needed:
        advice = (
            "It has none of them."
            if len(missing) == n_needed
            else f"{option('fill_columns')} reads them as gaps."
        )
        raise DataError(f"{sheet.title} lacks the columns {listed(missing)} of the training rows. {advice}")
    note(
        f"{sheet.title} lacks {len(missing)} of the {counted(n_needed, 'column')} needed, which are read as "
        f"gaps: {listed(missing, most=40)}"
    )
    return replace(sheet, cells=sheet.cells.with_blank_columns(len(missing)), names=[*sheet.names, *missing])


def _match_columns(
    sheet: Sheet,
    known: TableColumns,
    names: Sequence[str],
    may_fill: bool,
    needs: Callable[[Sequence[str]], bool],
) -> tuple[Sheet, list[str]]:
    """Return the training rows' columns under their names, and those that had to be filled with gaps."""
    missing, has_all = list[str](), set(names) <= set(sheet.names)
    if known.picked and not (known.names and sheet.has_header):
        return _match_by_position(sheet, known), missing
    if names and (sheet.is_sparse or (known.gap_meaning == ZERO and known.names and sheet.has_header)):
        sheet = sheet.with_zeros(names)
    elif names and sheet.has_header and (known.names or has_all):
        found = _find_in_any_case([name.strip() for name in names], sheet)
        missing = [name for name, match in zip(names, found, strict=True) if not match]
        if missing and not needs(missing):
            cells = sheet.cells.with_blank_columns(len(missing))
            sheet, missing = replace(sheet, cells=cells, names=[*sheet.names, *missing]), []
        sheet = add_gaps(sheet, missing, len(names), may_fill)
        sheet = sheet.only([match or name for name, match in zip(names, found, strict=True)])
    elif names and not known.names and has_all and names[-1] != f"column {len(names)}":
        sheet = sheet.only(names)
    elif len(sheet.names) != known.width:
        raise DataError(
            f"{sheet.title} has {len(sheet.names)} columns. The model has {known.width}, and there are no "
            "names on both sides to match them by, so the file must hold exactly those, in order."
        )
    check_names(sheet)
    sheet = replace(sheet, names=known.names or sheet.names, has_header=bool(known.names))
    for at, categories in known.categories.items():
        present = set(sheet.cells.column(at)[~sheet.cells.gaps[:, at]]).difference(categories)
        if unseen := sorted(one for one in present if one.removesuffix(".0") not in categories):
            note(f"{sheet.title}: in {sheet.names[at]!r}, the model does not know {listed(unseen)}")
    return replace(
        sheet, nominal=frozenset(sheet.names[at] for at in (*known.categories, *known.empty))
    ), missing


def _match_by_position(sheet: Sheet, known: TableColumns) -> Sheet:
    """Without names, a signature finds its columns only in a table like the whole of the training table."""
    *positions, width = known.picked
    if len(sheet.names) != width:
        raise DataError(
            f"{sheet.title} has {len(sheet.names)} columns, and there are no names on both sides to match "
            f"them by. So it must hold the training table's {width}, in order."
        )
    nominal = mark_categories(sheet).nominal | {sheet.names[positions[at]] for at in known.categories}
    return replace(sheet, has_header=False, nominal=nominal)


def _find_in_any_case(names: Sequence[str], sheet: Sheet) -> list[str]:
    """Return the sheet's column for each name, or "". Case counts only where it tells columns apart."""
    given = set(sheet.names)
    wanted, spellings = Counter(map(str.casefold, names)), Counter(map(str.casefold, given))
    folded = {key: name for name in given if spellings[key := name.casefold()] == wanted[key] == 1}
    found = [name if name in given else folded.get(name.casefold(), "") for name in names]
    if others := [match for name, match in zip(names, found, strict=True) if match not in (name, "")]:
        note(f"{sheet.title}: {listed(others)} taken for the model's columns of those names in another case")
    return found
