"""What the commands write: files that are safe in a spreadsheet, and tables for a terminal."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from rich.cells import cell_len

from spanfuse.cli import note
from spanfuse.errors import DataError, listed, printable
from spanfuse.files.atomic import write_atomically

# Text that a spreadsheet would run. Signed numbers and bare signs are left alone.
_FORMULA = re.compile(r"(?![+-]+$|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)[=+\-@\t\r]")


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[str]) -> None:
    """Refuse before the work starts, so that none is lost."""
    wanted = [output for output in outputs if output is not None]
    if len({output.resolve() for output in wanted}) < len(wanted):
        raise DataError(f"Two outputs cannot both go to {wanted[0]}.")
    for output in wanted:
        _check_output(output, inputs)


def _check_output(output: Path, inputs: Sequence[str]) -> None:
    if output.is_dir():
        raise DataError(f"Cannot write {output}: it is a folder.")
    if output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise DataError(f"Cannot write {output}: tables are written as CSV, so end the name in .csv.")
    if not output.parent.is_dir():
        raise DataError(f"Cannot write {output}: there is no folder {output.parent}.")
    try:
        if output.is_file() or not output.exists():
            TemporaryFile(dir=output.resolve().parent).close()
    except OSError as error:
        raise DataError(f"Cannot write {output}: {error.strerror}.") from None
    for path in inputs:
        if output.exists() and (output.samefile(path) or Path(path).resolve() in output.resolve().parents):
            raise DataError(f"Refusing to write over the input {path}. Choose another name for the output.")


def write_csv(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    """To stdout if there is no `output`."""
    text, guarded = io.StringIO(), set()

    def as_text(value: object) -> str:
        if isinstance(value, str) and _FORMULA.match(value):
            guarded.add(value)
            return f"'{value}"
        return str(value)

    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    if guarded:
        note(f"warning: a spreadsheet would run {listed(sorted(guarded))}, so an apostrophe is put in front.")
    if output is None and hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(text.getvalue().encode())
    elif output is None:
        sys.stdout.write(text.getvalue())
    else:
        write_atomically(output, text.getvalue().encode())


def aligned(rows: Sequence[Sequence[str]], n_left: int) -> str:
    """In columns, the first `n_left` of them flush left."""
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]

    def padded(at: int, cell: str) -> str:
        room = " " * (widths[at] - cell_len(cell))
        return cell + room if at < n_left else room + cell

    return "\n".join("  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in shown)
