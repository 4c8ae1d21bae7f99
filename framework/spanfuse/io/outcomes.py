"""Convert the outcome's columns to the `y` of a task.

To add a kind of outcome, let its roles take enough columns in `plan.ROLES`, and add a parser to `_PARSERS`.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.follow_up import records, refuse_selective_gaps
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.inputs.task_guess import MOST_WHOLE_CLASSES, are_class_codes
from spanfuse.io.design import as_groups
from spanfuse.io.events import read_events
from spanfuse.io.features import refuse_cells
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.repeats import check_unambiguous
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named


@dataclass(frozen=True)
class Outcome:
    """The rows that have an outcome, and its cells."""

    plan: ReadingPlan
    rows: Rows
    labels: Texts
    """The target as typed and relabelled: a column for each of its columns, with "" for a gap."""

    @classmethod
    def read(cls, rows: Rows, plan: ReadingPlan) -> "Outcome":
        """Drop the rows that lack every column of the target, or lack its event."""
        check_unambiguous(rows.columns["target"])
        labels = read_labels(rows, plan)
        is_kept = np.any(labels != "", axis=1)
        for event in rows.columns.get("event", ()):
            refuse_selective_gaps(~is_kept, pd.Series(event.cells.column(0)).mask(event.cells.gaps[:, 0]))
            is_kept &= ~event.cells.gaps[:, 0]
        if is_kept.any() and not is_kept.all():
            note(
                f"{np.sum(~is_kept)} of {len(rows)} rows have no target"
                + " or event" * ("event" in rows.columns)
                + f" after {option('relabel')}" * ("" in plan.relabel.values())
                + f" and are dropped, the first being {rows.column('target').where(int(is_kept.argmin()))}"
            )
        return cls(plan, rows.take(np.flatnonzero(is_kept)), labels[is_kept])

    @property
    def declared_task(self) -> str | None:
        """The task that the options give, or that the file does by ordering the target's categories."""
        column = self.rows.column("target")
        is_ordered = self.plan.order or column.names[0] in column.orders
        return "survival" if self.plan.event else self.plan.task or ("classification" if is_ordered else None)

    def choose_task(self) -> Task:
        """Return the task of training rows. A target from which nothing can be learned is refused."""
        column, labels = self.rows.column("target"), self.labels[:, 0]
        if not len(labels):
            raise DataError(f"{column.title}: no row has a value for the target {column.names[0]!r}.")
        if len(set(labels)) == 1:
            raise DataError(
                f"{column.title}: the target {column.names[0]!r} is {labels[0]!r} in every row. "
                f"Name another with {option('target')}."
            )
        return task_named(self.declared_task or guess_task(column, labels))

    def parse(self, task: Task) -> NDArray[Any]:
        return _PARSERS[task](self)

    def match_classes(self, known: NDArray[Any]) -> NDArray[Any]:
        """Return the labels as a model's classes, where they are among those."""
        classes = {text: one for one in known.tolist() for text in (str(one).removesuffix(".0"), str(one))}
        if not classes.keys() & (present := set(self.labels[:, 0])):
            raise DataError(
                f"The target holds {listed(present)}, and the model's classes are {listed(known.tolist())}."
            )
        return np.array([classes.get(label, label) for label in self.labels[:, 0]], dtype=object)

    def find_order(self, task: Task, y: NDArray[Any]) -> tuple[Any, ...] | None:
        """Return the classes from the lowest, as the user or else the file gives them."""
        words, column = self.plan.order, self.rows.column("target")
        if words and not task.has_classes:
            raise DataError(f"{option('order')} needs classes, and the task is {task}.")
        if not (task.has_classes and (words or column.names[0] in column.orders)):
            return None
        known = {str(one): one for one in set(y.tolist())}
        relabel = {**dict.fromkeys(self.plan.missing, ""), **self.plan.relabel}
        levels = filter(None, (relabel.get(level, level) for level in column.orders.get(column.names[0], ())))
        names = [name.strip() for word in words for name in word.split(",")] or [
            one for one, _ in groupby(levels)
        ]
        if len(set(names)) < len(names) or known.keys() - names:
            if words:
                raise DataError(
                    f"{option('order')} must name each of the classes once: {listed(sorted(known))}."
                )
            return None  # relabelling has broken the file's order
        if not words:
            note(f"{column.title}: the classes have the order {listed(names)} ({option('order')})")
        # It may name classes that no row has.
        return tuple(
            int(one) if y.dtype.kind == "i" and one.lstrip("-").isdecimal() else one for one in names
        )


def read_labels(rows: Rows, plan: ReadingPlan) -> Texts:
    """Return the target's columns as typed and relabelled, with "" for a gap."""
    return np.column_stack([_read_column(column, plan) for column in rows.columns["target"]])


