"""The columns of a file that are a saved index, and so are no features."""

import re
from collections.abc import Iterator

import numpy as np

from spanfuse.core.arrays import Floats
from spanfuse.data.cleaning import PANDAS_INDEX
from spanfuse.io.sources.sheet import Sheet

_INDEX = re.compile(r"index|level_\d+|id", re.IGNORECASE)
# What R, or the lack of a header, calls row numbers. A measurement may have such a name too.
_FIRST_COLUMN = re.compile(r"X(\.\d+)?|\.\.\.1|V1|column 1")
_MOST_CLASSES = 30


def index_columns(sheet: Sheet, target: Sheet) -> Iterator[str]:
    """Those that only number the rows. In a file that is sorted by class, they predict it."""
    for at, name in enumerate(sheet.names):
        if name == sheet.unnamed_first or PANDAS_INDEX.fullmatch(name):
            yield name
        elif _INDEX.fullmatch(name) and len(sheet.names) > 1:
            values = sheet.cells.numbers[:, at]
            if not np.any(values % 1) and (len(set(values)) > 0.9 * len(values) or _counts(values)):
                yield name
        elif at < 2 and len(sheet.names) > 1 and _FIRST_COLUMN.fullmatch(name):
            values = sheet.cells.numbers[:, at]
            if values[0] in (0, 1) and _counts(values) and len(set(target.cells.column(0))) <= _MOST_CLASSES:
                yield name


def _counts(values: Floats) -> bool:
    """From one row to the next, with a few new starts where tables were stacked."""
    return len(values) > 2 and bool(np.mean(np.diff(values) == 1) > 0.8)
