"""What the commands write to files."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from spanfuse.cli import note
from spanfuse.errors import DataError, listed
from spanfuse.files.atomic import write_atomically

# Text that a spreadsheet would run. Signed numbers and bare signs are left alone.
_FORMULA = re.compile(r"(?![+-]+$|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$)[=+\-@\t\r]")


def check_output(output: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse before the work starts, so that none is lost."""
    if output.is_dir():
        raise DataError(f"Cannot write {output}: it is a folder.")
    if not output.parent.is_dir():
        raise DataError(f"Cannot write {output}: there is no folder {output.parent}.")
    for path in inputs:
        if output.exists() and os.path.isfile(path) and output.samefile(path):  # noqa: PTH113
            raise DataError(f"Refusing to write over the input {path}. Choose another -o.")


def write_predictions(predictions: NDArray[Any], output: Path | None) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if predictions.ndim == 1:
        writer.writerow(["prediction"])
        writer.writerows([as_text(value)] for value in predictions)
        guarded = sorted({value for value in predictions if as_text(value) != str(value)})
        if guarded:
            note(f"warning: a spreadsheet would run {listed(guarded)}, so an apostrophe is put in front.")
    else:
        width = predictions.shape[1]
        writer.writerow(["prediction"] if width == 1 else [f"prediction_{at}" for at in range(width)])
        writer.writerows(predictions.tolist())
    if output is None:
        sys.stdout.buffer.write(text.getvalue().encode())
    else:
        write_atomically(output, text.getvalue().encode())


def as_text(value: object) -> str:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
