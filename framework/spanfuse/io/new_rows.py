"""The rows that `predict` and `explain` give to a fitted model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.notes import note, warn
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.gaps import UNLISTED, ZERO
from spanfuse.data.intake import ONLY_VIEW, Schema
from spanfuse.errors import DataError, listed
from spanfuse.inputs.dataset import Dataset
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io import events, repeats, targets
from spanfuse.io.absence import note_absences, with_columns
from spanfuse.io.arguments import paths_by_view
from spanfuse.io.features import as_frame, as_texts, note_gaps
from spanfuse.io.gaps import with_meanings
from spanfuse.io.gathering import Gathered, gather
from spanfuse.io.locating import annotations_of, special_column, vector_beside
from spanfuse.io.options import Joining
from spanfuse.io.orienting import oriented
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task


class Known(Protocol):
    """What a fitted model remembers of its training files."""

    @property
    def schema(self) -> Schema: ...

    @property
    def reading(self) -> ReadingRecord: ...

    @property
    def classes(self) -> NDArray[Any] | None: ...

    @property
    def task(self) -> Task: ...


def read_rows(
    files: SourceFiles,
    data: str | None,
    joining: Joining,
    model: Known,
    wants_target: bool = False,
    target: str | None = None,
    split: str | None = None,
    fill_columns: bool = False,
    event: str | None = None,
    design: Mapping[str, str | None] | None = None,
) -> Dataset:
    """Columns are picked by name, so others may stay. With a `split`, only the test rows are given.

    `design` says which of the roles "strata", "groups" and "time" to read, and from where. With None, a role
    is read from the column that had it at the fit, if these files have that.
    """
    reading, known = model.reading, model.schema.views
    roles = {role: names[0] for role, names in reading.roles.items()}
    for name, path in paths_by_view(data, joining).items():
        if name in reading.notations:
            files.notations.setdefault(path, list(reading.notations[name]))
    files.patients = reading.patients
    joining = replace(joining, match_ids=joining.match_ids or reading.match_ids)
    names_by_view = {
        name: reading.views.get(name) or getattr(columns, "names", None) for name, columns in known.items()
    }
    features = {view: names for view, names in names_by_view.items() if names}
    main, flags = oriented(files, data, joining, target, features, reading.layouts)
    main = None if main is None else _named_as_at_fit(main, reading)
    own_names = {name for sheet in (main, *annotations_of(files, data)) if sheet for name in sheet.names}
    if wants_target and target is None:
        own = roles.get("target") in own_names
        target = roles["target"] if own else vector_beside(files, data, main)
    id_name = joining.id or (reading.id if main is None or reading.id in own_names else None)
    wanted = {"target": target, "split": split}
    if model.task.has_events and target:
        if not (event := event or roles.get("event")):
            raise DataError("The target of a survival model needs --event as well.")
        wanted |= {"event": events.event_column(event), "strata": roles.get("strata")}
    for role, text in (design or {}).items():
        column = str(roles.get(role, "")).rpartition(":")[2]
        wanted[role] = text or (column if column and column in own_names else wanted.get(role))
    special = {
        role: special_column(files, data, main, text, id_name) for role, text in wanted.items() if text
    }
    labels = {name: getattr(columns, "labels", None) or () for name, columns in known.items()}
    gathered = gather(
        files,
        main,
        special,
        flags,
        replace(joining, id=id_name if main is not None else joining.id),
        labels,
        {name for names in reading.views.values() for name in names},
        main_picks=main is not None,
    )
    if split:
        gathered = gathered.take(np.flatnonzero(targets.as_test_rows(gathered.columns["split"])))
    gathered, y = _with_target(gathered, model, files, event) if target else (gathered, None)
    may_lack = joining.allow_absent and len(known) > 1
    patterns = {flag.name: flag.text for flag in flags if flag.source is None}
    frames: dict[str, Any] = {}
    sheets, absent, filled = dict[str, Sheet](), list[str](), dict[str, list[str]]()
    for name, columns in known.items():
        if name in gathered.matrices:
            continue
        if columns.form == "sequence" and name not in gathered.tables:
            is_given = name in patterns or (gathered.main is not None and gathered.main.find(name))
            if is_given or not may_lack:
                frames[name] = as_texts(_text_column(gathered.main, name, patterns.get(name, name)))
            else:
                absent.append(name)
            continue
        sheet, names = gathered.tables.get(name), names_by_view[name]
        if sheet is None and gathered.main is not None and isinstance(columns, TableColumns):
            if name in patterns:
                sheet = gathered.main.only(gathered.main.select(patterns[name]))
            elif (
                (name == ONLY_VIEW and (gathered.main.names or not may_lack))
                or len(known) == 1
                or (gathered.main.has_header and set(names or ()) & set(gathered.main.names))
            ):
                sheet = gathered.main
        if sheet is None and may_lack:
            absent.append(name)
            continue
        if sheet is None:
            how = (
                "DATA"
                if name == ONLY_VIEW and columns.form == "table"
                else f"--{columns.form.replace('table', 'view')} {name}=FILE"
            )
            advice = " If these rows lack it, give --allow-absent." if len(known) > 1 else ""
            raise DataError(f"The model needs the view {name!r}: give {how}.{advice}")
        sheets[name] = sheet
        if isinstance(columns, TableColumns):
            frames[name], filled[name] = _as_known(sheet, columns, names, fill_columns)
        else:
            repeats.check_unambiguous([sheet])
            frames[name] = as_frame(sheet, ())
    # A misspelt name must not pass for an absent view.
    given = [*gathered.tables, *((*gathered.matrices, *patterns) if absent else ())]
    if unknown := [name for name in given if name not in known]:
        raise DataError(f"The model has no view {listed(unknown)}. Its views are {listed(known)}.")
    if len(absent) == len(known):
        raise DataError(f"The files hold none of the model's views, which are {listed(known)}.")
    if joining.allow_absent:
        note_absences(sheets, gathered.matrices)
    for name in absent:
        note(f"all {len(gathered.rows)} rows lack the view {name!r}, since it is not given")
    return Dataset(
        with_meanings(gathered.views(frames), sheets),
        y,
        model.task,
        *gathered.names_of_rows(),
        times=targets.as_times(gathered.columns["time"]) if "time" in special else None,
        groups=targets.as_groups(gathered.columns["groups"]) if "groups" in special else None,
        strata=targets.as_groups(gathered.columns["strata"], "stratum") if "strata" in special else None,
        absent_views=tuple(absent),
        has_filled_columns=any(filled.values()),
    )


def _text_column(main: Sheet | None, view: str, name: str) -> Sheet:
    column = None if main is None else main.find(name)
    if main is None or column is None:
        raise DataError(
            f"The model needs the texts of the view {view!r}, and DATA has no column {name!r}. If theirs "
            f"has another name, give --view {view}=COL."
        )
    repeats.check_unambiguous([texts := main.only([column])])
    return texts


def _named_as_at_fit(sheet: Sheet, reading: ReadingRecord) -> Sheet:
    """Where either file has no header, the number of columns shows whether the target is among them."""
    if not reading.columns or sheet.is_sparse or (sheet.has_header and reading.has_header):
        return sheet
    whole, target = reading.columns, reading.roles.get("target", [None])[0]
    features = {name for names in reading.views.values() for name in names}
    for names in (
        whole,
        [name for name in whole if name != target],
        [name for name in whole if name in features],
    ):
        if len(names) == len(sheet.names):
            if reading.has_header:
                warn(f"{sheet.title} has no header, so its columns are taken to be {listed(names)}.")
            return replace(sheet, names=names, has_header=True)
    raise DataError(
        f"{sheet.title} has {len(sheet.names)} columns, and the training file had {len(whole)}. One of "
        "them has no header, so they cannot be matched by name."
    )


def _namesakes(names: Sequence[str], sheet: Sheet) -> list[str]:
    """The sheet's column for each name, or "". Case counts only where it tells columns apart."""
    given, wanted = set(sheet.names), Counter(name.casefold() for name in names)
    spellings = Counter(name.casefold() for name in given)
    folded = {
        name.casefold(): name for name in given if spellings[name.casefold()] == wanted[name.casefold()] == 1
    }
    found = [name if name in given else folded.get(name.casefold(), "") for name in names]
    if others := [match for name, match in zip(names, found, strict=True) if match not in (name, "")]:
        note(f"{sheet.title}: {listed(others)} taken for the model's columns of those names in another case")
    return found


