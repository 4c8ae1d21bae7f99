"""One section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Block:
    title: str
    caption: str
    figure: Any = None
    tables: Sequence[Sequence[Sequence[object]]] = ()
    """The first row of each is its header."""
    lead: str = ""
    """The finding, in a sentence that stands out."""
    cautions: Sequence[str] = ()


def as_table(frame: pd.DataFrame) -> list[list[object]]:
    """Return a frame as a block's table, with three digits for each figure."""
    rows = frame.astype(object).itertuples(index=False)
    return [list(frame), *([f"{one:z.3g}" if isinstance(one, float) else one for one in row] for row in rows)]
