"""DATA, its views and its special columns, read and brought into one order of rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from spanfuse.core.arrays import Ints, Texts
from spanfuse.data.forms import Objects
from spanfuse.data.pairwise import Pairwise
from spanfuse.data.views import Views
from spanfuse.errors import DataError
from spanfuse.io.arguments import ViewFlag
from spanfuse.io.sources.files import SourceFiles
from spanfuse.io.sources.ids import identified
from spanfuse.io.sources.joining import Piece, joined
from spanfuse.io.sources.matrices import MatrixFile
from spanfuse.io.sources.positions import only_counts
from spanfuse.io.sources.sheet import Sheet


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
    """Each row's position in the first file."""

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
    id_name: str | None,
    keeps_common: bool,
    labels: Mapping[str, Collection[str]],
    no_ids: Collection[str],
) -> Gathered:
    """`labels` has, by view, those of the columns that a fitted model needs. It is empty before a fit.

    `no_ids` are further columns that have a role, and so are not taken for ids.
    """
    outside = {role: found for role, found in special.items() if isinstance(found, Sheet)}
    inside = {role: found for role, found in special.items() if isinstance(found, str)}
    tables: dict[str, Sheet] = {}
    matrices: dict[str, tuple[str, MatrixFile]] = {}
    n_rows = next((len(sheet) for sheet in (main, *outside.values()) if sheet is not None), None)
    for flag in flags:
        for suffix, source in (files.members(flag.source) if flag.source else {}).items():
            name = flag.name + suffix
            if flag.form == "table":
                tables[name] = files.table(source, n_rows)
            else:
                found = files.matrices(source, n_rows, labels.get(name, ()))
                matrices |= {name + layer: (flag.form, matrix) for layer, matrix in found.items()}
    found_matrices = [matrix for _, matrix in matrices.values()]
    taken = [*no_ids, *inside.values(), *(sheet.names[0] for sheet in outside.values() if sheet.has_header)]
    sheets = identified(
        [*([] if main is None else [main]), *outside.values(), *tables.values()],
        id_name,
        [matrix.ids for matrix in found_matrices if matrix.ids is not None],
        taken,
        files.assume,
    )
    pieces: list[Piece] = [*sheets, *found_matrices]
    if not pieces:
        raise DataError("Give DATA, or views.")
    rows = joined(pieces, keeps_common, files.assume, first_picks=bool(labels) and main is not None)
    # Names before mere numbering.
    lead = min(range(len(pieces)), key=lambda at: (pieces[at].ids is None, only_counts(pieces[at])))
    ids, ordered = pieces[lead].ids, (sheet.take(own) for sheet, own in zip(sheets, rows, strict=False))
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
            name: matrix.as_view(form).take(own)
            for (name, (form, matrix)), own in zip(matrices.items(), rows[len(sheets) :], strict=True)
        },
        None if ids is None else ids[rows[lead]],
        getattr(pieces[lead], "id_name", None),
        rows[0],
    )