def _as_known(
    sheet: Sheet, known: TableColumns, names: Sequence[str] | None, may_fill: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The model's columns, and those of them that had to be filled with gaps."""
    missing: list[str] = []
    if names and (sheet.is_sparse or (known.gap_meaning == ZERO and known.names and sheet.has_header)):
        sheet = sheet.with_zeros(names)
    elif names and sheet.has_header and (known.names or set(names) <= set(sheet.names)):
        found = _namesakes([name.strip() for name in names], sheet)
        missing = [name for name, match in zip(names, found, strict=True) if not match]
        sheet = with_columns(sheet, missing, len(names), may_fill, ", which the model was fitted on")
        sheet = sheet.only([match or name for name, match in zip(names, found, strict=True)])
    elif (
        names
        and not known.names
        and set(names) <= set(sheet.names)
        and len(names) < len(sheet.names)
        and names[-1] != f"column {len(names)}"
    ):
        sheet = sheet.only(names)
    elif len(sheet.names) != known.width:
        raise DataError(
            f"{sheet.title} has {len(sheet.names)} columns. The model has {known.width}, and there are no "
            "names on both sides to match them by, so the file must hold exactly those, in order."
        )
    repeats.check_unambiguous([sheet])
    frame = as_frame(sheet, {sheet.names[at] for at in (*known.categories, *known.empty)}, may_be_text=False)
    for at, categories in known.categories.items():
        if unseen := [
            one
            for one in frame[at].cat.categories
            if one not in categories and one.removesuffix(".0") not in categories
        ]:
            note(f"{sheet.title}: in {sheet.names[at]!r}, the model does not know {listed(unseen)}")
    note_gaps(sheet, known.gap_meaning)
    frame.attrs = {UNLISTED: missing} if missing else {}
    return frame.set_axis(known.names, axis=1) if known.names else frame, missing


def _with_target(
    gathered: Gathered, model: Known, files: SourceFiles, event: str | None
) -> tuple[Gathered, NDArray[Any] | None]:
    repeats.check_unambiguous(list(gathered.columns.values()))
    labels = targets.labels_of(gathered.columns["target"], model.reading.relabel, files.dialect.missing)
    kept = np.flatnonzero(events.with_known_events(labels, gathered.columns) != "")
    if not len(kept):
        return gathered, None
    if len(kept) < len(labels):
        note(f"{len(labels) - len(kept)} of {len(labels)} rows have no target and are dropped")
    gathered, labels = gathered.take(kept), labels[kept]
    if model.classes is None:
        y = targets.as_target(gathered.columns["target"], labels, model.task)
        return gathered, events.as_survival(y, gathered.columns, event or "") if model.task.has_events else y
    classes = {
        text: one for one in model.classes.tolist() for text in (str(one).removesuffix(".0"), str(one))
    }
    if not classes.keys() & set(labels):
        raise DataError(
            f"The target holds {listed(set(labels))}, and the model's classes are "
            f"{listed(model.classes.tolist())}."
        )
    return gathered, np.array([classes.get(label, label) for label in labels], dtype=object)
