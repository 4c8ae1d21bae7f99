"""The special columns: the target and its task, times, groups and a fixed split."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data import times
from spanfuse.errors import DataError, choices, listed
from spanfuse.inputs.implied_groups import in_one_spelling
from spanfuse.inputs.task_guess import MOST_WHOLE_CLASSES, are_class_codes
from spanfuse.io.sources.sheet import Sheet
from spanfuse.tasks.base import Task

_NAMES_THE_TEST = re.compile(
    r"(?!invalid)(is|in|use|for)?(test(ing|ed)?|h[oe]ld(out)?|val(id(ation|ate)?)?)"
    r"(set|data|rows?|samples?|split|fold|flag|mask|idx|ind(ex|icator)?|cohort|group)?"
)
_TRAINING, _TEST = (
    {"train", "training", "tr"},
    {"test", "testing", "te", "val", "valid", "validation", "holdout"},
)


def title_of(column: Sheet) -> str:
    is_vector = ":" in column.title and not column.has_header and column.names[0] == "column 1"
    return column.title if is_vector else repr(column.names[0])


def labels_of(column: Sheet, relabel: Mapping[str, str], missing: Collection[str]) -> Texts:
    """The target as typed and relabelled, with "" for a gap."""
    typed, gaps = column.cells.column(0), column.cells.gaps[:, 0]
    labels: Texts = np.where(gaps, "", typed)
    sizes = Counter(labels[~gaps])
    n_na = int(np.sum(typed == "NA"))
    # NA is also North America. It is taken for a class if it is about as large as the others.
    if n_na and "NA" not in (*missing, *relabel, *column.gap_words) and column.cells.words.any():
        if n_na >= max(3, np.median(list(sizes.values())) / 2):
            warn(f"{column.title}: 'NA' in {n_na} rows is read as a class. For a gap: --missing NA")
            labels[typed == "NA"] = "NA"
        else:
            note(f"{column.title}: 'NA' in {n_na} row(s) is read as a gap. For a class: --relabel NA=NA")
    for old, new in relabel.items():
        labels[typed == old] = new
    return labels


def check_relabelling(column: Sheet, relabel: Mapping[str, str]) -> None:
    present = sorted(set(column.cells.column(0))) if relabel else []
    for old in relabel.keys() - present:
        raise DataError(f"--relabel: the target has no label {old!r}. {choices(old, present)}")


def inferred_task(column: Sheet, labels: Texts) -> str:
    """From the distinct values, whatever type the file gives them."""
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
            f"{column.title}: the target {column.names[0]!r} has {n_values} distinct values in "
            f"{len(labels)} rows, like an id. Name another with --target, or insist with --task "
            "classification."
        )
    return "classification"


def as_target(column: Sheet, labels: Texts, task: Task) -> NDArray[Any]:
    if task.has_classes:
        # Labels become integers only if that changes none of them.
        is_whole = pd.Series(list(set(labels))).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
        return labels.astype(np.int64 if is_whole else object)
    numbers = _as_numbers(column, labels)
    refuse(
        column,
        np.isnan(numbers),
        f"The target of {'a regression' if task == 'regression' else task} must be numbers; --missing reads "
        "a word as a gap.",
    )
    return numbers


def as_order(text: str, y: NDArray[Any]) -> tuple[Any, ...]:
    """From --order, in the type of the labels. It may name classes that no row has."""
    names, known = [name.strip() for name in text.split(",")], {str(one): one for one in set(y.tolist())}
    if len(set(names)) < len(names) or known.keys() - names:
        raise DataError(f"--order must name each of the classes once: {listed(sorted(known))}.")
    return tuple(known.get(name, name) for name in names)


def as_times(column: Sheet) -> Ints:
    """Ranks."""
    moments = moments_of(column)
    refuse(column, moments.isna().to_numpy(), times.ADVICE)
    ranks: Ints = moments.rank(method="dense").to_numpy(np.intp) - 1
    return ranks


def moments_of(column: Sheet) -> pd.Series:
    numbers = pd.Series(column.cells.numbers[:, 0]) if column.cells.words.mean() < 0.5 else None
    return times.moments(pd.Series(column.cells.column(0)), numbers)


def as_groups(column: Sheet, noun: str = "group") -> Texts:
    refuse(column, np.isin(column.cells.column(0), ["", "?"]), f"Every row needs a {noun}.")
    return in_one_spelling(column.cells.column(0), column.title)


def as_test_rows(column: Sheet) -> Bools:
    """From train and test, or from 1 and 0, where 1 is training unless the column's name speaks of a test."""
    words = pd.Series(column.cells.column(0)).str.lower()
    name = column.names[0] if column.has_header else column.title.rpartition(":")[2]
    yes, no = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
    parts = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    marks_test = any(map(_NAMES_THE_TEST.fullmatch, parts)) and "train" not in name.lower()
    if marks_test != (not {"no", "non", "not"}.isdisjoint(parts)):
        yes, no = no, yes
    is_test: Bools = words.isin(_TEST | no).to_numpy()
    refuse(
        column,
        ~is_test & ~words.isin(_TRAINING | yes).to_numpy(),
        "--split takes train and test, or 1 and 0.",
    )
    if is_test.all() or not is_test.any():
        raise DataError(
            f"--split: {name!r} holds only {listed(set(words))}, so one side of the split is empty."
        )
    note(f"--split: the rows with {listed(sorted(set(words[is_test])))} in {name!r} are the test rows")
    return is_test


def _as_numbers(column: Sheet, labels: Texts) -> NDArray[np.float64]:
    numbers, is_changed = column.cells.numbers[:, 0].copy(), labels != column.cells.column(0)
    numbers[is_changed] = pd.to_numeric(labels[is_changed], errors="coerce")
    return numbers


def refuse(column: Sheet, is_wrong: Bools, advice: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise DataError(
            f"{column.where(row)}, column {column.names[0]!r}, holds {column.cells.row(row)[0][:80]!r}. "
            f"{advice}"
        )
