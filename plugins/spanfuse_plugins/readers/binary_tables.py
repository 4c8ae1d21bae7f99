"""Tables in binary files: Parquet, Feather, workbooks, and those of SPSS, Stata and SAS."""

import datetime
import io
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from spanfuse.api import DataError, File, Grid, MissingExtraError, Reader, option, require_memory

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Parquet(Reader):
    """A Parquet file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "parquet"
    suffixes: ClassVar[tuple[str, ...]] = (".parquet", ".pq")
    signature: ClassVar[bytes] = rb"PAR1[\x15\x19]"

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, parquet

        table = parquet.ParquetFile(BufferReader(file.content))
        n_rows, n_columns = table.metadata.num_rows, table.metadata.num_columns
        require_memory(3 * n_rows * n_columns, f"A table of {n_rows:,} x {n_columns:,}", "Use fewer rows.")
        return {"": table.read().to_pandas()}


class Feather(Reader):
    """A Feather or Arrow file, by Arrow. An index that pandas saved becomes the rows' ids."""

    name: ClassVar[str] = "feather"
    suffixes: ClassVar[tuple[str, ...]] = (".feather", ".arrow")
    signature: ClassVar[bytes] = b"ARROW1\0\0|FEA1\0"

    def read(self, file: File) -> Mapping[str, Any]:
        from pyarrow import BufferReader, feather, ipc

        source, is_stream = BufferReader(file.content), file.content.startswith(b"\xff\xff\xff\xff")
        table = ipc.open_stream(source).read_all() if is_stream else feather.read_table(source)
        return {"": table.to_pandas()}


class Excel(Reader):
    """xlsx, xls, xlsb and ods workbooks, by calamine. A key is a sheet's name."""

    name: ClassVar[str] = "excel"
    suffixes: ClassVar[tuple[str, ...]] = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

    def recognises(self, file: File) -> bool:
        # Many programs give the ending .xls to plain text.
        return file.content.startswith(_OLE) or (file.content.startswith(_ZIP) and super().recognises(file))

    def read(self, file: File) -> Mapping[str, Any]:
        from python_calamine import CalamineWorkbook, SheetTypeEnum

        book, grids = CalamineWorkbook.from_filelike(io.BytesIO(file.content)), {}
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = enumerate(cells.to_python(), (cells.start or (0, 0))[0] + 1)
                typed = ((line, list(map(_typed, row))) for line, row in rows if not file.skips(line))
                grids[sheet.name] = Grid(typed, decimal=".")
        return grids


def _typed(value: object) -> str:
    if isinstance(value, bool | float):
        return str(value).upper() if isinstance(value, bool) else repr(value).removesuffix(".0")
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


class Spss(Reader):
    """SPSS files, by pyreadstat. Labels replace codes, and user-defined missing values are gaps."""

    name: ClassVar[str] = "spss"
    suffixes: ClassVar[tuple[str, ...]] = (".sav", ".zsav")

    def recognises(self, file: File) -> bool:
        return file.content.startswith((b"$FL2", b"$FL3"))

    def read(self, file: File) -> Mapping[str, Any]:
        return {"": _read_labelled(file, "SPSS", "read_sav")}


class Stata(Reader):
    """Stata files, by pyreadstat. Labels replace codes, and `.a` to `.z` are gaps."""

    name: ClassVar[str] = "stata"
    suffixes: ClassVar[tuple[str, ...]] = (".dta",)

    def recognises(self, file: File) -> bool:
        # Old releases have no mark, and text files have this ending too.
        return file.begins_with(rb"<stata_dta>|(?s:.{,9})\0" if file.suffix == ".dta" else b"<stata_dta>")

    def read(self, file: File) -> Mapping[str, Any]:
        return {"": _read_labelled(file, "Stata", "read_dta")}


class Sas(Reader):
    """SAS data sets and transport files, by pyreadstat. `.A` to `.Z` are gaps."""

    name: ClassVar[str] = "sas"
    suffixes: ClassVar[tuple[str, ...]] = (".sas7bdat", ".xpt")
    signature: ClassVar[bytes] = rb"HEADER RECORD\*{7}LIB|\0{12}\xc2\xea\x81\x60"

    def read(self, file: File) -> Mapping[str, Any]:
        if file.content.startswith(b"**COMPRESSED**"):
            raise DataError("it is from PROC CPORT, which only SAS reads. Export it with the XPORT engine")
        if len(re.findall(rb"HEADER RECORD\*{7}MEMB", file.content)) > 1:
            raise DataError("it holds several SAS data sets. Export each one to a file of its own")
        is_transport = file.content.startswith(b"HEADER RECORD")
        return {"": _read_labelled(file, "SAS", "read_xport" if is_transport else "read_sas7bdat")}


def _read_labelled(file: File, program: str, function: str) -> Any:
    """Read the file with this function of pyreadstat, and put labels in the place of codes."""
    read = getattr(MissingExtraError.load("pyreadstat", "formats", f"{program} files need"), function)
    frame, about = read(io.BytesIO(file.content), encoding=file.encoding)
    for name, labels in about.variable_value_labels.items():
        present = set(frame[name].dropna()) - {""}
        own = {code: label for code, label in labels.items() if code in present}
        if present == set(own) and len(set(own.values())) == len(own):
            # Stata does not say what is ordinal. Two codes, as 1 for case and 2 for control, imply no order.
            measure = about.variable_measure.get(name)
            is_graded = measure != "nominal" and len(own) > 2 and frame[name].dtype.kind in "iuf"
            is_ordered = measure == "ordinal" or is_graded
            levels = [own[code] for code in sorted(own)]
            frame[name] = pd.Categorical(frame[name].map(own), levels, is_ordered)
        elif own:
            code, label = next(iter(own.items()))
            file.assume(
                f"{name!r} keeps its codes, since not each has a label of its own. {code!r} is {label!r} "
                f"({option('missing')})"
            )
    return frame
