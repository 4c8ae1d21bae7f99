"""One section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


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
