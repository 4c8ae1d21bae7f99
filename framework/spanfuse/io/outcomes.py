"""Convert the outcome's columns to the `y` of a task.

To add a kind of outcome, list any new role in `plan.ROLES`, and add a parser to `_PARSERS`.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, groupby
from typing import Any

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.survival_records import looks_like_survival, records, refuse_selective_gaps
from spanfuse.errors import DataError, choices, counted, listed, option
from spanfuse.inputs.task_guess import MOST_WHOLE_CLASSES, are_class_codes
from spanfuse.io.design import as_groups
from spanfuse.io.doubts import warn_of_labels
from spanfuse.io.events import read_causes, read_events
from spanfuse.io.features import refuse_cells
from spanfuse.io.follow_ups import count_days, describe_forms, merge_times, read_dates
from spanfuse.io.known_views import Known, match_targets
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.repeats import check_unambiguous
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task
from spanfuse.tasks.registry import task_named

_DIGIT = re.compile(r"\d")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FOR_ONE_COLUMN: dict[str | None, str] = {"multilabel": "classification"}
_FOR_SEVERAL_COLUMNS: dict[str | None, str] = {"classification": "multilabel"}
_ANSWERS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Outcome:
    """The rows that have an outcome, and its cells."""

    plan: ReadingPlan
    rows: Rows
    labels: Texts
    """The target as typed and relabelled: a column for each of its columns, with "" for a gap."""
    known: Known | None = None
    """For new rows, the training rows' targets and classes, which theirs are to be matched with."""
    y: Any = None
    order: tuple[Any, ...] | None = None
    """The classes from the lowest, if they have an order."""
    unit: str = "distinct value"
    """What to call one of the target's values."""
    n_blank: int = 0
    """How many rows were dropped that had a time and a blank event."""

    @classmethod
    def read(cls, rows: Rows, plan: ReadingPlan, known: Known | None = None) -> "Outcome":
        """Drop the rows that lack every column of the target, or lack its event."""
        check_unambiguous(rows.columns["target"])
        outcome = cls(plan, rows, labels := read_labels(rows, plan), known)
        return outcome.keep(np.any(labels != "", axis=1))

    def keep(self, has_target: Bools) -> "Outcome":
        """Drop the rows without a target or an event, and say so, unless dropping them would bias curves."""
        rows, is_kept = self.rows, has_target.copy()
        for status in rows.status:
            typed, gaps = pd.Series(status.cells.column(0)), status.cells.gaps[:, 0]
            refuse_selective_gaps(~has_target, typed.mask(gaps), f" Or give several. {describe_forms()}")
            is_kept &= ~gaps
        if is_kept.any() and not is_kept.all():
            note(
                f"{np.sum(~is_kept)} of {len(rows)} rows have no target"
                + " or event" * len(rows.status)
                + f" after {option('relabel')}" * ("" in self.plan.relabel.values())
                + f" and are dropped, the first being {rows.column('target').where(int(is_kept.argmin()))}"
            )
        n_blank = sum(int(np.sum(one.cells.gaps[has_target])) for one in rows.status)
        kept = rows.take(np.flatnonzero(is_kept))
        return replace(self, rows=kept, labels=self.labels[is_kept], n_blank=self.n_blank + n_blank)

    @property
    def columns(self) -> list[Sheet]:
        """Those of the target."""
        return self.rows.columns["target"]

    @property
    def numbers(self) -> Floats:
        """The target's columns, with NaN for a gap or a word."""
        return np.column_stack(list(map(_as_numbers, self.columns, self.labels.T)))

    @property
    def declared_task(self) -> str | None:
        """The task that the options give, or that the file does by ordering the target's categories."""
        if self.rows.status:
            return "competing-risks" if self.plan.cause else "survival"
        column, *others = self.columns
        is_ordered = self.plan.order or (column.names[0] in column.orders and not others)
        return self.plan.task or ("classification" if is_ordered else None)

    def choose_task(self) -> Task:
        """Return the task of training rows. A target from which nothing can be learned is refused."""
        column, labels, declared = self.columns[0], self.labels[:, 0], self.declared_task
        for one, own in zip(self.columns, self.labels.T, strict=True):
            if not any(own):
                raise DataError(f"{one.title}: no row has a value for the target {one.names[0]!r}.")
        if all(len(set(own) - {""}) == 1 for own in self.labels.T):
            raise DataError(
                f"{column.title}: the target {column.names[0]!r} is {max(labels)!r} in every row. "
                f"Name another with {option('target')}."
            )
        if len(self.columns) == 1:
            return task_named(_FOR_ONE_COLUMN.get(declared, declared) or guess_task(column, labels))
        return task_named(_FOR_SEVERAL_COLUMNS.get(declared, declared) or _guess_shared_task(self))

    def parse(self, task: Task) -> "Outcome":
        """Return the outcome with its `y`."""
        return _PARSERS[task](self)


