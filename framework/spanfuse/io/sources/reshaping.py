"""Give a row for each sample to tables that have their features in rows, and to long ones."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Bools, Floats, Texts
from spanfuse.core.memory import require_memory
from spanfuse.core.notes import note
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError, counted, listed
from spanfuse.io.sources.cells import Cells
from spanfuse.io.sources.layout import runs
from spanfuse.io.sources.sheet import Sheet, number_repeats, repeated_columns

TURNED, LONG, ASSAY = "T", "long", "assay"
TURNING = (TURNED, f".{TURNED}")
"""The keys that turn a table. The second is for one that has a column named like the first."""
# Columns that describe a feature in numbers, and so look like samples.
_ANNOTATION = re.compile(
    r"(.*[\W_])?(id|id_ref|entrez\w*|geneid|length|start|end|stop|chr|chrom|chromosome|position|description)"
    r"|gene|probe|feature|otu|name|(row )?(m/?z|retention time)|rt|mass|ppm|wave(length|number)s?",
    re.IGNORECASE,
)
_SAMPLE_ROWS, _FEWEST_FOR_A_PATTERN = 2000, 10


def reshape_by_key(sheet: Sheet, key: str) -> tuple[Sheet, str]:
    """Reshape the table as the start of a key asks, and return the rest. A column of that name goes first."""
    first, _, rest = key.partition(":")
    word, _, columns = first.partition("=")
    if not (first in TURNING or word == LONG) or sheet.find(key):
        return sheet, key
    if sheet.layout == first.removeprefix("."):
        return sheet, rest
    if sheet.layout:
        raise DataError(f"{sheet.title} is read with a row for each sample already. Leave out :{first}.")
    new = (
        pivot_long(sheet, sheet.select(columns) if columns else sheet.names)
        if word == LONG
        else transpose(sheet)
    )
    return replace(new, title=f"{sheet.title}:{first}"), rest


def transpose(sheet: Sheet, samples: Collection[str] = ()) -> Sheet:
    """Transpose a table whose header holds the ids. The columns named in `samples` are no annotations."""
    is_annotation = _annotations(sheet, samples)
    if is_annotation.all():
        raise DataError(f"{sheet.title} has no column of numbers, so it cannot have its features in rows.")
    names, others = feature_names(sheet, is_annotation), sheet.names_where(is_annotation)
    is_remark = (names == _numbered(sheet)) & np.isnan(sheet.cells.numbers).all(axis=1)
    by_row_names, title = _has_own_row_names(sheet), sheet.title
    if is_remark.any() and (others or by_row_names):
        numbers = listed((np.flatnonzero(is_remark) + 1).tolist())
        note(f"row(s) {numbers} lack a name and numbers: left out", title)
        sheet, names = sheet.take(~is_remark), names[~is_remark]
    source = "the row names" if by_row_names else repr(others[0]) if others else "their numbers"
    own, left_out = list(compress(sheet.names_in_file(), ~is_annotation)), others[not by_row_names :]
    note(
        f"its {counted(len(sheet), 'row')} are features, named by {source}, and "
        f"{counted(len(own), 'column')} are samples"
        + (f"; {listed(left_out)} only describe(s) the features" if left_out else ""),
        title,
    )
    features, namesakes = tell_apart(names, title, [sheet.column(name) for name in left_out])
    return Sheet(
        title,
        sheet.cells.take(columns=~is_annotation).transposed(),
        features,
        by_row_names or bool(others),
        lambda row: f"{title}, sample {own[row]!r}",
        np.array(own, dtype=object) if sheet.has_header else None,
        layout=TURNED,
        is_matrix=sheet.is_matrix,
        namesakes=namesakes,
    )


def feature_names(sheet: Sheet, is_annotation: Bools | None = None) -> Texts:
    """Return what the rows would be called as features. A blank name falls to the next annotation."""
    is_annotation = _annotations(sheet, ()) if is_annotation is None else is_annotation
    names = _numbered(sheet)
    columns = [sheet.cells.column(at) for at in np.flatnonzero(is_annotation)[:2].tolist()]
    for column in reversed([sheet.ids, *columns] if _has_own_row_names(sheet) else columns):
        names = np.where(column == "", names, np.asarray(column))
    return names


def tell_apart(
    names: Iterable[str], title: str, others: Sequence[Texts] = ()
) -> tuple[list[str], dict[str, str]]:
    """Make features' names distinct by an annotation that differs, or else as `number_repeats` does."""
    given = pd.Series(names, dtype=object)
    repeats = given.duplicated(keep=False)
    if not repeats.any():
        return list(given), {}
    # Unlike a number, an annotation finds the same feature in a file of another order.
    longer = (given.mask(repeats, given + "|" + other) for other in others)
    found, namesakes = number_repeats(list(next((one for one in longer if one.is_unique), given)))
    example = [found[at] for at in np.flatnonzero(given == given[repeats].iloc[0])]
    shared = counted(given[repeats].nunique(), "name")
    note(f"{shared} stand(s) for several features, which are all kept, as in {listed(example, 3)}", title)
    return found, namesakes


