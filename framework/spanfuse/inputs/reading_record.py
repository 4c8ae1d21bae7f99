"""What a model remembers of how its training files were read, so that new files are read alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from spanfuse.core.fitted import Fitted


@dataclass(frozen=True)
class ReadingRecord(Fitted):
    """How the training files were read. The record of rows that came as arrays is empty."""

    columns: Sequence[str] = ()
    """The names of all the main table's columns, in order."""
    has_header: bool = False
    views: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of each table's or text view's columns."""
    id: str | None = None
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns of each role, such as "target" or "groups". Events and causes may end in "=VALUES"."""
    relabel: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    """The further words for a gap."""
    notations: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By view, its file's separator and notation of numbers. The main table's are under ""."""
    layouts: Sequence[str] = ()
    """How the tables were reshaped to have a row for each sample."""
    match_ids: str | None = None
    patients: str = ""
    """The main table's column by which tables of patients were joined to it."""

    def only(self, picked: Mapping[str, Sequence[int]]) -> "ReadingRecord":
        """Return the record for a model that reads just the columns at these positions of these views."""
        views = {
            name: [self.views[name][at] for at in own] for name, own in picked.items() if name in self.views
        }
        # A file without a header is matched by the positions of all its columns.
        return replace(self, views=views, columns=() if self.has_header else self.columns)
