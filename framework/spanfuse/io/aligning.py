"""Bring the main table, the views and the columns that have a role into one order of rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.core.notes import note
from spanfuse.data.pairwise import Pairwise
from spanfuse.errors import DataError, listed, option
from spanfuse.io.main_file import MainFile, Roles, names_in_table
from spanfuse.io.patients import match_patients
from spanfuse.io.plan import ReadingPlan
from spanfuse.io.repeats import collapse_ids, drop_spare_repeats
from spanfuse.io.rows import Rows
from spanfuse.io.sources.ids import assign_ids
from spanfuse.io.sources.joining import Piece, join_rows, only_counts
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Shorten, make_shortener

Labels = Mapping[str, Collection[str]]
MAIN = ""
"""Until the views are chosen, the key in `Rows.tables` of the main table, less its ids and other roles."""


def align_rows(
    main: MainFile, roles: Roles, plan: ReadingPlan, labels: Labels, no_ids: Collection[str]
) -> Rows:
    """Find each file's ids, and join the files by them.

    `labels` has, by view, those of the columns that a fitted model needs. It is empty before a fit.
    `no_ids` are further columns that have a role, and so are not taken for ids.
    """
    table, shorten = main.table, make_shortener(plan.match_ids)
    outside = [one for own in roles.values() for one in own if isinstance(one, Sheet)]
    first = [table] if table else []
    tables, named, forms = _open_views(main, next(map(len, [*first, *outside]), None), labels)
    matrices = list(named.values())
    taken = [*no_ids, *names_in_table(roles), *(sheet.names[0] for sheet in outside if sheet.has_header)]
    matrix_ids = [matrix.ids for matrix in matrices if matrix.ids is not None]
    sheets = assign_ids([*first, *outside, *tables.values()], main.id_name, matrix_ids, taken, shorten)
    if plan.match_ids and (matrices or len(sheets) > 1):
        # The main table may have several samples of a patient if it gives the target of each.
        may_merge = bool(table) and all(isinstance(one, str) for one in roles.get("target", ()))
        sheets = [_shortened(sheet, shorten, may_merge and not at) for at, sheet in enumerate(sheets)]
        matrices = [_with_short_labels(matrix, shorten) for matrix in matrices]
    if table:
        groups = [one if isinstance(one, str) else one.names[0] for one in roles.get("groups", ())]
        sheets = match_patients(sheets, set(taken) - {*groups, main.files.patients}, main.files)
        patients, whole = main.files.patients, table.whole or table
        if patients in sheets[0].names and patients not in names_in_table(roles):
            roles["patients" if groups else "groups"] = [patients]
        elif not groups and patients in whole.names and table.is_assay:
            outside.append(replace(whole.only([patients]), ids=sheets[0].ids))
            roles["groups"] = [outside[-1]]
            sheets.insert(len(outside), outside[-1])
    sheets = _without_repeats(sheets, matrices, bool(table))
    # Of new and test rows, the other files may hold more than the main table does.
    main_picks = bool(table and (labels or (plan.allow_absent and plan.test is not None)))
    leaves_rows_out = plan.common_rows or plan.allow_absent or main_picks
    if leaves_rows_out and sheets and (used := sheets[0].ids) is not None:
        matrices = [drop_spare_repeats(matrix, used) for matrix in matrices]
    pieces: list[Sheet | MatrixFile] = [*sheets, *matrices]
    if not pieces:
        raise DataError(f"Give {option('data')}, or views.")
    rows = join_rows(pieces, plan.common_rows, plan.allow_absent, main_picks)
    # The main table may hold nothing but ids and other roles.
    has_features = bool(table and set(sheets[0].names) - set(names_in_table(roles)))
    of_views = [*rows[:has_features], *rows[len(first) + len(outside) :]]
    if of_views and not (has_view := np.max(of_views, axis=0) >= 0).all():
        empty = _names(pieces, rows)[~has_view]
        if labels and table:
            raise DataError(
                f"The rows {listed(empty)} have none of the views. Leave them out of {table.title}."
            )
        note(f"left out: {len(empty)} row(s) that have none of the views: {listed(empty)}")
        rows = [own[has_view] for own in rows]
    # Names before mere numbering.
    lead = min(range(len(pieces)), key=lambda at: (pieces[at].ids is None, only_counts(pieces[at])))
    ids = None if pieces[lead].ids is None else _names([pieces[lead], *pieces], [rows[lead], *rows])
    ordered = (sheet.line_up(own, ids) for sheet, own in zip(sheets, rows, strict=False))
    views = {MAIN: next(ordered)} if table else {}
    if table and (name := views[MAIN].id_name) in names_in_table(roles):
        raise DataError(f"The column {name!r} holds the ids, and can have no other role.")
    columns = {
        role: [views[MAIN].only([one]) if isinstance(one, str) else next(ordered) for one in own]
        for role, own in roles.items()
    }
    views = {name: one.without(names_in_table(roles)) for name, one in views.items()}
    views |= dict(zip(tables, ordered, strict=True))
    # The matrices must agree on a label, even if they spell the ids in a way of their own.
    row_labels = None if ids is None else _names(pieces[::-1], rows[::-1])
    pairwise = {
        name: _matrix_view(matrix, forms[name], own, row_labels, is_training=not labels)
        for name, matrix, own in zip(named, matrices, rows[len(sheets) :], strict=True)
    }
    return Rows(main, columns, views, pairwise, ids, pieces[lead].id_name, rows[0])


def _open_views(
    main: MainFile, n_rows: int | None, labels: Labels
) -> tuple[dict[str, Sheet], dict[str, MatrixFile], dict[str, str]]:
    """Return the tables, the matrices and their forms. Each item of a cell or stack is a view."""
    files, tables, matrices, forms = main.files, {}, {}, {}
    for view in main.views:
        for suffix, source in (files.members(view.source) if view.source else {}).items():
            name = view.name + suffix
            if view.source and view.form == "table":
                tables[name] = files.table(source, n_rows or files.shared_width(view.source))
            else:
                for layer, matrix in files.matrices(source, n_rows, labels.get(name, ())).items():
                    matrices[name + layer], forms[name + layer] = matrix, view.form
    return tables, matrices, forms


def _with_short_labels(matrix: MatrixFile, shorten: Shorten) -> MatrixFile:
    columns = matrix.columns and list(shorten(np.array(matrix.columns, dtype=object)))
    return replace(matrix, ids=None if matrix.ids is None else shorten(matrix.ids), columns=columns)


def _names(pieces: Sequence[Piece], rows: Sequence[Ints]) -> Texts:
    """Return each row's id, as spelt by the first piece that has it."""
    names = np.full(len(rows[0]), "", dtype=object)
    for piece, own in zip(pieces[::-1], rows[::-1], strict=True):
        if piece.ids is not None:
            names[own >= 0] = piece.ids[own[own >= 0]]
    return names