def check_relabelling(rows: Rows, relabel: Mapping[str, str]) -> None:
    """Refuse a new name for a label that the target does not have."""
    present = {label for column in rows.columns["target"] if relabel for label in column.cells.column(0)}
    for old in relabel.keys() - present:
        raise DataError(
            f"{option('relabel')}: the target has no label {old!r}. {choices(old, sorted(present))}"
        )


def name_target(rows: Rows) -> str:
    """Return the target's name for a message. A vector has only that of its source."""
    return ", ".join(
        one.title
        if ":" in one.title and not one.has_header and one.names[0] == "column 1"
        else repr(one.names[0])
        for one in rows.columns["target"]
    )


def guess_task(column: Sheet, labels: Texts) -> str:
    """Tell the task from the distinct values, whatever type the file gives them."""
    numbers = _as_numbers(column, labels)
    is_number = ~np.isnan(numbers)
    n_values = len(set(numbers[is_number])) + len(set(labels[~is_number]))
    repeats = n_values <= max(2, len(labels) / 2)
    if is_number.all():
        is_coded = any(len(label) > 1 and label[0] == "0" and label.isdigit() for label in set(labels))
        return "classification" if are_class_codes(numbers) or (is_coded and repeats) else "regression"
    if (n_values > MOST_WHOLE_CLASSES or not repeats) and is_number.mean() > 0.5:
        return "regression"  # with a stray word, which reading it as numbers then points out
    if not repeats:
        raise DataError(
            f"{column.title}: the target {column.names[0]!r} has {n_values} distinct values in {len(labels)} "
            f"rows, like an id. Name another with {option('target')}, or insist with "
            f"{option('task', 'classification')}."
        )
    return "classification"


def _read_column(column: Sheet, plan: ReadingPlan) -> Texts:
    typed, gaps = column.cells.column(0), column.cells.gaps[:, 0]
    labels: Texts = np.where(gaps, "", typed)
    n_na = int(np.sum(typed == "NA"))
    # NA is also North America. It is taken for a class if it is about as large as the others.
    if n_na and "NA" not in (*plan.missing, *plan.relabel, *column.gap_words) and column.cells.words.any():
        found = f"{column.title}: 'NA' in {counted(n_na, 'row')} is read as"
        if n_na >= max(3, np.median(list(Counter(labels[~gaps]).values())) / 2):
            warn(f"{found} a class. For a gap: {option('missing', 'NA')}")
            labels[typed == "NA"] = "NA"
        else:
            note(f"{found} a gap. For a class: {option('relabel', {'NA': 'NA'})}")
    for old, new in plan.relabel.items():
        labels[typed == old] = new
    return labels


def _as_numbers(column: Sheet, labels: Texts) -> Floats:
    numbers, is_changed = column.cells.numbers[:, 0].copy(), labels != column.cells.column(0)
    numbers[is_changed] = pd.to_numeric(labels[is_changed], errors="coerce")
    return numbers


def _parse_classes(outcome: Outcome) -> NDArray[Any]:
    labels = outcome.labels[:, 0]
    # Labels become integers only if that changes none of them.
    is_whole = pd.Series(list(set(labels))).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
    return labels.astype(np.int64 if is_whole else object)


def _parse_quantity(outcome: Outcome, noun: str = "a regression") -> Floats:
    numbers = _as_numbers(column := outcome.rows.column("target"), outcome.labels[:, 0])
    advice = f"The target of {noun} must be numbers; {option('missing')} reads a word as a gap."
    refuse_cells(column, np.isnan(numbers), advice)
    return numbers


def _parse_follow_up(outcome: Outcome) -> NDArray[Any]:
    rows, time = outcome.rows, _parse_quantity(outcome, "survival")
    if "event" not in rows.columns:
        raise DataError(f"The target of a survival model needs {option('event')} as well.")
    typed = rows.column("target").cells.column(0)[(time < 0).argmax()]
    advice = (
        f"Times cannot be negative, as in {counted(int(np.sum(time < 0)), 'row')}. Mend the file, "
        f"drop such a row with {option('relabel', {typed: None})} or give {option('relabel', {typed: 0})}."
    )
    refuse_cells(rows.column("target"), time < 0, advice)
    strata = as_groups(rows.column("strata"), "stratum") if "strata" in rows.columns else None
    return records(time, read_events(rows.column("event"), outcome.plan.event[0].partition("=")[2]), strata)


_PARSERS: dict[str, Callable[[Outcome], NDArray[Any]]] = {
    "classification": _parse_classes,
    "regression": _parse_quantity,
    "survival": _parse_follow_up,
}
