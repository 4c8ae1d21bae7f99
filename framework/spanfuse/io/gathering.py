"""DATA, its views and its special columns, read and brought into one order of rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.data.forms import Objects
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.views import Views
from spanfuse.errors import DataError, listed
from spanfuse.io.absence import matrix_view
from spanfuse.io.arguments import ViewFlag
from spanfuse.io.options import Joining
from spanfuse.io.patients import match_patients
from spanfuse.io.repeats import collapse_ids, drop_spare_repeats
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import identified
from spanfuse.io.sources.joining import Piece, joined
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.positions import only_counts
from spanfuse.io.sources.sheet import Sheet
from spanfuse.io.sources.spellings import Shorten, shortener


@dataclass(frozen=True)
class Gathered:
    main: Sheet | None
    """DATA's table, less its ids and special columns."""
    columns: Mapping[str, Sheet]
    """The special columns by role, such as `target`."""
    tables: Mapping[str, Sheet]
    matrices: Mapping[str, Pairwise]
    ids: Texts | None
    id_name: str | None
    rows: Ints
    """Each row's position in the first file, or -1 if that lacks it."""

    def take(self, rows: Ints) -> "Gathered":
        return Gathered(
            None if self.main is None else self.main.take(rows),
            {role: sheet.take(rows) for role, sheet in self.columns.items()},
            {name: sheet.take(rows) for name, sheet in self.tables.items()},
            {name: view.take(rows) for name, view in self.matrices.items()},
            None if self.ids is None else self.ids[rows],
            self.id_name,
            self.rows[rows],
        )

    def names_of_rows(self) -> tuple[Texts, str]:
        """The ids or else the rows' numbers, and what to call them."""
        if self.ids is None:
            return (self.rows + 1).astype(object), "row"
        return self.ids, self.id_name or "id"

    def views(self, frames: Mapping[str, pd.DataFrame | Objects]) -> Views:
        """The rows are joined already, so the tables take whatever labels the matrices have."""
        labels = next((found for view in self.matrices.values() if (found := view.row_labels())), None)
        if taken := frames.keys() & self.matrices.keys():
            raise DataError(
                f"The view name {min(taken)!r} is taken, by DATA's own columns or by another view."
            )
        tables = {
            name: view.set_axis(labels) if labels and isinstance(view, pd.DataFrame) else view
            for name, view in frames.items()
        }
        return Views({**tables, **self.matrices})


def gather(
    files: SourceFiles,
    main: Sheet | None,
    special: Mapping[str, Sheet | str],
    flags: list[ViewFlag],
    joining: Joining,
    labels: Mapping[str, Collection[str]],
    no_ids: Collection[str],
    main_picks: bool = False,
) -> Gathered:
    """`labels` has, by view, those of the columns that a fitted model needs. It is empty before a fit.

    `no_ids` are further columns that have a role, and so are not taken for ids. With `main_picks`, the
    rows are DATA's, whatever others the other files have.
    """
    outside = {role: found for role, found in special.items() if isinstance(found, Sheet)}
    inside = {role: found for role, found in special.items() if isinstance(found, str)}
    tables: dict[str, Sheet] = {}
    matrices: dict[str, tuple[str, MatrixFile]] = {}
    n_rows = next((len(sheet) for sheet in (main, *outside.values()) if sheet is not None), None)
    for flag in flags:
        width = files.shared_width(flag.source) if flag.source and flag.form == "table" else None
        for suffix, source in (files.members(flag.source) if flag.source else {}).items():
            name = flag.name + suffix
            if flag.form == "table":
                tables[name] = files.table(source, n_rows or width)
            else:
                found = files.matrices(source, n_rows, labels.get(name, ()))
                matrices |= {name + layer: (flag.form, matrix) for layer, matrix in found.items()}
    found_matrices = [matrix for _, matrix in matrices.values()]
    taken = [*no_ids, *inside.values(), *(sheet.names[0] for sheet in outside.values() if sheet.has_header)]
    shorten = shortener(joining.match_ids)
    sheets = identified(
        [*([] if main is None else [main]), *outside.values(), *tables.values()],
        joining.id or (main.id_name if main is not None and main.long else None),
        [matrix.ids for matrix in found_matrices if matrix.ids is not None],
        taken,
        files.assume,
        shorten,
    )
    if joining.match_ids and (found_matrices or len(sheets) > 1):
        # DATA may have several samples of a patient if it gives the target of each.
        may_merge = main is not None and "target" not in outside
        sheets = [_shortened(sheet, shorten, files, may_merge and not at) for at, sheet in enumerate(sheets)]
        found_matrices = [
            replace(
                matrix,
                ids=None if matrix.ids is None else shorten(matrix.ids),
                columns=matrix.columns and list(shorten(np.array(matrix.columns, dtype=object))),
            )
            for matrix in found_matrices
        ]
    if main is not None:
        sheets = match_patients(sheets, set(taken) - {_name_of(special.get("groups")), files.patients}, files)
        if files.patients in sheets[0].names and files.patients not in inside.values():
            inside["patients" if "groups" in special else "groups"] = files.patients
        elif (
            "groups" not in special
            and files.patients in (whole := main.whole or main).names
            and main.is_assay
        ):
            outside["groups"] = replace(whole.only([files.patients]), ids=sheets[0].ids)
            sheets.insert(len(outside), outside["groups"])
    sheets = _without_repeats(sheets, found_matrices, main is not None)
    if (
        sheets
        and (used := sheets[0].ids) is not None
        and (joining.common_rows or joining.allow_absent or main_picks)
    ):
        found_matrices = [drop_spare_repeats(matrix, used) for matrix in found_matrices]
    pieces: list[Piece] = [*sheets, *found_matrices]
    if not pieces:
        raise DataError("Give DATA, or views.")
    rows = joined(pieces, joining.common_rows, joining.allow_absent, files.assume, main_picks)
    # DATA may hold nothing but ids and special columns.
    is_bare = main is not None and not set(sheets[0].names) - set(inside.values())
    n_others = (main is not None) + len(outside)
    of_views = [*(rows[:1] if main is not None and not is_bare else ()), *rows[n_others:]]
    if of_views and not (has_view := np.max(of_views, axis=0) >= 0).all():
        empty = _names(pieces, rows)[~has_view]
        if labels and main is not None:
            raise DataError(f"The rows {listed(empty)} have none of the views. Leave them out of DATA.")
        files.assume("left out", f"{len(empty)} row(s) that have none of the views: {listed(empty)}")
        rows = [own[has_view] for own in rows]
    # Names before mere numbering.
    lead = min(range(len(pieces)), key=lambda at: (pieces[at].ids is None, only_counts(pieces[at])))
    ids = None if pieces[lead].ids is None else _names([pieces[lead], *pieces], [rows[lead], *rows])
    ordered = (sheet.lined_up(own, ids) for sheet, own in zip(sheets, rows, strict=False))
    # The matrices must agree on a label, even if they spell the ids in a way of their own.
    row_labels = None if ids is None else _names(pieces[::-1], rows[::-1])
    main = None if main is None else next(ordered)
    columns = {role: next(ordered) for role in outside}
    if main is not None:
        if main.id_name in inside.values():
            raise DataError(f"The column {main.id_name!r} holds the ids, and can have no other role.")
        columns |= {role: main.only([name]) for role, name in inside.items()}
        main = main.without(list(inside.values()))
    return Gathered(
        main,
        columns,
        {name: next(ordered) for name in tables},
        {
            name: matrix_view(matrix, matrices[name][0], own, row_labels, is_training=not labels)
            for name, matrix, own in zip(matrices, found_matrices, rows[len(sheets) :], strict=True)
        },
        ids,
        getattr(pieces[lead], "id_name", None),
        rows[0],
    )


