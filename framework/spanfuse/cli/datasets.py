"""From DATA and the view options to `X` and `y`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets

from spanfuse.arrays import Ints
from spanfuse.cli import note
from spanfuse.cli.csv_files import as_numbers, is_number, read_header, read_matrix, read_table
from spanfuse.data.intake import ONLY_VIEW, Schema, TableColumns
from spanfuse.data.pairwise import Dissimilarity, Similarity
from spanfuse.data.views import Views, check_same_rows, counting
from spanfuse.datasets import make_noisy_classes, make_swiss_roll
from spanfuse.errors import DataError, choices, listed

_BUNDLED = ("breast-cancer", "diabetes", "digits", "iris", "wine")
_GENERATED: dict[str, Callable[..., tuple[Any, Any]]] = {
    "swiss-roll": make_swiss_roll,
    "swiss-roll-angle": partial(make_swiss_roll, n_classes=None, noise=0.1),
    "noisy-classes": partial(make_noisy_classes, 2000),
}
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
# A numeric target is taken for classes if it has at most this many values, and they repeat.
_MOST_WHOLE_CLASSES, _MOST_FRACTIONAL_CLASSES = 30, 10


@dataclass(frozen=True)
class Dataset:
    X: Views
    y: NDArray[Any]
    task: str
    times: Ints | None = None
    """The rank of each row's time."""


@dataclass(frozen=True)
class ViewFiles:
    by_name: dict[str, tuple[str, str]]
    """Each view's option and path."""

    @classmethod
    def parse(cls, *options: list[str] | None) -> "ViewFiles":
        by_name = {}
        for option, values in zip(("view", "similarity", "dissimilarity"), options, strict=True):
            for value in values or ():
                name, _, path = value.partition("=")
                if not (name and path):
                    raise DataError(f"--{option} takes NAME=FILE, not {value!r}.")
                if name in by_name:
                    raise DataError(f"Two views are named {name!r}.")
                by_name[name] = option, path
        return cls(by_name)

    @property
    def paths(self) -> list[str]:
        return [path for _, path in self.by_name.values()]

    def read(self, beside: Mapping[str, pd.DataFrame], known: Mapping[str, object]) -> dict[str, Any]:
        """The views, once their rows agree with each other and with the files `beside` them."""
        n_rows = next((len(frame) for frame in beside.values()), None)
        frames, views = dict(beside), {}
        for name, (option, path) in self.by_name.items():
            if option == "view":
                frames[path] = read_table(path)
                views[name] = _as_table(frames[path], path, known.get(name))
            else:
                frames[path] = read_matrix(path, n_rows, getattr(known.get(name), "labels", None) or ())
                views[name] = (Similarity if option == "similarity" else Dissimilarity)(frames[path])
        _check_same_rows(frames)
        return views


def read_dataset(
    data: str,
    target: str | None,
    task: str | None,
    files: ViewFiles,
    time: str | None = None,
    in_order: bool = False,
) -> Dataset:
    bundled = _bundled(data)
    names = list(bundled.columns) if bundled is not None else read_header(data)
    if target is None:
        target = names[-2] if names[-1] == time and len(names) > 1 else names[-1]
    for column in (target, time):
        if column is not None and column not in names:
            raise DataError(f"{data} has no column {column!r}. {choices(column, names)}")
    if time == target or (time is not None and in_order):
        raise DataError("--time must name a column other than the target, and cannot go with --in-order.")
    frame = bundled if bundled is not None else read_table(data, as_text=[target])
    times = np.arange(len(frame)) if in_order else None if time is None else _times(frame.pop(time), data)
    cells = frame.pop(target).astype(str).str.strip()
    _check_has_header(data, list(frame.columns), cells)
    y, task = _target(cells, task, data)
    views = {ONLY_VIEW: _as_table(frame, data, None)} if frame.shape[1] else {}
    if not (views or files.by_name):
        raise DataError(f"{data} has no column but the target {target!r}, and no view is given.")
    for name, (option, path) in files.by_name.items():
        if name in views:
            raise DataError(f"The view name {name!r} stands for the columns of DATA; choose another.")
        if option == "view" and target in read_header(path):
            raise DataError(f"{path} holds the target column {target!r}, which must not be a feature.")
    x = Views(views | files.read({data: frame}, {}))
    classes = f"{len(set(cells))} classes" if task == "classification" else "a quantity"
    note(f"{data}: {len(y)} rows, {x.shape[1]} columns; {task} of {target!r}, {classes}")
    return Dataset(x, y, task, times)


def read_rows(data: str | None, files: ViewFiles, schema: Schema) -> Views:
    """The views that a model needs. Columns are picked by name, so others, such as the target, may stay."""
    frames = {}
    if data is not None:
        bundled = _bundled(data)
        frames[data] = read_table(data) if bundled is None else bundled
    views = files.read(frames, schema.views)
    for name, known in schema.views.items():
        if name in views:
            continue
        if not (isinstance(known, TableColumns) and (name == ONLY_VIEW or len(schema.views) == 1)):
            option = known.form.replace("table", "view")
            raise DataError(f"The model needs the view {name!r}: give --{option} {name}=FILE.")
        if data is None:
            raise DataError(f"The model needs the table {name!r}: give DATA.")
        views[name] = _as_table(frames[data], data, known)
    return Views(views)


