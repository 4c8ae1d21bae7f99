"""The columns that govern the splits: times, groups and a fixed split."""

import re

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data import times
from spanfuse.errors import DataError, listed, option
from spanfuse.inputs.implied_groups import in_one_spelling
from spanfuse.io.features import refuse_cells
from spanfuse.io.sources.sheet import Sheet

_NAMES_THE_TEST = re.compile(
    r"(?!invalid)(is|in|use|for)?(test(ing|ed)?|h[oe]ld(out)?|val(id(ation|ate)?)?)"
    r"(set|data|rows?|samples?|split|fold|flag|mask|idx|ind(ex|icator)?|cohort|group)?"
)
_TRAINING, _TEST = (
    {"train", "training", "tr"},
    {"test", "testing", "te", "val", "valid", "validation", "holdout"},
)


def as_times(column: Sheet) -> Ints:
    """Return the rank of each row's time."""
    moments = moments_of(column)
    refuse_cells(column, moments.isna().to_numpy(), times.ADVICE)
    ranks: Ints = moments.rank(method="dense").to_numpy(np.intp) - 1
    return ranks


def moments_of(column: Sheet) -> pd.Series:
    numbers = pd.Series(column.cells.numbers[:, 0]) if column.cells.words.mean() < 0.5 else None
    return times.moments(pd.Series(column.cells.column(0)), numbers)


def as_groups(column: Sheet, noun: str = "group") -> Texts:
    refuse_cells(column, np.isin(column.cells.column(0), ["", "?"]), f"Every row needs a {noun}.")
    return in_one_spelling(column.cells.column(0), column.title)


def as_test_rows(column: Sheet) -> Bools:
    """Read train and test, or 1 and 0, where 1 is training unless the column's name speaks of a test."""
    words = pd.Series(column.cells.column(0)).str.lower()
    name = column.names[0] if column.has_header else column.title.rpartition(":")[2]
    yes, no = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
    parts = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    marks_test = any(map(_NAMES_THE_TEST.fullmatch, parts)) and "train" not in name.lower()
    if marks_test != (not {"no", "non", "not"}.isdisjoint(parts)):
        yes, no = no, yes
    is_test: Bools = words.isin(_TEST | no).to_numpy()
    refuse_cells(
        column,
        ~is_test & ~words.isin(_TRAINING | yes).to_numpy(),
        f"{option('split')} takes train and test, or 1 and 0.",
    )
    if is_test.all() or not is_test.any():
        raise DataError(
            f"{option('split')}: {name!r} holds only {listed(set(words))}, so one side of the split is empty."
        )
    note(
        f"{option('split')}: the rows with {listed(sorted(set(words[is_test])))} in {name!r} are the test "
        "rows"
    )
    return is_test


def check_ids_are_nested(ids: Texts, groups: Texts) -> None:
    """Refuse an id that is in several groups. Only warn of a number, since each group may count its own."""
    spans = pd.Series(groups).groupby(ids).nunique()
    if len(crossing := spans.index[spans > 1]):
        message = (
            f"id {crossing[0]!r} is in several groups, so one sample may be both trained and tested on. "
            f"Give the ids to {option('groups')} or, if that is meant, {option('drop')} them."
        )
        if not all(map(str.isdigit, crossing)):
            raise DataError(f"The {message}")
        warn(f"the {message}")
