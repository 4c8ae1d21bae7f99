"""Refuse an output before the work starts, so that none is lost."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from spanfuse.errors import DataError


def check_outputs(outputs: Iterable[Path | None], inputs: Sequence[str]) -> None:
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