def read_labels(rows: Rows, plan: ReadingPlan) -> Texts:
    """Return the target's columns as typed and relabelled, with "" for a gap."""
    columns = rows.columns["target"]
    may_be_classes = len(columns) == 1 and not rows.status
    return np.column_stack([_read_column(column, plan, may_be_classes) for column in columns])


def check_relabelling(rows: Rows, relabel: Mapping[str, str]) -> None:
    """Refuse a new name for a label that the target does not have."""
    present = {label for column in rows.columns["target"] if relabel for label in column.cells.column(0)}
    for old in relabel.keys() - present:
        raise DataError(
            f"{option('relabel')}: the target has no label {old!r}. {choices(old, sorted(present))}"
        )


def name_target(rows: Rows) -> str:
    """Return the target's name for a message. A vector has only that of its source."""
    column, *others = columns = rows.columns["target"]
    is_vector = ":" in column.title and not column.has_header and column.names[0] == "column 1"
    return column.title if is_vector and not others else listed(one.names[0] for one in columns)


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


def _guess_shared_task(outcome: Outcome) -> str:
    """Tell several labels from several quantities. A time beside its event is neither."""
    answers, names = _as_answers(outcome), [one.names[0] for one in outcome.columns]
    if np.array_equal(np.isnan(answers), outcome.labels == ""):
        return "multilabel"
    if len(set(names)) == 2 and looks_like_survival(
        pd.DataFrame(outcome.labels, columns=names).replace("", None).dropna()
    ):
        raise DataError(
            f"{listed(names)} look like a time and its event. For survival, give the event as "
            f"{option('event')}. For two quantities, give {option('task', 'regression')}."
        )
    return "regression"


def _as_answers(outcome: Outcome) -> Floats:
    """Return 1 for a cell that says yes, 0 for one that says no, and NaN for any other."""
    numbers, words = outcome.numbers, pd.Series(outcome.labels.ravel()).str.lower().map(_ANSWERS)
    return np.where(np.isin(numbers, (0, 1)), numbers, words.to_numpy(np.float64).reshape(numbers.shape))


def _read_column(column: Sheet, plan: ReadingPlan, may_be_classes: bool) -> Texts:
    typed, gaps = column.cells.column(0), column.cells.gaps[:, 0]
    labels: Texts = np.where(gaps, "", typed)
    n_na = int(np.sum(typed == "NA")) * may_be_classes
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
    if len(outcome.columns) > 1:
        raise DataError(f"The training rows have one target, and these have {name_target(outcome.rows)}.")
    labels, known = outcome.labels[:, 0], outcome.known and outcome.known.classes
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


def _parse_quantities(outcome: Outcome) -> Outcome:
    if len(outcome.columns) == 1:
        return _parse_columns(
            outcome, outcome.numbers, "a regression", "The target of a regression must be numbers"
        )
    rule = (
        "Several targets must be numbers, or all be labels of 0 and 1, true and false, or yes and no. "
        f"Classes are learned one column at a time, and dates only beside {option('event')}"
    )
    return _parse_columns(outcome, outcome.numbers, "a regression", rule)


def _parse_labels(outcome: Outcome) -> Outcome:
    rule = "Each of several labels must hold 0 and 1, true and false, or yes and no"
    return _parse_columns(outcome, _as_answers(outcome), "a target of several labels", rule)


