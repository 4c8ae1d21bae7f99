"""Recognise the tables that have their features in rows or are long, by what the other files hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from spanfuse.core.arrays import Texts
from spanfuse.data.words import is_numbering
from spanfuse.errors import DataError
from spanfuse.io.arguments import ViewFlag, view_flags
from spanfuse.io.locating import main_table, special_column
from spanfuse.io.options import Joining
from spanfuse.io.repeats import check_namesakes
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import by_name, likely_ids
from spanfuse.io.sources.reshaping import LONG, feature_names, turned, widened
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Match, Shorten, match, share_letters, shortener


def oriented(
    files: SourceFiles,
    data: str | None,
    joining: Joining,
    target: str | None,
    features: Mapping[str, Collection[str]] | None = None,
    layouts: Collection[str] = (),
) -> tuple[Sheet | None, list[ViewFlag]]:
    """DATA's table and the views, after `files` has learned which tables to reshape.

    The target's file has its samples in rows. For new rows, `features` has each view's columns at the fit,
    and `layouts` are those of the training files.
    """
    main, flags = main_table(files, data, view_flags(joining))
    shorten, anchors = shortener(joining.match_ids), list[Sheet]()
    features, with_files = features or {}, {flag.name for flag in flags if flag.source}
    tables = [] if main is None else [(main, [view for view in features if view not in with_files])]
    # Whatever is wrong with a source is said where it is needed.
    for flag in flags:
        with suppress(DataError):
            if flag.form == "table" and (source := flag.source) and files.may_have_header(source.path):
                tables.append((files.table(source), [flag.name] if flag.name in features else []))
    with suppress(DataError):
        found = special_column(files, data, main, target, joining.id) if target else None
        anchors += [found] if isinstance(found, Sheet) else []
    for sheet, views in tables:
        if files.can_reshape(sheet):
            columns = {name for view in views for name in features[view]}
            others = [one for one in anchors if (one.whole or one).title != sheet.title]
            new = _by_features(sheet, columns, layouts) or _by_ids(sheet, others, joining.id, shorten)
            if new is not None:
                files.reshape(sheet := new)
        for view in views:
            check_namesakes(sheet, features[view])
        if main is not None and sheet.title == main.title:
            anchors.append(main := sheet)
    return main, flags


def _by_features(sheet: Sheet, features: Collection[str], layouts: Collection[str]) -> Sheet | None:
    if not features or (sheet.has_header and any(name in features for name in sheet.names)):
        return None
    for word, _, columns in (layout.partition("=") for layout in layouts):
        if word == LONG and set(columns.split(",")) <= set(sheet.names):
            return widened(sheet, columns.split(","))
    names = set(feature_names(sheet)) - {f"column {at}" for at in range(1, len(sheet) + 1)}
    shared = [name for name in names if name in features]
    # Numbers may be ids as well as names of features.
    is_plain = any(not name.isdigit() for name in shared) or (
        sheet.has_header and len(shared) == len(features)
    )
    return turned(sheet) if is_plain and len(shared) > min(len(names), len(features)) / 2 else None


def _by_ids(sheet: Sheet, anchors: Sequence[Sheet], id_name: str | None, shorten: Shorten) -> Sheet | None:
    known = [
        shorten(ids)
        for anchor in anchors
        for _, ids in _naming(anchor, id_name)
        if len(set(ids)) > 0.9 * len(ids)
    ]
    own = list(_naming(sheet, id_name)) if known else []
    # Such a file can be paired by position, so only names on both of its sides speak against that.
    is_as_long = any(len(sheet) == len(anchor) for anchor in anchors)
    for name, column in own:
        if any(_corresponding(shorten(column), ids) for ids in known):
            is_long = len(sheet.names) == 3 and name in sheet.names and len(set(column)) <= len(column) / 2
            return widened(sheet, _long_columns(sheet, name)) if is_long and not is_as_long else None
    header = np.array(sheet.names, dtype=object) if sheet.has_header else sheet.cells.row(0)
    for ids in known if own or not is_as_long else ():
        found = _corresponding(shorten(header), ids)
        if found and found.n_shared > 1 and not (is_as_long and all(map(str.isdigit, ids))):
            sheet.assume("its first row holds the ids of another file")
            return turned(sheet, set(header[np.isin(found.ours, found.theirs)]))
    return None


def _naming(sheet: Sheet, id_name: str | None) -> Iterator[tuple[str, Texts]]:
    """Whatever could name the rows, with the name of its column."""
    named = by_name(sheet, id_name)
    if named.ids is not None and (named.id_name or not is_numbering(named.ids)):
        yield named.id_name or "", named.ids
    yield from likely_ids(sheet.whole or sheet)


def _corresponding(ours: Texts, theirs: Texts) -> Match | None:
    """gene7 and S7 share only a number."""
    found = match(ours, theirs)
    return found if found and (found.is_sure or share_letters(*found.example(ours, theirs))) else None


def _long_columns(sheet: Sheet, sample: str) -> list[str]:
    """The value is the last of the other two, unless only that one holds words."""
    rest = sheet.without([sample])
    is_worded = rest.cells.words.mean(axis=0) > 0.5
    return [sample, *(rest.names[::-1] if is_worded[1] and not is_worded[0] else rest.names)]