def _shortened(sheet: Sheet, shorten: Shorten, may_merge: bool) -> Sheet:
    """Shorten the ids. Unless they `may_merge`, rows whose ids become alike are refused if used."""
    if (ids := sheet.ids) is None:
        return sheet
    short = shorten(ids)
    refusals = np.full(len(ids), "", dtype=object) if sheet.refusals is None else sheet.refusals.copy()
    distinct = pd.Series(short, ids)[~pd.Index(ids).duplicated()]
    for merged in () if may_merge else distinct[distinct.duplicated()].unique():
        refusals[short == merged] = (
            f"{sheet.title}: under {option('match_ids')}, {listed(distinct.index[distinct == merged])} are "
            f"all {merged!r}. Give a pattern that fits only one of them, as '(.{{12}})-01' does for "
            "TCGA's primary tumours."
        )
    if len(changed := np.flatnonzero(short != ids)):
        note(f"{sheet.title}: the id {ids[changed[0]]!r} counts as {short[changed[0]]!r}, and so on")
    return replace(sheet, ids=short, refusals=refusals)


def _without_repeats(sheets: list[Sheet], matrices: list[MatrixFile], has_main: bool) -> list[Sheet]:
    """Leave one row for each id in the other tables, unless they can be paired row by row."""
    if not sheets or sheets[0].ids is None or only_counts(first := sheets[0]):
        return sheets

    def is_in_step(piece: Piece) -> bool:
        return len(piece) == len(first) and (
            piece.ids is None or np.array_equal(piece.ids, np.asarray(first.ids))
        )

    pieces: list[Sheet | MatrixFile] = [*sheets[1:], *matrices]
    others = [one for one in pieces if one.file != first.file]
    keeps_rows = has_main or not others or any(map(is_in_step, others))
    return [
        one if one.ids is None or (keeps_rows and is_in_step(one)) else collapse_ids(one) for one in sheets
    ]


def _matrix_view(matrix: MatrixFile, form: str, rows: Ints, ids: Texts | None, is_training: bool) -> Pairwise:
    """Take these rows. Each -1 gets a row of gaps under its id and, before a fit, such a column."""
    if ids is None or not (is_absent := rows < 0).any():
        return matrix.as_view(form).take(rows)
    absent, (height, width), columns = ids[is_absent], matrix.values.shape, matrix.columns
    is_extended, known = is_training and (columns is not None or height == width), set(columns or ())
    added = [one for one in absent if is_extended and one not in known]
    values = np.pad(matrix.values, ((0, len(absent)), (0, len(added))), constant_values=np.nan)
    if is_training and columns is not None:
        values[:, np.flatnonzero(np.isin(np.array(columns, dtype=object), absent))] = np.nan
    whole = replace(
        matrix,
        values=values,
        ids=None if matrix.ids is None else np.r_[matrix.ids, absent],
        columns=None if columns is None else [*columns, *added],
    )
    return whole.as_view(form).take(np.where(is_absent, height - 1 + np.cumsum(is_absent), rows))
