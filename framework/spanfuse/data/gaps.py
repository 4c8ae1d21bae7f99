"""What a gap in a table can mean, and which value stands in for it."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from spanfuse.core.arrays import Bools, Floats
from spanfuse.data.frames import is_pandas
from spanfuse.errors import DataError, choices

UNKNOWN, ZERO, BELOW_DETECTION = MEANINGS = ("unknown", "zero", "below-detection")
MEASURED = (ZERO, BELOW_DETECTION)
"""The meanings under which a gap is itself a measurement."""
# In the `attrs` of a DataFrame from `read`: its meaning and width, and the columns that its file lacked.
MEANING, UNLISTED = "spanfuse.gaps", "spanfuse.unlisted"


def assign_meanings(gaps: str | Mapping[str, str], tables: Collection[str]) -> dict[str, str]:
    """Return the checked meaning of each table that `gaps` speaks of. A lone meaning is for all tables."""
    meanings = dict.fromkeys(tables, gaps) if isinstance(gaps, str) else dict(gaps)
    if gaps and not tables:
        raise DataError("`gaps` is for tables, and none of the views is one.")
    for name, meaning in meanings.items():
        if name not in tables:
            raise DataError(f"`gaps` names {name!r}, which is none of the tables. {choices(name, tables)}")
        if meaning not in MEANINGS:
            raise DataError(f"A gap cannot mean {meaning!r}. {choices(str(meaning), MEANINGS)}")
    return meanings


def recall_meaning(data: Any) -> str | None:
    """Return the meaning that a DataFrame from `read` carries. It says nothing of columns added since."""
    meaning, width = data.attrs.get(MEANING, (None, 0)) if is_pandas(data) else (None, 0)
    return meaning if meaning and data.ndim == 2 and data.shape[1] <= width else None


def find_floors(values: Floats, measured: Bools) -> Floats:
    """Return what stands in for a value below detection, in each column.

    It lies half a deviation under the least measured value, but amounts keep at least half of that value.
    """
    least, step = values.min(axis=0, where=measured, initial=np.inf), values.std(axis=0, where=measured) / 2
    step = np.where(step > 1e-12 * np.abs(least), step, np.abs(least))
    return np.asarray(np.where(least >= 0, np.maximum(least - step, least / 2), least - step))
