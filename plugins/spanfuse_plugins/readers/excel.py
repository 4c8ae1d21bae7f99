"""Workbooks."""

import datetime
import io
from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.api import File, Grid, Reader

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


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