def _bundled(name: str) -> pd.DataFrame | None:
    path = Path(name)
    if path.is_file():
        return None
    if name.replace("_", "-") in _GENERATED:
        X, y = _GENERATED[name.replace("_", "-")](random_state=0)
        return pd.DataFrame(X).add_prefix("x").assign(target=y)
    if name.replace("_", "-") in _BUNDLED:
        return getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True).frame
    if path.exists():
        raise DataError(f"{name} is not a regular file.")
    raise DataError(
        f"There is no file {name}."
        + ("" if path.suffix else f" Nor is it a bundled set. {choices(name, [*_BUNDLED, *_GENERATED])}")
    )


def _check_same_rows(frames: Mapping[str, pd.DataFrame]) -> None:
    for (path, frame), (other, second) in combinations(frames.items(), 2):
        if len(frame) != len(second):
            raise DataError(f"{other} has {len(second)} rows, but {path} has {len(frame)}.")
        names, other_names = ([str(name) for name in part.index] for part in (frame, second))
        check_same_rows(f"{path} and {other}", names, other_names, strict=False)


def _as_table(frame: pd.DataFrame, path: str, known: object) -> pd.DataFrame:
    """As numbers and, for a model that is fitted already, only the columns that it knows."""
    frame = frame.reset_index(drop=True)
    if not isinstance(known, TableColumns):
        return as_numbers(frame, path)
    if known.names is None:
        if frame.shape[1] != known.width:
            raise DataError(
                f"{path} has {frame.shape[1]} columns. The model was fitted on {known.width} without names, "
                "so the file must hold exactly those, in order."
            )
        return as_numbers(frame, path)
    missing = [name for name in known.names if name.strip() not in frame.columns]
    if missing:
        raise DataError(f"{path} lacks the columns {listed(missing)}, which the model was fitted on.")
    return as_numbers(frame[[name.strip() for name in known.names]], path).set_axis(known.names, axis=1)


def _check_has_header(path: str, features: list[str], target: pd.Series) -> None:
    names = [*features, target.name]
    numbered = sorted(names) == sorted(counting(len(names)))
    like_a_row = is_number(features).all() and (
        is_number([target.name]).all() or (target == target.name).any()
    )
    if like_a_row and not numbered:
        raise DataError(f"The first row of {path} looks like data. Put a header of column names above it.")


def _times(cells: pd.Series, path: str) -> Ints:
    """Only year-first dates are read, since 01/02/2020 has two meanings."""
    numeric = is_number(cells)
    if numeric.mean() > 0.5:
        moments = pd.to_numeric(cells, errors="coerce").where(numeric)
    else:
        moments = pd.to_datetime(cells.astype(str).str.strip(), format="ISO8601", errors="coerce", utc=True)
    if moments.isna().any():
        row = int(moments.isna().argmax())
        raise DataError(
            f"{path}: row {row + 1} of the data, column {cells.name!r}, holds {str(cells.iloc[row])!r}. "
            "Times must all be numbers, or all be dates like 2020-02-01 or 2020-02-01 13:30."
        )
    ranks: Ints = moments.rank(method="dense").to_numpy(np.intp) - 1
    return ranks


def _target(cells: pd.Series, task: str | None, path: str) -> tuple[NDArray[Any], str]:
    numeric = is_number(cells)
    # NA may be a region; among numbers it is a gap.
    doubtful = cells.str.lower().isin(_MISSING).to_numpy()
    gaps = doubtful if (numeric | doubtful).all() else (cells == "").to_numpy()
    if gaps.any():
        raise DataError(
            f"{path}: row {gaps.argmax() + 1} of the data has no value for the target {cells.name!r}."
        )
    if doubtful.any():
        words = listed(sorted(set(cells[doubtful])))
        note(f"warning: {path}: {words} in {doubtful.sum()} rows is read as a class, not as a gap.")
    task = task or _inferred_task(cells, bool(numeric.all()), path)
    if task == "regression":
        return as_numbers(cells.to_frame(), path).to_numpy()[:, 0], task
    if numeric.all() and cells.astype(np.float64).nunique() < cells.nunique():
        note(f"warning: {path}: labels such as 1 and 1.0 are separate classes: {listed(sorted(set(cells)))}.")
    # Labels become integers only if that changes none of them.
    whole = cells.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
    return cells.to_numpy(dtype=object).astype(np.int64 if whole else object), task


def _inferred_task(cells: pd.Series, numeric: bool, path: str) -> str:
    n_values = cells.nunique()
    repeats = n_values <= max(2, len(cells) / 2)
    if numeric:
        whole = (cells.astype(np.float64) % 1 == 0).all()
        few = n_values <= (_MOST_WHOLE_CLASSES if whole else _MOST_FRACTIONAL_CLASSES)
        return "classification" if few and repeats else "regression"
    if n_values > _MOST_WHOLE_CLASSES and is_number(cells).mean() > 0.5:
        return "regression"  # with a stray word, which reading it as numbers then points out
    if not repeats:
        raise DataError(
            f"{path}: the target {cells.name!r} has {n_values} distinct values in {len(cells)} rows, "
            "like an id. Name another with --target, or insist with --task classification."
        )
    return "classification"
