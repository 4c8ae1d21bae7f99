"""Convert the outcome's columns to the `y` of a task.

To add a kind of outcome, let its roles take enough columns in `plan.ROLES`, and add a parser to `_PARSERS`.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Floats, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.follow_up import records, refuse_selective_gaps
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.inputs.task_guess import MOST_WHOLE_CLASSES, are_class_codes
from spanfuse.io.design import as_groups
from spanfuse.io.doubts import warn_of_labels
from spanfuse.io.events import read_events
from spanfuse.io.features import refuse_cells
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.repeats import check_unambiguous
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Outcome:
    """The rows that have an outcome, and its cells."""

    plan: ReadingPlan
    rows: Rows
    labels: Texts
    """The target as typed and relabelled: a column for each of its columns, with "" for a gap."""
    classes: Sequence[Any] = ()
    """Those of a fitted model, which the labels are to be matched with."""
    y: Any = None
    order: tuple[Any, ...] | None = None
    """The classes from the lowest, if they have an order."""
    unit: str = "distinct value"
    """What to call one of the target's values."""

    @classmethod
    def read(cls, rows: Rows, plan: ReadingPlan, classes: Sequence[Any] = ()) -> "Outcome":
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
        return cls(plan, rows.take(np.flatnonzero(is_kept)), labels[is_kept], classes)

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

    def parse(self, task: Task) -> "Outcome":
        """Return the outcome with its `y`."""
        return _PARSERS[task](self)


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


def _parse_classes(outcome: Outcome) -> Outcome:
    labels, known = outcome.labels[:, 0], outcome.classes
    if known:
        by_text = {text: one for one in known for text in (str(one).removesuffix(".0"), str(one))}
        if by_text.keys().isdisjoint(labels):
            raise DataError(
                f"The target holds {listed(set(labels))}, and the model's classes are {listed(known)}."
            )
        return replace(outcome, y=np.array([by_text.get(label, label) for label in labels], dtype=object))
    warn_of_labels(outcome.rows.column("target").title, labels)
    # Labels become integers only if that changes none of them.
    is_whole = all(map(_INTEGER.fullmatch, set(labels)))
    # An order may name classes that no row has.
    order = [int(one) if is_whole and _INTEGER.fullmatch(one) else one for one in _find_order(outcome)]
    y = labels.astype(np.int64 if is_whole else object)
    return replace(outcome, y=y, order=tuple(order) or None, unit="class")


def _find_order(outcome: Outcome) -> list[str]:
    """Return the labels from the lowest, by the user, or by the file unless relabelling broke its order."""
    plan, column, present = outcome.plan, outcome.rows.column("target"), set(outcome.labels[:, 0])
    relabel = {**dict.fromkeys(plan.missing, ""), **plan.relabel}
    levels = filter(None, (relabel.get(level, level) for level in column.orders.get(column.names[0], ())))
    given = [name.strip() for words in plan.order for name in words.split(",")]
    order = given or [level for level, _ in groupby(levels)]
    is_complete = len(set(order)) == len(order) and present.issubset(order)
    if given and not is_complete:
        raise DataError(f"{option('order')} must name each of the classes once: {listed(sorted(present))}.")
    if is_complete and not given:
        note(f"the classes have the order {listed(order)} ({option('order')})", column.title)
    return order if is_complete else []


def _parse_quantity(outcome: Outcome, noun: str = "a regression") -> Outcome:
    if outcome.plan.order:
        raise DataError(f"{option('order')} needs classes, which {noun} does not have.")
    numbers = _as_numbers(column := outcome.rows.column("target"), outcome.labels[:, 0])
    advice = f"The target of {noun} must be numbers; {option('missing')} reads a word as a gap."
    refuse_cells(column, np.isnan(numbers), advice)
    return replace(outcome, y=numbers)


def _parse_follow_up(outcome: Outcome) -> Outcome:
    rows, time = outcome.rows, _parse_quantity(outcome, "survival").y
    if "event" not in rows.columns:
        raise DataError(f"The target of a survival model needs {option('event')} as well.")
    typed = rows.column("target").cells.column(0)[(time < 0).argmax()]
    advice = (
        f"Times cannot be negative, as in {counted(int(np.sum(time < 0)), 'row')}. Mend the file, "
        f"drop such a row with {option('relabel', {typed: None})} or give {option('relabel', {typed: 0})}."
    )
    refuse_cells(rows.column("target"), time < 0, advice)
    strata = as_groups(rows.column("strata"), "stratum") if "strata" in rows.columns else None
    events = read_events(rows.column("event"), outcome.plan.event[0].partition("=")[2])
    return replace(outcome, y=records(time, events, strata))


_PARSERS: dict[str, Callable[[Outcome], Outcome]] = {
    "classification": _parse_classes,
    "regression": _parse_quantity,
    "survival": _parse_follow_up,
}
