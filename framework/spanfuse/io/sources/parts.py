"""Make a sheet of any kind of part that a reader returns."""

from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from spanfuse.contracts.reader import Assay
from spanfuse.core.notes import note
from spanfuse.data.frames import is_sparse
from spanfuse.data.pairwise import Pairwise
from spanfuse.errors import DataError, option
from spanfuse.io.sources.cells import Cells, Lines, as_typed, of_array, of_frame, require_table_memory
from spanfuse.io.sources.dialect import Dialect
from spanfuse.io.sources.layout import begins_with_header, is_short_header, trim_lines
from spanfuse.io.sources.reshaping import ASSAY, tell_apart, transpose
from spanfuse.io.sources.sheet import Sheet, number_repeats


def as_sheet(title: str, part: Any, dialect: Dialect, has_header: bool | None = None) -> Sheet:
    """Return the part with a row for each sample. A vector is one column, and images are flattened."""
    if isinstance(part, Lines):
        sheet = _from_grid(title, part, dialect, has_header)
        sheet = replace(transpose(sheet), is_assay=True) if part.grid.features_in_rows else sheet
        return replace(sheet, is_sparse=part.grid.is_sparse)
    if isinstance(part, Assay):
        return _from_assay(title, part, dialect)
    if isinstance(part, pd.DataFrame):
        return _from_frame(title, part, dialect)
    if is_sparse(part):
        require_table_memory(part.shape[0], part.shape[1], copies=3)
        part = part.toarray()
    values = np.asarray(part.matrix.values if isinstance(part, Pairwise) else part)
    if values.dtype.names:
        return _from_frame(title, pd.DataFrame(values), dialect)
    if not (values.ndim and values.size):
        raise DataError("it has no rows")
    cells = of_array(values.reshape(len(values), -1), dialect)
    return _under_header(title, cells, [""] * cells.shape[1])


def from_lines(title: str, lines: Lines, has_header: bool) -> Sheet:
    """Make a sheet of trimmed lines. Without a header, a comment above them may name the columns."""
    header, body = list(lines.cells.row(0)), lines.take(slice(int(has_header), None))
    if has_header and is_short_header(lines):
        header = ["", *header[:-1]]
    elif not has_header:
        comment = lines.grid.comment
        is_named = len(comment) == len(header) and all(cell[:1].isalpha() for cell in comment)
        header = [cell.strip() for cell in comment] if is_named else [""] * len(header)
    if not len(numbers := body.numbers):
        raise DataError("it has a header but no rows")
    sheet = replace(
        _under_header(title, body.cells, header),
        where=lambda row: f"{title}, row {row + 1} (line {numbers[row]})",
        gap_words=lines.grid.gaps,
    )
    # R and pandas write row names under an empty header.
    if not (has_header and header[0] in ("", "Unnamed: 0")):
        return sheet
    if len(set(body.cells.column(0))) < len(sheet):
        return replace(sheet, unnamed_first=sheet.names[0])
    return replace(sheet.with_ids(sheet.names[0]), id_name=None, has_row_names=True)


def _from_grid(title: str, lines: Lines, dialect: Dialect, has_header: bool | None) -> Sheet:
    lines = trim_lines(lines, keeps_top=has_header is False)
    if has_header is not None or lines.grid.features_in_rows:
        return from_lines(title, lines, has_header is not False)
    has_header, line = begins_with_header(lines), f"line {lines.numbers[0]}"
    yes, no = option("header"), option("header", False)
    if has_header is None and dialect.header is None:
        raise DataError(f"{line} could be a header or a row of data. Give {yes} or {no}")
    sheet = from_lines(title, lines, bool(dialect.header if has_header is None else has_header))
    if has_header is False:
        names = "the comment above names the columns" if sheet.has_header else "there is no header"
        note(f"{line} is data, and {names} ({yes})")
    elif not np.isnan(lines.cells.numbers[0]).all() and (has_header or dialect.header):
        note(f"{line} is a header, though it holds numbers ({no})")
    return sheet


def _from_assay(title: str, assay: Assay, dialect: Dialect) -> Sheet:
    if not len(assay.features):
        raise DataError(
            f"its table is empty: it names {len(assay.samples)} samples, and holds no measurements of "
            "them. Those may be published as a separate file"
        )
    if assay.values.shape != assay.shape:
        raise DataError(f"its values have the shape {assay.values.shape}, and its names {assay.shape}")
    names, namesakes = tell_apart([str(name) for name in assay.features], title)
    return replace(
        as_sheet(title, assay.values, dialect),
        names=names,
        namesakes=namesakes,
        has_header=True,
        ids=np.array([str(name) for name in assay.samples], dtype=object),
        layout=ASSAY,
        is_assay=True,
        is_sparse=assay.omits_zeros,
    )


def _from_frame(title: str, frame: pd.DataFrame, dialect: Dialect) -> Sheet:
    """Make a sheet of a frame. An index that is not pandas' default gives the ids."""
    frame = frame.reset_index() if frame.index.nlevels > 1 else frame
    if not frame.size:
        raise DataError("it is empty")
    header = [normalize("NFC", str(name).strip()) for name in frame.columns]
    sheet, index = _under_header(title, of_frame(frame, dialect), header), frame.index
    is_named = index.name is not None or not index.equals(pd.RangeIndex(len(frame)))
    kinds = {name: kind for name, kind in zip(sheet.names, frame.dtypes, strict=True) if kind == "category"}
    return replace(
        sheet,
        ids=as_typed(index.astype(str)) if is_named else None,
        id_name=None if index.name is None else str(index.name),
        nominal=frozenset(kinds),
        orders={name: list(as_typed(kind.categories)) for name, kind in kinds.items() if kind.ordered},
        is_sparse=bool(frame.attrs.get("sparse")),
        is_matrix=bool(frame.attrs.get("matrix")),
    )


def _under_header(title: str, cells: Cells, header: list[str]) -> Sheet:
    """Make a sheet whose columns have distinct names. One without a name is called by its number."""
    names, namesakes = number_repeats([name or f"column {at}" for at, name in enumerate(header, 1)])
    return Sheet(title, cells, names, any(header), lambda row: f"{title}, row {row + 1}", namesakes=namesakes)
