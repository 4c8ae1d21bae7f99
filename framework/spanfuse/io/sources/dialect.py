"""What the user says about how files are written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    """None leaves it to what each file shows."""

    reader: str | None = None
    separator: str | None = None
    header: bool | None = None
    """These three bind the main table. In other files, `header` settles only what they leave open."""
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    """Further words for a gap."""
    skipped: Mapping[str, Sequence[range]] = field(default_factory=dict)
    """Line numbers by path, which is "" for the main table."""
