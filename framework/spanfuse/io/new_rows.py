"""The rows that `predict` and `explain` give to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.contracts.task import Task
from spanfuse.core.notes import note, warn
from spanfuse.data.cleaning import TableColumns
from spanfuse.data.intake import ONLY_VIEW, Schema
from spanfuse.errors import DataError, listed
from spanfuse.io import targets
from spanfuse.io.arguments import paths_by_view, view_flags
from spanfuse.io.dataset import Dataset
from spanfuse.io.features import as_frame, as_texts, note_gaps
from spanfuse.io.gathering import Gathered, gather
from spanfuse.io.locating import main_table, special_column, vector_beside
from spanfuse.io.options import Joining
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.sheet import Sheet


class Known(Protocol):
    """What a fitted model remembers of its training files."""

    @property
    def schema(self) -> Schema: ...

    @property
    def reading(self) -> Mapping[str, Any]: ...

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
) -> Dataset:
    """Columns are picked by name, so others may stay. With a `split`, only the test rows are given."""
    reading, known = model.reading, model.schema.views
    for name, path in paths_by_view(data, joining).items():
        if name in reading.get("notations", ()):
            files.notations.setdefault(path, reading["notations"][name])
    main, flags = main_table(files, data, view_flags(joining))
    main = None if main is None else _named_as_at_fit(main, reading)
    if wants_target and target is None:
        own = main is not None and reading.get("target") and reading["target"] in main.names
        target = reading["target"] if own else vector_beside(files, data, main)
    id_name = joining.id or (reading.get("id") if main is None or reading.get("id") in main.names else None)
    special = {
        role: special_column(files, data, main, text, id_name)
        for role, text in (("target", target), ("split", split))
        if text
    }
    labels = {name: getattr(columns, "labels", None) or () for name, columns in known.items()}
    gathered = gather(
        files,
        main,
        special,
        flags,
        id_name if main is not None else joining.id,
        joining.common_rows,
        labels,
        {name for names in reading.get("views", {}).values() for name in names},
    )
    if split:
        gathered = gathered.take(np.flatnonzero(targets.as_test_rows(gathered.columns["split"])))
    gathered, y = _with_target(gathered, model, files) if target else (gathered, None)
    patterns = {flag.name: flag.text for flag in flags if flag.source is None}
    frames: dict[str, Any] = {}
    for name, columns in known.items():
        if name in gathered.matrices:
            continue
        if columns.form == "sequence" and name not in gathered.tables:
            frames[name] = as_texts(_text_column(gathered.main, name, patterns.get(name, name)))
            continue
        sheet, names = (
            gathered.tables.get(name),
            reading.get("views", {}).get(name) or getattr(columns, "names", None),
        )
        if sheet is None and gathered.main is not None and isinstance(columns, TableColumns):
            if name in patterns:
                sheet = gathered.main.only(gathered.main.select(patterns[name]))
            elif (
                name == ONLY_VIEW
                or len(known) == 1
                or (gathered.main.has_header and set(names or ()) & set(gathered.main.names))
            ):
                sheet = gathered.main
        if sheet is None:
            how = (
                "DATA"
                if name == ONLY_VIEW and columns.form == "table"
                else f"--{columns.form.replace('table', 'view')} {name}=FILE"
            )
            raise DataError(f"The model needs the view {name!r}: give {how}.")
        frames[name] = (
            _as_known(sheet, columns, names) if isinstance(columns, TableColumns) else as_frame(sheet, ())
        )
    if unknown := gathered.tables.keys() - known.keys():
        raise DataError(f"The model has no view {listed(unknown)}. Its views are {listed(known)}.")
    return Dataset(gathered.views(frames), y, model.task, *gathered.names_of_rows())


def _text_column(main: Sheet | None, view: str, name: str) -> Sheet:
    column = None if main is None else main.find(name)
    if main is None or column is None:
        raise DataError(
            f"The model needs the texts of the view {view!r}, and DATA has no column {name!r}. If theirs "
            f"has another name, give --view {view}=COL."
        )
    return main.only([column])


def _named_as_at_fit(sheet: Sheet, reading: Mapping[str, Any]) -> Sheet:
    """Where either file has no header, the number of columns shows whether the target is among them."""
    if not reading.get("columns") or sheet.is_sparse or (sheet.has_header and reading["has_header"]):
        return sheet
    whole, target = reading["columns"], reading["target"]
    features = {name for names in reading["views"].values() for name in names}
    for names in (
        whole,
        [name for name in whole if name != target],
        [name for name in whole if name in features],
    ):
        if len(names) == len(sheet.names):
            if reading["has_header"]:
                warn(f"{sheet.title} has no header, so its columns are taken to be {listed(names)}.")
            return replace(sheet, names=names, has_header=True)
    raise DataError(
        f"{sheet.title} has {len(sheet.names)} columns, and the training file had {len(whole)}. One of "
        "them has no header, so they cannot be matched by name."
    )


def _as_known(sheet: Sheet, known: TableColumns, names: Sequence[str] | None) -> pd.DataFrame:
    if names and sheet.is_sparse:
        sheet = sheet.with_zeros(names)
    elif names and sheet.has_header and (known.names or set(names) <= set(sheet.names)):
        own = {name.casefold(): name for name in sheet.names} | {name: name for name in sheet.names}
        found = [own.get(name.strip()) or own.get(name.strip().casefold(), "") for name in names]
        if missing := [name for name, match in zip(names, found, strict=True) if not match]:
            raise DataError(
                f"{sheet.title} lacks the columns {listed(missing)}, which the model was fitted on."
            )
        sheet = sheet.only(found)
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
    frame = as_frame(sheet, {sheet.names[at] for at in (*known.categories, *known.empty)}, may_be_text=False)
    for at, categories in known.categories.items():
        if unseen := [
            one
            for one in frame[at].cat.categories
            if one not in categories and one.removesuffix(".0") not in categories
        ]:
            note(f"{sheet.title}: in {sheet.names[at]!r}, the model does not know {listed(unseen)}")
    note_gaps(sheet)
    return frame.set_axis(known.names, axis=1) if known.names else frame


def _with_target(
    gathered: Gathered, model: Known, files: SourceFiles
) -> tuple[Gathered, NDArray[Any] | None]:
    labels = targets.labels_of(
        gathered.columns["target"], model.reading.get("relabel", {}), files.dialect.missing
    )
    kept = np.flatnonzero(labels != "")
    if not len(kept):
        return gathered, None
    if len(kept) < len(labels):
        note(f"{len(labels) - len(kept)} of {len(labels)} rows have no target and are dropped")
    gathered, labels = gathered.take(kept), labels[kept]
    if model.classes is None:
        return gathered, targets.as_target(gathered.columns["target"], labels, model.task)
    classes = {
        text: one for one in model.classes.tolist() for text in (str(one).removesuffix(".0"), str(one))
    }
    if not classes.keys() & set(labels):
        raise DataError(
            f"The target holds {listed(set(labels))}, and the model's classes are "
            f"{listed(model.classes.tolist())}."
        )
    return gathered, np.array([classes.get(label, label) for label in labels], dtype=object)
