"""What the files hold, by role and in one order of rows. Each step of reading passes this on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from spanfuse.core.arrays import Ints, Texts
from spanfuse.data.pairwise import Pairwise
from spanfuse.io.main_file import MainFile
from spanfuse.io.sources.sheet import Sheet


@dataclass(frozen=True)
class Rows:
    """The joined files, as cells. Nothing in them has been converted or refused yet."""

    main: MainFile
    """As it was opened, with all its rows and columns."""
    columns: Mapping[str, list[Sheet]]
    """The columns of each role, such as "target". Each is a sheet of its own."""
    tables: Mapping[str, Sheet]
    """By view. Once the views are chosen, each sheet's `nominal` names its columns of categories."""
    matrices: Mapping[str, Pairwise]
    ids: Texts | None
    id_name: str | None
    positions: Ints
    """Each row's position in the first file, or -1 if that lacks it."""
    texts: Mapping[str, Sheet] = field(default_factory=dict)
    """The columns of raw text, by view."""
    filled: Mapping[str, list[str]] = field(default_factory=dict)
    """By view, the columns that new rows lack, which were added as gaps."""
    n_training: int | None = None
    """The number of the main table's own rows, if those of a test file follow them."""

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def sheets(self) -> list[Sheet]:
        """All the cells that are used."""
        return [*chain(*self.columns.values()), *self.tables.values(), *self.texts.values()]

    @property
    def status(self) -> list[Sheet]:
        """In survival, the one column that tells how each follow-up ended: its event or its cause."""
        return [*self.columns.get("event", ()), *self.columns.get("cause", ())]

    def column(self, role: str) -> Sheet:
        """Return the first column of a role."""
        return self.columns[role][0]

    def take(self, rows: Ints) -> "Rows":
        return replace(
            self,
            columns={role: [one.take(rows) for one in own] for role, own in self.columns.items()},
            tables={name: sheet.take(rows) for name, sheet in self.tables.items()},
            texts={name: sheet.take(rows) for name, sheet in self.texts.items()},
            matrices={name: view.take(rows) for name, view in self.matrices.items()},
            ids=None if self.ids is None else self.ids[rows],
            positions=self.positions[rows],
        )
