"""Rows that belong together though the user gave no groups: those that share an id, and copies."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spanfuse.core.arrays import Bools, Ints, Texts
from spanfuse.core.notes import note, warn
from spanfuse.data.repeats import copy_groups
from spanfuse.data.views import Views
from spanfuse.data.words import alike, is_numbering, loose
from spanfuse.errors import listed, option


def row_ids(views: Views) -> Texts | None:
    """Return the rows' labels, unless those merely number the rows."""
    names = next((own for _, view in views.items() if (own := view.row_labels())), None)
    return None if names is None or is_numbering(np.array(names)) else np.array(names, dtype=object)


def groups_by_id(ids: Texts | None, is_test: Bools | None = None) -> Texts | None:
    """Return the ids as groups, if any repeats."""
    sides = [] if ids is None else [ids] if is_test is None else [ids[is_test], ids[~is_test]]
    if ids is None or all(map(is_numbering, sides)) or len(set(map(loose, ids))) == len(ids):
        return None
    groups = in_one_spelling(ids, "the ids")
    warn(
        f"ids repeat, such as {ids[pd.Series(groups).duplicated().argmax()]!r}, so the rows of each of the "
        f"{len(set(groups))} ids are kept in one fold, as with {option('groups')}."
    )
    return groups


def groups_by_copy(views: Views) -> Ints | None:
    """Return a group for each distinct row, if many rows are copies."""
    if (copies := copy_groups(views)) is not None:
        warn(
            f"{len(views) - copies.max() - 1} of the {len(views)} rows duplicate another, so the copies of a "
            f"row are kept in one fold, as with {option('groups')}."
        )
    return copies


def in_one_spelling(names: NDArray[Any], title: str) -> Texts:
    """Names that differ only in case or spaces are one group."""
    distinct = pd.unique(names)
    if same := alike(name for name in distinct if isinstance(name, str)):
        note(f"{title}: names that differ only in case or spaces are one group, such as {listed(same[0])}")
    first = {name: names[0] for names in same for name in names}
    return np.array([first.get(name, name) for name in names], dtype=object)