def pivot_long(sheet: Sheet, names: Sequence[str]) -> Sheet:
    """Pivot a long table by its columns of sample, feature and value, in their order of appearance."""
    if shared := [sheet.namesakes[name] for name in names if name in sheet.namesakes]:
        raise DataError(repeated_columns(sheet.title, shared))
    if len(names) != 3:
        raise DataError(
            f"{sheet.title}: a long table needs three columns, and these are {listed(names)}. Name them as "
            f"in {sheet.title}:{LONG}=SAMPLE,FEATURE,VALUE."
        )
    (down, ids), (across, features) = (pd.factorize(sheet.column(name)) for name in names[:2])
    if "" in ids or "" in features:
        row = int(np.argmax((ids[down] == "") | (features[across] == "")))
        raise DataError(f"{sheet.where(row)} lacks its {names[0]!r} or its {names[1]!r}.")
    is_second = pd.Index(down * len(features) + across).duplicated()
    refusals, seconds = np.full(len(ids), "", dtype=object), np.flatnonzero(is_second)
    for row in seconds[np.unique(down[seconds], return_index=True)[1]].tolist():
        refusals[down[row]] = (
            f"{sheet.where(row)} is a second value of {features[across[row]]!r} for {ids[down[row]]!r}. "
            "A long table must have one for each sample and feature."
        )
    values, title = sheet.only(names[2:]).cells.with_blank_row(), sheet.title
    require_memory(3 * len(ids) * len(features), f"As a wide table, {title}", "Check the columns named.")
    origins = np.full((len(ids), len(features)), len(sheet))
    origins[down, across] = np.arange(len(sheet))
    n_unlisted = origins.size - len(sheet) + len(seconds)
    roles = "samples in {!r}, features in {!r} and values in {!r}".format(*names)
    omitted = f"; the {n_unlisted} pair(s) that it omits are gaps, not zeros" if n_unlisted else ""
    note(f"it is a long table, with {roles}{omitted}", title)
    return Sheet(
        title,
        Cells(
            values.numbers[origins, 0],
            values.gaps[origins, 0],
            lambda rows, columns: values.typed(origins[rows, columns], np.zeros_like(rows)),
        ),
        list(features),
        True,
        lambda row: f"{title}, sample {ids[row]!r}",
        np.asarray(ids, dtype=object),
        names[0] if sheet.has_header else None,
        layout=f"{LONG}={','.join(names)}",
        refusals=refusals,
        is_assay=len(sheet.names) > 3,
        long=sheet.without(names[1:]).with_ids(names[0]) if len(sheet.names) > 3 else None,
    )


def _numbered(sheet: Sheet) -> Texts:
    return np.array([f"column {at}" for at in range(1, len(sheet) + 1)], dtype=object)


def _has_own_row_names(sheet: Sheet) -> bool:
    return sheet.ids is not None and not is_numbering(sheet.ids)


def _annotations(sheet: Sheet, samples: Collection[str]) -> Bools:
    """Find the columns with words where others have numbers, and those that are named as annotations are."""
    top = sheet.cells.take(slice(None, None, len(sheet) // _SAMPLE_ROWS + 1))
    top = top.take(~np.isnan(top.numbers).all(axis=1))
    found: Bools = top.words.sum(axis=0) > np.sum(~np.isnan(top.numbers), axis=0)
    found |= [bool(_ANNOTATION.fullmatch(name)) for name in sheet.names_in_file()]
    if not _has_own_row_names(sheet):
        is_worded = sheet.cells.words[:, 0].all() or sheet.names[0] == sheet.unnamed_first
        found[0] |= is_worded or (not found.any() and _begins_with_numeric_names(top.numbers))
    found &= [name not in samples for name in sheet.names_in_file()]
    return found


def _begins_with_numeric_names(numbers: Floats) -> bool:
    """Return whether the first column alone runs as wavelengths do, or alone is distinct whole numbers."""
    if len(numbers) < _FEWEST_FOR_A_PATTERN:
        return False
    are_codes = np.all(numbers % 1 == 0, axis=0) & np.all(np.diff(np.sort(numbers.T)) > 0, axis=1)
    return any(bool(fits[0] and not fits[1:].any()) for fits in (runs(numbers.T), are_codes))