def _parse_columns(outcome: Outcome, values: Floats, noun: str, rule: str) -> Outcome:
    """Make `y` of a column for each target, in the training rows' order. One target is a vector."""
    if outcome.plan.order:
        raise DataError(f"{option('order')} needs classes, which {noun} does not have.")
    _refuse_unread(outcome, values, rule)
    names = [one.names[0] for one in outcome.columns]
    named = Counter(one.names[0] for one in outcome.columns if one.has_header)
    for name in (name for name, n in named.items() if n > 1):
        raise DataError(f"Two of the targets are named {name!r}. Name each once, or rename one in its file.")
    if (n_gaps := np.isnan(values).sum(axis=0)).any():
        where = listed(compress(names, n_gaps))
        note(f"the targets have {counted(n_gaps.sum(), 'gap')}, in {where}")
    values = values[:, match_targets(names, outcome.known.targets if outcome.known else ())]
    return replace(outcome, y=np.ascontiguousarray(values[:, 0] if len(names) == 1 else values))


def _refuse_unread(outcome: Outcome, values: Floats, rule: str) -> None:
    """Refuse the first cell of the target that is neither a gap nor among the `values`."""
    for column, is_wrong in zip(outcome.columns, (np.isnan(values) & (outcome.labels != "")).T, strict=True):
        refuse_cells(column, is_wrong, f"{rule}; {option('missing')} reads a word as a gap.")


def _parse_follow_up(outcome: Outcome, role: str) -> Outcome:
    """Make survival records. `role` is that of the column which tells how each follow-up ended."""
    if role not in (rows := outcome.rows).columns:
        raise DataError(f"The target of this survival model needs {option(role)} as well.")
    status, chosen = rows.column(role), getattr(outcome.plan, role)[0].partition("=")[2]
    causes = read_causes(status, chosen) if role == "cause" else None
    events = read_events(status, chosen) if causes is None else causes != causes.dtype.type()
    if causes is not None and outcome.n_blank and events.all():
        raise DataError(
            f"{status.names[0]!r} is blank in {counted(outcome.n_blank, 'row')}, and no row is marked as "
            "censored. If a blank means that no event was seen, write 0 there. If it means unknown, remove "
            "those rows."
        )
    time, entry = _read_times(outcome, events)
    kept = outcome.keep(has_time := ~np.isnan(time))
    for column in rows.columns.get("entry", ()):
        advice = "An entry is the origin of the times, or lies after it and before the row's end."
        refuse_cells(column, has_time & ~((entry == 0) | ((entry > 0) & (entry < time))), advice)
    strata = as_groups(kept.rows.column("strata"), "stratum") if "strata" in rows.columns else None
    entry, causes = (None if one is None else one[has_time] for one in (entry, causes))
    return replace(kept, y=records(time[has_time], events[has_time], strata, entry, causes))


def _read_times(outcome: Outcome, events: Bools) -> tuple[Floats, Any]:
    """Return each row's time, which may be NaN, and its entry if the rows have one."""
    columns, labels, numbers = outcome.columns, outcome.labels, outcome.numbers
    entries = outcome.rows.columns.get("entry", [])
    has_dates = sum(map(bool, map(_DIGIT.search, labels[np.isnan(numbers)]))) > np.sum(~np.isnan(numbers))
    if len(columns) not in ((2, 3) if has_dates else (1, 2)):
        raise DataError(f"No follow-up can be made of {name_target(outcome.rows)}. {describe_forms()}")
    if has_dates:
        days = read_dates(
            [*columns, *entries], np.column_stack([labels, *(one.cells.column(0) for one in entries)])
        )
        return count_days(columns, days[:, : len(columns)], events), days[:, -1] - days[
            :, 0
        ] if entries else None
    _refuse_unread(outcome, numbers, "The target of survival must be numbers, or be all dates")
    time = numbers[:, 0] if len(columns) == 1 else merge_times(columns, numbers, events)
    for column, is_negative in zip(columns, ((time < 0) & (time == numbers.T)), strict=True):
        typed = column.cells.column(0)[is_negative.argmax()]
        advice = (
            f"Times cannot be negative, as in {counted(int(np.sum(time < 0)), 'row')}. Mend the file, drop "
            f"such a row with {option('relabel', {typed: None})} or give {option('relabel', {typed: 0})}."
        )
        refuse_cells(column, is_negative, advice)
    return time, entries[0].cells.numbers[:, 0] if entries else None


_PARSERS: dict[str, Callable[[Outcome], Outcome]] = {
    "classification": _parse_classes,
    "multilabel": _parse_labels,
    "regression": _parse_quantities,
    "survival": partial(_parse_follow_up, role="event"),
    "competing-risks": partial(_parse_follow_up, role="cause"),
}
