"""Recognise the tables that have their features in rows or are long, by what the other files hold."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spanfuse.core.arrays import Texts
from spanfuse.core.notes import note
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError
from spanfuse.inputs.reading_record import ReadingRecord
from spanfuse.io.main_file import MainFile, find_table
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.plan_sources import open_source, open_views, paths_by_view
from spanfuse.io.repeats import check_namesakes
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import likely_ids, with_named_ids
from spanfuse.io.sources.reshaping import LONG, feature_names, pivot_long, transpose
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, Shorten, are_distinct, make_shortener, match, share_letters


def open_main(files: SourceFiles, plan: ReadingPlan, record: ReadingRecord, role: str = "data") -> MainFile:
    """Open the main file and the views, and have `files` give each table with its samples in rows.

    The target's file has its samples in rows. For new rows, the `record` shows what the features are called.
    """
    source = None if plan.data is None else open_source(files, plan.data, role)
    views = list(open_views(files, plan))
    for name, path in paths_by_view(source, views).items():
        if name in record.notations:
            files.notations.setdefault(path, list(record.notations[name]))
    main = MainFile(files, source, *find_table(files, source, views), plan.id)
    with_files = {view.name: view.source for view in main.views if view.source and view.form == "table"}
    tables = [(main.table, record.views.keys() - with_files)] if main.table else []
    anchors: list[Sheet] = []
    # Whatever is wrong with a source is said where it is needed.
    for name, own in with_files.items():
        with suppress(DataError):
            if files.may_have_header(own.path):
                tables.append((files.table(own), record.views.keys() & {name}))
    with suppress(DataError):
        anchors += [one for text in plan.target for one in main.locate(text) if isinstance(one, Sheet)]
    for sheet, names in tables:
        if files.can_reshape(sheet):
            columns = {column for name in names for column in record.views[name]}
            others = [one for one in anchors if one.file != sheet.title]
            new = _by_features(sheet, columns, record.layouts)
            if new := new or _by_ids(sheet, others, plan.id, make_shortener(plan.match_ids)):
                files.reshape(sheet := new)
        for name in names:
            check_namesakes(sheet, record.views[name])
        if main.table and sheet.title == main.table.title:
            main = replace(main, table=sheet)
            anchors.append(sheet)
    return main


def _by_features(sheet: Sheet, features: Collection[str], layouts: Collection[str]) -> Sheet | None:
    if not features or (sheet.has_header and any(name in features for name in sheet.names)):
        return None
    for word, _, columns in (layout.partition("=") for layout in layouts):
        if word == LONG and set(columns.split(",")) <= set(sheet.names):
            return pivot_long(sheet, columns.split(","))
    names = set(feature_names(sheet)) - {f"column {at}" for at in range(1, len(sheet) + 1)}
    shared = [name for name in names if name in features]
    # Numbers may be ids as well as names of features.
    is_plain = any(not name.isdigit() for name in shared) or (
        sheet.has_header and len(shared) == len(features)
    )
    return transpose(sheet) if is_plain and len(shared) > min(len(names), len(features)) / 2 else None


def _by_ids(sheet: Sheet, anchors: Sequence[Sheet], id_name: str | None, shorten: Shorten) -> Sheet | None:
    known = [shorten(ids) for anchor in anchors for _, ids in _naming(anchor, id_name) if are_distinct(ids)]
    own = list(_naming(sheet, id_name)) if known else []
    # Such a file can be paired by position, so only names on both of its sides speak against that.
    is_as_long = any(len(sheet) == len(anchor) for anchor in anchors)
    for name, column in own:
        if any(_corresponding(shorten(column), ids) for ids in known):
            is_long = len(sheet.names) == 3 and name in sheet.names and len(set(column)) <= len(column) / 2
            return pivot_long(sheet, _long_columns(sheet, name)) if is_long and not is_as_long else None
    header = np.array(sheet.names, dtype=object) if sheet.has_header else sheet.cells.row(0)
    for ids in known if own or not is_as_long else ():
        found = _corresponding(shorten(header), ids)
        if found and found.n_shared > 1 and not (is_as_long and all(map(str.isdigit, ids))):
            note(f"{sheet.title}: its first row holds the ids of another file")
            return transpose(sheet, set(header[np.isin(found.ours, found.theirs)]))
    return None


def _naming(sheet: Sheet, id_name: str | None) -> Iterator[tuple[str, Texts]]:
    """Yield whatever could name the rows, with the name of its column."""
    named = with_named_ids(sheet, id_name)
    if named.ids is not None and (named.id_name or not is_numbering(named.ids)):
        yield named.id_name or "", named.ids
    yield from likely_ids(sheet.whole or sheet)


def _corresponding(ours: Texts, theirs: Texts) -> Match | None:
    """Match two columns of ids, unless they share only numbers, as gene7 and S7 do."""
    found = match(ours, theirs)
    return found if found and (found.is_sure or share_letters(*found.example(ours, theirs))) else None


def _long_columns(sheet: Sheet, sample: str) -> list[str]:
    """Return the columns of the sample, feature and value. The value is last, unless only that has words."""
    rest = sheet.without([sample])
    is_worded = rest.cells.words.mean(axis=0) > 0.5
    return [sample, *(rest.names[::-1] if is_worded[1] and not is_worded[0] else rest.names)]