def _name_of(column: Sheet | str | None) -> str | None:
    return column.names[0] if isinstance(column, Sheet) else column


def _names(pieces: Sequence[Piece], rows: Sequence[Ints]) -> Texts:
    """Each row's id, as spelt by the first piece that has it."""
    names = np.full(len(rows[0]), "", dtype=object)
    for piece, own in zip(pieces[::-1], rows[::-1], strict=True):
        if piece.ids is not None:
            names[own >= 0] = piece.ids[own[own >= 0]]
    return names


def _shortened(sheet: Sheet, shorten: Shorten, files: SourceFiles, may_merge: bool) -> Sheet:
    """Apply --match-ids. Unless they `may_merge`, rows whose ids become alike are refused if used."""
    if (ids := sheet.ids) is None:
        return sheet
    short = shorten(ids)
    refusals = np.full(len(ids), "", dtype=object) if sheet.refusals is None else sheet.refusals.copy()
    distinct = pd.Series(short, ids)[~pd.Index(ids).duplicated()]
    for merged in () if may_merge else distinct[distinct.duplicated()].unique():
        refusals[short == merged] = (
            f"{sheet.title}: under --match-ids, {listed(distinct.index[distinct == merged])} are all "
            f"{merged!r}. Give a pattern that fits only one of them, as '(.{{12}})-01' does for "
            "TCGA's primary tumours."
        )
    if len(changed := np.flatnonzero(short != ids)):
        files.assume(sheet.title, f"the id {ids[changed[0]]!r} counts as {short[changed[0]]!r}, and so on")
    return replace(sheet, ids=short, refusals=refusals)


def _without_repeats(sheets: list[Sheet], matrices: list[MatrixFile], has_main: bool) -> list[Sheet]:
    """Leave one row for each id in the tables that cannot be paired row by row. DATA keeps its rows."""
    if not sheets or sheets[0].ids is None or only_counts(first := sheets[0]):
        return sheets

    def is_in_step(piece: Piece) -> bool:
        return len(piece) == len(first) and (
            piece.ids is None or np.array_equal(piece.ids, np.asarray(first.ids))
        )

    pieces: list[Piece] = [*sheets[1:], *matrices]
    files = {(one.whole or one).title for one in sheets[:1]}
    others = [one for one in pieces if (getattr(one, "whole", None) or one).title not in files]
    keeps_rows = has_main or not others or any(map(is_in_step, others))
    return [
        one if one.ids is None or (keeps_rows and is_in_step(one)) else collapse_ids(one) for one in sheets
    ]
