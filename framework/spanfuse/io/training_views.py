"""Choose the views of training rows: which columns are features, of which view, and which hold categories."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.core.notes import note
from spanfuse.data.cleaning import PANDAS_INDEX
from spanfuse.data.intake import ONLY_VIEW
from spanfuse.data.words import are_strays
from spanfuse.errors import DataError, choices, listed, option
from spanfuse.inputs.task_guess import MOST_WHOLE_CLASSES
from spanfuse.io.aligning import MAIN
from spanfuse.io.doubts import warn_of_square
from spanfuse.io.main_file import matching_columns
from spanfuse.io.plan import ReadingPlan, Words
from spanfuse.io.plan_sources import ViewSource
from spanfuse.io.rows import Rows
from spanfuse.io.sources.sheet import Sheet

_INDEX = re.compile(r"index|level_\d+|id", re.IGNORECASE)
# What R, or the lack of a header, calls row numbers. A measurement may have such a name too.
_FIRST_COLUMN = re.compile(r"X(\.\d+)?|\.\.\.1|V1|column 1")


def choose_views(rows: Rows, plan: ReadingPlan) -> Rows:
    """Share out the main table among its views, and leave out the columns that are no features."""
    for sheet in filter(None, (rows.main.table, *rows.tables.values())):
        warn_of_square(sheet.present())
    in_files = {name: sheet for name, sheet in rows.tables.items() if name != MAIN}
    sheets = list(filter(None, (rows.main.table, *in_files.values())))
    dropped, declared = select_columns(sheets, plan.drop), select_columns(sheets, plan.categorical)
    for role in ("target", "event", "cause"):
        for column in rows.columns.get(role, ()):
            for sheet in () if column.names[0] in dropped else rows.tables.values():
                _check_is_no_feature(column, sheet, by_name_alone=role == "target" and column.has_header)
    texts = dict(_text_columns(rows, plan.text))
    used = [name for sheet in texts.values() for name in sheet.names]
    picked = {view.name: pick_columns(rows, view).without(used) for view in rows.main.views if view.columns}
    tables = picked | in_files
    if MAIN in rows.tables and not plan.drop_rest:
        rest = rows.tables[MAIN].without(
            [*used, *dropped, *(name for one in picked.values() for name in one.names)]
        )
        if rest.names and ONLY_VIEW in (*tables, *rows.matrices):
            raise DataError(
                f"The view name {ONLY_VIEW!r} is taken by the main table's columns; choose another."
            )
        tables = {ONLY_VIEW: rest} | tables
    kept = {}
    for name, sheet in tables.items():
        sheet = sheet.without(list(dropped))
        found = (
            () if name in picked or sheet.is_assay else _index_columns(sheet, rows.columns.get("target", []))
        )
        if indexes := [one for one in found if one not in declared]:
            note(f"{sheet.title}: {listed(indexes)} only names or numbers the rows, and is no feature")
        if (sheet := sheet.without(indexes)).names:
            kept[name] = mark_categories(replace(sheet, nominal=sheet.nominal | declared))
    names = [*kept, *texts, *rows.matrices]
    for name in (name for name in names if names.count(name) > 1):
        raise DataError(f"A view cannot be called {name!r}: another view has that name.")
    return replace(rows, tables=kept, texts=texts)


def pick_columns(rows: Rows, view: ViewSource) -> Sheet:
    """Return the main table's features that a view names. Numbers count in the whole table."""
    text, whole = ",".join(view.columns), rows.main.table
    if whole is None:
        raise DataError(f"There is no file {text}.")
    try:
        wanted = {name for patterns in view.columns for name in whole.select(patterns)}
    except DataError as error:
        raise DataError(f"The view {view.name!r}: there is no file {text}, and {error}") from None
    if not (names := [name for name in rows.tables[MAIN].names if name in wanted]):
        raise DataError(f"The view {view.name!r}: {text!r} matches no column that is a feature.")
    return rows.tables[MAIN].only(names)


def select_columns(sheets: list[Sheet], values: Words) -> set[str]:
    """Return the columns named, in whichever table has them. A number counts in the first."""
    found: set[str] = set()
    for value in values:
        for pattern in [value] if any(value in sheet.names for sheet in sheets) else value.split(","):
            among = sheets if "*" in pattern or not pattern[:1].isdigit() else sheets[:1]
            matching = [name for sheet in among for name in matching_columns(sheet, pattern)]
            if not matching and pattern not in {sheet.id_name for sheet in sheets}:
                names = [name for sheet in sheets for name in sheet.names]
                raise DataError(f"There is no column {pattern!r}. {choices(pattern, names)}")
            found.update(matching)
    return found


def mark_categories(sheet: Sheet) -> Sheet:
    """Add to the declared columns of categories those whose words are no slips among numbers."""
    found, words = set(sheet.nominal).intersection(sheet.names), sheet.cells.words
    for at in np.flatnonzero(words.any(axis=0)).tolist():
        numbers = sheet.cells.numbers[:, at]
        numbers = numbers[~np.isnan(numbers)]
        if not are_strays(sheet.cells.column(at)[words[:, at]], len(numbers), len(np.unique(numbers))):
            found.add(sheet.names[at])
    return replace(sheet, nominal=frozenset(found))


def _text_columns(rows: Rows, values: Words) -> Iterator[tuple[str, Sheet]]:
    for patterns in values:
        if rows.main.table is None:
            raise DataError(f"{option('text')} names columns of the main table, and none is given.")
        # The view is spelt as the user did, and as the spec will, whatever the case of the header.
        typed = {word.strip().casefold(): word.strip() for word in patterns.split(",")}
        for name in rows.main.table.select(patterns):
            if name not in rows.tables[MAIN].names:
                raise DataError(
                    f"{option('text')}: the column {name!r} is the target, the id or has another role."
                )
            yield typed.get(name.casefold(), name), rows.tables[MAIN].only([name])


def _check_is_no_feature(outcome: Sheet, sheet: Sheet, by_name_alone: bool) -> None:
    """Refuse a file that is read both for the outcome and, with that column, for features."""
    name = outcome.names[0]
    if name in sheet.names and (by_name_alone or (sheet.column(name) == outcome.column(name)).all()):
        advice = (
            f"Leave it out with {option('drop')}."
            if sheet.names[1:]
            else "It holds no other, so give more data."
        )
        raise DataError(
            f"{sheet.title} holds the target column {name!r}, which must not be a feature. {advice}"
        )


def _index_columns(sheet: Sheet, targets: list[Sheet]) -> Iterator[str]:
    """Yield the columns that only number the rows. In a file that is sorted by class, they predict it."""
    present = slice(None) if sheet.absent is None else ~sheet.absent
    for at, name in enumerate(sheet.names):
        if name == sheet.unnamed_first or PANDAS_INDEX.fullmatch(name):
            yield name
        elif _INDEX.fullmatch(name) and len(sheet.names) > 1:
            values = sheet.cells.numbers[present, at]
            if not np.any(values % 1) and (len(set(values)) > 0.9 * len(values) or _counts(values)):
                yield name
        elif at < 2 and len(sheet.names) > 1 and _FIRST_COLUMN.fullmatch(name):
            values = sheet.cells.numbers[present, at]
            if (
                values[0] in (0, 1)
                and _counts(values)
                and all(len(set(one.cells.column(0))) <= MOST_WHOLE_CLASSES for one in targets[:1])
            ):
                yield name


def _counts(values: Floats) -> bool:
    """Return whether the values rise by one, with a few new starts where tables were stacked."""
    return len(values) > 2 and bool(np.mean(np.diff(values) == 1) > 0.8)
